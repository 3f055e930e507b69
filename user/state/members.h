/* Reads a zone's table of members, and keeps its policy in step with them.
 *
 * No daemon sees an interface go or change its name. So whoever reads the policy next gives renamed
 * members their new names and removes the rates of deleted containers, and whoever writes it next
 * stores the result. attach does so before it lets an interface in. */
#pragma once

#include "policy/member_rename.h"
#include "state/find/attachment.h"

/* Adds to an empty list. Anything but a zone has no members. */
int members_read(struct attachment *zone, struct members *members);

/* Whether the policy still has to learn that one was deleted or renamed. */
bool members_have_changed(const struct members *members);
void members_list_renames(const struct members *members, struct member_renames *renames);
int members_follow(const struct members *members, struct policy *policy);
/* After members_follow(): whether that changed the policy. */
bool members_changed_policy(const struct members *members, const struct policy *policy);
/* Records the members' present names in the table. Call it once a policy that has them is in force.
 * */
void members_note_followed(struct attachment *zone, const struct members *members);

/* Finds the interface's slot in the table, or gives it one, without a name. */
int members_claim_slot(struct attachment *zone, int ifindex, struct lb_member **slot);
void members_free_slot(struct attachment *zone, const struct zone_member *member);
