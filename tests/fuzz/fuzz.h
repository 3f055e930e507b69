/* What the fuzzers share. */
#pragma once

#include "policy/file/file.h"
#include "sim/engine.h"
#include "util/error.h"

#include <assert.h>
#include <string.h>

/* 2030-01-01T00:00:00Z */
#define FUZZ_DATE (1893456000 * NS_PER_SECOND)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* NULL if it is refused. */
static inline struct policy *policy_from(const void *text, size_t size)
{
	FILE *file = fmemopen((void *)text, size, "r");
	struct policy *policy = NULL;
	int status = policy_read(file, "input", FUZZ_DATE, &policy);

	fclose(file);
	assert(status == 0 || (status == ERROR_INPUT && !policy && error_message()[0]));
	return policy;
}
