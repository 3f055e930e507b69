#include "util/args.h"

_Static_assert(OPTION_IDS <= 64, "a set of options is one 64-bit word");

const struct option_spec option_specs[OPTION_IDS] = {
	[OPT_MODE] = {"mode", "MODE", "ingress hook: auto (the default), xdp, xdp-generic or tc"},
	[OPT_FLOWS] = {"flows", "N", "buckets that the table holds (default 262144)"},
	[OPT_OWNER] = {"owner", "USER", "who may manage it (default: the user who ran sudo)"},
	[OPT_GROUP] = {"group", "GROUP", "a group that may manage it too"},
	[OPT_CONFIG] = {"config", "FILE", "take the policy from this file"},
	[OPT_SHAPE] = {"shape", NULL, "set up the queues that --delay needs"},
	[OPT_QUEUE] = {"queue", "PACKETS", "packets that those queues hold"},
	[OPT_HORIZON] = {"horizon", "TIME", "the longest that a packet may wait in them"},

	[OPT_ARRIVALS] = {"arrivals", "N,N,...", "packets that arrive in each second"},
	[OPT_SIZE] = {"size", "BYTES", "the size of those packets (default 64)"},
	[OPT_PCAP] = {"pcap", "FILE", "replay a capture; - is standard input"},
	[OPT_LOCAL] = {"local", "PREFIX,...",
		       "captured packets from here are egress, others ingress"},
	[OPT_MTU] = {"mtu", "BYTES", "count longer captured packets as their segments"},
	[OPT_SUGGEST] = {"suggest", NULL, "find the smallest burst and rate that drop nothing"},
	[OPT_SVG] = {"svg", "FILE", "draw the result"},

	[OPT_FROM] = {"from", "PREFIX", "match the source address"},
	[OPT_TO] = {"to", "PREFIX", "match the destination address"},
	[OPT_PROTO] = {"proto", "PROTO", "match tcp, udp, icmp or a protocol number"},
	[OPT_SPORT] = {"sport", "PORTS", "match source ports, such as 80,443,8000-8100"},
	[OPT_DPORT] = {"dport", "PORTS", "match destination ports"},
	[OPT_SYN] = {"syn", NULL, "match TCP SYN without ACK"},
	[OPT_FRAGMENTS] = {"fragments", NULL, "match fragments after the first"},
	[OPT_VLAN] = {"vlan", "ID", "match the outermost VLAN tag"},
	[OPT_DSCP] = {"dscp", "N", "match the DSCP, 0 to 63"},
	[OPT_INGRESS] = {"ingress", NULL, "match packets that arrive (a limit's default)"},
	[OPT_EGRESS] = {"egress", NULL, "match packets that leave"},

	[OPT_BURST] = {"burst", "SIZE", "capacity: packets (10), bytes (64KiB) or time (250ms)"},
	[OPT_NAME] = {"name", "NAME", "the limit's name (default: from its scope and match)"},
	[OPT_FOR] = {"for", "PREFIX,...", "a customer with a rate of their own within the limit"},
	[OPT_EACH] = {"each", NULL, "with --for: keep the scope's buckets, and share none"},
	[OPT_DRY_RUN] = {"dry-run", NULL, "count what would be dropped, and pass everything"},
	[OPT_EXPIRE] = {"expire", "TIME", "lapse after this long, such as 10min"},
	[OPT_UNTIL] = {"until", "DATE", "lapse at this moment, such as 2030-01-31T18:00:00Z"},
	[OPT_BAN] = {"ban", "TIME", "after an overflow, drop all of that key for this long"},
	[OPT_DELAY] = {"delay", NULL, "queue packets, and send them evenly spaced"},
	[OPT_DROP] = {"drop", "POLICY", "what to drop: tail (the default), fair or early"},
	[OPT_SHARED] = {"shared", "POOL", "share a total among the hosts that run sync"},

	[OPT_CHECK] = {"check", NULL, "only check the file; change nothing"},
	[OPT_NO_SSH_GUARD] = {"no-ssh-guard", NULL, "let the change limit this SSH connection"},

	[OPT_TOP] = {"top", "N", "show only the N worst"},
	[OPT_WATCH] = {"watch", NULL, "keep updating"},
	[OPT_INTERVAL] = {"interval", "TIME", "the length of each interval"},
	[OPT_COUNT] = {"count", "N", "stop after this many"},
	[OPT_RESET] = {"reset", NULL, "start the counters again from zero"},
	[OPT_WRITE] = {"write", "FILE", "save the packets as a pcap file"},
	[OPT_LISTEN] = {"listen", "ADDR:PORT", "serve over HTTP; on loopback if ADDR is left out"},

	[OPT_REDIS] = {"redis", "URL", "the Redis server that the fleet shares"},
	[OPT_NODE] = {"node", "NAME", "this host's name in the fleet"},
	[OPT_PASSWORD_FILE] = {"password-file", "FILE", "read the Redis password from this file"},

	[OPT_JSON] = {"json", NULL, "print JSON"},
	[OPT_DEV] = {"dev", "DEV", "the interface; optional when only one is attached"},
	[OPT_NETNS] = {"netns", "NAME", "work in this network namespace, as ip -n does"},
	[OPT_VERBOSE] = {"verbose", NULL, "show libbpf's and libxdp's own logs"},
	[OPT_HELP] = {"help", NULL, "show this help"},
	[OPT_VERSION] = {"version", NULL, "show the version"},
};
