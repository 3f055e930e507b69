#include "attach/left_usage.h"

#include "attach/keep.h"
#include "attach/target.h"
#include "state/find/pins.h"
#include "state/find/run_dir.h"

#include <string.h>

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
