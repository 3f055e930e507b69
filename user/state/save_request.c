#include "state/save_request.h"

#include "state/find/run_dir.h"
#include "state/maps/usage.h"
#include "util/error.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Longer than the period of lbctl-save.timer, which then stands in for a request that was lost. */
#define PATIENCE_SECONDS 70
#define LOOKS_PER_SECOND 50

static int path_of(const struct attachment *attachment, struct phrase *path)
{
	struct phrase key;

	TRY(run_dir_key(attachment->ifindex, &key));
	*path = phrase_of(SAVE_REQUESTS "/%s", key.text);
	return 0;
}

/* Any change in the folder counts as a request, so a FIFO that is right is left alone. */
int save_request_allow(const struct attachment *attachment)
{
	struct phrase path;

	if (!directory_is_roots(SAVE_REQUESTS))
		return 0;
	TRY(path_of(attachment, &path));
	return run_dir_is_handed_over(path.text, &attachment->config)
		       ? 0
		       : run_dir_share_fifo(path.text, &attachment->config);
}

int save_request_check(const struct attachment *attachment)
{
	if (directory_is_roots(SAVE_REQUESTS))
		return 0;
	return fail(
		"%s has a state on disk that no unit keeps up to date, so a reboot would bring this reading's bytes back; use sudo, or have root start the unit that `lbctl save` names",
		attachment->name);
}

void save_request_send(const struct attachment *attachment)
{
	struct phrase path;

	if (path_of(attachment, &path) < 0)
		return;

	int fifo = open(path.text, O_RDWR | O_NOFOLLOW | O_CLOEXEC);

	close_descriptor(&fifo);
}

/* systemd forgets a request that comes while a save runs, so it is sent again each second. */
int save_request_await(struct attachment *attachment, uint64_t serial)
{
	for (int looks = 0; looks < PATIENCE_SECONDS * LOOKS_PER_SECOND; looks++) {
		uint64_t stored;

		TRY(usage_read_stored(&attachment->maps, &stored));
		if (stored >= serial)
			return 0;
		if (looks % LOOKS_PER_SECOND == 0)
			save_request_send(attachment);
		usleep(1000000 / LOOKS_PER_SECOND);
	}
	return fail("lbctl-save.service has not stored it within %d s; see `journalctl -t lbctl`",
		    PATIENCE_SECONDS);
}
