/* The usage book in the maps: see compile/usage_book.h. */
#pragma once

#include "compile/usage_book.h"
#include "state/maps/maps.h"

/* Fills an empty book, sorted. It takes no lock and needs none. */
int usage_book_read(const struct maps *maps, struct usage_book *book);
/* Into maps that have no labels yet. Without `with_counters`, lb_usage is left as it is. */
int usage_book_write(const struct maps *maps, const struct usage_book *book, bool with_counters);

/* After a save: the book with that serial is on disk. */
int usage_note_stored(struct maps *maps, uint64_t serial);
int usage_read_stored(struct maps *maps, uint64_t *serial);

/* The rest need the writers' lock. */

/* Before a label is added: notes when counting began, unless the maps have a book already. */
int usage_begin_counting(const struct maps *maps);
/* Fills an empty book, unsorted, whose last reading awaits printing. It closes one if none does. */
int usage_close_reading(const struct maps *maps, struct usage_book *book, bool *was_closed);
/* Does nothing if another reading has been closed since that book's. */
int usage_note_printed(const struct maps *maps, const struct usage_book *book);
/* Removes those of the book's labels that have left the policy, and have nothing unread. */
int usage_free_labels(struct maps *maps, const struct policy *policy,
		      const struct usage_book *book);
