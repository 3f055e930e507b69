/* What this host is called in the fleet. */
#pragma once

#include "util/base.h"

#define NODE_LONGEST_NAME 128

struct node {
	char name[NODE_LONGEST_NAME + 1];
	/* The boot and the network namespace. It keeps apart hosts that have one name, and is still
	 * the same when sync starts again. */
	char instance[64];
};

/* `name` may be NULL, for the host name. */
int node_identify(const char *name, struct node *node);
