/* The limiter on a tcx link (Linux 6.6), or on netkit's. There are two reasons for one. Programs on
 * links run before any tc filter, and may keep packets from it. And a filter needs a clsact qdisc,
 * whose ingress side costs every packet that XDP passes, even while it is empty.
 *
 * A link lasts while it is pinned. Root's pin is in /sys/fs/bpf and the owner's among lbctl's own
 * pins, so that it outlives either. */
#pragma once

#include "lb_state.h"
#include "state/hooks/hook_status.h"

/* Whether a link's pin may be handed to the owner. Whoever can open a link can put on it any
 * program that they can load, so this is safe only where users can load none. */
bool tcx_hook_is_safe_to_show(void);

/* Puts the program ahead of all others, on a new link. False, with nothing changed, where a link
 * cannot be had or would not last. Without neighbours a filter does as well, so the link then also
 * has to have both its pins, and be safe to show. */
bool tcx_hook_try_attach(const struct tcx_hook *hook, const struct lb_config *config,
			 int program_fd);

/* In one step. */
int tcx_hook_replace(const struct tcx_hook *hook, const struct lb_config *config, int program_fd);

int tcx_hook_detach(int ifindex, enum lb_direction direction);
int tcx_hook_detach_all_but_first(int ifindex, enum lb_direction direction);

/* Lets go of links that were detached or have lost their interface. */
void tcx_hook_tidy(void);
