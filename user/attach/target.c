#include "attach/target.h"

#include "state/find/pins.h"
#include "state/find/zone_roll.h"
#include "state/hooks/hook_status.h"
#include "util/error.h"

#include <string.h>

struct target target_of_zone(const char *name)
{
	struct target target = {.index = zone_index_of(name)};

	snprintf(target.name, sizeof(target.name), "%s", name);
	return target;
}

static int read_zone_name(struct target *target)
{
	struct lb_about about = {0};

	TRY(pins_read_about(target->index, &about));
	memcpy(target->name, about.name, IF_NAMESIZE);
	return 0;
}

int target_find(const char *word, struct target *target)
{
	*target = (struct target){0};
	TRY(link_get_named(word, &target->link));
	if (!target->link.ifindex) {
		if (zone_exists(word))
			*target = target_of_zone(word);
		return 0;
	}
	TRY(zone_find_member(target->link.ifindex, &target->index));
	if (target->index)
		return read_zone_name(target);
	target->index = target->link.ifindex;
	memcpy(target->name, target->link.name, IF_NAMESIZE);
	return 0;
}

int target_is_attached_alone(int ifindex)
{
	struct hooks hooks;

	TRY(hooks_inspect(ifindex, &hooks));
	return hooks_any_program(&hooks) || (pins_exist(ifindex) && !pins_device_is_gone(ifindex));
}

int target_list(struct targets *targets)
{
	AUTO_INTERFACES struct if_nameindex *interfaces = if_nameindex();
	AUTO_GROWING struct indexes zones = {0};

	if (!interfaces)
		return fail("cannot list the network interfaces: %m");
	TRY(zone_list(&zones));
	for (size_t i = 0; i < zones.count; i++) {
		struct target zone = {.index = zones.items[i]};

		TRY(read_zone_name(&zone));
		if (*zone.name)
			APPEND(targets, zone);
	}
	for (const struct if_nameindex *each = interfaces; each->if_index; each++) {
		struct target target;

		TRY(target_find(each->if_name, &target));

		int is_alone = target.index > 0 ? target_is_attached_alone(target.index) : false;

		TRY(is_alone);
		if (is_alone)
			APPEND(targets, target);
	}
	return 0;
}

int target_need_root(const char *command, const char *dev)
{
	struct link link;

	if (geteuid() == 0)
		return 0;
	if (!dev || zone_exists(dev))
		return fail("%s needs root; run it with sudo", command);
	TRY(link_get_named(dev, &link));
	if (!link.ifindex)
		return link_refuse_unknown(dev);
	return fail("%s needs root; run `sudo lbctl %s %s`", command, command, dev);
}
