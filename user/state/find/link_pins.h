/* The owner's pins of tcx links. Only root can list what is attached to an interface, so an owner
 * has no other way to see a link. */
#pragma once

#include "lb_packet.h"
#include "state/find/run_dir.h"

#define LINK_PINS PINS "/links"

/* Takes the place of any other link of that hook. Without a config, the pin stays root's. Returns
 * false where there are no pins. */
bool link_pins_put(int ifindex, enum lb_direction direction, int link,
		   const struct lb_config *config);

/* In place of a program's id, where the pin is not this user's to open. */
#define LINK_PINS_HIDDEN UINT32_MAX

/* What runs on the hook's link, or 0 if there is none. */
uint32_t link_pins_program(int ifindex, enum lb_direction direction);
