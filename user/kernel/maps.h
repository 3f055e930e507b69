/* The maps of one attachment. */
#pragma once

#include "policy/snapshot.h"

enum map_role {
	MAP_CONTROL,
	MAP_POLICY,
	MAP_PREFIXES,
	MAP_SETS,
	MAP_RECORDS,
	MAP_COUNTERS,
	MAP_SHARES,
	MAP_SAMPLES,
	MAP_WORKSPACE,
	MAP_ROLES,
};

struct maps {
	int fds[MAP_ROLES];
	int barrier;
	void *mapped[MAP_ROLES];
	size_t mapped_size[MAP_ROLES];
};

void maps_init(struct maps *maps);
void maps_close(struct maps *maps);
const char *map_name(enum map_role role);

/* Creates those that are not open yet. */
int maps_create(struct maps *maps, uint32_t flows);
/* Checks that all are open, and are what this layout expects. */
int maps_check(const struct maps *maps, uint32_t flows);

/* Shared memory, valid until maps_close(). The owner can write anything into it at any time. */
int maps_control(struct maps *maps, volatile struct lb_control **control);
int maps_policies(struct maps *maps, struct lb_policy **two_buffers);
int maps_samples(struct maps *maps, struct lb_samples **samples);
int maps_table(struct maps *maps, bool with_records, struct table_view *table);

/* One lb_counters for each possible CPU, for the caller to free. */
int maps_read_counters(const struct maps *maps, struct lb_counters **per_cpu, size_t *cpus);

/* Returns once every packet that was in the datapath has left it. */
int maps_wait_for_packets(struct maps *maps);
int maps_create_barrier(struct maps *maps);
