#include "state/hooks/xdp_status.h"

#include "netlink/link.h"
#include "state/maps/program_link.h"
#include "util/error.h"

static int note_program(struct xdp_hook *hook, uint32_t id, uint32_t link)
{
	int is_ours = program_is_named(id, PROGRAM_XDP);

	TRY(is_ours);
	if (hook->count + hook->neighbours == XDP_DISPATCHER_SLOTS)
		return fail("the XDP dispatcher has more than %d programs", XDP_DISPATCHER_SLOTS);
	if (is_ours) {
		hook->ours[hook->count++] = id;
		hook->link = link;
	} else {
		hook->theirs[hook->neighbours++] = id;
	}
	return 0;
}

/* The kernel's links say what really runs, whatever has become of libxdp's pins. */
static int note_if_dispatched(const struct bpf_link_info *link, void *context)
{
	struct xdp_hook *hook = context;

	if (link->type != BPF_LINK_TYPE_TRACING || link->tracing.attach_type ||
	    link->tracing.target_obj_id != hook->id)
		return 0;
	return note_program(hook, link->prog_id, link->id);
}

int xdp_hook_inspect(int ifindex, struct xdp_hook *hook)
{
	struct link link;

	TRY(link_get(ifindex, &link));
	*hook = (struct xdp_hook){
		.ifindex = ifindex,
		.id = link_xdp_id(&link),
		.mode = link.native_xdp_id ? LB_MODE_XDP : LB_MODE_XDP_GENERIC,
	};
	if (!hook->id || geteuid() != 0)
		return 0;

	int is_dispatcher = program_is_named(hook->id, "xdp_dispatcher");

	TRY(is_dispatcher);
	hook->is_dispatcher = is_dispatcher;
	return is_dispatcher ? program_link_visit_all(note_if_dispatched, hook)
			     : note_program(hook, hook->id, 0);
}
