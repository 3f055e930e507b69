/* A live policy and its lists, copied out for `show` and `save`. */
#pragma once

#include "policy/file/file_lists.h"
#include "policy/listing.h"
#include "state/find/attachment.h"

struct policy_export {
	struct policy *policy; /* its lists are the loaded ones, by name; it has no prefix table */
	struct listing listing;
	uint64_t digest; /* see policy_digest() */
};

/* The lock is let go before it returns, so that a slow reader holds up no change. */
int policy_export_read(struct attachment *attachment, bool with_lists,
		       struct policy_export *exported);
void policy_export_free(struct policy_export *exported);
#define AUTO_POLICY_EXPORT CLEANUP(policy_export_free)

/* As a policy file, between its two marks. A list that has one of `lines` gets that line, and any
 * other its entries. `remark` is a comment for its head, or NULL. */
void policy_export_print(const struct policy_export *exported, const struct list_lines *lines,
			 const char *remark, FILE *out);
