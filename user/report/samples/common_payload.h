/* Finds bytes that most of some packets have at the same place, near the start of their payload. */
#pragma once

#include "report/samples/kinds.h"

struct common_payload {
	struct lb_payload payload;
	double packets;	 /* that have it; 0 if there are no such bytes */
	bool sets_apart; /* some of the packets have other bytes there */
};

struct common_payload common_payload_of(const struct top_samples *samples);
