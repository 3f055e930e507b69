/* The limits of one snapshot with their counters, as stats and simulate show them. */
#pragma once

#include "compile/snapshot.h"
#include "report/format/json.h"
#include "util/text.h"

/* A row for each limit, and then limits_print_features(). */
void limits_print(const struct snapshot *snapshot, FILE *out);

/* Tables of delays and early drops, of --drop fair and of pools, each only if it is in use. */
void limits_print_features(const struct snapshot *snapshot, size_t width, FILE *out);

/* "active", "dry run, 9min58s left", "expired" */
struct phrase limit_status(const struct limit_snapshot *limit);

/* Adds the array "limits". */
void limits_add_json(json_object *parent, const struct snapshot *snapshot);

/* Adds "rate" and "burst". */
void terms_add_json(json_object *object, const struct rate *rate, const struct burst *burst);
/* Adds the settings that both show and stats give, from "scope" to "under". */
void limit_add_settings_json(json_object *object, const struct limit *limit);

/* The table of limits with --shared, and the object for one of them. */
void pools_print(const struct snapshot *snapshot, size_t width, FILE *out);
json_object *pool_json(const struct limit_snapshot *entry, uint64_t now);
/* What is wrong with a shared limit, in words that follow its name, or NULL. */
const char *pool_trouble(const struct lb_lease *lease, uint64_t now);

/* The tree of parents, and the array "parents", each only if there are any. */
void parents_print(const struct snapshot *snapshot, size_t width, FILE *out);
void parents_add_json(json_object *document, const struct snapshot *snapshot);
/* Adds "under" and "min_per_second" if they are set. */
void child_add_json(json_object *object, const struct child *child);
/* The array of a policy's parents, without what they have counted. */
json_object *parents_json(const struct policy *policy);
