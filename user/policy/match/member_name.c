#include "policy/match/member_name.h"

#include "policy/match/match_table.h"
#include "policy/value/address_text.h"
#include "policy/value/mac.h"
#include "util/error.h"

#include <ctype.h>
#include <string.h>

_Static_assert(IF_NAMESIZE == sizeof(union lb_address), "a name takes the place of an address");

struct prefix member_name_of(const char *name)
{
	struct prefix prefix = {.family = PREFIX_OF_MEMBER, .length = 8 * IF_NAMESIZE};

	memcpy(prefix.address.bytes, name, strnlen(name, IF_NAMESIZE - 1));
	return prefix;
}

bool match_is_on(const struct match *match, const char *name)
{
	const struct prefix wanted = member_name_of(name);

	for (size_t i = 0; i < match->prefix_count; i++)
		if (prefix_compare(&match->prefixes[i], &wanted) == 0)
			return true;
	return !match_has(match, OPT_ON);
}

bool member_name_is_sound(const struct prefix *name)
{
	const struct prefix remade = member_name_of((const char *)name->address.bytes);

	return name->address.bytes[0] && prefix_compare(name, &remade) == 0;
}

/* Undoes the escapes of prefix_text(). */
static struct phrase unescape(const char *text)
{
	struct phrase name = {""};

	for (size_t length = 0; *text && length < sizeof(name.text) - 1; length++) {
		const bool is_escape = *text == '%' && isxdigit((unsigned char)text[1]) &&
				       isxdigit((unsigned char)text[2]) &&
				       strncmp(text, "%00", 3) != 0;

		name.text[length] = *text;
		if (is_escape)
			name.text[length] =
				(char)strtoul(phrase_of("%.2s", text + 1).text, NULL, 16);
		text += is_escape ? 3 : 1;
	}
	return name;
}

static int parse_name(const char *what, const char *text, struct prefixes *names)
{
	if (prefixes_parse(what, text, names) == 0)
		return refuse("%s takes names of interfaces here, and '%.80s' is an address; match "
			      "addresses with --from or --to",
			      what, text);
	if (strchr(text, ':') && mac_read(text, &(struct prefix){0}))
		return refuse("%s takes names of interfaces here, and '%s' is an Ethernet address; "
			      "those go with a scope that has mac and no dev",
			      what, text);
	if (!*text)
		return refuse("%s: an interface's name is missing", what);

	const struct phrase name = unescape(text);

	if (strlen(name.text) >= IF_NAMESIZE)
		return refuse("%s: '%.20s...' is too long; use at most %d characters", what, text,
			      IF_NAMESIZE - 1);

	const struct prefix name_as_key = member_name_of(name.text);

	APPEND(names, name_as_key);
	if (strcasecmp(text, prefix_text(&name_as_key).text) != 0)
		return refuse(
			"%s: '%s' must begin with an ASCII letter or digit, and hold only those and "
			"%s; if an interface has that very name, write %s",
			what, text, MEMBER_NAME_MARKS, prefix_text(&name_as_key).text);
	return 0;
}

int member_names_parse(const char *what, const char *text, struct prefix_list *list)
{
	return prefix_list_parse_with(parse_name, what, text, list);
}
