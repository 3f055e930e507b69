/* The limiter as a filter on an interface's clsact qdisc. */
#pragma once

#include "state/hooks/hook_status.h"

/* Refuses an interface whose clsact place is taken by an ingress qdisc. Changes nothing. */
int tc_hook_check(int ifindex);
int tc_hook_ensure_qdisc(int ifindex);

/* Replaces ours in one step, or else goes as far to the front as it can. */
int tc_hook_attach(int ifindex, enum lb_direction direction, int program_fd);
int tc_hook_detach(int ifindex, enum lb_direction direction);

/* Removes the qdisc if we made it and nobody else uses it. */
int tc_hook_remove_qdisc(int ifindex);
