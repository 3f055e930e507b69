/* Both directions of an interface together: what runs there, and the way from one program to the
 * next with no moment between them. */
#pragma once

#include "kernel/tc_hook.h"
#include "kernel/xdp_hook.h"

struct hooks {
	struct xdp_hook xdp;
	struct tc_hook tc[LB_DIRECTIONS];
};

/* One of our ingress programs. There is more than one only while an attach is under way. */
struct ingress {
	uint32_t id;
	enum lb_mode mode;
};

int hooks_inspect(int ifindex, struct hooks *hooks);

/* The id of one of our programs, or 0. */
uint32_t hooks_any_program(const struct hooks *hooks);

/* For root: the ingress program that is not standing by. Its id is 0 if there is none. */
int hooks_find_on_duty(const struct hooks *hooks, struct maps *maps, struct ingress *on_duty);

int hooks_install_egress(int ifindex, const struct lb_config *config, struct maps *maps);

/* `mode` is not LB_MODE_AUTO. On failure, a limiter that was running still is. */
int hooks_install_ingress(int ifindex, enum lb_mode mode, const struct lb_config *config,
			  struct maps *maps);

/* Whatever their layout. */
int hooks_remove(int ifindex);
