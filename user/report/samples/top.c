#include "report/samples/top.h"

#include "policy/match/match.h"
#include "report/format/human.h"
#include "report/samples/suggestion.h"

#include <math.h>

static struct phrase percent_text(double fraction)
{
	return phrase_of("%.1f%%", 100 * fraction);
}

static struct phrase bits_text(double bytes)
{
	return human_number(8 * bytes);
}

enum {
	SHARE = TOP_FIELDS,
	PACKETS,
	BYTES
};

static const struct field fields[] = {
	[TOP_SRC] = {.title = "SRC", .key = "src"},
	[TOP_DST] = {.title = "DST", .key = "dst"},
	[TOP_PROTO] = {.title = "PROTO", .key = "proto"},
	[TOP_SPORT] = {"SPORT", "sport", .right = true},
	[TOP_DPORT] = {"DPORT", "dport", .right = true},
	[TOP_LENGTH] = {"LENGTH", "length", .right = true},
	[TOP_TTL] = {"TTL", "ttl", .right = true},
	[TOP_TCP_FLAGS] = {.title = "TCP-FLAGS", .key = "tcp_flags"},
	[SHARE] = {"SHARE", "share", .right = true, .parts = 10000, .show = percent_text},
	[PACKETS] = {"PACKETS/S", "packets_per_second", .right = true, .spare = 1, .parts = 1000,
		     .show = human_number},
	[BYTES] = {"BIT/S", "bytes_per_second", .right = true, .spare = 2, .parts = 1000,
		   .show = bits_text},
};

static void set_kind(struct sheet *sheet, const struct kind *kind, enum top_field field)
{
	if (!(kind->present >> field & 1))
		sheet_unknown(sheet, field);
	else if (field <= TOP_PROTO || field == TOP_TCP_FLAGS)
		sheet_text(sheet, field, kind_text(kind, field, false).text);
	else
		sheet_count(sheet, field, kind->numbers[field]);
}

static void print_heading(const struct top *top, const struct kind_row *all,
			  const struct suggestion *suggestion, FILE *out)
{
	fprintf(out, "%s: %s and %s, from %s\n", direction_name(top->direction),
		human_rate(all->packets * top->scale, false).text,
		human_rate(all->bytes * top->scale, true).text,
		text_count(top->samples.count, "sample", "samples").text);
	if (suggestion->share > 0)
		fprintf(out,
			"%.0f%% of the packets are of one kind. To try a limit on it:\n  lbctl %s\n",
			100 * suggestion->share, suggestion->line);
}

static void add_heading(const struct top *top, const struct kind_row *all,
			const struct suggestion *suggestion, json_object *head)
{
	json_add_count(head, "samples", top->samples.count);
	json_add_number(head, fields[PACKETS].key, round(all->packets * top->scale * 1000) / 1000);
	json_add_number(head, fields[BYTES].key, round(all->bytes * top->scale * 1000) / 1000);
	if (suggestion->share > 0) {
		json_object *object = json_add_object(head, "suggestion");

		json_add_text(object, "command", suggestion->line);
		json_add_number(object, "share", round(suggestion->share * 1e4) / 1e4);
	}
}

void top_print(const struct top *top, const struct output *output)
{
	AUTO_GROWING struct kind_rows rows = {0};
	const struct kind_row all = kinds_group(&top->samples, &top->grouping, &rows);
	const struct suggestion suggestion =
		suggestion_for(&top->samples, top->scale, top->direction);
	SHEET(sheet, fields);

	if (output->document) {
		add_heading(top, &all, &suggestion, output->document);
		sheet_as_json(sheet, output->document, "top", output->file);
	} else {
		print_heading(top, &all, &suggestion, output->file);
	}
	for (size_t i = 0; i < MIN(rows.count, top->most_rows); i++) {
		const struct kind_row *row = &rows.items[i];

		sheet_add_row(sheet);
		for (enum top_field field = 0; field < TOP_FIELDS; field++)
			if (top->grouping.fields >> field & 1)
				set_kind(sheet, &row->kind, field);
		sheet_number(sheet, SHARE, row->packets / all.packets);
		sheet_number(sheet, PACKETS, row->packets * top->scale);
		sheet_number(sheet, BYTES, row->bytes * top->scale);
	}
	sheet_end_apart(sheet, output->width, output->file);
}
