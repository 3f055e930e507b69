/*
 * The options of a match. docs/architecture.md says how to add one.
 *
 * OPTION(id, field, name, value, syntax, help, manual) tests a field that is declared elsewhere:
 *
 *   id      makes its constant, OPT_id
 *   field   the LB_FIELD_ that it tests
 *   name    without the dashes; with _ for -, it is also the key in JSON
 *   value   what help calls its value, or NULL for a flag
 *   syntax  how that value is read, printed and tested: a SYNTAX_ of match_table.c
 *   help    its line in `lbctl help`
 *   manual  its entry in docs/policy.md and in lbctl.conf(5), in Markdown
 *
 * FIELD(id, member, table, header, type, name, value, syntax, help, manual) declares a number that
 * the parser reads, as LB_FIELD_id, together with the option that tests it:
 *
 *   member, type  its place in struct lb_packet
 *   table         how the datapath looks it up: byte, range or masked, as in lb_match.h
 *   header        the enum lb_header that it comes from
 *
 * A limit's default name lists its options in this order. Users have stored such names, so rows
 * never change places.
 */
#pragma once

/* clang-format off */
#define LB_MATCH_ROWS(FIELD, OPTION) \
	OPTION(PROTO, PROTO, "proto", "PROTO", PROTO, \
	       "match tcp, udp, icmp or a protocol number", \
	       "this protocol: `tcp`, `udp`, `icmp` (of both families), `icmpv6`, `sctp`, `gre`, " \
	       "`esp`, or a number") \
	OPTION(NOT_PROTO, PROTO, "not-proto", "PROTO,...", NOT(PROTOS), \
	       "match every other protocol", \
	       "every protocol that is not in the list") \
	OPTION(SYN, TCP_FLAGS, "syn", NULL, SYN, \
	       "match TCP SYN without ACK", \
	       "TCP SYN without ACK") \
	FIELD(TCP_FLAGS, tcp_flags, byte, LB_IN_TCP, __u8, "tcp-flags", "FLAGS", TCP_FLAGS, \
	      "match TCP flags, such as syn,ack or ack,no-syn or none", \
	      "TCP with the named flags set, and those after `no-` clear: `syn,ack`, `rst`, " \
	      "`ack,no-syn`; `none` means that all eight are clear") \
	FIELD(ICMP_TYPE, icmp_type, byte, LB_IN_ICMP, __u8, "icmp-type", "TYPES", ICMP_TYPES, \
	      "match ICMP types, such as echo-request", \
	      "ICMP of these types, by name or number: `echo-request,13`") \
	OPTION(FRAGMENTS, KIND, "fragments", NULL, FRAGMENTS, \
	       "match fragments after the first", \
	       "fragments after the first") \
	OPTION(FROM, SRC, "from", "PREFIX,...", ADDRESSES, \
	       "match the source address; @NAME is a named list", \
	       "a source address in any of the prefixes, which may be of both families, or " \
	       "[ranges](#addresses); or in one [named list](bans.md#lists), as `@NAME`, with no prefixes beside it") \
	OPTION(NOT_FROM, SRC, "not-from", "PREFIX,...", NOT(ADDRESSES), \
	       "match all that --from would not", \
	       "every packet that `--from` would not match") \
	OPTION(TO, DST, "to", "PREFIX,...", ADDRESSES, \
	       "match the destination address", \
	       "a destination address, given as for `--from`") \
	OPTION(NOT_TO, DST, "not-to", "PREFIX,...", NOT(ADDRESSES), \
	       "match all that --to would not", \
	       "every packet that `--to` would not match") \
	OPTION(SPORT, SPORT, "sport", "PORTS", PORTS, \
	       "match source ports, such as 80,443,8000-8100", \
	       "a source port in a list without spaces, such as `80,https,8000-8100`, with names " \
	       "from `/etc/services`; TCP and UDP unless `--proto` says otherwise") \
	OPTION(NOT_SPORT, SPORT, "not-sport", "PORTS", NOT(PORTS), \
	       "match all that --sport would not", \
	       "every packet that `--sport` would not match") \
	OPTION(DPORT, DPORT, "dport", "PORTS", PORTS, \
	       "match destination ports", \
	       "a destination port, given as for `--sport`") \
	OPTION(NOT_DPORT, DPORT, "not-dport", "PORTS", NOT(PORTS), \
	       "match all that --dport would not", \
	       "every packet that `--dport` would not match") \
	FIELD(VLAN, vlan, masked, LB_IN_FRAME, __u16, "vlan", "ID", NUMBER(1, 4094), \
	      "match the outermost VLAN tag", \
	      "the outermost tag, 1 to 4094; it is refused where XDP cannot see " \
	      "[a tag that the device strips](devices.md#vlan-tags-and-xdp)") \
	FIELD(DSCP, traffic_class, masked, LB_IN_IP, __u8, "dscp", "N", DSCP, \
	      "match the DSCP: 0 to 63, or a name such as ef", \
	      "the DSCP: 0 to 63, `0x2e`, or one of `be`, `le`, `ef`, `va`, `cs0` to `cs7` and " \
	      "`af11` to `af43`") \
	FIELD(LENGTH, length, range, LB_IN_IP, __u16, "length", "RANGES", \
	      RANGES("length", "0-64,1400-1500", 65535), \
	      "match the IP packet's length, such as 0-64,1400-1500", \
	      "the length of the IP packet with its header, such as `0-64,1400-1500`; of a " \
	      "super-packet, one segment's") \
	FIELD(TTL, ttl, byte, LB_IN_IP, __u8, "ttl", "RANGES", RANGES("TTL", "1-4,255", 255), \
	      "match the TTL or hop limit", \
	      "the TTL or hop limit") \
	FIELD(MARK, mark, masked, LB_IN_FRAME, __u32, "mark", "N[/MASK]", MASKED, \
	      "match the firewall mark", \
	      "the firewall mark, such as `7` or `0x10/0xf0`; it is refused in XDP, which runs " \
	      "before any mark is set") \
	OPTION(ON, MEMBER, "on", "DEV,...", MEMBERS, \
	       "match the interface, within a zone", \
	       "these interfaces of a [zone](zones.md), which need not have joined yet") \
	OPTION(PAYLOAD, PAYLOAD, "payload", "[OFFSET:]HEX", PAYLOAD, \
	       "match up to 16 bytes of TCP or UDP payload", \
	       "up to 16 bytes at that place in the TCP or UDP payload, such as `ffffffff54` or " \
	       "`2:0100`; a packet that is too short does not match, and a super-packet goes by " \
	       "its first segment") \
	OPTION(UNSOLICITED, STANDING, "unsolicited", NULL, UNSOLICITED, \
	       "match what no connection and no socket waits for", \
	       "TCP or UDP that belongs to no connection of this host, or through it, and to no " \
	       "socket that listens; [where lbctl cannot tell](protect.md#unsolicited-packets), " \
	       "it does not match")
/* clang-format on */

/* For the kind of row that a reader of the table has no use for. */
#define LB_SKIP_ROW(...)
