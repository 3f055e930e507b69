#include "grammar.h"
#include "policy/value/burst.h"
#include "policy/value/units.h"

#include <math.h>

static struct rate rate_of(const char *text)
{
	struct rate rate;

	assert_accepted(rate_parse(text, &rate));
	return rate;
}

static void rates_mean_what_they_say(void **state)
{
	static const struct {
		const char *text, *echo;
		enum rate_kind kind;
		double per_second;
	} cases[] = {
		{"5/s", "5/s", RATE_PACKETS, 5},
		{"5/sec", "5/s", RATE_PACKETS, 5},
		{"5/SECOND", "5/s", RATE_PACKETS, 5},
		{"5r/s", "5/s", RATE_PACKETS, 5},
		{"5pps", "5/s", RATE_PACKETS, 5},
		{"10kpps", "10k/s", RATE_PACKETS, 1e4},
		{"10K/s", "10k/s", RATE_PACKETS, 1e4},
		{"100Mpps", "100M/s", RATE_PACKETS, 1e8},
		{"0.5/s", "0.5/s", RATE_PACKETS, 0.5},
		{"600/m", "600/min", RATE_PACKETS, 10},
		{"600/minute", "600/min", RATE_PACKETS, 10},
		{"1/hour", "1/h", RATE_PACKETS, 1 / 3600.0},
		{"1/day", "1/day", RATE_PACKETS, 1 / 86400.0},
		{"0.016667/s", "1440.029/day", RATE_PACKETS, 1440.029 / 86400},
		{"6/30s", "0.2/s", RATE_PACKETS, 0.2},
		{"100/5min", "20/min", RATE_PACKETS, 100 / 300.0},
		{"10/3 Seconds", "10/3s", RATE_PACKETS, 10 / 3.0},
		{"2/14s", "1/7s", RATE_PACKETS, 12342.857 / 86400},
		{"3/1.5h", "2/h", RATE_PACKETS, 2 / 3600.0},
		{"10/100ms", "100/s", RATE_PACKETS, 100},
		{"5/ms", "5000/s", RATE_PACKETS, 5000},
		{"1TB/30d", "1TB/30day", RATE_BYTES, 1e12 / 30 / 86400},
		{"10mbit/3s", "10mbit/3s", RATE_BYTES, 1250000 / 3.0},
		{"10mbit", "10mbit", RATE_BYTES, 1250000},
		{"10Mbit/s", "10mbit", RATE_BYTES, 1250000},
		{"8kbit", "8kbit", RATE_BYTES, 1000},
		{"1.5GBIT", "1.5gbit", RATE_BYTES, 187500000},
		{"400gbit", "400gbit", RATE_BYTES, 5e10},
		{"60mbit/min", "60mbit/min", RATE_BYTES, 125000},
		{"10MB/s", "10MB/s", RATE_BYTES, 1e7},
		{"10kB/s", "10KB/s", RATE_BYTES, 1e4},
		{"10MiB/s", "10MiB/s", RATE_BYTES, 10485760},
		{"10mbytes/second", "10MiB/s", RATE_BYTES, 10485760},
		{"10 kbytes/second", "10KiB/s", RATE_BYTES, 10240},
		{"1TB/day", "1TB/day", RATE_BYTES, 1e12 / 86400},
		{"0/s", "0/s", RATE_BLOCK, 0},
		{"0mbit", "0/s", RATE_BLOCK, 0},
		{"Unlimited", "unlimited", RATE_UNLIMITED, 0},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct rate rate = rate_of(cases[i].text);

		assert_string_equal(rate_text(&rate).text, cases[i].echo);
		assert_int_equal(rate.kind, cases[i].kind);
		assert_true(fabs(rate_per_second(&rate) - cases[i].per_second) <=
			    cases[i].per_second * 1e-12);
	}
}

static void a_rate_with_any_period_reads_back_exactly(void **state)
{
	static const char *const units[] = {"", "k", "KB", "MiB", "mbit", "TB"};
	static const char *const periods[] = {"ms", "s", "min", "h", "d"};
	size_t accepted = 0;

	srandom(1);
	for (size_t i = 0; i < 20000; i++) {
		struct phrase text =
			phrase_of("%ld.%ld%s/%ld%s", random() % 2000, random() % 10,
				  units[random() % 6], 1 + random() % 400, periods[random() % 5]);
		struct rate rate;

		if (rate_parse(text.text, &rate) < 0)
			continue;

		struct rate again = rate_of(rate_text(&rate).text);

		assert_int_equal(again.amount, rate.amount);
		assert_string_equal(rate_text(&again).text, rate_text(&rate).text);
		accepted++;
	}
	assert_true(accepted > 10000);
}

static void doubtful_rates_are_refused_with_the_choices(void **state)
{
	static const char *const cases[][2] = {
		{"600", "600/s or 600/min"},
		{"5mbps", "5mbit for bits or 5MB/s for bytes"},
		{"5MBps", "5mbit for bits or 5MB/s for bytes"},
		{"10Mb/s", "10mbit for bits or 10MB/s"},
		{"10mb/s", "10mbit for bits or 10MB/s"},
		{"2.5Kib/s", "2.5kibit for bits or 2.5KiB/s"},
		{"1tb/day", "1tbit/day for bits or 1TB/day"},
		{"9600bps", "9600bit for bits or 9600B/s"},
		{"512kb/s", "512KB/s for bytes, or 512KiB/s"},
		{"1mb/30s", "1mbit/30s for bits or 1MB/30s"},
		{"2,5/s", "write 2.5/s"},
		{"2,500/s", "2500/s for thousands, or 2.500/s for a fraction"},
		{"1,000,000/s", "write 1000000/s"},
		{"10MB", "10MB/s"},
		{"10k", "10k/s for packets, 10kbit for bits, or 10KB/s or 10KiB/s for bytes"},
		{"1G", "write 1gbit for bits, or 1GB/s or 1GiB/s for bytes"},
		{"0", "0/s to drop all that match, or unlimited"},
		{"50/week", "write 50/7d"},
		{"1TB/month", "write 1TB/30d"},
		{"5/", "unknown period"},
		{"5/30", "unknown period"},
		{"5/0s", "unknown period"},
		{"5000/367d", "unknown period"},
		{"5/s/s", "unknown period"},
		{"1/2d", "1/day to 100M/s"},
		{"1e3/s", "unknown unit"},
		{"0x10/s", "unknown unit"},
		{"1.2.3/s", "unknown unit"},
		{"", "not a rate"},
		{"-5/s", "not a rate"},
		{"nan/s", "not a rate"},
		{"0.5/day", "1/day to 100M/s"},
		{"0.000000000001/s", "1/day to 100M/s"},
		{"100000001/s", "1/day to 100M/s"},
		{"18446744073709551621/s", "1/day to 100M/s"},
		{"7kbit", "8kbit to 400gbit"},
		{"999999999999999999999999999999TiB/s", "8kbit to 400gbit"},
	};
	struct rate rate;

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_refused(rate_parse(cases[i][0], &rate), cases[i][1]);
}

static void bursts_are_packets_bytes_or_time(void **state)
{
	static const char *const cases[][4] = {
		{"5/s", NULL, "", "10 packets"},
		{"1000/s", NULL, "", "250 packets"},
		{"8kbit", NULL, "", "15140 bytes"},
		{"5/s", "1", "1", "1 packet"},
		{"5/s", "2k", "2000", "2000 packets"},
		{"5/s", "2s", "2s", "10 packets"},
		{"1/day", "30", "30", "30 packets"},
		{"10mbit", "64KB", "64KB", "64000 bytes"},
		{"10mbit", "64kib", "64KiB", "65536 bytes"},
		{"10mbit", "1.5KiB", "1536B", "1536 bytes"},
		{"10mbit", "0.25s", "250ms", "312500 bytes"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct rate rate = rate_of(cases[i][0]);
		struct burst burst;

		assert_accepted(burst_parse(cases[i][1], &rate, &burst));
		assert_string_equal(burst_text(&rate, &burst).text, cases[i][2]);
		assert_string_equal(burst_describe(&rate, &burst).text, cases[i][3]);
	}
}

static void wrong_bursts_are_refused(void **state)
{
	static const char *const cases[][3] = {
		{"5/s", "64KB", "rate is in packets"},
		{"10mbit", "1500", "rate is in bytes"},
		{"10mbit", "64K", "64KB or 64KiB"},
		{"10mbit", "64kbit", "not a size"},
		{"5/s", "5m", "minutes or millions"},
		{"5/s", "1.5", "whole number"},
		{"5/s", "0", "at least 1"},
		{"5/s", "0s", "at least 1"},
		{"5/s", "31d", "30 days"},
		{"1/day", "31", "30 days"},
		{"5/s", "99999999999999999999999", "30 days"},
		{"0/s", "10", "no bucket"},
		{"unlimited", "10", "no bucket"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct rate rate = rate_of(cases[i][0]);
		struct burst burst;

		assert_refused(burst_parse(cases[i][1], &rate, &burst), cases[i][2]);
	}
}

static void computed_rates_round_up_to_what_can_be_written(void **state)
{
	struct rate packets = rate_from_amount(RATE_PACKETS, 10 * RATE_ONE_PER_SECOND / 3);
	struct rate slow = rate_from_amount(RATE_PACKETS, RATE_ONE_PER_SECOND / 1800);
	struct rate bytes = rate_from_amount(RATE_BYTES, UINT64_MAX);

	assert_string_equal(rate_text(&packets).text, "3.334/s");
	assert_string_equal(rate_text(&slow).text, "2/h");
	assert_string_equal(rate_text(&bytes).text, "400000mbit");
}

static void times_and_counts_keep_to_their_bounds(void **state)
{
	uint64_t value;

	assert_accepted(time_parse("--ban", "1.5H", 1, TIME_LONGEST, &value));
	assert_int_equal(value, 5400 * NS_PER_SECOND);
	assert_string_equal(time_text(value).text, "90min");
	assert_refused(time_parse("--ban", "10", 1, TIME_LONGEST, &value),
		       "--ban: '10' is not a time");
	assert_refused(time_parse("--ban", "31d", NS_PER_MS, TIME_LONGEST, &value),
		       "from 1ms to 30d");
	assert_accepted(count_parse("--flows", "1.5M", 1, 16000000, &value));
	assert_int_equal(value, 1500000);
	assert_accepted(count_parse("--dscp", "010", 0, 63, &value));
	assert_int_equal(value, 10);
	assert_refused(count_parse("--dscp", "64", 0, 63, &value), "from 0 to 63");
	assert_refused(count_parse("--dport", "1k", 0, 65535, &value), "whole number");
	assert_refused(count_parse("--top", "1.5", 0, 65535, &value), "whole number");
	assert_refused(count_parse("--top", "-1", 0, 65535, &value), "whole number");
}

static void dates_are_local_unless_they_name_a_zone(void **state)
{
	static const char *const cases[][2] = {
		{"2030-01-31T18:00:00Z", "2030-01-31T18:00:00Z"},
		{"2030-01-31t18:00:00.25z", "2030-01-31T18:00:00.250Z"},
		{"2030-01-31 18:00 UTC", "2030-01-31T18:00:00Z"},
		{"2030-01-31T18:00:00+05:30", "2030-01-31T12:30:00Z"},
		{"2030-01-31T18:00-0800", "2030-02-01T02:00:00Z"},
		{"2030-01-31T18:00", "2030-01-31T17:00:00Z"},
		{"2030-07-31T18:00", "2030-07-31T16:00:00Z"},
		{"2030-01-31", "2030-01-30T23:00:00Z"},
	};
	static const char *const wrong[][2] = {
		{"01/02/2030", "2030-02-01 or 2030-01-02"},
		{"31.01.2030 18:00", "as in 2030-01-31 18:00"},
		{"2030-02-30", "that month is shorter"},
		{"30-01-31", "from 1970 to 2199"},
		{"9999-01-01", "from 1970 to 2199"},
		{"tomorrow", "is not a date"},
		{"10min", "--expire 10min"},
		{"1893456000", "write 2030-01-01T00:00:00Z"},
		{"2030-01-31T25:00", "no time of day"},
		{"2030-01-31T18:00:00.", "no time of day"},
		{"2030-01-31T18:00 EST", "'EST', which is not a time zone"},
		{"2030-03-31T02:30",
		 "summer time; write 2030-03-31T02:30:00+01:00 by the clock before "
		 "the change, or 2030-03-31T02:30:00+02:00"},
	};
	uint64_t date;

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_accepted(date_parse("--until", cases[i][0], &date));
		assert_string_equal(date_text(date).text, cases[i][1]);
	}
	for (size_t i = 0; i < COUNT_OF(wrong); i++)
		assert_refused(date_parse("--until", wrong[i][0], &date), wrong[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rates_mean_what_they_say),
		cmocka_unit_test(a_rate_with_any_period_reads_back_exactly),
		cmocka_unit_test(doubtful_rates_are_refused_with_the_choices),
		cmocka_unit_test(bursts_are_packets_bytes_or_time),
		cmocka_unit_test(wrong_bursts_are_refused),
		cmocka_unit_test(computed_rates_round_up_to_what_can_be_written),
		cmocka_unit_test(times_and_counts_keep_to_their_bounds),
		cmocka_unit_test(dates_are_local_unless_they_name_a_zone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
