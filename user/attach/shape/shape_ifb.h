/* The ifb in which one device's ingress packets wait. */
#pragma once

#include "netlink/link.h"

/* Refuses when somebody else's device has the name. */
int ifb_check(int ifindex);

/* Creates it unless it is there, and brings it up. */
int ifb_set_up(int ifindex, struct link *ifb);
int ifb_tear_down(int ifindex);

/* Removes our ifbs whose interfaces were deleted or have left the namespace. The kernel has no way
 * to tie an ifb's life to another device's. */
int ifb_remove_orphans(void);
