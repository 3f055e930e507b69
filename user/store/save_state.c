/* Stores the state of a live attachment. */
#include "state/find/run_dir.h"
#include "state/maps/usage.h"
#include "state/observe.h"
#include "state/save_request.h"
#include "store/save.h"

/* Takes both locks. To avoid a deadlock, it never waits for one while it holds the other. */
static int lock_policy_and_folder(const struct attachment *attachment, int *policy, int *folder)
{
	for (;;) {
		if (!attachment->device_gone)
			TRY(*policy = run_dir_lock_policy(attachment->ifindex));
		TRY(store_try_lock(attachment->name, folder));
		if (*folder >= 0)
			return 0;
		run_dir_unlock(policy);
		TRY(*folder = store_lock(attachment->name));
		close_descriptor(folder);
	}
}

/* The state is read under the folder's lock, so an earlier one never takes the place of a later. */
static int save(struct attachment *attachment)
{
	const struct state_source source = state_source_of(attachment);
	AUTO_STATE struct state state = {0};
	AUTO_UNLOCK int policy_lock = -1;
	AUTO_CLOSE int lock = -1;
	struct lb_disk_status *disk_status;

	/* What a large policy file took would otherwise add to what the state takes. */
	allocate_give_back();
	TRY(store_follow_rename(attachment));
	TRY(lock_policy_and_folder(attachment, &policy_lock, &lock));
	if (!attachment->device_gone &&
	    !attachment_may_remain(attachment->ifindex, attachment->xdp_id))
		return fail("lbctl is no longer attached to %s", attachment->name);
	/* Whoever closes a reading after this knows that it has to be stored. */
	TRY(disk_status_find(attachment, &disk_status));
	disk_status->is_stored = true;
	TRY(state_read(&source, &policy_lock, &state));
	if (*state.damage)
		return fail("the state of %s was not saved: %s", attachment->name, state.damage);
	TRY(store_write(attachment->name, &state, ALL_PARTS));
	TRY(usage_note_stored(&attachment->maps, state.usage.serial));
	return save_request_allow(attachment);
}

/* The trouble is noted without the lock, which may be what failed. If a change of policy undoes
 * that, the next save notes it again. */
int store_save(struct attachment *attachment)
{
	int status = save(attachment);
	struct lb_disk_status *disk_status;

	TRY(disk_status_find(attachment, &disk_status));
	if (status == 0)
		__atomic_and_fetch(&disk_status->troubles, ~LB_TROUBLE_UNSTORED, __ATOMIC_RELAXED);
	else if (disk_status->is_stored)
		__atomic_or_fetch(&disk_status->troubles, LB_TROUBLE_UNSTORED, __ATOMIC_RELAXED);
	return status;
}
