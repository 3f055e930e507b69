/* All that an attachment knows, in a form that does not depend on the maps' layout. Every way from
 * one attachment to the next is store/read.h and then store/write.h, with this in between. For a
 * restart or a reboot, store/format.h puts the same records on disk.
 *
 * The records are stored formats: a field is only ever added at the end, and reads as zero from an
 * earlier file. Their times are nanoseconds of CLOCK_REALTIME. */
#pragma once

#include "compile/levels.h"
#include "compile/usage_book.h"
#include "lb_bans.h"
#include "lb_disk_status.h"
#include "policy/policy.h"

#include <net/if.h>

/* What attach was given. */
struct state_options {
	uint64_t hash_keys[LB_HASH_KEYS]; /* without which no regular would be recognised */
	uint64_t horizon;
	uint32_t flows; /* 0 in a state that holds nothing but usage */
	uint32_t owner, group;
	uint32_t queue;
	uint32_t wanted_mode;
	uint32_t shaped;
};

struct state_totals {
	struct lb_interface_counters counted, baseline;
	uint64_t next_id;
};

/* What a limit has besides its line in the policy. */
struct state_limit {
	char name[LIMIT_NAME_SIZE];
	struct lb_identity identity; /* its times hold only for the very table that it came with */
	struct lb_lease lease;
	struct lb_limit_counters counted, baseline;
	uint64_t longest_delay;
	struct {
		uint64_t seen_at, count;
	} regulars[LB_AGES];
};

struct state_parent {
	uint64_t key, dropped;
};

struct state_member {
	char name[IF_NAMESIZE];
	uint32_t number; /* in the keys of its levels */
	uint32_t wanted_mode;
};

/* One that `lbctl ban` made. */
struct state_ban {
	union lb_address address;
	uint64_t until; /* 0 if it lasts until it is lifted */
	uint32_t family, length;
	uint64_t holder; /* its number among the state's holders */
};

struct state_holder {
	char name[LB_HOLDER_SIZE];
};

struct state_regular {
	uint32_t set, fingerprint;
	uint64_t seen_at; /* the middle of the age in which it last came */
};

/* Start with {0}. */
struct state {
	struct state_options options;
	struct policy *policy; /* NULL if it was damaged, or if there is only usage */
	struct list_source lists;
	struct lb_disk_status disk_status;
	struct state_totals totals;
	struct GROWING(struct state_limit) limits;
	struct GROWING(struct state_parent) parents;
	struct GROWING(struct state_member) members;
	struct GROWING(struct state_ban) bans;
	struct GROWING(struct state_holder) holders;
	struct GROWING(struct state_regular) regulars;
	struct levels levels;
	struct usage_book usage;

	uint64_t stored_at; /* 0 unless it comes from disk */
	char damage[512];   /* what could not be read, with the remedies; empty if it is whole */
	char damage_causes[512]; /* the same without remedies, for where those would not work */
};

void state_free(struct state *state);
#define AUTO_STATE CLEANUP(state_free)

/* Adds error_message() to state->damage. */
void state_note_damage(struct state *state);
/* NULL if there is none. */
struct state_limit *state_find_limit(const struct state *state, const char *name);

struct state_options state_options_of(const struct lb_config *config);
struct lb_config state_config(const struct state_options *options);

/* Add this to a time of the datapath's clock to get the state's time. */
uint64_t state_clock_offset(const struct state *state);
