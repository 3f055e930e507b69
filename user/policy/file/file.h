/* Policy files: one command a line. */
#pragma once

#include "policy/file/file_lists.h"
#include "policy/policy.h"

/* Enough for all that `show` can print: a million customers, each on a line of 1,000 bytes. */
#define POLICY_FILE_MAX (1U << 30)

/* "-" is standard input. Complains of the first bad lines as FILE:LINE, and then refuses. */
int policy_read_file(const char *path, struct policy **policy);

struct policy_reading {
	bool refuses_empty; /* a file with nothing in it, or files without any command */
	enum list_files list_files;
	struct list_lines list_lines; /* filled in, even if the policy is refused */
	uint64_t digest; /* of the last file's text, likewise, if it was read to its end */
};

void policy_reading_free(struct policy_reading *reading);
#define AUTO_READING CLEANUP(policy_reading_free)

/* The same, for several files that are read as one. */
int policy_read_files(const char *const *paths, size_t count, struct policy_reading *reading,
		      struct policy **policy);

/* The same, from a stream that messages call `name`. `wall_clock` is CLOCK_REALTIME. */
int policy_read(FILE *file, const char *name, uint64_t wall_clock, struct policy **policy);
