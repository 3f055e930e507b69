#include "policy/prefix.h"

#include "policy/units.h"
#include "util/error.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#define MAPPED_IPV4_LENGTH 96

static int address_family(uint8_t family)
{
	return family == LB_IPV6 ? AF_INET6 : AF_INET;
}

uint8_t prefix_full_length(enum lb_family family)
{
	return family == LB_IPV6 || family == PREFIX_OF_MEMBER ? 128 : 32;
}

struct prefix prefix_of(const union lb_address *address, enum lb_family family, unsigned length)
{
	struct prefix prefix = {.family = (uint8_t)family};

	prefix.length = (uint8_t)MIN(length, prefix_full_length(family));
	memcpy(prefix.address.bytes, address->bytes, prefix.length / 8);
	if (prefix.length % 8)
		prefix.address.bytes[prefix.length / 8] =
			address->bytes[prefix.length / 8] & (uint8_t)(0xff00 >> prefix.length % 8);
	return prefix;
}

union lb_address prefix_address_after(const struct prefix *prefix)
{
	union lb_address address = prefix->address;

	for (size_t bit = prefix->length; bit-- > 0;) {
		uint8_t mask = (uint8_t)(0x80 >> bit % 8);

		address.bytes[bit / 8] ^= mask;
		if (address.bytes[bit / 8] & mask)
			break;
	}
	return address;
}

int prefix_compare(const struct prefix *one, const struct prefix *other)
{
	if (one->family != other->family)
		return one->family - other->family;
	return memcmp(one->address.bytes, other->address.bytes, sizeof(one->address.bytes))
		       ?: one->length - other->length;
}

bool prefix_covers(const struct prefix *outer, const struct prefix *inner)
{
	struct prefix cut = prefix_of(&inner->address, inner->family, outer->length);

	return outer->length <= inner->length && prefix_compare(outer, &cut) == 0;
}

bool prefix_is_valid(const struct prefix *prefix)
{
	return prefix->family < LB_FAMILIES && prefix_covers(prefix, prefix);
}

/* inet_ntop() would do, but it calls printf, which is slow for a million flows. */
static void put_ipv4(char *text, const union lb_address *address)
{
	for (size_t i = 0; i < sizeof(struct in_addr); i++)
		text = text_put_count(i ? stpcpy(text, ".") : text, address->bytes[i]);
}

static struct phrase member_text(const union lb_address *name)
{
	const struct phrase raw = phrase_of("%.*s", (int)sizeof(*name), name->bytes);
	struct phrase text = {""};
	struct in_addr unused;
	const bool looks_like_address = inet_pton(AF_INET, raw.text, &unused) == 1;

	for (const char *next = raw.text; *next; next++) {
		const unsigned char byte = (unsigned char)*next;
		const bool is_plain = next == raw.text
					      ? isalnum(byte) && !looks_like_address
					      : isalnum(byte) || strchr(MEMBER_NAME_MARKS, byte);

		text_append(text.text, sizeof(text.text),
			    is_plain && isascii(byte) ? "%c" : "%%%02X", byte);
	}
	return text;
}

struct phrase prefix_text(const struct prefix *prefix)
{
	struct phrase text;

	if (prefix->family == PREFIX_OF_MEMBER)
		return member_text(&prefix->address);
	if (prefix->family == LB_IPV6)
		inet_ntop(AF_INET6, &prefix->address, text.text, sizeof(text.text));
	else
		put_ipv4(text.text, &prefix->address);
	if (prefix->length != prefix_full_length(prefix->family))
		text_append(text.text, sizeof(text.text), "/%u", prefix->length);
	return text;
}

int prefix_parse(const char *what, const char *text, struct prefix *prefix)
{
	const char *slash = strchrnul(text, '/');
	uint8_t family = strchr(text, ':') ? LB_IPV6 : LB_IPV4;
	uint64_t length = prefix_full_length(family);
	struct phrase written = phrase_of("%.*s", (int)(slash - text), text);
	union lb_address address = {0};

	if (strchr(text, ','))
		return refuse(
			"%s takes one prefix here, not the list '%.80s'; use a command for each",
			what, text);
	if (inet_pton(address_family(family), written.text, &address) != 1)
		return refuse(
			"%s: '%.80s' is not an address or a prefix, such as 192.0.2.0/24 or 2001:db8::/32",
			what, text);
	if (*slash && count_parse(what, slash + 1, 0, length, &length) < 0)
		return refuse("%s: the length in '%.80s' must be from 0 to %u", what, text,
			      prefix_full_length(family));

	struct prefix cut = prefix_of(&address, family, (unsigned)length);

	if (memcmp(cut.address.bytes, address.bytes, sizeof(address.bytes)) != 0)
		return refuse(
			"%s: '%.80s' has bits set past its length; write %s for the network or %s for the host",
			what, text, prefix_text(&cut).text, written.text);
	if (length >= MAPPED_IPV4_LENGTH && IN6_IS_ADDR_V4MAPPED(&address))
		return refuse("%s: '%.80s' is an IPv4 address as sockets show it; write it as IPv4",
			      what, text);
	memset(prefix, 0, sizeof(*prefix));
	prefix->address = address;
	prefix->family = family;
	prefix->length = cut.length;
	return 0;
}

static void insert_sorted(struct prefix_list *list, const struct prefix *prefix)
{
	size_t place = list->count;

	while (place > 0 && prefix_compare(&list->prefixes[place - 1], prefix) > 0)
		place--;
	if (place > 0 && prefix_compare(&list->prefixes[place - 1], prefix) == 0)
		return;
	memmove(&list->prefixes[place + 1], &list->prefixes[place],
		(list->count++ - place) * sizeof(*prefix));
	list->prefixes[place] = *prefix;
}

static bool fits_on_a_line(const struct prefix_list *list)
{
	size_t length = 0;

	if (list->count * sizeof(struct phrase) <= PREFIX_LIST_TEXT_MAX)
		return true;
	for (size_t i = 0; i < list->count; i++)
		length += strlen(prefix_text(&list->prefixes[i]).text) + (i > 0);
	return length <= PREFIX_LIST_TEXT_MAX;
}

int prefix_list_parse(const char *what, const char *text, struct prefix_list *list)
{
	return prefix_list_parse_with(prefix_parse, what, text, list);
}

int prefix_list_parse_with(prefix_parser *parse, const char *what, const char *text,
			   struct prefix_list *list)
{
	list->count = 0;
	while (text && list->count < PREFIX_LIST_MAX) {
		struct prefix prefix;

		TRY(parse(what, text_next_item(&text).text, &prefix));
		insert_sorted(list, &prefix);
	}
	if (text || !fits_on_a_line(list))
		return refuse(
			"%s: a list holds at most %d prefixes and %d characters; use wider prefixes, or several commands",
			what, PREFIX_LIST_MAX, PREFIX_LIST_TEXT_MAX);
	return 0;
}

void prefix_list_print(const struct prefix_list *list, FILE *out)
{
	for (size_t i = 0; i < list->count; i++)
		fprintf(out, "%s%s", i ? "," : "", prefix_text(&list->prefixes[i]).text);
}
