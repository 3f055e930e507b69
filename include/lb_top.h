/* `lbctl top` reads a ring of sampled packets, which works as the rings in lb_events.h do. */
#pragma once

#include "lb_packet.h"

#define LB_TOP_SAMPLES 2048
#define LB_TOP_FRAME_BYTES 128

struct lb_top_sample {
	__u64 sequence;
	__u64 weight; /* it stands for so many packets like it */
	__u64 time;
	__u32 length; /* of the frame, whose start is copied */
	__u16 captured;
	__u8 has_ethernet;
	struct lb_packet packet;
	__u8 frame[LB_TOP_FRAME_BYTES];
};

struct lb_top {
	__u64 until; /* packets are sampled until then */
	__u64 unused[7];
	__u64 written;
	struct lb_top_sample slots[LB_TOP_SAMPLES];
};
