/* The prefix table against a plain array, and as the datapath then reads it. */
#include "compile/image.h"
#include "datapath.h"
#include "pages/page_memory.h"
#include "policy/prefixes/prefix_pages.h"
#include "policy/value/prefix.h"

#define CANDIDATES 6000
#define LABELS 500 /* in a section */

static struct prefix_rule rules[CANDIDATES];
static bool present[CANDIDATES];
static int (*write_page)(struct page_store store, uint32_t key, const void *page, bool may_replace);

static int write_under_spare_key(struct page_store store, uint32_t key, const void *page,
				 bool may_replace)
{
	return write_page(store, key, page, false);
}

static size_t count_pages(struct page_store pages)
{
	AUTO_GROWING struct page_keys keys = {0};

	assert_int_equal(pages.medium->list(pages, &keys), 0);
	return keys.count;
}

/* Distinct, though many differ only in section, family or length. */
static void make_candidates(void)
{
	for (uint32_t i = 0; i < CANDIDATES; i++) {
		union lb_address address = {.words = {htonl(i / 12 << 12)}};

		rules[i] = (struct prefix_rule){
			.prefix = prefix_of(&address, i % 2, i / 2 % 2 ? 20 : 32),
			.section = (uint8_t)(i / 4 % 3 * 31),
			.rate.kind = RATE_PACKETS,
		};
	}
}

static void edit(struct prefix_table *table, size_t i, bool adding)
{
	if (adding) {
		rules[i].rate.amount = (1 + below(1000)) * RATE_ONE_PER_SECOND;
		rules[i].label_key =
			one_in(2) ? 0 : (uint64_t)rules[i].section * LABELS + 1 + below(LABELS);
		assert_int_equal(prefix_table_put(table, &rules[i]), 0);
	} else {
		assert_int_equal(prefix_table_remove(table, rules[i].section, &rules[i].prefix),
				 present[i]);
	}
	present[i] = adding;
}

static void compare(struct prefix_table *table)
{
	AUTO_FREE struct prefix_rule *listed = NULL;
	size_t by_section[LB_SECTIONS] = {}, expected = 0, count;
	AUTO_GROWING struct keys GROWING(uint64_t) labels = {0};

	for (size_t i = 0; i < CANDIDATES; i++) {
		struct prefix_rule found;

		assert_int_equal(
			prefix_table_get(table, rules[i].section, &rules[i].prefix, &found),
			present[i]);
		if (present[i])
			assert_int_equal(found.rate.amount, rules[i].rate.amount);
		by_section[rules[i].section] += present[i];
		expected += present[i];
		if (present[i] && rules[i].label_key)
			APPEND(&labels, rules[i].label_key);
	}
	SORT_DISTINCT(&labels, compare_uint64);
	assert_int_equal(prefix_table_count_labels(table), labels.count);
	for (int section = 0; section < LB_SECTIONS; section++)
		assert_int_equal(prefix_census_count(prefix_table_census(table, section)),
				 by_section[section]);
	assert_int_equal(prefix_table_list(table, &listed, &count), 0);
	assert_int_equal(count, expected);
}

static void edits_survive_being_stored_and_opened_again(void **state)
{
	AUTO_FREE struct lb_policy *live = image_new();
	AUTO_PAGE_STORE struct page_store pages = page_memory_new();
	struct prefix_table *table = prefix_table_new();

	seed_with(1);
	make_candidates();
	for (unsigned round = 0; round < 60; round++) {
		struct lb_policy *next = image_new();
		bool growing = round / 15 % 2 == 0;

		for (uint64_t edits = PICK(1, 10, 2000); edits; edits--)
			edit(table, below(CANDIDATES), one_in(10) ? !growing : growing);
		if (one_in(12)) {
			assert_true(prefix_table_remove_section(table, 31) >= 0);
			for (size_t i = 0; i < CANDIDATES; i++)
				present[i] &= rules[i].section != 31;
		}

		/* With this, a page that is written over while it is in use fails the test. */
		struct page_medium strict = *pages.medium;
		struct page_store spare_keys_only = {&strict, .memory = pages.memory};

		write_page = strict.write;
		strict.write = write_under_spare_key;
		assert_int_equal(prefix_table_store(table, &live->prefixes, next, spare_keys_only),
				 0);
		assert_int_equal(prefix_index_free_pages(pages, one_in(2) ? &live->prefixes : NULL,
							 &next->prefixes),
				 0);
		assert_int_equal(count_pages(pages), next->prefixes.pages);
		prefix_table_free(table);
		free(live);
		live = next;
		assert_int_equal(prefix_table_open(live, pages, &table), 0);
		if (one_in(2))
			compare(table);
	}
	compare(table);
	prefix_table_free(table);
}

#define NETWORKS 3000

static void the_longest_prefix_wins(void **state)
{
	static struct {
		uint32_t base;
		unsigned length;
		bool blocked;
	} networks[NETWORKS];
	AUTO_ENGINE struct engine *engine = engine_with("# nothing");
	AUTO_FREE char *text = NULL;
	size_t size, count = 0;
	FILE *out = open_memstream(&text, &size);

	seed_with(2);
	fputs("set-rate src 1/s\n", out);
	for (; count < NETWORKS; count++) {
		unsigned length = count ? 14 + (unsigned)below(19) : 0;
		uint32_t base =
			count ? (0xc6120000 + (uint32_t)below(1 << 18)) & -1U << (32 - length) : 0;
		bool blocked = (base >> 4) % 3 == length % 3;

		networks[count] = (__typeof__(networks[0])){base, length, blocked};
		fprintf(out, "set-rate src %s --for %s/%u\n", blocked ? "0/s" : "unlimited",
			inet_ntoa((struct in_addr){htonl(base)}), length);
	}
	fclose(out);
	load_text(engine, START, text);

	for (unsigned round = 0; round < 5000; round++) {
		uint32_t source = PICK_FROM(networks).base ^ (uint32_t)below(1U << below(20));
		size_t best = 0;

		for (size_t i = 1; i < NETWORKS; i++)
			if ((source ^ networks[i].base) >> (32 - networks[i].length) == 0 &&
			    networks[i].length > networks[best].length)
				best = i;
		assert_int_equal(offer(engine, source, 11, START), networks[best].blocked ? 0 : 11);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(edits_survive_being_stored_and_opened_again),
		cmocka_unit_test(the_longest_prefix_wins),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
