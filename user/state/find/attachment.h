/* Finds the interfaces that lbctl is attached to, in this network namespace, and opens them. */
#pragma once

#include "compile/snapshot.h"
#include "state/maps/maps.h"

struct attachment {
	char name[IF_NAMESIZE];
	int ifindex;	   /* negative for a zone: see zone_roll.h */
	bool is_zoned;	   /* a zone, or a member that attach is planning for */
	const char *joins; /* the zone of such a member, if it is not in that yet */
	bool device_gone;
	bool planned; /* attach is about to set it up, or to repair it */
	struct lb_config config;
	enum lb_mode mode;
	uint32_t xdp_id; /* of the XDP program or dispatcher that limits ingress, or 0 */
	enum hook_state hooks[LB_DIRECTIONS];
	bool preceded[LB_DIRECTIONS]; /* another tc or tcx program runs before ours */
	struct maps maps;
	uint32_t counters_id; /* of MAP_COUNTERS, which lasts until a detach or an upgrade */
	struct attachment *next;
};

/* Whether an owner or a group of struct lb_config stands for somebody other than root. */
static inline bool id_is_not_root(uint32_t id)
{
	return id != LB_NOBODY && id != 0;
}

static inline bool config_is_for_root_only(const struct lb_config *config)
{
	return !id_is_not_root(config->owner) && !id_is_not_root(config->group);
}

/* A list, by name: the one named `dev`, or all that the caller may use if `dev` is NULL. Fails
 * if that leaves none. An attachment has some twenty maps, so each keeps only those of `roles`,
 * as by maps_keep_only(). */
int attachment_list(const char *dev, uint64_t roles, struct attachment **list);

/* Opens one of such a list afresh, with all its maps. *opened is NULL if it was detached since. */
int attachment_reopen(const struct attachment *listed, struct attachment **opened);
/* Opens MAP_COUNTERS again for one that did not keep it. */
int attachment_reopen_counters(struct attachment *listed);

/* The one named `dev`, or the only one. It refuses, and names them, when there are several. */
int attachment_open_one(const char *dev, struct attachment **attachment);

/* Fails, with the remedy, if packets in that direction do not reach lbctl. */
int attachment_need_hook(const struct attachment *attachment, enum lb_direction direction);

struct attachment *attachment_take_first(struct attachment **list);
void attachment_close(struct attachment **list);
#define AUTO_ATTACHMENT CLEANUP(attachment_close)

/* Whether lbctl may still be on an interface that was open once, with that xdp_id, and cannot be
 * opened now. */
bool attachment_may_remain(int ifindex, uint32_t xdp_id);

/* Returns ATTACHMENT_NOT_PERMITTED, with a message, for one that the caller may not use. *opened
 * is NULL if the interface has nothing of ours. */
#define ATTACHMENT_NOT_PERMITTED 1
int attachment_try_open(int ifindex, const char *name, struct attachment **opened);

/* For attach and detach. *attachment is NULL if that interface has nothing of ours. */
int attachment_open_index(int ifindex, struct attachment **attachment);

struct attachment *attachment_new(int ifindex, const char *name);
/* For attach: changes are checked as if both hooks were there, with ingress in that mode. */
void attachment_assume_hooks(struct attachment *attachment, enum lb_mode mode);
