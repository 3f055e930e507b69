/* Whether an attachment can do what a limit or an allow asks for. */
#pragma once

#include "state/find/attachment.h"
#include "state/hooks/device.h"

/* Refuses a match that the hook cannot judge, such as --mark in XDP, or --vlan where tags are
 * stripped. What is not refused, and yet may not work, is left in `doubt`. */
int capability_check_match(const struct attachment *attachment, const struct match *match,
			   struct remark *doubt);

/* Refuses such matches, a hook that is gone, and --delay without shaping or deeper than fq was set
 * up for. Checks every limit and allow, or only those that differ from `before` if it is not NULL.
 * */
int capability_check(const struct attachment *attachment, const struct policy *policy,
		     const struct policy *before);

/* The part of that which asks whether interfaces could still join a zone in its mode. */
int capability_check_newcomers(const struct attachment *zone, const struct policy *policy);

bool capability_needs_ingress_mark(const struct policy *policy, const char *dev);
