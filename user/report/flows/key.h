/* The fields of a key that a scope uses, for people and as JSON. */
#pragma once

#include "compile/members.h"
#include "policy/value/limit.h"
#include "report/format/sheet.h"

struct key_text {
	char text[160];
};

/* "udp 198.51.100.1:1000 > 192.0.2.2:53", "2001:db8::/64", "198.51.100.1 > *:443" or "all".
 * `fields` is a set of enum scope_field. A flow without ports shows none. */
struct key_text key_describe(const struct lb_key *key, unsigned int fields);

/* The same after the name of a zone's member, unless that is NULL. */
struct key_text key_describe_on(const char *member, const struct lb_key *key, unsigned int fields);

/* Under a scope with `dev`, a recorded key holds its member in place of its prefix lengths. This
 * restores them, from `scope` or else as full lengths. Returns the member's name, or NULL. */
const char *key_take_member(struct lb_key *key, const struct scope *scope,
			    const struct members *members);

/* Adds "dev" unless `member` is NULL, and those of "mac", "src", "dst", "proto", "sport" and
 * "dport" that are in `fields`. */
void key_add_json(json_object *parent, const char *member, const struct lb_key *key,
		  unsigned int fields);
/* The same for a sheet's row. In a table, the key is the text of that column. */
void key_set(struct sheet *sheet, size_t column, const char *member, const struct lb_key *key,
	     unsigned int fields);
