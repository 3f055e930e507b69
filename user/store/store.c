#include "store/store.h"

#include "netlink/netns.h"
#include "state/find/run_dir.h"
#include "state/maps/usage.h"
#include "state/origin.h"
#include "state/save_request.h"
#include "store/form.h"
#include "util/durable.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#define LINK "state"
#define FOLDER_MODE 0700
#define FILE_MODE 0600

struct path path_printf(const char *format, ...)
{
	struct path path;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path.text, sizeof(path.text), format, arguments);
	va_end(arguments);
	return path;
}

/* No interface or zone has a colon in its name. */
static struct path namespace_folder(void)
{
	char name[NAME_MAX + 1];

	netns_lasting_name(name);
	return *name ? path_printf(STORE_ROOT "/netns:%s", name) : path_printf(STORE_ROOT);
}

struct path store_folder(const char *name)
{
	return path_printf("%s/%s", namespace_folder().text, name);
}

bool store_has(const char *name)
{
	struct stat link;

	return *name && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && !strchr(name, '/') &&
	       lstat(path_printf("%s/" LINK, store_folder(name).text).text, &link) == 0 &&
	       S_ISLNK(link.st_mode);
}

bool store_has_of_host(const char *name)
{
	return access(path_printf(STORE_ROOT "/%s/" LINK, name).text, F_OK) == 0;
}

void store_list(struct store_names *names)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(namespace_folder().text, &entries, NULL, versionsort);

	for (int i = 0; i < count; i++) {
		if (strlen(entries[i]->d_name) < IF_NAMESIZE && store_has(entries[i]->d_name))
			APPEND(names, phrase_of("%s", entries[i]->d_name));
		free(entries[i]);
	}
}

/* The state has the keys of the hash, and says who owns the interface. */
static int check_folders(const struct path *folder)
{
	const struct path above = namespace_folder();
	const char *const paths[] = {STORE_ROOT "/.", above.text, folder->text};

	for (size_t i = 0; i < COUNT_OF(paths); i++)
		if (!directory_is_roots(path_printf("%s/.", paths[i]).text))
			return fail("%s is not a directory that only root can write", paths[i]);
	return 0;
}

/* *taken stays -1 if `how` has LOCK_NB, and another process has the lock. Whoever held it may have
 * removed the folder. */
static int lock_folder(const char *name, int how, int *taken)
{
	const struct path folder = store_folder(name);

	for (;;) {
		struct stat status;

		TRY(durable_make_folder(STORE_ROOT, FOLDER_MODE));
		TRY(durable_make_folder(namespace_folder().text, FOLDER_MODE));
		TRY(durable_make_folder(folder.text, FOLDER_MODE));
		TRY(check_folders(&folder));

		AUTO_CLOSE int lock = open(folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (lock < 0 || flock(lock, how) < 0 || fstat(lock, &status) < 0)
			return errno == EWOULDBLOCK ? 0 : fail("cannot lock %s: %m", folder.text);
		if (status.st_nlink) {
			*taken = take_descriptor(&lock);
			return 0;
		}
	}
}

int store_lock(const char *name)
{
	int lock = -1;

	return lock_folder(name, LOCK_EX, &lock) ?: lock;
}

static struct path part_path(const struct path *folder, const char *generation, enum form_part part)
{
	return path_printf("%s/%s/%s", folder->text, generation, form_part_name(part));
}

static void bytes_free(struct bytes *bytes)
{
	free(bytes->data);
}

#define AUTO_BYTES CLEANUP(bytes_free)

static int read_part(const struct path *folder, enum form_part part, struct bytes *bytes)
{
	AUTO_CLOSE int fd = open(part_path(folder, LINK, part).text, O_RDONLY | O_CLOEXEC);
	struct stat status;
	ssize_t got = 1;

	if (fd < 0 || fstat(fd, &status) < 0)
		return fail("%m");
	bytes->data = allocate((size_t)status.st_size + 1, 1);
	while (got > 0 && bytes->size < (size_t)status.st_size) {
		got = read(fd, bytes->data + bytes->size, (size_t)status.st_size - bytes->size);
		bytes->size += (size_t)MAX(got, 0);
	}
	return got < 0 ? fail("%m") : 0;
}

static int load_part(const struct path *folder, enum form_part part, struct state *state)
{
	AUTO_BYTES struct bytes bytes = {0};

	TRY(read_part(folder, part, &bytes));
	return form_decode(bytes, part, state);
}

bool store_is_kept(const char *name)
{
	const struct path folder = store_folder(name);
	AUTO_STATE struct state state = {0};

	return store_has(name) &&
	       (load_part(&folder, PART_OPTIONS, &state) < 0 || state.options.flows);
}

int store_read_usage(const char *name, struct usage_book *book)
{
	const struct path folder = store_folder(name);
	struct state state = {0};

	TRY(check_folders(&folder));
	if (load_part(&folder, PART_USAGE, &state) < 0)
		return fail("%s cannot be used (%s)", part_path(&folder, LINK, PART_USAGE).text,
			    error_message());
	*book = state.usage;
	return 0;
}

static void set_aside(const struct path *folder, enum form_part part)
{
	const struct path path = part_path(folder, LINK, part);
	const struct path aside = path_printf("%s/damaged-%s", folder->text, form_part_name(part));

	if (rename(path.text, aside.text) == 0)
		error_record("%s cannot be used (%s), and is set aside as %s", path.text,
			     error_message(), aside.text);
	else
		error_record("%s cannot be used (%s)", path.text, error_message());
}

void store_load(const char *name, struct state *state)
{
	const struct path folder = store_folder(name);

	if (!store_has(name))
		return;
	if (check_folders(&folder) < 0) {
		error_record("%s, so the state in it is not used", error_message());
		complain("warning: %s", error_message());
		state_note_damage(state);
		return;
	}
	for (enum form_part part = 0; part < FORM_PARTS; part++) {
		if (load_part(&folder, part, state) == 0)
			continue;
		set_aside(&folder, part);
		complain("warning: %s", error_message());
		state_note_damage(state);
	}
	if (*state->damage) {
		state->origin.troubles |= LB_TROUBLE_DAMAGE;
		state->origin.is_stored = true;
	}
}

/* A save alternates between two names for its generation. */
struct save {
	struct path folder;
	const char *old, *new;
	bool is_of_usage; /* and of no other part */
	bool is_begun;
	bool is_unchanged[FORM_PARTS];
};

static struct path generation_path(const struct save *save, const char *generation)
{
	return path_printf("%s/%s", save->folder.text, generation);
}

static int write_part(struct save *save, const struct state *state, enum form_part part)
{
	AUTO_BYTES struct bytes new = {0};
	AUTO_BYTES struct bytes old = {0};

	if (save->is_of_usage && part != PART_USAGE) {
		save->is_unchanged[part] =
			access(part_path(&save->folder, LINK, part).text, F_OK) == 0;
		return 0;
	}
	TRY(form_encode(state, part, &new));
	save->is_unchanged[part] = read_part(&save->folder, part, &old) == 0 && form_same(new, old);
	if (save->is_unchanged[part])
		return 0;
	if (!save->is_begun) {
		directory_remove(generation_path(save, save->new).text);
		TRY(durable_make_folder(generation_path(save, save->new).text, FOLDER_MODE));
		save->is_begun = true;
	}
	return durable_create(part_path(&save->folder, save->new, part).text, FILE_MODE, new.data,
			      new.size);
}

static int fill_generation(struct save *save, const struct state *state)
{
	for (enum form_part part = 0; part < FORM_PARTS; part++)
		TRY(write_part(save, state, part));
	if (!save->is_begun)
		return 0;
	for (enum form_part part = 0; part < FORM_PARTS; part++) {
		const struct path path = part_path(&save->folder, save->new, part);

		if (save->is_unchanged[part] &&
		    link(part_path(&save->folder, LINK, part).text, path.text) < 0)
			return fail("cannot create %s: %m", path.text);
	}
	return durable_sync_folder(generation_path(save, save->new).text);
}

static int write_parts(const char *name, const struct state *state, bool is_of_usage)
{
	struct save save = {.folder = store_folder(name),
			    .old = LINK ".b",
			    .new = LINK ".a",
			    .is_of_usage = is_of_usage};
	const struct path link = generation_path(&save, LINK);
	const struct path draft = generation_path(&save, LINK ".new");
	char target[sizeof(LINK ".a")] = "";

	if (readlink(link.text, target, sizeof(target) - 1) < 0 && errno != ENOENT)
		return fail("cannot read the link %s: %m", link.text);
	if (strcmp(target, save.new) == 0) {
		save.new = save.old;
		save.old = target;
	}
	if (fill_generation(&save, state) < 0) {
		directory_remove(generation_path(&save, save.new).text);
		return ERROR_FAILED;
	}
	/* A save that was killed may have moved the link, and not synced it. */
	if (!save.is_begun)
		return durable_sync_folder(save.folder.text);
	unlink(draft.text);
	if (symlink(save.new, draft.text) < 0)
		return fail("cannot create %s: %m", draft.text);
	TRY(durable_rename(draft.text, link.text));
	directory_remove(generation_path(&save, save.old).text);
	return 0;
}

int store_write(const char *name, const struct state *state)
{
	return write_parts(name, state, false);
}

int store_write_usage(const char *name, const struct usage_book *book)
{
	return write_parts(name, &(struct state){.usage = *book}, true);
}

/* The link goes first, so that a kill leaves all of the state or none. */
int store_forget(const char *name)
{
	const struct path folder = store_folder(name), above = namespace_folder();

	if (unlink(path_printf("%s/" LINK, folder.text).text) < 0 && errno != ENOENT)
		return fail("cannot remove the state in %s: %m", folder.text);
	TRY(durable_sync_folder(folder.text));
	directory_remove(folder.text);
	if (strcmp(above.text, STORE_ROOT) != 0)
		rmdir(above.text);
	return 0;
}

/* No two attachments have the same keys, and only root can set them. */
static bool is_state_of(const char *name, const struct attachment *attachment)
{
	const struct path folder = store_folder(name);
	AUTO_STATE struct state state = {0};

	return load_part(&folder, PART_OPTIONS, &state) == 0 &&
	       memcmp(state.options.hash_keys, attachment->config.hashing.keys,
		      sizeof(state.options.hash_keys)) == 0;
}

/* What an earlier interface of that name left must not be written over. The new name is too long
 * for an interface, so nothing takes it up. */
static int make_room(const char *name)
{
	const struct path folder = store_folder(name);
	const struct path aside =
		path_printf("%s.displaced-%lld", folder.text, (long long)time(NULL));

	if (access(folder.text, F_OK) < 0)
		return 0;
	TRY(durable_rename(folder.text, aside.text));
	complain("warning: what an earlier %s left on disk is now in %s", name, aside.text);
	return 0;
}

int store_follow_rename(const struct attachment *attachment)
{
	const struct path folder = store_folder(attachment->name);
	AUTO_GROWING struct store_names names = {0};

	if (!attachment->is_zoned && !is_state_of(attachment->name, attachment))
		store_list(&names);
	for (size_t i = 0; i < names.count; i++) {
		if (!is_state_of(names.items[i].text, attachment))
			continue;

		AUTO_CLOSE int lock = store_lock(names.items[i].text);

		TRY(lock);
		TRY(make_room(attachment->name));
		return durable_rename(store_folder(names.items[i].text).text, folder.text);
	}
	return 0;
}

/* It never waits for one of the two while it holds the other. */
static int lock_policy_and_folder(const struct attachment *attachment, int *policy, int *folder)
{
	for (;;) {
		if (!attachment->device_gone)
			TRY(*policy = run_dir_lock_policy(attachment->ifindex));
		TRY(lock_folder(attachment->name, LOCK_EX | LOCK_NB, folder));
		if (*folder >= 0)
			return 0;
		run_dir_unlock(policy);
		TRY(*folder = store_lock(attachment->name));
		close_descriptor(folder);
	}
}

/* The state is read under the folder's lock, so an earlier one never takes the place of a later. */
static int save(struct attachment *attachment)
{
	const struct state_source source = state_source_of(attachment);
	AUTO_STATE struct state state = {0};
	AUTO_UNLOCK int policy_lock = -1;
	AUTO_CLOSE int lock = -1;
	struct lb_origin *origin;

	/* What a large policy file took would otherwise add to what the state takes. */
	allocate_give_back();
	TRY(store_follow_rename(attachment));
	TRY(lock_policy_and_folder(attachment, &policy_lock, &lock));
	if (!attachment->device_gone &&
	    !attachment_may_remain(attachment->ifindex, attachment->xdp_id))
		return fail("lbctl is no longer attached to %s", attachment->name);
	/* Whoever closes a reading after this knows that it has to be stored. */
	TRY(origin_find(attachment, &origin));
	origin->is_stored = true;
	TRY(state_read(&source, &policy_lock, &state));
	if (*state.damage)
		return fail("the state of %s was not saved: %s", attachment->name, state.damage);
	TRY(store_write(attachment->name, &state));
	TRY(usage_note_stored(&attachment->maps, state.usage.serial));
	return save_request_allow(attachment);
}

/* The trouble is noted without the lock, which may be what failed. If a change of policy undoes
 * that, the next save notes it again. */
int store_save(struct attachment *attachment)
{
	int status = save(attachment);
	struct lb_origin *origin;

	TRY(origin_find(attachment, &origin));
	if (status == 0)
		__atomic_and_fetch(&origin->troubles, ~LB_TROUBLE_UNSTORED, __ATOMIC_RELAXED);
	else if (origin->is_stored)
		__atomic_or_fetch(&origin->troubles, LB_TROUBLE_UNSTORED, __ATOMIC_RELAXED);
	return status;
}
