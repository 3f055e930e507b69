/* The state on disk. Each interface or zone has a folder under /var/lib/lbctl, by its name. All of
 * this needs root.
 *
 * The parts of store/form.h are files in a generation, which is a folder that never changes once
 * the link `state` points to it. A save fills another generation, with hard links to the parts that
 * are as they were, and then moves the link. */
#pragma once

#include "store/read.h"
#include "util/error.h"

#include <limits.h>

#define STORE_ROOT "/var/lib/lbctl"

struct path {
	char text[PATH_MAX];
};

PRINTF_LIKE struct path path_printf(const char *format, ...);

/* The folder of that name in this network namespace. It need not exist. */
struct path store_folder(const char *name);
/* Whether it has a state, be that only unread usage. */
bool store_has(const char *name);
/* The same in the host's own namespace, from any other. */
bool store_has_of_host(const char *name);
/* Whether that is a whole state, which `save` or `detach --keep` left. */
bool store_is_kept(const char *name);

struct store_names GROWING(struct phrase);

/* All that have a state in this namespace, in order. */
void store_list(struct store_names *names);

/* Makes the folder if it is not there. Returns the descriptor that holds its lock. */
int store_lock(const char *name);

/* Fills an empty state, which stays empty if there is none. It never fails: a part that cannot be
 * read is set aside, complained of, and named in state->damage. The caller holds the lock, unless
 * the disk is too far gone to take it. */
void store_load(const char *name, struct state *state);
/* Only the usage, into an empty book. Damage is a failure, and sets nothing aside. */
int store_read_usage(const char *name, struct usage_book *book);
/* These three need the lock. */
int store_write(const char *name, const struct state *state);
/* The other parts stay as they are. */
int store_write_usage(const char *name, const struct usage_book *book);
/* Removes the folder, with all that is in it. */
int store_forget(const char *name);

/* If an interface was renamed since its state was stored, the state gets the new name too. Under
 * the old one, its usage would be read a second time. */
int store_follow_rename(const struct attachment *attachment);

/* Locks, reads and writes. It refuses to put a damaged state in the place of a sound one. */
int store_save(struct attachment *attachment);
