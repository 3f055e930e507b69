/* Reads map layout 2, as lbctl 0.2 left it in the kernel. Its pages and their roots are the same
 * today, but prefixes, lists and bans each had a map of their own. */
#include "upgrade/layouts.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#define RULES 64
#define STATEMENT_SIZE 1536
#define LIMIT_COUNTERS_SIZE 160
#define INTERFACE_COUNTERS_SIZE 96
#define LANE_SIZE 32640
#define PARENT_STATE_SIZE 2096

struct layout2_limit {
	__u8 terms_cost_and_deadline[32];
	__u32 id, flags;
	__u8 cell, section, burst_shrank[2];
	__u32 counters_epoch;
	__u8 masks[80];
	__u64 since, ban;
	__s64 bans_over_before;
	__u8 rest[104];
};

struct layout2_policy {
	__u64 bitmaps[8];
	struct layout2_limit limits[RULES];
	__u8 matchers[2][452944];
	struct lb_prefix_index prefixes;
	struct lb_lists lists;
	__u32 parent_count;
	__u8 compiled_parents[229380];
	__u32 limit_count, allow_count, next_id, upgrading;
	__u8 baseline[INTERFACE_COUNTERS_SIZE];
	struct {
		char statement[STATEMENT_SIZE];
		__u8 baseline[LIMIT_COUNTERS_SIZE];
		struct lb_lease lease;
	} listed[RULES];
	char allows[RULES][STATEMENT_SIZE];
	struct lb_prefix_census census[LB_SECTIONS];
	struct lb_catalog_parent parents[LB_PARENTS];
	__u8 padding[32];
};

/* Today's buffers also have the names of the bans' holders. Layout 2 had none, so its bans have no
 * holder. */
struct layout2_bans {
	__u64 generation;
	struct {
		__u64 count;
		struct lb_tree trees[LB_FAMILIES];
	} buffers[2];
};

struct layout2_label {
	struct lb_usage baseline;
	char label[LB_LABEL_SIZE];
	char limit[256];
};

_Static_assert(sizeof(struct layout2_policy) == 2009472 &&
		       offsetof(struct layout2_policy, limit_count) == 1217424,
	       "as in tests/released/layout-2.txt");
_Static_assert(sizeof(struct lb_parent_state) >= PARENT_STATE_SIZE &&
		       offsetof(struct lb_parent_state, dropped) == 40,
	       "a parent's state is read into today's structure");

static void convert_catalog(const struct layout2_policy *old, struct lb_catalog *catalog)
{
	catalog->limit_count = old->limit_count;
	catalog->allow_count = old->allow_count;
	catalog->parent_count = old->parent_count;
	catalog->next_id = old->next_id;
	memcpy(&catalog->baseline, old->baseline, sizeof(old->baseline));
	memcpy(catalog->census, old->census, sizeof(old->census));
	memcpy(catalog->parents, old->parents, sizeof(old->parents));
	for (size_t i = 0; i < RULES; i++) {
		struct lb_catalog_limit *listed = &catalog->limits[i];

		memcpy(listed->statement, old->listed[i].statement, STATEMENT_SIZE);
		memcpy(&listed->baseline, old->listed[i].baseline, LIMIT_COUNTERS_SIZE);
		listed->lease = old->listed[i].lease;
		listed->identity = (struct lb_identity){
			.id = old->limits[i].id,
			.counters_epoch = old->limits[i].counters_epoch,
			.cell = old->limits[i].cell,
			.section = old->limits[i].section,
			.since = old->limits[i].since,
			.bans_over_before = old->limits[i].bans_over_before,
		};
		memcpy(catalog->allows[i], old->allows[i], STATEMENT_SIZE);
	}
}

static int copy_stored(const struct state_source *source, struct stored_copy *copy)
{
	const int *fds = former_fds(source);
	AUTO_FREE struct layout2_policy *old = NULL;
	AUTO_FREE struct layout2_bans *bans = allocate(1, sizeof(*bans));

	TRY(old_attachment_read_buffer(source, sizeof(*old), (void **)&old));
	TRY(map_read_record(fds[FORMER_BANS], bans, sizeof(*bans)));
	convert_catalog(old, &copy->image->catalog);
	copy->image->prefixes = old->prefixes;
	copy->image->lists = old->lists;
	memcpy(&copy->bans, &bans->buffers[bans->generation & 1], sizeof(*bans->buffers));
	TRY(page_maps_copy(page_maps_open(fds[FORMER_FIRST_PAGES], fds[FORMER_PREFIXES]),
			   &copy->prefix_pages));
	TRY(page_maps_copy(page_maps_open(-1, fds[FORMER_LIST_PAGES]), &copy->list_pages));
	return page_maps_copy(page_maps_open(-1, fds[FORMER_BAN_PAGES]), &copy->ban_pages);
}

static int read_counters(const struct state_source *source, struct lb_counters **per_lane,
			 size_t *lanes)
{
	static const struct former_counters shape = {LANE_SIZE, 7936, 192, LIMIT_COUNTERS_SIZE,
						     INTERFACE_COUNTERS_SIZE};

	return old_attachment_read_counters(source, &shape, per_lane, lanes);
}

/* It had no readings, only each label's counters at its last reset. A label that lacks one of its
 * two entries was being added or removed by a command that was killed. */
static int read_usage(const struct state_source *source, struct usage_book *book)
{
	const int labels = former_fds(source)[FORMER_LABELS];
	uint64_t key = 0;
	int error = 0;

	for (size_t seen = 0; seen < LB_LABEL_ENTRIES; seen++) {
		struct label_usage label = {0};
		struct layout2_label old;

		if ((error = bpf_map_get_next_key(labels, seen ? &key : NULL, &key)) < 0)
			break;
		error = bpf_map_lookup_elem(labels, &key, &old)
				?: bpf_map_lookup_elem(source->attachment->maps.fds[MAP_USAGE],
						       &key, &label.counted);
		if (error == -ENOENT || (!error && !key))
			continue;
		if (error)
			break;
		label.key = key;
		label.began = label.ended = old.baseline;
		memcpy(label.label, old.label, strnlen(old.label, sizeof(label.label) - 1));
		memcpy(label.limit, old.limit, strnlen(old.limit, sizeof(label.limit) - 1));
		APPEND(&book->labels, label);
	}
	if (error && error != -ENOENT)
		return fail("cannot read the customers' counters: %s", strerror(-error));
	usage_book_sort(book);
	return 0;
}

static int parents_map(const struct state_source *source)
{
	return former_fds(source)[FORMER_PARENTS];
}

const struct former_layout layout2 = {
	.reader = {copy_stored, read_counters, read_usage, parents_map},
	.maps = {[FORMER_POLICY] = {"lb_policy", 2 * sizeof(struct layout2_policy)},
		 [FORMER_FIRST_PAGES] = {"lb_first_pages", sizeof(struct lb_prefix_page)},
		 [FORMER_PREFIXES] = {"lb_prefixes", sizeof(struct lb_prefix_page)},
		 [FORMER_LIST_PAGES] = {"lb_list_pages", sizeof(union lb_tree_page)},
		 [FORMER_BANS] = {"lb_bans", sizeof(struct layout2_bans)},
		 [FORMER_BAN_PAGES] = {"lb_ban_pages", sizeof(union lb_tree_page)},
		 [FORMER_COUNTERS] = {"lb_lanes", LANE_SIZE},
		 [FORMER_LABELS] = {"lb_labels", sizeof(struct layout2_label)},
		 [FORMER_PARENTS] = {"lb_parents", PARENT_STATE_SIZE}},
};
