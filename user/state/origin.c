#include "state/origin.h"

#include "util/error.h"

int origin_find(struct attachment *attachment, struct lb_origin **origin)
{
	volatile struct lb_control *control;
	struct lb_policy *buffers;

	TRY(MAPS_MAP(&attachment->maps, MAP_CONTROL, &control));
	TRY(MAPS_MAP(&attachment->maps, MAP_POLICY, &buffers));
	*origin = &buffers[control->generation & 1].catalog.origin;
	return 0;
}

void origin_warn(const struct lb_origin *origin, struct snapshot *snapshot)
{
	static const struct {
		uint32_t trouble;
		const char *what, *remedy;
	} warnings[] = {
		{LB_TROUBLE_FILE,
		 "the last start could not use the policy file, so the last good policy holds",
		 "mend the file, and reload the unit"},
		{LB_TROUBLE_LIST,
		 "the file of a list could not be used, so the last good list holds",
		 "mend the file, and reload the unit"},
		{LB_TROUBLE_OPTIONS,
		 "the last start could not use its options, so the limits hold with others",
		 "mend LBCTL_OPTIONS, and restart the unit"},
		{LB_TROUBLE_DAMAGE, "a part of the stored state was damaged, and is set aside",
		 "put back what is missing, and run `sudo lbctl save`"},
		{LB_TROUBLE_UNSTORED,
		 "the state could not be stored, so a reboot would lose what is new",
		 "mend the disk, and run `sudo lbctl save --state`"},
	};

	for (size_t i = 0; i < COUNT_OF(warnings); i++)
		if (origin->troubles & warnings[i].trouble)
			snapshot_warn(snapshot, "%s; see `journalctl -t lbctl`, %s",
				      warnings[i].what, warnings[i].remedy);
}
