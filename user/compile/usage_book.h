/* What an attachment's labelled customers have used, in a form that does not depend on the maps.
 *
 * Counters only grow. A reading is the difference between two marks on each label's counters, and
 * begins at the marks where the one before it ended. The next is closed only once the last has been
 * printed whole. Until then the last is printed again, with the same serial and figures. */
#pragma once

#include "lb_usage.h"
#include "util/growing.h"

struct label_usage {
	uint64_t key; /* never 0 */
	char limit[sizeof((struct lb_label_entry){0}.limit)];
	char label[LB_LABEL_SIZE];
	struct lb_usage counted;      /* since the label was first used */
	struct lb_usage began, ended; /* the marks of the last reading */
	bool is_in_reading;	      /* false if the label is newer than that */
};

struct label_usages GROWING(struct label_usage);

/* The last reading that was closed, and the labels. Before the first, the serial is 0 and `to` is
 * when counting began. Times are nanoseconds of CLOCK_REALTIME, or 0 if they are not known. */
struct usage_book {
	uint64_t serial, from, to;
	bool is_printed;
	struct label_usages labels;
};

void usage_book_free(struct usage_book *book);
#define AUTO_USAGE_BOOK CLEANUP(usage_book_free)

/* Whether the last reading is closed, and has not been printed whole. */
bool usage_book_awaits_printing(const struct usage_book *book);
/* Whether it does, or a packet has been counted since. */
bool usage_book_has_unread(const struct usage_book *book);

/* When the reading after the last begins. */
uint64_t usage_book_next_from(const struct usage_book *book, uint64_t now);
/* Closes the next reading at the counters that the book has. The last must not await printing. */
void usage_book_close(struct usage_book *book, uint64_t now);
/* By limit, and then by label. */
void usage_book_sort(struct usage_book *book);

struct lb_usage usage_between(struct lb_usage earlier, struct lb_usage later);
bool usage_has_grown(struct lb_usage earlier, struct lb_usage later);
