/* Addresses, passwords, and replies that a sound Redis would not give. */
#include "fleet/pool.h"
#include "util/error.h"

#include <hiredis/hiredis.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#undef fail
#include <cmocka.h>

static struct endpoint endpoint;

static void addresses_are_understood(void **state)
{
	const struct {
		const char *url, *address, *user;
		int port, database;
	} cases[] = {
		{"redis://192.0.2.10", "192.0.2.10", "", 6379, 0},
		{"REDIS://cache.example:7000/", "cache.example", "", 7000, 0},
		{"redis://lb%20ctl@[2001:db8::1]:7000/3", "2001:db8::1", "lb ctl", 7000, 3},
		{"unix:///run/my redis.sock", "/run/my redis.sock", "", 0, 0},
		{"unix://lbctl@/run/redis.sock", "/run/redis.sock", "lbctl", 0, 0},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(endpoint_parse(cases[i].url, &endpoint), 0);
		assert_string_equal(endpoint.address, cases[i].address);
		assert_string_equal(endpoint.user, cases[i].user);
		assert_int_equal(endpoint.port, cases[i].port);
		assert_int_equal(endpoint.database, cases[i].database);
	}
}

static void wrong_addresses_are_refused_and_never_repeated(void **state)
{
	char long_path[200];
	const char *const cases[][2] = {
		{"", "expected"},
		{"192.0.2.10:6379", "expected"},
		{"http://192.0.2.10", "expected"},
		{"redis://", "expected"},
		{"redis://192.0.2.10:0", "expected"},
		{"redis://192.0.2.10:65536", "expected"},
		{"redis://192.0.2.10/hunter2", "expected"},
		{"redis://192.0.2.10?password=hunter2", "--password-file"},
		{"redis://:hunter2@192.0.2.10", "--password-file"},
		{"redis://user:hunter2/@@192.0.2.10", "--password-file"},
		{"rediss://192.0.2.10", "TLS"},
		{"unix://run/redis.sock", "expected"},
		{"unix:///run/a%00b", "expected"},
		{long_path, "longer than 107"},
	};

	snprintf(long_path, sizeof(long_path), "unix:///%0150d", 0);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(endpoint_parse(cases[i][0], &endpoint), ERROR_INPUT);
		assert_non_null(strstr(error_message(), cases[i][1]));
		assert_null(strstr(error_message(), "hunter2"));
	}
}

static int read_password(const char *contents)
{
	AUTO_CLOSE int file = memfd_create("password", 0);
	char path[64];

	dprintf(file, "%s", contents);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	return endpoint_read_password(&endpoint, path);
}

static void a_password_file_reads_however_it_was_saved(void **state)
{
	const char *const files[] = {"a b#c", "a b#c\n", "a b#c\r\n\r\n", "\357\273\277a b#c\n"};
	char too_long[5000] = "";

	for (size_t i = 0; i < COUNT_OF(files); i++) {
		assert_int_equal(read_password(files[i]), 0);
		assert_string_equal(endpoint.password, "a b#c");
	}
	memset(too_long, 'x', sizeof(too_long) - 1);
	assert_int_equal(read_password(too_long), ERROR_INPUT);
	assert_int_equal(read_password("\n"), ERROR_INPUT);
	assert_int_equal(endpoint_read_password(&endpoint, "/"), ERROR_INPUT);
}

/* Renews a limit with a rate of 1000 against a server that has only `reply` to say. */
static int renew_with(const char *reply, struct grant *grant)
{
	struct shared_limit shared = {.name = "a", .limit = {.pool = "web", .rate.amount = 1000}};
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);

	AUTO_CLOSE int far_end = ends[1];
	CLEANUP(redis_disconnect)
	struct redis redis = {.endpoint = &endpoint, .context = redisConnectFd(ends[0])};

	dprintf(far_end, "%s", reply);
	pool_queue_renewal(&redis, &shared);
	return pool_receive_grant(&redis, &shared, grant);
}

static void a_sound_reply_becomes_a_lease(void **state)
{
	struct grant grant;

	assert_int_equal(renew_with("+268435456 4 800 1000 0 0 b c\r\n", &grant), 0);
	assert_int_equal(grant.lease.share, 200);
	assert_int_equal(grant.lease.hosts, 4);
	assert_string_equal(grant.dissenter, "b c");
}

static void unsound_replies_never_become_leases(void **state)
{
	char endless[10000] = "$2000000000\r\n";
	const char *const replies[] = {
		"+0 4 1000 1000 0 0 a\r\n",
		"+1073741825 4 1000 1000 0 0 a\r\n",
		"+-1 4 1000 1000 0 0 a\r\n",
		"+1 0 1000 1000 0 0 a\r\n",
		"+1 4 0 1000 0 0 a\r\n",
		"+1 4 1001 1001 0 0 a\r\n",
		"+1 4 1000 99999999999999999999 0 0 a\r\n",
		"+1 4 1000 1000 0 0\r\n",
		"+\r\n",
		":1\r\n",
		"$-1\r\n",
		"*2147483647\r\n",
		"HTTP/1.1 400 Bad Request\r\n",
		endless,
	};
	struct grant grant = {0};

	memset(endless + strlen(endless), 'x', 9000);
	for (size_t i = 0; i < COUNT_OF(replies); i++) {
		assert_int_equal(renew_with(replies[i], &grant), ERROR_FAILED);
		assert_null(strstr(error_message(), "no answer"));
		assert_int_equal(grant.lease.share, 0);
	}
}

static void half_a_reply_times_out(void **state)
{
	struct grant grant;

	assert_int_equal(renew_with("$30\r\n1 4", &grant), ERROR_FAILED);
	assert_non_null(strstr(error_message(), "no answer"));
}

static void an_error_that_quotes_the_password_is_not_shown(void **state)
{
	struct grant grant;

	assert_int_equal(read_password("hunter2"), 0);
	assert_int_equal(renew_with("-ERR what is hunter2?\r\n", &grant), ERROR_FAILED);
	assert_null(strstr(error_message(), "hunter2"));
	assert_int_equal(renew_with("-OOM out of memory\r\n", &grant), ERROR_FAILED);
	assert_non_null(strstr(error_message(), "OOM out of memory"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_are_understood),
		cmocka_unit_test(wrong_addresses_are_refused_and_never_repeated),
		cmocka_unit_test(a_password_file_reads_however_it_was_saved),
		cmocka_unit_test(a_sound_reply_becomes_a_lease),
		cmocka_unit_test(unsound_replies_never_become_leases),
		cmocka_unit_test(half_a_reply_times_out),
		cmocka_unit_test(an_error_that_quotes_the_password_is_not_shown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
