#include "store/store.h"

#include "state/find/run_dir.h"
#include "util/durable.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define FILE_MODE 0600

static struct path part_path(const struct path *folder, const char *generation,
			     enum state_part part)
{
	return path_printf("%s/%s/%s", folder->text, generation, state_part_name(part));
}

static void bytes_free(struct bytes *bytes)
{
	free(bytes->data);
}

#define AUTO_BYTES CLEANUP(bytes_free)

static int read_part(const struct path *folder, enum state_part part, struct bytes *bytes)
{
	AUTO_CLOSE int fd = open(part_path(folder, STORE_LINK, part).text, O_RDONLY | O_CLOEXEC);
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

static int load_part(const struct path *folder, enum state_part part, struct state *state)
{
	AUTO_BYTES struct bytes bytes = {0};

	TRY(read_part(folder, part, &bytes));
	return state_part_decode(bytes, part, state);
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

	TRY(store_check_folders(&folder));
	if (load_part(&folder, PART_USAGE, &state) < 0)
		return fail("%s cannot be used (%s)",
			    part_path(&folder, STORE_LINK, PART_USAGE).text, error_message());
	*book = state.usage;
	return 0;
}

static void set_aside(const struct path *folder, enum state_part part)
{
	const struct path path = part_path(folder, STORE_LINK, part);
	const struct path aside = path_printf("%s/damaged-%s", folder->text, state_part_name(part));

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
	if (store_check_folders(&folder) < 0) {
		error_record("%s, so the state in it is not used", error_message());
		complain("warning: %s", error_message());
		state_note_damage(state);
		return;
	}
	for (enum state_part part = 0; part < STATE_PARTS; part++) {
		if (load_part(&folder, part, state) == 0)
			continue;
		set_aside(&folder, part);
		complain("warning: %s", error_message());
		state_note_damage(state);
	}
	if (*state->damage) {
		state->disk_status.troubles |= LB_TROUBLE_DAMAGE;
		state->disk_status.is_stored = true;
	}
}

/* A save alternates between two names for its generation. */
struct save {
	struct path folder;
	const char *old, *new;
	unsigned int parts;
	bool is_begun;
	bool is_unchanged[STATE_PARTS];
};

static struct path generation_path(const struct save *save, const char *generation)
{
	return path_printf("%s/%s", save->folder.text, generation);
}

static int write_part(struct save *save, const struct state *state, enum state_part part)
{
	AUTO_BYTES struct bytes new = {0};
	AUTO_BYTES struct bytes old = {0};

	if (!(save->parts >> part & 1)) {
		save->is_unchanged[part] =
			access(part_path(&save->folder, STORE_LINK, part).text, F_OK) == 0;
		return 0;
	}
	TRY(state_part_encode(state, part, &new));
	save->is_unchanged[part] =
		read_part(&save->folder, part, &old) == 0 && state_part_same(new, old);
	if (save->is_unchanged[part])
		return 0;
	if (!save->is_begun) {
		directory_remove(generation_path(save, save->new).text);
		TRY(durable_make_folder(generation_path(save, save->new).text, STORE_FOLDER_MODE));
		save->is_begun = true;
	}
	return durable_create(part_path(&save->folder, save->new, part).text, FILE_MODE, new.data,
			      new.size);
}

static int fill_generation(struct save *save, const struct state *state)
{
	for (enum state_part part = 0; part < STATE_PARTS; part++)
		TRY(write_part(save, state, part));
	if (!save->is_begun)
		return 0;
	for (enum state_part part = 0; part < STATE_PARTS; part++) {
		const struct path path = part_path(&save->folder, save->new, part);

		if (save->is_unchanged[part] &&
		    link(part_path(&save->folder, STORE_LINK, part).text, path.text) < 0)
			return fail("cannot create %s: %m", path.text);
	}
	return durable_sync_folder(generation_path(save, save->new).text);
}

int store_write(const char *name, const struct state *state, unsigned int parts)
{
	struct save save = {.folder = store_folder(name),
			    .old = STORE_LINK ".b",
			    .new = STORE_LINK ".a",
			    .parts = parts};
	const struct path link = generation_path(&save, STORE_LINK);
	const struct path draft = generation_path(&save, STORE_LINK ".new");
	char target[sizeof(STORE_LINK ".a")] = "";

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

/* A stored state is recognised by its hash keys. No two attachments have the same, and only root
 * can set them. */
static bool is_state_of(const char *name, const struct attachment *attachment)
{
	const struct path folder = store_folder(name);
	AUTO_STATE struct state state = {0};

	return load_part(&folder, PART_OPTIONS, &state) == 0 &&
	       memcmp(state.options.hash_keys, attachment->config.hashing.keys,
		      sizeof(state.options.hash_keys)) == 0;
}

/* Moves aside what an earlier interface of that name left. The folder's new name is too long for an
 * interface, so no attach will load it. */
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
