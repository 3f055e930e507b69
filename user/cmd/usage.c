#include "cmd/usage.h"

#include "cmd/command.h"
#include "cmd/synopsis.h"
#include "state/change.h"
#include "state/run_dir.h"
#include "state/usage.h"

#include <sys/stat.h>

int usage_collect(const struct attachment *list, struct usage_report *report)
{
	for (; list; list = list->next) {
		AUTO_ATTACHMENT struct attachment *opened = NULL;
		AUTO_USAGE_BOOK struct usage_book book = {0};

		TRY(attachment_reopen(list, &opened));
		if (!opened)
			continue;
		TRY(usage_book_read(&opened->maps, &book));
		usage_report_add_unread(report, list->name, &book, clock_ns(CLOCK_REALTIME));
	}
	return 0;
}

static int print(const struct args *args, const struct usage_report *report)
{
	if (args->value[OPT_JSON])
		usage_print_json(report, stdout);
	else if (args->value[OPT_CSV])
		usage_print_csv(report, stdout);
	else
		usage_print(report, stdout);
	return fflush(stdout) == 0 && !ferror(stdout) ? 0
						      : fail("cannot write to standard output: %m");
}

/* A reading in a file counts as printed only once a power cut cannot take it. */
static int print_reading(const struct args *args, const char *name, const struct usage_book *book)
{
	AUTO_USAGE_REPORT struct usage_report report = {0};
	struct stat output;

	usage_report_add_closed(&report, name, book);
	TRY(print(args, &report));
	if (fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode) &&
	    fsync(STDOUT_FILENO) < 0)
		return fail("cannot write to standard output: %m");
	return 0;
}

static void warn_of_repeat(const char *name, const struct usage_book *book)
{
	complain("warning: reading %ju of %s was not printed whole, so here it is again; the next "
		 "--reset has what came after it",
		 (uintmax_t)book->serial, name);
}

static int close_reading(const struct attachment *attachment, struct usage_book *book)
{
	AUTO_UNLOCK int lock = run_dir_lock_policy(attachment->ifindex);
	bool was_closed;

	TRY(lock);
	TRY(usage_close_reading(&attachment->maps, book, &was_closed));
	if (was_closed)
		warn_of_repeat(attachment->name, book);
	return 0;
}

/* Printing can take any time, so the attachment may have other maps by now, or be gone. */
static int finish_reading(const struct attachment *before, const struct usage_book *book)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	AUTO_CHANGE struct change *change = NULL;

	TRY(attachment_reopen(before, &attachment));
	if (!attachment)
		return 0;
	TRY(change_begin(attachment, &change));
	TRY(usage_note_printed(&attachment->maps, book));
	return usage_free_labels(&attachment->maps, change->policy, book);
}

static int reset(const struct args *args)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	AUTO_USAGE_BOOK struct usage_book book = {0};

	TRY(attachment_open_one(args->value[OPT_DEV], &attachment));
	TRY(close_reading(attachment, &book));
	usage_book_sort(&book);
	TRY(print_reading(args, attachment->name, &book));
	return finish_reading(attachment, &book);
}

static int keep_label(const struct args *args, struct usage_report *report)
{
	const char *label = args->words[0];

	usage_report_keep_label(report, label);
	if (report->rows.count)
		return 0;
	TRY(synopsis_check_word(&command_usage, args, label));
	return refuse("no customer has the label '%.80s'; `lbctl usage` lists them", label);
}

static int run(const struct args *args)
{
	AUTO_ATTACHMENT struct attachment *list = NULL;
	AUTO_USAGE_REPORT struct usage_report report = {0};

	TRY(args_exclude(args, OPT_JSON, OPT_CSV));
	if (args->value[OPT_RESET] && args->word_count) {
		TRY(synopsis_check_word(&command_usage, args, args->words[0]));
		return refuse("--reset closes one reading for all customers, so it takes no label; "
			      "leave out one of the two");
	}
	if (args->value[OPT_RESET])
		return reset(args);
	TRY(attachment_list(args->value[OPT_DEV], NO_MAPS, &list));
	TRY(usage_collect(list, &report));
	if (args->word_count)
		TRY(keep_label(args, &report));
	return print(args, &report);
}

const struct command command_usage = {
	.name = "usage",
	.summary = "show what each labelled customer has passed and dropped",
	.usage = "[LABEL | --reset] [--json | --csv]",
	.details =
		"--reset closes a reading and prints it. The next begins at the very byte at which\n"
		"it ends. A reading that was not printed whole is printed again, with the same\n"
		"serial, so bill each serial once.",
	.example = "lbctl usage\nlbctl usage alice\nlbctl usage --reset --csv > january.csv",
	.options = OPTION(RESET) | OPTION(JSON) | OPTION(CSV) | OPTION(DEV),
	.max_words = 1,
	.run = run,
};
