/* The two comments between which lbctl writes a policy, so that a file that was cut short is not
 * taken for a shorter policy: `allow --proto tcp --dport 22` must not become `allow --proto tcp`.
 * There is no checksum, since people edit these files. */
#pragma once

#include "util/text_file.h"

/* Longer than a label can be, so that no command holds it. */
#define MARK_BEGIN \
	"# Written by lbctl, which refuses this file if its end mark is missing. Edit it freely."
#define MARK_END "# End mark. More lines may follow."

/* Start with {0} for each file. */
struct file_marks {
	size_t open_since; /* the line of a first mark whose end has not come yet, or 0 */
	size_t ends;
};

/* Looks at the line that was just read. Both refuse a file that was cut short. */
int file_marks_note(struct file_marks *marks, const struct text_file *text);
int file_marks_check_end(const struct file_marks *marks, const struct text_file *text);
