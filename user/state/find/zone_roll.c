#include "state/find/zone_roll.h"

#include "lb_members.h"
#include "netlink/link.h"
#include "state/maps/diagnosis.h"
#include "util/error.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

int zone_index_of(const char *name)
{
	return -1 - (int)(text_hash(TEXT_HASH_START, name, strlen(name)) % INT_MAX);
}

bool zone_exists(const char *name)
{
	return pins_exist(zone_index_of(name));
}

int zone_list(struct indexes *zones)
{
	AUTO_GROWING struct indexes pinned = {0};

	TRY(pins_list(&pinned));
	for (size_t i = 0; i < pinned.count; i++)
		if (index_is_of_zone(pinned.items[i]))
			APPEND(zones, pinned.items[i]);
	return 0;
}

static int create_map(enum bpf_map_type type, const char *name, uint32_t entries, uint32_t flags)
{
	struct bpf_map_create_opts options = {sizeof(options), .map_flags = flags};
	int fd = bpf_map_create(type, name, sizeof(int), sizeof(int), entries, &options);

	if (fd >= 0)
		return fd;
	TRY(kernel_check_needs());
	return fail("the kernel cannot create the BPF map %s: %s", name, strerror(-fd));
}

/* It has room for deleted members that are not forgotten yet. */
static int create_modes(struct zone_roll *roll)
{
	TRY(roll->modes =
		    create_map(BPF_MAP_TYPE_HASH, PIN_MODES, LB_MEMBER_SLOTS, BPF_F_NO_PREALLOC));
	return 0;
}

int zone_roll_create(struct zone_roll *roll)
{
	TRY(roll->members = create_map(BPF_MAP_TYPE_DEVMAP_HASH, PIN_ROLL, LB_MEMBERS, 0));
	return create_modes(roll);
}

int zone_roll_open(int zone, struct zone_roll *roll)
{
	TRY(roll->members = pins_open_roots(zone, PIN_ROLL));
	if (geteuid() != 0 || (roll->modes = pins_open_roots(zone, PIN_MODES)) >= 0)
		return 0;
	/* A zone of layout 2 has none. */
	return errno == ENOENT ? create_modes(roll) : ERROR_FAILED;
}

void zone_roll_close(struct zone_roll *roll)
{
	close_descriptor(&roll->members);
	close_descriptor(&roll->modes);
}

/* Returns whether there is an entry. Any failure but ENOENT says nothing about that. */
static int look_up(int map, int ifindex, void *value)
{
	if (bpf_map_lookup_elem(map, &ifindex, value) == 0)
		return true;
	return errno == ENOENT ? false : fail("cannot read the members of a zone: %m");
}

int zone_roll_has(const struct zone_roll *roll, int ifindex)
{
	struct bpf_devmap_val device;

	return look_up(roll->members, ifindex, &device);
}

int zone_roll_add(const struct zone_roll *roll, int ifindex, enum lb_mode wanted_mode)
{
	const uint32_t mode = wanted_mode;

	if (bpf_map_update_elem(roll->modes, &ifindex, &mode, BPF_ANY) < 0 ||
	    bpf_map_update_elem(roll->members, &ifindex, &ifindex, BPF_ANY) < 0)
		return fail("cannot add the interface to its zone: %m");
	return 0;
}

int zone_roll_remove(const struct zone_roll *roll, int ifindex)
{
	if (bpf_map_delete_elem(roll->members, &ifindex) < 0 && errno != ENOENT)
		return fail("cannot take the interface out of its zone: %m");
	return 0;
}

void zone_roll_forget_mode(const struct zone_roll *roll, int ifindex)
{
	if (zone_roll_has(roll, ifindex) == 0)
		bpf_map_delete_elem(roll->modes, &ifindex);
}

/* A member without an entry, as in a zone of layout 2, stays in the mode that it runs in. */
int zone_roll_read_mode(const struct zone_roll *roll, int ifindex, enum lb_mode *wanted_mode)
{
	struct ingress running[MOST_INGRESS_PROGRAMS];
	struct hooks hooks;
	uint32_t mode;
	int found = look_up(roll->modes, ifindex, &mode);

	if (found > 0)
		*wanted_mode = mode;
	if (found)
		return MIN(found, 0);
	TRY(hooks_inspect(ifindex, &hooks));
	if (hooks_list_ingress(&hooks, running) &&
	    (running->mode != LB_MODE_XDP || *wanted_mode != LB_MODE_AUTO))
		*wanted_mode = running->mode;
	return 0;
}

static int compare_indexes(const void *one, const void *other)
{
	return *(const int *)one - *(const int *)other;
}

/* The kernel starts again from the top if an interface goes just as it was listed. */
int zone_roll_list(const struct zone_roll *roll, struct indexes *members)
{
	for (int ifindex = 0;
	     bpf_map_get_next_key(roll->members, ifindex ? &ifindex : NULL, &ifindex) == 0;)
		APPEND(members, ifindex);
	if (errno != ENOENT)
		return fail("cannot list the members of a zone: %m");
	SORT_DISTINCT(members, compare_indexes);
	return 0;
}

/* The id of one of our programs that stay on an interface when it moves, or 0. */
static int find_lasting_program(int ifindex, uint32_t *id)
{
	struct tcx_hook tcx = {0};
	struct link link;

	TRY(link_get(ifindex, &link));
	*id = link_xdp_id(&link);

	int is_ours = *id ? program_is_named(*id, PROGRAM_XDP) : false;

	if (is_ours)
		return MIN(is_ours, 0);
	for (enum lb_direction direction = 0; direction < LB_DIRECTIONS && !tcx.program_id;
	     direction++)
		TRY(tcx_hook_inspect(ifindex, direction, &tcx));
	*id = tcx.program_id;
	return 0;
}

/* Whether the interface runs a program of that zone. The keys of its hashing are random, and a zone
 * keeps them for life. */
static int has_returned(int zone, int ifindex)
{
	struct lb_config config;
	struct lb_about about;
	uint32_t id = 0;

	if (geteuid() != 0)
		return false;

	int status = find_lasting_program(ifindex, &id);

	if (status == 0 && !id)
		return false;
	/* The program may have been replaced this moment. */
	if (status < 0 || program_read_state(id, &config, NULL) < 0)
		return errno == ENOENT ? false : ERROR_FAILED;

	int found = pins_read_about(zone, &about);

	return found <= 0 ? found
			  : !memcmp(config.hashing.keys, about.config.hashing.keys,
				    sizeof(config.hashing.keys));
}

/* A zone may be detached at any moment, and has no members then. */
static int list_enrolled(int zone, struct indexes *members)
{
	AUTO_ZONE_ROLL struct zone_roll roll = ZONE_ROLL_NONE;

	if (zone_roll_open(zone, &roll) < 0)
		return errno == ENOENT ? 0 : ERROR_FAILED;
	return zone_roll_list(&roll, members);
}

int zone_list_all_members(struct indexes *members)
{
	AUTO_GROWING struct indexes zones = {0};

	TRY(zone_list(&zones));
	for (size_t i = 0; i < zones.count; i++)
		TRY(list_enrolled(zones.items[i], members));
	return 0;
}

int zone_list_returned(int zone, struct indexes *returned)
{
	AUTO_INTERFACES struct if_nameindex *interfaces = if_nameindex();
	AUTO_GROWING struct indexes enrolled = {0};

	if (!interfaces)
		return fail("cannot list the network interfaces: %m");
	TRY(zone_list_all_members(&enrolled));
	for (const struct if_nameindex *each = interfaces; each->if_index; each++) {
		const int ifindex = (int)each->if_index;
		int is_back =
			indexes_have(&enrolled, ifindex) ? false : has_returned(zone, ifindex);

		TRY(is_back);
		if (is_back)
			APPEND(returned, ifindex);
	}
	return 0;
}

int zone_list_members(int zone, struct indexes *members)
{
	TRY(zone_list_returned(zone, members));
	return list_enrolled(zone, members);
}

static int has_member(int zone, int ifindex)
{
	AUTO_ZONE_ROLL struct zone_roll roll = ZONE_ROLL_NONE;

	if (zone_roll_open(zone, &roll) < 0)
		return errno == ENOENT ? false : ERROR_FAILED;
	return zone_roll_has(&roll, ifindex) ?: has_returned(zone, ifindex);
}

int zone_find_member(int ifindex, int *zone)
{
	AUTO_GROWING struct indexes zones = {0};

	*zone = 0;
	TRY(zone_list(&zones));
	for (size_t i = 0; i < zones.count && !*zone; i++) {
		int is_member = has_member(zones.items[i], ifindex);

		TRY(is_member);
		*zone = is_member ? zones.items[i] : 0;
	}
	return 0;
}

bool indexes_have(const struct indexes *sorted, int ifindex)
{
	return FIND(sorted, &ifindex, compare_indexes);
}
