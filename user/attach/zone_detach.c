#include "attach/zone_detach.h"

#include "attach/install.h"
#include "attach/zone_member.h"
#include "state/members.h"
#include "state/pins.h"
#include "state/run_dir.h"
#include "state/zone_roll.h"
#include "util/error.h"

int zone_remove(int zone)
{
	AUTO_ATTACHMENT struct attachment *opened = NULL;
	AUTO_GROWING struct members members = {0};
	AUTO_GROWING struct indexes indexes = {0};
	AUTO_CLOSE int roll = zone_roll_open(zone);

	TRY(roll);
	zone_roll_list(roll, &indexes);
	for (size_t i = 0; i < indexes.count; i++)
		TRY(zone_member_leave(roll, indexes.items[i]));
	if (attachment_open_index(zone, &opened) == 0 && opened)
		(void)members_read(opened, &members);
	for (size_t i = 0; i < members.count; i++)
		zone_member_clear_up(members.items[i].ifindex);
	pins_remove(zone);
	return 0;
}

/* The interface has left whatever becomes of its rates, which the next change removes
 * if this cannot. */
static int detach_member(const char *dev)
{
	AUTO_ATTACHMENT struct attachment *opened = NULL;
	struct link link;
	int zone;

	TRY(link_get_named(dev, &link));
	TRY(zone_find_member(link.ifindex, &zone));
	if (!zone)
		return link.ifindex ? fail("lbctl is not attached to %s", dev)
				    : link_refuse_unknown(dev);

	AUTO_CLOSE int roll = zone_roll_open(zone);

	TRY(roll);
	TRY(zone_member_leave(roll, link.ifindex));
	if (attachment_open_index(zone, &opened) < 0 || (opened && zone_forget_gone(opened) < 0))
		complain("warning: %s", error_message());
	return 0;
}

int zone_detach_member(const char *dev)
{
	AUTO_UNLOCK int lock = install_lock("detach");

	TRY(lock);
	return install_tidy_after(detach_member(dev));
}

int zone_detach(const char *name)
{
	AUTO_UNLOCK int lock = install_lock("detach");

	TRY(lock);
	return install_tidy_after(
		zone_exists(name)
			? zone_remove(zone_index_of(name))
			: fail("there is no zone '%.80s'; `lbctl stats` lists what is attached",
			       name));
}

static int detach_gone(void)
{
	AUTO_GROWING struct indexes zones = {0};
	int total = 0;

	TRY(zone_list(&zones));
	for (size_t i = 0; i < zones.count; i++) {
		AUTO_ATTACHMENT struct attachment *zone = NULL;

		TRY(attachment_open_index(zones.items[i], &zone));

		int forgotten = zone ? zone_forget_gone(zone) : 0;

		TRY(forgotten);
		total += forgotten;
	}
	return total;
}

int zone_detach_gone(void)
{
	AUTO_UNLOCK int lock = install_lock("detach");

	TRY(lock);
	return install_tidy_after(detach_gone());
}
