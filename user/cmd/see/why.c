#include "report/why.h"
#include "cmd/common/command.h"
#include "netlink/neighbour.h"
#include "policy/customer_lines.h"
#include "policy/customers.h"
#include "policy/match/member_name.h"
#include "policy/scope.h"
#include "policy/value/address_text.h"
#include "policy/value/mac.h"
#include "state/change.h"
#include "state/maps/bans.h"
#include "state/observe.h"

#include <string.h>

/* A label may have any number of prefixes, and each is compared with every bucket. */
#define MOST_SUBJECTS 64

struct question {
	const char *kind;
	struct phrase word;
	struct subjects subjects;
	char *lines;
};

static void question_free(struct question *question)
{
	free(question->subjects.items);
	free(question->lines);
}

/* A route may lead to the member itself, or to a bridge of which it is a port. */
static int add_neighbour(const struct change *change, const struct neighbour *neighbour,
			 bool has_address, struct subjects *subjects)
{
	struct subject subject = {.address = neighbour->address,
				  .mac = neighbour->mac,
				  .has_address = has_address,
				  .is_behind_router = neighbour->is_behind_router};
	const struct zone_member *member = members_at_index(&change->members, neighbour->ifindex);
	int port;

	if (!member && change->members.count) {
		TRY(neighbour_find_port(neighbour, &port));
		member = members_at_index(&change->members, port);
	}
	if (member && !member->is_gone)
		subject.member = member_name_of(member->name);
	APPEND(subjects, subject);
	return 0;
}

static int add_subjects(const struct change *change, const struct prefix *prefix,
			struct subjects *subjects)
{
	AUTO_GROWING struct neighbours known = {0};
	struct neighbour neighbour = {.mac = *prefix};

	if (prefix->family == PREFIX_OF_MEMBER) {
		APPEND(subjects, (struct subject){.member = *prefix});
		return 0;
	}
	if (prefix->family != PREFIX_OF_MAC) {
		TRY(neighbour_find(prefix, &neighbour));
		return add_neighbour(change, &neighbour, true, subjects);
	}
	TRY(neighbours_find_by_mac(prefix, &known));
	for (size_t i = 0; i < MIN(known.count, MOST_SUBJECTS); i++)
		TRY(add_neighbour(change, &known.items[i], true, subjects));
	return known.count ? 0 : add_neighbour(change, &neighbour, false, subjects);
}

static int compare_prefixes(const void *one, const void *other)
{
	return prefix_compare(one, other);
}

/* Returns whether any limit has a customer with that label. */
static int ask_of_label(const struct change *change, const char *label, struct question *question)
{
	const struct policy *policy = change->policy;
	AUTO_GROWING struct prefix_rules all = {0};
	AUTO_GROWING struct prefixes prefixes = {0};

	for (size_t i = 0; i < policy->limit_count; i++) {
		AUTO_GROWING struct prefix_rules lines = {0};

		TRY(customer_lines_with_label(policy, &policy->limits[i], label, &lines));
		for (size_t n = 0; n < lines.count; n++)
			APPEND(&prefixes, lines.items[n].prefix);
		TRY(customer_lines_add_boosts(policy, &policy->limits[i], &lines, &lines));
		for (size_t n = 0; n < lines.count; n++)
			APPEND(&all, lines.items[n]);
	}
	if (!all.count)
		return false;
	question->kind = "label";
	question->lines = customer_lines_text(policy, &all);
	SORT_DISTINCT(&prefixes, compare_prefixes);
	if (prefixes.count > MOST_SUBJECTS)
		complain(
			"warning: the label has %zu prefixes, and only the first %d are looked into",
			prefixes.count, MOST_SUBJECTS);
	for (size_t i = 0; i < MIN(prefixes.count, MOST_SUBJECTS); i++)
		TRY(add_subjects(change, &prefixes.items[i], &question->subjects));
	return true;
}

/* An interface that has not joined the zone counts too, if a --for line names it. */
static int is_interface(const struct change *change, const struct prefix *name)
{
	const struct policy *policy = change->policy;
	const char *text = (const char *)name->address.bytes;
	struct prefix_rule rule;
	int found = !change->attachment->is_zoned && strcmp(text, change->attachment->name) == 0;

	for (size_t i = 0; !found && i < change->members.count; i++)
		found = !change->members.items[i].is_gone &&
			strcmp(text, change->members.items[i].name) == 0;
	for (size_t i = 0; !found && i < policy->limit_count; i++)
		found = customers_find(policy, &policy->limits[i], name, clock_ns(CLOCK_REALTIME),
				       &rule);
	return found;
}

static bool read_address(const char *word, struct prefix *address)
{
	return mac_read(word, address) || prefix_parse("why", word, address) == 0;
}

static int ask(const struct change *change, const char *word, struct question *question)
{
	struct prefix prefix;

	if (read_address(word, &prefix)) {
		question->kind = prefix.family == PREFIX_OF_MAC ? "mac" : "address";
		question->word = prefix_text(&prefix);
		return add_subjects(change, &prefix, &question->subjects);
	}

	int found = ask_of_label(change, word, question);

	question->word = phrase_of("%s", word);
	if (found)
		return MIN(found, 0);
	prefix = member_name_of(word);
	TRY(found = strlen(word) < IF_NAMESIZE ? is_interface(change, &prefix) : false);
	question->kind = "dev";
	if (found)
		return add_subjects(change, &prefix, &question->subjects);
	if (address_text_resembles(word))
		return prefix_parse("why", word, &prefix);
	return refuse(
		"why: '%.80s' is not an address, nor a label or an interface of %s; `lbctl usage` lists the labels",
		word, change->attachment->name);
}

static int read_bans(struct attachment *attachment, const struct subjects *subjects, uint64_t now,
		     struct bans *bans, struct lb_holders *holders)
{
	AUTO_GROWING struct bans covering = {0};

	for (size_t i = 0; i < subjects->count; i++) {
		if (!subjects->items[i].has_address)
			continue;
		TRY(live_bans_read(&attachment->maps, &subjects->items[i].address, now, &covering,
				   holders));
		for (size_t n = 0; n < covering.count; n++)
			APPEND(bans, covering.items[n]);
	}
	return 0;
}

/* The lock is let go before anything is printed, so that a slow reader holds up no change. */
static int inquire(struct attachment *attachment, const char *word, json_object **document)
{
	CLEANUP(question_free) struct question question = {0};
	AUTO_SNAPSHOT struct snapshot snapshot = {0};
	AUTO_CHANGE struct change *change = NULL;
	AUTO_GROWING struct bans bans = {0};
	struct lb_holders holders;
	struct fair_sources sources = {.hashing = &attachment->config.hashing};
	struct table_view table;

	TRY(change_begin(attachment, &change));
	TRY(ask(change, word, &question));
	TRY(observe_snapshot(attachment, false, &snapshot));
	TRY(read_bans(attachment, &question.subjects, snapshot.now, &bans, &holders));
	TRY(maps_table(&attachment->maps, true, &table));
	TRY(MAPS_MAP(&attachment->maps, MAP_SOURCES, &sources.sets));
	for (size_t i = 0; i < snapshot.warning_count; i++)
		complain("warning: %s", snapshot.warnings[i]);
	return why_document(&(struct inquiry){question.kind, question.word.text, &question.subjects,
					      question.lines, &snapshot, change->policy,
					      &change->lists.stored, &bans, &holders, &table,
					      &sources},
			    document);
}

/* An interface that is asked about needs no --dev beside it. */
static int open_attachment(const char *dev, const char *word, struct attachment **attachment)
{
	if (!dev && if_nametoindex(word) && attachment_open_one(word, attachment) == 0)
		return 0;
	return attachment_open_one(dev, attachment);
}

static int run(const struct args *args)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	AUTO_JSON json_object *document = NULL;

	TRY(open_attachment(args->value[OPT_DEV], args->words[0], &attachment));
	TRY(inquire(attachment, args->words[0], &document));
	(args->value[OPT_JSON] ? json_print : why_print)(document, stdout);
	return 0;
}

const struct command command_why = {
	.name = "why",
	.summary = "say which allows, bans, lists and limits apply to someone",
	.usage = "ADDRESS|MAC|LABEL|DEV [--json]",
	.example = "lbctl why 198.51.100.7\nlbctl why ann",
	.options = OPTION(JSON) | OPTION(DEV),
	.min_words = 1,
	.max_words = 1,
	.run = run,
};
