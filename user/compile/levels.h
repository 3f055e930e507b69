/* Takes the levels and the limits' bans out of one flow table, and pours them into another. The
 * two may differ in size, and the machine may have been booted in between. */
#pragma once

#include "compile/host.h"
#include "util/growing.h"

/* One bucket, by its key. This is a stored record, so its times are real times. */
struct level {
	struct lb_key key;
	uint32_t limit_id;
	uint32_t drops; /* these three as in its record and its tag */
	uint16_t scale;
	uint8_t history;
	uint8_t is_gain; /* never stored: `empty_at` is a length of time, which is added in full */
	uint8_t unused[4];
	uint64_t empty_at;
	uint64_t ban_began, ban_ends; /* 0 if it is not banned */
};

struct levels GROWING(struct level);

/* What reading a bucket needs to know of its limit. */
struct level_limit {
	struct lb_identity identity;
	uint64_t ban;
	bool is_total;
};

struct level_limits GROWING(struct level_limit);

/* In all of these, a time of the datapath's clock plus `offset` is real time.
 *
 * A flow that has sent only one packet in the last second has no record of its key yet, and is left
 * out. The result is in the order that levels_subtract() needs. */
void levels_read(const struct table_view *table, const struct level_limits *limits, uint64_t now,
		 uint64_t offset, struct levels *levels);
/* Adds to `gained` what the buckets have gained from `earlier` to `later`, when packets had
 * stopped charging them by the real time `until`. */
void levels_subtract(const struct levels *later, const struct levels *earlier, uint64_t until,
		     struct levels *gained);
/* Adds each level to its bucket, while packets may be charging the same table. */
int levels_pour(struct host *host, const struct lb_policy *image, const struct levels *levels,
		uint64_t offset);
