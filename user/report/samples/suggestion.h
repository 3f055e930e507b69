/* The limit that would stop the main kind of packet in some traffic, and spare the rest. */
#pragma once

#include "report/samples/kinds.h"

struct suggestion {
	double share; /* of all the packets; 0 if no kind stands out */
	char line[LB_STATEMENT_SIZE];
};

/* `scale` turns a sum of weights into a number a second. */
struct suggestion suggestion_for(const struct top_samples *samples, double scale,
				 enum lb_direction direction);
