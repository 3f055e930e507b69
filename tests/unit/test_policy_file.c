#include "grammar.h"
#include "policy/customers.h"
#include "policy/edit.h"
#include "policy/file/file.h"
#include "policy/listing.h"
#include "policy/statement.h"
#include "policy/value/address_text.h"

static void assert_shown_as(const char *text, const char *expected)
{
	AUTO_POLICY struct policy *policy = grammar_policy(text);
	AUTO_FREE char *shown = grammar_print(policy);

	assert_string_equal(shown, expected);
}

static void assert_bad(const char *text, const char *complaint)
{
	struct policy *policy = NULL;

	assert_refused(grammar_read(text, strlen(text), &policy), "none of it was used");
	assert_holds(grammar_complaints, complaint);
	assert_null(policy);
}

static void names_do_not_depend_on_order_or_spelling(void **state)
{
	static const char *const cases[][2] = {
		{"FLOW 5/s --ingress", "flow"},
		{"dport+sport+proto+dst/32,128+src/32,128 5/s", "flow"},
		{"src+dst+proto+sport+dport 5/s", "src+dst+proto+sport+dport"},
		{"src/32,64 5/s --egress", "src:egress"},
		{"dst+src/24 5/s", "src/24,64+dst"},
		{"src 5/s --dport 443 --syn", "src:tcp:syn:dport=443"},
		{"src 5/s --syn --proto 6 --dport 443-443", "src:tcp:syn:dport=443"},
		{"total 5/s --sport 82,80-81,53,53", "total:sport=53,80-82"},
		{"total 5/s --proto ICMP", "total:icmp"},
		{"total 5/s --proto 1", "total:proto=1"},
		{"dst 5/s --dscp 0 --vlan 7 --to 2001:DB8:0::/32 --fragments",
		 "dst:fragments:to=2001:db8::/32:vlan=7:dscp=0"},
		{"src 5/s --from 192.0.2.1/32", "src:from=192.0.2.1"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_POLICY struct policy *policy =
			grammar_policy(phrase_of("set-rate %s", cases[i][0]).text);

		assert_string_equal(policy->limits[0].name, cases[i][1]);
	}
}

static void each_wrong_line_names_its_cause(void **state)
{
	static const char *const cases[][2] = {
		{"set-rate flow", "a scope and a rate"},
		{"set-rate 5/s flow", "not a scope"},
		{"set-rate src+ 5/s", "not a scope"},
		{"set-rate src+src 5/s", "twice"},
		{"set-rate src/48 5/s", "src/24,48"},
		{"set-rate src/24,48,1 5/s", "src/24,48"},
		{"set-rate dport/8 5/s", "only src and dst"},
		{"set-rate src 5/s --from 192.0.2.1/24", "192.0.2.0/24 for the network"},
		{"set-rate src 5/s --from 192.0.2.0/33", "0 to 32"},
		{"set-rate src 5/s --from 192.0.2.010", "not an address"},
		{"set-rate src 5/s --from 192.0.2.9-192.0.2.1", "ends before it begins"},
		{"set-rate src 5/s --dport no-such-service", "/etc/services"},
		{"set-rate src 5/s --dscp af44", "0 to 63"},
		{"set-rate src 5/s --ban 30m1h", "not a time"},
		{"set-rate src 5/s --ban 1h30", "not a time"},
		{"set-rate src 5/s --from 192.0.2.1,,192.0.2.2", "not an address"},
		{"set-rate src 5/s --from 192.0.2.1 --to 2001:db8::1", "different families"},
		{"set-rate src 5/s --proto 256", "0 to 255"},
		{"set-rate src 5/s --proto udp --syn", "only TCP"},
		{"set-rate src 5/s --proto icmp --dport 1", "has ports"},
		{"set-rate src 5/s --fragments --dport 1", "would match nothing"},
		{"set-rate src 5/s --dport 65536", "not a port"},
		{"set-rate src 5/s --dport 90-80", "rising"},
		{"set-rate src 5/s --dport 80,", "not a port"},
		{"set-rate src 5/s --vlan 0", "1 to 4094"},
		{"set-rate src 5/s --ingress --egress", "do not go together"},
		{"set-rate src 5/s --expire 1h --until 2031-01-01", "do not go together"},
		{"set-rate src 5/s --ban 31d", "30d"},
		{"set-rate src 5/s --drop head", "tail, fair or early"},
		{"set-rate src 5/s --name 'a\"b'", "ASCII"},
		{"set-rate src 5/s --shared web", "only with the scope total"},
		{"set-rate total unlimited --shared web", "cannot be shared"},
		{"set-rate total 0/s --delay", "no bucket"},
		{"set-rate src 5/s --each", "--each needs --for"},
		{"set-rate src 5/s --for 192.0.2.1", "none named 'src'"},
		{"set-rate total 5/s --for 192.0.2.1", "needs src or dst"},
		{"set-rate src 5/s --for 192.0.2.1 --ban 1s", "put --ban on the limit"},
		{"set-rate src 5/s --dev eth0", "--dev does not go in a policy file"},
		{"set-rate src 5/s --json", "--json does not go in a policy file"},
		{"allow", "empty match"},
		{"allow --egress", "empty match"},
		{"allow --from 192.0.2.1,192.0.2.2 --to ::1", "different families"},
		{"unset-rate src", "only set-rate, allow, set-parent and set-list"},
		{"--burst 10", "without a command"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_bad(cases[i][0], cases[i][1]);
}

static void all_bad_lines_are_reported_by_number(void **state)
{
	assert_bad("# one\r\nset-rate flow 600\r\n\r\nset-rate src 5/s\rallow\n",
		   "lbctl: f:2: rate");
	assert_holds(grammar_complaints, "lbctl: f:5: an empty match");
	assert_holds(error_message(), "2 bad lines, so none of it was used; start with line 2");
}

static void files_read_the_same_however_they_were_saved(void **state)
{
	static const char *const forms[] = {
		"allow --dport 22\r\nset-rate flow 5/s\r\n",
		"allow --dport 22\rset-rate flow 5/s\r",
		"\xef\xbb\xbf"
		"allow --dport 22\n\xef\xbb\xbfset-rate flow 5/s",
		"\n\n\tallow\t--dport \t22  \n \t\n  set-rate flow 5/s\t\n\n",
		"# Gr\xc3\xbc\xc3\x9f"
		"e\nallow --dport 22 # caf\xe9\nset-rate\xc2\xa0"
		"flow 5/s\n",
		"lbctl ALLOW --dport='22'\nsudo lbctl Set-Rate FLOW \"5/S\"\n",
	};

	for (size_t i = 0; i < COUNT_OF(forms); i++)
		assert_shown_as(forms[i], "allow --dport 22\nset-rate flow 5/s\n");
}

static void what_is_not_text_is_refused_at_once(void **state)
{
	struct policy *policy = NULL;

	assert_refused(grammar_read("\xff\xfes\0e\0t\0", 8, &policy), "UTF-16");
	assert_refused(policy_read_file("/", &policy), "Is a directory");
	assert_refused(policy_read_file("/nonexistent", &policy), "No such file");
}

static void a_line_may_have_8_kib(void **state)
{
	char line[TEXT_LINE_MAX + 2];

	snprintf(line, sizeof(line), "%*s", TEXT_LINE_MAX, "set-rate flow 5/s");
	assert_shown_as(line, "set-rate flow 5/s\n");
	snprintf(line, sizeof(line), "%*s", TEXT_LINE_MAX + 1, "set-rate flow 5/s");
	assert_bad(line, "f:1: the line is longer than 8192");
}

static void an_expiry_is_shown_as_a_date_and_may_have_passed(void **state)
{
	assert_shown_as("set-rate flow 5/s --expire 90s",
			"set-rate flow 5/s --until 2030-01-01T00:01:30Z\n");
	assert_shown_as("set-rate flow 5/s --until 2020-01-01T00:00Z",
			"set-rate flow 5/s --until 2020-01-01T00:00:00Z\n");
}

static void a_trial_never_replaces_protection(void **state)
{
	assert_bad("set-rate src 5/s\nset-rate src 1/s --dry-run", "another name");
	assert_bad("set-rate src 0/s\nset-rate src 1/s --expire 1h", "another name");
	assert_bad(
		"set-rate src unlimited\nset-rate src 5/s --for 192.0.2.1\nset-rate src 1/s --dry-run",
		"another name");
	assert_shown_as("set-rate src unlimited\nset-rate src 1/s --dry-run",
			"set-rate src 1/s --dry-run\n");
	assert_shown_as("set-rate src 1/s --dry-run\nset-rate src 2/s", "set-rate src 2/s\n");
	assert_holds(grammar_complaints, "f:2: warning: this replaces the earlier limit 'src'");
}

#define ONE_CUSTOMER \
	"set-rate src 5/s --dport 53 --name dns\nset-rate src 9/s --name dns --for 192.0.2.1\n"

static void a_replaced_limit_keeps_its_customers(void **state)
{
	assert_shown_as(
		ONE_CUSTOMER "set-rate dst 0/s --name dns",
		"set-rate dst 0/s --name dns\nset-rate dst 9/s --name dns --for 192.0.2.1\n");
	assert_bad(ONE_CUSTOMER "set-rate src 1mbit --name dns", "entries in packets");
	assert_bad(ONE_CUSTOMER "set-rate total 5/s --name dns", "need src or dst");
}

static void a_customer_must_suit_the_limit(void **state)
{
	assert_bad(ONE_CUSTOMER "set-rate src 1mbit --name dns --for 192.0.2.2", "counts packets");
	assert_bad(ONE_CUSTOMER "set-rate dst 1/s --name dns --for 192.0.2.2", "has the scope src");
	assert_bad(ONE_CUSTOMER "set-rate src 1/s --name dns --dport 54 --for 192.0.2.2",
		   "another match");
	assert_shown_as("set-rate src 1mbit --egress\n"
			"set-rate src unlimited --egress --for 2001:db8::/32,192.0.2.0/24 --each\n",
			"set-rate src 1mbit --egress\n"
			"set-rate src unlimited --egress --for 192.0.2.0/24 --each\n"
			"set-rate src unlimited --egress --for 2001:db8::/32 --each\n");
}

static void a_prefix_that_a_file_names_twice_draws_a_warning(void **state)
{
	assert_shown_as("set-rate src 1/s\nset-rate src 2/s --for 192.0.2.1,192.0.2.2\n"
			"set-rate src 3/s --for 192.0.2.0/24\nset-rate src 4/s --for 192.0.2.2",
			"set-rate src 1/s\nset-rate src 3/s --for 192.0.2.0/24\n"
			"set-rate src 2/s --for 192.0.2.1\nset-rate src 4/s --for 192.0.2.2\n");
	assert_string_equal(
		grammar_complaints,
		"lbctl: f:4: warning: this repeats a --for prefix, and the last rate wins (1 such line in all)\n");
}

/* 1 if it calls for a regroup, which reads the whole table. */
static int set_customer(struct policy *policy, const char *prefixes)
{
	struct rate_request request = {.limit = policy->limits[0]};

	assert_accepted(prefix_list_parse("--for", prefixes, &request.customer));
	policy->needs_regroup = false;
	return policy_set_rate(policy, &request, GRAMMAR_NOW) ?: policy->needs_regroup;
}

static void only_a_customer_who_is_split_costs_a_regroup(void **state)
{
	AUTO_POLICY struct policy *policy = grammar_policy("set-rate src 5/s");

	assert_int_equal(set_customer(policy, "::1,::3"), 0);
	assert_int_equal(set_customer(policy, "::1,::3,::5"), 0);
	assert_int_equal(set_customer(policy, "::2,::4"), 0);
	assert_int_equal(set_customer(policy, "::1,::2,::3,::4,::5"), 0);
	assert_int_equal(set_customer(policy, "::1,::2,::6"), 1);
}

static void a_pool_has_one_limit(void **state)
{
	assert_bad("set-rate total 5/s --shared web\nset-rate total 5/s --syn --shared web",
		   "already shares");
}

static void a_prefix_is_allowed_in_each_direction_on_its_own(void **state)
{
	static const char text[] = "allow --from 192.0.2.0/24\n"
				   "allow --ingress --from 192.0.2.0/24\n"
				   "allow --egress --to 192.0.2.0/24\n"
				   "allow --to 192.0.2.0/24\n"
				   "allow --egress --from 192.0.2.0/24\n";
	AUTO_POLICY struct policy *policy = grammar_policy(text);

	assert_int_equal(policy->allow_count, 0);
	assert_int_equal(policy_prefix_count(policy), 2);
	assert_shown_as(text, text);
}

static void repeat(char *text, size_t size, const char *format, int count)
{
	for (int i = 0; i < count; i++)
		text_append(text, size, format, 10000 + 4 * i, 10001 + 4 * i);
}

static void lists_end_at_their_stated_sizes(void **state)
{
	char limits[4096] = "", allows[4096] = "", ports[4096] = "allow --dport 1";
	char prefixes[4096] = "allow --from ::1";

	repeat(limits, sizeof(limits), "set-rate src 5/s --dport %d\n", LB_LIMITS + 1);
	assert_bad(limits, "f:65: an interface holds at most 64 limits");
	repeat(allows, sizeof(allows), "allow --dport %d\n", LB_ALLOWS + 1);
	assert_bad(allows, "f:65: an interface holds at most 64 allows");
	repeat(ports, sizeof(ports), ",%d-%d", LB_RANGES);
	assert_bad(ports, "at most 32");
	repeat(prefixes, sizeof(prefixes), ",2001:db8::%x", 250);
	assert_bad(prefixes, "3600 characters");
}

static void a_lapsed_limit_gives_up_its_room(void **state)
{
	char text[4096] = "set-rate dst 5/s --until 2020-01-01\nset-rate dst 9/s --for 192.0.2.1\n";

	repeat(text, sizeof(text), "set-rate src 5/s --dport %d\n", LB_LIMITS);

	AUTO_POLICY struct policy *policy = grammar_policy(text);

	assert_int_equal(policy->limit_count, LB_LIMITS);
	assert_null(policy_find(policy, "dst"));
	assert_int_equal(policy_prefix_count(policy), 0);
}

static void the_longest_limits_fit_their_statement(void **state)
{
	static const char *const heads[] = {
		"src/32,127+dst/32,127+proto+sport+dport 46.566128730773GiB/s --burst 2591999999999999ns",
		"total 4319999999999999.999B/day --burst 129599999999999999B --shared "
		"pppppppppppppppppppppppppppppppppppppppppppppppppppppppppppppppp",
	};

	for (size_t i = 0; i < COUNT_OF(heads); i++) {
		char text[4096], statement[LB_STATEMENT_SIZE];

		snprintf(
			text, sizeof(text),
			"set-rate %s --name %064d --egress --syn --vlan 4094 --dscp 63 --dry-run --delay "
			"--drop early --ban 2591999999999999ns --until 2031-01-01T00:00:00.001Z "
			"--from 2001:db8f:ffff:ffff:ffff:ffff:ffff:fffe/127 "
			"--to 2001:db8f:ffff:ffff:ffff:ffff:ffff:fffe/127 --sport 60000-60001",
			heads[i], 0);
		repeat(text, sizeof(text), ",%d-%d", LB_RANGES - 1);
		text_append(text, sizeof(text), " --dport 60000-60001");
		repeat(text, sizeof(text), ",%d-%d", LB_RANGES - 1);

		AUTO_POLICY struct policy *policy = grammar_policy(text);

		limit_format(&policy->limits[0], statement);
		assert_in_range(strlen(statement), 1100, LB_STATEMENT_SIZE - 2);
	}
}

static void unset_rate_removes_what_it_names(void **state)
{
	AUTO_POLICY struct policy *policy = grammar_policy(
		"set-rate src+dport 5/s\nset-rate src+dport 9/s --for 192.0.2.1,192.0.2.2\n");
	struct prefix_list customer;

	assert_refused(policy_unset_rate(policy, "src", NULL), "the limits are: src+dport");
	assert_accepted(prefix_list_parse("--for", "192.0.2.1", &customer));
	assert_false(policy->needs_regroup);
	assert_accepted(policy_unset_rate(policy, "src+dport", &customer));
	assert_true(policy->needs_regroup);
	assert_refused(policy_unset_rate(policy, "src+dport", &customer), "no entry for 192.0.2.1");
	assert_int_equal(policy_prefix_count(policy), 1);
	assert_accepted(policy_unset_rate(policy, "DPORT+src", NULL));
	assert_int_equal(policy->limit_count + policy_prefix_count(policy), 0);
}

static void damaged_entries_are_not_shown(void **state)
{
	AUTO_POLICY struct policy *policy = grammar_policy("set-rate src 5/s");
	AUTO_LISTING struct listing listing = {0};
	struct prefix_rule rule = {.rate = {.amount = UINT64_MAX, .kind = RATE_PACKETS}};

	assert_accepted(prefix_table_put(policy->prefixes, &rule));
	assert_int_equal(listing_make(policy, &listing), ERROR_FAILED);
	assert_holds(error_message(), "damaged");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_do_not_depend_on_order_or_spelling),
		cmocka_unit_test(each_wrong_line_names_its_cause),
		cmocka_unit_test(all_bad_lines_are_reported_by_number),
		cmocka_unit_test(files_read_the_same_however_they_were_saved),
		cmocka_unit_test(what_is_not_text_is_refused_at_once),
		cmocka_unit_test(a_line_may_have_8_kib),
		cmocka_unit_test(an_expiry_is_shown_as_a_date_and_may_have_passed),
		cmocka_unit_test(a_trial_never_replaces_protection),
		cmocka_unit_test(a_replaced_limit_keeps_its_customers),
		cmocka_unit_test(a_customer_must_suit_the_limit),
		cmocka_unit_test(a_prefix_that_a_file_names_twice_draws_a_warning),
		cmocka_unit_test(only_a_customer_who_is_split_costs_a_regroup),
		cmocka_unit_test(a_pool_has_one_limit),
		cmocka_unit_test(a_prefix_is_allowed_in_each_direction_on_its_own),
		cmocka_unit_test(lists_end_at_their_stated_sizes),
		cmocka_unit_test(a_lapsed_limit_gives_up_its_room),
		cmocka_unit_test(the_longest_limits_fit_their_statement),
		cmocka_unit_test(unset_rate_removes_what_it_names),
		cmocka_unit_test(damaged_entries_are_not_shown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
