/* What goes into the datapath: a frame, and the packet that is read from it. */
#pragma once

#include "lb_state.h"
#include "lb_step.h"

struct lb_frame {
	const __u8 *data;
	const __u8 *end;    /* of what can be read in place */
	__u32 length;	    /* of all of it */
	__u32 segment_size; /* the payload of one segment of a super-packet, or 0 */
	__u32 segments;	    /* 0 to have them worked out */
	__u16 stripped_vlan;
	__u8 has_stripped_vlan;
	__u8 has_ethernet;
	__u8 direction;
};

struct lb_packet {
	struct lb_key key; /* every field, at full length */
	__u32 segments;
	__u32 bytes;	     /* of all segments, each with its headers */
	__u32 segment_bytes; /* of the first */
	__u16 unread;	     /* a bit for each enum lb_field that could not be read */
	__u16 vlan;	     /* of the outermost tag; 0 if there is none */
	__u16 network_offset;
	__u16 header_bytes;
	__u8 direction;
	__u8 kind;
	__u8 traffic_class; /* DSCP and ECN */
	__u8 exempt;
};
