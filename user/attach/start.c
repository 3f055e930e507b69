#include "attach/start.h"

#include "attach/start_options.h"
#include "policy/check/difference.h"
#include "policy/file/file_marks.h"
#include "policy/listing.h"
#include "state/change.h"
#include "state/cutoff_guard.h"
#include "state/observe.h"
#include "state/save_request.h"
#include "store/save.h"
#include "store/saved.h"
#include "util/durable.h"

#include <string.h>

/* Each is tried if the one before it fails. */
enum attempt {
	AS_ASKED,
	WITHOUT_FILE,	     /* the last good policy, in place of an edited file */
	WITH_FORMER_OPTIONS, /* that too */
	WITH_DEFAULT_OPTIONS,
	ATTEMPTS,
};

struct start {
	struct attach_request request; /* first, so that choose() finds the rest */
	const struct start_order *order;
	struct saved saved;
	enum attempt attempt;
	uint32_t troubles;

	/* What choose() found. */
	struct lb_saved_file before;
	bool has_last_good, takes_file;
	char *unsaved; /* the policy that the file replaces, if no file has it */
	size_t unsaved_size;
};

static void start_free(struct start *start)
{
	policy_free(&start->request.policy);
	saved_free(&start->saved);
	free(start->unsaved);
}

static const char *name_of(const struct start *start)
{
	return start->order->request->zone ?: start->order->request->words[0];
}

static void read_file(struct start *start)
{
	saved_free(&start->saved);
	start->saved =
		(struct saved){.reading = {.refuses_empty = !start->order->request->is_forced,
					   .list_files = LIST_FILES_OPTIONAL}};
	saved_read(name_of(start), &start->saved);
}

static int read_loaded_lists(struct carry *carry, struct lb_lists *loaded)
{
	const struct list_loads *stored = &carry->state.lists.loads;
	AUTO_FREE struct lb_policy *image = NULL;

	if (carry->old) {
		TRY(observe_catalog(carry->old, &image));
		if (lists_are_sound(&image->lists))
			*loaded = image->lists;
	}
	for (size_t i = 0; !carry->old && i < MIN(stored->count, LB_LISTS); i++)
		loaded->slots[i] = stored->items[i].list;
	return 0;
}

/* Leaves out the file's lists that have not changed since the file was last loaded. So a start does
 * not undo a later `lbctl set-list`. */
static void drop_known_lists(const struct lb_saved_file *before, const struct lb_lists *loaded,
			     struct list_source *lists)
{
	size_t kept = 0;

	for (size_t i = 0; i < lists->loads.count; i++) {
		struct list_load *load = &lists->loads.items[i];

		if (saved_file_has_list(before, &load->list) &&
		    lists_find(loaded, load->list.name) >= 0)
			list_load_free(load);
		else
			lists->loads.items[kept++] = *load;
	}
	lists->loads.count = kept;
	list_source_drop_outdated(lists, loaded);
}

/* If a list's file cannot be read, an earlier load of that list must be there. An empty list would
 * shut out everybody under --not-from. */
static int check_file(const struct start *start, const struct policy *last_good,
		      const struct lb_lists *loaded)
{
	const struct saved *saved = &start->saved;
	const struct list_lines *lines = &saved->reading.list_lines;

	if (!saved->policy)
		return refuse("%s", saved->refusal);
	for (size_t i = 0; i < lines->count; i++)
		if (lines->items[i].failure && lists_find(loaded, lines->items[i].name) < 0)
			return refuse("%s", lines->items[i].failure);
	return last_good && saved->reading.refuses_empty
		       ? replacement_check(last_good, saved->policy)
		       : 0;
}

static void give_up_file(struct start *start)
{
	complain("warning: %s is not used, and the last good policy holds: %s",
		 start->saved.path.text, error_message());
	start->troubles |= LB_TROUBLE_FILE;
}

/* Customers that cannot be read must not stand in the way of the policy that mends them. */
static void note_unsaved(struct start *start, const struct policy *replaced)
{
	const uint64_t digest = policy_digest(replaced);
	AUTO_LISTING struct listing listing = {0};

	if (start->unsaved || digest == start->before.policy_digest ||
	    digest == start->saved.file.policy_digest || !policy_has_rules(replaced) ||
	    listing_make(replaced, &listing) < 0)
		return;

	FILE *out = allocated(open_memstream(&start->unsaved, &start->unsaved_size));

	fputs(MARK_BEGIN "\n", out);
	listing_print(&listing, out);
	fputs(MARK_END "\n", out);
	fclose(out);
}

/* A file that is unchanged is parsed only later, so that the limits do not wait for that. */
static int choose_policy(struct start *start, struct carry *carry)
{
	AUTO_FREE struct lb_lists *loaded = allocate(1, sizeof(*loaded));
	const uint64_t digest = saved_text_digest(saved_path(name_of(start)).text);

	if (carry->policy && digest && digest == start->before.text_digest)
		return 0;
	read_file(start);
	TRY(read_loaded_lists(carry, loaded));

	int status = check_file(start, carry->policy, loaded);

	if (status < 0 && !start->has_last_good)
		return status;
	if (status < 0) {
		give_up_file(start);
		return 0;
	}
	if (carry->policy)
		note_unsaved(start, carry->policy);
	start->takes_file = true;
	drop_known_lists(&start->before, loaded, &start->saved.policy->lists);
	start->request.policy = TAKE(start->saved.policy);
	return start->order->vet(start->order, start->request.policy);
}

static bool has_own_options(const struct start *start)
{
	return !start->order->bad_options && start->attempt < WITH_FORMER_OPTIONS;
}

/* Runs in attach's turn once the predecessor is known, and again if that turn is retaken. */
static int choose(struct attach_request *request, const char *name, struct carry *carry)
{
	struct start *start = (struct start *)request;
	const struct state *former = carry->old ? &carry->in_force : &carry->state;

	policy_free(&request->policy);
	start->takes_file = false;
	start->before = former->disk_status.file;
	start->has_last_good = carry->source != CARRY_NOTHING;
	if (start->order->bad_options && !start->has_last_good)
		return refuse("%s", start->order->bad_options);
	if (start->attempt == WITH_DEFAULT_OPTIONS || has_own_options(start))
		start_options_forget(name, start->attempt == WITH_DEFAULT_OPTIONS, request, carry);
	else
		start_options_forget_owners(name, carry);
	/* If there is no stored policy to fall back on, the file is tried again with each set of
	 * options. */
	if (start->attempt == AS_ASKED || (start->attempt != WITHOUT_FILE && !carry->policy))
		return choose_policy(start, carry);
	return 0;
}

static int attach(struct start *start, struct plans *plans)
{
	policy_free(&start->request.policy);
	start->request = *start->order->request;
	start->request.choose = choose;
	if (!has_own_options(start))
		start_options_keep_only_owners(&start->request);
	return install_attach(&start->request, plans);
}

static int attach_somehow(struct start *start, struct plans *plans)
{
	int status = attach(start, plans);
	AUTO_FREE char *cause = error_save();
	const bool has_tried_file = start->takes_file;

	if (status < 0 && !start->has_last_good)
		return status;
	if (status < 0)
		for (start->attempt = has_tried_file ? WITHOUT_FILE : WITH_FORMER_OPTIONS;
		     start->attempt < ATTEMPTS && attach(start, plans) < 0;)
			start->attempt++;
	error_record("%s", cause);
	if (start->attempt == ATTEMPTS)
		return status;
	if (status < 0 && has_tried_file && !start->takes_file)
		give_up_file(start);
	if (!has_own_options(start)) {
		complain("warning: the options are not used, and the %s ones hold: %s",
			 start->attempt == WITH_DEFAULT_OPTIONS ? "default" : "former",
			 start->order->bad_options ?: cause);
		start->troubles |= LB_TROUBLE_OPTIONS;
	}
	return 0;
}

/* The file is unchanged, so the stored policy holds. But the files of its lists may be newer. */
static int catch_up_with_file(const struct start *start, struct attachment *attachment)
{
	struct policy *file = start->saved.policy;
	AUTO_CHANGE struct change *change = NULL;
	bool has_changed = false;

	TRY(change_begin(attachment, &change));
	drop_known_lists(&start->before, &change->lists.stored, &file->lists);
	for (size_t i = 0; i < file->lists.loads.count; i++)
		if (lists_differ(&change->lists.stored, &file->lists.loads.items[i])) {
			list_source_add(&change->policy->lists, &file->lists.loads.items[i]);
			has_changed = true;
		}
	if (has_changed && !start->request.is_forced)
		TRY(cutoff_guard_check_lists(change, change->policy));
	return has_changed ? change_commit(change) : 0;
}

static void follow_unchanged_file(struct start *start, struct attachment *attachment)
{
	read_file(start);
	/* One that was edited just now is left for a reload, or for the next start. */
	if (start->saved.reading.digest != start->before.text_digest)
		start->saved.file = start->before;
	else if (start->saved.policy && catch_up_with_file(start, attachment) < 0)
		give_up_file(start);
}

static void warn_of_lists(struct start *start)
{
	const struct list_lines *lines = &start->saved.reading.list_lines;

	for (size_t i = 0; i < lines->count; i++)
		if (lines->items[i].failure) {
			complain("warning: the list '%s' stays as it was: %s", lines->items[i].name,
				 lines->items[i].failure);
			start->troubles |= LB_TROUBLE_LIST;
		}
}

static int note_disk_status(const struct start *start, struct attachment *attachment)
{
	AUTO_CHANGE struct change *change = NULL;
	struct lb_saved_file file = start->saved.file;
	struct lb_disk_status *disk_status;

	TRY(change_begin(attachment, &change));
	TRY(disk_status_find(attachment, &disk_status));
	disk_status->is_stored = true;
	disk_status->troubles = (disk_status->troubles & LB_TROUBLE_DAMAGE) | start->troubles;
	if (start->saved.refusal || start->troubles & LB_TROUBLE_FILE)
		return 0;
	/* Reading a line with --expire again gives a later end than the one in force. So the digest
	 * of the first reading is kept. */
	if (!start->takes_file && file.policy_digest != policy_digest(change->policy))
		file.policy_digest = start->before.policy_digest;
	file.is_written_by_save =
		start->before.is_written_by_save && file.text_digest == start->before.text_digest;
	disk_status->file = file;
	return 0;
}

static int keep_unsaved(const struct start *start, const char *name)
{
	AUTO_CLOSE int lock = store_lock(name);
	struct path path;
	unsigned number = 0;

	TRY(lock);
	do
		path = path_printf("%s/unsaved-%u.conf", store_folder(name).text, ++number);
	while (access(path.text, F_OK) == 0);
	TRY(durable_replace(path.text, 0600, start->unsaved, start->unsaved_size));
	complain(
		"warning: %s was edited, and replaces a policy that had not been saved; that one is kept as %s",
		start->saved.path.text, path.text);
	return 0;
}

/* A state that has just come from the disk, whole and with the same options, can wait for the
 * timer. */
static int store(const struct start *start, const struct plan *plan, struct attachment *attachment)
{
	const bool keeps_options = plan->outcome.was_attached || !has_own_options(start);
	const uint32_t given =
		start_options_given(attachment->name, start->order->request, keeps_options);
	struct lb_disk_status *disk_status;

	TRY(disk_status_find(attachment, &disk_status));
	if (plan->outcome.source == CARRY_DISK && !start->takes_file && !disk_status->troubles &&
	    start_options_are_noted(attachment->name, given))
		return save_request_allow(attachment);
	TRY(store_save(attachment));
	return start_options_note(attachment->name, given);
}

static int finish(struct start *start, const struct plan *plan)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;

	TRY(attachment_open_one(plan->target.name, &attachment));
	if (!start->takes_file && !(start->troubles & LB_TROUBLE_FILE))
		follow_unchanged_file(start, attachment);
	if (!(start->troubles & LB_TROUBLE_FILE))
		warn_of_lists(start);
	policy_free(&start->saved.policy);
	TRY(note_disk_status(start, attachment));
	if (start->takes_file && start->unsaved && keep_unsaved(start, attachment->name) < 0)
		complain("warning: the policy that had not been saved is lost: %s",
			 error_message());
	return store(start, plan, attachment);
}

int start_attach(const struct start_order *order, struct plans *plans)
{
	CLEANUP(start_free) struct start start = {.order = order};

	allocate_frugally();
	TRY(attach_somehow(&start, plans));
	if (finish(&start, plans->items) < 0)
		complain("warning: the limits hold, but the state was not stored: %s",
			 error_message());
	return 0;
}
