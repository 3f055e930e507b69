#include "policy/scope.h"

#include "policy/value/prefix.h"
#include "policy/value/units.h"
#include "util/error.h"

#include <string.h>

/* In the order of their bits in enum scope_field. */
static const char *const field_names[] = {"src", "dst", "proto", "sport", "dport", "dev", "mac"};

static const uint8_t default_lengths[LB_FAMILIES] = {32, 64};

static const struct scope flow = {
	.fields = SCOPE_SRC | SCOPE_DST | SCOPE_PROTO | SCOPE_SPORT | SCOPE_DPORT,
	.src_length = {32, 128},
	.dst_length = {32, 128},
};

static int parse_lengths(const char *scope, const char *text, uint8_t lengths[LB_FAMILIES])
{
	memcpy(lengths, default_lengths, LB_FAMILIES);
	for (unsigned family = 0; text; family++) {
		uint64_t length;

		if (family == LB_FAMILIES || count_parse("scope", text_next_item(&text).text, 0,
							 prefix_full_length(family), &length) < 0)
			return refuse(
				"scope '%.80s': give the IPv4 length (0 to 32) and then the IPv6 length (0 to 128), as in src/24,48",
				scope);
		lengths[family] = (uint8_t)length;
	}
	return 0;
}

static int add_field(const char *text, char *part, struct scope *scope)
{
	const char *name = strsep(&part, "/");
	int index = text_choice(name, field_names, COUNT_OF(field_names));

	if (index < 0)
		return refuse(
			"'%.80s' is not a scope; write flow, total, or any of src, dst, proto, sport, dport, dev and mac joined by +",
			text);

	uint8_t field = (uint8_t)(1U << index);

	if (scope->fields & field)
		return refuse("scope '%.80s' has %s twice; give it once", text, name);
	scope->fields |= field;
	if (field & (SCOPE_SRC | SCOPE_DST))
		return parse_lengths(text, part,
				     field == SCOPE_SRC ? scope->src_length : scope->dst_length);
	return part ? refuse("scope '%.80s': only src and dst take lengths", text) : 0;
}

int scope_parse(const char *text, struct scope *scope)
{
	static const char *const flows[] = {"flow", "dev+flow", "flow+dev"};
	struct phrase copy = phrase_of("%s", text);

	*scope = (struct scope){0};
	if (strcasecmp(text, "total") == 0)
		return 0;
	if (text_choice(text, flows, COUNT_OF(flows)) >= 0) {
		*scope = flow;
		scope->fields |= strchr(text, '+') ? SCOPE_DEV : 0;
		return 0;
	}
	for (char *rest = copy.text; rest;)
		TRY(add_field(text, strsep(&rest, "+"), scope));
	if ((scope->fields & SCOPE_MAC) && (scope->fields & SCOPE_SRC) &&
	    (scope->fields & SCOPE_DST))
		return refuse("scope '%.80s': mac goes with src or with dst, but not with both",
			      text);
	return 0;
}

struct phrase scope_text(const struct scope *scope)
{
	struct scope rest = *scope;
	struct phrase text = {""};

	rest.fields &= (uint8_t)~SCOPE_DEV;
	if (!scope->fields)
		return (struct phrase){"total"};
	if (memcmp(&rest, &flow, sizeof(flow)) == 0)
		return phrase_of("%sflow", scope->fields & SCOPE_DEV ? "dev+" : "");
	if (scope->fields & SCOPE_DEV)
		text = (struct phrase){"dev"};
	if (scope->fields & SCOPE_MAC)
		text_append(text.text, sizeof(text.text), "%smac", *text.text ? "+" : "");
	rest.fields &= (uint8_t)~SCOPE_MAC;
	for (size_t i = 0; i < COUNT_OF(field_names); i++) {
		unsigned field = rest.fields & 1U << i;
		const uint8_t *lengths = field == SCOPE_SRC ? scope->src_length : scope->dst_length;

		if (field)
			text_append(text.text, sizeof(text.text), "%s%s", *text.text ? "+" : "",
				    field_names[i]);
		if (field & (SCOPE_SRC | SCOPE_DST) &&
		    memcmp(lengths, default_lengths, LB_FAMILIES) != 0)
			text_append(text.text, sizeof(text.text), "/%u,%u", lengths[LB_IPV4],
				    lengths[LB_IPV6]);
	}
	return text;
}

bool scope_has_one_source(const struct scope *scope)
{
	return scope->src_length[LB_IPV4] == 32 && scope->src_length[LB_IPV6] >= 64;
}
