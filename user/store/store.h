/* Reads and writes the state in its folder on disk.
 *
 * The parts of store/format.h are files in a generation, which is a folder that never changes once
 * the link `state` points to it. A save fills another generation, with hard links to the parts that
 * are as they were, and then moves the link. */
#pragma once

#include "store/folder.h"
#include "store/format.h"
#include "store/read.h"
#include "util/error.h"

/* Whether that is a whole state, which `save` or `detach --keep` left. */
bool store_is_kept(const char *name);

/* Fills an empty state, which stays empty if there is none. It never fails: a part that cannot be
 * read is set aside, complained of, and named in state->damage. The caller holds the lock, unless
 * the disk is too far gone to take it. */
void store_load(const char *name, struct state *state);
/* Only the usage, into an empty book. Damage is a failure, and sets nothing aside. */
int store_read_usage(const char *name, struct usage_book *book);
/* Writes the parts that are in the set, and leaves the others as they are. It needs the lock. */
#define PART_BIT(part) (1U << PART_##part)
#define ALL_PARTS (~0U)
int store_write(const char *name, const struct state *state, unsigned int parts);

/* If an interface was renamed since its state was stored, the state gets the new name too. Under
 * the old one, its usage would be read a second time. */
int store_follow_rename(const struct attachment *attachment);
