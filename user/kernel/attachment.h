/* Finds the interfaces that lbctl is attached to, in this network namespace, and opens them. */
#pragma once

#include "kernel/maps.h"
#include "policy/snapshot.h"

struct attachment {
	char name[IF_NAMESIZE];
	int ifindex;
	bool device_gone;
	struct lb_config config;
	enum lb_mode mode;
	enum hook_state hooks[LB_DIRECTIONS];
	struct maps maps;
	struct attachment *next;
};

/* A list, by name: the one named `dev`, or all that the caller may use if `dev` is NULL. Fails if
 * that leaves none. */
int attachment_open_all(const char *dev, struct attachment **list);

/* The same, but it refuses, and names them, when there are several. */
int attachment_open_one(const char *dev, struct attachment **attachment);

void attachment_close(struct attachment **list);
#define AUTO_ATTACHMENT CLEANUP(attachment_close)
