/* Bans may lie inside each other, and each has its own deadline. The datapath wants one value for
 * an address: the latest deadline of the bans that cover it. Both are in the same boundaries.
 *
 * A ban is a boundary at its first address, with its own deadline and a note of its length and its
 * holder. Where a wider ban or another holder's lasts longer, a boundary without a note follows at
 * the same address, and overrides it.
 * Another boundary without a note marks where the ban ends. An edit reads the bans of a few leaves
 * back from their notes, and works out the boundaries of those leaves afresh. */
#include "compile/addresses/ban_table.h"

#include "util/error.h"

#include <string.h>

#define MOST_NESTED 129
/* Boundaries with one start must fit in a leaf. */
#define MOST_AT_ONE_ADDRESS 160
#define HOLDER_SHIFT 8

_Static_assert(MOST_AT_ONE_ADDRESS < LB_IPV6_BOUNDARIES, "one more overrides them");

/* Adds the remedy to the message of a failure, if damage was its cause. */
static int failed(const struct address_tree *tree)
{
	if (!tree->is_damaged)
		return ERROR_FAILED;
	return error_with_remedy(fail("the stored bans are damaged (%s)", error_message()),
				 "`lbctl unban --all` clears them");
}

static int damaged(struct address_tree *tree, const char *how)
{
	address_tree_damaged(tree, how);
	return failed(tree);
}

static void open_trees(struct ban_table *table, const struct lb_ban_trees *stored,
		       struct page_store pages)
{
	table->count = stored ? stored->count : 0;
	memset(&table->holders, 0, sizeof(table->holders));
	for (size_t number = 1; stored && number < LB_HOLDERS; number++)
		memcpy(table->holders.names[number], stored->holders.names[number],
		       LB_HOLDER_SIZE - 1);
	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		address_tree_open(&table->trees[family], stored ? &stored->trees[family] : NULL,
				  family, pages);
}

int ban_table_open(struct ban_table *table, const struct lb_ban_trees *stored,
		   struct page_store pages)
{
	bool sound = stored->count <= ADDRESS_ENTRIES_MAX && address_trees_are_sound(stored->trees);

	open_trees(table, sound ? stored : NULL, pages);
	return sound ? 0 : damaged(table->trees, "a root is out of order");
}

void ban_table_close(struct ban_table *table)
{
	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		address_tree_close(&table->trees[family]);
}

void ban_table_clear(struct ban_table *table)
{
	ban_table_close(table);
	open_trees(table, NULL, table->trees[0].pages);
}

int ban_table_store(struct ban_table *table, struct lb_ban_trees *stored)
{
	stored->count = table->count;
	stored->holders = table->holders;
	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		TRY(address_tree_store(&table->trees[family], LB_SHELF_BANS,
				       &stored->trees[family]));
	return 0;
}

static int compare_bans(const void *left, const void *right)
{
	const struct ban *one = left, *other = right;

	return prefix_compare(&one->prefix, &other->prefix) ?: one->holder - other->holder;
}

/* Replaces the contents of `bans` with those that begin in the leaves that a span touches, and
 * have some address of `wanted`. */
static int read_bans(struct ban_table *table, enum lb_family family, struct address_range span,
		     struct address_range wanted, struct bans *bans)
{
	struct address_tree *tree = &table->trees[family];
	AUTO_GROWING struct boundaries boundaries = {0};
	const uint128 all = range_of_family(family).last;

	bans->count = 0;
	if (address_tree_read(tree, span, &boundaries) < 0)
		return failed(tree);
	for (size_t i = 0; i < boundaries.count && boundaries.items[i].start <= wanted.last; i++) {
		const struct boundary boundary = boundaries.items[i];
		const uint8_t note = (uint8_t)boundary.value;
		const uint8_t holder = (uint8_t)(boundary.value >> HOLDER_SHIFT);

		if (!note || (boundary.start | (note > 128 ? 0 : all >> (note - 1))) < wanted.first)
			continue;

		struct ban ban = {.prefix = prefix_at(boundary.start, family, note - 1U),
				  .holder = *table->holders.names[holder] ? holder : 0,
				  .deadline = boundary.value & ~LB_BAN_NOTE};

		if (range_of(&ban.prefix).first != boundary.start ||
		    (bans->count && compare_bans(&bans->items[bans->count - 1], &ban) >= 0))
			return damaged(tree, "a ban is out of place");
		APPEND(bans, ban);
	}
	return 0;
}

int ban_table_within(struct ban_table *table, const struct prefix *prefix, uint64_t now,
		     struct bans *found)
{
	AUTO_GROWING struct bans near = {0};

	TRY(read_bans(table, prefix->family, range_of(prefix), range_of(prefix), &near));
	for (size_t i = 0; i < near.count; i++)
		if (near.items[i].deadline > now && prefix_covers(prefix, &near.items[i].prefix))
			APPEND(found, near.items[i]);
	return 0;
}

int ban_table_list(struct ban_table *table, uint64_t now, struct bans *found)
{
	TRY(ban_table_within(table, &(struct prefix){.family = LB_IPV4}, now, found));
	return ban_table_within(table, &(struct prefix){.family = LB_IPV6}, now, found);
}

/* A ban that covers the prefix begins where one of its shorter prefixes does. */
int ban_table_covering(struct ban_table *table, const struct prefix *prefix, uint64_t now,
		       struct bans *found)
{
	struct address_tree *tree = &table->trees[prefix->family];
	AUTO_GROWING struct bans near = {0};
	struct address_range leaf = {0};

	for (unsigned length = 0; length <= prefix->length; length++) {
		struct prefix wider = prefix_of(&prefix->address, prefix->family, length);
		uint128 start = range_of(&wider).first;

		if (length && start <= leaf.last)
			continue;
		leaf = (struct address_range){start, start};
		if (address_tree_widen(tree, 0, &leaf) < 0)
			return failed(tree);
		TRY(read_bans(table, prefix->family, leaf, range_of(prefix), &near));
		for (size_t i = 0; i < near.count; i++)
			if (near.items[i].deadline > now &&
			    prefix_covers(&near.items[i].prefix, prefix))
				APPEND(found, near.items[i]);
	}
	return 0;
}

/* Turns bans, taken in order, into the boundaries of one span. */
struct layout {
	struct address_range span;
	struct boundaries boundaries;
	struct open_ban {
		uint128 last;
		uint64_t deadline; /* the latest of its own and those of the bans around it */
	} open[MOST_NESTED];
	size_t open_count;
};

static uint64_t deadline_in_force(const struct layout *layout)
{
	return layout->open_count ? layout->open[layout->open_count - 1].deadline : 0;
}

static void add_boundary(struct layout *layout, uint128 start, uint64_t value)
{
	struct boundaries *all = &layout->boundaries;

	if (all->count && all->items[all->count - 1].start == start &&
	    !(all->items[all->count - 1].value & LB_BAN_NOTE))
		all->count--;
	if (!all->count || (value & LB_BAN_NOTE) ||
	    (all->items[all->count - 1].value & ~LB_BAN_NOTE) != value)
		APPEND(all, (struct boundary){start, value});
}

static void close_bans_before(struct layout *layout, uint128 address)
{
	while (layout->open_count && layout->open[layout->open_count - 1].last < address) {
		uint128 end = layout->open[--layout->open_count].last + 1;

		add_boundary(layout, end, deadline_in_force(layout));
	}
}

static void open_ban(struct layout *layout, const struct ban *ban)
{
	struct address_range range = range_of(&ban->prefix);

	close_bans_before(layout, range.first);

	uint64_t deadline = MAX(ban->deadline, deadline_in_force(layout));

	/* Bans that end together take one place, however many holders there are. */
	if (layout->open_count && layout->open[layout->open_count - 1].last == range.last)
		layout->open_count--;
	layout->open[layout->open_count++] = (struct open_ban){range.last, deadline};
	if (range.first >= layout->span.first)
		add_boundary(layout, range.first,
			     ban->deadline | (uint64_t)ban->holder << HOLDER_SHIFT |
				     (ban->prefix.length + 1U));
	add_boundary(layout, MAX(range.first, layout->span.first), deadline);
}

/* Opens the bans that begin before the span and reach into it. */
static int begin_layout(struct ban_table *table, enum lb_family family, uint64_t now,
			struct layout *layout)
{
	struct prefix first = prefix_at(layout->span.first, family, prefix_full_length(family));
	AUTO_GROWING struct bans outer = {0};

	add_boundary(layout, layout->span.first, 0);
	TRY(ban_table_covering(table, &first, now, &outer));
	for (size_t i = 0; i < outer.count; i++)
		if (range_of(&outer.items[i].prefix).first < layout->span.first)
			open_ban(layout, &outer.items[i]);
	return 0;
}

static void layout_free(struct layout *layout)
{
	free(layout->boundaries.items);
}

static int check_crowding(const struct boundaries *all, enum lb_family family)
{
	for (size_t i = MOST_AT_ONE_ADDRESS; i < all->count; i++) {
		const struct boundary *last = &all->items[i];

		if (last->value & LB_BAN_NOTE && last[-MOST_AT_ONE_ADDRESS].start == last->start)
			return refuse(
				"at most %d bans can begin at one address, and %s would have more",
				MOST_AT_ONE_ADDRESS,
				address_range_text((struct address_range){last->start, last->start},
						   family)
					.text);
	}
	return 0;
}

/* The span is one of whole leaves, and the edits, which are in order, all lie within it. */
static int rewrite(struct ban_table *table, enum lb_family family, struct address_range span,
		   struct ban *edits, size_t edit_count, uint64_t now)
{
	CLEANUP(layout_free) struct layout layout = {.span = span};
	AUTO_GROWING struct bans old = {0};

	TRY(read_bans(table, family, span, span, &old));
	TRY(begin_layout(table, family, now, &layout));
	table->count -= MIN(table->count, old.count);
	for (size_t kept = 0, edited = 0; kept < old.count || edited < edit_count;) {
		int order = kept == old.count	   ? 1
			    : edited == edit_count ? -1
						   : compare_bans(&old.items[kept], &edits[edited]);

		if (order == 0 && old.items[kept].deadline > now)
			edits[edited].former = old.items[kept].deadline;

		struct ban ban = order < 0 ? old.items[kept] : edits[edited++];

		kept += order <= 0;
		ban.deadline &= ~LB_BAN_NOTE;
		if (ban.deadline > now) {
			open_ban(&layout, &ban);
			table->count++;
		}
	}
	close_bans_before(&layout, span.last);
	TRY(check_crowding(&layout.boundaries, family));
	address_tree_replace(&table->trees[family], span, &layout.boundaries);
	return 0;
}

/* A leaf on either side is rewritten too, which keeps leaves from ending up nearly empty. */
static int span_around(struct ban_table *table, const struct ban *edit, struct address_range *span)
{
	struct address_tree *tree = &table->trees[edit->prefix.family];

	*span = range_of(&edit->prefix);
	return address_tree_widen(tree, 1, span) < 0 ? failed(tree) : 0;
}

int ban_table_edit(struct ban_table *table, struct bans *edits, uint64_t now)
{
	SORT_DISTINCT(edits, compare_bans);
	for (size_t first = 0, end; first < edits->count; first = end) {
		enum lb_family family = edits->items[first].prefix.family;
		struct address_range span, next;

		TRY(span_around(table, &edits->items[first], &span));
		for (end = first + 1;
		     end < edits->count && edits->items[end].prefix.family == family; end++) {
			TRY(span_around(table, &edits->items[end], &next));
			if (next.first > span.last)
				break;
			span.last = MAX(span.last, next.last);
		}
		TRY(rewrite(table, family, span, &edits->items[first], end - first, now));
	}
	return 0;
}

int ban_table_check_room(struct ban_table *table, size_t listed, uint64_t now)
{
	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		if (table->count + listed > ADDRESS_ENTRIES_MAX)
			TRY(rewrite(table, family, range_of_family(family), NULL, 0, now));
	if (table->count + listed > ADDRESS_ENTRIES_MAX)
		return refuse(ADDRESS_ENTRIES_REFUSAL ", and this would make %zu",
			      table->count + listed);
	return 0;
}

int holder_check(const char *name)
{
	if (strlen(name) >= LB_HOLDER_SIZE)
		return refuse("--by: '%.20s...' is too long; use at most %d bytes", name,
			      LB_HOLDER_SIZE - 1);
	return 0;
}

static int holders_find(const struct lb_holders *holders, const char *name)
{
	for (int number = 0; number < LB_HOLDERS; number++)
		if (strcmp(holders->names[number], name) == 0)
			return number;
	return -1;
}

/* The bans that have lapsed go first, since they still have their holders' numbers. */
static int forget_idle_holders(struct ban_table *table, uint64_t now)
{
	AUTO_GROWING struct bans all = {0};
	bool holds_some[LB_HOLDERS] = {false};

	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		TRY(rewrite(table, family, range_of_family(family), NULL, 0, now));
	TRY(ban_table_list(table, now, &all));
	for (size_t i = 0; i < all.count; i++)
		holds_some[all.items[i].holder] = true;
	for (size_t number = 0; number < LB_HOLDERS; number++)
		if (!holds_some[number])
			memset(table->holders.names[number], 0, LB_HOLDER_SIZE);
	return 0;
}

static int find_free_number(const struct lb_holders *holders)
{
	for (int number = 1; number < LB_HOLDERS; number++)
		if (!*holders->names[number])
			return number;
	return -1;
}

int ban_table_enter_holder(struct ban_table *table, const char *name, uint64_t now)
{
	int number = holders_find(&table->holders, name);

	if (number >= 0)
		return number;
	if (find_free_number(&table->holders) < 0)
		TRY(forget_idle_holders(table, now));
	number = find_free_number(&table->holders);
	if (number < 0)
		return refuse(
			"the bans of an interface have at most %d holders; use fewer names for --by",
			LB_HOLDERS - 1);
	*stpncpy(table->holders.names[number], name, LB_HOLDER_SIZE - 1) = '\0';
	return number;
}
