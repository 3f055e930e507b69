#include "cmd/common/command.h"
#include "report/flows/bans.h"
#include "report/flows/flow_index.h"
#include "report/format/json.h"
#include "state/change.h"
#include "state/maps/bans.h"
#include "state/maps/event_log.h"
#include "state/observe.h"

#include <string.h>

struct lifting {
	struct prefixes prefixes; /* none for --all */
	const char *holder;	  /* NULL for every holder, and for the limits */
	struct snapshot snapshot;
	struct live_bans live;
	struct table_view table;
	struct flow_list banned; /* every bucket that a limit has banned */
	bool *chosen;		 /* for each of those */
	struct bans manual;	 /* those to lift */
	size_t by_limits;	 /* how many of `banned` are chosen */
	bool mends;
};

static void lifting_free(struct lifting *lifting)
{
	free(lifting->prefixes.items);
	snapshot_clear(&lifting->snapshot);
	live_bans_close(&lifting->live);
	flows_free(&lifting->banned);
	free(lifting->chosen);
	free(lifting->manual.items);
}

static int find_banned_buckets(struct attachment *attachment, struct lifting *lifting)
{
	TRY(observe_snapshot(attachment, false, &lifting->snapshot));
	TRY(maps_table(&attachment->maps, true, &lifting->table));
	lifting->banned = (struct flow_list){.top = FLOWS_ALL, .live = true, .only_banned = true};
	if (!lifting->holder)
		flows_collect(&lifting->banned, &lifting->snapshot, &lifting->table, NULL);
	lifting->chosen = allocate(lifting->banned.count, sizeof(*lifting->chosen));
	return 0;
}

static bool is_wanted(const struct lifting *lifting, const struct ban *ban)
{
	return !lifting->holder ||
	       strcmp(lifting->live.table.holders.names[ban->holder], lifting->holder) == 0;
}

/* Returns whether there is a manual ban to lift within the prefix. */
static int choose_manual(struct lifting *lifting, const struct prefix *prefix)
{
	AUTO_GROWING struct bans within = {0};
	const size_t before = lifting->manual.count;

	TRY(ban_table_within(&lifting->live.table, prefix, lifting->snapshot.now, &within));
	for (struct ban *ban = within.items; ban < within.items + within.count; ban++) {
		ban->deadline = 0;
		if (is_wanted(lifting, ban))
			APPEND(&lifting->manual, *ban);
	}
	return lifting->manual.count > before;
}

/* A ban on a wider prefix stays, and so does another holder's. `lifted` says whether there is
 * anything else to lift. */
static int tell_of_other_ban(struct lifting *lifting, const struct prefix *prefix, bool lifted,
			     bool if_exists)
{
	AUTO_GROWING struct bans others = {0};

	TRY(ban_table_covering(&lifting->live.table, prefix, lifting->snapshot.now, &others));
	if (!others.count && !lifted && !if_exists)
		return refuse("%s is not banned%s%s; `lbctl why` says what else may drop it",
			      prefix_text(prefix).text, lifting->holder ? " by " : "",
			      lifting->holder ?: "");
	if (!others.count)
		return 0;

	const char *holder = lifting->live.table.holders.names[others.items->holder];

	error_record("%s stays under the ban on %s%s%s; unban that, or `lbctl allow --from %s`",
		     prefix_text(prefix).text, prefix_text(&others.items->prefix).text,
		     *holder ? " by " : "", holder, prefix_text(prefix).text);
	if (!lifted && !if_exists)
		return ERROR_INPUT;
	complain("warning: %s", error_message());
	return 0;
}

/* Only limits ban by Ethernet address. */
static int choose_by_mac(const struct policy *policy, struct lifting *lifting,
			 const struct prefix *mac, bool if_exists)
{
	bool found = false;

	for (size_t i = 0; i < lifting->banned.count; i++) {
		int holds = flow_holds_neighbour(&lifting->banned.flows[i], mac, policy);

		TRY(holds);
		lifting->chosen[i] |= holds > 0;
		found |= holds > 0;
	}
	if (!found && !if_exists)
		return refuse("%s is not banned; `lbctl why` says what else may drop it",
			      prefix_text(mac).text);
	return 0;
}

static int choose_some(struct change *change, struct lifting *lifting, bool if_exists)
{
	struct prefixes *prefixes = &lifting->prefixes;
	AUTO_FREE bool *lifted = allocate(prefixes->count, sizeof(*lifted));
	AUTO_GROWING struct flow_index index = {0};

	/* They are sorted, so Ethernet addresses come last. */
	while (prefixes->count && prefixes->items[prefixes->count - 1].family == PREFIX_OF_MAC)
		TRY(choose_by_mac(change->policy, lifting, &prefixes->items[--prefixes->count],
				  if_exists));
	TRY(live_bans_open(&change->attachment->maps, &lifting->live));
	TRY(flow_index_make(&lifting->banned, change->policy, &index));
	for (size_t i = 0; i < prefixes->count; i++) {
		int by_limit = flow_index_choose(&index, &lifting->banned, change->policy,
						 &prefixes->items[i], lifting->chosen);

		TRY(by_limit);

		int by_hand = choose_manual(lifting, &prefixes->items[i]);

		TRY(by_hand);
		lifted[i] = by_limit || by_hand;
	}
	TRY(ban_table_edit(&lifting->live.table, &lifting->manual, lifting->snapshot.now));
	for (size_t i = 0; i < prefixes->count; i++)
		TRY(tell_of_other_ban(lifting, &prefixes->items[i], lifted[i], if_exists));
	return 0;
}

static int choose_all_of_holder(struct change *change, struct lifting *lifting)
{
	TRY(live_bans_open(&change->attachment->maps, &lifting->live));
	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		TRY(choose_manual(lifting, &(struct prefix){.family = (uint8_t)family}));
	return ban_table_edit(&lifting->live.table, &lifting->manual, lifting->snapshot.now);
}

static int choose_all(struct change *change, struct lifting *lifting)
{
	struct live_bans *live = &lifting->live;

	if (lifting->holder)
		return choose_all_of_holder(change, lifting);
	lifting->mends = live_bans_open(&change->attachment->maps, live) < 0 ||
			 ban_table_list(&live->table, lifting->snapshot.now, &lifting->manual) < 0;
	if (lifting->mends && !address_trees_are_damaged(live->table.trees))
		return ERROR_FAILED;
	ban_table_clear(&live->table);
	for (size_t i = 0; i < lifting->banned.count; i++)
		lifting->chosen[i] = true;
	return 0;
}

static int lift(struct change *change, struct lifting *lifting, bool if_exists)
{
	struct attachment *attachment = change->attachment;

	TRY(find_banned_buckets(attachment, lifting));
	TRY(lifting->prefixes.count ? choose_some(change, lifting, if_exists)
				    : choose_all(change, lifting));
	if (lifting->manual.count || lifting->mends)
		TRY(live_bans_commit(&lifting->live));
	for (size_t i = 0; i < lifting->banned.count; i++) {
		lifting->by_limits += lifting->chosen[i];
		if (lifting->chosen[i])
			table_lift_ban(&lifting->table, lifting->banned.flows[i].slot,
				       lifting->banned.flows[i].tag.fingerprint);
	}
	if (lifting->manual.count || lifting->by_limits)
		event_log_command(&attachment->maps, LB_COMMAND_UNBAN);
	return 0;
}

static void report(const struct args *args, const char *name, const struct lifting *lifting)
{
	size_t manual = lifting->manual.count, by_limits = lifting->by_limits;
	bool changed = manual || by_limits || lifting->mends;
	json_object *document = json_outcome(name, changed);

	json_add_count(document, "manual_bans", manual);
	json_add_count(document, "limit_bans", by_limits);
	if (command_report(args, document))
		say("%s: lifted %s", name, bans_count_text(manual, by_limits).text);
}

static int run(const struct args *args)
{
	CLEANUP(lifting_free) struct lifting lifting = {.holder = args->value[OPT_BY]};
	AUTO_OPENED struct opened opened = {0};

	TRY(prefix_words_parse(&command_unban, args, true, &lifting.prefixes));
	if (!args->word_count == !args->value[OPT_ALL])
		return refuse("give either the prefixes to unban, or --all");
	TRY(command_open(args, &opened));
	TRY(lift(opened.change, &lifting, args->value[OPT_IF_EXISTS]));
	change_end(&opened.change);
	report(args, opened.attachment->name, &lifting);
	return 0;
}

const struct command command_unban = {
	.name = "unban",
	.summary = "lift bans, also those that a limit's --ban made",
	.usage = "PREFIX|MAC... [--if-exists] | --all\n[--by NAME]",
	.details =
		"It lifts every ban within each prefix. A bucket that a limit banned is emptied too.\n"
		"With --by, it lifts only the bans of that holder.\n",
	.example = "lbctl unban 198.51.100.7\n"
		   "lbctl unban --all\n",
	.options = OPTION(ALL) | OPTION(BY) | OPTION(IF_EXISTS) | OPTION(JSON) | OPTION(DEV),
	.max_words = ARGS_ANY_NUMBER,
	.run = run,
};
