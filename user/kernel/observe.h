/* Reads a live attachment without taking its lock. */
#pragma once

#include "kernel/attachment.h"

/* A private copy of the policy buffer in force, for the caller to free. */
int observe_image(struct attachment *attachment, struct lb_policy **image);

/* snapshot->active takes a pass over the table, and stays 0 without `count_flows`. */
int observe_snapshot(struct attachment *attachment, bool count_flows, struct snapshot *snapshot);
