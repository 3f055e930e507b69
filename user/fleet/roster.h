/* This host's shared limits: found in the kernel, and given their leases there. */
#pragma once

#include "fleet/pool.h"
#include "state/find/attachment.h"
#include "util/error.h"

#define NODE_LONGEST_NAME 128

/* What this host is called in the fleet. */
struct node {
	char name[NODE_LONGEST_NAME + 1];
	/* The boot and the network namespace. It keeps apart hosts that have one name, and is still
	 * the same when sync starts again. */
	char instance[64];
};

/* `name` may be NULL, for the host name. */
int node_identify(const char *name, struct node *node);

struct roster_entry {
	struct shared_limit shared;
	char interface[IF_NAMESIZE];
	int ifindex;
	uint32_t xdp_id;
	bool interface_read; /* its interface could be read at the last tick */
	bool present;	     /* its limit was in force then */
	bool granted;	     /* it has a lease to install */
	struct grant grant;
	uint64_t locked_since; /* when another writer first kept a lease out, or 0 */
	struct notice installing, refusal, rates, units, rival;
	struct roster_entry *next;
};

/* How a line of the log about an entry begins. */
#define ABOUT "%s: %s: pool %s: "
#define ABOUT_ENTRY(entry) \
	(entry)->interface, (entry)->shared.limit.name, (entry)->shared.limit.pool

struct roster {
	struct node node;
	struct roster_entry *entries;
	struct attachment *attachments; /* those with entries, in memory but with no open file */
	uint64_t search_at;
};

/* Reads the shared limits of `dev`, or of every interface if that is NULL. One that fails does not
 * hold up the others. */
int roster_read(struct roster *roster, const char *dev);

/* Whether lbctl is still on the entry's interface, but this process could not read it: it may have
 * another owner by now, another layout or another name. */
bool roster_entry_is_hidden(const struct roster_entry *entry);

/* Installs the leases that were granted, and logs why if it cannot. Until `deadline` it waits for
 * interfaces that other writers have locked, but only after it has served the rest. */
void roster_install(struct roster *roster, uint64_t deadline);

void roster_remove(struct roster *roster, struct roster_entry *entry);
void roster_free(struct roster *roster);
