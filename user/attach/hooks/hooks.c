#include "attach/hooks/hooks.h"

#include "attach/hooks/tc_hook.h"
#include "attach/hooks/tcx_hook.h"
#include "attach/hooks/xdp_hook.h"
#include "state/find/pins.h"
#include "util/error.h"

#include <sys/mman.h>

static enum program_hook ingress_hook(enum lb_mode mode)
{
	return mode == LB_MODE_TC ? HOOK_TC_INGRESS : HOOK_XDP;
}

/* libxdp loads a program for one dispatcher, so a zone's members could not share it. */
static bool takes_libxdp(const struct programs *programs, const struct xdp_hook *hook)
{
	return !programs->attachment->is_zoned && xdp_hook_needs_libxdp(hook);
}

int hooks_prepare(struct programs *programs, const struct link *link, enum lb_mode mode)
{
	struct xdp_hook xdp;

	TRY(programs_load(programs, HOOK_TC_EGRESS, link));
	if (mode == LB_MODE_TC)
		return programs_load(programs, HOOK_TC_INGRESS, link);
	TRY(xdp_hook_inspect(link->ifindex, &xdp));
	/* If it fails, it does so again at the hook, where `auto` can still turn to TC. */
	if (!takes_libxdp(programs, &xdp))
		(void)programs_load(programs, HOOK_XDP, link);
	return 0;
}

/* Returns whether the program is on a link now, ahead of any other of ours. */
static int take_link(const struct lb_config *config, const struct tcx_hook *hook, bool is_wanted,
		     int fd)
{
	struct tcx_hook afresh;

	if ((hook->preceded || (is_wanted && !hook->program_id)) &&
	    tcx_hook_try_attach(hook, config, fd))
		return true;
	if (!hook->program_id || (!hook->has_neighbours && !tcx_hook_is_safe_to_show()))
		return false;
	TRY(tcx_hook_replace(hook, config, fd));
	if (!hook->preceded || !pins_prepare())
		return true;
	/* tcx takes a program only once on each hook, and a zone's members all run the same
	 * program. So the old link has to go before a new one can be put first, and a tc filter
	 * does the limiting in between. */
	TRY(tc_hook_attach(hook->ifindex, hook->direction, fd));
	TRY(tcx_hook_detach(hook->ifindex, hook->direction));
	TRY(tcx_hook_inspect(hook->ifindex, hook->direction, &afresh));
	return tcx_hook_try_attach(&afresh, config, fd);
}

/* A hook keeps its kind if it can, since only then can it be replaced in one step. It changes only
 * to get ahead of a neighbour. The new one comes before the old one goes, so a kill can leave both,
 * until the next attach. */
static int install_tc(struct programs *programs, const struct link *link,
		      enum lb_direction direction, bool prefers_link)
{
	int fd = programs_load(programs, direction == LB_INGRESS ? HOOK_TC_INGRESS : HOOK_TC_EGRESS,
			       link);
	struct tcx_hook tcx;
	struct tc_hook tc;

	TRY(fd);
	TRY(tcx_hook_inspect(link->ifindex, direction, &tcx));
	TRY(tc_hook_inspect(link->ifindex, direction, &tc));

	int is_on_link = take_link(&programs->attachment->config, &tcx,
				   prefers_link && !tc.ours.program_id, fd);

	TRY(is_on_link);
	if (is_on_link)
		return tcx_hook_detach_all_but_first(link->ifindex, direction)
			       ?: tc_hook_detach(link->ifindex, direction);
	TRY(tc_hook_attach(link->ifindex, direction, fd));
	return tcx_hook_detach(link->ifindex, direction);
}

static int remove_tc(int ifindex, enum lb_direction direction)
{
	TRY(tcx_hook_detach(ifindex, direction));
	return tc_hook_detach(ifindex, direction);
}

/* A zone's members prefer tc filters, which go with their interface and leave no pin behind. */
int hooks_install_egress(struct programs *programs, const struct link *link, enum lb_mode mode)
{
	return install_tc(programs, link, LB_EGRESS,
			  !programs->attachment->is_zoned && mode != LB_MODE_TC);
}

static int attach_ingress(struct programs *programs, const struct link *link, enum lb_mode mode,
			  const struct xdp_hook *xdp)
{
	AUTO_PROGRAM struct program program = {0};

	if (mode == LB_MODE_TC)
		return install_tc(programs, link, LB_INGRESS, false);
	if (takes_libxdp(programs, xdp)) {
		TRY(programs_open(programs, HOOK_XDP, link, &program));
		return xdp_hook_attach_through_libxdp(xdp, mode, &program);
	}

	int fd = programs_load(programs, HOOK_XDP, link);

	TRY(fd);
	return xdp_hook_attach(xdp, mode, fd);
}

static int remove_ingress(int ifindex, const struct ingress *ingress)
{
	return ingress->mode == LB_MODE_TC ? remove_tc(ifindex, LB_INGRESS)
					   : xdp_hook_detach(ifindex, ingress->id);
}

/* Keeps the program with that id, if any. */
static int remove_other_ingress(const struct hooks *hooks, uint32_t kept)
{
	struct ingress list[MOST_INGRESS_PROGRAMS];
	size_t count = hooks_list_ingress(hooks, list);

	for (size_t i = 0; i < count; i++)
		if (list[i].id != kept)
			TRY(remove_ingress(hooks->xdp.ifindex, &list[i]));
	return 0;
}

/* Has the program with that serial stand by, or none if it is 0. The word is in the same place in
 * the control map of every layout. */
static int set_idle(int control_map, uint32_t serial)
{
	const size_t size = offsetof(struct lb_control, idle_serial) + sizeof(serial);
	struct lb_control *control =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, control_map, 0);

	if (control == MAP_FAILED)
		return fail("cannot map %s into memory: %m", map_name(MAP_CONTROL));
	__atomic_store_n(&control->idle_serial, serial, __ATOMIC_SEQ_CST);
	munmap(control, size);
	return 0;
}

/* Where two programs must be attached side by side for a while, one of them stands by and passes
 * everything. If they share their control map, one store makes the other one stand by in its
 * place. */
static int hand_over(struct programs *programs, const struct link *link, enum lb_mode mode,
		     const struct xdp_hook *xdp, const struct ingress *old)
{
	struct maps *maps = &programs->attachment->maps;
	AUTO_CLOSE int outgoing = program_open_map(old->id, map_name(MAP_CONTROL));
	const int incoming = maps->fds[MAP_CONTROL];
	struct lb_config old_config;

	TRY(outgoing);
	TRY(program_read_state(old->id, &old_config, NULL));
	TRY(set_idle(incoming, programs_serial(programs, ingress_hook(mode))));
	TRY(attach_ingress(programs, link, mode, xdp));
	TRY(maps_wait_for_packets(maps));
	if (map_id(incoming) != map_id(outgoing))
		TRY(set_idle(incoming, 0));
	TRY(set_idle(outgoing, old_config.serial));
	TRY(remove_ingress(link->ifindex, old));
	TRY(maps_wait_for_packets(maps));
	return set_idle(outgoing, 0);
}

static int install_ingress(struct programs *programs, const struct link *link, enum lb_mode mode)
{
	struct ingress old;
	struct hooks hooks;

	/* This ends a handover that a killed command began. */
	TRY(hooks_inspect(link->ifindex, &hooks));
	TRY(hooks_find_on_duty(&hooks, &old));
	TRY(remove_other_ingress(&hooks, old.id));
	TRY(set_idle(programs->attachment->maps.fds[MAP_CONTROL], 0));
	TRY(xdp_hook_inspect(link->ifindex, &hooks.xdp));
	if (!old.id ||
	    (old.mode == mode && (mode == LB_MODE_TC || xdp_hook_is_replaceable(&hooks.xdp))))
		return attach_ingress(programs, link, mode, &hooks.xdp);
	if (!programs->attachment->is_zoned)
		return hand_over(programs, link, mode, &hooks.xdp, &old);
	/* A zone's program cannot stand by, since other members run it too. A packet that passes
	 * both hooks in this moment is charged twice, and none is let off. */
	TRY(attach_ingress(programs, link, mode, &hooks.xdp));
	return remove_ingress(link->ifindex, &old);
}

int hooks_install_ingress(struct programs *programs, const struct link *link, enum lb_mode mode)
{
	struct xdp_hook xdp;

	TRY(xdp_hook_inspect(link->ifindex, &xdp));
	/* Native and generic XDP cannot be attached together, so TC covers the change. */
	if (mode != LB_MODE_TC && xdp.count && xdp.mode != mode)
		TRY(install_ingress(programs, link, LB_MODE_TC));
	return install_ingress(programs, link, mode);
}

int hooks_remove(int ifindex)
{
	struct hooks hooks;

	TRY(hooks_inspect(ifindex, &hooks));
	TRY(remove_other_ingress(&hooks, 0));
	TRY(xdp_hook_remove_if_empty(ifindex));
	TRY(remove_tc(ifindex, LB_EGRESS));
	return tc_hook_remove_qdisc(ifindex);
}

static void add_owner(struct xdp_owners *owners, int opened)
{
	AUTO_CLOSE int control = opened;

	if (control >= 0)
		APPEND(owners, map_id(control));
}

void hooks_list_owners(int ifindex, struct xdp_owners *owners)
{
	const char *name = map_name(MAP_CONTROL);
	struct ingress list[MOST_INGRESS_PROGRAMS];
	struct hooks hooks;

	add_owner(owners, pins_open_map(ifindex, name));
	if (hooks_inspect(ifindex, &hooks) < 0)
		return;
	if (hooks_egress_program(&hooks))
		add_owner(owners, program_open_map(hooks_egress_program(&hooks), name));
	for (size_t count = hooks_list_ingress(&hooks, list); count; count--)
		add_owner(owners, program_open_map(list[count - 1].id, name));
}
