/* What has been seen of this host's ports that no socket explains. bpf/standing/notes.h reads and
 * writes it, for --unsolicited. */
#pragma once

#include <linux/types.h>

/* The low bits of a note: which way conntrack has known a connection on that port to be opened. */
#define LB_PORT_CALLS_OUT 1U
#define LB_PORT_IS_CALLED 2U
/* The others: when a packet that was not a visible socket's last left from it, or 0. */
#define LB_PORT_STAMP_SHIFT 2
#define LB_PORT_STAMPS 63U

struct lb_ports_seen {
	__u8 notes[2][65536]; /* for UDP, and for TCP */
};
