#include "state/maps/maps.h"

#include "state/maps/diagnosis.h"
#include "util/error.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#define HASH_BUCKET_BYTES 16

#define SPEC_OF_MAP(role, name, type, key, value, entries, flags, since) \
	{#name, #name, BPF_MAP_TYPE_##type, sizeof(key), sizeof(value), entries, flags, since},
#define SPEC_OF_VARIABLE(role, name, variable, section, value, since) \
	{#name, section, BPF_MAP_TYPE_ARRAY, 4, sizeof(value), 1, BPF_F_MMAPABLE, since},

static const struct map_spec {
	const char *name, *name_in_object;
	enum bpf_map_type type;
	uint32_t key_size, value_size, entries, flags, since;
} specs[MAP_ROLES] = {LB_MAPS(SPEC_OF_MAP, SPEC_OF_VARIABLE)};

const char *map_name(enum map_role role)
{
	return specs[role].name;
}

const char *map_name_in_object(enum map_role role)
{
	return specs[role].name_in_object;
}

uint64_t maps_lasting_since(uint32_t layout)
{
	uint64_t roles = NO_MAPS;

	for (enum map_role role = 0; role < MAP_ROLES; role++)
		if (specs[role].since != LB_PRIVATE && specs[role].since <= layout)
			roles |= UINT64_C(1) << role;
	return roles;
}

uint32_t maps_lanes(void)
{
	struct utsname kernel;

	uname(&kernel);
	return strstr(kernel.version, "PREEMPT_RT") ? LB_PREEMPTIBLE_LANES : 1;
}

static uint32_t entries_of(enum map_role role, uint32_t flows)
{
	if (specs[role].entries == LB_AS_THE_LANES)
		return maps_lanes() + 1;
	return specs[role].entries != LB_AS_THE_TABLE ? specs[role].entries
						      : LB_TOTAL_SETS + table_sets_for(flows);
}

static struct bpf_map_info info_of(int fd)
{
	struct bpf_map_info info = {0};
	uint32_t size = sizeof(info);

	if (fd >= 0)
		bpf_obj_get_info_by_fd(fd, &info, &size);
	return info;
}

uint32_t map_id(int fd)
{
	return info_of(fd).id;
}

uint32_t map_value_size(int fd)
{
	return info_of(fd).value_size;
}

uint32_t map_entries(int fd)
{
	return info_of(fd).max_entries;
}

int map_read_record(int fd, void *record, size_t size)
{
	const uint32_t key = 0;
	struct bpf_map_info info = info_of(fd);
	AUTO_FREE void *value = allocate(MAX(info.value_size, size), 1);

	if (info.type != BPF_MAP_TYPE_ARRAY || bpf_map_lookup_elem(fd, &key, value) < 0)
		return fail("cannot read the map %s", info.name);
	memcpy(record, value, size);
	return 0;
}

void maps_init(struct maps *maps)
{
	*maps = (struct maps){.barrier = -1};
	for (size_t role = 0; role < MAP_ROLES; role++)
		maps->fds[role] = -1;
}

void maps_keep_only(struct maps *maps, uint64_t roles)
{
	for (enum map_role role = 0; role < MAP_ROLES; role++) {
		bool is_kept = roles >> role & 1;

		if (!is_kept && maps->mapped[role])
			munmap(TAKE(maps->mapped[role]), maps->mapped_size[role]);
		if (!is_kept || (specs[role].flags & BPF_F_MMAPABLE && maps_memory(maps, role)))
			close_descriptor(&maps->fds[role]);
	}
	close_descriptor(&maps->barrier);
}

void maps_close(struct maps *maps)
{
	maps_keep_only(maps, NO_MAPS);
}

int maps_share(const struct maps *from, uint64_t roles, struct maps *to)
{
	for (enum map_role role = 0; role < MAP_ROLES; role++)
		if (roles >> role & 1 &&
		    (to->fds[role] = fcntl(from->fds[role], F_DUPFD_CLOEXEC, 0)) < 0)
			return fail("cannot keep the map %s open: %m", specs[role].name);
	return 0;
}

static int cannot_create(const char *name)
{
	if (errno == ENOMEM)
		return fail("there is not enough memory for the flow table; lower --flows");
	const int cause = errno;

	if (cause == EPERM)
		return fail("the kernel does not permit BPF here; attach needs root, with CAP_BPF, "
			    "CAP_PERFMON, CAP_NET_ADMIN and CAP_SYS_ADMIN");
	TRY(kernel_check_needs());
	return fail("the kernel cannot create the BPF map %s: %s", name, strerror(cause));
}

static int create(struct maps *maps, enum map_role role, uint32_t entries)
{
	const struct map_spec *spec = &specs[role];
	struct bpf_map_create_opts options = {sizeof(options), .map_flags = spec->flags};

	if (maps->fds[role] < 0)
		maps->fds[role] = bpf_map_create(spec->type, spec->name, spec->key_size,
						 spec->value_size, entries, &options);
	return maps->fds[role] < 0 ? cannot_create(spec->name) : 0;
}

int maps_create(struct maps *maps, uint32_t flows)
{
	for (enum map_role role = 0; role < MAP_ROLES; role++)
		TRY(create(maps, role, entries_of(role, flows)));
	return 0;
}

int maps_create_members(struct maps *maps)
{
	return create(maps, MAP_MEMBERS, LB_MEMBER_SLOTS);
}

bool maps_are_of_zone(const struct maps *maps)
{
	return info_of(maps->fds[MAP_MEMBERS]).max_entries == LB_MEMBER_SLOTS;
}

int maps_check(const struct maps *maps, uint64_t roles, uint32_t flows)
{
	for (enum map_role role = 0; role < MAP_ROLES; role++) {
		if (!(roles >> role & 1))
			continue;

		struct bpf_map_info info = info_of(maps->fds[role]);

		if (info.type != specs[role].type || info.key_size != specs[role].key_size ||
		    info.value_size != specs[role].value_size ||
		    (info.max_entries != entries_of(role, flows) &&
		     !(role == MAP_MEMBERS && maps_are_of_zone(maps))))
			return fail("its map %s is missing or has another shape", specs[role].name);
	}
	return 0;
}

void *maps_memory(struct maps *maps, enum map_role role)
{
	if (!maps->mapped[role]) {
		struct bpf_map_info info = info_of(maps->fds[role]);
		size_t size = (size_t)info.value_size * info.max_entries;
		/* The sets are always read whole, and newer kernels map a page at each fault. */
		int flags = MAP_SHARED | (role == MAP_SETS ? MAP_POPULATE : 0);
		void *at = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, maps->fds[role], 0);

		if (at == MAP_FAILED) {
			error_record("cannot map %s into memory: %m", specs[role].name);
			return NULL;
		}
		maps->mapped[role] = at;
		maps->mapped_size[role] = size;
	}
	return maps->mapped[role];
}

int maps_policy_in_force(struct maps *maps, struct lb_policy **policy)
{
	volatile struct lb_control *control;
	struct lb_policy *buffers;

	TRY(MAPS_MAP(maps, MAP_CONTROL, &control));
	TRY(MAPS_MAP(maps, MAP_POLICY, &buffers));
	*policy = &buffers[control->generation & 1];
	return 0;
}

int maps_table(struct maps *maps, bool with_records, struct table_view *table)
{
	*table = (struct table_view){0};
	TRY(MAPS_MAP(maps, MAP_SETS, &table->sets));
	table->count = maps->mapped_size[MAP_SETS] / sizeof(struct lb_set);
	if (!with_records)
		return 0;
	TRY(MAPS_MAP(maps, MAP_RECORDS, &table->records));
	return MAPS_MAP(maps, MAP_SPILLS, &table->spills);
}

int maps_possible_cpus(void)
{
	int count = libbpf_num_possible_cpus();

	return count < 1 ? fail("cannot read the number of CPUs from /sys") : count;
}

uint64_t maps_bytes(uint32_t flows)
{
	uint64_t bytes = 0, cpus = (uint64_t)MAX(libbpf_num_possible_cpus(), 1);

	for (enum map_role role = 0; role < MAP_ROLES; role++) {
		const struct map_spec *spec = &specs[role];
		uint64_t entries = entries_of(role, flows);

		/* A hash table takes its entries as they come, but its buckets at once. */
		if (spec->type == BPF_MAP_TYPE_HASH)
			bytes += entries * HASH_BUCKET_BYTES;
		else
			bytes += entries * spec->value_size *
				 (spec->type == BPF_MAP_TYPE_PERCPU_ARRAY ? cpus : 1);
	}
	return bytes;
}

int maps_read_counters(const struct maps *maps, struct lb_counters **per_lane, size_t *lanes)
{
	const uint32_t entries = entries_of(MAP_COUNTERS, 0);
	int cpus = maps_possible_cpus();

	TRY(cpus);

	AUTO_FREE struct lb_counters *all = allocate((size_t)cpus * entries, sizeof(*all));

	for (uint32_t key = 0; key < entries; key++)
		if (bpf_map_lookup_elem(maps->fds[MAP_COUNTERS], &key, &all[key * (size_t)cpus]) <
		    0)
			return fail("cannot read the counters: %m");
	*lanes = (size_t)cpus * entries;
	*per_lane = TAKE(all);
	return 0;
}

int maps_create_barrier(struct maps *maps)
{
	struct bpf_map_create_opts options = {sizeof(options),
					      .inner_map_fd = (uint32_t)maps->fds[MAP_CONTROL]};

	if (maps->barrier < 0)
		maps->barrier = bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "lb_barrier",
					       sizeof(uint32_t), sizeof(uint32_t), 1, &options);
	return maps->barrier < 0 ? cannot_create("lb_barrier") : 0;
}

/* Writing to a map of maps waits for an RCU grace period, and needs no privilege. */
int maps_wait_for_packets(struct maps *maps)
{
	const uint32_t key = 0;

	TRY(maps_create_barrier(maps));
	if (bpf_map_update_elem(maps->barrier, &key, &maps->fds[MAP_CONTROL], BPF_ANY) < 0)
		return fail("cannot wait for packets in flight: %m");
	return 0;
}

int map_next_key(int fd, const void *after, void *key)
{
	if (bpf_map_get_next_key(fd, after, key) == 0)
		return 1;
	return errno == ENOENT ? 0 : fail("cannot list the entries of a map: %m");
}
