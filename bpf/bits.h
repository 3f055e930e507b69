/* These are the datapath's small tools: arithmetic for which BPF has no instruction, and macros
 * that keep the compiler from writing code that is slow or that the verifier refuses. */
#pragma once

#include "lb_table.h"

#include <asm/byteorder.h>

#define LB_INLINE static inline __attribute__((always_inline))

/* Has a value computed here and then hides it from the compiler, so that a mask does not become a
 * branch, and the parts of a long sum do not pile up on the stack. */
#define LB_OPAQUE(value) __asm__ volatile("" : "+r"(value))

/* From network byte order. The macros of the kernel's headers use the host's assembly language. */
#ifdef __LITTLE_ENDIAN_BITFIELD
#define LB_SWAP32(value) __builtin_bswap32(value)
#define LB_SWAP64(value) __builtin_bswap64(value)
#else
#define LB_SWAP32(value) (value)
#define LB_SWAP64(value) (value)
#endif

/* A member of what a pointer points to, or NULL if that is NULL. With a plain `?:`, clang may add
 * the offset before it tests the pointer, which the verifier refuses. */
#define LB_MEMBER(pointer, member)                        \
	({                                                \
		__typeof__(pointer) whole_ = (pointer);   \
		__typeof__(&whole_->member) part_ = NULL; \
		if (whole_) {                             \
			LB_OPAQUE(whole_);                \
			part_ = &whole_->member;          \
		}                                         \
		part_;                                    \
	})

#define LB_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define LB_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* The datapath's times are in nanoseconds. */
#define LB_MICROSECOND 1000ULL
#define LB_MILLISECOND 1000000ULL
#define LB_SECOND 1000000000ULL

/* This is 2^64 divided by the golden ratio. Multiplying by it spreads nearby numbers far apart. */
#define LB_GOLDEN 0x9e3779b97f4a7c15ULL

/* An index whose range the verifier sees. Linux 6.1 forgets the range of a narrow number that was
 * on the stack, and clang drops a mask that it knows to change nothing. */
LB_INLINE __u64 bits_index(__u64 value, __u64 mask)
{
	LB_OPAQUE(value);
	return value & mask;
}

LB_INLINE __u64 bits_min(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

LB_INLINE __u64 bits_max(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

/* The lesser of two numbers below 2^63, without a branch to mispredict. */
LB_INLINE __u64 bits_lesser(__u64 a, __u64 b)
{
	__u64 a_is_less = (__u64)((__s64)(a - b) >> 63);

	LB_OPAQUE(a_is_less);
	return b + ((a - b) & a_is_less);
}

/* Spreads every bit of the input over the high half of the result. */
LB_INLINE __u64 bits_stir(__u64 value)
{
	return (value ^ (value >> 32)) * LB_GOLDEN;
}

/* Maps 32 random bits onto 0 .. range - 1 without a division. */
LB_INLINE __u32 bits_reduce(__u32 random, __u32 range)
{
	return (__u32)(((__u64)random * range) >> 32);
}

LB_INLINE int bits_several(__u64 bitmap)
{
	return (bitmap & (bitmap - 1)) != 0;
}

/* Counts the bits below the lowest one that is set. The steps are hidden from clang, since some
 * versions recognise the count and crash for want of an instruction. */
LB_INLINE __u32 bits_lowest_index(__u64 bitmap)
{
	__u64 below = (bitmap - 1) & ~bitmap;

	LB_OPAQUE(below);
	below -= (below >> 1) & 0x5555555555555555ULL;
	LB_OPAQUE(below);
	below = (below & 0x3333333333333333ULL) + ((below >> 2) & 0x3333333333333333ULL);
	below = (below + (below >> 4)) & 0x0f0f0f0f0f0f0f0fULL;
	return (__u32)((below * 0x0101010101010101ULL) >> 56) & 63;
}

LB_INLINE __u64 bits_network_mask(__u32 length)
{
	__u64 mask = length >= 64 ? ~0ULL : ~(~0ULL >> length);

#ifdef __LITTLE_ENDIAN_BITFIELD
	mask = __builtin_bswap64(mask);
#endif
	return mask;
}

/* Both are read first, since a pointer that may lead to either would keep the key in memory. */
LB_INLINE union lb_address address_of_end(const struct lb_key *key, int is_source)
{
	const __u64 src[2] = {key->src.halves[0], key->src.halves[1]};
	const __u64 dst[2] = {key->dst.halves[0], key->dst.halves[1]};
	const __u64 of_src = is_source ? ~0ULL : 0;

	return (union lb_address){.halves = {(src[0] & of_src) | (dst[0] & ~of_src),
					     (src[1] & of_src) | (dst[1] & ~of_src)}};
}

LB_INLINE union lb_address address_truncate(const union lb_address *address, __u32 length)
{
	union lb_address network;

	network.halves[0] = address->halves[0] & bits_network_mask(length);
	network.halves[1] = length > 64 ? address->halves[1] & bits_network_mask(length - 64) : 0;
	return network;
}
