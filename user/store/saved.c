#include "store/saved.h"

#include "compile/image.h"
#include "netlink/netns.h"
#include "policy/check/difference.h"
#include "state/maps/page_maps.h"
#include "state/observe.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

struct path saved_namespace_folder(void)
{
	char name[NAME_MAX + 1];

	netns_lasting_name(name);
	return *name ? path_printf("/etc/netns/%s/lbctl", name) : (struct path){""};
}

struct path saved_path(const char *name)
{
	const struct path own = saved_namespace_folder();

	return path_printf("%s/%s.conf", access(own.text, F_OK) == 0 ? own.text : SAVED_ROOT, name);
}

bool saved_is_at(const char *name, const char *path)
{
	struct stat saved, other;

	return stat(saved_path(name).text, &saved) == 0 && stat(path, &other) == 0 &&
	       saved.st_dev == other.st_dev && saved.st_ino == other.st_ino;
}

void saved_read(const char *name, struct saved *saved)
{
	const char *path = saved->path.text;

	saved->path = saved_path(name);
	if (policy_read_files(&path, 1, &saved->reading, &saved->policy) < 0)
		saved->refusal = error_save();
	else
		saved->file = saved_file_of(saved->policy, saved->reading.digest);
}

void saved_read_quietly(const char *name, struct saved *saved)
{
	complaints_hold();
	saved_read(name, saved);
	complaints_discard();
	complaints_release();
}

void saved_free(struct saved *saved)
{
	policy_reading_free(&saved->reading);
	policy_free(&saved->policy);
	free(saved->refusal);
}

uint64_t saved_list_digest(const struct lb_list *list)
{
	return text_hash(list->digest, list->name, strnlen(list->name, sizeof(list->name)));
}

struct lb_saved_file saved_file_of(const struct policy *policy, uint64_t text_digest)
{
	struct lb_saved_file file = {.text_digest = text_digest,
				     .policy_digest = policy_digest(policy)};

	for (size_t i = 0; i < MIN(policy->lists.loads.count, LB_LISTS); i++)
		file.list_digests[i] = saved_list_digest(&policy->lists.loads.items[i].list);
	return file;
}

bool saved_file_has_list(const struct lb_saved_file *file, const struct lb_list *list)
{
	for (size_t i = 0; i < LB_LISTS; i++)
		if (file->list_digests[i] == saved_list_digest(list))
			return true;
	return false;
}

uint64_t saved_text_digest(const char *path)
{
	AUTO_TEXT_FILE struct text_file text = {0};
	int more = 1;

	if (text_file_open(&text, path, "policy") < 0)
		return 0;
	text.most_bytes = POLICY_FILE_MAX;
	while (more > 0)
		more = text_file_next(&text);
	return more < 0 ? 0 : text.digest;
}

/* A large file takes long to parse, so that is done only if it has been edited. A user who may not
 * read it is told how it stood when it was last loaded. */
enum saved_state saved_compare(struct attachment *attachment)
{
	AUTO_SAVED struct saved edited = {.reading.list_files = LIST_FILES_UNREAD};
	AUTO_POLICY struct policy *live = policy_new();
	AUTO_FREE struct lb_policy *image = NULL;
	struct lb_disk_status *disk_status;

	if (disk_status_find(attachment, &disk_status) < 0 || !disk_status->file.text_digest ||
	    observe_catalog(attachment, &image) < 0 ||
	    image_open(image, maps_pages(&attachment->maps), live) < 0)
		return SAVED_UNKNOWN;

	const struct lb_saved_file *file = &image->catalog.disk_status.file;
	const struct path path = saved_path(attachment->name);
	const bool is_closed = access(path.text, R_OK) < 0 && errno == EACCES;

	if (!is_closed && saved_text_digest(path.text) != file->text_digest) {
		saved_read_quietly(attachment->name, &edited);
		file = &edited.file;
	}
	return file->policy_digest == policy_digest(live) ? SAVED_SAME : SAVED_DIFFERS;
}
