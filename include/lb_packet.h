/* The parser hands each packet to the rest of the datapath in this form. */
#pragma once

#include "lb_table.h"
#include "rows/match.h"

enum lb_direction {
	LB_INGRESS,
	LB_EGRESS,
	LB_DIRECTIONS,
};

enum lb_kind {
	LB_KIND_PLAIN,
	LB_KIND_SYN,
	LB_KIND_SYN_ACK,
	LB_KIND_FRAGMENT,
	LB_KINDS,
};

/* A frame that is exempt meets only the limits that cover every frame: bpf/feature/every_frame.h.
 */
enum lb_exempt {
	LB_NOT_EXEMPT,
	LB_EXEMPT_ARP,
	LB_EXEMPT_LACP,
	LB_EXEMPT_DISCOVERY,
	LB_EXEMPT_CONTROL, /* the link's other protocols, such as STP, LLDP, PPP's own and MLD */
	LB_EXEMPT_OTHER,
};

/* Whether anything on this host, or behind it, waits for a packet that arrives. */
enum lb_standing {
	LB_STANDING_UNKNOWN,
	LB_STANDING_HEARD, /* a service would take it from anyone */
	LB_STANDING_CONNECTED,
	LB_STANDING_UNSOLICITED,
};

/* Where a field comes from. If the parser cannot read a header, it marks the fields of that
 * header, and of all that would follow it, as unread. */
enum lb_header {
	LB_IN_FRAME,
	LB_IN_IP,
	LB_IN_IP_CHAIN, /* in IPv6, known only after the last extension header */
	LB_IN_PORTS,
	LB_IN_TCP,
	LB_IN_ICMP,
};

/* The numbers that a match can test, besides the two addresses and the two ports: the protocol, the
 * kind, and each FIELD of rows/match.h, which explains the columns. The tables, the datapath's
 * lookups and the compiler all follow from these rows. */
#define LB_NUMBER_FIELDS(ROW)                       \
	ROW(PROTO, key.proto, byte, LB_IN_IP_CHAIN) \
	ROW(KIND, kind, byte, LB_IN_IP_CHAIN)       \
	LB_MATCH_ROWS(ROW, LB_SKIP_ROW)

#define LB_FIELD_CONSTANT(id, member, table, header, ...) LB_FIELD_##id,

enum lb_field {
	LB_FIELD_SRC,
	LB_FIELD_DST,
	LB_FIELD_SPORT,
	LB_FIELD_DPORT,
	LB_NUMBER_FIELDS(LB_FIELD_CONSTANT) LB_FIELD_MEMBER,
	LB_FIELD_PAYLOAD,
	LB_FIELD_STANDING,
	LB_FIELDS,
};

/* A set of fields has a bit for each. */
#define LB_MOST_FIELDS 32
#define LB_FIELD_BIT(id) (1U << LB_FIELD_##id)
#define LB_ALL_FIELDS ((1U << LB_FIELDS) - 1)
#define LB_ADDRESS_FIELDS (LB_FIELD_BIT(SRC) | LB_FIELD_BIT(DST))
#define LB_PORT_FIELDS (LB_FIELD_BIT(SPORT) | LB_FIELD_BIT(DPORT))
/* The parser does not read these. The hooks find them out if a rule asks: see bpf/inquire.h. */
#define LB_INQUIRED_FIELDS (LB_FIELD_BIT(PAYLOAD) | LB_FIELD_BIT(STANDING))

/* No match tests the Ethernet address, but it too is read only if a limit needs it. */
#define LB_INQUIRED_MAC (1U << LB_FIELDS)

static inline __attribute__((always_inline)) __u32 lb_fields_in(enum lb_header wanted)
{
	__u32 fields[] = {[LB_IN_FRAME] = LB_FIELD_BIT(MEMBER) | LB_INQUIRED_FIELDS,
			  [LB_IN_IP] = LB_ADDRESS_FIELDS,
			  [LB_IN_PORTS] = LB_PORT_FIELDS,
			  [LB_IN_ICMP] = 0};

#define LB_ADD_FIELD(id, member, table, header, ...) fields[header] |= LB_FIELD_BIT(id);
	LB_NUMBER_FIELDS(LB_ADD_FIELD)
	return fields[wanted];
}

#define LB_PACKET_MEMBER(id, member, table, header, type, ...) type member;

/* What is read from a frame. A field that the frame does not have, such as `vlan`, is 0. */
struct lb_packet {
	struct lb_key key; /* every field, at full length */
	__u32 segments;
	__u32 bytes;	     /* of all segments, each with its headers */
	__u32 segment_bytes; /* of the first */
	__u32 unread;	     /* the set of fields that could not be read */
	__u16 network_offset;
	LB_MATCH_ROWS(LB_PACKET_MEMBER, LB_SKIP_ROW)
	/* The identification of a fragment. Of a frame that is not IP, a hash of how it begins. */
	__u32 datagram;
	__u32 ifindex; /* in a zone; otherwise 0 */
	__u16 header_bytes;
	__u16 tcp_window;
	__u8 direction;
	__u8 kind;
	__u8 exempt; /* enum lb_exempt */
	__u8 is_first_fragment;
	__u8 proof;		/* enum lb_proof */
	__u8 standing;		/* enum lb_standing */
	__u8 mac[LB_MAC_BYTES]; /* the neighbour's, if a limit goes by it */
	/* The limits, and the allows, whose --payload it has. */
	__u64 payload_hits[2];
};

enum lb_dhcp_port {
	LB_DHCP_SERVER = 67,
	LB_DHCP_CLIENT = 68,
	LB_DHCP6_CLIENT = 546,
	LB_DHCP6_SERVER = 547,
};

/* lb_packet.tcp_flags */
#define LB_TCP_FIN 0x01U
#define LB_TCP_SYN 0x02U
#define LB_TCP_RST 0x04U
#define LB_TCP_PSH 0x08U
#define LB_TCP_ACK 0x10U
#define LB_TCP_ECE 0x40U
#define LB_TCP_CWR 0x80U
