#include "policy/file/file_marks.h"

#include "util/error.h"

#include <string.h>

/* Editors change blanks, so marks are compared without them. */
static void squeeze(const char *text, char *squeezed)
{
	for (char *next = text_skip_blanks((char *)text); *next; next = text_skip_blanks(next + 1))
		*squeezed++ = *next;
	*squeezed = '\0';
}

static int refuse_cut(const struct text_file *text, size_t first_line)
{
	return refuse(
		"%s was cut short, so none of it was used: what lbctl wrote from line %zu on lacks its last line, '" MARK_END
		"'; fetch the file again, or put that line back if nothing else is missing",
		text->name, first_line);
}

int file_marks_note(struct file_marks *marks, const struct text_file *text)
{
	char line[TEXT_LINE_MAX + 1], begin[sizeof(MARK_BEGIN)], end[sizeof(MARK_END)];

	if (!strchr(text->line, '#'))
		return 0;
	squeeze(text->line, line);
	squeeze(MARK_BEGIN, begin);
	squeeze(MARK_END, end);

	/* Where a cut file is joined to the next, that one's mark follows within the line. */
	const char *found = strcasestr(line, begin);
	/* A last line of "#" alone is a comment like any other, unless it is all that there is. */
	bool is_part = feof(text->file) && (strlen(line) > 1 || text->line_number == 1) &&
		       strncmp(line, begin, strlen(line)) == 0;

	if (found && (marks->open_since || strcasestr(line + 1, begin)))
		return refuse_cut(text, marks->open_since ?: text->line_number);
	if (found || is_part)
		marks->open_since = text->line_number;
	else if (strcasecmp(line, end) == 0)
		*marks = (struct file_marks){.ends = marks->ends + 1};
	return 0;
}

int file_marks_check_end(const struct file_marks *marks, const struct text_file *text)
{
	return marks->open_since ? refuse_cut(text, marks->open_since) : 0;
}
