/* The set-list lines of a policy file, in both forms:
 *
 *	set-list drop drop.txt
 *
 *	set-list office - --as-of 2030-01-31T10:19:18Z <<END
 *	192.0.2.0/24
 *	END
 */
#pragma once

#include "policy/list/list_reader.h"
#include "util/args.h"
#include "util/text_file.h"

/* A line that takes a list from files. */
struct list_line {
	char name[LB_LIST_NAME_SIZE];
	char *text;
	char *failure; /* why the files could not be read, or NULL */
};

struct list_lines GROWING(struct list_line);

/* The last line for that list, or NULL. */
const struct list_line *list_lines_find(const struct list_lines *lines, const char *name);
void list_lines_free(struct list_lines *lines);

enum list_files {
	LIST_FILES_NEEDED,   /* one that cannot be read makes its line a bad one */
	LIST_FILES_OPTIONAL, /* then the policy only goes without that list */
	LIST_FILES_UNREAD,
};

struct file_lists {
	enum list_files files;
	struct list_source *source; /* gets the lists */
	struct list_lines *lines;

	/* While the lines are a list's entries: the word that ends them, and what they hold. */
	char last_word[32];
	size_t first_line;
	struct list_load load;
	struct list_reader reader;
};

/* `written` is the line as it was before it became `args`. */
int file_lists_run(struct file_lists *lists, const struct text_file *text, const char *written,
		   const struct args *args);

static inline bool file_lists_want_entries(const struct file_lists *lists)
{
	return *lists->last_word;
}

int file_lists_take_entry(struct file_lists *lists, struct text_file *text);
/* Refuses a file that ends among a list's entries. */
int file_lists_check_end(const struct file_lists *lists, const struct text_file *text);

/* Prints a list in the second form. */
void file_lists_print(const struct list_load *load, FILE *out);
