#include "grammar.h"
#include "policy/check/connection.h"
#include "policy/value/address_text.h"

/* Of a connection from 198.51.100.7 port 50000 to 192.0.2.2 port 22. */
static int count_holds(const char *text)
{
	AUTO_POLICY struct policy *policy = grammar_policy(text);
	struct connection connection = {.remote_port = 50000, .local_port = 22};
	struct hold holds[LB_LIMITS];

	assert_accepted(prefix_parse("remote", "198.51.100.7", &connection.remote));
	assert_accepted(prefix_parse("local", "192.0.2.2", &connection.local));
	return connection_find_holds(&connection, policy, GRAMMAR_NOW, holds);
}

static void limits_hold_a_connection_in_either_direction(void **state)
{
	assert_int_equal(count_holds("set-rate flow 5/s\nset-rate total 0/s --egress"), 2);
	assert_int_equal(count_holds("set-rate src 5/s --from 198.51.100.0/24 --dport 1-1023"), 1);
	assert_int_equal(count_holds("set-rate src 5/s --egress --to 198.51.100.7 --sport 22"), 1);
	assert_int_equal(count_holds("set-rate src 5/s --vlan 7 --dscp 4 --expire 1h"), 1);
}

static void other_limits_leave_it_alone(void **state)
{
	assert_int_equal(count_holds("set-rate flow 5/s --proto udp\n"
				     "set-rate flow 5/s --syn\n"
				     "set-rate flow 5/s --fragments\n"
				     "set-rate flow 5/s --dport 443\n"
				     "set-rate flow 5/s --dport 22 --egress\n"
				     "set-rate flow 5/s --from ::/0\n"
				     "set-rate src 5/s --dry-run\n"
				     "set-rate dst 5/s --until 2020-01-01\n"
				     "set-rate total unlimited\n"),
			 0);
}

#define BOTH_WAYS "set-rate flow 5/s\nset-rate flow 5/s --egress\n"

static void an_allow_frees_the_directions_that_it_surely_covers(void **state)
{
	assert_int_equal(count_holds(BOTH_WAYS "allow --dport 22"), 0);
	assert_int_equal(count_holds(BOTH_WAYS "allow --from 198.51.100.0/24"), 0);
	assert_int_equal(count_holds(BOTH_WAYS "allow --to 192.0.2.2"), 0);
	assert_int_equal(count_holds(BOTH_WAYS "allow --dport 22 --ingress"), 1);
	assert_int_equal(count_holds(BOTH_WAYS "allow --sport 22 --egress"), 1);
	assert_int_equal(count_holds(BOTH_WAYS "allow --to 198.51.100.7 --egress"), 1);
	assert_int_equal(count_holds(BOTH_WAYS "allow --to 198.51.100.7"), 2);
	assert_int_equal(count_holds(BOTH_WAYS "allow --dport 22 --syn"), 2);
	assert_int_equal(count_holds(BOTH_WAYS "allow --dport 22 --vlan 7"), 2);
}

static void the_longest_customer_prefix_decides(void **state)
{
	assert_int_equal(
		count_holds("set-rate src 5/s\nset-rate src unlimited --for 198.51.100.0/24"), 0);
	assert_int_equal(count_holds("set-rate dst unlimited --egress\n"
				     "set-rate dst unlimited --egress --for 198.51.100.0/24\n"
				     "set-rate dst 5/s --egress --for 198.51.100.0/25"),
			 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(limits_hold_a_connection_in_either_direction),
		cmocka_unit_test(other_limits_leave_it_alone),
		cmocka_unit_test(an_allow_frees_the_directions_that_it_surely_covers),
		cmocka_unit_test(the_longest_customer_prefix_decides),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
