/* The interfaces of a zone are its members. A packet finds its member by the interface's index. The
 * policy knows each by its name, so it can name an interface that does not exist yet. */
#pragma once

#include "lb_table.h"

#define LB_MEMBERS 10000
#define LB_MEMBER_SLOT_BITS 14
#define LB_MEMBER_SLOTS (1U << LB_MEMBER_SLOT_BITS)
/* A member is in one of so many slots, which follow from its index. */
#define LB_MEMBER_PROBES 48

struct lb_member {
	/* Padded with zeroes, and looked up as an address is. It is empty once the interface is
	 * gone and the policy has followed that. */
	union lb_address name;
	__u32 ifindex; /* 0 in a free slot */
	__u32 tenant;  /* counts the slot's members; never a multiple of 4 */
	/* Only user space reads the rest, which is how attach left the interface. */
	__u32 xdp_id;
	__u16 renewal; /* the low bits of the zone's serial at that time */
	__u8 mode;
	__u8 wanted_mode; /* unused: an owner could write it, so root keeps it in the roll */
};

/* A key names its member by the slot, and by two bits of `tenant`, which tell it from the slot's
 * previous member. */
static inline __attribute__((always_inline)) __u16 lb_member_number(__u32 slot, __u32 tenant)
{
	return (__u16)(slot | tenant << LB_MEMBER_SLOT_BITS);
}

/* This bit is set in the family of a recorded key whose scope has `dev`. Such a key's prefix
 * lengths are always those of the scope, so their two bytes hold the member's number instead. */
#define LB_KEY_OF_MEMBER 0x80U

static inline __attribute__((always_inline)) void lb_key_set_member(struct lb_key *key,
								    __u16 number)
{
	key->family |= LB_KEY_OF_MEMBER;
	key->src_length = (__u8)number;
	key->dst_length = (__u8)(number >> 8);
}

static inline __u16 lb_key_member(const struct lb_key *key)
{
	return (__u16)(key->src_length | key->dst_length << 8);
}

static inline __attribute__((always_inline)) __u32 lb_member_slot(__u32 ifindex, __u32 probe)
{
	return ((ifindex * 0x9e3779b9U) + probe * ((ifindex * 0x85ebca6bU) | 1U << 18)) >>
	       (32 - LB_MEMBER_SLOT_BITS);
}
