/* What a detach leaves on disk: the usage that nobody has read yet, or all of the state. It is
 * written before the hooks go, so that a disk which cannot take it stops the detach, and again
 * afterwards, with the last packets. */
#pragma once

#include "compile/usage_book.h"
#include "store/store.h"
#include "upgrade/old_attachment.h"

struct keep {
	bool is_whole;	/* --keep */
	bool is_forced; /* --force: what cannot be kept is given up */
};

struct keeping {
	struct keep what;
	struct old_attachment *from; /* NULL if there is nothing to read */
	struct state state;
	int lock; /* the store's, or -1 if that was not needed */
};

#define KEEPING(what) ((struct keeping){what, .lock = -1})

/* For the attachment with that index, or for the pins that a deleted interface left under it. */
int keep_begin(int index, bool is_gone, struct keeping *keeping);
int keep_finish(struct keeping *keeping);
void keeping_close(struct keeping *keeping);
#define AUTO_KEEPING CLEANUP(keeping_close)

/* For a name that is not attached: forgets its stored state, except for unread usage. */
int keep_only_usage(const char *name);
/* Moves the stored state of each attached interface that was renamed to its new name. Call it
 * before a state is taken for that of a name which is not attached. */
void keep_follow_renames(void);

/* The usage on disk of a name that is not attached. All of this needs root. */

/* Whether that name is not attached, and has bytes that no reading has printed. */
bool left_usage_exists(const char *name);
/* All such names, in order. */
void left_usage_list(struct store_names *names);

/* These two are like those in state/maps/usage.h. Each fails if the name is attached by now. */
int left_usage_close_reading(const char *name, struct usage_book *book, bool *was_closed);
int left_usage_note_printed(const char *name, const struct usage_book *book);
