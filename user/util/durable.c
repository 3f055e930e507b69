#include "util/durable.h"

#include "util/error.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

int durable_create(const char *path, mode_t mode, const void *data, size_t size)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	ssize_t written = 0;

	if (fd < 0)
		return fail("cannot create %s: %m", path);
	for (size_t done = 0; done < size && written >= 0; done += (size_t)written)
		written = write(fd, (const char *)data + done, size - done);
	if (written >= 0 && fchmod(fd, mode) == 0 && fsync(fd) == 0)
		return 0;
	error_record("cannot write %s: %m", path);
	unlink(path);
	return ERROR_FAILED;
}

int durable_sync_folder(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 || fsync(fd) < 0 ? fail("cannot sync %s: %m", path) : 0;
}

static int sync_folder_of(const char *path)
{
	AUTO_FREE char *copy = allocated(strdup(path));

	return durable_sync_folder(dirname(copy));
}

int durable_rename(const char *from, const char *to)
{
	return rename(from, to) < 0 ? fail("cannot put %s in place: %m", to) : sync_folder_of(to);
}

int durable_replace(const char *path, mode_t mode, const void *data, size_t size)
{
	AUTO_FREE char *draft = allocate(strlen(path) + sizeof(".new"), 1);

	stpcpy(stpcpy(draft, path), ".new");
	unlink(draft);
	TRY(durable_create(draft, mode, data, size));
	return durable_rename(draft, path);
}

int durable_make_folder(const char *path, mode_t mode)
{
	if (mkdir(path, mode) == 0)
		return sync_folder_of(path);
	return errno == EEXIST ? 0 : fail("cannot create %s: %m", path);
}
