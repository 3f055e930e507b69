/* What the tests of the grammar share. */
#pragma once

#include "policy/policy.h"
#include "util/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#undef fail
#include <cmocka.h>

/* 2030-01-01T00:00:00Z */
#define GRAMMAR_NOW (UINT64_C(1893456000) * NS_PER_SECOND)

#define assert_holds(text, part)                                 \
	do {                                                     \
		if (!strstr(text, part))                         \
			fail_msg("'%s' lacks '%s'", text, part); \
	} while (0)

#define assert_accepted(call)                                     \
	do {                                                      \
		if ((call) < 0)                                   \
			fail_msg("refused: %s", error_message()); \
	} while (0)

#define assert_refused(call, cause)                   \
	do {                                          \
		assert_int_equal(call, ERROR_INPUT);  \
		assert_holds(error_message(), cause); \
	} while (0)

/* Reads the bytes as the file "f". What it complains of goes into grammar_complaints. */
int grammar_read(const char *bytes, size_t size, struct policy **policy);
extern char grammar_complaints[8192];

/* Both are for the caller to free. */
struct policy *grammar_policy(const char *text);
char *grammar_print(const struct policy *policy);
