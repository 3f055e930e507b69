#include "attach/keep.h"

#include "attach/target.h"
#include "netlink/link.h"
#include "state/find/pins.h"
#include "state/find/run_dir.h"
#include "store/store.h"
#include "util/base.h"

#include <string.h>

/* A book without unread usage is kept too if it has a serial, so that the next reading does not get
 * the same one. */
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

/* If that cannot be found out, the name counts as attached, since an attachment has newer figures
 * than the disk. */
static bool is_attached(const char *name)
{
	AUTO_GROWING struct indexes gone = {0};
	struct target target;

	if (target_find(name, &target) < 0 || pins_list_gone(name, &gone) < 0 || gone.count)
		return true;
	if (index_is_of_zone(target.index))
		return strcmp(target.name, name) == 0;
	return target.index && target_is_attached_alone(target.index) != 0;
}

bool left_usage_exists(const char *name)
{
	AUTO_USAGE_BOOK struct usage_book book = {0};

	if (geteuid() != 0 || !store_has(name) || is_attached(name))
		return false;
	if (store_read_usage(name, &book) < 0)
		complain("warning: %s", error_message());
	if (!usage_book_has_unread(&book))
		return false;
	keep_follow_renames();
	return store_has(name);
}

void left_usage_list(struct store_names *names)
{
	AUTO_GROWING struct store_names stored = {0};

	store_list(&stored);
	for (size_t i = 0; i < stored.count; i++)
		if (left_usage_exists(stored.items[i].text))
			APPEND(names, stored.items[i]);
}

/* `printed` is the reading to note as printed, or NULL to close the next. */
static int update(const char *name, const struct usage_book *printed, struct usage_book *book,
		  bool *was_closed)
{
	if (is_attached(name) || !store_has(name))
		return fail("%s was attached meanwhile; run this again", name);

	AUTO_CLOSE int lock = store_lock(name);

	TRY(lock);
	TRY(store_read_usage(name, book));
	*was_closed = usage_book_awaits_printing(book);
	if (printed)
		book->is_printed |= book->serial == printed->serial;
	else if (!*was_closed)
		usage_book_close(book, clock_ns(CLOCK_REALTIME));
	return store_write(name, &(struct state){.usage = *book}, PART_BIT(USAGE));
}

/* An attach that had read the state a moment before would count the same bytes again. */
static int update_in_turn(const char *name, const struct usage_book *printed,
			  struct usage_book *book, bool *was_closed)
{
	struct turn turn = {0};

	while (run_dir_take_turn(&turn)) {
		turn.status = update(name, printed, book, was_closed);
		run_dir_tidy();
	}
	return turn.status;
}

int left_usage_close_reading(const char *name, struct usage_book *book, bool *was_closed)
{
	return update_in_turn(name, NULL, book, was_closed);
}

int left_usage_note_printed(const char *name, const struct usage_book *book)
{
	AUTO_USAGE_BOOK struct usage_book now = {0};
	bool was_closed;

	return update_in_turn(name, book, &now, &was_closed);
}
