/* The review of a live edit, which reads only the new customer, against one that reads them all. */
#include "compile/host.h"
#include "compile/image.h"
#include "datapath.h"
#include "policy/edit.h"
#include "policy/listing.h"
#include "policy/value/units.h"

#include <string.h>

#define LIMITS 7

static const char *const parents[] = {"", "", "link", "site", "other", "bytes"};

static struct policy *open_live(struct engine *engine)
{
	struct policy *policy = policy_new();

	assert_int_equal(image_open(engine_image(engine), engine_host(engine)->pages, policy), 0);
	return policy;
}

static struct rate_request any_request(const struct limit *limit)
{
	const enum rate_kind kind = PICK(RATE_PACKETS, RATE_PACKETS, RATE_PACKETS, RATE_BYTES,
					 RATE_UNLIMITED, RATE_BLOCK);
	struct rate_request request = {.limit = *limit, .each = one_in(4)};
	struct limit *given = &request.limit;

	given->rate = (struct rate){.kind = kind};
	given->child = (struct child){0};
	if (rate_has_bucket(&given->rate))
		given->rate.amount = 10000 * RATE_ONE_PER_SECOND;
	for (uint32_t host = (uint32_t)below(3), end = host + 1 + (uint32_t)below(2); host < end;
	     host++)
		request.customer.prefixes[request.customer.count++] =
			prefix_of(&(union lb_address){.words = {htonl(host)}}, LB_IPV4, 32);
	if (one_in(8)) {
		given->until = START_DATE + 3600 * SECOND;
		return request;
	}
	request.label = (const char *[]){NULL, "a", "b", "c"}[below(4)];
	snprintf(given->child.under, sizeof(given->child.under), "%s",
		 parents[below(COUNT_OF(parents))]);
	if (given->rate.amount && one_in(2))
		given->child.min =
			(struct rate){(1 + below(9)) * 1000 * RATE_ONE_PER_SECOND, kind, 0};
	return request;
}

static int edit(struct policy *policy, const struct rate_request *request, bool removes)
{
	int status = removes ? policy_unset_rate(policy, request->limit.name, &request->customer)
			     : policy_set_rate(policy, request, START_DATE);

	return status ?: customers_regroup(policy);
}

static size_t count_labels(const struct policy *policy)
{
	AUTO_LISTING struct listing listing = {0};
	AUTO_GROWING struct keys GROWING(uint64_t) keys = {0};

	assert_int_equal(listing_make(policy, &listing), 0);
	for (size_t i = 0; i < listing.rule_count; i++)
		if (listing.rules[i].label_key)
			APPEND(&keys, listing.rules[i].label_key);
	SORT_DISTINCT(&keys, compare_uint64);
	return keys.count;
}

static void a_new_customer_is_judged_as_a_full_review_would(void **state)
{
	size_t quick = 0, refused = 0;

	seed_with(23);
	for (int round = 0; round < 12; round++) {
		AUTO_ENGINE
		struct engine *engine = engine_with(
			"set-parent link 900000/s\nset-parent site 900000/s --under link\n"
			"set-parent other 900000/s\nset-parent bytes 10gbit\n"
			"set-rate src 5/s --name a --under site\nset-rate src unlimited --name b\n"
			"set-rate src 5/s --name c\nset-rate src 5/s --name d\n"
			"set-rate src 5/s --name e\nset-rate dst unlimited --egress --name f\n"
			"set-rate src 5/s --ban 1min --name g\n");

		for (int step = 0; step < 100; step++) {
			AUTO_POLICY struct policy *policy = open_live(engine);
			AUTO_POLICY struct policy *whole = open_live(engine);
			const struct rate_request request =
				any_request(&policy->limits[below(LIMITS)]);
			bool removes = one_in(3);

			if (edit(policy, &request, removes) < 0)
				continue;
			assert_int_equal(edit(whole, &request, removes), 0);
			policy_want_review(whole);

			int expected = policy_review(whole);
			AUTO_FREE char *cause = strdup(error_message());

			assert_int_equal(policy_review(policy), expected);
			assert_int_equal(prefix_table_count_labels(policy->prefixes),
					 count_labels(whole));
			if (expected < 0) {
				assert_string_equal(error_message(), cause);
				refused++;
				continue;
			}
			if (policy->child_sums.is_known)
				assert_memory_equal(policy->child_sums.minimums,
						    whole->child_sums.minimums,
						    policy->parents.count *
							    sizeof(*whole->child_sums.minimums));
			quick += policy->new_customers.count && !policy->needs_review;
			assert_int_equal(engine_load(engine, policy, START, START_DATE), 0);
		}
	}
	assert_true(quick > 100 && refused > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_new_customer_is_judged_as_a_full_review_would),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
