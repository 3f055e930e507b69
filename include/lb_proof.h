/* What the datapath keeps in order to ask sources for proof that they are real. bpf/feature/proof.h
 * explains the idea. All of it is of a fixed size, and sending an answer adds nothing to it. */
#pragma once

#include "lb_table.h"

/* lb_packet.proof: what is known of a SYN's source. The proofs come last, weakest first. */
enum lb_proof {
	LB_PROOF_NOT_ASKED,	/* no SYN, or on a link where lbctl cannot answer */
	LB_PROOF_BY_CHALLENGE,	/* not proved, and a challenge would ask for that */
	LB_PROOF_BY_COOKIE,	/* not proved, and a cookie would */
	LB_PROVED_ADDRESS,	/* the challenge was met from another port */
	LB_PROVED_CONNECTION,	/* it was met from this port */
	LB_PROVED_JUST_NOW,	/* and so lately that a forger would need good timing */
	LB_PROVED_BY_HANDSHAKE, /* this is a cookie's ACK, which stands in for its SYN */
};

enum lb_answer {
	LB_ANSWER_NONE,
	LB_ANSWER_COOKIE,
	LB_ANSWER_CHALLENGE,
	LB_ANSWER_TRUNCATED,
	LB_ANSWERS,
};

/* The options of a SYN that a cookie keeps. */
struct lb_offer {
	__u32 timestamp, echo;
	__u16 mss;  /* 0 if it has none */
	__u8 scale; /* of the window, or LB_NO_SCALE */
	__u8 has_sack;
	__u8 has_timestamp;
};

#define LB_NO_SCALE 15

/* A port on an address of this host, whose listener can take connections from cookies. */
struct lb_service {
	__u64 hash;
	__u64 until;
	__u16 mss, window; /* as in the listener's own SYN-ACK */
	__u8 scale;	   /* these three as the host's settings have them */
	__u8 has_sack;
	__u8 has_timestamp;
	__u8 unused[9];
};

#define LB_SERVICES 1024
#define LB_OWN_ADDRESS_SETS 512
#define LB_NOTE_SETS 32768
#define LB_PROOF_WAYS 4
#define LB_PROOF_KEYS 14

struct lb_secret {
	__u64 halves[2];
};

struct lb_note_set {
	__u64 notes[LB_PROOF_WAYS];
};

struct lb_proofs {
	struct lb_secret secret;   /* of the cookies */
	__u64 keys[LB_PROOF_KEYS]; /* of the three tables below */
	__u64 is_wanted;	   /* the policy has a limit that asks for proof */
	/* The times until which these may still arrive: any reply to an answer, a cookie's ACK, and
	 * a challenged SYN. */
	__u64 replies_until, handshakes_until, retries_until;
	__u64 waiters_until; /* and more packets from a client whose ACK was dropped */
	__u64 unused[3];
	__u32 own_addresses[LB_OWN_ADDRESS_SETS][LB_PROOF_WAYS];
	struct lb_service services[LB_SERVICES];
	struct lb_note_set sets[LB_NOTE_SETS];
};

/* In a draft, the TCP or UDP header starts here, however long the headers before it are. */
#define LB_DRAFT_HEADERS 64
/* A UDP header, a DNS header, the longest question and an OPT record. */
#define LB_DRAFT_TRANSPORT 290

/* A copy of a frame's start, which is then rewritten into the answer. */
struct lb_draft {
	__u64 notes[2]; /* the hashes of those that prove the packet */
	struct lb_offer offer;
	__u16 header_bytes;    /* before the TCP or UDP header */
	__u16 transport_bytes; /* from there on; 0 if the frame cannot be answered */
	__u16 frame_bytes;     /* of the answer */
	__u16 pseudo_sum;      /* the part of its checksum that comes from the IP header */
	/* With slack, since the verifier adds the largest offset to the largest size. */
	__u8 bytes[2 * LB_DRAFT_HEADERS + 320];
};
