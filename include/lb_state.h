/* These are the small maps of an attachment: its fixed settings, the words by which commands steer
 * the datapath, and the state of some features. */
#pragma once

#include <linux/types.h>

#define LB_MAGIC 0x6c626374U
#define LB_LAYOUT_VERSION 3

enum lb_mode {
	LB_MODE_AUTO,
	LB_MODE_XDP,
	LB_MODE_XDP_GENERIC,
	LB_MODE_TC,
	LB_MODES,
};

#define LB_NOBODY 0xffffffffU
#define LB_HASH_KEYS 12

struct lb_hashing {
	__u64 keys[LB_HASH_KEYS];
	__u32 sets;	 /* not counting those of the totals */
	__u32 near_sets; /* the first of them */
};

/* Fixed when a program is loaded, and frozen, so root can trust it. Every layout starts with
 * the magic and the version. */
struct lb_config {
	__u32 magic;
	__u32 version;
	__u32 serial; /* tells one load of a program from another */
	__u8 direction;
	__u8 has_ethernet;
	__u8 shaped;
	__u8 wanted_mode;
	struct lb_hashing hashing;
	__u32 flows;
	__u32 owner;
	__u32 group;
	__u32 queue;
	__u64 horizon;
};

/* What the running kernel is like. It is fixed when a program is loaded, so the verifier removes
 * the code that this kernel does not need. */
struct lb_kernel {
	__u64 clock_lag; /* the most that the cached clock can be behind, in nanoseconds */
	__u64 lanes;	 /* on each CPU */
};

struct lb_frozen {
	struct lb_config config;
	__u64 build; /* only the build that loaded the program can use its private maps */
	struct lb_kernel kernel;
	__u64 is_of_zone;
	__u64 has_ipsec;	   /* the kernel, and so the helper that asks about it */
	__u64 has_leftover_header; /* the device's packets: see bpf/parse/socket_buffer.h */
};

/* What attach last put on the interface. Only root can open a program, so this frozen record is
 * what the owner compares the interface's hooks with. */
struct lb_about {
	struct lb_config config; /* of the ingress program */
	char name[16];
	__u32 program_ids[2]; /* by direction; under libxdp, the dispatcher's */
	__u32 mode;
	__u32 under_dispatcher;
	__u64 build; /* as in lb_frozen */
};

#define LB_DHCP_BUDGETS 256
#define LB_FRAME_BUDGETS 1024

struct lb_control {
	__u32 generation;   /* its low bit picks the policy buffer */
	__u32 idle_serial;  /* the program that stands by while another takes over */
	__u64 listen_until; /* drops are sampled until then */
	__u32 unsettled;    /* a writer has not yet cleaned up behind itself */
	union {
		struct {
			__u8 has_bans;	     /* of `lbctl ban` */
			__u8 is_watched;     /* by `lbctl top` */
			__u8 awaits_replies; /* to its answers; the datapath sets and clears it */
		};
		__u16 duties_before_limits; /* the first two */
		__u32 duties;		    /* 0 if packets need only the limits */
	};
	__u64 stored_reading; /* the serial of the last reading of usage that is on disk */
	__u32 bans_unsettled; /* as `unsettled`, for a writer of bans */
	__u32 unused[7];
	/* For each budget, the time until which it is used up: see bpf/feature/budget.h. They stay
	 * out of the cache line that every packet reads. */
	__u64 dhcp_budgets[LB_DHCP_BUDGETS];
	__u64 kind_budgets[LB_FRAME_BUDGETS];
	__u64 frame_budgets[LB_FRAME_BUDGETS];
};

#define LB_SAMPLES 512
#define LB_SAMPLE_BYTES 208
#define LB_SAMPLES_PER_SECOND 1000
#define LB_SAMPLE_BURST 200

enum lb_reason {
	LB_REASON_NONE,
	LB_REASON_FULL,
	LB_REASON_BLOCKED,
	LB_REASON_BANNED,
	LB_REASON_UNFAIR,
	LB_REASON_EARLY,
	LB_REASON_STRANGER,
	LB_REASON_FLOOD,
	LB_REASON_FRAGMENT,
	LB_REASON_PARENT,
	LB_REASON_UNPROVED,
	LB_REASONS,
};

/* Sample N is in slot N % LB_SAMPLES. Its sequence is 0 while it is written, and then N + 1. */
struct lb_sample {
	__u64 sequence;
	__u64 time;
	__u32 limit_id; /* 0 for a ban that `lbctl ban` made */
	__u32 length;
	__u16 captured;
	__u8 direction;
	__u8 reason;
	__u8 dry_run;
	__u8 source_class; /* under --drop fair */
	__u16 vlan;	   /* a tag may have been stripped, and the mark is not in the frame */
	__u32 mark;
	__u32 ifindex; /* in a zone */
	__u8 has_ethernet;
	__u8 answer; /* enum lb_answer */
	__u8 unused[6];
	__u8 frame[LB_SAMPLE_BYTES];
};

struct lb_samples {
	__u64 budget; /* a bucket's word */
	__u64 written;
	struct lb_sample slots[LB_SAMPLES];
};

/* For --drop fair: when each source had last used up its share, in two independent rows. */
#define LB_SHARE_CELLS 16384

struct lb_shares {
	__u64 rows[2][LB_SHARE_CELLS];
};

/* The fragmented datagrams whose first fragment was dropped lately, one word each. */
#define LB_DATAGRAMS 8192

/* For the flows within buckets, under --delay --drop early: see bpf/feature/turn.h. */
#define LB_TURN_CELLS 32768
#define LB_NEWCOMER_CELLS 8192

struct lb_turn {
	__u64 came, leaves; /* the flow's latest packet */
	__u64 early_state;
};

struct lb_turns {
	struct lb_turn flows[LB_TURN_CELLS];
	__u64 newcomers[LB_NEWCOMER_CELLS]; /* by bucket: when the next new flow may leave */
};
