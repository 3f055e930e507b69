/* Random trees of parents, against the formula: each busy child gets max(min, rate x a), and a is
 * the largest factor, up to 1, at which its parent is not over its own share. */
#include "senders.h"

#define MOST_NODES 24
#define TREES 24
#define MS NS_PER_MS

/* Node 0 is the top. A node without children is a customer, with the address of its number. */
struct node {
	size_t above, depth, children;
	double rate, min, offered, ideal;
	uint64_t next;
	unsigned passed, in_tenth[60];
};

struct tree {
	struct node nodes[MOST_NODES];
	size_t count;
};

static double wanted_at(const struct tree *tree, size_t parent, double factor);

/* What a node would send if its parent's factor were that. */
static double share_at(const struct tree *tree, size_t index, double factor)
{
	const struct node *node = &tree->nodes[index];

	return fmin(node->children ? wanted_at(tree, index, 1) : node->offered,
		    fmax(node->min, node->rate * factor));
}

static double wanted_at(const struct tree *tree, size_t parent, double factor)
{
	double sum = 0;

	for (size_t i = parent + 1; i < tree->count; i++)
		sum += tree->nodes[i].above == parent ? share_at(tree, i, factor) : 0;
	return sum;
}

static void share_out(struct tree *tree)
{
	tree->nodes->ideal = share_at(tree, 0, 1);
	for (size_t parent = 0; parent < tree->count; parent++) {
		double low = 0, high = 1;

		for (int step = 0; step < 30; step++)
			*(wanted_at(tree, parent, (low + high) / 2) > tree->nodes[parent].ideal
				  ? &high
				  : &low) = (low + high) / 2;
		for (size_t i = parent + 1; i < tree->count; i++)
			if (tree->nodes[i].above == parent)
				tree->nodes[i].ideal = share_at(tree, i, low);
	}
}

static void grow(struct tree *tree)
{
	*tree = (struct tree){.nodes = {{.rate = 10000}}, .count = 4 + below(MOST_NODES - 4)};
	for (struct node *node = tree->nodes + 1; node < tree->nodes + tree->count; node++) {
		do
			node->above = below((size_t)(node - tree->nodes));
		while (tree->nodes[node->above].depth == 3);

		struct node *above = &tree->nodes[node->above];

		above->children++;
		node->depth = above->depth + 1;
		node->rate = round(above->rate * any_magnitude(0.4, 1));
		node->offered = node->rate * (one_in(4) ? 0.05 : any_magnitude(1.2, 3));
		/* Few enough, and small enough, never to add up to more than a share. */
		if (node->depth == 1 && above->children < 3 && one_in(2))
			node->min = round(node->rate * 0.3);
	}
	share_out(tree);
}

static struct engine *engine_for(const struct tree *tree, const char *options)
{
	char text[MOST_NODES * 100];

	sprintf(text, "set-rate src 1/s %s\n", options);
	for (size_t i = 0; i < tree->count; i++) {
		const struct node *node = &tree->nodes[i];
		struct lb_packet packet = packet_from((uint32_t)i);
		const uint8_t *address = packet.key.src.bytes;

		if (node->children)
			text_append(text, sizeof(text), "set-parent p%zu %.0f/s", i, node->rate);
		else
			text_append(text, sizeof(text), "set-rate src %.0f/s --for %u.%u.%u.%u",
				    node->rate, address[0], address[1], address[2], address[3]);
		if (i)
			text_append(text, sizeof(text), " --under p%zu", node->above);
		if (node->min)
			text_append(text, sizeof(text), " --min %.0f/s", node->min);
		text_append(text, sizeof(text), "\n");
	}
	return engine_with("%s", text);
}

/* Counts in `passed` what leaves from `counted_from` on. */
static void play(struct engine *engine, struct tree *tree, uint64_t from, uint64_t counted_from,
		 uint64_t until)
{
	for (struct node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
		node->passed = 0;
		node->next = node->children || !node->offered ? UINT64_MAX : from + below(MS);
	}
	for (;;) {
		struct node *node = tree->nodes;

		for (struct node *other = node; other < tree->nodes + tree->count; other++)
			node = other->next < node->next ? other : node;
		if (node->next >= until)
			return;

		struct lb_packet packet = packet_from((uint32_t)(node - tree->nodes));
		struct lb_outcome outcome = engine_decide(engine, &packet, START + node->next);
		uint64_t leaves = outcome.is_delayed ? outcome.departure - START : node->next;

		node->next += (uint64_t)((0.5 + drand48()) * SECOND / node->offered);
		for (; !outcome.drop; node = &tree->nodes[node->above]) {
			node->passed += leaves >= counted_from && leaves < until;
			node->in_tenth[leaves / (100 * MS)]++;
			if (node == tree->nodes)
				break;
		}
	}
}

static void check_shares(const struct tree *tree, double seconds, unsigned number)
{
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		CHECK(fabs(node->passed - node->ideal * seconds) <= 0.1 * node->ideal * seconds + 5,
		      "tree %u, node %td: %.0f/s for %.0f/s", number, node - tree->nodes,
		      node->passed / seconds, node->ideal);
}

static void check_no_second_is_over(const struct tree *tree, unsigned number)
{
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		for (size_t first = 0; node->children && first < 50; first++) {
			unsigned sum = 0;

			for (size_t tenth = first; tenth < first + 10; tenth++)
				sum += node->in_tenth[tenth];
			CHECK(sum <= 1.02 * node->rate, "tree %u, node %td: %u of %.0f", number,
			      node - tree->nodes, sum, node->rate);
		}
}

/* After two seconds, some customers fall silent and others wake. Half a second later, the shares
 * are the new ones. */
static void random_trees_get_their_ideal_shares(void **state)
{
	for (unsigned number = 0; number < TREES; number++) {
		struct tree tree;

		seed_with(number);
		grow(&tree);

		AUTO_ENGINE struct engine *engine = engine_for(&tree, number % 2 ? "--delay" : "");

		play(engine, &tree, 0, SECOND, 2 * SECOND);
		check_shares(&tree, 1, number);
		for (struct node *node = tree.nodes; node < tree.nodes + tree.count; node++)
			if (one_in(3))
				node->offered = node->offered < node->rate ? 2 * node->rate : 0;
		share_out(&tree);
		play(engine, &tree, 2 * SECOND, 2500 * MS, 3 * SECOND);
		check_shares(&tree, 0.5, number);
		check_no_second_is_over(&tree, number);
	}
}

static void flows_that_take_turns_never_overfill_a_parent(void **state)
{
	for (unsigned number = 0; number < TREES / 2; number++) {
		struct tree tree;

		seed_with(number);
		grow(&tree);

		AUTO_ENGINE struct engine *engine = engine_for(&tree, "--delay --drop early");

		play(engine, &tree, 0, SECOND, 3 * SECOND);
		assert_true(tree.nodes->passed >= 0.9 * 2 * tree.nodes->ideal);
		check_no_second_is_over(&tree, number);
	}
}

static void minimums_that_are_too_large_shrink_together(void **state)
{
	struct tree tree = {{{.rate = 3000, .children = 2, .ideal = 3000},
			     {.rate = 4000, .min = 4000, .offered = 8000, .ideal = 2000},
			     {.rate = 4000, .min = 2000, .offered = 8000, .ideal = 1000}},
			    3};
	AUTO_ENGINE struct engine *engine = engine_for(&tree, "");

	play(engine, &tree, 0, 2 * SECOND, 4 * SECOND);
	check_shares(&tree, 2, 0);
}

static void a_packet_under_two_limits_counts_once_in_their_parent(void **state)
{
	AUTO_ENGINE struct engine *engine =
		engine_with("set-parent top 1000/s\nset-parent site 2000/s --under top\n"
			    "set-rate src 2000/s --under site\nset-rate total 3000/s --under top");
	struct tree tree = {
		{{.rate = 1000, .children = 1, .ideal = 1000}, {.offered = 5000, .ideal = 1000}},
		2};

	play(engine, &tree, 0, SECOND, 3 * SECOND);
	check_shares(&tree, 2, 0);
}

struct plan {
	const char *line; /* its rate and its parent */
	size_t connections;
	double ideal;
};

#define TCP_SECONDS 20

static void check_tcp_shares(const char *parents, const char *options, const struct plan *plans,
			     size_t count, double tolerance)
{
	AUTO_FREE struct sender *senders = allocate(16, sizeof(*senders));
	char text[1000];
	size_t used = 0;
	double link = 0;

	sprintf(text, "%s\nset-rate src 1mbit %s\n", parents, options);
	for (size_t i = 0; i < count; i++) {
		text_append(text, sizeof(text), "set-rate src %s --for 0.0.0.%zu\n", plans[i].line,
			    i + 1);
		for (size_t each = 0; each < plans[i].connections; each++)
			senders[used++].source = (uint32_t)i + 1;
		link += plans[i].ideal;
	}

	AUTO_ENGINE struct engine *engine = engine_with("%s", text);
	const struct sender *first = senders;

	play_senders(engine, senders, used, TCP_SECONDS);
	for (size_t i = 0; i < count; first += plans[i++].connections) {
		double got = mbit_of(first, plans[i].connections, TCP_SECONDS);

		CHECK(fabs(got / plans[i].ideal - 1) <= tolerance, "%s %s: %.2f for %.2f",
		      plans[i].line, options, got, plans[i].ideal);
	}
	assert_true(mbit_of(senders, used, TCP_SECONDS) >= 0.9 * link);
	for (size_t i = 0; i < used; i++)
		assert_int_equal(senders[i].reordered, 0);
}

static void more_connections_gain_a_plan_nothing(void **state)
{
	static const struct plan plans[] = {{"10mbit --under link", 1, 5},
					    {"20mbit --under link", 8, 10},
					    {"50mbit --under link", 1, 25}};

	seed_with(1);
	check_tcp_shares("set-parent link 40mbit", "", plans, COUNT_OF(plans), 0.15);
	check_tcp_shares("set-parent link 40mbit", "--delay --drop early", plans, COUNT_OF(plans),
			 0.08);
}

static void tcp_gets_its_share_at_the_bottom_of_a_tree(void **state)
{
	static const char parents[] = "set-parent link 10mbit\nset-parent site 9mbit --under link\n"
				      "set-parent tower 8mbit --under site";
	static const struct plan plans[] = {{"4.5mbit --under link", 1, 3},
					    {"1.5mbit --under link", 1, 1},
					    {"4mbit --under site", 1, 2},
					    {"6mbit --under tower", 1, 8 / 3.0},
					    {"3mbit --under tower", 4, 4 / 3.0}};

	seed_with(2);
	check_tcp_shares(parents, "", plans, COUNT_OF(plans), 0.12);
	check_tcp_shares(parents, "--delay --drop early", plans, COUNT_OF(plans), 0.12);
}

static void senders_that_ignore_signals_keep_their_parent_full(void **state)
{
	AUTO_ENGINE struct engine *engine = engine_with(
		"set-parent top 800/s\nset-rate src 800/s --under top --delay --drop early");
	unsigned passed = 0;

	for (uint64_t time = 0; time < 60 * SECOND; time += 400000)
		passed += offer(engine, 1 + (uint32_t)below(2), 1, START + time);
	assert_in_range(passed, 60 * 800 * 97 / 100, 61 * 800);
}

static void a_queue_of_several_seconds_keeps_its_rate(void **state)
{
	AUTO_ENGINE struct engine *engine = engine_with(
		"set-parent top 800/s\nset-rate src 800/s --burst 3s --under top --delay");
	unsigned passed = 0;

	for (uint64_t time = 0; time < 20 * SECOND; time += 400000)
		passed += offer(engine, 1, 1, START + time) && time >= 10 * SECOND;
	assert_in_range(passed, 10 * 800 * 95 / 100, 10 * 800);
}

static void a_parent_is_seen_in_use_though_packets_came_after_the_clock_was_read(void **state)
{
	AUTO_ENGINE struct engine *engine =
		engine_with("set-parent top 1000/s\nset-rate src 1000/s --under top");

	for (uint64_t time = 0; time < 3 * SECOND; time += 2 * MS)
		offer(engine, 1, 1, START + time);
	assert_float_equal(snapshot_of(engine, START + 2950 * MS)->parents[0].use, 0.5, 0.02);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_trees_get_their_ideal_shares),
		cmocka_unit_test(flows_that_take_turns_never_overfill_a_parent),
		cmocka_unit_test(minimums_that_are_too_large_shrink_together),
		cmocka_unit_test(a_packet_under_two_limits_counts_once_in_their_parent),
		cmocka_unit_test(more_connections_gain_a_plan_nothing),
		cmocka_unit_test(tcp_gets_its_share_at_the_bottom_of_a_tree),
		cmocka_unit_test(a_queue_of_several_seconds_keeps_its_rate),
		cmocka_unit_test(senders_that_ignore_signals_keep_their_parent_full),
		cmocka_unit_test(
			a_parent_is_seen_in_use_though_packets_came_after_the_clock_was_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
