#include "policy/file/file_lists.h"

#include "policy/value/units.h"
#include "util/error.h"

#include <limits.h>
#include <string.h>

const struct list_line *list_lines_find(const struct list_lines *lines, const char *name)
{
	for (size_t i = lines->count; i-- > 0;)
		if (strcmp(lines->items[i].name, name) == 0)
			return &lines->items[i];
	return NULL;
}

void list_lines_free(struct list_lines *lines)
{
	for (size_t i = 0; i < lines->count; i++) {
		free(lines->items[i].text);
		free(lines->items[i].failure);
	}
	free(lines->items);
	*lines = (struct list_lines){0};
}

static void add_list(struct file_lists *lists, const struct text_file *text, size_t line_number)
{
	const struct lb_list list = lists->load.list;

	if (list_source_add(lists->source, &lists->load))
		complain(
			"%s:%zu: warning: this replaces the earlier list '%s'; to keep both, give one set-list all the files",
			text->name, line_number, list.name);
}

/* A list's path is taken from the folder of the file that names it. */
static int read_files(struct file_lists *lists, const struct text_file *text, const char *written,
		      const struct args *args)
{
	const char *slash = strrchr(text->name, '/');
	AUTO_FREE char(*paths)[PATH_MAX] = allocate(ARGS_LINE_WORDS, PATH_MAX);
	const char *names[ARGS_LINE_WORDS];
	struct list_line line = {0};
	int status = 0;

	for (size_t i = 1; i < args->word_count; i++) {
		if (is_standard_stream(args->words[i]))
			return refuse(
				"in a policy file, set-list reads files and not standard input; or write `set-list NAME - <<END`, the entries, and a line `END`");
		snprintf(paths[i], PATH_MAX, "%.*s%s",
			 slash && *args->words[i] != '/' ? (int)(slash + 1 - text->name) : 0,
			 text->name, args->words[i]);
		names[i] = paths[i];
	}
	if (lists->files != LIST_FILES_UNREAD)
		status = list_load_read(args->words[0], names + 1, args->word_count - 1,
					&lists->load);
	memcpy(line.name, lists->load.list.name, sizeof(line.name));
	line.text = allocated(strdup(written));
	line.failure = status < 0 ? error_save() : NULL;
	APPEND(lists->lines, line);
	if (status == 0 && lists->files != LIST_FILES_UNREAD)
		add_list(lists, text, text->line_number);
	return lists->files == LIST_FILES_NEEDED ? status : 0;
}

/* The WORD of "set-list NAME - <<WORD", or NULL. A shell allows a blank before it. */
static const char *last_word_of(const struct args *args)
{
	if (args->word_count < 3 || !is_standard_stream(args->words[1]) ||
	    strncmp(args->words[2], "<<", 2) != 0)
		return NULL;
	if (args->words[2][2])
		return args->word_count == 3 ? args->words[2] + 2 : NULL;
	return args->word_count == 4 && *args->words[3] ? args->words[3] : NULL;
}

int file_lists_run(struct file_lists *lists, const struct text_file *text, const char *written,
		   const struct args *args)
{
	const char *last_word = last_word_of(args);

	list_load_free(&lists->load);
	lists->reader = (struct list_reader){.load = &lists->load};
	lists->first_line = text->line_number;
	snprintf(lists->last_word, sizeof(lists->last_word), "%s", last_word ?: "");
	TRY(args_check(args, OPTION(AS_OF), ARGS_LINE_WORDS));
	if (args->word_count < 2)
		return refuse("set-list needs a name and a file, such as: set-list drop drop.txt");
	TRY(list_name_parse("set-list", args->words[0], lists->load.list.name));
	TRY(list_load_date(&lists->load, args->value[OPT_AS_OF]));
	return last_word ? 0 : read_files(lists, text, written, args);
}

int file_lists_take_entry(struct file_lists *lists, struct text_file *text)
{
	char *line = text_skip_blanks(text->line);
	size_t length = strlen(lists->last_word);

	if (strncasecmp(line, lists->last_word, length) != 0 || *text_skip_blanks(line + length))
		return list_reader_take(&lists->reader, text);
	*lists->last_word = '\0';
	TRY(list_reader_finish(&lists->reader));
	add_list(lists, text, lists->first_line);
	return 0;
}

int file_lists_check_end(const struct file_lists *lists, const struct text_file *text)
{
	if (!file_lists_want_entries(lists))
		return 0;
	return refuse(
		"%s was cut short, so none of it was used: the list that begins in line %zu lacks its last line, '%s'",
		text->name, lists->first_line, lists->last_word);
}

void file_lists_print(const struct list_load *load, FILE *out)
{
	fprintf(out, "set-list %s - --as-of %s <<END\n", load->list.name,
		date_text(MAX(load->list.loaded_at, NS_PER_SECOND)).text);
	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		for (size_t i = 0; i < load->ranges[family].count; i++)
			fprintf(out, "%s\n",
				address_range_text(load->ranges[family].items[i], family).text);
	fputs("END\n", out);
}
