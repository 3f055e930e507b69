#include "state/maps/program_link.h"

#include "util/base.h"
#include "util/error.h"

#include <bpf/bpf.h>
#include <errno.h>

int program_link_visit_all(int (*visit)(const struct bpf_link_info *link, void *context),
			   void *context)
{
	for (uint32_t id = 0; bpf_link_get_next_id(id, &id) == 0;) {
		AUTO_CLOSE int fd = bpf_link_get_fd_by_id(id);
		struct bpf_link_info info = {0};
		uint32_t size = sizeof(info);

		if (fd == -ENOENT || fd == -EAGAIN) /* just gone, or not quite there yet */
			continue;
		if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &size) < 0)
			return fail("cannot look into the BPF link %u: %m", id);
		TRY(visit(&info, context));
	}
	return errno == ENOENT ? 0 : fail("cannot list the BPF links: %m");
}

struct bpf_link_info program_link_of(int fd)
{
	struct bpf_link_info info = {0};
	uint32_t size = sizeof(info);

	if (fd >= 0)
		bpf_obj_get_info_by_fd(fd, &info, &size);
	return info;
}

struct bpf_link_info program_link_pinned_at(const char *path)
{
	AUTO_CLOSE int fd = bpf_obj_get(path);

	return program_link_of(fd);
}
