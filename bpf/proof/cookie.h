/* A cookie is the sequence number of a SYN-ACK, made so that the client's ACK brings back all that
 * is needed to open the connection: a seal (seal.h), and the options of the SYN.
 *
 * A client with timestamps also sends the SYN-ACK's timestamp back. That then holds the options
 * exactly, and the time, from which the round trip follows. Without timestamps, the options are the
 * remark of a short seal, and are rounded down to the usual values. */
#pragma once

#include "bpf/proof/options.h"
#include "bpf/proof/seal.h"

/* The timestamp holds, from the top: the MSS, the scale, SACK, and the time in ticks of 2.1 ms. */
#define LB_STAMP_MSS_AT 18
#define LB_STAMP_SCALE_AT 14
#define LB_STAMP_SACK_AT 13
#define LB_STAMP_TICKS ((1U << LB_STAMP_SACK_AT) - 1)
#define LB_STAMP_TICK_SHIFT 21
#define LB_STAMP_LARGEST_MSS ((1U << (32 - LB_STAMP_MSS_AT)) - 1)

/* A remark holds one of eight sizes and one of eight shapes. The first two shapes have no scale,
 * and the first has no SACK either. The tables are constants, with their first entry lowest. */
#define LB_REMARK_CHOICES 8
#define LB_REMARK_FIRST_SCALED 2
#define LB_REMARK_SCALES 0xa98762ffU
#define LB_REMARK_SMALL_SIZES (536ULL | 1220ULL << 16 | 1300ULL << 32 | 1360ULL << 48)
#define LB_REMARK_LARGE_SIZES (1400ULL | 1440ULL << 16 | 1460ULL << 32 | 8940ULL << 48)

LB_INLINE __u16 cookie_size(__u32 index)
{
	return (__u16)((index & 4 ? LB_REMARK_LARGE_SIZES : LB_REMARK_SMALL_SIZES) >>
		       (index % 4 * 16));
}

LB_INLINE __u8 cookie_scale(__u32 shape)
{
	return (LB_REMARK_SCALES >> (shape * 4)) & 0xf;
}

/* Rounds the offer down to what a remark can hold. With a smaller scale than the client's, the
 * server only takes the client's window for smaller than it is. */
LB_INLINE __u32 cookie_remark(struct lb_offer *offer)
{
	__u64 size = 0, shape = offer->has_sack;

	LB_UNROLL
	for (__u32 i = 1; i < LB_REMARK_CHOICES; i++)
		size += (cookie_size(i) - 1ULL - offer->mss) >> 63;
	if (offer->has_sack && offer->scale != LB_NO_SCALE) {
		LB_UNROLL
		for (__u32 i = LB_REMARK_FIRST_SCALED; i < LB_REMARK_CHOICES; i++)
			shape += (cookie_scale(i) - 1ULL - offer->scale) >> 63;
	}
	offer->scale = cookie_scale((__u32)shape % LB_REMARK_CHOICES);
	return (__u32)(size * LB_REMARK_CHOICES + shape);
}

/* `offer` is the client's, less what this host does not do. It comes back with the timestamps of
 * the SYN-ACK, and without a scale if that could not be kept. */
LB_INLINE __u32 cookie_make(const struct lb_secret *secret, const struct lb_key *key,
			    __u32 sequence, struct lb_offer *offer, __u64 now)
{
	if (!offer->has_timestamp)
		return seal_short(secret, key, LB_FOR_COOKIE, sequence, cookie_remark(offer), now);
	offer->echo = offer->timestamp;
	offer->timestamp = (__u32)bits_min(offer->mss, LB_STAMP_LARGEST_MSS) << LB_STAMP_MSS_AT |
			   (__u32)offer->scale << LB_STAMP_SCALE_AT |
			   (__u32)offer->has_sack << LB_STAMP_SACK_AT |
			   ((now >> LB_STAMP_TICK_SHIFT) & LB_STAMP_TICKS);
	return seal_hash(secret, key, seal_occasion(LB_FOR_TIMED_COOKIE, now),
			 (__u64)offer->timestamp << 32 | sequence);
}

/* When the cookie with this timestamp was made, or up to a tick earlier. */
LB_INLINE __u64 cookie_made_at(__u32 stamp, __u64 now)
{
	__u64 latest = (now + LB_SEAL_CLOCK_SLACK) >> LB_STAMP_TICK_SHIFT;

	return (latest - ((latest - stamp) & LB_STAMP_TICKS)) << LB_STAMP_TICK_SHIFT;
}

/* Whether a packet has the flags of the ACK that ends a handshake. The first data may stand in for
 * that, if it is lost. */
LB_INLINE bool cookie_may_be_in(const struct lb_packet *packet)
{
	return packet->key.proto == LB_PROTO_TCP &&
	       (packet->tcp_flags & (LB_TCP_SYN | LB_TCP_RST | LB_TCP_ACK)) == LB_TCP_ACK;
}

/* Whether this ACK brings a good cookie. If so, `offer` has the SYN's options. */
LB_FUNCTION int cookie_open(const struct lb_secret *secret, const struct lb_key *key,
			    const struct lb_tcp_header *tcp, struct lb_offer *offer, __u64 now)
{
	if (!tcp || !offer)
		return false;
	options_read(tcp, offer);

	__u32 sequence = LB_SWAP32(tcp->sequence) - 1, cookie = LB_SWAP32(tcp->acknowledged) - 1;
	__u32 stamp = offer->echo;

	if (!offer->has_timestamp) {
		offer->mss = cookie_size((cookie & LB_REMARK_MASK) / LB_REMARK_CHOICES);
		offer->scale = cookie_scale(cookie % LB_REMARK_CHOICES);
		offer->has_sack = cookie % LB_REMARK_CHOICES != 0;
		return seal_short_is_good(secret, key, LB_FOR_COOKIE, sequence, cookie, now);
	}
	offer->mss = (__u16)(stamp >> LB_STAMP_MSS_AT);
	offer->scale = (stamp >> LB_STAMP_SCALE_AT) & 0xf;
	offer->has_sack = (stamp >> LB_STAMP_SACK_AT) & 1;
	return cookie == seal_hash(secret, key,
				   seal_occasion(LB_FOR_TIMED_COOKIE, cookie_made_at(stamp, now)),
				   (__u64)stamp << 32 | sequence);
}
