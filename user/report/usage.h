/* What labelled customers have passed and dropped. */
#pragma once

#include "compile/usage_book.h"

#include <net/if.h>

struct usage_reading {
	char interface[IF_NAMESIZE];
	uint64_t serial, from, to;
	bool is_closed;
	struct label_usage *labels; /* to be freed with it */
};

struct usage_row {
	size_t reading; /* an index */
	const struct label_usage *customer;
	struct lb_usage used;
};

struct usage_report {
	struct GROWING(struct usage_reading) readings;
	struct GROWING(struct usage_row) rows;
};

void usage_report_free(struct usage_report *report);
#define AUTO_USAGE_REPORT CLEANUP(usage_report_free)

/* Adds the book's last reading. The book must outlive the report. */
void usage_report_add_closed(struct usage_report *report, const char *interface,
			     const struct usage_book *book);
/* Adds all that has been counted since the last reading that was printed whole. It takes the book's
 * labels. */
void usage_report_add_unread(struct usage_report *report, const char *interface,
			     struct usage_book *book, uint64_t now);
void usage_report_keep_label(struct usage_report *report, const char *label);

void usage_print(const struct usage_report *report, FILE *out);
void usage_print_json(const struct usage_report *report, FILE *out);
void usage_print_csv(const struct usage_report *report, FILE *out);
void usage_print_metrics(const struct usage_report *report, FILE *out);
