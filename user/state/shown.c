#include "state/shown.h"

#include "policy/check/difference.h"
#include "policy/file/file_marks.h"
#include "state/change.h"
#include "util/error.h"

#include <string.h>

static int compare_names(const void *one, const void *other)
{
	return strcmp(((const struct list_load *)one)->list.name,
		      ((const struct list_load *)other)->list.name);
}

static int read_lists(struct lists *lists, struct list_loads *loads)
{
	for (size_t slot = 0; slot < LB_LISTS; slot++) {
		if (!*lists->stored.slots[slot].name)
			continue;
		APPEND(loads, (struct list_load){0});
		TRY(lists_read(lists, slot, &loads->items[loads->count - 1]));
	}
	if (loads->count)
		qsort(loads->items, loads->count, sizeof(*loads->items), compare_names);
	return 0;
}

int shown_read(struct attachment *attachment, bool with_lists, struct shown *shown)
{
	AUTO_CHANGE struct change *change = NULL;

	TRY(change_begin(attachment, &change));
	shown->policy = TAKE(change->policy);
	shown->policy->lists.loaded = NULL;
	shown->digest = policy_digest(shown->policy);

	int status = listing_make(shown->policy, &shown->listing);

	prefix_table_free(TAKE(shown->policy->prefixes));
	TRY(status);
	return with_lists ? read_lists(&change->lists, &shown->policy->lists.loads) : 0;
}

void shown_free(struct shown *shown)
{
	listing_free(&shown->listing);
	policy_free(&shown->policy);
}

void shown_print(const struct shown *shown, const struct list_lines *lines, const char *remark,
		 FILE *out)
{
	const struct list_loads *loads = &shown->policy->lists.loads;

	fputs(MARK_BEGIN "\n", out);
	if (remark)
		fprintf(out, "# %s\n", remark);
	/* Lists go first, so that no pasted limit ever sees an empty one. */
	for (size_t i = 0; i < lines->count; i++)
		fprintf(out, "%s\n", lines->items[i].text);
	for (size_t i = 0; i < loads->count; i++)
		if (!list_lines_find(lines, loads->items[i].list.name))
			file_lists_print(&loads->items[i], out);
	listing_print(&shown->listing, out);
	fputs(MARK_END "\n", out);
}
