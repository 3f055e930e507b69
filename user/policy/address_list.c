#include "policy/address_list.h"

#include "policy/text_file.h"
#include "policy/units.h"
#include "util/error.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#define LONGEST_LIST_NAME 64

int list_name_parse(const char *what, const char *text, char name[LB_LIST_NAME_SIZE])
{
	text += *text == '@';
	if (!*text)
		return refuse("%s: a list needs a name", what);
	TRY(name_check(what, text, "._-", LONGEST_LIST_NAME));
	*stpncpy(name, text, LB_LIST_NAME_SIZE - 1) = '\0';
	return 0;
}

int lists_find(const struct lb_lists *stored, const char *name)
{
	for (int slot = 0; slot < LB_LISTS; slot++)
		if (strncmp(stored->slots[slot].name, name, LB_LIST_NAME_SIZE) == 0)
			return slot;
	return -1;
}

/* A copy's date is written in milliseconds. */
bool lists_outdate(const struct lb_lists *stored, const struct list_load *load)
{
	int slot = lists_find(stored, load->list.name);

	return load->is_copy && slot >= 0 && stored->slots[slot].digest != load->list.digest &&
	       stored->slots[slot].loaded_at / NS_PER_MS > load->list.loaded_at / NS_PER_MS;
}

bool lists_differ(const struct lb_lists *stored, const struct list_load *load)
{
	int slot = lists_find(stored, load->list.name);

	if (slot < 0)
		return load->list.entries;
	/* A copy has fewer entries than its list, where those overlapped. */
	if (load->is_copy)
		return stored->slots[slot].digest != load->list.digest &&
		       !lists_outdate(stored, load);
	return stored->slots[slot].entries != load->list.entries ||
	       stored->slots[slot].digest != load->list.digest;
}

int lists_enter(struct lb_lists *stored, const struct list_load *load)
{
	int slot = lists_find(stored, load->list.name);

	if (slot < 0 && (slot = lists_find(stored, "")) < 0)
		return refuse("an interface holds at most %d lists; unset-list one first",
			      LB_LISTS);
	stored->slots[slot] = load->list.entries ? load->list : (struct lb_list){0};
	return slot;
}

/* Logs of dual-stack servers give IPv4 addresses as ::ffff:192.0.2.1, which no packet has. Whole
 * ranges of those are in lists of IPv6 bogons, and do not mean all of IPv4. */
static bool read_prefix(char *text, bool may_be_mapped, struct prefix *prefix)
{
	const char *written = strsep(&text, "/");
	uint64_t length;

	*prefix = (struct prefix){.family = strchr(written, ':') ? LB_IPV6 : LB_IPV4};
	length = prefix_full_length(prefix->family);
	if (inet_pton(prefix->family == LB_IPV6 ? AF_INET6 : AF_INET, written, &prefix->address) !=
		    1 ||
	    (text && count_parse("length", text, 0, length, &length) < 0))
		return false;
	prefix->length = (uint8_t)length;
	if (length == prefix_full_length(LB_IPV6) && may_be_mapped &&
	    IN6_IS_ADDR_V4MAPPED(&prefix->address))
		*prefix = (struct prefix){.address.words = {prefix->address.words[3]},
					  .length = prefix_full_length(LB_IPV4)};
	return true;
}

/* Ends the text after its first field, and returns what follows a dash behind that, or
 * NULL. With blanks before it, a dash may also begin a remark, which is one unless it looks
 * like an address. */
static char *cut_field(char *text)
{
	char *end = text;

	while (*end && !strchr("#;-", *end) && text_skip_blanks(end) == end)
		end++;

	char *dash = text_skip_blanks(end);
	char *second = *dash == '-' ? text_skip_blanks(dash + 1) : NULL;
	size_t digits = second ? strspn(second, "0123456789abcdefABCDEF") : 0;

	if (second && dash != end && second[digits] != ':' &&
	    (second[digits] != '.' || !isdigit((unsigned char)*second)))
		second = NULL;
	*end = '\0';
	return second;
}

static bool read_entry(struct list_reader *reader, char *field)
{
	char *second = cut_field(field);
	struct prefix first, last;

	if (!read_prefix(field, !second, &first))
		return false;

	struct prefix network = prefix_of(&first.address, first.family, first.length);
	struct address_range range = range_of(&network);

	if (second) {
		cut_field(second);
		if (!read_prefix(second, false, &last) || last.family != first.family ||
		    range_of(&last).last < range.first)
			return false;
		range.last = range_of(&last).last;
	}
	if (memcmp(&network.address, &first.address, sizeof(first.address)) != 0 &&
	    !reader->with_host_bits++)
		reader->first_with_host_bits = prefix_text(&first);
	APPEND(&reader->load->ranges[first.family], range);
	return true;
}

int list_reader_take(struct list_reader *reader, char *line)
{
	char *field = text_skip_blanks(line);
	char shown[61];

	if (!*field || *field == '#' || *field == ';')
		return 0;
	*stpncpy(shown, field, sizeof(shown) - 1) = '\0';
	if (!read_entry(reader, field))
		return refuse(
			"'%s' is not an address, a prefix or a range such as 192.0.2.10-192.0.2.20, so the list was not loaded",
			shown);
	return ++reader->load->list.entries > ADDRESS_ENTRIES_MAX ? refuse(ADDRESS_ENTRIES_REFUSAL)
								  : 0;
}

int list_reader_finish(struct list_reader *reader)
{
	struct list_load *load = reader->load;

	if (!load->list.entries)
		return refuse(
			"there is no entry for the list '%s', as after a failed download, so it was not loaded; `lbctl unset-list` removes a list",
			load->list.name);
	if (reader->with_host_bits)
		complain("warning: the host bits of %s were cleared, as in %s",
			 text_count(reader->with_host_bits, "prefix", "prefixes").text,
			 reader->first_with_host_bits.text);
	load->list.digest = TEXT_HASH_START;
	for (enum lb_family family = 0; family < LB_FAMILIES; family++) {
		struct address_ranges *ranges = &load->ranges[family];

		address_ranges_join(ranges);
		load->list.digest = text_hash(load->list.digest + ranges->count, ranges->items,
					      ranges->count * sizeof(*ranges->items));
	}
	if (!load->is_copy)
		load->list.loaded_at = clock_ns(CLOCK_REALTIME);
	return 0;
}

int list_load_date(struct list_load *load, const char *as_of)
{
	uint64_t date;

	if (!as_of)
		return 0;
	TRY(date_parse("--as-of", as_of, &date));
	load->list.loaded_at = date;
	load->is_copy = true;
	return 0;
}

static int read_file(struct list_reader *reader, const char *path)
{
	AUTO_TEXT_FILE struct text_file text = {0};
	int more;

	TRY(text_file_open(&text, path, "list"));
	while ((more = text_file_next(&text)) > 0)
		if (list_reader_take(reader, text.line) < 0)
			return refuse("%s:%zu: %s", text.name, text.line_number, error_message());
	return more;
}

int list_load_read(const char *name, const char *const *paths, size_t count, struct list_load *load)
{
	struct list_reader reader = {.load = load};

	TRY(list_name_parse("set-list", name, load->list.name));
	for (size_t i = 0; i < count; i++)
		TRY(read_file(&reader, paths[i]));
	return list_reader_finish(&reader);
}

void list_load_free(struct list_load *load)
{
	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		free(load->ranges[family].items);
	*load = (struct list_load){0};
}

struct list_load *list_source_find(const struct list_source *source, const char *name)
{
	for (size_t i = 0; i < source->loads.count; i++)
		if (strcmp(source->loads.items[i].list.name, name) == 0)
			return &source->loads.items[i];
	return NULL;
}

bool list_source_add(struct list_source *source, struct list_load *load)
{
	struct list_load *earlier = list_source_find(source, load->list.name);

	if (earlier) {
		list_load_free(earlier);
		*earlier = *load;
	} else {
		APPEND(&source->loads, *load);
	}
	*load = (struct list_load){0};
	return earlier;
}

void list_source_drop_outdated(struct list_source *source, const struct lb_lists *stored)
{
	size_t kept = 0;

	for (size_t i = 0; i < source->loads.count; i++) {
		struct list_load *load = &source->loads.items[i];

		if (!lists_outdate(stored, load)) {
			source->loads.items[kept++] = *load;
			continue;
		}
		complain(
			"the list '%s' stays as it is, since it was loaded after this copy of it was made; without --as-of, the copy would replace it",
			load->list.name);
		list_load_free(load);
	}
	source->loads.count = kept;
}

int list_source_check(const struct list_source *source)
{
	size_t entries = 0;

	if (source->loads.count > LB_LISTS)
		return refuse(
			"an interface holds at most %d lists; give one set-list several files",
			LB_LISTS);
	for (size_t i = 0; i < source->loads.count; i++)
		entries += source->loads.items[i].list.entries;
	return entries > ADDRESS_ENTRIES_MAX
		       ? refuse(ADDRESS_ENTRIES_REFUSAL ", and these lists have %zu", entries)
		       : 0;
}

void list_source_free(struct list_source *source)
{
	for (size_t i = 0; i < source->loads.count; i++)
		list_load_free(&source->loads.items[i]);
	free(source->loads.items);
	source->loads = (struct list_loads){0};
}

static int compare_overlapping(const void *wanted, const void *listed)
{
	const struct address_range *one = wanted, *other = listed;

	return (one->first > other->last) - (one->last < other->first);
}

enum match_answer list_source_holds(const struct list_source *source, const char *name,
				    const struct prefix *prefix)
{
	const struct list_load *load = source ? list_source_find(source, name) : NULL;

	if (!load)
		return source && source->loaded ? source->loaded_holds(source->loaded, name, prefix)
						: MATCH_MAYBE;

	const struct address_ranges *ranges = &load->ranges[prefix->family];
	struct address_range wanted = range_of(prefix);
	const struct address_range *found = ranges->count
						    ? bsearch(&wanted, ranges->items, ranges->count,
							      sizeof(wanted), compare_overlapping)
						    : NULL;

	if (!found)
		return MATCH_NO;
	return found->first <= wanted.first && wanted.last <= found->last ? MATCH_YES : MATCH_MAYBE;
}
