#include "policy/value/prefix.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

uint8_t prefix_full_length(enum lb_family family)
{
	return family == LB_IPV6 || family == PREFIX_OF_MEMBER || family == PREFIX_OF_MAC ? 128
											  : 32;
}

struct prefix prefix_of(const union lb_address *address, enum lb_family family, unsigned length)
{
	struct prefix prefix;

	memset(&prefix, 0, sizeof(prefix));
	prefix.family = (uint8_t)family;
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

int prefix_order(const void *one, const void *other)
{
	return prefix_compare(one, other);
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

static struct phrase mac_text(const uint8_t *bytes)
{
	return phrase_of("%02x:%02x:%02x:%02x:%02x:%02x", bytes[0], bytes[1], bytes[2], bytes[3],
			 bytes[4], bytes[5]);
}

struct phrase prefix_text(const struct prefix *prefix)
{
	struct phrase text;

	if (prefix->family == PREFIX_OF_MEMBER)
		return member_text(&prefix->address);
	if (prefix->family == PREFIX_OF_MAC)
		return mac_text(prefix->address.bytes);
	if (prefix->family == LB_IPV6)
		inet_ntop(AF_INET6, &prefix->address, text.text, sizeof(text.text));
	else
		put_ipv4(text.text, &prefix->address);
	if (prefix->length != prefix_full_length(prefix->family))
		text_append(text.text, sizeof(text.text), "/%u", prefix->length);
	return text;
}

void prefix_list_print(const struct prefix_list *list, FILE *out)
{
	for (size_t i = 0; i < list->count; i++)
		fprintf(out, "%s%s", i ? "," : "", prefix_text(&list->prefixes[i]).text);
}
