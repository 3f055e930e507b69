/* Seeded bans and unbans: the table, and the datapath's search in it, against a plain list. */
#include "bpf/feature/manual_ban.h"
#include "compile/addresses/ban_table.h"
#include "compile/host.h"
#include "datapath.h"

static struct host host;
static struct bans model;

static int begin(void **state)
{
	seed_with(14);
	host = (struct host){.now = START, .pages = page_memory_new()};
	model.count = 0;
	return 0;
}

static int end(void **state)
{
	page_memory_free(&host.pages);
	free(model.items);
	model = (struct bans){0};
	return 0;
}

/* Close together, so that bans nest and touch, and at both ends of the family's addresses. */
static struct prefix any_prefix(enum lb_family family, unsigned host_bits)
{
	uint128 number = below(1 << 14);

	if (family == LB_IPV6 && one_in(2))
		number <<= 58;
	if (one_in(2))
		number = range_of_family(family).last - number;
	return prefix_at(number, family,
			 prefix_full_length(family) - MIN(host_bits, prefix_full_length(family)));
}

static void edit(struct bans *edits)
{
	const struct lb_ban_trees before = *host.bans.buffers;
	CLEANUP(ban_table_close) struct ban_table table;

	assert_int_equal(ban_table_open(&table, host.bans.buffers, host.pages), 0);
	assert_int_equal(ban_table_enter_holder(&table, "one", host.now), 1);
	assert_int_equal(ban_table_enter_holder(&table, "two", host.now), 2);
	assert_int_equal(ban_table_edit(&table, edits, host.now), 0);
	assert_int_equal(ban_table_store(&table, host.bans.buffers), 0);
	assert_int_equal(address_trees_free_pages(host.pages, LB_SHELF_BANS, before.trees,
						  host.bans.buffers->trees),
			 0);
}

static void edit_model(const struct ban *edit)
{
	uint64_t former = 0;

	for (size_t i = 0; i < model.count; i++)
		if (prefix_compare(&model.items[i].prefix, &edit->prefix) == 0 &&
		    model.items[i].holder == edit->holder) {
			former = model.items[i].deadline;
			model.items[i] = model.items[--model.count];
		}
	assert_int_equal(edit->former, former > host.now ? former : 0);
	APPEND(&model, *edit);
}

static uint64_t deadline_in_datapath(const struct prefix *address)
{
	const struct lb_packet packet = {
		.key = {.src = address->address, .family = address->family}};

	return manual_ban_deadline(&host, &packet);
}

static void check_address(struct ban_table *table, const struct prefix *address)
{
	AUTO_GROWING struct bans found = {0};
	uint64_t latest = host.now;
	size_t covering = 0;

	for (size_t i = 0; i < model.count; i++)
		if (model.items[i].deadline > host.now &&
		    prefix_covers(&model.items[i].prefix, address)) {
			latest = MAX(latest, model.items[i].deadline);
			covering++;
		}
	CHECK(MAX(deadline_in_datapath(address), host.now) == latest, "%s",
	      prefix_text(address).text);
	assert_int_equal(ban_table_covering(table, address, host.now, &found), 0);
	assert_int_equal(found.count, covering);
}

static void check_table(void)
{
	CLEANUP(ban_table_close) struct ban_table table;
	AUTO_GROWING struct bans listed = {0};
	size_t in_force = 0;

	assert_int_equal(ban_table_open(&table, host.bans.buffers, host.pages), 0);
	assert_int_equal(ban_table_list(&table, host.now, &listed), 0);
	for (size_t i = 0; i < model.count; i++)
		in_force += model.items[i].deadline > host.now;
	assert_int_equal(listed.count, in_force);
	for (int probe = 0; probe < 12; probe++) {
		const struct prefix *near = &model.items[below(model.count)].prefix;
		struct address_range range = range_of(near);
		uint128 edges[] = {range.first - 1, range.first, range.last, range.last + 1};
		struct prefix address = prefix_at(edges[probe % 4], near->family, 128);

		check_address(&table, &address);
	}
}

static void the_datapath_sees_the_latest_deadline_that_covers_an_address(void **state)
{
	for (int round = 0; round < 120; round++) {
		AUTO_GROWING struct bans edits = {0};
		uint64_t deadline =
			PICK(0, LB_BAN_FOREVER, (host.now + below(60 * SECOND)) & ~LB_BAN_NOTE);

		for (size_t count = PICK(1, 1, 5, 60); count; count--) {
			struct prefix prefix =
				model.count && one_in(4)
					? model.items[below(model.count)].prefix
					: any_prefix(below(2), one_in(50) ? below(129) : below(5));

			APPEND(&edits, (struct ban){.prefix = prefix,
						    .holder = (uint8_t)below(3),
						    .deadline = deadline});
		}
		edit(&edits);
		for (size_t i = 0; i < edits.count; i++)
			edit_model(&edits.items[i]);
		host.now += below(SECOND);
		check_table();
	}
	assert_true(host.bans.buffers->trees[LB_IPV4].depth &&
		    host.bans.buffers->trees[LB_IPV6].depth);
}

static void ban_every_other_address(enum lb_family family, uint32_t count, uint64_t deadline)
{
	AUTO_GROWING struct bans edits = {0};

	for (uint32_t i = 0; i < count; i++)
		APPEND(&edits,
		       (struct ban){.prefix = prefix_at(2 * i, family, 128), .deadline = deadline});
	edit(&edits);
}

static void one_more_ban_in_a_deep_tree_writes_few_pages(void **state)
{
	for (enum lb_family family = 0; family < LB_FAMILIES; family++) {
		struct ban odd = {.prefix = prefix_at(30001, family, 128),
				  .deadline = LB_BAN_FOREVER};

		ban_every_other_address(family, 60000, LB_BAN_FOREVER);
		assert_int_equal(host.bans.buffers->trees[family].depth, 2);

		size_t before = host.pages.memory->blocks.count;

		edit(&(struct bans){&odd, 1, 1});
		assert_in_range(host.pages.memory->blocks.count - before, 1, 10);
		for (uint32_t number = 0; number < 120010; number++) {
			struct prefix address = prefix_at(number, family, 128);

			assert_int_equal(deadline_in_datapath(&address) != 0,
					 number == 30001 || (number % 2 == 0 && number < 120000));
		}
	}
}

static void lapsed_bans_give_up_their_room(void **state)
{
	CLEANUP(ban_table_close) struct ban_table table;

	ban_every_other_address(LB_IPV4, 1000, START + SECOND);
	assert_int_equal(ban_table_open(&table, host.bans.buffers, host.pages), 0);
	assert_int_equal(ban_table_check_room(&table, ADDRESS_ENTRIES_MAX - 1000, START), 0);
	assert_int_equal(ban_table_check_room(&table, ADDRESS_ENTRIES_MAX - 999, START),
			 ERROR_INPUT);
	assert_int_equal(ban_table_check_room(&table, ADDRESS_ENTRIES_MAX, START + SECOND), 0);
}

static int ban_by(struct ban_table *table, int nth, uint32_t address, uint64_t now)
{
	int holder = ban_table_enter_holder(table, phrase_of("jail%d", nth).text, now);
	struct ban ban = {.prefix = prefix_at(address, LB_IPV6, 128),
			  .holder = (uint8_t)holder,
			  .deadline = now + (nth ? SECOND : 9 * SECOND)};

	TRY(holder);
	return ban_table_edit(table, &(struct bans){&ban, 1, 1}, now);
}

static void holders_are_limited_and_those_without_a_ban_make_room(void **state)
{
	CLEANUP(ban_table_close) struct ban_table table;
	AUTO_GROWING struct bans left = {0};

	assert_int_equal(ban_table_open(&table, host.bans.buffers, host.pages), 0);
	for (int nth = 0; nth < 255; nth++)
		assert_int_equal(ban_by(&table, nth, nth < 160 ? 7 : 9, START), 0);
	assert_int_equal(ban_by(&table, 254, 7, START), ERROR_INPUT);
	assert_int_equal(ban_by(&table, 255, 9, START), ERROR_INPUT);
	assert_int_equal(ban_by(&table, 255, 9, START + 2 * SECOND), 0);
	assert_int_equal(ban_table_list(&table, START, &left), 0);
	assert_int_equal(left.count, 2);
	assert_string_equal(table.holders.names[left.items[0].holder], "jail0");
	assert_string_equal(table.holders.names[left.items[1].holder], "jail255");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			the_datapath_sees_the_latest_deadline_that_covers_an_address, begin, end),
		cmocka_unit_test_setup_teardown(one_more_ban_in_a_deep_tree_writes_few_pages, begin,
						end),
		cmocka_unit_test_setup_teardown(
			holders_are_limited_and_those_without_a_ban_make_room, begin, end),
		cmocka_unit_test_setup_teardown(lapsed_bans_give_up_their_room, begin, end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
