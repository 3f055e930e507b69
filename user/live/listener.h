/* Listens to the drops of one interface. The datapath samples only for as long as some listener
 * keeps asking, so one that is killed leaves nothing switched on. */
#pragma once

#include "live/ring.h"
#include "report/samples/drop.h"
#include "state/find/attachment.h"

struct listener {
	int ifindex;
	struct attachment *attachment;
	volatile struct lb_control *control;
	struct lb_samples *ring;
	struct ring_cursor cursor;
	struct snapshot snapshot;
	uint32_t generation;   /* of the policy in the snapshot */
	uint64_t clock_offset; /* from the datapath's clock to the date */
	uint64_t drops;	       /* counted by the limits since it began, sampled or not */
	char newcomer[IF_NAMESIZE];
};

int listener_start(struct listener *listener, const struct attachment *attachment);

/* Call it several times a second. Fails if the interface is no longer attached. */
int listener_keep_asking(struct listener *listener);

/* Brings `drops` up to date. */
int listener_refresh(struct listener *listener);

/* 1 with a drop, which is valid until the next call, or 0 if there is none for now. */
int listener_next(struct listener *listener, struct drop *drop);

void listener_stop(struct listener *listener);
