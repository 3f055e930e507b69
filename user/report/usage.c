#include "report/usage.h"

#include "report/format/sheet.h"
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

enum {
	INTERFACE,
	SERIAL,
	FROM,
	TO,
	CLOSED,
	LIMIT,
	LABEL,
	PASSED,
	PASSED_BYTES,
	DROPPED,
	DROPPED_BYTES
};

static const struct field fields[] = {
	[INTERFACE] = {"DEV", "interface", .place = 2},
	[SERIAL] = {"READING", "serial", .right = true, .place = 7},
	[FROM] = {"FROM", "from", .place = 8},
	[TO] = {"TO", "to", .place = 9},
	[CLOSED] = {.key = "closed"},
	[LIMIT] = {"LIMIT", "limit", .place = 1},
	[LABEL] = {"LABEL", "label", .place = 10},
	[PASSED] = {"PASSED", "packets", "passed", .right = true, .place = 3},
	[PASSED_BYTES] = {"PASSED-BYTES", "bytes", "passed", .right = true, .place = 5},
	[DROPPED] = {"DROPPED", "packets", "dropped", .right = true, .place = 4},
	[DROPPED_BYTES] = {"DROPPED-BYTES", "bytes", "dropped", .right = true, .place = 6},
};

static void set_reading(struct sheet *sheet, const struct usage_reading *reading)
{
	sheet_count(sheet, SERIAL, reading->serial);
	sheet_date(sheet, FROM, reading->from);
	sheet_date(sheet, TO, reading->to);
	sheet_flag(sheet, CLOSED, reading->is_closed);
}

static void print_rows(struct sheet *sheet, const struct usage_report *report, bool with_readings,
		       FILE *out)
{
	for (size_t i = 0; i < report->rows.count; i++) {
		const struct usage_row *row = &report->rows.items[i];

		sheet_add_row(sheet);
		sheet_text(sheet, INTERFACE, reading_of(report, row)->interface);
		if (with_readings)
			set_reading(sheet, reading_of(report, row));
		sheet_text(sheet, LIMIT, row->customer->limit);
		sheet_text(sheet, LABEL, row->customer->label);
		sheet_count(sheet, PASSED, row->used.passed.packets);
		sheet_count(sheet, PASSED_BYTES, row->used.passed.bytes);
		sheet_count(sheet, DROPPED, row->used.dropped.packets);
		sheet_count(sheet, DROPPED_BYTES, row->used.dropped.bytes);
	}
	sheet_end(sheet, GRID_ANY_WIDTH, out);
}

void usage_print(const struct usage_report *report, FILE *out)
{
	const struct usage_row *rows = report->rows.items;
	SHEET(sheet, fields);

	if (!report->rows.count) {
		fputs("no labelled customers: add --label to a --for line\n", out);
		return;
	}
	if (rows[0].reading == rows[report->rows.count - 1].reading)
		sheet_hide(sheet, INTERFACE);
	print_rows(sheet, report, reading_of(report, rows)->is_closed, out);
}

void usage_print_json(const struct usage_report *report, FILE *out)
{
	AUTO_JSON json_object *head = json_document();
	SHEET(readings, fields);
	SHEET(customers, fields);

	sheet_as_array(readings);
	for (size_t i = 0; i < report->readings.count; i++) {
		sheet_add_row(readings);
		sheet_text(readings, INTERFACE, report->readings.items[i].interface);
		set_reading(readings, &report->readings.items[i]);
	}
	json_object_object_add(head, "readings", sheet_take_array(readings));
	sheet_as_json(customers, head, "customers", out);
	print_rows(customers, report, false, out);
}

void usage_print_csv(const struct usage_report *report, FILE *out)
{
	SHEET(sheet, fields);

	sheet_as_csv(sheet, out);
	print_rows(sheet, report, true, out);
}

static void print_series(const struct usage_report *report, const struct usage_row *row,
			 const char *name, const char *verdict, uint64_t value, FILE *out)
{
	fprintf(out, "lbctl_%s", name);
	prometheus_print_label("{", "interface", reading_of(report, row)->interface, out);
	prometheus_print_label(",", "limit", row->customer->limit, out);
	prometheus_print_label(",", "label", row->customer->label, out);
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
