#include "live/surge_file.h"

#include "util/error.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#define MOST_PACKETS 10000
#define MOST_FILES 100

/* The date comes first, so the names sort by age. */
#define DATE_FORMAT "%Y%m%dT%H%M%SZ"
#define NAME_PATTERN "surge-[0-9]*T[0-9]*Z-*.pcap"

static char *path_in(const char *folder, const char *name)
{
	char *path = allocate(strlen(folder) + strlen(name) + sizeof("/"), 1);

	stpcpy(stpcpy(stpcpy(path, folder), "/"), name);
	return path;
}

int surge_file_check_folder(const char *folder)
{
	if (is_standard_stream(folder))
		return refuse("--write takes a folder here, since each surge gets a file");
	if (mkdir(folder, S_IRWXU | S_IRWXG | S_IRWXO) < 0 && errno != EEXIST)
		return fail("cannot make the folder %s: %m", folder);

	AUTO_FREE char *inside = path_in(folder, ".");

	return access(inside, W_OK | X_OK) < 0 ? fail("cannot write into %s: %m", folder) : 0;
}

static int is_capture(const struct dirent *entry)
{
	return fnmatch(NAME_PATTERN, entry->d_name, 0) == 0;
}

static void make_room(const char *folder)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_capture, versionsort);

	for (int i = 0; i < count; i++) {
		AUTO_FREE char *path = path_in(folder, entries[i]->d_name);

		if (i <= count - MOST_FILES && unlink(path) < 0)
			complain("warning: cannot remove %s: %m", path);
		free(entries[i]);
	}
}

int surge_file_open(struct surge_file *file, const char *folder,
		    const struct attachment *attachment)
{
	const time_t now = time(NULL);
	char date[sizeof("20300131T180000Z")];

	strftime(date, sizeof(date), DATE_FORMAT, gmtime(&now));

	struct phrase name = phrase_of("surge-%s-%s.pcap", date, attachment->name);

	for (char *slash; (slash = strchr(name.text, '/'));)
		*slash = '_';
	make_room(folder);
	file->path = path_in(folder, name.text);
	return drop_file_open(&file->capture, file->path, attachment->config.has_ethernet);
}

int surge_file_add(struct surge_file *file, const struct top_samples *samples)
{
	uint64_t clock_offset = clock_ns(CLOCK_REALTIME) - kernel_clock_ns();

	for (size_t i = 0; i < samples->count && file->packets < MOST_PACKETS; i++) {
		const struct lb_top_sample *sample = &samples->items[i];
		struct drop copy = {
			.sample = {.length = sample->length, .captured = sample->captured},
			.date = sample->time + clock_offset,
			.has_ethernet = sample->has_ethernet};

		if (sample->packet.standing == LB_STANDING_CONNECTED)
			continue;
		memcpy(copy.sample.frame, sample->frame, sample->captured);
		drop_file_add(&file->capture, &copy);
		file->packets++;
	}
	return drop_file_flush(&file->capture);
}

void surge_file_close(struct surge_file *file)
{
	drop_file_close(&file->capture);
	free(file->path);
	*file = (struct surge_file){0};
}
