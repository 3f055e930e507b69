/* The limits that `protect` sets, as lines of a policy file, each with its reason. */
#pragma once

#include "protect/demand.h"

#define REASON_SIZE 1024

struct planned_limit {
	char line[LB_STATEMENT_SIZE];
	char reason[REASON_SIZE];
};

struct protection {
	struct planned_limits GROWING(struct planned_limit) limits;
	char remarks[REASON_SIZE]; /* on what is left unlimited */
};

/* `services` are those that listened throughout the learning. It sorts demands->udp. */
void protection_plan(struct protection *protection, struct demands *demands,
		     const struct services *services, bool has_direct_return);
void protection_free(struct protection *protection);

/* Whether it is a name that `protect` gives. */
bool protection_owns(const char *name);
