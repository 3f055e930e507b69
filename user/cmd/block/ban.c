#include "cmd/common/command.h"
#include "cmd/common/live_edit.h"
#include "cmd/common/ssh_guard.h"
#include "policy/allow.h"
#include "policy/statement.h"
#include "policy/value/units.h"
#include "state/cutoff_guard.h"
#include "state/maps/bans.h"
#include "state/maps/event_log.h"
#include "util/base.h"

/* A date is turned into the kernel's time by two clocks, which are not read at the same instant. */
#define SAME_DATE (100 * NS_PER_MS)

struct request {
	struct prefixes prefixes;
	uint64_t until;	    /* CLOCK_REALTIME nanoseconds; 0 if the bans last */
	const char *holder; /* empty without --by */
	struct bans bans;
	bool changed;
};

static void request_free(struct request *request)
{
	free(request->prefixes.items);
	free(request->bans.items);
}

static int check(const struct change *change, struct ssh_guard *guard,
		 const struct prefixes *prefixes)
{
	bool warned = false;

	if (attachment_need_hook(change->attachment, LB_INGRESS) < 0)
		return fail("a ban would not hold: %s", error_message());
	for (size_t i = 0; i < prefixes->count; i++) {
		const struct prefix *prefix = &prefixes->items[i];
		char line[LB_STATEMENT_SIZE];
		struct match allow;
		int is_allowed =
			warned ? 0 : policy_find_source_allow(change->policy, prefix, &allow);

		TRY(is_allowed);
		TRY(ssh_guard_check_ban(guard, change->policy, prefix));
		if (!is_allowed)
			continue;
		allow_format(&allow, line);
		complain(
			"warning: an allow wins over a ban, so the ban on %s drops nothing while the policy has `%s`",
			prefix_text(prefix).text, line);
		warned = true;
	}
	return 0;
}

static bool changes_deadline(const struct ban *ban, uint64_t tolerance)
{
	return MAX(ban->deadline, ban->former) - MIN(ban->deadline, ban->former) > tolerance;
}

static int add_bans(struct change *change, const struct args *args, struct request *request)
{
	AUTO_LIVE_BANS struct live_bans live = {0};
	uint64_t now = kernel_clock_ns(), date = clock_ns(CLOCK_REALTIME);
	uint64_t left = request->until - MIN(request->until, date);
	uint64_t deadline = request->until ? roundup(now + left, LB_BAN_NOTE + 1) : LB_BAN_FOREVER;

	TRY(live_bans_open(&change->attachment->maps, &live));

	int holder = ban_table_enter_holder(&live.table, request->holder, now);

	TRY(holder);
	for (size_t i = 0; i < request->prefixes.count; i++)
		APPEND(&request->bans, (struct ban){.prefix = request->prefixes.items[i],
						    .holder = (uint8_t)holder,
						    .deadline = deadline});
	TRY(ban_table_edit(&live.table, &request->bans, now));
	TRY(ban_table_check_room(&live.table, lists_count_entries(&change->lists.stored), now));
	for (size_t i = 0; i < request->bans.count; i++)
		request->changed |= changes_deadline(&request->bans.items[i],
						     args->value[OPT_UNTIL] ? SAME_DATE : 0);
	if (!request->changed)
		return 0;
	TRY(live_bans_commit(&live));
	for (size_t i = 0; i < request->prefixes.count; i++)
		event_log_ban(&change->attachment->maps, &request->prefixes.items[i],
			      request->until ? MAX(left, 1) : 0);
	return 0;
}

static json_object *outcome_of(const char *dev, const struct request *request)
{
	json_object *document = json_outcome(dev, request->changed);
	json_object *prefixes = json_add_array(document, "prefixes");

	for (size_t i = 0; i < request->prefixes.count; i++)
		json_append_text(prefixes, prefix_text(&request->prefixes.items[i]).text);
	if (*request->holder)
		json_add_text(document, "by", request->holder);
	if (request->until)
		json_add_text(document, "until", date_text(request->until).text);
	return document;
}

static void echo(const char *name, const struct request *request)
{
	AUTO_FREE char *dev = text_harmless(name);
	size_t shortened = 0;

	for (size_t i = 0; i < request->bans.count; i++)
		shortened += request->bans.items[i].former > request->bans.items[i].deadline;
	printf("%s: banned %s until %s", dev, prefix_words_text(&request->prefixes).text,
	       request->until ? date_text(request->until).text : "`lbctl unban`");
	if (shortened)
		printf(", in place of %s", text_count(shortened, "longer ban", "longer bans").text);
	putchar('\n');
}

static int run(const struct args *args)
{
	CLEANUP(request_free) struct request request = {.holder = args->value[OPT_BY] ?: ""};
	AUTO_OPENED struct opened opened = {0};
	uint64_t date = clock_ns(CLOCK_REALTIME);
	struct ssh_guard guard;

	TRY(prefix_words_parse(&command_ban, args, false, &request.prefixes));
	TRY(holder_check(request.holder));
	TRY(expiry_from_args(args, date, &request.until));
	if (args->value[OPT_UNTIL] && request.until <= date)
		return refuse("--until: %s has passed", date_text(request.until).text);
	ssh_guard_begin(&guard, args);
	TRY(command_open(args, &opened));
	TRY(check(opened.change, &guard, &request.prefixes));
	if (!args->value[OPT_FORCE])
		TRY(cutoff_guard_check_bans(opened.change, &request.prefixes));
	TRY(add_bans(opened.change, args, &request));
	change_end(&opened.change);
	if (command_report(args, outcome_of(opened.attachment->name, &request)))
		echo(opened.attachment->name, &request);
	return 0;
}

const struct command command_ban = {
	.name = "ban",
	.summary = "drop all that arrives from some addresses",
	.usage = "PREFIX... [--expire TIME | --until DATE] [--by NAME] [--force]",
	.details =
		"A ban lasts until it lapses or is lifted, and apply leaves it alone. An allow wins\n"
		"over a ban. Banning a prefix again gives it the new time. Each --by has bans of its\n"
		"own, and an address is banned while any of them lasts.\n",
	.example = "lbctl ban 198.51.100.7 --expire 10min\n"
		   "lbctl ban 203.0.113.0/24 2001:db8:bad::/48\n",
	.options = OPTION(EXPIRE) | OPTION(UNTIL) | OPTION(BY) | OPTION(FORCE) | OPTIONS_LIVE_EDIT,
	.min_words = 1,
	.max_words = ARGS_ANY_NUMBER,
	.run = run,
};
