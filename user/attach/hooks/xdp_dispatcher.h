/* libxdp changes only a dispatcher of its own version. It cannot read a newer one, and refuses to
 * touch an older one, which is what is left on an interface after libxdp was upgraded. */
#pragma once

#include "state/hooks/xdp_status.h"

bool xdp_dispatcher_is_too_new(const struct xdp_hook *hook);

/* Puts all the programs of an older dispatcher under one of today's version, in one step. The older
 * one's pins are left for xdp_pins_sweep(). */
int xdp_dispatcher_renew(const struct xdp_hook *hook);
