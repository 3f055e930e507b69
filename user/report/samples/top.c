#include "report/samples/top.h"

#include "policy/match/match.h"
#include "report/format/grid.h"
#include "report/format/human.h"
#include "report/format/json.h"
#include "report/samples/suggestion.h"

#include <math.h>

enum {
	SHARE = TOP_FIELDS,
	PACKETS,
	BITS
};

static const struct grid_column columns[] = {
	[TOP_SRC] = {.title = "SRC"},
	[TOP_DST] = {.title = "DST"},
	[TOP_PROTO] = {.title = "PROTO"},
	[TOP_SPORT] = {.title = "SPORT", .right = true},
	[TOP_DPORT] = {.title = "DPORT", .right = true},
	[TOP_LENGTH] = {.title = "LENGTH", .right = true},
	[TOP_TTL] = {.title = "TTL", .right = true},
	[TOP_TCP_FLAGS] = {.title = "TCP-FLAGS"},
	[SHARE] = {.title = "SHARE", .right = true},
	[PACKETS] = {.title = "PACKETS/S", .right = true, .spare = 1},
	[BITS] = {.title = "BIT/S", .right = true, .spare = 2},
};

void top_print(const struct top *top, size_t width, FILE *out)
{
	AUTO_GRID struct grid *grid = grid_new(columns, COUNT_OF(columns));
	AUTO_GROWING struct kind_rows rows = {0};
	struct kind_row all = kinds_group(&top->samples, &top->grouping, &rows);
	struct suggestion suggestion = suggestion_for(&top->samples, top->scale, top->direction);

	fprintf(out, "%s: %s and %s, from %s\n", direction_name(top->direction),
		human_rate(all.packets * top->scale, false).text,
		human_rate(all.bytes * top->scale, true).text,
		text_count(top->samples.count, "sample", "samples").text);
	if (suggestion.share > 0)
		fprintf(out,
			"%.0f%% of the packets are of one kind. To try a limit on it:\n  lbctl %s\n",
			100 * suggestion.share, suggestion.line);
	for (const struct kind_row *row = rows.items;
	     row != rows.items + MIN(rows.count, top->most_rows); row++) {
		grid_add_row(grid);
		for (enum top_field field = 0; field < TOP_FIELDS; field++)
			if (top->grouping.fields >> field & 1)
				grid_set_text(grid, field,
					      row->kind.present >> field & 1
						      ? kind_text(&row->kind, field, false).text
						      : "-");
		grid_set(grid, SHARE, "%.1f%%", 100 * row->packets / all.packets);
		grid_set_text(grid, PACKETS, human_number(row->packets * top->scale).text);
		grid_set_text(grid, BITS, human_number(8 * row->bytes * top->scale).text);
	}
	grid_print_apart(grid, width, out);
}

static void add_rates(json_object *object, const struct kind_row *row, double scale)
{
	json_add_number(object, "packets_per_second", round(row->packets * scale * 1000) / 1000);
	json_add_number(object, "bytes_per_second", round(row->bytes * scale * 1000) / 1000);
}

static void add_kind(json_object *object, const struct kind *kind, unsigned int wanted)
{
	for (enum top_field field = 0; field < TOP_FIELDS; field++) {
		struct phrase key = json_key(top_fields[field].name);

		if (!(wanted >> field & 1))
			continue;
		if (!(kind->present >> field & 1))
			json_add_null(object, key.text);
		else if (field <= TOP_PROTO || field == TOP_TCP_FLAGS)
			json_add_text(object, key.text, kind_text(kind, field, false).text);
		else
			json_add_count(object, key.text, kind->numbers[field]);
	}
}

void top_print_json(const struct top *top, const char *time, FILE *out)
{
	AUTO_JSON json_object *document = json_document();
	AUTO_GROWING struct kind_rows rows = {0};
	struct kind_row all = kinds_group(&top->samples, &top->grouping, &rows);
	struct suggestion suggestion = suggestion_for(&top->samples, top->scale, top->direction);

	if (time)
		json_add_text(document, "time", time);
	json_add_count(document, "samples", top->samples.count);
	add_rates(document, &all, top->scale);
	if (suggestion.share > 0) {
		json_object *object = json_add_object(document, "suggestion");

		json_add_text(object, "command", suggestion.line);
		json_add_number(object, "share", round(suggestion.share * 1e4) / 1e4);
	}

	json_object *array = json_add_array(document, "top");

	for (const struct kind_row *row = rows.items;
	     row != rows.items + MIN(rows.count, top->most_rows); row++) {
		json_object *object = json_append_object(array);

		add_kind(object, &row->kind, top->grouping.fields);
		json_add_number(object, "share", round(row->packets / all.packets * 1e4) / 1e4);
		add_rates(object, row, top->scale);
	}
	json_print(document, out);
}
