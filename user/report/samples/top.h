/* What `lbctl top` prints. */
#pragma once

#include "report/format/sheet.h"
#include "report/samples/kinds.h"

struct top {
	struct grouping grouping;
	size_t most_rows;
	enum lb_direction direction;
	struct top_samples samples;
	double scale; /* from a sum of weights to a number a second */
};

void top_print(const struct top *top, const struct output *output);
