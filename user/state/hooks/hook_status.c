#include "state/hooks/hook_status.h"

#include "netlink/link.h"
#include "state/maps/program.h"
#include "util/error.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

/* Linux 6.1's headers lack these. */
#define ATTACH_NETKIT_PEER 55
#define LINK_TYPE_TCX 11
#define LINK_TYPE_NETKIT 13

static bool is_our_filter(const struct tc_filter *filter)
{
	return !filter->chain && filter->handle == TC_OUR_HANDLE &&
	       strcmp(filter->program_name, PROGRAM_TC) == 0;
}

int tc_hook_inspect(int ifindex, enum lb_direction direction, struct tc_hook *hook)
{
	AUTO_GROWING struct tc_filters filters = {0};
	bool preceded = false;

	TRY(tc_list_filters(ifindex, direction, &filters));
	*hook = (struct tc_hook){0};
	for (size_t i = 0; i < filters.count; i++) {
		if (is_our_filter(&filters.items[i])) {
			hook->ours = filters.items[i];
			hook->preceded = preceded;
			break;
		}
		preceded |= !filters.items[i].chain;
	}
	return 0;
}

/* BPF_PROG_QUERY's argument as of Linux 6.6. libbpf 1.1 cannot ask for the links. */
struct query {
	uint32_t ifindex, attach_type, query_flags, attach_flags;
	uint64_t program_ids;
	uint32_t count, padding;
	uint64_t program_flags, link_ids, link_flags, revision;
};

/* These errors mean that there is no tcx hook here, no BPF, no privilege or no interface. All count
 * as "no programs": a later step that needs one of the last three reports it. */
static bool means_none_to_see(int error)
{
	return error == EINVAL || error == ENXIO || error == EACCES || error == ENOSYS ||
	       error == EPERM || error == ENODEV;
}

bool tcx_exists(int ifindex)
{
	struct query query = {.ifindex = (uint32_t)ifindex, .attach_type = ATTACH_TCX_INGRESS};

	return syscall(SYS_bpf, BPF_PROG_QUERY, &query, sizeof(query)) == 0;
}

/* Those of bpf/accept.bpf.c leave every packet to the programs behind them. */
static bool is_for_cookies(uint32_t id)
{
	return program_is_named(id, PROGRAM_ACCEPT) > 0 || program_is_named(id, PROGRAM_LEARN) > 0;
}

static int inspect_line(uint32_t attach_type, struct tcx_hook *hook)
{
	uint32_t programs[MOST_TCX_PROGRAMS] = {0}, links[MOST_TCX_PROGRAMS] = {0};
	struct query query = {.ifindex = (uint32_t)hook->ifindex,
			      .attach_type = attach_type,
			      .program_ids = (uintptr_t)programs,
			      .count = MOST_TCX_PROGRAMS,
			      .link_ids = (uintptr_t)links};

	if (syscall(SYS_bpf, BPF_PROG_QUERY, &query, sizeof(query)) < 0)
		return means_none_to_see(errno) ? 0 : fail("cannot list the tcx programs: %m");
	for (uint32_t i = 0; i < query.count; i++) {
		int is_ours = program_is_named(programs[i], PROGRAM_TC);

		TRY(is_ours);
		if (!is_ours && is_for_cookies(programs[i]))
			continue;
		if (!is_ours) {
			hook->front = hook->has_neighbours ? hook->front
							   : (enum bpf_attach_type)attach_type;
			hook->has_neighbours = true;
			hook->preceded |= !hook->program_id;
		} else if (hook->program_id) {
			hook->further_link_id = links[i];
		} else {
			hook->program_id = programs[i];
			hook->link_id = links[i];
		}
	}
	return 0;
}

int tcx_hook_inspect(int ifindex, enum lb_direction direction, struct tcx_hook *hook)
{
	const uint32_t tcx = ATTACH_TCX_INGRESS + direction;

	*hook = (struct tcx_hook){
		.ifindex = ifindex, .direction = direction, .front = (enum bpf_attach_type)tcx};
	if (geteuid() != 0)
		return 0;
	if (direction == LB_INGRESS)
		TRY(inspect_line(ATTACH_NETKIT_PEER, hook));
	return inspect_line(tcx, hook);
}

/* Both kinds have their interface's index where an XDP link does. */
bool tcx_link_is_detached(const struct bpf_link_info *link)
{
	return (link->type == LINK_TYPE_TCX || link->type == LINK_TYPE_NETKIT) &&
	       !link->xdp.ifindex;
}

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

int hooks_inspect(int ifindex, struct hooks *hooks)
{
	TRY(xdp_hook_inspect(ifindex, &hooks->xdp));
	for (enum lb_direction direction = 0; direction < LB_DIRECTIONS; direction++) {
		TRY(tcx_hook_inspect(ifindex, direction, &hooks->tcx[direction]));
		TRY(tc_hook_inspect(ifindex, direction, &hooks->tc[direction]));
	}
	return 0;
}

uint32_t hooks_tc_program(const struct hooks *hooks, enum lb_direction direction)
{
	return hooks->tcx[direction].program_id ?: hooks->tc[direction].ours.program_id;
}

bool hooks_are_preceded(const struct hooks *hooks, enum lb_direction direction)
{
	const struct tcx_hook *tcx = &hooks->tcx[direction];
	const struct tc_hook *tc = &hooks->tc[direction];

	return tcx->program_id ? tcx->preceded
			       : tc->ours.program_id && (tc->preceded || tcx->preceded);
}

size_t hooks_list_ingress(const struct hooks *hooks, struct ingress list[MOST_INGRESS_PROGRAMS])
{
	size_t count = 0;

	for (; count < hooks->xdp.count; count++)
		list[count] = (struct ingress){hooks->xdp.ours[count], hooks->xdp.mode};
	if (hooks_tc_program(hooks, LB_INGRESS))
		list[count++] = (struct ingress){hooks_tc_program(hooks, LB_INGRESS), LB_MODE_TC};
	return count;
}

/* Egress comes first, since an attach that was killed has renewed that one if any. */
uint32_t hooks_any_program(const struct hooks *hooks)
{
	struct ingress list[MOST_INGRESS_PROGRAMS];

	if (hooks_egress_program(hooks))
		return hooks_egress_program(hooks);
	return hooks_list_ingress(hooks, list) ? list[0].id : 0;
}

int hooks_find_on_duty(const struct hooks *hooks, struct ingress *on_duty)
{
	struct ingress list[MOST_INGRESS_PROGRAMS];
	size_t count = hooks_list_ingress(hooks, list);

	*on_duty = (struct ingress){0};
	for (size_t i = 0; i < count && !on_duty->id; i++) {
		/* Each goes by its own map, since programs of two builds share none. */
		AUTO_CLOSE int map = program_open_map(list[i].id, map_name(MAP_CONTROL));
		struct lb_control control;
		struct lb_config config;

		TRY(map);
		/* The map is read and not mapped. An owner could prevent a mapping by freezing it,
		 * and finding an interface must not fail. */
		TRY(map_read_record(map, &control, sizeof(control)));
		TRY(program_read_state(list[i].id, &config, NULL));
		if (config.serial != control.idle_serial)
			*on_duty = list[i];
	}
	return 0;
}

size_t hooks_list_programs(const struct hooks *hooks, uint32_t ids[MOST_PROGRAMS])
{
	struct ingress list[MOST_INGRESS_PROGRAMS];
	size_t count = hooks_list_ingress(hooks, list);

	for (size_t i = 0; i < count; i++)
		ids[i] = list[i].id;
	ids[count] = hooks_egress_program(hooks);
	return ids[count] ? count + 1 : count;
}

int hooks_are_of_this_build(const struct hooks *hooks)
{
	uint32_t ids[MOST_PROGRAMS];
	int are_ours = true;

	for (size_t left = hooks_list_programs(hooks, ids); left && are_ours > 0; left--)
		are_ours = program_is_of_this_build(ids[left - 1]);
	return are_ours;
}
