#include "state/find/link_pins.h"

#include "policy/match/match.h"
#include "state/find/pins.h"
#include "state/maps/program.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/stat.h>

static bool find_path(int ifindex, enum lb_direction direction, struct phrase *path)
{
	struct phrase key;

	if (run_dir_key(ifindex, &key) < 0)
		return false;
	*path = phrase_of(LINK_PINS "/%s-%s", key.text, direction_name(direction));
	return true;
}

bool link_pins_put(int ifindex, enum lb_direction direction, int link,
		   const struct lb_config *config)
{
	const struct lb_config roots = {.owner = LB_NOBODY, .group = LB_NOBODY};
	struct phrase path;

	if (!pins_prepare() || !find_path(ifindex, direction, &path))
		return false;
	mkdir(LINK_PINS, 0755);
	/* The same link keeps its pin, which may be the only one that it has. */
	if (program_link_pinned_at(path.text).id != program_link_of(link).id) {
		unlink(path.text);
		if (bpf_obj_pin(link, path.text) < 0)
			return false;
	}
	chmod(LINK_PINS, 0755);
	(void)run_dir_hand_over(path.text, config ?: &roots);
	return true;
}

uint32_t link_pins_program(int ifindex, enum lb_direction direction)
{
	struct phrase path;

	if (!find_path(ifindex, direction, &path))
		return 0;

	AUTO_CLOSE int link = bpf_obj_get(path.text);

	if (link < 0)
		return link == -EACCES ? LINK_PINS_HIDDEN : 0;

	const struct bpf_link_info info = program_link_of(link);

	return tcx_link_is_detached(&info) ? 0 : info.prog_id;
}
