#include "compile/usage_book.h"

#include <string.h>

void usage_book_free(struct usage_book *book)
{
	free(book->labels.items);
	*book = (struct usage_book){0};
}

static struct lb_tally tally_between(struct lb_tally earlier, struct lb_tally later)
{
	return (struct lb_tally){later.packets - MIN(earlier.packets, later.packets),
				 later.bytes - MIN(earlier.bytes, later.bytes)};
}

struct lb_usage usage_between(struct lb_usage earlier, struct lb_usage later)
{
	return (struct lb_usage){tally_between(earlier.passed, later.passed),
				 tally_between(earlier.dropped, later.dropped)};
}

bool usage_has_grown(struct lb_usage earlier, struct lb_usage later)
{
	struct lb_usage more = usage_between(earlier, later);

	return more.passed.packets || more.passed.bytes || more.dropped.packets ||
	       more.dropped.bytes;
}

bool usage_book_awaits_printing(const struct usage_book *book)
{
	return book->serial && !book->is_printed;
}

bool usage_book_has_unread(const struct usage_book *book)
{
	for (size_t i = 0; i < book->labels.count; i++)
		if (usage_has_grown(book->labels.items[i].ended, book->labels.items[i].counted))
			return true;
	return usage_book_awaits_printing(book);
}

/* A book that never had a label has not begun to count. */
uint64_t usage_book_next_from(const struct usage_book *book, uint64_t now)
{
	return book->to || book->labels.count ? book->to : now;
}

void usage_book_close(struct usage_book *book, uint64_t now)
{
	for (size_t i = 0; i < book->labels.count; i++) {
		struct label_usage *label = &book->labels.items[i];

		label->began = label->ended;
		label->ended = label->counted;
		label->is_in_reading = true;
	}
	book->from = usage_book_next_from(book, now);
	book->to = now;
	book->serial++;
	book->is_printed = false;
}

static int compare_names(const void *left, const void *right)
{
	const struct label_usage *one = left, *other = right;

	return strcmp(one->limit, other->limit) ?: strverscmp(one->label, other->label);
}

void usage_book_sort(struct usage_book *book)
{
	SORT(&book->labels, compare_names);
}
