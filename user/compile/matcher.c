#include "compile/matcher.h"

#include "bpf/match.h"
#include "compile/host.h"
#include "policy/list/address_list.h"
#include "policy/match/match.h"
#include "policy/match/match_judge.h"
#include "policy/match/member_name.h"

#include <endian.h>
#include <string.h>

#define TWO_BYTE_VALUES 65536U

struct rule {
	const struct match *match;
	uint64_t bit;
	/* The datapath shows the allows an egress packet with its ends swapped, so that it
	 * looks like the packet that it answers. An allow that describes egress packets is
	 * swapped to suit. */
	bool swapped;
};

struct build {
	struct lb_matcher *matcher;
	const struct lb_lists *lists;
	struct rule rules[LB_RULES];
	size_t count;
};

/* Runs the statement that follows for each rule that tests the field. */
#define FOR_EACH_TESTING(each, build, field)                                                       \
	for (const struct rule *(each) = (build)->rules; (each) < (build)->rules + (build)->count; \
	     (each)++)                                                                             \
		if ((build)->matcher->testing[field] & (each)->bit)

/* The field of the rule's match that goes into the table of `field`. */
static enum lb_field own_field(const struct rule *rule, enum lb_field field)
{
	return rule->swapped ? field_opposite(field) : field;
}

static bool accepts_number(const struct rule *rule, enum lb_field field, struct lb_packet *probe,
			   uint32_t number)
{
	packet_set_number(probe, own_field(rule, field), number);
	return match_judge_field(rule->match, own_field(rule, field), probe) == MATCH_YES;
}

static void build_byte_row(const struct build *build, enum lb_field field, struct lb_packet *probe,
			   __u64 rules[256])
{
	memset(rules, 0xff, 256 * sizeof(*rules));
	FOR_EACH_TESTING(rule, build, field)
		for (uint32_t value = 0; value < 256; value++)
			if (!accepts_number(rule, field, probe, value))
				rules[value] &= ~rule->bit;
}

static void build_byte_table(const struct build *build, enum lb_field field,
			     struct lb_byte_table *table)
{
	struct lb_packet probe = {0};

	for (probe.direction = 0; probe.direction < LB_DIRECTIONS; probe.direction++)
		for (probe.key.family = 0; probe.key.family < LB_FAMILIES; probe.key.family++)
			if (build->matcher->directions[probe.direction])
				build_byte_row(build, field, &probe,
					       table->rules[probe.direction][probe.key.family]);
}

/* Takes the rule from each value of a byte that differs from `bits` under the mask. */
static void require_bits(__u64 rules[256], uint32_t bits, uint32_t mask, uint64_t rule)
{
	for (uint32_t value = 0; value < 256; value++)
		if ((value ^ bits) & mask & 0xff)
			rules[value] &= ~rule;
}

static void build_masked_table(const struct build *build, enum lb_field field,
			       struct lb_masked_table *table)
{
	memset(table, 0xff, sizeof(*table));
	FOR_EACH_TESTING(rule, build, field)
		FOR_EACH_GIVEN(row, rule->match)
			for (size_t i = 0; row->field == field && i < field_size(field); i++)
				require_bits(table->rules[i],
					     MATCH_VALUE(rule->match, row)->masked.bits >> 8 * i,
					     MATCH_VALUE(rule->match, row)->masked.mask >> 8 * i,
					     rule->bit);
}

/* Bit N of toggles[V] is set where rule N starts or stops refusing values, going up. */
static void add_toggles(const struct ranges *ranges, bool negated, uint64_t rule, uint64_t *toggles)
{
	toggles[0] ^= negated ? 0 : rule;
	for (size_t i = 0; i < ranges->count; i++) {
		toggles[ranges->items[i].first] ^= rule;
		toggles[ranges->items[i].last + 1] ^= rule;
	}
}

/* If every range has its own two toggles, there is one run too many. The last then lies outside
 * all ranges, as the first does, so the two share a bitmap. */
static void build_range_table(const struct build *build, enum lb_field field,
			      struct lb_range_table *table)
{
	AUTO_FREE uint64_t *toggles = allocate(TWO_BYTE_VALUES + 1, sizeof(*toggles));
	uint64_t rules = UINT64_MAX, run = 0;

	FOR_EACH_TESTING(rule, build, field)
		FOR_EACH_GIVEN(row, rule->match)
			if (row->field == own_field(rule, field))
				add_toggles(&MATCH_VALUE(rule->match, row)->ranges, row->negated,
					    rule->bit, toggles);
	for (uint32_t value = 0; value < TWO_BYTE_VALUES; value++) {
		uint32_t block = value / LB_RUN_BLOCK, place = value % LB_RUN_BLOCK;

		run += toggles[value] && value;
		rules ^= toggles[value];
		table->rules[run % LB_RUNS] = rules;
		if (!place)
			table->first_runs[block] = (uint16_t)run;
		table->offsets[block] |= (run - table->first_runs[block]) << 4 * place;
	}
}

static void require_prefix(struct lb_address_table *table, const struct prefix *prefix,
			   uint64_t rule)
{
	__u64(*own)[256] = prefix->family == LB_IPV4 ? table->ipv4 : table->ipv6;
	__u64 *other = prefix->family == LB_IPV4 ? table->ipv6[0] : table->ipv4[0];

	for (size_t i = 0; 8 * i < prefix->length; i++)
		require_bits(own[i], prefix->address.bytes[i],
			     0xff00U >> MIN(prefix->length - 8 * i, 8), rule);
	for (size_t value = 0; value < 256; value++)
		other[value] &= ~rule;
}

/* A list that is not loaded is empty. */
static void require_lists(const struct build *build, enum lb_field field, const struct rule *rule)
{
	struct lb_masked_table *table = &build->matcher->lists[field];

	FOR_EACH_GIVEN(row, rule->match) {
		const char *name = match_list_of(rule->match, row);
		int slot = name ? lists_find(build->lists, name) : 0;

		if (!name || row->field != own_field(rule, field))
			continue;
		build->matcher->listing[field] |= rule->bit;
		if (slot >= 0)
			require_bits(table->rules[slot / 8], row->negated ? 0 : UINT8_MAX,
				     1U << slot % 8, rule->bit);
		for (size_t value = 0; slot < 0 && !row->negated && value < 256; value++)
			table->rules[0][value] &= ~rule->bit;
	}
}

static void build_address_table(const struct build *build, enum lb_field field,
				struct lb_address_table *table)
{
	memset(table, 0xff, sizeof(*table));
	memset(&build->matcher->lists[field], 0xff, sizeof(*build->matcher->lists));
	FOR_EACH_TESTING(rule, build, field) {
		const struct prefix *lone = match_lone_prefix(rule->match, own_field(rule, field));

		require_lists(build, field, rule);
		if (lone) {
			require_prefix(table, lone, rule->bit);
			build->matcher->in_other_tables |= rule->bit;
		} else if (rule->match->prefix_count) {
			build->matcher->span_fields |= 1U << field;
			build->matcher->searched |= rule->bit;
		}
	}
}

static int compare_addresses(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(union lb_address));
}

/* The addresses at which a span begins, in order, some perhaps twice. The first is zero. */
static size_t find_edges(const struct build *build, unsigned int family, union lb_address *edges)
{
	size_t count = 1;

	edges[0] = (union lb_address){0};
	for (const struct rule *rule = build->rules; rule < build->rules + build->count; rule++)
		for (size_t i = 0; i < rule->match->prefix_count; i++) {
			const struct prefix *prefix = &rule->match->prefixes[i];

			if (prefix->family != family || count + 2 > LB_SPANS ||
			    prefix == match_lone_prefix(rule->match, LB_FIELD_SRC) ||
			    prefix == match_lone_prefix(rule->match, LB_FIELD_DST))
				continue;
			edges[count++] = prefix->address;
			edges[count++] = prefix_address_after(prefix);
		}
	qsort(edges, count, sizeof(*edges), compare_addresses);
	return count;
}

static struct lb_span span_at(const struct build *build, enum lb_family family,
			      const union lb_address *edge)
{
	const struct lb_packet probe = {.key = {*edge, *edge, .family = (uint8_t)family}};
	struct lb_span span = {
		be64toh(edge->halves[0]), be64toh(edge->halves[1]), {UINT64_MAX, UINT64_MAX}};

	for (enum lb_field field = LB_FIELD_SRC; field <= LB_FIELD_DST; field++)
		FOR_EACH_TESTING(rule, build, field)
			if (!match_lone_prefix(rule->match, own_field(rule, field)) &&
			    match_judge_field(rule->match, own_field(rule, field), &probe) ==
				    MATCH_NO)
				span.rules[field] &= ~rule->bit;
	return span;
}

/* The policy's editors keep to LB_LISTED_PREFIXES. Only a damaged policy could fill the table. */
static void build_span_table(const struct build *build, struct lb_span_table *table)
{
	union lb_address edges[LB_SPANS];
	uint32_t used = 0;

	for (enum lb_family family = 0; family < LB_FAMILIES; family++) {
		size_t count = find_edges(build, family, edges);

		table->first[family] = used;
		for (size_t i = 0; i < count && used < LB_SPANS; i++)
			if (!i || compare_addresses(&edges[i - 1], &edges[i]))
				table->spans[used++] = span_at(build, family, &edges[i]);
		table->count[family] = used - table->first[family];
	}
}

/* Each name is a span of its own, between spans that no rule with --on accepts. */
static void build_member_table(const struct build *build, enum lb_field field,
			       struct lb_span_table *table)
{
	union lb_address edges[LB_SPANS];
	size_t count = find_edges(build, PREFIX_OF_MEMBER, edges);

	for (size_t i = 0; i < count; i++) {
		struct lb_span *span = &table->spans[i];
		bool is_name = !edges[i].bytes[IF_NAMESIZE - 1];

		*span = (struct lb_span){
			be64toh(edges[i].halves[0]), be64toh(edges[i].halves[1]), {UINT64_MAX}};
		FOR_EACH_TESTING(rule, build, field)
			if (!is_name || !match_is_on(rule->match, (const char *)edges[i].bytes))
				span->rules[0] &= ~rule->bit;
	}
	table->count[0] = (uint32_t)count;
}

static void add_payload_test(struct lb_matcher *matcher, const struct rule *rule)
{
	const struct lb_payload *payload = match_payload(rule->match);
	struct lb_payload_test *test = matcher->payloads;

	while (test < matcher->payloads + matcher->payload_count &&
	       memcmp(&test->payload, payload, offsetof(struct lb_payload, size) + 1) != 0)
		test++;
	matcher->payload_count += !test->rules;
	test->payload = *payload;
	test->rules |= rule->bit;
}

static void add_rule(struct build *build, const struct match *match, bool is_allow)
{
	struct lb_matcher *matcher = build->matcher;
	struct rule rule = {match, UINT64_C(1) << build->count,
			    is_allow && match->direction == MATCH_EGRESS};
	uint32_t tested = match_tested_fields(match);

	build->rules[build->count++] = rule;
	matcher->directions[match_hook(match)] |= rule.bit;
	if (is_allow && match->direction == MATCH_UNSTATED)
		matcher->directions[LB_EGRESS] |= rule.bit;
	for (enum lb_field field = 0; field < LB_FIELDS; field++)
		if (tested & 1U << own_field(&rule, field)) {
			matcher->testing[field] |= rule.bit;
			matcher->fields |= 1U << field;
		}
	for (size_t proto = 0; proto < COUNT_OF(matcher->portless); proto++)
		if (!match_sees_ports(match, (uint8_t)proto))
			matcher->portless[proto] |= rule.bit;
}

static void note_everyday(struct lb_matcher *matcher, struct lb_packet probe)
{
	for (probe.direction = 0; probe.direction < LB_DIRECTIONS; probe.direction++)
		for (probe.key.family = 0; probe.key.family < LB_FAMILIES; probe.key.family++)
			matcher->everyday[probe.direction][probe.key.family]
					 [match_everyday_index(&probe)] = match_numbers(
				matcher, &probe, matcher->fields & LB_EVERYDAY_NUMBERS,
				matcher->directions[probe.direction]);
}

static void build_everyday_table(struct lb_matcher *matcher)
{
	note_everyday(matcher, (struct lb_packet){.key.proto = LB_PROTO_UDP});
	for (uint32_t flags = 0; flags <= UINT8_MAX; flags++) {
		struct lb_packet probe = {.key.proto = LB_PROTO_TCP};

		parse_tcp(&(struct lb_tcp){.flags = (uint8_t)flags}, &probe);
		note_everyday(matcher, probe);
	}
}

#define BUILD_TABLE(id, kind, table)         \
	if (matcher->testing[LB_FIELD_##id]) \
		build_##kind##_table(build, LB_FIELD_##id, &matcher->table);
#define BUILD_NUMBER_TABLE(id, member, kind, ...) \
	BUILD_TABLE(id, kind, id##_table)         \
	if (LB_FIELD_BIT(id) & LB_OTHER_NUMBERS)  \
		matcher->in_other_tables |= matcher->testing[LB_FIELD_##id];

static void build_tables(const struct build *build)
{
	struct lb_matcher *matcher = build->matcher;

	BUILD_TABLE(SRC, address, src)
	BUILD_TABLE(DST, address, dst)
	BUILD_TABLE(SPORT, range, sport)
	BUILD_TABLE(DPORT, range, dport)
	BUILD_TABLE(MEMBER, member, members)
	LB_NUMBER_FIELDS(BUILD_NUMBER_TABLE)
	build_everyday_table(matcher);
	FOR_EACH_TESTING(rule, build, LB_FIELD_PAYLOAD)
		add_payload_test(matcher, rule);
	if (matcher->span_fields)
		build_span_table(build, &matcher->spans);
	matcher->searched |= matcher->listing[LB_FIELD_SRC] | matcher->listing[LB_FIELD_DST] |
			     matcher->testing[LB_FIELD_MEMBER] | matcher->testing[LB_FIELD_PAYLOAD];
}

static bool is_dhcp_port(uint16_t port)
{
	return port == LB_DHCP_SERVER || port == LB_DHCP_CLIENT || port == LB_DHCP6_CLIENT ||
	       port == LB_DHCP6_SERVER;
}

/* `--dport 67` names DHCP, as in a limit against rogue servers. `--dport 1-1023` only happens to
 * hold its ports, and does not. */
static bool names_dhcp(const struct match *match, enum option_id option)
{
	const struct ranges *ports = &match->values[option - OPT_FIRST_MATCH].ranges;

	for (size_t i = 0; match_has(match, option) && i < ports->count; i++)
		if (is_dhcp_port(ports->items[i].first) && is_dhcp_port(ports->items[i].last))
			return true;
	return false;
}

bool matcher_names_dhcp(const struct match *match)
{
	return names_dhcp(match, OPT_SPORT) || names_dhcp(match, OPT_DPORT);
}

static bool spares_dhcp(const struct limit *limit)
{
	return limit->rate.kind == RATE_BLOCK && match_names_list(&limit->match, NULL) &&
	       !matcher_names_dhcp(&limit->match);
}

void matcher_build_limits(const struct limit *const *limits, size_t count,
			  const struct lb_lists *lists, struct lb_matcher *matcher)
{
	struct build build = {.matcher = matcher, .lists = lists};

	for (size_t i = 0; i < count; i++) {
		add_rule(&build, &limits[i]->match, false);
		matcher->sparing |= (uint64_t)spares_dhcp(limits[i]) << i;
	}
	build_tables(&build);
}

void matcher_build_allows(const struct match *allows, size_t count, const struct lb_lists *lists,
			  struct lb_matcher *matcher)
{
	struct build build = {.matcher = matcher, .lists = lists};

	matcher->is_of_allows = true;
	for (size_t i = 0; i < count; i++)
		add_rule(&build, &allows[i], true);
	build_tables(&build);
}
