#include "report/event.h"

#include "policy/value/units.h"
#include "report/flows/key.h"
#include "report/format/human.h"

static const char *const kind_words[] = {
	[EVENT_BAN] = "ban",
	[EVENT_BAN_BY_HAND] = "ban",
	[EVENT_UNBAN] = "unban",
	[EVENT_POLICY] = "policy",
	[EVENT_LIST] = "list",
	[EVENT_STARTED_DROPPING] = "dropping",
	[EVENT_STOPPED_DROPPING] = "calm",
	[EVENT_EXPIRED] = "expired",
	[EVENT_SURGE] = "surge",
	[EVENT_SURGE_OVER] = "surge-over",
	[EVENT_ATTACHED] = "attached",
	[EVENT_DETACHED] = "detached",
	[EVENT_LOST_BANS] = "lost",
	[EVENT_LOST_COMMANDS] = "lost",
};

/* If the limit has been removed, its scope is taken to be the fields of the key that are not 0. */
static unsigned int fields_of(const struct event *event)
{
	const struct lb_key *key = &event->key;

	if (event->kind == EVENT_BAN_BY_HAND)
		return SCOPE_SRC;
	if (event->limit)
		return event->limit->scope.fields;
	return (key->src_length && !(key->family & LB_KEY_MAC_IN_SRC) ? SCOPE_SRC : 0U) |
	       (key->dst_length && !(key->family & LB_KEY_MAC_IN_DST) ? SCOPE_DST : 0U) |
	       (key->family & LB_KEY_OF_MAC ? SCOPE_MAC : 0U) | (key->proto ? SCOPE_PROTO : 0U) |
	       (key->sport ? SCOPE_SPORT : 0U) | (key->dport ? SCOPE_DPORT : 0U) |
	       (event->member ? SCOPE_DEV : 0U);
}

/* Each kind of event is described once, for both of its forms. */
struct description {
	char line[1024];
	json_object *json;
};

#define SAY(description, ...) \
	text_append((description)->line, sizeof((description)->line), __VA_ARGS__)

static void describe_limit(struct description *told, const struct limit *limit)
{
	const bool dry_run = limit && limit->dry_run;

	SAY(told, "%s%s", limit ? limit->name : "a removed limit", dry_run ? " (dry run)" : "");
	json_add_text(told->json, "limit", limit ? limit->name : NULL);
	json_add_flag(told->json, "dry_run", dry_run);
}

static void describe_ban(struct description *told, const struct event *event)
{
	SAY(told, "%s ", key_describe_on(event->member, &event->key, fields_of(event)).text);
	if (event->kind == EVENT_BAN) {
		SAY(told, "for %s, by ", time_text(event->length).text);
		describe_limit(told, event->limit);
	} else {
		SAY(told, "%s%s, by user %u", event->length ? "for " : "until it is lifted",
		    event->length ? human_time(event->length).text : "", event->user);
		json_add_null(told->json, "limit");
		json_add_flag(told->json, "dry_run", false);
	}
	key_add_json(told->json, event->member, &event->key, fields_of(event));
	if (event->length)
		json_add_seconds(told->json, "seconds", event->length);
	else
		json_add_null(told->json, "seconds");
	if (event->kind == EVENT_BAN_BY_HAND)
		json_add_count(told->json, "user", event->user);
}

/* "after 45 drops in 3s" */
static void describe_end(struct description *told, const struct event *event, const char *one,
			 const char *several)
{
	SAY(told, "after %s in %s", text_count(event->count, one, several).text,
	    human_time(event->length).text);
	json_add_count(told->json, "packets", event->count);
	json_add_seconds(told->json, "seconds", event->length);
}

static void describe_surge(struct description *told, const struct event *event)
{
	json_add_count(told->json, "packets_per_second", (uint64_t)event->rate);
	if (event->kind == EVENT_SURGE) {
		SAY(told, "%s, where %s is usual%s%s", human_rate(event->rate, false).text,
		    human_rate(event->usual_rate, false).text,
		    event->command ? "; try: lbctl " : "", event->command ?: "");
		json_add_count(told->json, "usual_packets_per_second", (uint64_t)event->usual_rate);
		json_add_text(told->json, "suggestion", event->command);
	} else {
		describe_end(told, event, "packet", "packets");
		SAY(told, ", at up to %s%s%s", human_rate(event->rate, false).text,
		    event->file ? "; samples are in " : "", event->file ?: "");
	}
	json_add_text(told->json, "file", event->file);
}

static void describe_lost(struct description *told, uint64_t count, const char *one,
			  const char *several)
{
	SAY(told, "%s", text_count(count, one, several).text);
	json_add_count(told->json, several, count);
}

static void describe_details(struct description *told, const struct event *event)
{
	switch (event->kind) {
	case EVENT_BAN:
	case EVENT_BAN_BY_HAND:
		describe_ban(told, event);
		break;
	case EVENT_UNBAN:
	case EVENT_POLICY:
	case EVENT_LIST:
		SAY(told, "user %u ran: %s", event->user, event->command);
		json_add_count(told->json, "user", event->user);
		json_add_text(told->json, "command", event->command);
		break;
	case EVENT_STARTED_DROPPING:
	case EVENT_EXPIRED:
		describe_limit(told, event->limit);
		break;
	case EVENT_STOPPED_DROPPING:
		describe_limit(told, event->limit);
		SAY(told, ", ");
		describe_end(told, event, "drop", "drops");
		break;
	case EVENT_SURGE:
	case EVENT_SURGE_OVER:
		describe_surge(told, event);
		break;
	case EVENT_LOST_BANS:
		describe_lost(told, event->count, "ban", "bans");
		break;
	case EVENT_LOST_COMMANDS:
		describe_lost(told, event->count, "command", "commands");
		break;
	case EVENT_ATTACHED:
	case EVENT_DETACHED:
		break;
	}
}

void event_print(const struct event *event, bool as_json, FILE *out)
{
	const struct phrase date = date_text(event->date - event->date % NS_PER_MS);
	AUTO_JSON json_object *json = json_document();
	struct description told = {.json = json};

	json_add_text(json, "time", date.text);
	json_add_text(json, "interface", event->interface);
	json_add_text(json, "event", kind_words[event->kind]);
	describe_details(&told, event);

	AUTO_FREE char *interface = text_harmless(event->interface);
	AUTO_FREE char *details = text_harmless(told.line);

	if (as_json)
		json_print(json, out);
	else
		fprintf(out, "%s %s %s%s%s\n", date.text, interface, kind_words[event->kind],
			*details ? ": " : "", details);
}
