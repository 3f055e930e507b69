#include "state/survey.h"

#include "state/observe.h"
#include "util/error.h"
#include "util/text.h"

#include <string.h>

static void leave_out(struct survey *survey, const char *name)
{
	survey->unreadable++;
	free(survey->failure);
	error_record("%s: %s", name, error_message());
	survey->failure = error_save();
}

int survey_visit(const char *dev, bool count_flows, survey_visitor *visit, void *context,
		 struct survey *survey)
{
	size_t count = 0;

	survey_free(survey);
	TRY(attachment_list(dev, NO_MAPS, &survey->list));
	for (struct attachment *each = survey->list; each; each = each->next)
		count++;
	survey->snapshots = allocate(count, sizeof(*survey->snapshots));
	survey->attachments = allocate(count, sizeof(struct attachment *));
	for (struct attachment *each = survey->list; each; each = each->next) {
		struct snapshot *snapshot = &survey->snapshots[survey->count];
		AUTO_ATTACHMENT struct attachment *opened = NULL;

		if (attachment_reopen(each, &opened) < 0 ||
		    (opened && observe_snapshot(opened, count_flows, snapshot) < 0)) {
			snapshot_clear(snapshot);
			leave_out(survey, each->name);
		} else if (opened) {
			survey->attachments[survey->count++] = each;
			if (visit)
				TRY(visit(opened, snapshot, context));
		}
	}
	if (!survey->count && !survey->unreadable)
		return fail("lbctl is no longer attached to %s", survey->list->name);
	return survey->count ? 0 : survey_check(survey);
}

int survey_take(const char *dev, bool count_flows, struct survey *survey)
{
	return survey_visit(dev, count_flows, NULL, NULL, survey);
}

int survey_check(const struct survey *survey)
{
	return survey->unreadable ? fail("%s", survey->failure) : 0;
}

void survey_print_warning(const struct survey *survey, FILE *out)
{
	AUTO_FREE char *warning = survey->unreadable ? text_harmless(survey->failure) : NULL;

	if (warning)
		fprintf(out, "warning: %s\n", warning);
}

void survey_free(struct survey *survey)
{
	attachment_close(&survey->list);
	for (size_t i = 0; i < survey->count; i++)
		snapshot_clear(&survey->snapshots[i]);
	free(survey->snapshots);
	free(survey->attachments);
	free(survey->failure);
	*survey = (struct survey){0};
}
