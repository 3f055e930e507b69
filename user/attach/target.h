/* What the words of attach and detach stand for. An attachment has one set of maps and any number
 * of members: a lone interface is its own only member, and a zone's are on its roll. */
#pragma once

#include "netlink/link.h"
#include "util/growing.h"

struct target {
	int index; /* of the attachment, which may not exist yet; 0 for an unknown word */
	char name[IF_NAMESIZE]; /* of the attachment */
	struct link link;	/* the interface of that name; its index is 0 if there is none */
};

struct targets GROWING(struct target);

/* A member's name stands for its zone. */
int target_find(const char *word, struct target *target);
struct target target_of_zone(const char *name);

/* Whether the interface has anything that attach sets up outside a zone, of any version. */
int target_is_attached_alone(int ifindex);

/* Every zone, and then every interface that is attached alone. */
int target_list(struct targets *targets);

/* Fails for anybody but root. `dev` is the command's first word, or NULL. */
int target_need_root(const char *command, const char *dev);
