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

/* Without its limit, a key still shows its scope: the other fields are zero. */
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

static struct phrase date_of(const struct event *event)
{
	return date_text(event->date - event->date % NS_PER_MS);
}

static void describe(const struct event *event, char *text, size_t size)
{
	const char *limit = event->limit ? event->limit->name : "a removed limit";
	const char *dry_run = event->limit && event->limit->dry_run ? " (dry run)" : "";

	switch (event->kind) {
	case EVENT_BAN:
		text_append(text, size, ": %s for %s, by %s%s",
			    key_describe_on(event->member, &event->key, fields_of(event)).text,
			    time_text(event->length).text, limit, dry_run);
		break;
	case EVENT_BAN_BY_HAND:
		text_append(text, size, ": %s %s%s, by user %u",
			    key_describe_on(event->member, &event->key, fields_of(event)).text,
			    event->length ? "for " : "until it is lifted",
			    event->length ? human_time(event->length).text : "", event->user);
		break;
	case EVENT_UNBAN:
	case EVENT_POLICY:
	case EVENT_LIST:
		text_append(text, size, ": user %u ran: %s", event->user, event->command);
		break;
	case EVENT_STARTED_DROPPING:
	case EVENT_EXPIRED:
		text_append(text, size, ": %s%s", limit, dry_run);
		break;
	case EVENT_STOPPED_DROPPING:
		text_append(text, size, ": %s%s, after %s in %s", limit, dry_run,
			    text_count(event->count, "drop", "drops").text,
			    human_time(event->length).text);
		break;
	case EVENT_SURGE:
		text_append(text, size, ": %s, where %s is usual%s%s",
			    human_rate(event->rate, false).text,
			    human_rate(event->usual_rate, false).text,
			    event->command ? "; try: lbctl " : "", event->command ?: "");
		break;
	case EVENT_SURGE_OVER:
		text_append(text, size, ": after %s in %s, at up to %s%s%s",
			    text_count(event->count, "packet", "packets").text,
			    human_time(event->length).text, human_rate(event->rate, false).text,
			    event->file ? "; samples are in " : "", event->file ?: "");
		break;
	case EVENT_LOST_BANS:
		text_append(text, size, ": %s", text_count(event->count, "ban", "bans").text);
		break;
	case EVENT_LOST_COMMANDS:
		text_append(text, size, ": %s",
			    text_count(event->count, "command", "commands").text);
		break;
	case EVENT_ATTACHED:
	case EVENT_DETACHED:
		break;
	}
}

void event_print(const struct event *event, FILE *out)
{
	char line[1024];

	snprintf(line, sizeof(line), "%s %s %s", date_of(event).text, event->interface,
		 kind_words[event->kind]);
	describe(event, line, sizeof(line));

	AUTO_FREE char *harmless = text_harmless(line);

	fprintf(out, "%s\n", harmless);
}

static void add_limit(json_object *object, const struct limit *limit)
{
	if (limit)
		json_add_text(object, "limit", limit->name);
	else
		json_add_null(object, "limit");
	json_add_flag(object, "dry_run", limit && limit->dry_run);
}

static void add_ban(json_object *object, const struct event *event)
{
	add_limit(object, event->limit);
	key_add_json(object, event->member, &event->key, fields_of(event));
	if (event->length)
		json_add_seconds(object, "seconds", event->length);
	else
		json_add_null(object, "seconds");
	if (event->kind == EVENT_BAN_BY_HAND)
		json_add_count(object, "user", event->user);
}

static void add_text_or_null(json_object *object, const char *key, const char *text)
{
	if (text)
		json_add_text(object, key, text);
	else
		json_add_null(object, key);
}

static void add_surge(json_object *object, const struct event *event)
{
	json_add_count(object, "packets_per_second", (uint64_t)event->rate);
	if (event->kind == EVENT_SURGE) {
		json_add_count(object, "usual_packets_per_second", (uint64_t)event->usual_rate);
		add_text_or_null(object, "suggestion", event->command);
	} else {
		json_add_count(object, "packets", event->count);
		json_add_seconds(object, "seconds", event->length);
	}
	add_text_or_null(object, "file", event->file);
}

static void add_details(json_object *object, const struct event *event)
{
	switch (event->kind) {
	case EVENT_BAN:
	case EVENT_BAN_BY_HAND:
		add_ban(object, event);
		break;
	case EVENT_UNBAN:
	case EVENT_POLICY:
	case EVENT_LIST:
		json_add_count(object, "user", event->user);
		json_add_text(object, "command", event->command);
		break;
	case EVENT_STARTED_DROPPING:
	case EVENT_EXPIRED:
		add_limit(object, event->limit);
		break;
	case EVENT_STOPPED_DROPPING:
		add_limit(object, event->limit);
		json_add_count(object, "packets", event->count);
		json_add_seconds(object, "seconds", event->length);
		break;
	case EVENT_SURGE:
	case EVENT_SURGE_OVER:
		add_surge(object, event);
		break;
	case EVENT_LOST_BANS:
	case EVENT_LOST_COMMANDS:
		json_add_count(object, event->kind == EVENT_LOST_BANS ? "bans" : "commands",
			       event->count);
		break;
	case EVENT_ATTACHED:
	case EVENT_DETACHED:
		break;
	}
}

void event_print_json(const struct event *event, FILE *out)
{
	AUTO_JSON json_object *object = json_document();

	json_add_text(object, "time", date_of(event).text);
	json_add_text(object, "interface", event->interface);
	json_add_text(object, "event", kind_words[event->kind]);
	add_details(object, event);
	json_print(object, out);
}
