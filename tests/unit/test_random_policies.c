/* Random policies and traffic, through each instance of the datapath and through the plain model.
 * Every packet or byte costs whole nanoseconds here, so all must agree even where a packet only
 * just fits. */
#include "bpf/sole.h"
#include "bpf/way.h"
#include "compile/host.h"
#include "compile/image.h"
#include "datapath.h"
#include "plain_model.h"
#include "util/text.h"

#include <inttypes.h>

#define POLICIES 150
#define PACKETS 2000

static const char *const addresses[LB_FAMILIES][6] = {
	{"198.51.100.1", "198.51.100.2", "198.51.100.129", "198.51.101.1", "192.0.2.2", "0.0.0.0"},
	/* The fifth starts with the bytes of 198.51.100.1. */
	{"2001:db8:1::1", "2001:db8:1::2", "2001:db8:1:1::1", "2001:db8:2::2", "c633:6401::", "::"},
};
/* The first WIDE_PREFIXES split no scope's bucket, and so can go with --each. */
static const char *const prefixes[] = {
	"0.0.0.0/0",
	"198.51.100.0/23",
	"198.51.100.0/24",
	"192.0.2.0/24",
	"::/0",
	"2001:db8::/32",
	"2001:db8:1::/48",
	"198.51.100.1/32",
	"198.51.100.0/25",
	"2001:db8:1::/63",
	"2001:db8:1::2/127",
	"2001:db8:1::1/128",
};
#define WIDE_PREFIXES 7
static const uint16_t ports[] = {0, 52, 53, 54, 443, 1000, 65535};
static const struct range ranges[] = {{53, 53}, {53, 443}, {0, 52}, {444, 65535}, {54, 1000}};

static struct model_match random_match(unsigned rarity)
{
	struct model_match match = {.proto = -1, .vlan = -1, .dscp = -1};

	match.from = one_in(rarity) ? PICK_FROM(prefixes) : NULL;
	match.to = one_in(rarity) ? PICK_FROM(prefixes) : NULL;
	if (match.from && match.to && !strchr(match.from, ':') != !strchr(match.to, ':'))
		match.to = NULL;
	match.vlan = one_in(3 * rarity) ? (int)PICK(10, 4000) : -1;
	match.dscp = one_in(3 * rarity) ? (int)PICK(0, 46) : -1;
	match.direction = PICK(MATCH_UNSTATED, MATCH_UNSTATED, MATCH_INGRESS, MATCH_EGRESS);
	if (one_in(rarity))
		match.proto = (int)PICK(IPPROTO_TCP, IPPROTO_UDP, IPPROTO_GRE, MATCH_PROTO_ICMP);
	match.fragments = one_in(4 * rarity);
	if (match.fragments || match.proto > IPPROTO_UDP)
		return match;
	match.syn = match.proto != IPPROTO_UDP && one_in(2 * rarity);
	if (one_in(rarity))
		match.sport = PICK_FROM(ranges);
	if (one_in(rarity))
		match.dport = PICK_FROM(ranges);
	return match;
}

static struct model_terms random_terms(enum rate_kind kind)
{
	if (kind == RATE_BYTES)
		return (struct model_terms){kind, PICK(1000, 8000, 50000), 1514 + below(8000)};
	return (struct model_terms){kind, PICK(1, 2, 5, 20, 100), 1 + below(12)};
}

static struct scope random_scope(void)
{
	struct scope scope = {.fields = (uint8_t)PICK(0, 31, SCOPE_SRC, SCOPE_DST, below(32))};

	for (int family = 0; family < LB_FAMILIES; family++) {
		if (scope.fields & SCOPE_SRC)
			scope.src_length[family] = family ? PICK(48, 64, 128) : PICK(24, 25, 32);
		if (scope.fields & SCOPE_DST)
			scope.dst_length[family] = family ? PICK(48, 64, 128) : PICK(24, 31, 32);
	}
	return scope;
}

static void add_customers(struct model_limit *limit)
{
	size_t next = below(COUNT_OF(prefixes));

	limit->customer_count = 1 + below(MODEL_CUSTOMERS);
	for (size_t i = 0; i < limit->customer_count; i++) {
		struct model_customer *customer = &limit->customers[i];

		customer->terms = random_terms(one_in(5) ? PICK(RATE_BLOCK, RATE_UNLIMITED)
							 : limit->terms.kind);
		customer->each = !one_in(3);
		for (size_t j = 0, count = 1 + below(2); j < count; j++) {
			next = (next + 5) % COUNT_OF(prefixes);
			customer->prefixes[j] = prefixes[next];
			customer->each &= next < WIDE_PREFIXES;
		}
	}
}

static void randomize_limit(struct model_limit *limit, size_t number, unsigned rarity)
{
	snprintf(limit->name, sizeof(limit->name), "%c%u", 'a' + (int)below(26), (uint8_t)number);
	limit->scope = random_scope();
	limit->match = random_match(rarity);
	limit->terms = random_terms(one_in(12) ? PICK(RATE_BLOCK, RATE_UNLIMITED)
					       : PICK(RATE_PACKETS, RATE_BYTES));
	limit->dry_run = one_in(5);
	limit->deadline = one_in(8) ? START + (1 + below(9)) * SECOND : 0;
	if (limit->terms.kind > RATE_BYTES)
		return;
	limit->ban = one_in(6) ? PICK(100, 1000, 5000) * NS_PER_MS : 0;
	if (limit->scope.fields & (SCOPE_SRC | SCOPE_DST) && one_in(3))
		add_customers(limit);
}

/* One limit for all packets, and no allow. */
static void randomize_sole(struct model *model)
{
	struct model_limit *limit = &model->limits[model->limit_count++];

	snprintf(limit->name, sizeof(limit->name), "sole");
	limit->scope = random_scope();
	limit->match = random_match(1000);
	limit->terms = random_terms(PICK(RATE_PACKETS, RATE_PACKETS, RATE_BYTES, RATE_BYTES,
					 RATE_BLOCK, RATE_UNLIMITED));
}

static void randomize(struct model *model)
{
	if (one_in(8)) {
		randomize_sole(model);
		return;
	}
	model->limit_count = one_in(15) ? MODEL_RULES : 1 + below(9);
	for (size_t i = 0; i < model->limit_count; i++)
		randomize_limit(&model->limits[i], i, model->limit_count == MODEL_RULES ? 2 : 5);
	model->allow_count = below(4);
	for (size_t i = 0; i < model->allow_count; i++) {
		struct model_match *allow = &model->allows[i];

		*allow = random_match(one_in(2) ? 2 : 20);
		allow->syn &= allow->direction != MATCH_UNSTATED;
		if (!allow->from && !allow->to && !allow->dport.last)
			*(one_in(2) ? &allow->from : &allow->to) = prefixes[7 + i * 2 % 5];
	}
}

static void print_match(FILE *out, const struct model_match *match)
{
	static const char *const directions[] = {"", " --ingress", " --egress"};

	if (match->from)
		fprintf(out, " --from %s", match->from);
	if (match->to)
		fprintf(out, " --to %s", match->to);
	if (match->proto >= 0)
		fprintf(out, match->proto == MATCH_PROTO_ICMP ? " --proto icmp" : " --proto %d",
			match->proto);
	if (match->vlan >= 0)
		fprintf(out, " --vlan %d", match->vlan);
	if (match->dscp >= 0)
		fprintf(out, " --dscp %d", match->dscp);
	if (match->sport.last)
		fprintf(out, " --sport %u-%u", match->sport.first, match->sport.last);
	if (match->dport.last)
		fprintf(out, " --dport %u-%u", match->dport.first, match->dport.last);
	fprintf(out, "%s%s%s\n", match->syn ? " --syn" : "", match->fragments ? " --fragments" : "",
		directions[match->direction]);
}

static void print_set_rate(FILE *out, const struct model_limit *limit, struct model_terms terms)
{
	const struct scope *scope = &limit->scope;
	const char *unit = terms.kind == RATE_BYTES ? "B" : "";
	char text[64] = "";

	if (scope->fields & SCOPE_SRC)
		text_append(text, sizeof(text), "+src/%u,%u", scope->src_length[0],
			    scope->src_length[1]);
	if (scope->fields & SCOPE_DST)
		text_append(text, sizeof(text), "+dst/%u,%u", scope->dst_length[0],
			    scope->dst_length[1]);
	text_append(text, sizeof(text), "%s%s%s", scope->fields & SCOPE_PROTO ? "+proto" : "",
		    scope->fields & SCOPE_SPORT ? "+sport" : "",
		    scope->fields & SCOPE_DPORT ? "+dport" : "");
	fprintf(out, "set-rate %s --name %s ", scope->fields ? text + 1 : "total", limit->name);
	if (terms.kind > RATE_BYTES)
		fputs(terms.kind == RATE_BLOCK ? "0/s" : "unlimited", out);
	else
		fprintf(out, "%" PRIu64 "%s/s --burst %" PRIu64 "%s", terms.per_second, unit,
			terms.burst, unit);
}

static void print_limit(FILE *out, const struct model_limit *limit)
{
	print_set_rate(out, limit, limit->terms);
	if (limit->ban)
		fprintf(out, " --ban %" PRIu64 "ms", limit->ban / NS_PER_MS);
	if (limit->deadline)
		fprintf(out, " --until 2030-01-01T00:00:0%" PRIu64 "Z",
			(limit->deadline - START) / SECOND);
	fputs(limit->dry_run ? " --dry-run" : "", out);
	print_match(out, &limit->match);
	for (size_t i = 0; i < limit->customer_count; i++) {
		const struct model_customer *customer = &limit->customers[i];

		print_set_rate(out, limit, customer->terms);
		fprintf(out, " --for %s%s%s%s", customer->prefixes[0],
			customer->prefixes[1] ? "," : "", customer->prefixes[1] ?: "",
			customer->each ? " --each" : "");
		print_match(out, &limit->match);
	}
}

static char *text_of(const struct model *model)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (size_t i = 0; i < model->limit_count; i++)
		print_limit(out, &model->limits[i]);
	for (size_t i = 0; i < model->allow_count; i++) {
		fputs("allow", out);
		print_match(out, &model->allows[i]);
	}
	fclose(out);
	return text;
}

static struct sketch random_flow(void)
{
	bool ipv6 = one_in(2);

	return (struct sketch){
		.ipv6 = ipv6,
		.src = PICK_FROM(addresses[ipv6]),
		.dst = PICK_FROM(addresses[ipv6]),
		.proto = one_in(5) ? PICK(IPPROTO_ICMP, IPPROTO_ICMPV6, IPPROTO_GRE)
				   : PICK(IPPROTO_TCP, IPPROTO_UDP),
		.sport = PICK_FROM(ports),
		.dport = PICK_FROM(ports),
		.icmp_type = 128,
		.direction = one_in(3) ? LB_EGRESS : LB_INGRESS,
	};
}

static struct model_packet random_packet(struct sketch sketch, struct built *built)
{
	sketch.tags = PICK(0, 0, 1, 2);
	sketch.vlan = sketch.tags ? PICK(10, 4000) : 0;
	sketch.traffic_class = PICK(0, 2, 46 << 2, 10 << 2 | 1);
	sketch.tcp_flags = PICK(SYN, SYN, ACK, SYN | ACK);
	sketch.option_words = sketch.extension_count = PICK(0, 0, 1);
	sketch.later_fragment = one_in(10);
	sketch.ethertype = one_in(50) ? 0x0806 : 0;
	sketch.segment_size = has_ports(&sketch) && one_in(15) ? 1000 : 0;
	sketch.payload = sketch.segment_size ? 1001 + below(6000) : PICK(18, 100, below(1400));
	build(built, sketch);

	struct model_packet packet = {.sketch = sketch_complete(sketch), .whole.packets = 1};

	packet.cut = has_ports(&sketch) && !sketch.segment_size && one_in(15);
	if (packet.cut)
		cut(built, built->transport + 1);
	packet.whole.bytes = packet.first_segment = built->frame.length;
	if (sketch.segment_size) {
		packet.whole.packets = (sketch.payload + 999) / 1000;
		packet.whole.bytes = sketch.payload + packet.whole.packets * built->headers;
		packet.first_segment = built->headers + 1000;
	}
	return packet;
}

static void compare_counters(struct engine *engine, const struct model *model, const char *text)
{
	const struct snapshot *snapshot = snapshot_of(engine, START);

	assert_int_equal(snapshot->counters.evictions, 0);
	for (const struct model_limit *limit = model->limits;
	     limit < model->limits + model->limit_count; limit++) {
		struct lb_limit_counters real = limit_named(snapshot, limit->name)->counters;

		CHECK(!memcmp(&real.passed, &limit->passed, sizeof(struct lb_tally)) &&
			      !memcmp(&real.dropped, &limit->dropped, sizeof(struct lb_tally)) &&
			      !memcmp(&real.would_drop, &limit->would_drop,
				      sizeof(struct lb_tally)),
		      "%scounters of %s", text, limit->name);
	}
}

/* An engine for each instance, and one that changes its instance with every packet. */
#define INSTANCES (LB_SEVERAL + 1)
#define ENGINES (INSTANCES + 1)

/* How many packets each instance has judged. */
static unsigned judged[INSTANCES];

/* Runs a frame through this instance if that can take it, and else through a more general one. */
static bool is_dropped_by(enum lb_instance instance, struct engine *engine,
			  const struct lb_frame *frame, uint64_t now)
{
	struct lb_policy *image = (struct lb_policy *)engine_image(engine);
	struct host *host = (struct host *)engine_host(engine);
	static struct lb_lane lane;
	struct lb_packet packet;

	image->quick = image->sole = image->only_counting = 0;
	if (instance != LB_GENERAL)
		instances_pick(image, 0);
	*sole_hand_overs(host, frame->direction) = instance == LB_SOLE ? 0 : LB_SOLE_PATIENCE;
	lane.packet.segments =
		0; /* only the instances that use the lane are given the packet there */
	host->now = now;
	lane.notes = 0;
	engine_parse(frame, &packet);

	bool drop = engine_decide_on(engine, host, &lane, &packet).drop;

	if (!lane.packet.segments && image->directions[packet.direction])
		judged[LB_SOLE]++;
	else if (lane.earlier_count)
		judged[lane.quick_count ? LB_SEVERAL : LB_GENERAL]++;
	return drop;
}

/* Returns the number of drops. */
static unsigned compare_verdicts(struct model *model, struct engine *engines[ENGINES], char *text)
{
	struct sketch flows[24];
	uint64_t now = START;
	unsigned drops = 0;

	for (size_t i = 0; i < COUNT_OF(flows); i++)
		flows[i] = random_flow();
	for (unsigned i = 0; i < PACKETS; i++, now += PICK(0, 0, 0, 5, 10, 10) * NS_PER_MS) {
		struct built built;
		struct model_packet packet = random_packet(flows[below(1 + below(24))], &built);
		const struct model_limit *culprit = model_judge(model, &packet, now);

		for (unsigned each = 0; each < ENGINES; each++) {
			enum lb_instance instance = each < INSTANCES ? each : below(INSTANCES);

			if (!i || one_in(2 * PACKETS))
				load_text(engines[each], now, text);
			CHECK(is_dropped_by(instance, engines[each], &built.frame, now) ==
				      (culprit != NULL),
			      "%sengine %u: packet %u, from %s to %s, should be dropped by %s",
			      text, each, i, packet.sketch.src, packet.sketch.dst,
			      culprit ? culprit->name : "nothing");
		}
		drops += culprit != NULL;
	}
	return drops;
}

static void every_instance_agrees_with_the_model(void **state)
{
	unsigned drops = 0;

	for (unsigned round = 0; round < POLICIES; round++) {
		AUTO_FREE struct model *model = allocate(1, sizeof(*model));
		struct engine *engines[ENGINES];

		seed_with(round);
		randomize(model);

		AUTO_FREE char *text = text_of(model);

		for (size_t i = 0; i < ENGINES; i++)
			engines[i] = engine_new(16384, below(UINT32_MAX));
		drops += compare_verdicts(model, engines, text);
		for (size_t i = 0; i < ENGINES; i++) {
			compare_counters(engines[i], model, text);
			engine_free(&engines[i]);
		}
	}
	assert_in_range(drops, POLICIES * PACKETS / 10, POLICIES * PACKETS * 9 / 10);
	for (size_t i = 0; i < INSTANCES; i++) {
		print_message("instance %zu judged %u packets\n", i, judged[i]);
		assert_true(judged[i] > PACKETS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_instance_agrees_with_the_model),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
