#include "cmd/common/command.h"
#include "cmd/common/live_edit.h"
#include "live/sampler.h"
#include "policy/edit.h"
#include "policy/statement.h"
#include "policy/value/units.h"
#include "protect/plan.h"
#include "report/format/json.h"
#include "util/base.h"
#include "util/process.h"

#include <string.h>

#define DEFAULT_LEARNING (30 * NS_PER_SECOND)
#define TEXT_WIDTH 96

static int learn_second(struct attachment *attachment, struct sampler *sampler,
			struct demands *demands)
{
	AUTO_GROWING struct top_samples samples = {0};
	uint64_t start = kernel_clock_ns(), length = 0, before, after;

	TRY(services_count_handshakes(&before));
	while (length < NS_PER_SECOND) {
		stop_nap(SAMPLER_INTERVAL);
		TRY(sampler_read(sampler, attachment, &samples));
		length = kernel_clock_ns() - start;
	}
	TRY(services_count_handshakes(&after));

	double per_second = (double)NS_PER_SECOND / (double)length;

	demands_add_second(demands, &samples, per_second * sampler_loss_factor(sampler),
			   per_second * (double)(after - before));
	return 0;
}

static int learn(struct attachment *attachment, uint64_t seconds, struct demands *demands)
{
	bool shows_progress = isatty(STDERR_FILENO);
	struct sampler sampler;

	TRY(sampler_start(&sampler, attachment));
	complain("learning the traffic of %s for %s; Ctrl-C stops, and changes nothing",
		 attachment->name, time_text(seconds * NS_PER_SECOND).text);
	for (uint64_t done = 0; done < seconds; done++) {
		if (shows_progress)
			fprintf(stderr, "%ju of %ju seconds\r", (uintmax_t)done,
				(uintmax_t)seconds);
		TRY(learn_second(attachment, &sampler, demands));
	}
	if (shows_progress)
		fprintf(stderr, "%*s\r", (int)sizeof("86400 of 86400 seconds"), "");
	demands_finish(demands);
	return 0;
}

/* The sockets are read before and after learning. A UDP socket that is there only once is a
 * client's, and no service. */
static int make_plan(struct attachment *attachment, uint64_t seconds, struct protection *protection)
{
	AUTO_FREE struct services *before = allocate(1, sizeof(*before));
	AUTO_FREE struct services *after = allocate(1, sizeof(*after));
	CLEANUP(demands_free) struct demands demands = {0};

	TRY(attachment_need_hook(attachment, LB_INGRESS));
	TRY(services_read(before));
	demands_begin(&demands, before);
	TRY(learn(attachment, seconds, &demands));
	TRY(services_read(after));
	protection_plan(protection, &demands, after, services_have_direct_return());
	return 0;
}

static bool is_planned(const struct limit *planned, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(planned[i].name, name) == 0)
			return true;
	return false;
}

/* A limit that stays is set again and not removed, so it keeps its counters and its regulars. */
static int edit(struct policy *policy, void *context)
{
	const struct planned_limits *lines = &((const struct protection *)context)->limits;
	AUTO_FREE struct limit *planned = allocate(lines->count, sizeof(*planned));

	for (size_t i = 0; i < lines->count; i++)
		TRY(limit_parse(lines->items[i].line, &planned[i]));
	for (size_t i = policy->limit_count; i--;) {
		const struct limit old = policy->limits[i];

		if (protection_owns(old.name) && !is_planned(planned, lines->count, old.name))
			TRY(policy_unset_rate(policy, old.name, &(struct prefix_list){0}));
	}
	for (size_t i = 0; i < lines->count; i++)
		TRY(policy_set_rate(policy, &(struct rate_request){.limit = planned[i]},
				    clock_ns(CLOCK_REALTIME)));
	return 0;
}

static void print_comment(const char *text)
{
	while (*text) {
		size_t length = strlen(text);

		if (length > TEXT_WIDTH)
			length = (size_t)((const char *)memrchr(text, ' ', TEXT_WIDTH) - text);
		printf("# %.*s\n", (int)length, text);
		text += length + (text[length] == ' ');
	}
}

static void print_plan(const struct protection *protection)
{
	for (size_t i = 0; i < protection->limits.count; i++) {
		print_comment(protection->limits.items[i].reason);
		printf("%s\n\n", protection->limits.items[i].line);
	}
	print_comment(protection->remarks);
}

static void print_plan_as_json(const char *dev, const struct protection *protection)
{
	AUTO_JSON json_object *document = json_outcome(dev, false);
	json_object *limits = json_add_array(document, "limits");

	for (size_t i = 0; i < protection->limits.count; i++) {
		json_object *limit = json_append_object(limits);

		json_add_text(limit, "command", protection->limits.items[i].line);
		json_add_text(limit, "reason", protection->limits.items[i].reason);
	}
	json_print(document, stdout);
}

static void echo(const char *dev, const void *context)
{
	const struct protection *protection = context;

	print_plan(protection);
	printf("\n%s: these %zu limits hold now. `sudo lbctl save` keeps them.\n", dev,
	       protection->limits.count);
}

static int run(const struct args *args)
{
	CLEANUP(protection_free) struct protection protection = {0};
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	uint64_t time = DEFAULT_LEARNING;

	TRY(option_time(args, OPT_LEARN, NS_PER_SECOND, SECONDS_PER_DAY * NS_PER_SECOND, &time));
	TRY(attachment_open_one(args->value[OPT_DEV], &attachment));
	TRY(make_plan(attachment, howmany(time, NS_PER_SECOND), &protection));
	if (!args->value[OPT_PRINT])
		return live_edit_run(args, &(struct live_edit){edit, echo, NULL, NULL},
				     &protection);
	if (args->value[OPT_JSON])
		print_plan_as_json(attachment->name, &protection);
	else
		print_plan(&protection);
	return 0;
}

const struct command command_protect = {
	.name = "protect",
	.summary = "set limits against the usual floods, with no numbers to choose",
	.usage = "[--learn TIME] [--print]",
	.details =
		"It looks at this host's sockets and traffic, and then sets limits named protect-*\n"
		"against floods of SYNs, of stray packets, of reflected answers, of ICMP, and on each\n"
		"UDP service. Run again, it replaces only those. It is best run at a busy time.",
	.example = "lbctl protect\nlbctl protect --learn 10min --print",
	.options = OPTION(LEARN) | OPTION(PRINT) | OPTIONS_LIVE_EDIT,
	.run = run,
};
