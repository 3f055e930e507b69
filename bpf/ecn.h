/* Sets the congestion mark in the start of an IP header. */
#pragma once

#include "parse.h"

#define LB_ECN_MASK 3U
/* As far as IPv4's checksum. */
#define LB_ECN_HEADER_BYTES 12

LB_INLINE void ecn_mark(__u16 header[LB_ECN_HEADER_BYTES / 2], __u8 family)
{
	__u32 before = LB_SWAP16(header[0]);
	__u32 after = before | (family == LB_IPV4 ? LB_ECN_MASK : LB_ECN_MASK << 4);
	/* RFC 1624, equation 3. */
	__u32 sum = (LB_SWAP16(header[5]) ^ 0xffffU) + (before ^ 0xffffU) + after;

	header[0] = LB_SWAP16((__u16)after);
	if (family != LB_IPV4)
		return;
	sum = (sum & 0xffff) + (sum >> 16);
	header[5] = LB_SWAP16((__u16) ~(sum + (sum >> 16)));
}
