/* Lists in each form, the lines that must refuse one, and one spelling of addresses everywhere. */
#include "grammar.h"
#include "policy/list/list_reader.h"
#include "seeded.h"

#include <string.h>

static char listed[1024];

/* Leaves the list's addresses in `listed`, with spaces between them. */
static int read_list(const char *text)
{
	CLEANUP(list_load_free) struct list_load load = {0};
	struct list_reader reader = {.load = &load};
	AUTO_TEXT_FILE struct text_file file = {.file = fmemopen((char *)text, strlen(text), "r"),
						.name = "f"};

	*listed = '\0';
	while (text_file_next(&file) > 0)
		TRY(list_reader_take(&reader, &file));
	TRY(list_reader_finish(&reader));
	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		for (size_t i = 0; i < load.ranges[family].count; i++)
			text_append(listed, sizeof(listed), "%s%s", *listed ? " " : "",
				    address_range_text(load.ranges[family].items[i], family).text);
	return 0;
}

static void check_list(const char *text, const char *expected)
{
	if (read_list(text) < 0)
		fail_msg("%s: %s", text, error_message());
	if (strcmp(listed, expected) != 0)
		fail_msg("%s: gives %s", text, listed);
}

static void each_form_gives_the_network(void **state)
{
	static const char *const forms[] = {
		"198.51.100.0\t198.51.100.255\t24\t9424\tAN-AS - A Name, Inc.\tUS\t-",
		"Start\tEnd\tNetmask\tAttacks\tName\n198.51.100.0\t198.51.100.255\t24\t9\t\"A, B",
		"198.51.100.0 255.255.255.0",
		"198.51.100.0 netmask 255.255.255.0",
		"198.51.100.0 198.51.100.255 255.255.255.0 198.51.100.0/24",
		"198.51.100.0 /24",
		"198.51.100.0 / 24",
		"198.51.100.0 -198.51.100.255",
		"198.51.100.0- 198.51.100.255",
		"198.51.100.0 \xe2\x80\x93 198.51.100.255",
		"198.51.100.0 to 198.51.100.255",
		"198.51.100.0;198.51.100.255;x",
		"\"198.51.100.0\",\"198.51.100.255\",\"A Name\",http://example.org/",
		"198.51.100.0/24 ; seen with 192.0.2.1",
		"198.51.100.0/24 # 192.0.2.1",
		"2030-01-31 10:00:00,198.51.100.0/24,443",
		"network length\n198.51.100.0 24",
		"seen,\"Name, full\",DstIP,prefix_length\n2030-01-31,\"a, #b\",198.51.100.0,24\n,,,",
		"sep=;\nname;end_ip;start_ip\n;198.51.100.255;198.51.100.0",
		"netmask,ip\n255.255.255.0,198.51.100.0",
		"ip,x\n198.51.100.0/25,1\nip,x\n198.51.100.128/25,1",
		"{\"cidr\":\"198.51.100.0\\/24\",\"sblid\":\"SBL1\"}\n{\"type\":\"metadata\",\"size\":9}",
		"{\"last\":\"198.51.100.255\",\"first\":\"198.51.100.0\",\"tags\":[\"a\",null]}",
		"{\"prefixLength\":24,\"ipAddress\":\"198.51.100.0\",\"count\":3}",
		"{\"start\":\"198.51.100.0\",\"end\":\"198.51.100.255 \"}",
		"{\"range\":\"198.51.100.0 - 198.51.100.255\",\"note\":\"192.0.2.1 saw it\"}",
		"198.51.100.0/24 ; 192.0.2.1 reported it",
		"198.51.100.0; 198.51.100.255; A Name",
		"ip,src_mask\n198.51.100.0,24",
		"ip,netmask\n198.51.100.0,25\nip,netmask\n198.51.100.128,25",
		"cidr,network,end\n198.51.100.0/24,A Name,2030-01-31",
		"create a hash:net family inet\nadd a 198.51.100.0/24 timeout 9 comment \"192.0.2.1\"",
		"create a hash:ip family inet netmask 24\nadd a 198.51.100.0",
	};

	for (size_t i = 0; i < COUNT_OF(forms); i++)
		check_list(forms[i], "198.51.100.0/24");
}

static void a_remark_does_not_widen_or_refuse_an_address(void **state)
{
	static const char *const lines[] = {
		"{\"ip\":\"192.0.2.1\",\"block_count\":3}",
		"ip,ban_length\n192.0.2.1,7",
		"ip,ban_length\n192.0.2.1,7d",
		"ip,netmask\n192.0.2.1,",
		"start,end\n192.0.2.1,192.0.2.1",
		"192.0.2.1 / 3 hits",
		"192.0.2.1 ; 192.0.2.200 is its twin",
		"192.0.2.1; 192.0.2.200 is its twin",
		"192.0.2.1\t;192.0.2.200",
		"192.0.2.1 - 25 failed logins",
		"192.0.2.1 scanner ...",
		"192.0.2.1 - ...",
		"192.0.2.1 tried port 22...",
	};

	for (size_t i = 0; i < COUNT_OF(lines); i++)
		check_list(lines[i], "192.0.2.1");
}

static void a_file_settles_what_a_line_leaves_open(void **state)
{
	check_list("192.0.2.0\t24\n192.0.2.9\t3\n192.0.2.11\t5", "192.0.2.0 192.0.2.9 192.0.2.11");
	check_list("ip count\n192.0.2.0 24", "192.0.2.0");
	check_list("start end\n192.0.2.1 203.0.113.9", "192.0.2.1-203.0.113.9");
	check_list("start end\n224.0.0.0 255.255.255.255", "224.0.0.0/3");
	check_list("224.0.0.0 239.255.255.255", "224.0.0.0/4");
	check_list("192.0.2.1 255.255.255.255", "192.0.2.1");
	check_list("add a4 192.0.2.1\nadd a6 2001:db8::1", "192.0.2.1 2001:db8::1");
	check_list("192.0.2.1 00:00:5e:00:53:01 31.01.2030 10:00:00 :: x", "192.0.2.1");
}

static void what_could_change_the_addresses_is_never_passed_over(void **state)
{
	static const char *const cases[][2] = {
		{"192.0.2.0 24\n10.0.0.0 8", "lengths or counts"},
		{"192.0.2.0;24", "lengths or counts"},
		{"192.0.2.1 203.0.113.9", "ranges or separate entries"},
		{"10.0.0.1 10.0.0.2\n10.1.2.3 10.9.0.1", "ranges or separate entries"},
		{"10.0.0.1 10.0.0.2\n10.0.0.5 10.0.0.6\n1.2.3.4 203.0.113.9", "ranges or separate"},
		{"1.2.3.0 203.0.113.255", "ranges or separate entries"},
		{"::1 ::2\n::5 ::6\n2001:db8::1 2001:db8:7::1", "ranges or separate entries"},
		{"Too many requests from this IP", "no entry follows"},
		{"Create an account first", "a type such as"},
		{"ip,length\n203.0.113.7,7", "does not fit"},
		{"192.0.2.1 / 3", "does not fit"},
		{"ban_length,ip\n30,192.0.2.8", "lengths or counts"},
		{"192.0.2.8 / 30 hits", "lengths or counts"},
		{"ip,network\n203.0.113.7,192.0.0.0", "not a netmask"},
		{"start,end\n198.51.100.0,", "has no end"},
		{"{\"start\":\"1.0.1.0\",\"count\":256}", "has no end"},
		{"start,end\n198.51.100.0,198.51.10", "'198.51.10' is not"},
		{"ip,end_ip\n2001:db8::,2001:db8", "'2001:db8' is not"},
		{"ip,netmask\n198.51.100.0,0xffffff00", "'0xffffff00' is not"},
		{"ip,cidr\n198.51.100.0,24.0", "'24.0' is not"},
		{"{\"ip\":\"198.51.100.0\",\"mask\":\"ffffff00\"}", "'ffffff00' is not"},
		{"192.0.2.10 - 20,office", "in full"},
		{"192.0.2.10 - 192.0.2 office", "in full"},
		{"192.0.2.1,192.0.2.2,192.0.2.3", "do not make one range"},
		{"10.0.0.0/8 192.168.0.0/16", "do not make one range"},
		{"10.0.0.0/8 except 10.0.0.1", "do not make one range"},
		{"192.0.2.1 (192.0.2.9) or 192.0.2.300", "'192.0.2.300' is not"},
		{"192.0.2.1 2001:db8::1", "one end in IPv4"},
		{"10.0.0.0 0.0.0.255", "ends before it begins"},
		{"224.0.0.0 255.255.255.255", "netmask or the end"},
		{"192.0.2.10 - 20", "in full"},
		{"192.0.2.10-20", "not an address"},
		{"192.0.2.*", "in place of the *"},
		{"192.000.002.010", "leading zeros"},
		{"192.0.2.1:80", "leave out the port"},
		{"fe80::1%eth0", "leave out the %"},
		{"192.0.2.0/255.0.255.0", "or a netmask"},
		{"allow 192.0.2.1", "not an address"},
		{"!192.0.2.1", "not an address"},
		{"Too many requests\nfrom 192.0.2.1", "'Too many requests' is not"},
		{"Your IP is blocked\nRetry later from 192.0.2.1", "not in a column"},
		{"src_ip,dst_ip\n192.0.2.1,192.0.2.9", "do not make one range"},
		{"start,end,netmask\n192.0.2.0,192.0.2.255,16", "does not fit"},
		{"ip,size\n192.0.2.0,256", "256 addresses begin"},
		{"ip,note\n192.0.2.1,\"seen with\n192.0.2.9\"", "quote is not closed"},
		{"ip,note\n192.0.2.1,a\n,b", "not an address"},
		{"{\"cidr\":\"192.0.2.0/24\"", "one whole JSON object"},
		{"{\"cidr\":\"192.0.2.0/24\"}{\"cidr\":\"10.0.0.0/8\"}", "one whole JSON object"},
		{"[\"192.0.2.1\"]", "one whole JSON object"},
		{"{\"asn\":64500}", "has no address"},
		{"{\"error\":\"slow down\",\"ip\":\"192.0.2.1\"}", "error message"},
		{"{\"client\":\"192.0.2.1\"}", "not in a column"},
		{"{\"ip\":\"192.0.2.1\",\"as\":{\"route\":\"192.0.0.0/16\"}}",
		 "do not make one range"},
		{"add a 10.0.0.0/8\nadd a 10.1.0.0/16 nomatch", "exception"},
		{"add good 192.0.2.1\nadd bad 192.0.2.2", "several sets"},
		{"add a 192.0.2.1,tcp:80", "more than an address"},
	};
	AUTO_FREE char *long_line = allocate(2, TEXT_LINE_MAX);

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		if (read_list(cases[i][0]) == 0)
			fail_msg("%s: gives %s", cases[i][0], listed);
		assert_holds(error_message(), cases[i][1]);
	}
	sprintf(long_line, "192.0.2.0 %*s", TEXT_LINE_MAX, "192.0.2.255");
	assert_refused(read_list(long_line), "longer than");
}

static void a_spelling_means_the_same_in_a_list_and_in_a_command(void **state)
{
	static const char *const cases[][2] = {
		{"::ffff:192.0.2.1", "192.0.2.1"},
		{"::FFFF:c000:200/120", "192.0.2.0/24"},
		{"::ffff:192.0.2.0-::ffff:192.0.2.255", "192.0.2.0/24"},
		{"::ffff:0:0/96", "::ffff:0.0.0.0/96"},
		{"192.0.2.0/255.255.255.0", "192.0.2.0/24"},
		{"0.0.0.0-255.255.255.255", "0.0.0.0/0"},
		{"::-ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", "::/0"},
		{"2001:0DB8:0:0:0:0:0:1/128", "2001:db8::1"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct prefix prefix;

		check_list(cases[i][0], cases[i][1]);
		assert_accepted(prefix_parse("ban", cases[i][0], &prefix));
		assert_string_equal(prefix_text(&prefix).text, cases[i][1]);
	}
}

static void a_range_is_the_prefixes_that_make_it_up(void **state)
{
	seed_with(27);
	for (int round = 0; round < 2000; round++) {
		const enum lb_family family = below(2);
		const uint128 top = range_of_family(family).last;
		const uint128 one = ((uint128)below(UINT64_MAX) << below(65)) & top;
		const uint128 other = one_in(8) ? top : (one + below(1U << below(20))) & top;
		const struct address_range range = {MIN(one, other), MAX(one, other)};
		AUTO_GROWING struct prefixes prefixes = {0};
		uint128 next = range.first;

		if (family == LB_IPV6 && range.first >> 32 == 0xffff)
			continue;
		assert_accepted(
			prefixes_parse("ban", address_range_text(range, family).text, &prefixes));
		for (size_t i = 0; i < prefixes.count; i++) {
			assert_true(range_of(&prefixes.items[i]).first == next);
			next = range_of(&prefixes.items[i]).last + 1;
		}
		assert_true(next == range.last + 1 &&
			    prefixes.count <= 2U * prefix_full_length(family));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_gives_the_network),
		cmocka_unit_test(a_remark_does_not_widen_or_refuse_an_address),
		cmocka_unit_test(a_file_settles_what_a_line_leaves_open),
		cmocka_unit_test(what_could_change_the_addresses_is_never_passed_over),
		cmocka_unit_test(a_spelling_means_the_same_in_a_list_and_in_a_command),
		cmocka_unit_test(a_range_is_the_prefixes_that_make_it_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
