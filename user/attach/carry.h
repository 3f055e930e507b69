/* Carries the state of a predecessor into the attachment that attach is setting up. The steps are
 * the same for a zone and for a lone interface, and come in the order in which they stand here. */
#pragma once

#include "upgrade/old_attachment.h"

enum carry_source {
	CARRY_NOTHING,
	CARRY_ATTACHED,	   /* by this very build */
	CARRY_OTHER_BUILD, /* attached by another lbctl, so this is an upgrade */
	CARRY_DELETED,	   /* an interface of the same name that is gone */
	CARRY_DISK,
};

struct carried_member {
	char name[IF_NAMESIZE];
	enum lb_mode wanted_mode;
};

struct carried_members GROWING(struct carried_member);

struct carry {
	enum carry_source source;
	struct lb_config config; /* the predecessor's options; its magic is 0 if none are known */
	/* What is attached, as this build would have it, for a rollback to put back; or NULL. */
	struct attachment *old;
	const struct policy *policy;	/* the predecessor's, to plan by; NULL if it is damaged */
	struct carried_members members; /* of a zone from disk: they join if they exist */

	struct old_attachment *former; /* in an upgrade */
	struct state state;	       /* of a predecessor that this build did not attach */
	struct state in_force;	       /* the limits of `old` */
	uint64_t poured_at;
	struct levels poured; /* of the old table, as they were when they last went into the new */
};

/* Finds the predecessor of an interface or a zone. Nothing that is in use is changed. Start
 * `carry` as {0}. */
int carry_open(int index, const char *name, struct carry *carry);
/* Gives `next`, whose config is planned, its maps: those that stay in place, and new ones. */
int carry_make_maps(struct carry *carry, struct attachment *next);
/* Fills the new maps. The levels that it copies grow stale from here on, so the programs should be
 * loaded already. A policy from --config goes in after this, as any change does. */
int carry_before_hooks(struct carry *carry, struct attachment *next);
/* Once every hook runs the new programs: adds what the old ones charged and counted meanwhile. A
 * rollback calls it with carry->old. */
int carry_after_hooks(struct carry *carry, struct attachment *next);
/* Once the pins are published, and before any change of policy on what was attached. */
int carry_after_pins(struct carry *carry, struct attachment *next);

void carry_close(struct carry *carry);
