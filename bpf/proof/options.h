/* Reads the options of a TCP header, and writes those of a cookie's SYN-ACK. */
#pragma once

#include "bpf/parse/parse.h"

#define LB_TCP_BYTES 20
#define LB_MOST_OPTION_BYTES 40
#define LB_LARGEST_SCALE 14

/* The kind of an option and its length, as its first two bytes have them. */
#define LB_OPTION_MSS 0x0204U
#define LB_OPTION_SCALE 0x0303U
#define LB_OPTION_SACK 0x0402U
#define LB_OPTION_TIMESTAMP 0x080aU
/* These two are one byte long. */
#define LB_OPTION_END 0
#define LB_OPTION_NOTHING 1U
#define LB_OPTION_NOTHING_TWICE 0x0101U

struct LB_WIRE lb_tcp_header {
	struct lb_ports ports;
	__u32 sequence, acknowledged;
	__u8 words, flags;
	__u16 window, checksum, urgent;
	/* With slack for the verifier, which cannot know that an option ends within the header. */
	__u8 options[LB_MOST_OPTION_BYTES + 12];
};

LB_INLINE __u32 options_length(const struct lb_tcp_header *tcp)
{
	return (__u32)(bits_max(tcp->words >> 4, LB_TCP_BYTES / 4) * 4 - LB_TCP_BYTES);
}

LB_INLINE __u32 options_number(const __u8 *bytes)
{
	__u32 number;

	__builtin_memcpy(&number, bytes, sizeof(number));
	return LB_SWAP32(number);
}

/* Returns where the next option starts. Like Linux, it stops at an option that is malformed, and
 * keeps those before it. */
LB_FUNCTION __u32 options_read_one(const struct lb_tcp_header *tcp, __u64 at,
				   struct lb_offer *offer)
{
	if (!tcp || !offer || at >= LB_MOST_OPTION_BYTES)
		return LB_MOST_OPTION_BYTES;

	const __u8 *option = tcp->options + at;
	__u32 start = options_number(option), length = (start >> 16) & 0xff;

	if (option[0] == LB_OPTION_NOTHING)
		return (__u32)at + 1;
	if (option[0] == LB_OPTION_END || length < 2 || at + length > options_length(tcp))
		return LB_MOST_OPTION_BYTES;
	if (start >> 16 == LB_OPTION_MSS)
		offer->mss = (__u16)start;
	if (start >> 16 == LB_OPTION_SCALE)
		offer->scale = (__u8)bits_min(option[2], LB_LARGEST_SCALE);
	if (start >> 16 == LB_OPTION_SACK)
		offer->has_sack = true;
	if (start >> 16 == LB_OPTION_TIMESTAMP) {
		offer->has_timestamp = true;
		offer->timestamp = options_number(option + 2);
		offer->echo = options_number(option + 6);
	}
	return (__u32)at + length;
}

LB_FUNCTION int options_read_each(const struct lb_tcp_header *tcp, struct lb_offer *offer)
{
	__u32 at = 0;

	if (!tcp || !offer)
		return 0;
	*offer = (struct lb_offer){.scale = LB_NO_SCALE};
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_MOST_OPTION_BYTES && at < options_length(tcp); i++)
		at = options_read_one(tcp, at, offer);
	return 0;
}

/* Linux's SYN, which most floods copy, and the ACK of any client with timestamps need no loop. */
LB_INLINE void options_read(const struct lb_tcp_header *tcp, struct lb_offer *offer)
{
	const __u8 *at = tcp->options;
	__u32 first = options_number(at), last = options_number(at + 16);

	if (options_length(tcp) == 20 && first >> 16 == LB_OPTION_MSS &&
	    options_number(at + 4) == (LB_OPTION_SACK << 16 | LB_OPTION_TIMESTAMP) &&
	    last >> 8 == (LB_OPTION_NOTHING << 16 | LB_OPTION_SCALE))
		*offer = (struct lb_offer){options_number(at + 8),
					   options_number(at + 12),
					   (__u16)first,
					   (__u8)bits_lesser(last & 0xff, LB_LARGEST_SCALE),
					   true,
					   true};
	else if (options_length(tcp) == 12 &&
		 first == (LB_OPTION_NOTHING_TWICE << 16 | LB_OPTION_TIMESTAMP))
		*offer = (struct lb_offer){options_number(at + 4), options_number(at + 8),
					   .scale = LB_NO_SCALE, .has_timestamp = true};
	else
		options_read_each(tcp, offer);
}

LB_INLINE __u8 *options_put(__u8 *at, __u32 number)
{
	number = LB_SWAP32(number);
	__builtin_memcpy(at, &number, sizeof(number));
	return at + sizeof(number);
}

/* Returns their length. No header can hold the same options in less, so a SYN-ACK that has only
 * options which its SYN had is never the longer of the two. */
LB_INLINE __u32 options_write(struct lb_tcp_header *tcp, const struct lb_offer *offer)
{
	__u8 *at = tcp->options;

	if (offer->mss)
		at = options_put(at, LB_OPTION_MSS << 16 | offer->mss);
	if (offer->has_timestamp) {
		__u32 lead = offer->has_sack ? LB_OPTION_SACK : LB_OPTION_NOTHING_TWICE;

		at = options_put(at, lead << 16 | LB_OPTION_TIMESTAMP);
		at = options_put(at, offer->timestamp);
		at = options_put(at, offer->echo);
	} else if (offer->has_sack) {
		at = options_put(at, LB_OPTION_NOTHING_TWICE << 16 | LB_OPTION_SACK);
	}
	if (offer->scale != LB_NO_SCALE)
		at = options_put(at, LB_OPTION_NOTHING << 24 | LB_OPTION_SCALE << 8 | offer->scale);
	return (__u32)(at - tcp->options);
}
