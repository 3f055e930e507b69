#include "state/hooks/hook_status.h"

#include "util/error.h"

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
