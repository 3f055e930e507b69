/* The packets that a simulation is offered: made up from counts, or read from a capture. */
#pragma once

#include "bpf/parse/frame.h"
#include "policy/value/prefix.h"

/* The datapath's clock has room for this much. */
#define TRAFFIC_LONGEST_SPAN (30 * 365 * SECONDS_PER_DAY * NS_PER_SECOND)

struct arrival {
	struct lb_packet packet;
	uint64_t time; /* nanoseconds since the first; never less than the one before */
};

/* Of one reading, in frames. */
struct traffic_facts {
	uint64_t frames;
	uint64_t steps_back;   /* stamped earlier than a frame before */
	uint64_t unsorted;     /* of those, too early to be put in their place */
	uint64_t long_gaps;    /* after a silence that was shortened */
	uint64_t oversized;    /* TCP that looks like a super-packet, and was counted as one */
	uint64_t copies;       /* left out, as the same packet on another interface */
	uint64_t cut_payloads; /* captured too briefly for some --payload to be looked for */
	bool hides_interfaces; /* so some of those copies cannot be recognised */
	bool cut_short;	       /* the file ends within a frame */
};

struct traffic {
	struct traffic_facts facts;
	uint64_t span;	       /* the least time that it covers, if that is known in advance */
	bool shows_handshakes; /* so a SYN that no ACK follows may be forged */
	const struct lb_policy *image; /* has the --payload options to look for; may be NULL */

	int (*start)(struct traffic *traffic);
	int (*next)(struct traffic *traffic, struct arrival *arrival);
	double (*fraction_read)(const struct traffic *traffic); /* negative if it is not known */
	void (*release)(struct traffic *traffic);

	const char *purpose;
	uint64_t progress_due;
	int progress_width;
};

/* `text` is "N,N,...". Each interval's packets arrive at its start, as one flow
 * that `match` covers. */
int traffic_from_counts(const char *text, uint64_t interval, uint32_t size,
			const struct match *match, struct traffic **traffic);

struct capture_options {
	bool repeatable; /* it will be read more than once, even if it is a pipe */
	uint32_t mtu;	 /* 0 to take every frame as one packet */
	enum lb_direction direction;
	struct prefix_list local; /* sources whose packets are egress, whatever `direction` says */
	/* If it is not NULL, it sees each frame as that is read, ahead of traffic_next(). */
	void (*observe)(void *observer, const struct lb_frame *frame,
			const struct arrival *arrival);
	void *observer;
};

/* "-" is standard input. */
int traffic_from_capture(const char *path, const struct capture_options *options,
			 struct traffic **traffic);

/* Begins a reading. A terminal is told `purpose` and the progress if it takes long. */
int traffic_start(struct traffic *traffic, const char *purpose);
/* 1 for a packet, 0 at the end. */
int traffic_next(struct traffic *traffic, struct arrival *arrival);
/* For each kind of traffic to call as it reads one. */
void traffic_count_frame(struct traffic *traffic);

void traffic_clear_progress(struct traffic *traffic);
void traffic_free(struct traffic **traffic);
#define AUTO_TRAFFIC CLEANUP(traffic_free)
