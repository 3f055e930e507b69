/* The pins in /sys/fs/bpf/xdp by which libxdp keeps a dispatcher's programs running. */
#pragma once

#include "kernel/xdp_hook.h"

/* Whether such pins would last and be root's alone. Mounts the bpffs if need be. */
bool xdp_pins_prepare(void);

/* Whether the hook is a dispatcher whose pins are here, so that libxdp can change it. */
bool xdp_pins_hold(const struct xdp_hook *hook);

/* Removes those that a killed command or a deleted interface left. `maps` says what is ours. */
void xdp_pins_sweep(int ifindex, const struct maps *maps);
