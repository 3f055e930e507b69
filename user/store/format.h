/* A state as bytes. It is cut into parts, so that one which has not changed need not be written
 * again, and one that is damaged does not take the others with it. docs/architecture.md describes
 * the format. */
#pragma once

#include "store/state.h"

/* Of the state on disk. It goes up only if an earlier reader would misread a part. */
#define STATE_FORMAT_VERSION 1

/* In the order in which they are read. */
enum state_part {
	PART_OPTIONS,
	PART_POLICY,
	PART_LISTS,
	PART_BANS,
	PART_USAGE,
	PART_COUNTERS,
	PART_LEVELS,
	PART_REGULARS,
	STATE_PARTS,
};

const char *state_part_name(enum state_part part);

struct bytes {
	char *data;
	size_t size;
};

/* The caller frees the data. */
int state_part_encode(const struct state *state, enum state_part part, struct bytes *bytes);
/* Whether two encodings differ in nothing but the moment at which they were made. */
bool state_part_same(struct bytes one, struct bytes other);
/* Adds the part to the state. A failure says how it is damaged, and adds nothing. */
int state_part_decode(struct bytes bytes, enum state_part part, struct state *state);
