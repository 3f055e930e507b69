/* Writes a live policy to its saved file, losing nothing that somebody wrote there, and the state
 * to the store. */
#include "store/save.h"

#include "state/find/run_dir.h"
#include "state/maps/usage.h"
#include "state/observe.h"
#include "state/policy_export.h"
#include "state/save_request.h"
#include "util/durable.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

/* An owner has to read the file to apply it. */
#define FOLDER_MODE 0755
#define FILE_MODE 0644

static struct path parent_of(struct path path)
{
	return path_printf("%s", dirname(path.text));
}

static int make_folders(struct path path)
{
	if (access(path.text, F_OK) == 0)
		return 0;
	TRY(make_folders(parent_of(path)));
	TRY(durable_make_folder(path.text, FOLDER_MODE));
	return chmod(path.text, FOLDER_MODE) < 0 ? fail("cannot open up %s: %m", path.text) : 0;
}

/* Returns the descriptor that keeps other saves out of the file's folder. */
static int lock_folder(const char *name, bool makes_own)
{
	const struct path own = saved_namespace_folder();

	if (*own.text && makes_own)
		TRY(make_folders(own));
	if (*own.text && access(own.text, F_OK) < 0 && store_has_of_host(name))
		return refuse(
			"%s is for the host's own %s, and this is another network namespace; with --netns it gets a file of its own",
			saved_path(name).text, name);

	const struct path folder = parent_of(saved_path(name));

	TRY(make_folders(folder));
	/* Any user can open that folder and lock it, but not this one. */
	TRY(durable_make_folder(STORE_ROOT, 0700));

	AUTO_CLOSE int lock = open(STORE_ROOT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (lock < 0 || flock(lock, LOCK_EX) < 0)
		return fail("cannot lock " STORE_ROOT ": %m");
	return take_descriptor(&lock);
}

/* A line that takes a list from files stays, unless that list has been removed. */
static void keep_lines_in_use(const struct policy *live, struct list_lines *lines)
{
	size_t kept = 0;

	for (size_t i = 0; i < lines->count; i++) {
		struct list_line *line = &lines->items[i];

		if (list_source_find(&live->lists, line->name) ||
		    (line->failure && policy_names_list(live, line->name))) {
			lines->items[kept++] = *line;
			continue;
		}
		free(line->text);
		free(line->failure);
	}
	lines->count = kept;
}

static bool has_same_lists(const struct saved *saved, const struct policy *live)
{
	const struct list_loads *in_file = &saved->policy->lists.loads;

	for (size_t i = 0; i < in_file->count; i++)
		if (!list_source_find(&live->lists, in_file->items[i].list.name))
			return false;
	for (size_t i = 0; i < live->lists.loads.count; i++) {
		const struct lb_list *list = &live->lists.loads.items[i].list;

		if (!list_lines_find(&saved->reading.list_lines, list->name) &&
		    !saved_file_has_list(&saved->file, list))
			return false;
	}
	return true;
}

/* Under the first number that is free, so that no later save takes its place. */
static int keep_former(const char *path, struct path *former)
{
	for (unsigned number = 1;; number++) {
		*former = path_printf("%s.%u", path, number);
		if (link(path, former->text) == 0)
			return 0;
		if (errno != EEXIST)
			return fail("cannot keep the former file as %s: %m", former->text);
	}
}

/* A link stays a link, and the file keeps its mode and its owner. */
static int write_file(const struct policy_export *exported, const struct list_lines *lines,
		      bool keeps_former, struct save_outcome *outcome)
{
	struct stat status = {.st_mode = FILE_MODE};
	struct path real;
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = allocated(open_memstream(&text, &size));

	policy_export_print(exported, lines, NULL, out);
	if (ferror(out) | fclose(out))
		return fail("there is not enough memory to write the policy");
	if (!realpath(outcome->file.text, real.text))
		real = outcome->file;
	if (stat(real.text, &status) == 0 && !S_ISREG(status.st_mode))
		return fail("%s is not a regular file, so it is not replaced", real.text);
	if (keeps_former && status.st_size)
		TRY(keep_former(real.text, &outcome->former));
	if (durable_replace(real.text, status.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO), text, size) <
	    0) {
		unlink(outcome->former.text);
		return ERROR_FAILED;
	}
	outcome->is_written = true;
	if (chown(real.text, status.st_uid, status.st_gid) < 0)
		return fail("cannot give %s its former owner: %m", real.text);
	return 0;
}

static struct lb_saved_file describe_written(const struct policy_export *exported,
					     const struct saved *former)
{
	const struct list_loads *loads = &exported->policy->lists.loads;
	struct lb_saved_file file = {.text_digest = saved_text_digest(former->path.text),
				     .is_written_by_save = true};

	for (size_t i = 0; i < loads->count; i++) {
		const struct list_load *load = &loads->items[i];

		if (former->policy && list_lines_find(&former->reading.list_lines, load->list.name))
			load = list_source_find(&former->policy->lists, load->list.name) ?: load;
		file.list_digests[i] = saved_list_digest(&load->list);
	}
	return file;
}

static int note_saved(struct attachment *attachment, const struct lb_saved_file *file,
		      const struct list_lines *lines)
{
	uint32_t troubles = 0;
	struct lb_disk_status *disk_status;

	for (size_t i = 0; i < lines->count; i++)
		if (lines->items[i].failure) {
			complain("warning: %s", lines->items[i].failure);
			troubles = LB_TROUBLE_LIST;
		}

	AUTO_UNLOCK int lock = run_dir_lock_policy(attachment->ifindex);

	TRY(lock);
	TRY(disk_status_find(attachment, &disk_status));
	disk_status->file = *file;
	disk_status->troubles = (disk_status->troubles & LB_TROUBLE_OPTIONS) | troubles;
	return 0;
}

int save_policy(struct attachment *attachment, bool makes_folder, struct save_outcome *outcome)
{
	AUTO_SAVED struct saved saved = {
		.reading = {.refuses_empty = true, .list_files = LIST_FILES_OPTIONAL}};
	AUTO_CLOSE int lock = lock_folder(attachment->name, makes_folder);
	struct list_lines *lines = &saved.reading.list_lines;
	AUTO_POLICY_EXPORT struct policy_export exported = {0};
	struct lb_disk_status *disk_status;

	TRY(lock);
	saved_read_quietly(attachment->name, &saved);
	TRY(policy_export_read(attachment, true, &exported));
	TRY(disk_status_find(attachment, &disk_status));
	keep_lines_in_use(exported.policy, lines);
	outcome->file = saved.path;

	/* A line with --expire gives another end each time that it is read. */
	const bool is_as_loaded =
		saved.policy && saved.file.text_digest == disk_status->file.text_digest;
	const bool has_policy =
		saved.file.policy_digest == exported.digest ||
		(is_as_loaded && disk_status->file.policy_digest == exported.digest);
	struct lb_saved_file file = saved.file;

	file.is_written_by_save = is_as_loaded && disk_status->file.is_written_by_save;
	if (!saved.policy || !has_policy || !has_same_lists(&saved, exported.policy)) {
		TRY(write_file(&exported, lines, !file.is_written_by_save, outcome));
		file = describe_written(&exported, &saved);
	}
	file.policy_digest = exported.digest;
	return note_saved(attachment, &file, lines);
}

/* Takes both locks. To avoid a deadlock, it never waits for one while it holds the other. */
static int lock_policy_and_folder(const struct attachment *attachment, int *policy, int *folder)
{
	for (;;) {
		if (!attachment->device_gone)
			TRY(*policy = run_dir_lock_policy(attachment->ifindex));
		TRY(store_try_lock(attachment->name, folder));
		if (*folder >= 0)
			return 0;
		run_dir_unlock(policy);
		TRY(*folder = store_lock(attachment->name));
		close_descriptor(folder);
	}
}

/* The state is read under the folder's lock, so an earlier one never takes the place of a later. */
static int save_state(struct attachment *attachment)
{
	const struct state_source source = state_source_of(attachment);
	AUTO_STATE struct state state = {0};
	AUTO_UNLOCK int policy_lock = -1;
	AUTO_CLOSE int lock = -1;
	struct lb_disk_status *disk_status;

	/* What a large policy file took would otherwise add to what the state takes. */
	allocate_give_back();
	TRY(store_follow_rename(attachment));
	TRY(lock_policy_and_folder(attachment, &policy_lock, &lock));
	if (!attachment->device_gone &&
	    !attachment_may_remain(attachment->ifindex, attachment->xdp_id))
		return fail("lbctl is no longer attached to %s", attachment->name);
	/* Whoever closes a reading after this knows that it has to be stored. */
	TRY(disk_status_find(attachment, &disk_status));
	disk_status->is_stored = true;
	TRY(state_read(&source, &policy_lock, &state));
	if (*state.damage)
		return fail("the state of %s was not saved: %s", attachment->name, state.damage);
	TRY(store_write(attachment->name, &state, ALL_PARTS));
	TRY(usage_note_stored(&attachment->maps, state.usage.serial));
	return save_request_allow(attachment);
}

/* The trouble is noted without the lock, which may be what failed. If a change of policy undoes
 * that, the next save notes it again. */
int store_save(struct attachment *attachment)
{
	int status = save_state(attachment);
	struct lb_disk_status *disk_status;

	TRY(disk_status_find(attachment, &disk_status));
	if (status == 0)
		__atomic_and_fetch(&disk_status->troubles, ~LB_TROUBLE_UNSTORED, __ATOMIC_RELAXED);
	else if (disk_status->is_stored)
		__atomic_or_fetch(&disk_status->troubles, LB_TROUBLE_UNSTORED, __ATOMIC_RELAXED);
	return status;
}
