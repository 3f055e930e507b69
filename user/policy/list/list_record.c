#include "policy/list/list_record.h"

#include "util/error.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"
#define EN_DASH "\xe2\x80\x93"
#define FIRST_MULTICAST 0xe0000000
#define SHORTEST_USUAL_LENGTH 8
#define PAIRS_REFUSAL \
	"pairs of addresses could be ranges or separate entries; write %s, or add a first line 'start end', or give each address a line of its own"

static const struct unit column_words[] = {
	{"ip ips ipv4 ipv6 ip4 ip6 ipaddr ipaddress addr address host range indicator ioc srcip dstip",
	 COLUMN_ADDRESS},
	{"cidr prefix subnet net network netblock block", COLUMN_ADDRESS | COLUMN_LENGTH},
	{"start first from begin startip ipfrom", COLUMN_START},
	{"end last to stop endip ipto", COLUMN_END},
	{"mask netmask subnetmask length len bits prefixlen prefixlength masklen",
	 COLUMN_LENGTH | COLUMN_MASK},
	{"size hosts addresses", COLUMN_SIZE},
};

/* A word ends at a mark, or where a capital follows a small letter. */
uint8_t column_roles(const char *name)
{
	const bool names_mask = strcasestr(name, "mask");
	uint64_t roles = COLUMN_NAMED;

	for (size_t length; *name; name += MAX(length, 1)) {
		length = 0;
		while (isalnum((unsigned char)name[length]) &&
		       !(length && isupper((unsigned char)name[length]) &&
			 islower((unsigned char)name[length - 1])))
			length++;

		int word = unit_find(column_words, COUNT_OF(column_words), name, length);

		if (word >= 0)
			roles |= column_words[word].size;
		else if (length && !names_mask)
			roles |= COLUMN_VAGUE;
	}
	return (uint8_t)roles;
}

void list_record_begin(struct list_record *record)
{
	record->count = 0;
	record->gap = GAP_NOTHING;
	record->needs_end = record->begins_with_word = record->word_follows = false;
	*record->unreadable.text = '\0';
	record->length = record->size = record->number = -1;
}

static struct phrase text_of(const struct written_range *written)
{
	return address_range_text(written->range, written->family);
}

static bool consists_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

static int add_address(struct list_record *record, char *text, uint8_t roles)
{
	struct record_address *address = &record->addresses[record->count];
	char *last = strchr(text, '\0') - 1;

	if (record->count == RECORD_ADDRESSES)
		return refuse(
			"there are several entries on this line; give each a line of its own");
	record->needs_end = *last == '-';
	if (record->needs_end)
		*last = '\0';
	TRY(address_text_parse(text, &address->written));
	address->roles = roles;
	address->gap = record->gap;
	record->gap = record->needs_end ? GAP_DASH : GAP_NOTHING;
	if (!roles)
		record->number = -1;
	record->count++;
	return 0;
}

/* As in "192.0.2.10 - 20", but not in "192.0.2.10 - 20 failed logins". */
static bool may_be_a_short_end(const struct list_record *record, const char *text)
{
	const struct written_range *first = &record->addresses->written;
	long number = strtol(text, NULL, 10);

	return record->gap == GAP_DASH && record->count == 1 && consists_of(text, DIGITS ".") &&
	       (strchr(text, '.') ? strpbrk(text, DIGITS) != NULL
				  : !record->word_follows && number > (uint8_t)first->range.first &&
					    number <= UINT8_MAX);
}

/* For a cell that is neither an address nor a number. A column "network" may hold a name, and a
 * column "end" a date, so there only what looks like a damaged address or length counts. */
static bool is_unreadable(const char *text, uint8_t roles)
{
	if (roles & COLUMN_VAGUE || !(roles & (COLUMN_LENGTH | COLUMN_END)))
		return false;
	if (roles & COLUMN_MASK || (roles & COLUMN_END && roles & COLUMN_ADDRESS))
		return true;
	return strncasecmp(text, "0x", 2) == 0 ||
	       (consists_of(text, DIGITS ".") && strtol(text, NULL, 10) <= UINT8_MAX);
}

static int add_number(struct list_record *record, long number, uint8_t roles)
{
	if ((roles & COLUMN_LENGTH && !(roles & COLUMN_VAGUE)) || record->gap == GAP_SLASH ||
	    record->gap == GAP_MASK) {
		if (record->length >= 0 && record->length != number)
			return refuse("this line has two lengths, %ld and %ld", record->length,
				      number);
		record->length = number;
	} else if (roles & COLUMN_SIZE) {
		record->size = number;
	} else if (roles & COLUMN_LENGTH ||
		   (!roles && record->count && record->gap == GAP_NOTHING)) {
		record->number = number;
	}
	record->gap = GAP_REMARK;
	return 0;
}

static enum record_gap gap_of(const char *word)
{
	static const struct unit gaps[] = {
		{"- -- .. to " EN_DASH, GAP_DASH},
		{"mask netmask", GAP_MASK},
		{"/", GAP_SLASH},
	};
	int found = unit_find(gaps, COUNT_OF(gaps), word, strlen(word));

	return found < 0 ? GAP_REMARK : (enum record_gap)gaps[found].size;
}

int list_record_add(struct list_record *record, char *text, uint8_t roles)
{
	const bool may_join = record->count && record->gap == GAP_NOTHING &&
			      (!roles || roles == record->addresses[record->count - 1].roles);

	/* The slash in "192.0.2.1 / 3 hits" does not say that a length follows. */
	if (record->gap == GAP_SLASH && record->word_follows && !roles && consists_of(text, DIGITS))
		record->gap = GAP_NOTHING;
	if ((may_join || roles & COLUMN_LENGTH) && (*text == '-' || *text == '/') &&
	    (address_text_resembles(text + 1) || consists_of(text + 1, DIGITS)))
		record->gap = *text++ == '-' ? GAP_DASH : GAP_SLASH;
	if (address_text_resembles(text) && (!record->count || strcmp(text, "::") != 0))
		return add_address(record, text, roles);
	if (may_be_a_short_end(record, text))
		return refuse("'%.40s' is not an address; write the end of a range in full", text);
	if (consists_of(text, DIGITS))
		return add_number(record, strtol(text, NULL, 10), roles);
	if (strcasecmp(text, "nomatch") == 0)
		return refuse(
			"'nomatch' makes this line an exception, which a list cannot hold; take it out, and `lbctl allow` its addresses");
	/* A date may come first. "allow" or "Your address" must not. */
	if (!record->count && !roles && !consists_of(text, DIGITS "-+:./TZ"))
		record->begins_with_word = true;
	record->gap = may_join && record->gap == GAP_NOTHING ? gap_of(text) : GAP_REMARK;
	if (record->gap == GAP_REMARK && is_unreadable(text, roles))
		record->unreadable = phrase_of("%s", text);
	return 0;
}

static bool is_network(struct written_range address, long length)
{
	if (length < 0 || length > prefix_full_length(address.family))
		return false;
	written_range_widen(&address, (unsigned)length);
	return !address.has_host_bits;
}

static bool has_length(const struct written_range *entry, long length)
{
	struct written_range network = *entry;

	if (!is_network(network, length))
		return false;
	written_range_widen(&network, (unsigned)length);
	return network.range.last == entry->range.last;
}

static void vote(struct list_doubt *doubt, bool is_doubtful, const struct written_range *entry,
		 long number)
{
	if (!is_doubtful)
		doubt->clear++;
	else if (!doubt->doubtful++)
		doubt->example = number < 0 ? text_of(entry)
					    : phrase_of("%s/%ld", text_of(entry).text, number);
}

/* Two unrelated addresses are far apart, and do not begin and end a block. */
static bool is_likely_range(const struct written_range *entry)
{
	const unsigned near = entry->family == LB_IPV4 ? 16 : 64;

	return (entry->range.first ^ entry->range.last) >> near == 0 ||
	       ((uint8_t)entry->range.first == 0 && (uint8_t)entry->range.last == UINT8_MAX);
}

/* Read as a range, one such line would block much of the internet. So it is refused even if the
 * other lines are plain ranges. */
static bool is_huge_and_ragged(const struct written_range *entry)
{
	const struct address_range *range = &entry->range;

	return (range->last - range->first) >> (entry->family == LB_IPV4 ? 24 : 64) &&
	       ((uint16_t)range->first != 0 || (uint16_t)range->last != UINT16_MAX);
}

static int end_at(struct written_range *entry, const struct written_range *end)
{
	if (end->family != entry->family)
		return refuse("the range from %s to %s has one end in IPv4 and one in IPv6",
			      text_of(entry).text, text_of(end).text);
	if (end->range.last < entry->range.first)
		return refuse("the range from %s to %s ends before it begins", text_of(entry).text,
			      text_of(end).text);
	entry->range.last = end->range.last;
	entry->is_bare = false;
	return 0;
}

static int apply_mask(struct written_range *entry, const struct written_range *mask)
{
	const int length = written_range_mask_length(mask);

	if (entry->family != LB_IPV4 || length < 0 ||
	    (length < SHORTEST_USUAL_LENGTH && !is_network(*entry, length)))
		return refuse("%s is not a netmask for %s", text_of(mask).text,
			      text_of(entry).text);
	written_range_widen(entry, (unsigned)length);
	return 0;
}

/* Two addresses side by side, with nothing to say what the second is. */
static int read_pair(const struct list_record *record, const struct written_range *second,
		     struct list_doubts *doubts, struct written_range *entry)
{
	const int length = entry->family == LB_IPV4 ? written_range_mask_length(second) : -1;
	const uint128 first = entry->range.first;
	struct written_range range = *entry;

	range.range.last = second->range.last;
	if (has_length(&range, record->number))
		return end_at(entry, second);
	/* Bogon lists begin and end at the very addresses that are netmasks too. */
	if (is_network(*entry, length) && first <= second->range.first &&
	    (length < SHORTEST_USUAL_LENGTH || !first || first >= FIRST_MULTICAST))
		return refuse("%s could be a netmask or the end of a range; write %s/%d or %s-%s",
			      text_of(second).text, text_of(entry).text, length,
			      text_of(entry).text, text_of(second).text);
	if (length >= SHORTEST_USUAL_LENGTH)
		return apply_mask(entry, second);
	TRY(end_at(entry, second));
	if (is_huge_and_ragged(entry))
		return refuse(PAIRS_REFUSAL, text_of(entry).text);
	vote(&doubts->ranges, !is_likely_range(entry), entry, -1);
	return 0;
}

/* Whether it only says again what the entry is: as a whole, by an end, or by its netmask. */
static bool repeats(const struct written_range *other, const struct written_range *entry)
{
	const struct address_range *its = &other->range, *own = &entry->range;

	if (other->family != entry->family)
		return false;
	if (!other->is_bare)
		return its->first == own->first && its->last == own->last;
	return its->first == own->first || its->first == own->last ||
	       has_length(entry, written_range_mask_length(other));
}

static int take_further(const struct list_record *record, const struct record_address *other,
			struct list_doubts *doubts, struct written_range *entry)
{
	const struct written_range *written = &other->written;
	const bool are_bare = entry->is_bare && written->is_bare;

	if (other == &record->addresses[1] && other->gap == GAP_DASH)
		return end_at(entry, written);
	if (are_bare && other->roles & COLUMN_END)
		return end_at(entry, written);
	if (are_bare && (other->gap == GAP_MASK || other->gap == GAP_SLASH ||
			 (other->roles & COLUMN_LENGTH && written_range_mask_length(written) >= 0)))
		return apply_mask(entry, written);
	if (are_bare && !other->roles && other->gap == GAP_NOTHING)
		return read_pair(record, written, doubts, entry);
	if (repeats(written, entry))
		return 0;
	return refuse(
		"this line has both %s and %s, and they do not make one range; give each a line of its own, or cut out the column that is not meant",
		text_of(entry).text, text_of(written).text);
}

static int take_numbers(const struct list_record *record, struct list_doubts *doubts,
			struct written_range *entry)
{
	const unsigned full = prefix_full_length(entry->family);

	if (record->length >= 0 && entry->is_bare && is_network(*entry, record->length))
		written_range_widen(entry, (unsigned)record->length);
	else if (record->length >= 0 && !has_length(entry, record->length))
		return refuse("the length %ld does not fit %s", record->length,
			      text_of(entry).text);
	if (entry->is_bare && record->size > 1)
		return refuse(
			"a column may say that %ld addresses begin at %s; write a prefix or a range, or cut that column out",
			record->size, text_of(entry).text);
	if (entry->is_bare && record->number >= 0 && record->number != full)
		vote(&doubts->lengths, record->number && is_network(*entry, record->number), entry,
		     record->number);
	return 0;
}

/* Named cells may come in any order. */
static const struct record_address *find_first(const struct list_record *record)
{
	const struct record_address *found = NULL;

	for (const struct record_address *each = record->addresses;
	     each < record->addresses + record->count; each++) {
		if (each->roles & COLUMN_START)
			return each;
		if (!found && (!each->roles || (each->roles & COLUMN_ADDRESS &&
						!(each->roles & COLUMN_END && record->count > 1))))
			found = each;
	}
	return found;
}

int list_record_resolve(const struct list_record *record, struct list_doubts *doubts,
			struct written_range *entry)
{
	const struct record_address *first = find_first(record);

	if (!first)
		return refuse(
			"%s is not in a column for addresses; name its column ip, address, cidr or network",
			text_of(&record->addresses->written).text);
	*entry = first->written;
	if (record->needs_end)
		return refuse("the range from %s has no end", text_of(entry).text);
	for (size_t i = 0; i < record->count; i++)
		if (&record->addresses[i] != first)
			TRY(take_further(record, &record->addresses[i], doubts, entry));
	if (*record->unreadable.text)
		return refuse(
			"'%.40s' is not the address, length or netmask that its column should hold",
			record->unreadable.text);
	TRY(take_numbers(record, doubts, entry));
	if (entry->is_bare && first->roles & COLUMN_START)
		return refuse(
			"the range from %s has no end; if it is one address, name its column ip",
			text_of(entry).text);
	return 0;
}

int list_doubts_check(const struct list_doubts *doubts)
{
	if (doubts->lengths.doubtful > doubts->lengths.clear)
		return refuse(
			"the numbers behind its addresses could be lengths or counts; write %s, or add a first line that names the columns, such as 'network length' or 'ip count'",
			doubts->lengths.example.text);
	if (doubts->ranges.doubtful && doubts->ranges.doubtful >= doubts->ranges.clear)
		return refuse("its " PAIRS_REFUSAL, doubts->ranges.example.text);
	return 0;
}
