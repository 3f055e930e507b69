/* Turns a DNS query into an empty answer with the bit "truncated", which tells the client to ask
 * again over TCP. */
#pragma once

#include "bpf/proof/draft.h"

#define LB_DNS_PORT 53

/* lb_dns.flags */
#define LB_DNS_ANSWER 0x8000U
#define LB_DNS_OPCODE 0x7800U
#define LB_DNS_AUTHORITATIVE 0x0400U
#define LB_DNS_TRUNCATED 0x0200U
#define LB_DNS_WANTS_RECURSION 0x0100U
#define LB_DNS_HAS_RECURSION 0x0080U
#define LB_DNS_NO_CHECKING 0x0010U

#define LB_DNS_LONGEST_LABEL 63
#define LB_DNS_LONGEST_NAME 255
#define LB_DNS_TYPE_AND_CLASS_BYTES 4

/* The record of EDNS has an empty name, a type, a size, an extended code, a version, flags, and the
 * length of its options. Of the flags, only the first is in use. */
#define LB_OPT_BYTES 11
#define LB_OPT_TYPE 41
#define LB_OPT_SIZE 1232
#define LB_OPT_FLAGS_AT 7
#define LB_OPT_WANTS_DNSSEC 0x80U

struct LB_WIRE lb_dns {
	struct lb_ports ports;
	__u16 length, checksum;
	__u16 id, flags, questions, answers, authorities, additions;
	__u8 question[LB_DNS_LONGEST_NAME + LB_DNS_TYPE_AND_CLASS_BYTES + LB_OPT_BYTES + 1];
};

_Static_assert(sizeof(struct lb_dns) > LB_DRAFT_TRANSPORT, "a draft holds the longest answer");

LB_INLINE bool dns_may_be_query(const struct lb_packet *packet)
{
	return packet->key.proto == LB_PROTO_UDP && packet->key.dport == LB_DNS_PORT;
}

/* Returns 0 if the name is too long, or is compressed, which that of a first question cannot be. */
LB_FUNCTION __u32 dns_name_bytes(const struct lb_dns *dns)
{
	__u64 at = 0;

	if (!dns)
		return 0;
	LB_NO_UNROLL
	for (__u64 labels = 0; labels <= LB_DNS_LONGEST_NAME / 2; labels++) {
		LB_OPAQUE(at);
		if (at >= LB_DNS_LONGEST_NAME)
			break;

		__u8 length = dns->question[at];

		if (!length)
			return (__u32)at + 1;
		if (length > LB_DNS_LONGEST_LABEL)
			break;
		at += length + 1U;
	}
	return 0;
}

/* A resolver that gets no OPT record back may conclude that the server has no EDNS. Returns whether
 * the query had one there, which is then left without its options. */
LB_INLINE bool dns_answer_opt(__u8 *record)
{
	if (options_number(record) >> 8 != LB_OPT_TYPE)
		return false;
	options_put(record + 3, LB_OPT_SIZE << 16);
	options_put(record + LB_OPT_FLAGS_AT, (record[LB_OPT_FLAGS_AT] & LB_OPT_WANTS_DNSSEC)
						      << 24);
	return true;
}

/* False if the draft holds no ordinary query. An answer is none, so two hosts cannot keep answering
 * each other. */
LB_FUNCTION int dns_truncate(struct lb_draft *draft)
{
	if (!draft)
		return false;

	struct lb_dns *dns = draft_transport(draft);
	__u64 end = dns_name_bytes(dns);
	__u64 have = bits_min(draft->transport_bytes, LB_SWAP16(dns->length));
	__u32 flags = LB_SWAP16(dns->flags);

	LB_OPAQUE(end);
	if (!end || end > LB_DNS_LONGEST_NAME)
		return false;
	end += LB_DNS_TYPE_AND_CLASS_BYTES;

	__u64 length = offsetof(struct lb_dns, question) + end;

	if (length > have || (flags & (LB_DNS_ANSWER | LB_DNS_OPCODE)) ||
	    dns->questions != LB_SWAP16(1))
		return false;

	bool has_opt = dns->additions && length + LB_OPT_BYTES <= have &&
		       dns_answer_opt(dns->question + end);

	/* glibc passes over an empty answer that has neither of the last two bits. */
	flags = (flags & (LB_DNS_WANTS_RECURSION | LB_DNS_NO_CHECKING)) | LB_DNS_ANSWER |
		LB_DNS_TRUNCATED |
		(flags & LB_DNS_WANTS_RECURSION ? LB_DNS_HAS_RECURSION : LB_DNS_AUTHORITATIVE);
	draft->transport_bytes = (__u16)(length + (has_opt ? LB_OPT_BYTES : 0));
	dns->length = LB_SWAP16(draft->transport_bytes);
	dns->flags = LB_SWAP16((__u16)flags);
	dns->checksum = dns->answers = dns->authorities = 0;
	dns->additions = has_opt ? LB_SWAP16(1) : 0;
	return true;
}
