/* Our fq on one device: at the root, or under mq on each transmit queue. Handles tell it from the
 * operator's qdiscs. */
#pragma once

#include "netlink/link.h"

struct fq_size {
	uint32_t queue;	  /* packets */
	uint64_t horizon; /* nanoseconds */
};

int fq_check(const struct link *link);
int fq_set_up(const struct link *link, struct fq_size size);
int fq_tear_down(int ifindex);
