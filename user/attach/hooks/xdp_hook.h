/* Puts our program on an interface's XDP hook, alone or under libxdp's dispatcher, and
 * takes it off. */
#pragma once

#include "state/hooks/hook_status.h"

/* Fails if our program could be neither replaced nor removed from here. Changes nothing. */
int xdp_hook_check(int ifindex);

/* Whether what is there is ours alone, so that it can be replaced in one step. */
bool xdp_hook_is_replaceable(const struct xdp_hook *hook);

/* Whether there is a dispatcher to join, or a free hook on which one would last. */
bool xdp_hook_needs_libxdp(const struct xdp_hook *hook);

/* The first takes the place of ours or of nothing. A failure's message is the bare reason, for the
 * caller to build on. */
int xdp_hook_attach(const struct xdp_hook *hook, enum lb_mode mode, int program_fd);
int xdp_hook_attach_through_libxdp(const struct xdp_hook *hook, enum lb_mode mode,
				   struct program *program);

int xdp_hook_detach(int ifindex, uint32_t program_id);

/* Removes a dispatcher that has lost all its programs. */
int xdp_hook_remove_if_empty(int ifindex);
