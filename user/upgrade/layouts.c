#include "upgrade/layouts.h"

#include <bpf/bpf.h>
#include <string.h>

int old_attachment_read_buffer(const struct state_source *source, size_t size, void **buffer)
{
	AUTO_FREE char *both = allocate(2, size);
	uint32_t generation;

	TRY(map_read_record(source->attachment->maps.fds[MAP_CONTROL], &generation,
			    sizeof(generation)));
	TRY(map_read_record(former_fds(source)[FORMER_POLICY], both, 2 * size));
	memmove(both, both + size * (generation & 1), size);
	*buffer = TAKE(both);
	return 0;
}

static void convert_counters(const char *value, const struct former_counters *shape,
			     struct lb_counters *counters)
{
	const char *cell = value + shape->cells_at;

	for (size_t i = 0; i < LB_CELLS; i++, cell += shape->cell_size) {
		const __u64 *behind = (const __u64 *)(cell + shape->limit_counters_size);

		memcpy(&counters->cells[i].counters, cell, shape->limit_counters_size);
		counters->cells[i].longest_delay = behind[0];
		counters->cells[i].epoch = behind[1];
	}
	memcpy(&counters->interface, cell, shape->interface_counters_size);
}

int old_attachment_read_counters(const struct state_source *source,
				 const struct former_counters *shape, struct lb_counters **per_lane,
				 size_t *lanes)
{
	const int fd = former_fds(source)[FORMER_COUNTERS], cpus = maps_possible_cpus();
	const uint32_t entries = map_entries(fd);

	TRY(cpus);

	AUTO_FREE char *values = allocate((size_t)cpus, shape->value_size);
	AUTO_FREE struct lb_counters *all = allocate((size_t)cpus * entries, sizeof(*all));

	*lanes = 0;
	for (uint32_t key = 0; key < MAX(entries, 1); key++) {
		if (!entries || bpf_map_lookup_elem(fd, &key, values) < 0)
			return fail("cannot read the former counters: %m");
		for (size_t cpu = 0; cpu < (size_t)cpus; cpu++)
			convert_counters(values + cpu * shape->value_size, shape, &all[(*lanes)++]);
	}
	*per_lane = TAKE(all);
	return 0;
}
