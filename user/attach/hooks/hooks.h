/* Replaces the programs on both directions of an interface, with no moment in which it is
 * unlimited. The outgoing programs may be of any build, and may have maps of their own. */
#pragma once

#include "state/find/xdp_pins.h"
#include "state/programs.h"

/* Loads what the next two will need, as far as that can be done ahead. In all three, `mode` is that
 * of ingress, and is not LB_MODE_AUTO. */
int hooks_prepare(struct programs *programs, const struct link *link, enum lb_mode mode);
int hooks_install_egress(struct programs *programs, const struct link *link, enum lb_mode mode);
/* On failure, a limiter that was running still is. */
int hooks_install_ingress(struct programs *programs, const struct link *link, enum lb_mode mode);

int hooks_remove(int ifindex);

/* Adds the control maps of the interface's programs and of its pins, as far as they can be opened.
 */
void hooks_list_owners(int ifindex, struct xdp_owners *owners);
