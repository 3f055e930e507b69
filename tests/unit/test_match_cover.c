/* match_cover.c against trying every packet of a set that has each edge of the options below. */
#include "grammar.h"
#include "policy/match/match_cover.h"
#include "policy/match/match_judge.h"
#include "policy/statement.h"
#include "policy/value/address_text.h"
#include "seeded.h"

#include <netinet/in.h>

#define PAIRS 1500

static const char *const options[] = {
	"--from 10.0.0.0/8",
	"--from 10.0.0.0/9,10.128.0.0/9",
	"--from 10.0.0.0/9,fd00::/8",
	"--to 10.0.0.0/8",
	"--not-from 10.128.0.0/9",
	"--proto tcp",
	"--not-proto udp",
	"--dport 50-59",
	"--dport 55-59",
	"--sport 50-59",
	"--not-dport 55-59",
	"--syn",
	"--mark 0x1/0x1",
	"--mark 0x1/0x3",
	"--mark 0/0x2",
};
static const char *const addresses[] = {"10.0.0.1", "10.128.0.1", "11.0.0.1", "fd00::1", "fe00::1"};
static const uint16_t ports[] = {50, 55, 60};
static const uint8_t protos[] = {IPPROTO_TCP, IPPROTO_UDP, IPPROTO_GRE};
static const uint8_t flags[] = {LB_TCP_SYN, LB_TCP_SYN | LB_TCP_ACK, LB_TCP_ACK};

static struct packets GROWING(struct lb_packet) packets;

static size_t take_digit(size_t *number, size_t base)
{
	size_t digit = *number % base;

	*number /= base;
	return digit;
}

static void make_packets(void)
{
	for (size_t number = 0, rest = 0; !rest; number++) {
		struct lb_packet packet = {0};
		struct prefix src, dst;

		rest = number;
		prefix_parse("", addresses[take_digit(&rest, COUNT_OF(addresses))], &src);
		prefix_parse("", addresses[take_digit(&rest, COUNT_OF(addresses))], &dst);
		packet.key = (struct lb_key){
			.src = src.address, .dst = dst.address, .family = src.family};
		packet.key.sport = ports[take_digit(&rest, COUNT_OF(ports))];
		packet.key.dport = ports[take_digit(&rest, COUNT_OF(ports))];
		packet.key.proto = protos[take_digit(&rest, COUNT_OF(protos))];
		packet.tcp_flags = flags[take_digit(&rest, COUNT_OF(flags))];
		packet.mark = take_digit(&rest, 4);
		if (src.family == dst.family)
			APPEND(&packets, packet);
	}
}

static struct phrase random_match(struct match *match, const char *direction, size_t count)
{
	for (;;) {
		struct phrase text = phrase_of("allow %s", direction);

		for (size_t i = 0; i < count; i++)
			text_append(text.text, sizeof(text.text), " %s", PICK_FROM(options));
		if (allow_parse(text.text, match) == 0)
			return text;
	}
}

static bool covers_each_packet(const struct match *allow, const struct match *limit,
			       enum lb_family family)
{
	for (size_t i = 0; i < packets.count; i++) {
		struct lb_packet packet = packets.items[i];

		packet.direction = match_hook(limit);
		if (packet.key.family == family && match_judge(limit, &packet) == MATCH_YES &&
		    match_judge_allow(allow, &packet) != MATCH_YES)
			return false;
	}
	return true;
}

static void it_finds_nearly_every_cover_and_no_false_one(void **state)
{
	size_t covers = 0, found = 0;

	make_packets();
	for (size_t pair = 0; pair < PAIRS; pair++) {
		struct match allow, limit;
		struct phrase outer = random_match(&allow, "", 1);
		struct phrase inner = random_match(&limit, one_in(3) ? "--egress" : "", 2);
		const struct ends ends = ends_of_family(one_in(4) ? LB_IPV6 : LB_IPV4);
		bool truth = covers_each_packet(&allow, &limit, ends.of->family);
		bool answer = match_allow_covers(&allow, &limit, &ends);

		if (answer && !truth)
			fail_msg("'%s' does not cover '%s'", outer.text, inner.text);
		covers += truth;
		found += answer;
	}
	free(packets.items);
	assert_in_range(covers, PAIRS / 10, PAIRS / 2);
	assert_in_range(found, covers * 95 / 100, covers);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_finds_nearly_every_cover_and_no_false_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
