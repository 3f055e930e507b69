/* Seeded properties: whatever the grammar accepts, it prints as text that means the same. */
#include "grammar.h"
#include "policy/file/file.h"
#include "policy/listing.h"
#include "policy/match/match.h"
#include "policy/statement.h"

#define PICK(...)                                                   \
	({                                                          \
		static const char *const choices[] = {__VA_ARGS__}; \
		choices[below(COUNT_OF(choices))];                  \
	})
#define ADD(...) text_append(text, sizeof(text), __VA_ARGS__)

static char text[1 << 15];

static unsigned below(size_t bound)
{
	return (unsigned)((size_t)lrand48() % bound);
}

static bool one_in(unsigned odds)
{
	return below(odds) == 0;
}

static void add_rate(bool bytes)
{
	ADD(" %u", 1 + below(99));
	if (one_in(2))
		ADD(".%0*u", (int)below(9), below(1000));
	if (bytes)
		ADD("%s", PICK("mbit", "gbit/min", "MB/s", "GiB/day", "kbytes/second", "mibit"));
	else
		ADD("%s", PICK("/s", "kpps", "/min", "k/hour", "M/s", "k/day"));
	if (one_in(3))
		ADD(" --burst %u%s", 1 + below(999), one_in(2) ? "ms" : bytes ? "KiB" : "");
}

static void add_prefix(bool ipv6)
{
	if (ipv6)
		ADD("2001:db8:%x::%s", below(8), PICK("/48", "/64", "1"));
	else
		ADD("198.18.%u.%s", below(8), PICK("0/24", "128/25", "1"));
}

static void add_ports(const char *option)
{
	for (unsigned i = 0, count = 1 + below(LB_RANGES); i < count; i++) {
		unsigned first = below(65000);

		ADD("%s%u-%u", i ? "," : option, first, first + below(2) * below(500));
	}
}

static void add_match(void)
{
	bool ipv6 = one_in(2);

	for (int side = 0; side < 2; side++)
		if (one_in(3)) {
			ADD(side ? " --to " : " --from ");
			add_prefix(ipv6);
		}
	if (one_in(4)) {
		ADD("%s", PICK(" --fragments", " --proto icmp", " --proto 1", " --proto 0"));
	} else {
		ADD("%s", PICK("", " --syn", " --proto udp", " --proto 132"));
		for (int side = 0; side < 2; side++)
			if (one_in(2))
				add_ports(side ? " --dport " : " --sport ");
	}
	ADD("%s", PICK("", "", " --vlan 1", " --vlan 4094"));
	ADD("%s", PICK("", "", " --dscp 0", " --dscp 46"));
	ADD("%s", PICK("", " --ingress", " --egress"));
}

static void add_limit(const char *scope, bool bytes)
{
	ADD("set-rate %s", scope);
	add_rate(bytes);
	add_match();
	ADD("%s", PICK("", "", " --dry-run", " --expire 1.001s", " --until 2031-05-06T07:08+09"));
	ADD("%s", PICK("", " --ban 90s", " --delay", " --drop fair", " --drop early --delay"));
}

static struct limit random_limit(void)
{
	*text = '\0';
	add_limit(PICK("flow", "total", "src", "dst/0,0", "dport+src/24,48", "proto+sport"),
		  one_in(2));

	AUTO_POLICY struct policy *policy = grammar_policy(text);

	return policy->limits[0];
}

static void a_limit_survives_its_statement(void **state)
{
	srand48(1);
	for (int i = 0; i < 2000; i++) {
		struct limit limit = random_limit(), again;
		char statement[LB_STATEMENT_SIZE];

		limit_format(&limit, statement);
		assert_accepted(limit_parse(statement, &again));
		assert_memory_equal(&limit, &again, sizeof(limit));
	}
}

/* The parser zeroes padding. match_equal() would not do: it compares texts, as names do. */
static bool same_bytes(const void *one, const void *other, size_t size)
{
	return memcmp(one, other, size) == 0;
}

static void names_are_equal_only_for_equal_scopes_and_matches(void **state)
{
	static struct limit limits[1000];
	size_t shared_names = 0;

	srand48(2);
	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		limits[i] = random_limit();
		for (size_t j = 0; j < i; j++) {
			bool same = memcmp(&limits[i].scope, &limits[j].scope,
					   sizeof(struct scope)) == 0 &&
				    same_bytes(&limits[i].match, &limits[j].match,
					       sizeof(struct match));

			assert_int_equal(strcmp(limits[i].name, limits[j].name) == 0, same);
			shared_names += same;
		}
	}
	assert_true(shared_names > 0);
}

/* Customers draw on few prefixes, so later ones take prefixes away from earlier ones. */
static void write_random_policy(void)
{
	*text = '\0';
	for (unsigned name = 0; name < 4; name++) {
		bool bytes = one_in(2);

		add_limit("src", bytes);
		ADD(" --name n%u\n", name);
		for (unsigned customers = below(12); customers > 0; customers--) {
			ADD("set-rate src");
			add_rate(bytes);
			ADD(" --name n%u%s --for ", name, one_in(4) ? " --each" : "");
			for (unsigned more = 1 + below(4); more > 0; more--) {
				add_prefix(one_in(2));
				ADD("%s", more > 1 ? "," : "\n");
			}
		}
		ADD("allow%s %s ", PICK("", " --ingress", " --egress", " --dport 22"),
		    PICK("--from", "--to"));
		add_prefix(one_in(2));
		ADD("\n");
	}
}

static void assert_same_rules(const struct policy *one, const struct policy *other)
{
	AUTO_LISTING struct listing first = {0};
	AUTO_LISTING struct listing second = {0};

	assert_accepted(listing_make(one, &first));
	assert_accepted(listing_make(other, &second));
	assert_int_equal(first.rule_count, second.rule_count);
	for (size_t i = 0; i < first.rule_count; i++) {
		const struct prefix_rule *rule = &first.rules[i], *twin = &second.rules[i];

		assert_int_equal(prefix_compare(&rule->prefix, &twin->prefix), 0);
		assert_int_equal(rule->group, twin->group);
		assert_int_equal(rule->flags, twin->flags);
		assert_int_equal(rule->rate.amount, twin->rate.amount);
		assert_int_equal(rule->burst.amount, twin->burst.amount);
	}
}

static void a_policy_survives_show_and_apply(void **state)
{
	srand48(3);
	for (int i = 0; i < 300; i++) {
		write_random_policy();

		AUTO_POLICY struct policy *policy = grammar_policy(text);
		AUTO_FREE char *shown = grammar_print(policy);
		AUTO_POLICY struct policy *again = grammar_policy(shown);
		AUTO_FREE char *shown_again = grammar_print(again);

		assert_string_equal(shown, shown_again);
		assert_memory_equal(policy->limits, again->limits, sizeof(policy->limits));
		assert_same_rules(policy, again);
	}
}

static void the_longest_customer_fits_on_a_line(void **state)
{
	char ports[512] = "--dport 1";

	for (int i = 1; i < LB_RANGES; i++)
		text_append(ports, sizeof(ports), ",%d-%d", 10000 + 4 * i, 10001 + 4 * i);
	*text = '\0';
	ADD("set-rate src 5/s %s\nset-rate src 9/s %s --for ::1", ports, ports);
	for (int i = 0; i < 239; i++)
		ADD(",2001:db8::%x", 0x1000 + i);

	AUTO_POLICY struct policy *policy = grammar_policy(text);
	AUTO_FREE char *shown = grammar_print(policy);
	AUTO_POLICY struct policy *again = grammar_policy(shown);

	assert_same_rules(policy, again);
}

static void a_damaged_statement_is_refused_or_reads_as_a_sound_one(void **state)
{
	size_t accepted = 0;

	srand48(4);
	for (int i = 0; i < 5000; i++) {
		struct limit limit = random_limit(), again;
		char statement[LB_STATEMENT_SIZE];

		memset(statement, 'x', sizeof(statement));
		limit_format(&limit, statement);
		statement[below(strlen(statement) + 1)] =
			(char)(one_in(2) ? (char)below(256) : *PICK(" ", "-", "9", "'", ",", "."));
		if (limit_parse(statement, &limit) < 0)
			continue;
		accepted++;
		limit_format(&limit, statement);
		assert_accepted(limit_parse(statement, &again));
		assert_memory_equal(&limit, &again, sizeof(limit));
	}
	assert_in_range(accepted, 100, 4000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_limit_survives_its_statement),
		cmocka_unit_test(names_are_equal_only_for_equal_scopes_and_matches),
		cmocka_unit_test(a_policy_survives_show_and_apply),
		cmocka_unit_test(the_longest_customer_fits_on_a_line),
		cmocka_unit_test(a_damaged_statement_is_refused_or_reads_as_a_sound_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
