/* Which kinds of packet make up some traffic, from weighted samples of it. */
#pragma once

#include "lb_top.h"
#include "policy/value/limit.h"
#include "util/growing.h"
#include "util/text.h"

/* What --by can name. */
enum top_field {
	TOP_SRC,
	TOP_DST,
	TOP_PROTO,
	TOP_SPORT,
	TOP_DPORT,
	TOP_LENGTH,
	TOP_TTL,
	TOP_TCP_FLAGS,
	TOP_FIELDS,
};

struct top_field_row {
	const char *name;
	enum lb_field field;
	enum option_id option; /* that matches it */
};

extern const struct top_field_row top_fields[TOP_FIELDS];

struct grouping {
	unsigned int fields; /* a bit for each enum top_field */
	uint8_t lengths[TOP_DST + 1][LB_FAMILIES];
};

/* "src/24,48,dport". `text` may be NULL, for the default. */
int grouping_parse(const char *text, struct grouping *grouping);

struct top_samples GROWING(struct lb_top_sample);

static inline double sample_packets(const struct lb_top_sample *sample)
{
	return (double)sample->weight * sample->packet.segments;
}

/* The values of a packet's fields. Unused bytes are zero, so kinds compare as memory. */
struct kind {
	struct prefix addresses[TOP_DST + 1];
	uint32_t numbers[TOP_FIELDS];
	uint64_t present; /* a bit for each field that is wanted, and that the packet has */
};

struct kind kind_of(const struct lb_packet *packet, const struct grouping *grouping);
bool kind_equal(const struct kind *one, const struct kind *other);
/* One field's value. If `exact`, it is as the field's match option takes it. */
struct phrase kind_text(const struct kind *kind, enum top_field field, bool exact);

struct kind_row {
	struct kind kind;
	double packets, bytes;
};

struct kind_rows GROWING(struct kind_row);

/* Replaces the rows, largest first. Returns the row of all the samples together. */
struct kind_row kinds_group(const struct top_samples *samples, const struct grouping *grouping,
			    struct kind_rows *rows);
