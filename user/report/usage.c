#include "report/usage.h"

#include "policy/value/units.h"
#include "report/format/csv.h"
#include "report/format/grid.h"
#include "report/format/json.h"
#include "report/stats/prometheus.h"

#include <string.h>

void usage_report_free(struct usage_report *report)
{
	for (size_t i = 0; i < report->readings.count; i++)
		free(report->readings.items[i].labels);
	free(report->readings.items);
	free(report->rows.items);
}

static void add(struct usage_report *report, const char *interface, const struct usage_book *book,
		struct usage_reading reading)
{
	bool awaits_printing = usage_book_awaits_printing(book);

	for (size_t i = 0; i < book->labels.count; i++) {
		const struct label_usage *label = &book->labels.items[i];
		bool is_unprinted = awaits_printing && label->is_in_reading;
		struct lb_usage used =
			usage_between(is_unprinted ? label->began : label->ended,
				      reading.is_closed ? label->ended : label->counted);

		if (is_unprinted || !reading.is_closed)
			APPEND(&report->rows,
			       (struct usage_row){report->readings.count, label, used});
	}
	snprintf(reading.interface, sizeof(reading.interface), "%s", interface);
	APPEND(&report->readings, reading);
}

void usage_report_add_closed(struct usage_report *report, const char *interface,
			     const struct usage_book *book)
{
	add(report, interface, book,
	    (struct usage_reading){
		    .serial = book->serial, .from = book->from, .to = book->to, .is_closed = true});
}

void usage_report_add_unread(struct usage_report *report, const char *interface,
			     struct usage_book *book, uint64_t now)
{
	struct usage_reading reading = {.serial = book->serial, .from = book->from, .to = now};

	if (!usage_book_awaits_printing(book)) {
		reading.serial++;
		reading.from = usage_book_next_from(book, now);
	}
	reading.labels = book->labels.items;
	add(report, interface, book, reading);
	book->labels = (struct label_usages){0};
}

void usage_report_keep_label(struct usage_report *report, const char *label)
{
	size_t kept = 0;

	for (size_t i = 0; i < report->rows.count; i++)
		if (strcmp(report->rows.items[i].customer->label, label) == 0)
			report->rows.items[kept++] = report->rows.items[i];
	report->rows.count = kept;
}

static const struct usage_reading *reading_of(const struct usage_report *report,
					      const struct usage_row *row)
{
	return &report->readings.items[row->reading];
}

/* Empty if the time is not known. */
static struct phrase moment_text(uint64_t time)
{
	return time ? date_text(time - time % NS_PER_SECOND) : (struct phrase){""};
}

enum {
	LIMIT,
	INTERFACE,
	PASSED,
	DROPPED,
	PASSED_BYTES,
	DROPPED_BYTES,
	READING,
	FROM,
	TO,
	LABEL
};

static const struct grid_column columns[] = {
	[LIMIT] = {.title = "LIMIT"},
	[INTERFACE] = {.title = "DEV"},
	[PASSED] = {.title = "PASSED", .right = true},
	[DROPPED] = {.title = "DROPPED", .right = true},
	[PASSED_BYTES] = {.title = "PASSED-BYTES", .right = true},
	[DROPPED_BYTES] = {.title = "DROPPED-BYTES", .right = true},
	[READING] = {.title = "READING", .right = true},
	[FROM] = {.title = "FROM"},
	[TO] = {.title = "TO"},
	[LABEL] = {.title = "LABEL"},
};

void usage_print(const struct usage_report *report, FILE *out)
{
	AUTO_GRID struct grid *grid = grid_new(columns, COUNT_OF(columns));
	const struct usage_row *rows = report->rows.items;
	size_t count = report->rows.count;

	if (!count) {
		fputs("no labelled customers: add --label to a --for line\n", out);
		return;
	}
	for (const struct usage_row *row = rows; row < rows + count; row++) {
		const struct usage_reading *reading = reading_of(report, row);

		grid_add_row(grid);
		grid_set_text(grid, LIMIT, row->customer->limit);
		if (rows[0].reading != rows[count - 1].reading)
			grid_set_text(grid, INTERFACE, reading->interface);
		grid_set_count(grid, PASSED, row->used.passed.packets);
		grid_set_count(grid, DROPPED, row->used.dropped.packets);
		grid_set_count(grid, PASSED_BYTES, row->used.passed.bytes);
		grid_set_count(grid, DROPPED_BYTES, row->used.dropped.bytes);
		if (reading->is_closed) {
			grid_set_count(grid, READING, reading->serial);
			grid_set_text(grid, FROM,
				      reading->from ? moment_text(reading->from).text : "-");
			grid_set_text(grid, TO, moment_text(reading->to).text);
		}
		grid_set_text(grid, LABEL, row->customer->label);
	}
	grid_print(grid, GRID_ANY_WIDTH, out);
}

static json_object *row_json(const void *context, size_t index)
{
	const struct usage_report *report = context;
	const struct usage_row *row = &report->rows.items[index];
	json_object *object = json_object_new_object();

	json_add_text(object, "interface", reading_of(report, row)->interface);
	json_add_text(object, "limit", row->customer->limit);
	json_add_text(object, "label", row->customer->label);
	json_add_tally(object, "passed", row->used.passed);
	json_add_tally(object, "dropped", row->used.dropped);
	return object;
}

void usage_print_json(const struct usage_report *report, FILE *out)
{
	AUTO_JSON json_object *head = json_document();
	json_object *readings = json_add_array(head, "readings");

	for (size_t i = 0; i < report->readings.count; i++) {
		const struct usage_reading *reading = &report->readings.items[i];
		json_object *object = json_append_object(readings);

		json_add_text(object, "interface", reading->interface);
		json_add_count(object, "serial", reading->serial);
		if (reading->from)
			json_add_text(object, "from", moment_text(reading->from).text);
		else
			json_add_null(object, "from");
		json_add_text(object, "to", moment_text(reading->to).text);
		json_add_flag(object, "closed", reading->is_closed);
	}
	json_add_array(head, "customers");
	json_print_filling(head, report->rows.count, row_json, report, out);
}

void usage_print_csv(const struct usage_report *report, FILE *out)
{
	fputs("interface,serial,from,to,closed,limit,label,"
	      "passed_packets,passed_bytes,dropped_packets,dropped_bytes\n",
	      out);
	for (size_t i = 0; i < report->rows.count; i++) {
		const struct usage_row *row = &report->rows.items[i];
		const struct usage_reading *reading = reading_of(report, row);

		csv_print_text(reading->interface, out);
		fprintf(out, ",%ju,%s,%s,%s,", (uintmax_t)reading->serial,
			moment_text(reading->from).text, moment_text(reading->to).text,
			reading->is_closed ? "true" : "false");
		csv_print_text(row->customer->limit, out);
		fputc(',', out);
		csv_print_text(row->customer->label, out);
		fprintf(out, ",%ju,%ju,%ju,%ju\n", (uintmax_t)row->used.passed.packets,
			(uintmax_t)row->used.passed.bytes, (uintmax_t)row->used.dropped.packets,
			(uintmax_t)row->used.dropped.bytes);
	}
}

static void print_series(const struct usage_report *report, const struct usage_row *row,
			 const char *name, const char *verdict, uint64_t value, FILE *out)
{
	AUTO_FREE char *interface = text_harmless(reading_of(report, row)->interface),
		       *limit = text_harmless(row->customer->limit),
		       *label = text_harmless(row->customer->label);

	fprintf(out, "lbctl_%s", name);
	prometheus_print_label("{", "interface", interface, out);
	prometheus_print_label(",", "limit", limit, out);
	prometheus_print_label(",", "label", label, out);
	fprintf(out, ",verdict=\"%s\"} %ju\n", verdict, (uintmax_t)value);
}

/* These count from the start, so that billing with `usage --reset` does not disturb the graphs. */
void usage_print_metrics(const struct usage_report *report, FILE *out)
{
	for (int in_bytes = 0; report->rows.count && in_bytes < 2; in_bytes++) {
		const char *name = in_bytes ? "customer_bytes_total" : "customer_packets_total";

		prometheus_announce(name, "What a labelled customer passed or dropped.", out);
		for (size_t i = 0; i < report->rows.count; i++) {
			const struct usage_row *row = &report->rows.items[i];
			const struct lb_usage *counted = &row->customer->counted;

			print_series(report, row, name, "passed",
				     in_bytes ? counted->passed.bytes : counted->passed.packets,
				     out);
			print_series(report, row, name, "dropped",
				     in_bytes ? counted->dropped.bytes : counted->dropped.packets,
				     out);
		}
	}
}
