/*
 * The counters of a limit and of an interface. docs/architecture.md says how to add one.
 *
 * ROW(kind, member, topic, manual, ...):
 *
 *   kind    COUNT, TALLY (packets and bytes), MICROSECONDS or BY_CLASS (packets, by enum lb_class)
 *   member  its name in struct lb_limit_counters or struct lb_interface_counters
 *   topic   an enum counter_topic, which says when and where reports show it
 *   manual  what it counts, for the reference pages, in Markdown
 *   ...     its names in the reports: members of struct counter_row, in
 * user/report/stats/counters.h
 *
 * Both structures are stored formats, which outlive the build that wrote them. So rows are only
 * ever appended. A new one takes spare words, which every earlier build has left at 0, and neither
 * structure changes its size or needs a new version.
 */
#pragma once

#define LB_MEMBER_COUNT(member) __u64 member
#define LB_MEMBER_TALLY(member) struct lb_tally member
#define LB_MEMBER_MICROSECONDS(member) __u64 member
#define LB_MEMBER_BY_CLASS(member) __u64 member[LB_CLASSES]

/* clang-format off */
#define LB_LIMIT_COUNTERS(ROW) \
	/* These two share their metrics, which metric_list.c tells apart by a label. */ \
	ROW(TALLY, passed, LIMIT, "what it passed", \
	    .json = {"passed"}, .title = "PASSED", .bytes_title = "PASSED-BYTES") \
	ROW(TALLY, dropped, LIMIT, "what it dropped", \
	    .json = {"dropped"}, .title = "DROPPED", .bytes_title = "DROPPED-BYTES") \
	ROW(TALLY, would_drop, DRY_RUN, "the part of `passed` that it would have dropped", \
	    .json = {"would_drop"}, .title = "WOULD-DROP", \
	    .metric = {"would_drop_packets_total", \
		       "Passed packets that a dry run would have dropped."}, \
	    .bytes_metric = {"would_drop_bytes_total", \
			     "Passed bytes that a dry run would have dropped."}) \
	ROW(TALLY, delayed, DELAY, "what had to wait", \
	    .json = {"delayed"}, .title = "DELAYED", .spare = 1, \
	    .metric = {"delayed_packets_total", "Packets that had to wait."}, \
	    .bytes_metric = {"delayed_bytes_total", "Bytes that had to wait."}) \
	ROW(MICROSECONDS, delay_sum, DELAY, "the sum of the waits", \
	    .json = {"total_seconds", .within = "delay"}, \
	    .metric = {"delay_seconds_total", "The waits of all delayed packets, added up."}) \
	ROW(COUNT, marked, EARLY, "packets marked as congested", \
	    .json = {"ecn_marks"}, .title = "ECN-MARKS", .spare = 1, \
	    .metric = {"ecn_marks_total", "Packets marked as congested."}) \
	ROW(COUNT, early_drops, EARLY, "packets dropped before the bucket was full", \
	    .json = {"early_drops"}, .title = "EARLY-DROPS", \
	    .metric = {"early_drops_total", "Packets dropped before the bucket was full."}) \
	ROW(COUNT, bans, BAN, "bans begun", \
	    .json = {"bans"}, .title = "BANS", \
	    .metric = {"bans_total", "Bans that a limit began."}) \
	ROW(BY_CLASS, passed_by_class, FAIR, "packets passed", \
	    .json = {"passed", .within = "fair"}, \
	    .metric = {"fair_passed_packets_total", \
		       "Packets passed, by the class of their source."}) \
	ROW(BY_CLASS, refused_by_class, FAIR, "packets dropped", \
	    .json = {"dropped", .within = "fair"}, \
	    .metric = {"fair_dropped_packets_total", \
		       "Packets dropped, by the class of their source."}) \
	ROW(COUNT, answered, PROOF, "the dropped packets that it answered, to ask for proof", \
	    .json = {"answered"}, .title = "ANSWERED", \
	    .metric = {"answered_packets_total", "Dropped packets that were asked for proof."}) \
	ROW(COUNT, proved, PROOF, "the passed packets that came with a proof", \
	    .json = {"proved"}, .title = "PROVED", \
	    .metric = {"proved_packets_total", "Passed packets that came with a proof."})

#define LB_INTERFACE_COUNTERS(ROW) \
	ROW(TALLY, exempt, EXEMPT, \
	    "non-IP frames, neighbour discovery and MLD that met no limit", \
	    .json = {"exempt"}, .title = "exempt", .simulate = {"exempt", .within = "input"}, \
	    .metric = {"exempt_packets_total", "Non-IP, neighbour discovery and MLD packets."}) \
	ROW(TALLY, allowed, ALLOW, "what an `allow` let past a limit or a ban", \
	    .json = {"allowed"}, .title = "allowed", \
	    .metric = {"allowed_packets_total", "Packets that an allow let past the limits."}, \
	    .bytes_metric = {"allowed_bytes_total", "Bytes that an allow let past the limits."}) \
	ROW(TALLY, truncated, PARSER, "packets whose headers could not all be read", \
	    .json = {"truncated"}, .title = "truncated", \
	    .simulate = {"truncated", .within = "input"}, \
	    .doubt = "packets whose headers cannot all be read, as with a short snap length", \
	    .metric = {"truncated_packets_total", "Packets whose headers could not all be read."}) \
	ROW(TALLY, fragments, PARSER, "fragments after the first", \
	    .json = {"fragments"}, .title = "later fragments", \
	    .metric = {"fragment_packets_total", "Fragments after the first."}) \
	ROW(COUNT, evictions, TABLE, "buckets given up before they ran empty", \
	    .json = {"evictions", .within = "table"}, .title = "evictions", \
	    .simulate = {"evictions"}, \
	    .doubt = "buckets evicted from a full table (--flows makes it larger)", \
	    .metric = {"table_evictions_total", "Buckets given up before they ran empty."}) \
	ROW(COUNT, untracked, UNTRACKED, "packets passed for want of a bucket", \
	    .json = {"packets", .within = "untracked"}, .title = "passed for want of a bucket", \
	    .metric = {"untracked_packets_total", "Packets passed for want of a bucket."}) \
	ROW(TALLY, banned, MANUAL_BAN, "what was dropped under a ban that `lbctl ban` made", \
	    .json = {"banned"}, .title = "banned", \
	    .metric = {"banned_packets_total", "Packets dropped under those bans."}, \
	    .bytes_metric = {"banned_bytes_total", "Bytes dropped under those bans."}) \
	ROW(TALLY, received, TOTAL, "all that arrived, whether it was passed or dropped", \
	    .json = {"received"}, \
	    .metric = {"received_packets_total", "Packets that arrived, before any was dropped."}, \
	    .bytes_metric = {"received_bytes_total", "Bytes that arrived, before any was dropped."})
/* clang-format on */
