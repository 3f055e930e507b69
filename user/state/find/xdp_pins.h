/* The pins in /sys/fs/bpf/xdp by which libxdp keeps a dispatcher's programs running. */
#pragma once

#include "state/hooks/hook_status.h"

/* Whether such pins would last and be root's alone. */
bool xdp_pins_prepare(void);

/* Whether the hook is a dispatcher whose pins are here, so that libxdp can change it. */
bool xdp_pins_hold(const struct xdp_hook *hook);

/* For a dispatcher that was built on one interface, and is to run on another. */
int xdp_pins_move(uint32_t dispatcher, int from, int to);

/* The ids of control maps. A program that uses one of them is, or was, on the interface. There are
 * several while one build takes over from another. */
struct xdp_owners GROWING(uint32_t);

/* Removes those that a killed command left. */
void xdp_pins_sweep(int ifindex, const struct xdp_owners *owners);

/* For an interface that is gone, whose control map has that id: removes the pins of its dispatcher,
 * unless that still runs because the interface only moved. If not every namespace can be looked
 * into, `even_if_unsure` decides. Returns false if they were left for that reason. */
bool xdp_pins_release(uint32_t control, bool even_if_unsure);
