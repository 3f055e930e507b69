/* One sampled drop, as a line of text or of JSON. */
#pragma once

#include "lb_packet.h"
#include "lb_state.h"
#include "util/base.h"

struct drop {
	struct lb_sample sample;
	uint64_t date; /* CLOCK_REALTIME nanoseconds */
	const char *interface;
	const char *member; /* in a zone; otherwise NULL */
	const char *limit;  /* NULL if it has been removed since */
	bool has_class;
	bool has_ethernet;
};

struct lb_packet drop_packet(const struct drop *drop);

void drop_print(const struct drop *drop, FILE *out);
void drop_print_json(const struct drop *drop, FILE *out);
