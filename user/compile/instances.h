/* Picks the instances of the datapath that serve a policy. bpf/way.h says what they are. */
#pragma once

#include "lb_policy.h"

#include <stdint.h>

/* The rest of the image is complete. `pooled` are the limits with --shared. They are never quick,
 * since a lease changes their flags while packets read them. */
void instances_pick(struct lb_policy *image, uint64_t pooled);
