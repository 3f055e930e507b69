#include "report/flows/key.h"

#include "policy/match/match.h"
#include "policy/value/mac.h"
#include "policy/value/prefix.h"

#include <string.h>

#define PORTS ((unsigned int)(SCOPE_SPORT | SCOPE_DPORT))

static struct phrase address_text(const struct lb_key *key, enum scope_field end)
{
	enum lb_family family = key->family & 1;
	uint8_t length = end == SCOPE_SRC ? key->src_length : key->dst_length;
	struct prefix prefix = prefix_of(end == SCOPE_SRC ? &key->src : &key->dst, family,
					 MIN(length, prefix_full_length(family)));

	return prefix_text(&prefix);
}

static char *put_end(char *text, const struct lb_key *key, unsigned int fields,
		     enum scope_field end)
{
	struct phrase address = fields & end ? address_text(key, end) : (struct phrase){"*"};

	if (!(fields & (end == SCOPE_SRC ? SCOPE_SPORT : SCOPE_DPORT)))
		return stpcpy(text, address.text);

	bool bracketed = strchr(address.text, ':');

	text = stpcpy(stpcpy(text, bracketed ? "[" : ""), address.text);
	return text_put_count(stpcpy(text, bracketed ? "]:" : ":"),
			      end == SCOPE_SRC ? key->sport : key->dport);
}

static struct phrase mac_text(const struct lb_key *key)
{
	const struct prefix mac = mac_of(lb_key_mac(key));

	return prefix_text(&mac);
}

struct key_text key_describe(const struct lb_key *key, unsigned int fields)
{
	struct key_text key_text = {""};
	char *end = key_text.text;

	fields &= ~(unsigned int)SCOPE_DEV;
	if (!fields)
		return (struct key_text){"all"};
	if (fields & SCOPE_MAC) {
		fields &= ~(unsigned int)SCOPE_MAC;
		end = stpcpy(stpcpy(end, mac_text(key).text), fields ? " " : "");
	}
	if (!fields)
		return key_text;
	if ((fields & (SCOPE_SRC | SCOPE_DST)) && !key->sport && !key->dport &&
	    (fields & PORTS) == PORTS)
		fields &= ~PORTS;
	if (fields & SCOPE_PROTO)
		end = stpcpy(end, proto_describe(key->proto).text);
	if (fields != SCOPE_PROTO)
		end = put_end(stpcpy(end, fields & SCOPE_PROTO ? " " : ""), key, fields, SCOPE_SRC);
	if (fields & (SCOPE_DST | SCOPE_DPORT))
		put_end(stpcpy(end, " > "), key, fields, SCOPE_DST);
	return key_text;
}

struct key_text key_describe_on(const char *member, const struct lb_key *key, unsigned int fields)
{
	AUTO_FREE char *name = member ? text_harmless(member) : NULL;
	struct key_text text = {""};

	if (!name)
		return key_describe(key, fields);
	text_append(text.text, sizeof(text.text), "%s", name);
	if (fields != SCOPE_DEV)
		text_append(text.text, sizeof(text.text), " %s", key_describe(key, fields).text);
	return text;
}

static uint8_t length_by_address(const union lb_address *address, uint8_t family)
{
	return address->halves[0] || address->halves[1] ? prefix_full_length(family) : 0;
}

const char *key_take_member(struct lb_key *key, const struct scope *scope,
			    const struct members *members)
{
	if (!(key->family & LB_KEY_OF_MEMBER))
		return NULL;

	const char *name = members_name_in_key(members, key);
	const uint8_t family = key->family & 1;

	key->family &= (uint8_t)~LB_KEY_OF_MEMBER;
	key->src_length = scope ? scope->src_length[family] : length_by_address(&key->src, family);
	key->dst_length = scope ? scope->dst_length[family] : length_by_address(&key->dst, family);
	return name;
}

/* A field of a key in JSON: its text, or if there is none, its number. */
typedef void field_taker(void *json, const char *name, const char *text, uint64_t number);

static void visit_fields(const char *member, const struct lb_key *key, unsigned int fields,
			 field_taker *take, void *json)
{
	if (member)
		take(json, "dev", member, 0);
	if (fields & SCOPE_MAC)
		take(json, "mac", mac_text(key).text, 0);
	if (fields & SCOPE_SRC)
		take(json, "src", address_text(key, SCOPE_SRC).text, 0);
	if (fields & SCOPE_DST)
		take(json, "dst", address_text(key, SCOPE_DST).text, 0);
	if (fields & SCOPE_PROTO)
		take(json, "proto", proto_describe(key->proto).text, 0);
	if (fields & SCOPE_SPORT)
		take(json, "sport", NULL, key->sport);
	if (fields & SCOPE_DPORT)
		take(json, "dport", NULL, key->dport);
}

static void add_field(void *parent, const char *name, const char *text, uint64_t number)
{
	if (text)
		json_add_text(parent, name, text);
	else
		json_add_count(parent, name, number);
}

static void set_member(void *sheet, const char *name, const char *text, uint64_t number)
{
	sheet_member(sheet, name, text, number);
}

void key_add_json(json_object *parent, const char *member, const struct lb_key *key,
		  unsigned int fields)
{
	visit_fields(member, key, fields, add_field, parent);
}

void key_set(struct sheet *sheet, size_t column, const char *member, const struct lb_key *key,
	     unsigned int fields)
{
	if (sheet_is_table(sheet))
		sheet_text(sheet, column, key_describe_on(member, key, fields).text);
	else
		visit_fields(member, key, fields, set_member, sheet);
}
