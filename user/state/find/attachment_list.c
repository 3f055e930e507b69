/* Finds the attachment that a name stands for, or all of them. attachment.c opens each. */
#include "netlink/link.h"
#include "state/find/attachment.h"
#include "state/find/pins.h"
#include "state/find/zone_roll.h"
#include "util/error.h"
#include "util/text.h"

#include <string.h>

static void insert(struct attachment **list, struct attachment *attachment, uint64_t roles)
{
	maps_keep_only(&attachment->maps, roles);
	while (*list && strverscmp((*list)->name, attachment->name) <= 0)
		list = &(*list)->next;
	attachment->next = *list;
	*list = attachment;
}

static bool is_listed(const struct attachment *list, const char *name)
{
	while (list && strcmp(list->name, name) != 0)
		list = list->next;
	return list;
}

/* Those of that name, or all of them. What cannot be read is left for detach. */
static int add_gone(const char *dev, uint64_t roles, struct attachment **list)
{
	AUTO_GROWING struct indexes pinned = {0};

	TRY(pins_list(&pinned));
	for (size_t i = 0; i < pinned.count; i++) {
		struct lb_about about;

		if (!pins_are_of_gone(pinned.items[i], dev, &about) || is_listed(*list, about.name))
			continue;

		AUTO_ATTACHMENT struct attachment *listed =
			attachment_new(pinned.items[i], about.name);
		AUTO_ATTACHMENT struct attachment *gone = NULL;

		listed->device_gone = true;
		if (attachment_reopen(listed, &gone) == 0 && gone)
			insert(list, TAKE(gone), roles);
	}
	return 0;
}

static int open_gone(const char *dev, struct attachment **attachment)
{
	AUTO_ATTACHMENT struct attachment *gone = NULL;

	*attachment = NULL;
	TRY(add_gone(dev, NO_MAPS, &gone));
	return gone ? attachment_reopen(gone, attachment) : 0;
}

/* Without the pins, a user cannot tell our XDP program from another, or see the egress link. */
static int not_attached(const char *where, const char *dev)
{
	return fail("lbctl is not attached to %s%s; run `sudo lbctl attach %s`", where,
		    geteuid() ? ", or only root can see that it is" : "", dev);
}

static int open_named(const char *dev, struct attachment **list)
{
	int zone = zone_exists(dev) ? zone_index_of(dev) : 0;
	struct link link;

	TRY(link_get_named(dev, &link));
	if (!zone && link.ifindex)
		TRY(zone_find_member(link.ifindex, &zone));
	if (zone && attachment_try_open(zone, dev, list) != 0)
		return ERROR_FAILED;
	if (!zone && link.ifindex)
		TRY(attachment_open_index(link.ifindex, list));
	if (!*list)
		TRY(open_gone(dev, list));
	if (*list)
		return 0;
	if (!link.ifindex)
		return link_refuse_unknown(dev);
	return not_attached(dev, dev);
}

struct candidate {
	int ifindex;
	char name[IF_NAMESIZE];
};

struct candidates GROWING(struct candidate);

/* The zones, and then the interfaces that are in none. */
static int list_candidates(struct candidates *candidates)
{
	AUTO_INTERFACES struct if_nameindex *interfaces = if_nameindex();
	AUTO_GROWING struct indexes zones = {0};
	AUTO_GROWING struct indexes members = {0};

	if (!interfaces)
		return fail("cannot list the network interfaces: %m");
	TRY(zone_list(&zones));
	for (size_t i = 0; i < zones.count; i++)
		APPEND(candidates, (struct candidate){zones.items[i], "the zone"});
	TRY(zone_list_all_members(&members));
	for (const struct if_nameindex *each = interfaces; each->if_index; each++) {
		struct candidate candidate = {.ifindex = (int)each->if_index};

		snprintf(candidate.name, sizeof(candidate.name), "%s", each->if_name);
		if (!indexes_have(&members, candidate.ifindex))
			APPEND(candidates, candidate);
	}
	return 0;
}

static int open_every(uint64_t roles, struct attachment **list)
{
	AUTO_GROWING struct candidates candidates = {0};
	AUTO_FREE char *refusal = NULL;

	TRY(list_candidates(&candidates));
	for (size_t i = 0; i < candidates.count; i++) {
		struct attachment *attachment;
		int status = attachment_try_open(candidates.items[i].ifindex,
						 candidates.items[i].name, &attachment);

		TRY(status);
		if (status == ATTACHMENT_NOT_PERMITTED && !refusal)
			refusal = error_save();
		if (attachment)
			insert(list, attachment, roles);
	}
	TRY(add_gone(NULL, roles, list));
	if (*list)
		return 0;
	if (refusal)
		return fail("%s", refusal);
	return not_attached("any interface", "DEV");
}

int attachment_list(const char *dev, uint64_t roles, struct attachment **list)
{
	AUTO_ATTACHMENT struct attachment *found = NULL;

	TRY(dev ? open_named(dev, &found) : open_every(roles, &found));
	if (dev)
		maps_keep_only(&found->maps, roles);
	*list = TAKE(found);
	return 0;
}

/* An interface that is gone does not make the choice ambiguous. */
static void drop_gone_unless_alone(struct attachment **list)
{
	for (struct attachment **place = list; *place && (*list)->next;) {
		if (!(*place)->device_gone) {
			place = &(*place)->next;
			continue;
		}

		AUTO_ATTACHMENT struct attachment *gone = *place;

		*place = TAKE(gone->next);
	}
}

int attachment_open_one(const char *dev, struct attachment **attachment)
{
	AUTO_ATTACHMENT struct attachment *list = NULL;
	char names[256] = "";

	*attachment = NULL;
	if (dev)
		return open_named(dev, attachment);
	TRY(open_every(NO_MAPS, &list));
	drop_gone_unless_alone(&list);
	if (!list->next) {
		TRY(attachment_reopen(list, attachment));
		return *attachment ? 0 : not_attached(list->name, list->name);
	}
	for (const struct attachment *each = list; each; each = each->next)
		text_append(names, sizeof(names), "%s%s", each == list ? "" : ", ", each->name);
	return refuse("lbctl is attached to several interfaces (%s); pick one with --dev", names);
}

struct attachment *attachment_take_first(struct attachment **list)
{
	struct attachment *first = *list;

	*list = TAKE(first->next);
	return first;
}
