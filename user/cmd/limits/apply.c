#include "advice/advice.h"
#include "cmd/common/command.h"
#include "cmd/common/live_edit.h"
#include "cmd/common/ssh_guard.h"
#include "policy/check/difference.h"
#include "policy/customers.h"
#include "policy/file/file.h"
#include "state/capability.h"
#include "state/cutoff_guard.h"
#include "state/observe.h"
#include "store/saved.h"

struct contents {
	size_t limits, customers, allows;
};

static struct contents count_contents(const struct policy *policy)
{
	size_t customers = 0;

	for (size_t i = 0; i < policy->limit_count; i++)
		customers += customers_count(policy, &policy->limits[i]);
	return (struct contents){policy->limit_count, customers,
				 policy->allow_count + policy_prefix_count(policy) - customers};
}

static void echo(const char *subject, const char *verdict, struct contents contents)
{
	say("%s: %s: %s, %s, %s", subject, verdict,
	    text_count(contents.limits, "limit", "limits").text,
	    text_count(contents.customers, "--for prefix", "--for prefixes").text,
	    text_count(contents.allows, "allow", "allows").text);
}

/* Takes the document. `guard` may be NULL. */
static void print_json(json_object *document, struct contents contents,
		       const struct ssh_guard *guard)
{
	json_add_count(document, "limits", contents.limits);
	json_add_count(document, "for_prefixes", contents.customers);
	json_add_count(document, "allows", contents.allows);
	if (guard)
		ssh_guard_add_json(document, guard);
	json_print(document, stdout);
	json_release(&document);
}

static void warn_if_empty(const struct policy *policy)
{
	if (!policy->limit_count)
		complain("warning: the file holds no limits, so applying it would limit nothing");
}

/* The refusals that --force lifts, for --check and --diff. These leave the policy with the caller.
 */
static int check_losses(const struct args *args, struct change *change, struct policy *policy)
{
	lists_offer(&change->lists, &policy->lists);
	list_source_drop_outdated(&policy->lists, &change->lists.stored);
	if (args->value[OPT_FORCE])
		return 0;
	TRY(replacement_check(change->policy, policy));
	return cutoff_guard_check_lists(change, policy);
}

/* A live policy that cannot be read would be mended, so there is nothing to lose. */
static int check_against(const struct args *args, struct attachment *attachment,
			 struct policy *policy)
{
	AUTO_CHANGE struct change *change = NULL;
	AUTO_FREE struct lb_policy *damaged = NULL;
	int status = change_begin(attachment, &change) == 0 ? check_losses(args, change, policy)
							    : observe_image(attachment, &damaged);

	policy->lists.loaded = NULL;
	TRY(status);
	TRY(capability_check(attachment, policy, NULL));
	return change_rehearse(attachment, damaged ?: change->live, policy);
}

static int check(const struct args *args, struct policy *policy)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;

	if (args->value[OPT_DEV]) {
		TRY(attachment_open_one(args->value[OPT_DEV], &attachment));
		TRY(check_against(args, attachment, policy));
	}
	TRY(advice_give(policy, attachment ? attachment->name : NULL));
	if (args->value[OPT_JSON])
		print_json(json_document(), count_contents(policy), NULL);
	else
		echo(args->word_count == 1 ? args->words[0]
					   : phrase_of("%zu files", args->word_count).text,
		     "valid", count_contents(policy));
	warn_if_empty(policy);
	return 0;
}

static void add_lines(json_object *document, const char *key, const struct lines *lines)
{
	json_object *array = json_add_array(document, key);

	for (size_t i = 0; i < lines->count; i++)
		json_append_text(array, lines->items[i]);
}

static void print_lines(char sign, const struct lines *lines)
{
	for (size_t i = 0; i < lines->count; i++)
		say("%c %s", sign, lines->items[i]);
}

/* The lock is let go before anything is printed, so that a slow reader holds up no change. */
static int compare(const struct args *args, struct attachment *attachment, struct ssh_guard *guard,
		   struct policy *policy, struct difference *difference)
{
	AUTO_CHANGE struct change *change = NULL;

	TRY(change_begin(attachment, &change));
	TRY(ssh_guard_look(guard, change));
	TRY(check_losses(args, change, policy));
	TRY(ssh_guard_protect(guard, policy));
	TRY(capability_check(attachment, policy, change->policy));
	TRY(change_rehearse(attachment, change->live, policy));
	return difference_make(change->policy, policy, &change->lists.stored, difference);
}

static int diff(const struct args *args, struct policy *policy)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	AUTO_DIFFERENCE struct difference difference = {0};
	struct ssh_guard guard;

	ssh_guard_begin(&guard, args);
	TRY(attachment_open_one(args->value[OPT_DEV], &attachment));
	TRY(advice_give(policy, attachment->name));
	TRY(compare(args, attachment, &guard, policy, &difference));

	bool differs = difference.removed.count || difference.added.count;

	if (args->value[OPT_JSON]) {
		json_object *document = json_outcome(attachment->name, false);

		json_add_flag(document, "would_change", differs);
		add_lines(document, "removed", &difference.removed);
		add_lines(document, "added", &difference.added);
		print_json(document, count_contents(policy), &guard);
	} else {
		print_lines('-', &difference.removed);
		print_lines('+', &difference.added);
		echo(attachment->name, differs ? "would be applied" : "unchanged",
		     count_contents(policy));
	}
	warn_if_empty(policy);
	return 0;
}

/* A policy that cannot be read is about to be mended, and then every limit counts as new. */
static void look_at_old_policy(struct attachment *attachment, struct ssh_guard *guard)
{
	AUTO_CHANGE struct change *change = NULL;

	if (guard->active && change_begin(attachment, &change) == 0)
		ssh_guard_look(guard, change);
}

/* The next start then leaves the file alone, unless it is edited again. */
static int note_saved_file(struct attachment *attachment, struct lb_saved_file file)
{
	struct lb_disk_status *disk_status;

	TRY(disk_status_find(attachment, &disk_status));
	file.is_written_by_save = disk_status->file.is_written_by_save &&
				  disk_status->file.text_digest == file.text_digest;
	disk_status->file = file;
	disk_status->troubles &= ~(LB_TROUBLE_FILE | LB_TROUBLE_LIST);
	return 0;
}

static int replace(const struct args *args, uint64_t text_digest, struct policy **policy)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	AUTO_CHANGE struct change *change = NULL;
	const struct lb_saved_file file = saved_file_of(*policy, text_digest);
	struct ssh_guard guard;
	bool changed;

	ssh_guard_begin(&guard, args);
	TRY(attachment_open_one(args->value[OPT_DEV], &attachment));
	if (!args->value[OPT_FORCE])
		TRY(change_check_replacement(attachment, *policy));
	TRY(advice_give(*policy, attachment->name));
	look_at_old_policy(attachment, &guard);
	TRY(change_begin_replacing(attachment, policy, &change));
	list_source_drop_outdated(&change->policy->lists, &change->lists.stored);
	TRY(ssh_guard_protect(&guard, change->policy));
	if (!args->value[OPT_FORCE])
		TRY(cutoff_guard_check_lists(change, change->policy));

	struct contents contents = count_contents(change->policy);

	TRY(live_edit_commit(change, &changed));
	if (args->word_count == 1 && saved_is_at(attachment->name, args->words[0]))
		TRY(note_saved_file(attachment, file));
	live_edit_warn_of_absent_members(change);
	change_end(&change);
	if (args->value[OPT_JSON]) {
		print_json(json_outcome(attachment->name, changed), contents, &guard);
	} else {
		echo(attachment->name, changed ? "applied" : "unchanged", contents);
		ssh_guard_report(&guard);
	}
	if (!contents.limits)
		complain("warning: the file holds no limits, so nothing on %s is limited now",
			 attachment->name);
	return 0;
}

static int run(const struct args *args)
{
	AUTO_READING struct policy_reading reading = {.refuses_empty = !args->value[OPT_FORCE]};
	AUTO_POLICY struct policy *policy = NULL;

	TRY(args_exclude(args, OPT_CHECK, OPT_DIFF));
	for (size_t i = 0; args->word_count > 1 && i < args->word_count; i++)
		if (access(args->words[i], F_OK) < 0)
			TRY(synopsis_check_word(&command_apply, args, args->words[i]));
	TRY(policy_read_files(args->words, args->word_count, &reading, &policy));
	if (args->value[OPT_CHECK])
		return check(args, policy);
	return args->value[OPT_DIFF] ? diff(args, policy) : replace(args, reading.digest, &policy);
}

const struct command command_apply = {
	.name = "apply",
	.summary = "replace the whole policy with a file's, all or nothing",
	.usage = "[--check | --diff] [--force] FILE...|-",
	.details =
		"A line of the file is a set-rate, allow, set-parent or set-list command, or a # comment.\n"
		"Limits that keep their names keep their levels and counters.\n"
		"--check needs no attachment; with --dev it also checks that the interface can enforce\n"
		"the policy. Several files are read as one, in the order given.\n"
		"An empty file needs --force, and so does one that removes more than half of 100 or\n"
		"more customers.\n",
	.example = "lbctl apply --check eth0.conf\n"
		   "lbctl apply --diff eth0.conf\n"
		   "lbctl apply eth0.conf\n",
	.options = OPTION(CHECK) | OPTION(DIFF) | OPTION(FORCE) | OPTIONS_LIVE_EDIT,
	.min_words = 1,
	.max_words = ARGS_ANY_NUMBER,
	.run = run,
};
