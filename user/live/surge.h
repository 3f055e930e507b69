/* Tells a surge from an interface's ordinary ups and downs, by the last hour's packets a second.
 *
 * A download can be a hundred times the usual traffic. So while there are many packets they are
 * sampled, and only those count that belong to no open connection. */
#pragma once

#include "util/base.h"

#define SURGE_HISTORY 3600

enum surge_news {
	SURGE_NO_NEWS,
	SURGE_BEGAN,
	SURGE_ENDED,
};

/* Start with {0}. Rates are packets a second. */
struct surge_judge {
	float all[SURGE_HISTORY], unconnected[SURGE_HISTORY];
	size_t learnt;	    /* how many seconds it has seen; the two rings above have the latest */
	double usual;	    /* the median of `all` */
	double most;	    /* more unconnected packets than this are a surge */
	bool wants_samples; /* of the next second */
	bool is_surging;
	uint64_t high,
		low; /* seconds since the rate first rose above `most`, and since it last was */
};

/* Takes one second. `unconnected` is read only if that second's samples were wanted. A surge ends
 * after `calm_after` seconds without it. */
enum surge_news surge_judge(struct surge_judge *judge, double all, double unconnected,
			    uint64_t calm_after);
