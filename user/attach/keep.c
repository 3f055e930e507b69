#include "attach/keep.h"

#include "attach/target.h"
#include "netlink/link.h"
#include "state/find/pins.h"
#include "state/find/run_dir.h"
#include "store/store.h"
#include "util/base.h"

/* The last serial is worth keeping too, so that the next reading does not have it again. */
static bool is_worth_keeping(const struct usage_book *book)
{
	return book->serial || usage_book_has_unread(book);
}

static int write_usage(const char *name, const struct usage_book *book, int *lock)
{
	if (!is_worth_keeping(book) && access(store_folder(name).text, F_OK) < 0)
		return 0;
	if (*lock < 0)
		TRY(*lock = store_lock(name));
	if (is_worth_keeping(book))
		return store_write(name, &(struct state){.usage = *book}, ALL_PARTS);
	TRY(store_forget(name));
	close_descriptor(lock);
	return 0;
}

static int write_kept(struct keeping *keeping, unsigned int parts)
{
	const char *name = keeping->from->source.attachment->name;

	return keeping->what.is_whole ? store_write(name, &keeping->state, parts)
				      : write_usage(name, &keeping->state.usage, &keeping->lock);
}

static int open_source(int index, bool is_gone, struct old_attachment **from)
{
	struct lb_about about = {0};
	struct link link;

	if (is_gone)
		return old_attachment_open_gone(index, from);
	if (index_is_of_zone(index)) {
		TRY(pins_read_about(index, &about));
		return old_attachment_open(index, about.name, true, from);
	}
	TRY(link_get(index, &link));
	TRY(old_attachment_open(index, link.name, true, from));
	/* It runs the programs of a zone whose pins are lost. */
	if (*from && maps_are_of_zone(&(*from)->source.attachment->maps))
		old_attachment_close(from);
	return 0;
}

static int begin(int index, bool is_gone, struct keeping *keeping)
{
	AUTO_UNLOCK int policy_lock = -1;

	TRY(open_source(index, is_gone, &keeping->from));
	if (!keeping->from)
		return 0;

	const struct state_source *source = &keeping->from->source;

	TRY(store_follow_rename(source->attachment));
	if (!keeping->what.is_whole) {
		TRY(state_read_usage(source, &keeping->state));
		return write_kept(keeping, ALL_PARTS);
	}
	if (!is_gone)
		TRY(policy_lock = run_dir_lock_policy(index));
	TRY(keeping->lock = store_lock(source->attachment->name));
	TRY(state_read(source, &policy_lock, &keeping->state));
	/* The name may go to an interface whose packets this one's owner must not see. */
	if (is_gone)
		keeping->state.options.owner = keeping->state.options.group = LB_NOBODY;
	return *keeping->state.damage ? fail("%s", keeping->state.damage)
				      : write_kept(keeping, ALL_PARTS);
}

static int give_up_or_fail(struct keeping *keeping)
{
	const char *what = keeping->what.is_whole ? "state" : "unread usage";

	old_attachment_close(&keeping->from);
	if (!keeping->what.is_forced)
		return fail("cannot keep the %s: %s; `detach --force` goes on without it", what,
			    error_message());
	complain("warning: the %s is not kept: %s", what, error_cause());
	return 0;
}

int keep_begin(int index, bool is_gone, struct keeping *keeping)
{
	return begin(index, is_gone, keeping) < 0 ? give_up_or_fail(keeping) : 0;
}

/* Only what packets change is read and written again. */
static int finish(struct keeping *keeping)
{
	const struct state_source *source = &keeping->from->source;

	if (keeping->what.is_whole || keeping->state.usage.labels.count)
		TRY(maps_wait_for_packets(&source->attachment->maps));
	TRY(state_read_usage(source, &keeping->state));
	if (keeping->what.is_whole) {
		TRY(state_read_counters(source, &keeping->state));
		TRY(state_read_levels(source->attachment, kernel_clock_ns(), &keeping->state));
	}
	return write_kept(keeping, PART_BIT(USAGE) | PART_BIT(COUNTERS) | PART_BIT(LEVELS));
}

int keep_finish(struct keeping *keeping)
{
	return keeping->from && finish(keeping) < 0 ? give_up_or_fail(keeping) : 0;
}

void keeping_close(struct keeping *keeping)
{
	old_attachment_close(&keeping->from);
	state_free(&keeping->state);
	close_descriptor(&keeping->lock);
}

int keep_only_usage(const char *name)
{
	AUTO_CLOSE int lock = store_lock(name);
	AUTO_STATE struct state state = {0};

	TRY(lock);
	store_load(name, &state);
	return write_usage(name, &state.usage, &lock);
}

void keep_follow_renames(void)
{
	AUTO_GROWING struct targets targets = {0};

	(void)target_list(&targets);
	for (size_t i = 0; i < targets.count; i++) {
		AUTO_ATTACHMENT struct attachment *attachment = NULL;

		if (attachment_open_index(targets.items[i].index, &attachment) == 0 && attachment &&
		    store_follow_rename(attachment) < 0)
			complain("warning: %s", error_message());
	}
}
