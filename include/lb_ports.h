/* What --unsolicited has seen of this host's ports: those that no socket explains, and the
 * connections that it has found lately. bpf/standing/ reads and writes it. */
#pragma once

#include <linux/types.h>

/* The low bits of a note: which way conntrack has known a connection on that port to be opened. */
#define LB_PORT_CALLS_OUT 1U
#define LB_PORT_IS_CALLED 2U
/* The others: when a packet that was not a visible socket's last left from it, or 0. */
#define LB_PORT_STAMP_SHIFT 2
#define LB_PORT_STAMPS 63U

#define LB_KNOWN_CONNECTIONS 16384

struct lb_ports_seen {
	__u64 connections[LB_KNOWN_CONNECTIONS];
	__u8 notes[2][65536]; /* for UDP, and for TCP */
};
