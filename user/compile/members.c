#include "compile/members.h"

const struct zone_member *members_at_index(const struct members *members, int ifindex)
{
	for (size_t i = 0; i < members->count; i++)
		if (members->items[i].ifindex == ifindex)
			return &members->items[i];
	return NULL;
}

static int compare_slots(const void *first, const void *second)
{
	const struct zone_member *one = first, *other = second;

	return (int)member_slot(one) - (int)member_slot(other) ?: one->number - other->number;
}

void members_sort(struct members *members)
{
	SORT(members, compare_slots);
}

static const struct zone_member *present_in_key(const struct members *members,
						const struct lb_key *key)
{
	const struct zone_member wanted = {.number = lb_key_member(key)};
	const struct zone_member *found = FIND(members, &wanted, compare_slots);

	return found && !found->is_gone ? found : NULL;
}

bool members_have_lost(const struct members *members, const struct lb_key *key)
{
	return key->family & LB_KEY_OF_MEMBER && !present_in_key(members, key);
}

const char *members_name_in_key(const struct members *members, const struct lb_key *key)
{
	const struct zone_member *member = present_in_key(members, key);

	return member ? member->name : MEMBER_DELETED;
}

size_t members_count_present(const struct members *members)
{
	size_t count = 0;

	for (size_t i = 0; i < members->count; i++)
		count += !members->items[i].is_gone;
	return count;
}
