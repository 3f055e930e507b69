#include "policy/prefixes/prefix_pages.h"

#include "bpf/feature/prefix_hash.h"
#include "policy/value/prefix.h"
#include "util/error.h"

#include <string.h>

/* A page holds 63 entries. At this average, one overflows about once in a hundred million, or once
 * in thirty thousand if all entries come in pairs. */
#define ENTRIES_PER_PAGE_AIM 28
#define REBUILD_TRIES 16

static struct prefix_table *table_with_pages(uint32_t page_count, uint64_t seed)
{
	struct prefix_table *table = allocate(1, sizeof(*table));

	table->seed = seed;
	table->page_count = page_count;
	table->pages = allocate(page_count, sizeof(*table->pages));
	return table;
}

struct prefix_table *prefix_table_new(void)
{
	return table_with_pages(0, 0);
}

int prefix_table_damaged(void)
{
	return error_with_remedy(fail("the stored prefixes are damaged"),
				 "replace the policy with `lbctl apply FILE`");
}

static size_t entries_of(const struct lb_prefix_census *census)
{
	return prefix_census_count(census) + census->further_parts;
}

int prefix_table_open(const struct lb_policy *image, struct page_store store,
		      struct prefix_table **opened)
{
	size_t count = 0, labels = 0;

	for (size_t section = 0; section < LB_SECTIONS; section++) {
		count += entries_of(&image->catalog.census[section]);
		labels += image->catalog.census[section].labels;
	}
	if (image->prefixes.pages > LB_PREFIX_PAGES || count > PREFIX_TABLE_MAX || labels > count)
		return prefix_table_damaged();

	struct prefix_table *table = table_with_pages(image->prefixes.pages, image->prefixes.seed);

	table->stored = image->prefixes;
	table->store = store;
	table->is_stored = true;
	table->count = count;
	table->labels = labels;
	memcpy(table->census, image->catalog.census, sizeof(table->census));
	memcpy(table->digests, image->catalog.prefix_digests, sizeof(table->digests));
	*opened = table;
	return 0;
}

static void free_pages(struct prefix_table *table)
{
	for (uint32_t i = 0; i < table->page_count; i++)
		free(table->pages[i].page);
	free(table->pages);
}

void prefix_table_free(struct prefix_table *table)
{
	if (table)
		free_pages(table);
	free(table);
}

int prefix_pages_need(struct prefix_table *table, uint32_t number, struct lb_prefix_page **page)
{
	struct page_slot *slot = &table->pages[number];

	if (!slot->page) {
		AUTO_FREE struct lb_prefix_page *fetched = allocate(1, sizeof(*fetched));
		uint32_t key = prefix_page_key(&table->stored, number);
		int found = table->is_stored ? page_store_read(table->store, key, fetched) : 1;

		if (found <= 0)
			return found ?: prefix_table_damaged();
		for (size_t i = 0; i < LB_PREFIXES_PER_PAGE; i++)
			if (!prefix_entry_is_sound(&fetched->entries[i]))
				return prefix_table_damaged();
		slot->page = TAKE(fetched);
	}
	*page = slot->page;
	return 0;
}

/* The section is left out, since a limit may get another each time that a policy is read. */
static uint64_t digest_of(struct lb_prefix entry)
{
	uint64_t words[sizeof(entry) / sizeof(uint64_t)], digest = 0;

	if (entry.id.used == LB_PART_LABEL_USES)
		return 0;
	entry.id.section = 0;
	memcpy(words, &entry, sizeof(words));
	for (size_t i = 0; i < COUNT_OF(words); i++)
		digest = bits_stir(digest + words[i] + LB_GOLDEN);
	return digest;
}

/* The digests are summed afresh, since earlier layouts have none. */
int prefix_pages_fetch_all(struct prefix_table *table)
{
	struct lb_prefix_page *page;

	memset(table->digests, 0, sizeof(table->digests));
	for (uint32_t number = 0; number < table->page_count; number++) {
		TRY(prefix_pages_need(table, number, &page));
		for (size_t i = 0; i < LB_PREFIXES_PER_PAGE; i++)
			if (page->entries[i].id.whole)
				table->digests[page->entries[i].id.section] +=
					digest_of(page->entries[i]);
	}
	table->is_stored = false;
	return 0;
}

/* Where an entry is, or else the free place where it would go, or else `entry` is NULL. */
struct place {
	uint32_t page;
	struct lb_prefix *entry;
};

/* Entries are made from zeros, so the bytes that a part of the union leaves over are equal too. */
static bool same_entry(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(struct lb_prefix)) == 0;
}

static int locate(struct prefix_table *table, const union lb_address *network,
		  union lb_prefix_id id, struct place *place)
{
	uint64_t hash = prefix_hash(table->seed, network, id);
	struct lb_prefix_page *page;

	*place = (struct place){.page = prefix_page_of(hash, table->page_count)};
	if (!table->page_count)
		return 0;
	TRY(prefix_pages_need(table, place->page, &page));
	for (uint32_t i = 0; i < LB_PREFIXES_PER_PAGE && !place->entry; i++) {
		struct lb_prefix *entry =
			&page->entries[(prefix_home_of(hash) + i) % LB_PREFIXES_PER_PAGE];

		if (!entry->id.whole || prefix_is(entry, network, id))
			place->entry = entry;
	}
	return 0;
}

static bool place_is_taken(const struct place *place)
{
	return place->entry && place->entry->id.whole;
}

static void count_entry(struct prefix_table *table, const struct lb_prefix *entry, bool added)
{
	table->touched[entry->id.section] = true;
	*(entry->id.used == LB_PART_LABEL_USES ? &table->labels : &table->count) +=
		added ? 1 : SIZE_MAX;
	table->digests[entry->id.section] += added ? digest_of(*entry) : -digest_of(*entry);
	prefix_census_note(&table->census[entry->id.section], entry, added);
}

int prefix_pages_next(struct prefix_table *table, size_t *cursor, const struct lb_prefix **entry)
{
	while (*cursor / LB_PREFIXES_PER_PAGE < table->page_count) {
		struct lb_prefix_page *page;

		TRY(prefix_pages_need(table, (uint32_t)(*cursor / LB_PREFIXES_PER_PAGE), &page));
		*entry = &page->entries[(*cursor)++ % LB_PREFIXES_PER_PAGE];
		if ((*entry)->id.whole)
			return 1;
	}
	return 0;
}

/* Returns 0 if a page of the new table overflows. */
static int copy_entries(struct prefix_table *from, struct prefix_table *to, int but_section)
{
	const struct lb_prefix *entry;
	int more;

	for (size_t cursor = 0; (more = prefix_pages_next(from, &cursor, &entry)) > 0;) {
		struct place place;

		if (entry->id.section == but_section)
			continue;
		TRY(locate(to, &entry->address, entry->id, &place));
		if (!place.entry)
			return 0;
		*place.entry = *entry;
	}
	return more ?: 1;
}

/* An entry and its extras share a page, which makes pages fill unevenly. So if a table of the
 * largest size still overflows, LB_SEED_IS_CROWDED lets them go to different pages. */
static uint64_t next_seed(uint64_t seed, uint32_t page_count)
{
	seed = bits_stir(seed + LB_GOLDEN) & ~LB_SEED_IS_CROWDED;
	return page_count == LB_PREFIX_PAGES ? seed | LB_SEED_IS_CROWDED : seed;
}

/* Moves every entry but one section's into new pages, with room for `capacity` entries. */
static int rebuild(struct prefix_table *table, size_t capacity, int but_section)
{
	uint32_t page_count =
		(uint32_t)MIN(howmany(capacity, ENTRIES_PER_PAGE_AIM), LB_PREFIX_PAGES);
	uint64_t seed = table->seed;

	for (int tries = 0; tries < REBUILD_TRIES; tries++, seed = next_seed(seed, page_count)) {
		struct prefix_table *fresh = table_with_pages(page_count, seed);
		int fitted = copy_entries(table, fresh, but_section);

		if (fitted > 0) {
			free_pages(table);
			table->pages = fresh->pages;
			table->page_count = page_count;
			table->seed = seed;
			table->is_stored = false;
			free(fresh);
			return 0;
		}
		prefix_table_free(fresh);
		TRY(fitted);
	}
	return prefix_table_damaged();
}

int prefix_pages_find(struct prefix_table *table, const union lb_address *network,
		      union lb_prefix_id id, const struct lb_prefix **entry)
{
	struct place place;

	TRY(locate(table, network, id, &place));
	*entry = place_is_taken(&place) ? place.entry : NULL;
	return 0;
}

/* A table that is being filled grows ahead of need. A live one is rebuilt, which is slow, only when
 * a page overflows. */
static bool wants_to_grow(const struct prefix_table *table)
{
	return !table->is_stored && table->page_count < LB_PREFIX_PAGES &&
	       table->count + table->labels >= (size_t)table->page_count * ENTRIES_PER_PAGE_AIM;
}

int prefix_pages_put(struct prefix_table *table, struct lb_prefix entry)
{
	struct place place;

	TRY(locate(table, &entry.address, entry.id, &place));
	if (!place_is_taken(&place) && entry.id.used != LB_PART_LABEL_USES &&
	    table->count >= PREFIX_TABLE_MAX)
		return refuse(
			"an interface holds at most 1,000,000 prefixes; one with a parent, a label or an expiry counts as 2 to 4");
	for (int tries = 0; !place.entry || (!place.entry->id.whole && wants_to_grow(table));) {
		if (tries++ == REBUILD_TRIES)
			return prefix_table_damaged();
		table->seed += !place.entry;
		TRY(rebuild(table, (table->count + table->labels) * 3 / 2 + 1, -1));
		TRY(locate(table, &entry.address, entry.id, &place));
	}
	if (same_entry(place.entry, &entry))
		return 0;
	if (place.entry->id.whole)
		count_entry(table, place.entry, false);
	*place.entry = entry;
	table->pages[place.page].changed = true;
	count_entry(table, &entry, true);
	return 0;
}

int prefix_pages_remove(struct prefix_table *table, const union lb_address *network,
			union lb_prefix_id id)
{
	struct place place;

	TRY(locate(table, network, id, &place));
	if (!place_is_taken(&place))
		return 0;
	count_entry(table, place.entry, false);
	place.entry->id.whole = 0;

	/* A search ends at the first free place, and would now miss the entries behind this one. So
	 * the page is filled afresh. */
	struct page_slot *slot = &table->pages[place.page];
	struct lb_prefix_page before = *slot->page;

	memset(slot->page, 0, sizeof(before));
	slot->changed = true;
	for (size_t i = 0; i < LB_PREFIXES_PER_PAGE; i++) {
		const struct lb_prefix *entry = &before.entries[i];

		if (!entry->id.whole)
			continue;
		TRY(locate(table, &entry->address, entry->id, &place));
		if (!place.entry)
			return prefix_table_damaged();
		*place.entry = *entry;
	}
	return 1;
}

int prefix_table_remove_section(struct prefix_table *table, uint8_t section)
{
	size_t count = entries_of(&table->census[section]);

	if (count > table->count)
		return prefix_table_damaged();
	if (count) {
		size_t labels = table->labels - table->census[section].labels;

		TRY(rebuild(table, table->count - count + labels, section));
		table->count -= count;
		table->labels = labels;
		table->touched[section] = true;
	}
	table->census[section] = (struct lb_prefix_census){0};
	table->digests[section] = 0;
	return 0;
}

uint32_t prefix_pages_place(const struct prefix_table *table, const union lb_address *network,
			    union lb_prefix_id id)
{
	return prefix_page_of(prefix_hash(table->seed, network, id), table->page_count);
}

int prefix_table_same(struct prefix_table *table, struct prefix_table *stored,
		      const uint8_t stored_sections[LB_SECTIONS])
{
	const struct lb_prefix *entry;
	int more;

	if (table->is_stored)
		return !memchr(table->touched, true, sizeof(table->touched));
	if (table->count != stored->count)
		return 0;
	for (size_t cursor = 0; (more = prefix_pages_next(table, &cursor, &entry)) > 0;) {
		struct lb_prefix wanted = *entry;
		struct place place;

		/* A label's own entry is not compared. It follows from the others, and the pages
		 * that it names may differ between equal tables. */
		if (entry->id.used == LB_PART_LABEL_USES)
			continue;
		wanted.id.section = stored_sections[entry->id.section];
		TRY(locate(stored, &wanted.address, wanted.id, &place));
		if (!place.entry || !same_entry(place.entry, &wanted))
			return 0;
	}
	return more ?: 1;
}
