/* What attach is about to set up for one attachment, worked out and checked before any hook or
 * option changes. */
#pragma once

#include "attach/carry.h"
#include "attach/member.h"
#include "attach/target.h"

/* What is left out stays as it was, or takes its default. */
struct attach_request {
	const char *zone;	  /* for all the interfaces; if NULL, each stays where it is */
	const char *const *words; /* names of interfaces, or without `zone`, of zones too */
	size_t word_count;
	bool has_mode;
	enum lb_mode mode;
	uint32_t flows; /* 0 if left out, as are `queue` and `horizon` */
	uint32_t owner; /* LB_NOBODY if left out, as are the next two */
	uint32_t group;
	uint32_t sudo_user; /* the owner, if there is no other */
	bool shape;
	uint32_t queue;
	uint64_t horizon;
	bool is_forced;	       /* takes a policy that looks like an accident */
	struct policy *policy; /* NULL keeps the one in force; attach may take it */
	/* If not NULL, it sees the predecessor before anything is planned, and may change both. */
	int (*choose)(struct attach_request *request, const char *name, struct carry *carry);
};

#define ATTACH_AS_BEFORE \
	((struct attach_request){.owner = LB_NOBODY, .group = LB_NOBODY, .sudo_user = LB_NOBODY})

struct attach_outcome {
	struct lb_config config;
	enum carry_source source;
	bool was_attached;
	bool inherited; /* the policy of a predecessor that was not attached any more */
	bool changed;	/* more happened than that sound hooks were renewed as they were */
	bool has_pins;
	bool has_limits;
	size_t member_count;
};

struct plan {
	struct target target;
	bool is_zone_named; /* the command is about the zone itself, and not only some members */
	bool renews;	    /* every member gets new programs, and the pins are made again */
	struct member_plans GROWING(struct member_plan) members; /* those that are to get hooks */
	struct attach_outcome outcome;

	/* Until plan_close(). */
	struct carry carry;
	struct attachment *next;
	struct zone_roll roll;
};

struct plan plan_of(const struct target *target);
/* Notes that the command names this interface, or the zone itself if its index is 0. */
void plan_name(struct plan *plan, const struct link *link);
int plan_make(struct attach_request *request, struct plan *plan);
void plan_close(struct plan *plan);
