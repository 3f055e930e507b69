/* Reads a policy file. */
#include "policy/file/file.h"

#include "policy/allow.h"
#include "policy/check/customer_doubts.h"
#include "policy/edit.h"
#include "policy/file/file_marks.h"
#include "policy/parents.h"
#include "util/args.h"
#include "util/error.h"

#include <arpa/inet.h>
#include <string.h>

#define MOST_ERRORS_SHOWN 20

/* Lines of one kind, and where the first of them is. */
struct tally {
	size_t count, first;
	const char *file;
};

struct reader {
	struct text_file *text;
	uint64_t wall_clock;
	struct policy *policy;
	struct file_lists lists;
	uint64_t *digest;
	size_t files, commands, end_marks;
	const char *blank_file; /* the first that has not one byte */
	struct tally bad, repeating, doubtful;
	struct tally addresses;		 /* bad lines that begin with an address */
	bool goes_on;			 /* the last line ended in a backslash */
	char command[TEXT_LINE_MAX + 1]; /* as it was written, with such lines joined */
};

static void count_line(const struct reader *reader, struct tally *tally)
{
	if (tally->count++)
		return;
	tally->first = reader->text->line_number;
	tally->file = reader->text->name;
}

static int warn_of_doubt(struct reader *reader, const struct rate_request *request)
{
	char doubt[DOUBT_SIZE];

	TRY(customers_doubt(reader->policy, request, doubt));
	if (!*doubt)
		return 0;
	if (reader->doubtful.count < MOST_ERRORS_SHOWN)
		complain("%s:%zu: warning: %s", reader->text->name, reader->text->line_number,
			 doubt);
	count_line(reader, &reader->doubtful);
	return 0;
}

static int run_set_rate(struct reader *reader, const struct args *args)
{
	struct rate_request request;

	TRY(args_check(args, OPTIONS_SET_RATE, 2));
	TRY(rate_request_from_args(args, reader->wall_clock, &request));
	TRY(warn_of_doubt(reader, &request));

	const struct limit *limit = policy_find(reader->policy, request.limit.name);
	size_t customers = limit ? customers_count(reader->policy, limit) : 0;

	TRY(policy_set_rate(reader->policy, &request, reader->wall_clock));
	if (limit && !request.customer.count)
		complain(
			"%s:%zu: warning: this replaces the earlier limit '%s'; to keep both, give one a --name",
			reader->text->name, reader->text->line_number, request.limit.name);
	else if (limit &&
		 customers_count(reader->policy, limit) < customers + request.customer.count)
		count_line(reader, &reader->repeating);
	return 0;
}

static int run_allow(struct reader *reader, const struct args *args)
{
	struct allow_request request;

	TRY(args_check(args, OPTIONS_MATCH, 0));
	TRY(allow_request_from_args(args, &request));
	return allow_request_run(&request, policy_allow, reader->policy);
}

static int run_set_parent(struct reader *reader, const struct args *args)
{
	struct parent parent;

	TRY(args_check(args, OPTIONS_CHILD, 2));
	TRY(parent_from_args(args, &parent));
	if (parents_find(reader->policy, parent.key))
		complain("%s:%zu: warning: this replaces the earlier parent '%s'",
			 reader->text->name, reader->text->line_number, parent.name);
	return policy_set_parent(reader->policy, &parent);
}

/* This is as lenient as the reader of lists: it also takes a range, a prefix with host bits, or one
 * before a ';'. */
static bool begins_with_address(const char *word)
{
	char address[INET6_ADDRSTRLEN];
	struct in6_addr parsed;

	snprintf(address, sizeof(address), "%.*s", (int)strcspn(word, "/-;,"), word);
	return inet_pton(strchr(address, ':') ? AF_INET6 : AF_INET, address, &parsed) == 1;
}

static int refuse_command(struct reader *reader, const char *word)
{
	if (!begins_with_address(word))
		return refuse(
			"a policy file holds only set-rate, allow, set-parent and set-list commands, and # comments; not '%.80s'",
			word);
	count_line(reader, &reader->addresses);
	return refuse("'%.80s' is an address, not a command; `lbctl set-list` loads lists of them",
		      word);
}

/* Returns 1 once the command is whole, and then leaves it as the file's line too. */
static int join_line(struct reader *reader)
{
	struct text_file *text = reader->text;
	const size_t earlier = reader->goes_on ? strlen(reader->command) : 0;

	reader->goes_on = false;
	if (earlier + text->length > TEXT_LINE_MAX)
		return refuse("the line is longer than %d bytes; split it", TEXT_LINE_MAX);
	memcpy(reader->command + earlier, text->line, text->length + 1);

	char *backslash = line_find_continuation(reader->command);

	if (backslash)
		*backslash = '\0';
	else if (earlier)
		memcpy(text->line, reader->command, earlier + text->length + 1);
	reader->goes_on = backslash;
	return !backslash;
}

static int run_line(struct reader *reader)
{
	struct args args;

	if (file_lists_want_entries(&reader->lists))
		return file_lists_take_entry(&reader->lists, reader->text);

	int is_whole = join_line(reader);

	if (is_whole <= 0)
		return is_whole;
	TRY(line_parse(reader->text->line, &args));

	const char *stray = args_first_of(&args, OPTION(DEV) | OPTION(NETNS) |
							 OPTION(NO_SSH_GUARD) | OPTION(JSON));

	if (!args.command)
		return args.given
			       ? refuse("options without a command; write each command on one line")
			       : 0;
	reader->commands++;
	if (stray)
		return refuse(
			"--%s does not go in a policy file; give it to the command that reads the file",
			stray);
	if (strcasecmp(args.command, "set-rate") == 0)
		return run_set_rate(reader, &args);
	if (strcasecmp(args.command, "allow") == 0)
		return run_allow(reader, &args);
	if (strcasecmp(args.command, "set-parent") == 0)
		return run_set_parent(reader, &args);
	if (strcasecmp(args.command, "set-list") == 0)
		return file_lists_run(&reader->lists, reader->text, reader->command, &args);
	return refuse_command(reader, args.command);
}

static int run_lines(struct reader *reader)
{
	struct file_marks marks = {0};
	int more;

	reader->text->most_bytes = POLICY_FILE_MAX;
	while ((more = text_file_next(reader->text)) > 0) {
		TRY(file_marks_note(&marks, reader->text));
		if (run_line(reader) == 0)
			continue;
		if (reader->bad.count < MOST_ERRORS_SHOWN)
			complain("%s:%zu: %s", reader->text->name, reader->text->line_number,
				 error_message());
		count_line(reader, &reader->bad);
		/* Every further prefix would draw the same complaint. */
		if (policy_prefix_count(reader->policy) >= PREFIX_TABLE_MAX)
			return 0;
	}
	TRY(more);
	if (reader->goes_on)
		return refuse("%s was cut short, so none of it was used: it ends in a backslash",
			      reader->text->name);
	*reader->digest = reader->text->digest;
	reader->end_marks += marks.ends;
	if (!reader->text->bytes && !reader->blank_file)
		reader->blank_file = reader->text->name;
	TRY(file_marks_check_end(&marks, reader->text));
	return file_lists_check_end(&reader->lists, reader->text);
}

static int read_path(struct reader *reader, const char *path)
{
	AUTO_TEXT_FILE struct text_file text = {0};

	TRY(text_file_open(&text, path, "policy"));
	reader->text = &text;
	reader->files++;

	int status = run_lines(reader);

	reader->text = NULL;
	return status;
}

static int refuse_bad_lines(const struct reader *reader)
{
	const struct tally *bad = &reader->bad;
	struct phrase count = text_count(bad->count, "bad line", "bad lines");

	if (bad->count > MOST_ERRORS_SHOWN)
		complain("and %s", text_count(bad->count - MOST_ERRORS_SHOWN, "more bad line",
					      "more bad lines")
					   .text);
	if (reader->addresses.count > bad->count / 2)
		return refuse(
			"%s holds a list of addresses, so nothing was used; load the list with `lbctl set-list NAME FILE`, and drop its packets with `lbctl set-rate total 0/s --from @NAME`",
			reader->addresses.file);
	if (reader->files > 1)
		return refuse("the files have %s, so none of them was used; start with %s:%zu",
			      count.text, bad->file, bad->first);
	return refuse("%s has %s, so none of it was used; start with line %zu", bad->file,
		      count.text, bad->first);
}

/* Takes the reader's policy, unless it refuses. */
static int finish(struct reader *reader, struct policy **policy)
{
	if (reader->bad.count)
		return refuse_bad_lines(reader);
	if (reader->repeating.count)
		complain(
			"%s:%zu: warning: this repeats a --for prefix, and the last rate wins (%s in all)",
			reader->repeating.file, reader->repeating.first,
			text_count(reader->repeating.count, "such line", "such lines").text);
	if (reader->doubtful.count > MOST_ERRORS_SHOWN)
		complain("warning: and %s about customers",
			 text_count(reader->doubtful.count - MOST_ERRORS_SHOWN, "more warning",
				    "more warnings")
				 .text);
	TRY(customers_regroup(reader->policy));
	TRY(list_source_check(&reader->policy->lists));
	TRY(policy_review(reader->policy));
	*policy = TAKE(reader->policy);
	return 0;
}

static void reader_free(struct reader *reader)
{
	policy_free(&reader->policy);
	list_load_free(&reader->lists.load);
}

static struct reader reader_new(struct policy_reading *reading, uint64_t wall_clock)
{
	struct policy *policy = policy_new();

	return (struct reader){
		.wall_clock = wall_clock,
		.policy = policy,
		.digest = &reading->digest,
		.lists = {.files = reading->list_files,
			  .source = &policy->lists,
			  .lines = &reading->list_lines},
	};
}

void policy_reading_free(struct policy_reading *reading)
{
	list_lines_free(&reading->list_lines);
}

int policy_read(FILE *file, const char *name, uint64_t wall_clock, struct policy **policy)
{
	struct text_file text = {.file = file, .name = name, .kind = "policy"};
	AUTO_READING struct policy_reading reading = {0};
	CLEANUP(reader_free) struct reader reader = reader_new(&reading, wall_clock);

	reader.text = &text;
	TRY(run_lines(&reader));
	return finish(&reader, policy);
}

/* What `show` prints for an empty policy has its end mark, and so is known to be whole. */
static int check_not_empty(const struct reader *reader, const char *first_path)
{
	if (reader->bad.count || (!reader->blank_file && (reader->commands || reader->end_marks)))
		return 0;
	return refuse(
		"%s is empty, as after a failed download, so nothing was used; if that is meant, add --force",
		reader->blank_file
			?: is_standard_stream(first_path) ? "<stdin>"
							  : first_path);
}

int policy_read_files(const char *const *paths, size_t count, struct policy_reading *reading,
		      struct policy **policy)
{
	CLEANUP(reader_free) struct reader reader = reader_new(reading, clock_ns(CLOCK_REALTIME));

	for (size_t i = 0; i < count; i++)
		TRY(read_path(&reader, paths[i]));
	if (reading->refuses_empty)
		TRY(check_not_empty(&reader, paths[0]));
	return finish(&reader, policy);
}

int policy_read_file(const char *path, struct policy **policy)
{
	AUTO_READING struct policy_reading reading = {0};

	return policy_read_files(&path, 1, &reading, policy);
}
