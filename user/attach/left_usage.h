/* The usage on disk of a name that is not attached. All of this needs root. */
#pragma once

#include "compile/usage_book.h"
#include "store/store.h"

/* Whether that name is not attached, and has bytes that no reading has printed. */
bool left_usage_exists(const char *name);
/* All such names, in order. */
void left_usage_list(struct store_names *names);

/* These two are like those in state/maps/usage.h. Each fails if the name is attached by now. */
int left_usage_close_reading(const char *name, struct usage_book *book, bool *was_closed);
int left_usage_note_printed(const char *name, const struct usage_book *book);
