/* Ethernet addresses, in `--for` under the scope `mac`. Each is kept as a prefix of a family of its
 * own, and so goes wherever a prefix does. */
#pragma once

#include "policy/value/prefix.h"

struct prefix mac_of(const uint8_t bytes[LB_MAC_BYTES]);

/* "02:00:5e:10:00:01", "02-00-5E-10-00-01" or "0200.5e10.0001". False for any other text. */
bool mac_read(const char *text, struct prefix *mac);

/* Whether it is as mac_of() makes them, and not what an owner wrote into a map. */
bool mac_is_sound(const struct prefix *mac);
