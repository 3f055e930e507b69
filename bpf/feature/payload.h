/* --payload. The parser does not read the payload, so before the limits are matched, each string
 * of bytes that a rule asks for is looked for in the frame. The packet keeps the rules whose
 * bytes it has. */
#pragma once

#include "bpf/parse/walk.h"

/* The bytes of TCP or UDP payload; of a super-packet, those of its first segment. The IP header
 * gives the end, since Ethernet's padding is no payload. */
LB_INLINE __u32 payload_size(const struct lb_packet *packet)
{
	__u32 end = (__u32)packet->network_offset + packet->length;

	if ((packet->key.proto != LB_PROTO_TCP && packet->key.proto != LB_PROTO_UDP) ||
	    packet->kind == LB_KIND_FRAGMENT || packet->unread || end < packet->header_bytes)
		return 0;
	return end - packet->header_bytes;
}

LB_INLINE bool payload_has(lb_reader *read, void *source, const struct lb_packet *packet,
			   const struct lb_payload *wanted)
{
	__u64 found[2] = {0}, last = wanted->size - 1ULL;

	/* In this form the verifier sees that the size is between 1 and that of the buffer. */
	LB_OPAQUE(last);
	return last < sizeof(found) && wanted->offset + last < payload_size(packet) &&
	       read(source, (__u32)packet->header_bytes + wanted->offset, found, (__u32)last + 1) &&
	       found[0] == wanted->halves[0] && found[1] == wanted->halves[1];
}

/* Returns the test's rules if the packet has its bytes, and else 0. */
typedef __u64 lb_payload_tester(void *context, const struct lb_packet *packet,
				const struct lb_payload_test *test);

LB_INLINE __u64 payload_hits(lb_payload_tester *try, void *context,
			     const struct lb_matcher *matcher, const struct lb_packet *packet)
{
	__u64 hits = 0;

	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_RULES && i < LB_READ(matcher->payload_count); i++)
		hits |= try(context, packet, &matcher->payloads[i]);
	return hits;
}

LB_INLINE void payload_try_all(lb_payload_tester *try, void *context,
			       const struct lb_policy *policy, struct lb_packet *packet)
{
	packet->payload_hits[0] = payload_hits(try, context, &policy->limit_matcher, packet);
	packet->payload_hits[1] = payload_hits(try, context, &policy->allow_matcher, packet);
}
