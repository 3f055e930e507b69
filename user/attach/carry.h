/* Carries the state of a predecessor into the attachment that attach is setting up. The steps are
 * the same for a zone and for a lone interface, and come in the order in which they stand here. */
#pragma once

#include "state/attachment.h"
#include "upgrade/upgrade.h"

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
	struct lb_config config; /* the predecessor's options, unless there is none */
	/* What is attached, as this build would have it, for a rollback to put back; or NULL. */
	struct attachment *old;
	struct policy *policy;		/* the predecessor's, to plan by; NULL if it is damaged */
	struct carried_members members; /* of a zone from disk: they join if they exist */

	struct upgrade upgrade;
	struct attachment *gone;
};

#define CARRY_NONE ((struct carry){.upgrade = UPGRADE_NONE})

/* Finds the predecessor of an interface or a zone. Nothing that is in use is changed. */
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
#define AUTO_CARRY CLEANUP(carry_close)
