#include "policy/value/address_text.h"

#include "policy/value/mac.h"
#include "util/error.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"

static const struct address_range mapped_ipv4 = {UINT64_C(0xffff00000000),
						 UINT64_C(0xffffffffffff)};

bool address_text_resembles(const char *text)
{
	size_t dots = 0, colons = 0, parts = *text != '.';
	bool has_letters = false, has_gap = false;

	for (; *text && *text != '/' && *text != '-' && *text != '%'; text++) {
		if (*text == '.') {
			dots++;
			parts += text[1] && text[1] != '.';
		} else if (*text == ':') {
			colons++;
			has_gap |= text[1] == ':';
		} else if (*text != '*' && !isdigit((unsigned char)*text)) {
			if (!isxdigit((unsigned char)*text))
				return false;
			has_letters = true;
		}
	}
	/* An Ethernet address has five colons, and a remark may trail off in dots. */
	return has_gap || colons > 5 || (dots >= 3 && parts > 1 && !has_letters);
}

static bool read_bare(const char *text, size_t length, struct written_range *written)
{
	const enum lb_family family = memchr(text, ':', length) ? LB_IPV6 : LB_IPV4;
	char copy[INET6_ADDRSTRLEN];
	union lb_address address;

	if (length >= sizeof(copy))
		return false;
	*(char *)mempcpy(copy, text, length) = '\0';
	if (inet_pton(family == LB_IPV6 ? AF_INET6 : AF_INET, copy, &address) != 1)
		return false;

	uint128 number = address_number(&address, family);

	*written = (struct written_range){{number, number}, family, .is_bare = true};
	return true;
}

static bool has_leading_zero(const char *text)
{
	for (const char *next = text; *next; next++)
		if (*next == '0' && isdigit((unsigned char)next[1]) &&
		    (next == text || strchr(".-", next[-1])))
			return true;
	return false;
}

static int refuse_spelling(const char *text)
{
	const char *colon = strchr(text, ':'), *dot = strchr(text, '.');
	const char *cause = "write one such as 192.0.2.1, 2001:db8::/32 or 192.0.2.10-192.0.2.20";
	struct prefix mac;

	if (mac_read(text, &mac))
		return refuse(
			"'%s' is an Ethernet address, and an IP address is needed here; `set-rate mac RATE --for %s` gives a device a rate, which may be 0/s",
			text, text);
	if (address_text_resembles(text)) {
		if (strchr(text, '*'))
			cause = "write a prefix in place of the *, such as 192.0.2.0/24";
		else if (strchr(text, '%'))
			cause = "leave out the % and the interface";
		else if (colon && dot && dot < colon)
			cause = "leave out the port";
		else if (!colon && has_leading_zero(text))
			cause = "leave out the leading zeros, which some programs read as octal";
	}
	return refuse("'%.80s' is not an address, a prefix or a range; %s", text, cause);
}

void written_range_widen(struct written_range *written, unsigned length)
{
	const uint128 host_bits =
		length < 128 ? range_of_family(written->family).last >> length : 0;

	written->host = written->range.first;
	written->has_host_bits = written->host & host_bits;
	written->range =
		(struct address_range){written->host & ~host_bits, written->host | host_bits};
	written->is_bare = false;
}

int written_range_mask_length(const struct written_range *mask)
{
	const uint32_t host_bits = ~(uint32_t)mask->range.first;

	return mask->is_bare && mask->family == LB_IPV4 && !(host_bits & (host_bits + 1))
		       ? 32 - __builtin_popcount(host_bits)
		       : -1;
}

static long read_length(const char *text, size_t length, enum lb_family family)
{
	struct written_range mask;

	if (length && strspn(text, DIGITS) == length)
		return strtol(text, NULL, 10);
	return family == LB_IPV4 && read_bare(text, length, &mask)
		       ? written_range_mask_length(&mask)
		       : -1;
}

/* `whole` is for messages. */
static int read_prefix(const char *whole, const char *text, const char *end,
		       struct written_range *written)
{
	const char *slash = memchr(text, '/', (size_t)(end - text));

	*written = (struct written_range){0};
	if (!read_bare(text, (size_t)((slash ?: end) - text), written))
		return refuse_spelling(whole);
	if (!slash)
		return 0;

	long length = read_length(slash + 1, (size_t)(end - slash - 1), written->family);

	if (length < 0 || length > prefix_full_length(written->family))
		return refuse("the length in '%.80s' must be from 0 to %u%s", whole,
			      prefix_full_length(written->family),
			      written->family == LB_IPV4 ? ", or a netmask" : "");
	written_range_widen(written, (unsigned)length);
	return 0;
}

/* Logs of dual-stack servers give IPv4 addresses as ::ffff:192.0.2.1, which no packet has. The
 * whole block of those is in lists of IPv6 bogons, and does not mean all of IPv4. */
static void unmap(struct written_range *written)
{
	struct address_range *range = &written->range;

	if (range->first < mapped_ipv4.first || range->last > mapped_ipv4.last ||
	    range->last - range->first == UINT32_MAX)
		return;
	*range = (struct address_range){(uint32_t)range->first, (uint32_t)range->last};
	written->host = (uint32_t)written->host;
	written->family = LB_IPV4;
}

int address_text_parse(const char *text, struct written_range *written)
{
	const char *dash = strchrnul(text, '-');
	struct written_range last;

	TRY(read_prefix(text, text, dash, written));
	if (*dash) {
		TRY(read_prefix(text, dash + 1, strchr(dash, '\0'), &last));
		if (last.family != written->family)
			return refuse("the range '%.80s' has one end in IPv4 and one in IPv6",
				      text);
		if (last.range.last < written->range.first)
			return refuse("the range '%.80s' ends before it begins", text);
		written->range.last = last.range.last;
		written->is_bare = false;
	}
	unmap(written);
	return 0;
}

int prefixes_parse(const char *what, const char *text, struct prefixes *prefixes)
{
	struct written_range written;

	if (address_text_parse(text, &written) < 0)
		return refuse("%s: %s", what, error_message());
	if (written.has_host_bits)
		return refuse(
			"%s: '%.80s' has bits set past its length; write %s for the network or %s for the host",
			what, text, address_range_text(written.range, written.family).text,
			address_range_text((struct address_range){written.host, written.host},
					   written.family)
				.text);
	address_range_split(written.range, written.family, prefixes);
	return 0;
}

int prefix_parse(const char *what, const char *text, struct prefix *prefix)
{
	AUTO_GROWING struct prefixes prefixes = {0};

	if (strchr(text, ','))
		return refuse(
			"%s takes one prefix here, not the list '%.80s'; use a command for each",
			what, text);
	TRY(prefixes_parse(what, text, &prefixes));
	if (prefixes.count != 1)
		return refuse("%s takes one prefix here, and the range '%.80s' makes %zu", what,
			      text, prefixes.count);
	memcpy(prefix, prefixes.items, sizeof(*prefix));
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
	return prefix_list_parse_with(prefixes_parse, what, text, list);
}

int prefix_list_parse_with(prefix_parser *parse, const char *what, const char *text,
			   struct prefix_list *list)
{
	AUTO_GROWING struct prefixes item = {0};
	size_t taken = 0;

	list->count = 0;
	while ((text || taken < item.count) && list->count < PREFIX_LIST_MAX) {
		if (taken == item.count) {
			taken = item.count = 0;
			TRY(parse(what, text_next_item(&text).text, &item));
		} else {
			insert_sorted(list, &item.items[taken++]);
		}
	}
	if (text || taken < item.count || !fits_on_a_line(list))
		return refuse(
			"%s: a list holds at most %d prefixes and %d characters; use wider prefixes, or several commands",
			what, PREFIX_LIST_MAX, PREFIX_LIST_TEXT_MAX);
	return 0;
}

static int parse_mac(const char *what, const char *text, struct prefixes *macs)
{
	struct prefix mac;

	if (!mac_read(text, &mac))
		return refuse(
			"%s takes Ethernet addresses under the scope mac, and '%.80s' is none; write one such as 02:00:5e:10:00:01",
			what, text);
	APPEND(macs, mac);
	return 0;
}

int macs_parse(const char *what, const char *text, struct prefix_list *list)
{
	return prefix_list_parse_with(parse_mac, what, text, list);
}
