#include "state/hooks/tc_status.h"

#include "state/maps/program.h"
#include "util/error.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

/* Linux 6.1's headers lack these. */
#define ATTACH_NETKIT_PEER 55
#define LINK_TYPE_TCX 11
#define LINK_TYPE_NETKIT 13

static bool is_ours(const struct tc_filter *filter)
{
	return !filter->chain && filter->handle == TC_OUR_HANDLE &&
	       strcmp(filter->program_name, PROGRAM_TC) == 0;
}

int tc_hook_inspect(int ifindex, enum lb_direction direction, struct tc_hook *hook)
{
	AUTO_FILTERS struct tc_filters filters = {0};
	bool preceded = false;

	TRY(tc_list_filters(ifindex, direction, &filters));
	*hook = (struct tc_hook){0};
	for (size_t i = 0; i < filters.count; i++) {
		if (is_ours(&filters.items[i])) {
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
