#include "cmd/see/usage.h"

#include "attach/keep.h"
#include "attach/target.h"
#include "cmd/common/command.h"
#include "state/change.h"
#include "state/find/pins.h"
#include "state/find/run_dir.h"
#include "state/maps/usage.h"
#include "state/observe.h"
#include "state/save_request.h"
#include "store/save.h"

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
	return flush_output();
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

/* If the disk has a state, a reading has to be in it before it is printed. Or else a power cut
 * would bring the reading's bytes back, under a serial that has been billed. */
static int close_reading(struct attachment *attachment, struct usage_book *book, bool *is_stored)
{
	AUTO_UNLOCK int lock = run_dir_lock_policy(attachment->ifindex);
	struct lb_disk_status *disk_status;
	bool was_closed;

	TRY(lock);
	TRY(disk_status_find(attachment, &disk_status));
	*is_stored = geteuid() == 0 ? store_has(attachment->name) || disk_status->is_stored
				    : disk_status->is_stored;
	if (*is_stored && geteuid() != 0)
		TRY(save_request_check(attachment));
	TRY(usage_close_reading(&attachment->maps, book, &was_closed));
	if (was_closed)
		warn_of_repeat(attachment->name, book);
	return 0;
}

static int store_reading(struct attachment *attachment, uint64_t serial)
{
	if ((geteuid() == 0 ? store_save(attachment) : save_request_await(attachment, serial)) == 0)
		return 0;
	return fail("reading %ju of %s is not on disk, so it waits for the next --reset: %s",
		    (uintmax_t)serial, attachment->name, error_message());
}

/* If a power cut comes first, the reading is only printed again. */
static void store_as_printed(struct attachment *attachment)
{
	if (geteuid() != 0)
		save_request_send(attachment);
	else if (store_save(attachment) < 0)
		complain("warning: %s", error_message());
}

/* Printing can take any time, so the attachment may have other maps by now, or be gone. */
static int finish_reading(const struct attachment *before, const struct usage_book *book,
			  bool is_stored)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	AUTO_CHANGE struct change *change = NULL;

	TRY(attachment_reopen(before, &attachment));
	if (!attachment)
		return 0;
	TRY(change_begin(attachment, &change));
	TRY(usage_note_printed(&attachment->maps, book));
	TRY(usage_free_labels(&attachment->maps, change->policy, book));
	change_end(&change);
	if (is_stored)
		store_as_printed(attachment);
	return 0;
}

static int reset_attached(const struct args *args)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	AUTO_USAGE_BOOK struct usage_book book = {0};
	bool is_stored;

	TRY(attachment_open_one(args->value[OPT_DEV], &attachment));
	TRY(close_reading(attachment, &book, &is_stored));
	if (is_stored)
		TRY(store_reading(attachment, book.serial));
	usage_book_sort(&book);
	TRY(print_reading(args, attachment->name, &book));
	return finish_reading(attachment, &book, is_stored);
}

static int reset_left(const struct args *args, const char *name)
{
	AUTO_USAGE_BOOK struct usage_book book = {0};
	bool was_closed;

	TRY(left_usage_close_reading(name, &book, &was_closed));
	if (was_closed)
		warn_of_repeat(name, &book);
	TRY(print_reading(args, name, &book));
	return left_usage_note_printed(name, &book);
}

/* Finds the names that are detached and have unread usage. Returns whether to look at what is
 * attached as well. */
static int find_left(const char *dev, struct store_names *left)
{
	AUTO_GROWING struct targets attached = {0};
	AUTO_GROWING struct indexes gone = {0};

	if (dev && left_usage_exists(dev))
		APPEND(left, phrase_of("%s", dev));
	if (!dev)
		left_usage_list(left);
	if (dev || !left->count)
		return !left->count;
	TRY(target_list(&attached));
	TRY(pins_list_gone(NULL, &gone));
	return attached.count || gone.count;
}

static int reset(const struct args *args, bool has_attached, const struct store_names *left)
{
	if (has_attached)
		return reset_attached(args);
	if (left->count > 1)
		return refuse(
			"several detached interfaces have unread usage, as `lbctl usage` shows; pick one with --dev");
	return reset_left(args, left->items->text);
}

static int collect_left(const struct store_names *left, struct usage_report *report)
{
	for (size_t i = 0; i < left->count; i++) {
		AUTO_USAGE_BOOK struct usage_book book = {0};

		TRY(store_read_usage(left->items[i].text, &book));
		usage_report_add_unread(report, left->items[i].text, &book,
					clock_ns(CLOCK_REALTIME));
	}
	return 0;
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
	AUTO_GROWING struct store_names left = {0};

	TRY(args_exclude(args, OPT_JSON, OPT_CSV));
	if (args->value[OPT_RESET] && args->word_count) {
		TRY(synopsis_check_word(&command_usage, args, args->words[0]));
		return refuse("--reset closes one reading for all customers, so it takes no label; "
			      "leave out one of the two");
	}

	int has_attached = find_left(args->value[OPT_DEV], &left);

	TRY(has_attached);
	if (args->value[OPT_RESET])
		return reset(args, has_attached, &left);
	if (has_attached)
		TRY(attachment_list(args->value[OPT_DEV], NO_MAPS, &list));
	TRY(usage_collect(list, &report));
	TRY(collect_left(&left, &report));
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
		"serial, so bill each serial once. Root also sees what a detach left unread.",
	.example = "lbctl usage\nlbctl usage alice\nlbctl usage --reset --csv > january.csv",
	.options = OPTION(RESET) | OPTION(JSON) | OPTION(CSV) | OPTION(DEV),
	.max_words = 1,
	.option_help = {[OPT_RESET] = "close the reading, print it, and begin the next"},
	.run = run,
};
