#include "store/folder.h"

#include "netlink/netns.h"
#include "state/find/run_dir.h"
#include "util/durable.h"
#include "util/error.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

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
	       lstat(path_printf("%s/" STORE_LINK, store_folder(name).text).text, &link) == 0 &&
	       S_ISLNK(link.st_mode);
}

bool store_has_of_host(const char *name)
{
	return access(path_printf(STORE_ROOT "/%s/" STORE_LINK, name).text, F_OK) == 0;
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
int store_check_folders(const struct path *folder)
{
	const struct path above = namespace_folder();
	const char *const paths[] = {STORE_ROOT "/.", above.text, folder->text};

	for (size_t i = 0; i < COUNT_OF(paths); i++)
		if (!directory_is_roots(path_printf("%s/.", paths[i]).text))
			return fail("%s is not a directory that only root can write", paths[i]);
	return 0;
}

/* Whoever held the lock may have removed the folder, which is then made again. */
static int lock_folder(const char *name, int how, int *taken)
{
	const struct path folder = store_folder(name);

	for (;;) {
		struct stat status;

		TRY(durable_make_folder(STORE_ROOT, STORE_FOLDER_MODE));
		TRY(durable_make_folder(namespace_folder().text, STORE_FOLDER_MODE));
		TRY(durable_make_folder(folder.text, STORE_FOLDER_MODE));
		TRY(store_check_folders(&folder));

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

int store_try_lock(const char *name, int *lock)
{
	return lock_folder(name, LOCK_EX | LOCK_NB, lock);
}

/* The link goes first, so that a kill leaves all of the state or none. */
int store_forget(const char *name)
{
	const struct path folder = store_folder(name), above = namespace_folder();

	if (unlink(path_printf("%s/" STORE_LINK, folder.text).text) < 0 && errno != ENOENT)
		return fail("cannot remove the state in %s: %m", folder.text);
	TRY(durable_sync_folder(folder.text));
	directory_remove(folder.text);
	if (strcmp(above.text, STORE_ROOT) != 0)
		rmdir(above.text);
	return 0;
}
