/* The fields of a key that a scope uses, for people and as JSON. */
#pragma once

#include "policy/limit.h"
#include "report/json.h"

struct key_text {
	char text[160];
};

/* "udp 198.51.100.1:1000 > 192.0.2.2:53", "2001:db8::/64", "198.51.100.1 > *:443" or "all".
 * `fields` is a set of enum scope_field. A flow without ports shows none. */
struct key_text key_describe(const struct lb_key *key, unsigned int fields);

/* Adds those of "src", "dst", "proto", "sport" and "dport" that are in `fields`. */
void key_add_json(json_object *parent, const struct lb_key *key, unsigned int fields);
