#include "attach/hooks/tc_hook.h"

#include "state/find/run_dir.h"
#include "state/maps/program.h"
#include "util/error.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <string.h>

/* Returns whether the interface has a clsact qdisc. */
static int find_clsact(int ifindex, struct tc_qdisc *clsact)
{
	TRY(tc_get_clsact(ifindex, clsact));
	return strcmp(clsact->kind, "clsact") == 0;
}

/* An ingress qdisc would take an egress filter without complaint, and run it on ingress. */
int tc_hook_check(int ifindex)
{
	struct tc_qdisc qdisc;

	TRY(find_clsact(ifindex, &qdisc));
	if (strcmp(qdisc.kind, "ingress") == 0)
		return fail("the interface has an ingress qdisc, which has no egress hook; replace "
			    "it with clsact, which takes the same filters");
	return 0;
}

int tc_hook_ensure_qdisc(int ifindex)
{
	struct tc_qdisc qdisc;
	int found = find_clsact(ifindex, &qdisc);

	if (found)
		return MIN(found, 0);
	TRY(tc_hook_check(ifindex));
	TRY(run_dir_note_clsact(ifindex));
	return tc_add_clsact(ifindex);
}

/* Filters of one priority must agree in kind and protocol, and the newest of them runs first. */
static uint16_t first_usable_priority(const struct tc_filters *filters)
{
	uint16_t priority = 1;

	for (size_t i = 0; i < filters->count; i++) {
		const struct tc_filter *filter = &filters->items[i];

		if (!filter->chain && filter->priority == priority &&
		    (strcmp(filter->kind, "bpf") != 0 || filter->protocol != htons(ETH_P_ALL) ||
		     filter->handle == TC_OUR_HANDLE))
			priority++;
	}
	return priority;
}

int tc_hook_attach(int ifindex, enum lb_direction direction, int program_fd)
{
	AUTO_GROWING struct tc_filters filters = {0};
	struct tc_filter filter = {.handle = TC_OUR_HANDLE, .program_name = PROGRAM_TC};
	struct tc_hook hook;

	TRY(tc_hook_ensure_qdisc(ifindex));
	TRY(tc_hook_inspect(ifindex, direction, &hook));
	TRY(tc_list_filters(ifindex, direction, &filters));
	filter.priority =
		hook.ours.program_id ? hook.ours.priority : first_usable_priority(&filters);
	filter.direct_action = true;
	return tc_put_classifier(ifindex, direction, &filter, program_fd);
}

int tc_hook_detach(int ifindex, enum lb_direction direction)
{
	struct tc_hook hook;

	TRY(tc_hook_inspect(ifindex, direction, &hook));
	return hook.ours.program_id ? tc_delete_filter(ifindex, direction, &hook.ours) : 0;
}

int tc_hook_remove_qdisc(int ifindex)
{
	struct tc_qdisc qdisc;
	int found = find_clsact(ifindex, &qdisc);

	if (found <= 0 || !run_dir_made_clsact(ifindex))
		return MIN(found, 0);
	for (enum lb_direction direction = 0; direction < LB_DIRECTIONS; direction++) {
		AUTO_GROWING struct tc_filters filters = {0};

		TRY(tc_list_filters(ifindex, direction, &filters));
		if (filters.count)
			return 0;
	}
	TRY(tc_delete_qdisc(ifindex, &qdisc));
	run_dir_forget_clsact(ifindex);
	return 0;
}
