#include "fleet/roster.h"

#include "compile/image.h"
#include "policy/value/units.h"
#include "state/find/run_dir.h"
#include "state/observe.h"
#include "util/process.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"
#define NAMESPACE_PATH "/proc/self/ns/net"
#define BOOT_ID_DIGITS 13

static int find_instance(struct node *node)
{
	AUTO_CLOSE int file = open(BOOT_ID_PATH, O_RDONLY | O_CLOEXEC);
	char boot[BOOT_ID_DIGITS + 1] = "";
	struct stat namespace;

	if (file < 0 || read(file, boot, BOOT_ID_DIGITS) < 0)
		return fail("cannot read " BOOT_ID_PATH ", which tells hosts apart: %m");
	if (stat(NAMESPACE_PATH, &namespace) < 0)
		return fail("cannot read " NAMESPACE_PATH ", which tells hosts apart: %m");
	snprintf(node->instance, sizeof(node->instance), "%s-%lx", boot,
		 (unsigned long)namespace.st_ino);
	return 0;
}

int node_identify(const char *name, struct node *node)
{
	struct utsname system;

	if (name && (!*name || strlen(name) > NODE_LONGEST_NAME))
		return refuse("--node: a name has 1 to %d bytes", NODE_LONGEST_NAME);
	uname(&system);
	snprintf(node->name, sizeof(node->name), "%s", name ? name : system.nodename);
	return find_instance(node);
}

/* Looking at every interface may take a tenth of the time, but is done at least once a second. */
#define SEARCH_PAUSE_FACTOR 10
#define LONGEST_SEARCH_PAUSE (NS_PER_SECOND - SHARED_LIMIT_TICK / 2)

#define MAPS_KEPT (MAPS_OBSERVED & ~MAP_BIT(COUNTERS))

#define LOCK_POLL NS_PER_MS
#define LOCKED_BEFORE_TELLING NS_PER_SECOND

static bool is_for(const struct roster_entry *entry, const char *interface,
		   const struct limit *limit)
{
	return strcmp(entry->interface, interface) == 0 &&
	       strcmp(entry->shared.limit.name, limit->name) == 0 &&
	       pool_is_same(&entry->shared.limit, limit);
}

static struct roster_entry *entry_for(struct roster *roster, const char *interface,
				      const struct limit *limit)
{
	struct roster_entry **link = &roster->entries;

	for (; *link; link = &(*link)->next)
		if (is_for(*link, interface, limit))
			return *link;

	struct roster_entry *entry = *link = allocate(1, sizeof(*entry));

	snprintf(entry->interface, sizeof(entry->interface), "%s", interface);
	snprintf(entry->shared.name, sizeof(entry->shared.name), "%s/%s/%s@%s", roster->node.name,
		 interface, limit->name, roster->node.instance);
	return entry;
}

static bool takes_part(const struct limit_snapshot *limit)
{
	return *limit->limit.pool && rate_has_bucket(&limit->limit.rate) &&
	       (limit->state == LIMIT_ACTIVE || limit->state == LIMIT_UNVERIFIED);
}

/* Returns how many of the interface's limits are shared. */
static int read_interface(struct roster *roster, struct attachment *attachment)
{
	AUTO_SNAPSHOT struct snapshot snapshot = {0};
	int entries = 0;

	TRY(attachment_reopen_counters(attachment));

	int status = observe_snapshot(attachment, false, &snapshot);

	close_descriptor(&attachment->maps.fds[MAP_COUNTERS]);
	TRY(status);
	for (size_t i = 0; i < snapshot.limit_count; i++) {
		const struct limit_snapshot *limit = &snapshot.limits[i];

		if (!takes_part(limit))
			continue;

		struct roster_entry *entry = entry_for(roster, attachment->name, &limit->limit);

		shared_limit_observe(&entry->shared, limit, snapshot.now);
		entry->ifindex = attachment->ifindex;
		entry->xdp_id = attachment->xdp_id;
		entry->present = true;
		entries++;
	}
	for (struct roster_entry *entry = roster->entries; entry; entry = entry->next)
		entry->interface_read |= entry->ifindex == attachment->ifindex;
	return entries;
}

/* One interface that cannot be opened fails a search, and must not cost the others their leases. */
static void reopen_each(const struct attachment *known, struct attachment **list)
{
	AUTO_RESTORE_ERROR char *cause = error_save();

	for (; known; known = known->next)
		if (attachment_reopen(known, list) == 0 && *list) {
			maps_keep_only(&(*list)->maps, MAPS_KEPT);
			list = &(*list)->next;
		}
}

/* Interfaces may have been attached, detached or attached again. A search that fails is repeated at
 * the next tick. */
static int search(struct roster *roster, const char *dev)
{
	AUTO_ATTACHMENT struct attachment *known = TAKE(roster->attachments);
	uint64_t start = kernel_clock_ns();

	if (attachment_list(dev, MAPS_KEPT, &roster->attachments) < 0) {
		reopen_each(known, &roster->attachments);
		return ERROR_FAILED;
	}
	roster->search_at = start + MIN(SEARCH_PAUSE_FACTOR * (kernel_clock_ns() - start),
					LONGEST_SEARCH_PAUSE);
	return 0;
}

int roster_read(struct roster *roster, const char *dev)
{
	bool searches = kernel_clock_ns() >= roster->search_at;
	int status = searches ? search(roster, dev) : 0;

	for (struct roster_entry *entry = roster->entries; entry; entry = entry->next) {
		entry->present = entry->granted = false;
		entry->interface_read &= !searches;
	}
	for (struct attachment **place = &roster->attachments; *place;) {
		int entries = (*place)->device_gone ? 0 : read_interface(roster, *place);

		if (entries < 0) {
			roster->search_at = 0;
			/* Between two searches, the likely cause is a detach. */
			status = searches ? entries : status;
		}
		if (entries > 0) {
			place = &(*place)->next;
		} else {
			struct attachment *unused = attachment_take_first(place);

			attachment_close(&unused);
		}
	}
	return status;
}

bool roster_entry_is_hidden(const struct roster_entry *entry)
{
	return !entry->interface_read && attachment_may_remain(entry->ifindex, entry->xdp_id);
}

/* The entry keeps its grant if another writer has the lock. */
static int install(struct attachment *attachment, struct roster_entry *entry)
{
	AUTO_FREE struct lb_policy *image = NULL;
	AUTO_POLICY struct policy *policy = NULL;
	volatile struct lb_control *control;
	struct lb_policy *buffers;
	AUTO_UNLOCK int lock = -1;

	TRY(run_dir_try_policy_lock(attachment->ifindex, &lock));
	if (lock < 0)
		return 0;
	entry->granted = false;
	entry->locked_since = 0;
	policy = policy_new();
	TRY(MAPS_MAP(&attachment->maps, MAP_CONTROL, &control));
	TRY(MAPS_MAP(&attachment->maps, MAP_POLICY, &buffers));
	TRY(observe_catalog(attachment, &image));
	TRY(image_read(image, policy));

	/* The policy may have changed while Redis was asked. */
	struct limit *limit = policy_find(policy, entry->shared.limit.name);

	if (limit && is_for(entry, attachment->name, limit) && rate_has_bucket(&limit->rate)) {
		limit->lease = entry->grant.lease;
		image_install_lease(&buffers[control->generation & 1],
				    (size_t)(limit - policy->limits), limit);
	}
	if (notice_clear(&entry->installing))
		complain(ABOUT "its lease is installed again", ABOUT_ENTRY(entry));
	return 0;
}

/* Returns whether some leases still wait for a lock. */
static bool install_unlocked(struct roster *roster)
{
	bool some_left = false;

	for (struct roster_entry *entry = roster->entries; entry; entry = entry->next) {
		struct attachment *attachment = roster->attachments;

		if (!entry->granted)
			continue;
		while (attachment->ifindex != entry->ifindex)
			attachment = attachment->next;
		if (install(attachment, entry) < 0) {
			entry->granted = false;
			notice_raise(&entry->installing, ABOUT "cannot install a lease: %s",
				     ABOUT_ENTRY(entry), error_message());
		}
		some_left |= entry->granted;
	}
	return some_left;
}

void roster_install(struct roster *roster, uint64_t deadline)
{
	while (install_unlocked(roster) && kernel_clock_ns() < deadline && !stop_requested())
		stop_nap(LOCK_POLL);
	for (struct roster_entry *entry = roster->entries; entry; entry = entry->next) {
		if (!entry->granted)
			continue;
		entry->shared.hurry = true;
		entry->locked_since = entry->locked_since ?: deadline;
		if (deadline - entry->locked_since >= LOCKED_BEFORE_TELLING)
			notice_raise(&entry->installing,
				     ABOUT "another command keeps the policy locked, so the lease "
					   "may lapse; `lslocks` shows which process",
				     ABOUT_ENTRY(entry));
	}
}

void roster_remove(struct roster *roster, struct roster_entry *entry)
{
	struct roster_entry **link = &roster->entries;

	while (*link != entry)
		link = &(*link)->next;
	*link = entry->next;
	free(entry);
}

void roster_free(struct roster *roster)
{
	while (roster->entries)
		roster_remove(roster, roster->entries);
	attachment_close(&roster->attachments);
}
