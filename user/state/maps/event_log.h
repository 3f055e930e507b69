/* Tells `lbctl events` what a command did. Log a change right after it takes effect, with the
 * writers' lock still held. Logging reports no failure, since the change holds anyway. */
#pragma once

#include "state/maps/maps.h"

/* Call it before the arguments are parsed, which reorders them. */
void event_log_keep_command(int argc, char *const *argv);

/* Records that command line, and this process's user. */
void event_log_command(struct maps *maps, enum lb_command_kind kind);

/* `nanoseconds` is 0 for a ban that lasts until it is lifted. */
void event_log_ban(struct maps *maps, const struct prefix *prefix, uint64_t nanoseconds);
