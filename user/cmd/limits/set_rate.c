#include "cmd/common/command.h"
#include "cmd/common/live_edit.h"
#include "policy/check/customer_doubts.h"
#include "policy/edit.h"
#include "policy/match/match.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/value/burst.h"
#include "policy/value/units.h"

struct setting {
	struct rate_request request;
	uint64_t wall_clock;
	char doubt[DOUBT_SIZE];
	struct limit before; /* the limit of that name; without a name if there was none */
};

static int edit(struct policy *policy, void *context)
{
	struct setting *setting = context;
	const struct limit *old = policy_find(policy, setting->request.limit.name);
	struct prefix_rule rule;

	if (old)
		setting->before = *old;
	if (old && setting->request.customer.count && limit_has_lapsed(old, setting->wall_clock))
		return refuse(
			"limit '%s' lapsed at %s, so --for would not hold; set the limit again first",
			old->name, date_text(old->until).text);
	if (old && setting->request.customer.count && !setting->request.limit.until &&
	    customers_find(policy, old, setting->request.customer.prefixes, setting->wall_clock,
			   &rule) > 0 &&
	    rule.until)
		complain(
			"warning: the boost to %s holds until %s; `unset-rate --for --boost` ends it",
			rate_text(&rule.rate).text, date_text(rule.until).text);
	TRY(customers_doubt(policy, &setting->request, setting->doubt));
	return policy_set_rate(policy, &setting->request, setting->wall_clock);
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

static void print_features(const struct limit *limit)
{
	if (limit->overhead || limit->min_frame)
		printf("  each frame counts %+d bytes, and %u at least\n", limit->overhead,
		       limit->min_frame);
	if (limit->dry_run)
		puts("  dry run: everything passes, and stats counts what would be dropped");
	if (limit->until)
		printf("  lapses at %s\n", date_text(limit->until).text);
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

/* In full, since an option that was left out this time is gone. */
static void print_former(const struct limit *limit, const struct limit *before)
{
	char text[LB_STATEMENT_SIZE];

	if (!*before->name || limit_equal(limit, before))
		return;
	limit_format(before, text);
	printf("  it was: %s\n", text);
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
	print_features(limit);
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
		return;
	}
	print_reach(&request->limit);
	print_features(&request->limit);
	print_former(&request->limit, &setting->before);
}

static int run(const struct args *args)
{
	struct setting setting = {.wall_clock = clock_ns(CLOCK_REALTIME)};
	const struct limit *limit = &setting.request.limit;

	TRY(rate_request_from_args(args, setting.wall_clock, &setting.request));
	/* A file may hold such a limit, so that a boot after the date does not fail. */
	if (limit_has_lapsed(limit, setting.wall_clock))
		return refuse("--until: %s has passed; give a later date, or --expire TIME",
			      date_text(limit->until).text);
	TRY(live_edit_run(args, &(struct live_edit){edit, echo, limit->name}, &setting));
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
		"A packet must fit every limit that it matches. Setting a name again replaces it.\n",
	.example = "lbctl set-rate flow 5/s\n"
		   "lbctl set-rate src 20/s --syn --dport 443 --expire 10min\n"
		   "lbctl set-rate dst 10mbit --egress\n"
		   "lbctl set-rate dst 50mbit --egress --for 198.51.100.7,2001:db8:7::/48\n",
	.options = OPTIONS_SET_RATE | OPTION(FORCE) | OPTIONS_LIVE_EDIT,
	.common_options = OPTION(PROTO) | OPTION(DPORT) | OPTION(FROM) | OPTION(SYN) |
			  OPTION(EGRESS) | OPTION(BURST) | OPTION(NAME) | OPTION(DRY_RUN) |
			  OPTION(EXPIRE) | OPTION(BAN),
	.min_words = 2,
	.max_words = 2,
	.run = run,
};
