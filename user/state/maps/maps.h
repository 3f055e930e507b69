/* The maps of one attachment. */
#pragma once

#include "compile/snapshot.h"
#include "lb_maps.h"
#include "util/error.h"

#define MAP_ROLE_OF_ROW(role, ...) MAP_##role,
enum map_role {
	LB_MAPS(MAP_ROLE_OF_ROW, MAP_ROLE_OF_ROW) MAP_ROLES,
};

#define MAP_BIT(role) (UINT64_C(1) << MAP_##role)
#define NO_MAPS UINT64_C(0)
#define MAPS_OF_TABLE (MAP_BIT(SETS) | MAP_BIT(RECORDS))

struct maps {
	int fds[MAP_ROLES];
	int barrier;
	void *mapped[MAP_ROLES];
	size_t mapped_size[MAP_ROLES];
};

void maps_init(struct maps *maps);
void maps_close(struct maps *maps);
/* Closes all but those of `roles`, a set of MAP_BITs. Of those, each that can be mapped stays only
 * as memory, which takes no open file. */
void maps_keep_only(struct maps *maps, uint64_t roles);
const char *map_name(enum map_role role);
const char *map_name_in_object(enum map_role role);
/* Those that stay in place in an upgrade from another build, of that layout. */
uint64_t maps_lasting_since(uint32_t layout);

/* Opens those of `roles` again. */
int maps_share(const struct maps *from, uint64_t roles, struct maps *to);

/* All are 0 if it is not open. */
uint32_t map_id(int fd);
uint32_t map_value_size(int fd);
uint32_t map_entries(int fd);

/* Creates those that are not open yet. */
int maps_create(struct maps *maps, uint32_t flows);
/* Before that, for a zone. An interface on its own has a table of members with no room. */
int maps_create_members(struct maps *maps);
bool maps_are_of_zone(const struct maps *maps);
/* Checks that those of `roles` are open, and are what this layout expects. */
int maps_check(const struct maps *maps, uint64_t roles, uint32_t flows);

/* The kernel memory of those of a fixed size, which is nearly all. */
uint64_t maps_bytes(uint32_t flows);

/* Shared memory, valid until maps_close(). The owner can write anything into it at any time. */
void *maps_memory(struct maps *maps, enum map_role role);
#define MAPS_MAP(maps, role, pointer) ((*(pointer) = maps_memory(maps, role)) ? 0 : ERROR_FAILED)
/* The one of the policy's two buffers that packets read now. */
int maps_policy_in_force(struct maps *maps, struct lb_policy **policy);
int maps_table(struct maps *maps, bool with_records, struct table_view *table);

/* How many lanes each CPU needs on this kernel. The map has one more, at this index. No packet
 * takes that one: it holds what was counted before an upgrade or a restart. */
uint32_t maps_lanes(void);
/* The number of values in each entry of a per-CPU map, or a failure. */
int maps_possible_cpus(void);

/* One lb_counters for each lane of each possible CPU, for the caller to free. */
int maps_read_counters(const struct maps *maps, struct lb_counters **per_lane, size_t *lanes);

/* Returns once every packet that was in the datapath has left it. */
int maps_wait_for_packets(struct maps *maps);
int maps_create_barrier(struct maps *maps);

/* Reads a map of one entry, which another layout may have made longer or shorter. */
int map_read_record(int fd, void *record, size_t size);

/* The key behind `after`, or the first if that is NULL. Returns 1, or 0 at the end of the map. */
int map_next_key(int fd, const void *after, void *key);

/* Appends a map's keys to an empty GROWING array, until that has `most`. It can fail. */
#define MAP_LIST_KEYS(fd, most, keys)                                                       \
	({                                                                                  \
		__typeof__(*(keys)->items) key_;                                            \
		int more_ = 0;                                                              \
                                                                                            \
		while ((keys)->count < (most) &&                                            \
		       (more_ = map_next_key(fd, (keys)->count ? &key_ : NULL, &key_)) > 0) \
			APPEND(keys, key_);                                                 \
		MIN(more_, 0);                                                              \
	})
