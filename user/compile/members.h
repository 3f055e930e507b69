/* The interfaces of a zone, as user space sees them. */
#pragma once

#include "lb_members.h"
#include "lb_packet.h"
#include "lb_state.h"
#include "util/growing.h"

#include <net/if.h>

enum hook_state {
	HOOK_MISSING,
	HOOK_ATTACHED,
	HOOK_UNVERIFIED,
};

struct zone_member {
	char name[IF_NAMESIZE];	    /* the interface's own, or its last if it is gone */
	char known_as[IF_NAMESIZE]; /* the policy's name for it, until the next change */
	int ifindex;
	uint16_t number; /* in the keys of its buckets; 0 if it has no slot */
	bool is_gone;
	enum lb_mode mode;
	uint32_t xdp_id;
	uint16_t renewal;
	enum hook_state hooks[LB_DIRECTIONS]; /* only in a snapshot that counts flows */
};

/* In the order of their slots. */
struct members GROWING(struct zone_member);

static inline uint32_t member_slot(const struct zone_member *member)
{
	return member->number % LB_MEMBER_SLOTS;
}

/* A bucket's key numbers the successive members of one slot 1, 2, 3, and then 1 again. Returns
 * whether this member has the 3, after which old buckets could be taken for a newcomer's. */
static inline bool member_ends_round(const struct zone_member *member)
{
	return member->number / LB_MEMBER_SLOTS == 3;
}

void members_sort(struct members *members);

/* NULL if there is none. */
const struct zone_member *members_at_index(const struct members *members, int ifindex);

#define MEMBER_DELETED "(deleted)"

/* Whether the key is that of a member that is gone, so that no packet can have it any more. */
bool members_have_lost(const struct members *members, const struct lb_key *key);
/* The name in a key of which LB_KEY_OF_MEMBER is set, which outlasts the member. */
const char *members_name_in_key(const struct members *members, const struct lb_key *key);

/* Those that are not gone. */
size_t members_count_present(const struct members *members);
