#include "cmd/common/command.h"
#include "cmd/common/live_edit.h"
#include "policy/amendment.h"
#include "policy/check/customer_doubts.h"
#include "policy/customer_lines.h"
#include "policy/edit.h"
#include "policy/match/match.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/value/burst.h"
#include "policy/value/units.h"

struct setting {
	struct rate_request request; /* for a customer, it becomes the first line that is set */
	struct amendment amendment;
	size_t lines;
	char doubt[DOUBT_SIZE];
	struct limit before; /* a customer's limit */
	char *former;
};

static void setting_free(struct setting *setting)
{
	amendment_free(&setting->amendment);
	free(setting->former);
}

static int edit_limit(struct policy *policy, void *context)
{
	struct setting *setting = context;
	const struct limit *old = policy_find(policy, setting->request.limit.name);

	if (old && !limit_equal(old, &setting->request.limit)) {
		setting->former = allocate(LB_STATEMENT_SIZE + 1, 1);
		limit_format(old, setting->former);
		text_append(setting->former, LB_STATEMENT_SIZE + 1, "\n");
	}
	TRY(customers_doubt(policy, &setting->request, setting->doubt));
	return policy_set_rate(policy, &setting->request, setting->amendment.wall_clock);
}

static void warn_of_boost(const struct setting *setting, const struct prefix_rule *boost)
{
	const char *prefixes = setting->amendment.args->value[OPT_FOR];

	complain(
		"warning: the boost to %s holds until %s; to end it, run: lbctl unset-rate %s --%s '%s' --boost",
		rate_text(&boost->rate).text, date_text(boost->until).text, setting->before.name,
		prefixes ? "for" : "label", prefixes ?: setting->amendment.args->value[OPT_LABEL]);
}

static int set_line(struct policy *policy, struct setting *setting, const struct rate_request *line)
{
	const uint64_t wall_clock = setting->amendment.wall_clock;
	struct prefix_rule rule;

	if (!line->limit.until && line->limit.rate.kind != RATE_BLOCK &&
	    customers_find(policy, &setting->before, line->customer.prefixes, wall_clock, &rule) >
		    0 &&
	    rule.until)
		warn_of_boost(setting, &rule);
	if (!*setting->doubt)
		TRY(customers_doubt(policy, line, setting->doubt));
	if (!setting->lines++)
		setting->request = *line;
	return policy_set_rate(policy, line, wall_clock);
}

static int edit_customer(struct policy *policy, void *context)
{
	struct setting *setting = context;
	const struct rate_request given = setting->request;
	const struct limit *limit;
	struct rate_request line;
	int more;

	TRY(policy_find_customers_limit(policy, &given, &limit));
	if (limit_has_lapsed(limit, setting->amendment.wall_clock))
		return refuse(
			"limit '%s' lapsed at %s, so --for would not hold; set the limit again first",
			limit->name, date_text(limit->until).text);
	setting->before = *limit;
	TRY(amendment_begin(&setting->amendment, policy, &given));
	while ((more = amendment_next(&setting->amendment, policy, &given, &line)) > 0)
		TRY(set_line(policy, setting, &line));
	TRY(more);
	TRY(amendment_update_boosts(&setting->amendment, policy, &given));
	setting->former = customer_lines_text(policy, &setting->amendment.replaced);
	return 0;
}

static void print_terms(const struct limit *limit)
{
	const struct rate *rate = &limit->rate;
	double per_second = rate_per_second(rate);

	fputs(rate_text(rate).text, stdout);
	if (!rate_has_bucket(rate)) {
		puts(rate->kind == RATE_BLOCK ? " (drops all that match)" : " (only counts)");
		return;
	}
	if (per_second < 1)
		printf(" (a packet every %.5g seconds)", 1 / per_second);
	else
		printf(" (%.*g %s%s a second)", per_second < 1000 ? 6 : 12, per_second,
		       rate->kind == RATE_BYTES ? "byte" : "packet", per_second == 1 ? "" : "s");
	printf(", burst %s\n", burst_describe(rate, &limit->burst).text);
}

static void print_reach(const struct limit *limit)
{
	char match[LB_STATEMENT_SIZE] = "";
	struct match tests = limit->match;

	tests.direction = MATCH_UNSTATED;
	match_append_options(&tests, match, sizeof(match));
	printf("  %s%s, for %s %s %s%s%s\n",
	       limit->scope.fields ? "a bucket for each " : "one bucket",
	       limit->scope.fields ? scope_text(&limit->scope).text : "", *match ? "the" : "all",
	       direction_name(match_hook(&limit->match)),
	       limit_covers_every_frame(limit) ? "frames" : "packets", *match ? " that match" : "",
	       match);
}

static void print_place(const struct child *child)
{
	if (*child->under)
		printf("  shares the rate of %s\n", child->under);
	if (child->min.amount)
		printf("  is left %s at least\n", rate_text(&child->min).text);
}

static void print_trial(const struct limit *limit)
{
	if (limit->dry_run)
		puts("  dry run: everything passes, and stats counts what would be dropped");
	if (limit->until)
		printf("  lapses at %s\n", date_text(limit->until).text);
}

static void print_features(const struct limit *limit)
{
	if (limit->overhead || limit->min_frame)
		printf("  each frame counts %+d bytes, and %u at least\n", limit->overhead,
		       limit->min_frame);
	print_trial(limit);
	if (limit->ban)
		printf("  %s banned for %s\n",
		       limit->scope.fields ? "a key that overflows is"
					   : "after an overflow, all that match are",
		       time_text(limit->ban).text);
	if (limit->count_dropped)
		puts("  charged also for packets that other limits drop");
	if (limit->delay)
		puts("  packets wait their turn, and leave evenly spaced");
	if (limit->drop != DROP_TAIL)
		printf("  drop policy: %s\n", drop_policy_name(limit->drop));
	if (*limit->pool)
		printf("  shared in the pool %s while 'lbctl sync' runs\n", limit->pool);
}

static void print_customer(const struct rate_request *request, const struct limit *limit)
{
	printf("  for %s", request->each ? "each bucket within " : "one customer: ");
	prefix_list_print(&request->customer, stdout);
	putchar('\n');
	if (request->limit.until)
		printf("  until %s, and then as before\n", date_text(request->limit.until).text);
	if (request->label)
		printf("  counted in `lbctl usage` as %s\n", request->label);
	if (rate_has_bucket(&request->limit.rate))
		print_features(limit);
	else
		print_trial(limit);
}

static void echo(const char *dev, const void *context)
{
	const struct setting *setting = context;
	const struct rate_request *request = &setting->request;

	printf("%s: %slimit %s: ", dev, request->customer.count ? "within " : "",
	       request->limit.name);
	print_terms(&request->limit);
	print_place(&request->limit.child);
	if (request->customer.count) {
		print_customer(request, &setting->before);
		if (setting->lines > 1)
			printf("  and so for %s with that label\n",
			       text_count(setting->lines - 1, "more line", "more lines").text);
		return;
	}
	print_reach(&request->limit);
	print_features(&request->limit);
}

static int run(const struct args *args)
{
	const uint64_t wall_clock = clock_ns(CLOCK_REALTIME);
	CLEANUP(setting_free)
	struct setting setting = {.amendment = {.args = args, .wall_clock = wall_clock}};
	const struct limit *limit = &setting.request.limit;
	const struct live_edit steps = {args_name_customer(args) ? edit_customer : edit_limit, echo,
					limit->name, &setting.former};

	TRY(rate_request_from_args(args, wall_clock, &setting.request));
	/* A file may hold such a limit, so that a boot after the date does not fail. */
	if (limit_has_lapsed(limit, wall_clock))
		return refuse("--until: %s has passed; give a later date, or --expire TIME",
			      date_text(limit->until).text);
	TRY(live_edit_run(args, &steps, &setting));
	if (*setting.doubt)
		complain("warning: %s", setting.doubt);
	return 0;
}

const struct command command_set_rate = {
	.name = "set-rate",
	.summary = "add or change a limit, or give a customer a rate within one",
	.usage = "SCOPE RATE [OPTION...]",
	.details =
		"SCOPE says what gets a bucket of its own:\n"
		"  flow           addresses, protocol and ports\n"
		"  src, dst       an IPv4 address or an IPv6 /64\n"
		"  src/24,48      a prefix: the IPv4 length, then the IPv6 length\n"
		"  src+dport      any mix of src, dst, proto, sport and dport\n"
		"  mac, mac+dst   a neighbour's Ethernet address, alone or in such a mix\n"
		"  dev, dev+src   an interface of a zone, alone or in such a mix\n"
		"  total          all that matches, together\n"
		"RATE is packets (5/s, 600/min, 10kpps), bits (10mbit) or bytes (10MB/s).\n"
		"0/s drops all that match, and unlimited only counts.\n"
		"A packet must fit every limit that it matches. Setting a name again replaces it.\n"
		"A customer, given by --for or by --label, keeps the options that are left out.\n",
	.example = "lbctl set-rate flow 5/s\n"
		   "lbctl set-rate src 20/s --syn --dport 443 --expire 10min\n"
		   "lbctl set-rate dst 10mbit --egress\n"
		   "lbctl set-rate dst 50mbit --egress --for 198.51.100.7 --label ann\n"
		   "lbctl set-rate dst 80mbit --egress --label ann\n",
	.options = OPTIONS_SET_RATE | OPTION(REPLACE) | OPTION(FORCE) | OPTIONS_LIVE_EDIT,
	.common_options = OPTION(PROTO) | OPTION(DPORT) | OPTION(FROM) | OPTION(SYN) |
			  OPTION(EGRESS) | OPTION(BURST) | OPTION(NAME) | OPTION(DRY_RUN) |
			  OPTION(EXPIRE) | OPTION(BAN),
	.min_words = 2,
	.max_words = 2,
	.run = run,
};
