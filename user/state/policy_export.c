#include "state/policy_export.h"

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
	SORT(loads, compare_names);
	return 0;
}

int policy_export_read(struct attachment *attachment, bool with_lists,
		       struct policy_export *exported)
{
	AUTO_CHANGE struct change *change = NULL;

	TRY(change_begin(attachment, &change));
	exported->policy = TAKE(change->policy);
	exported->policy->lists.loaded = NULL;
	exported->digest = policy_digest(exported->policy);

	int status = listing_make(exported->policy, &exported->listing);

	prefix_table_free(TAKE(exported->policy->prefixes));
	TRY(status);
	return with_lists ? read_lists(&change->lists, &exported->policy->lists.loads) : 0;
}

void policy_export_free(struct policy_export *exported)
{
	listing_free(&exported->listing);
	policy_free(&exported->policy);
}

void policy_export_print(const struct policy_export *exported, const struct list_lines *lines,
			 const char *remark, FILE *out)
{
	const struct list_loads *loads = &exported->policy->lists.loads;

	fputs(MARK_BEGIN "\n", out);
	if (remark)
		fprintf(out, "# %s\n", remark);
	/* Lists go first, so that no pasted limit ever sees an empty one. */
	for (size_t i = 0; i < lines->count; i++)
		fprintf(out, "%s\n", lines->items[i].text);
	for (size_t i = 0; i < loads->count; i++)
		if (!list_lines_find(lines, loads->items[i].list.name))
			file_lists_print(&loads->items[i], out);
	listing_print(&exported->listing, out);
	fputs(MARK_END "\n", out);
}
