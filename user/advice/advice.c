#include "advice/advice.h"

#include "policy/edit.h"
#include "policy/match/match.h"
#include "policy/statement.h"

#include <stdarg.h>
#include <string.h>

void advise(struct adviser *adviser, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	APPEND(adviser->advice, allocated(vasprintf(&text, format, arguments) < 0 ? NULL : text));
	va_end(arguments);
}

void advise_instead(struct adviser *adviser, const struct limit *limit, const char *fault,
		    struct limit meant)
{
	struct statement line;

	if (limit_has_canonical_name(limit))
		*meant.name = '\0';
	limit_format(&meant, line.text);
	advise(adviser, "limit '%s' %s; you may mean: %s", limit->name, fault, line.text);
}

enum lb_field local_end(const struct limit *limit)
{
	return match_hook(&limit->match) == LB_EGRESS ? LB_FIELD_SRC : LB_FIELD_DST;
}

static void adviser_free(struct adviser *adviser)
{
	free(adviser->own.items);
}

int advice_gather(const struct policy *policy, const char *dev, struct advice *advice)
{
	CLEANUP(adviser_free) struct adviser adviser = {.policy = policy, .advice = advice};

	own_addresses_read(dev, &adviser.own, &adviser.place);
	for (size_t i = 0; i < policy->limit_count; i++) {
		const struct limit *limit = &policy->limits[i];

		if (limit_has_lapsed(limit, clock_ns(CLOCK_REALTIME)))
			continue;
		check_line(&adviser, limit);
		check_key(&adviser, limit);
		check_shadows(&adviser, limit);
		TRY(check_allows(&adviser, limit));
	}
	return 0;
}

static bool advice_has(const struct advice *advice, const char *warning)
{
	for (size_t i = 0; i < advice->count; i++)
		if (strcmp(advice->items[i], warning) == 0)
			return true;
	return false;
}

void advice_print_new(const struct advice *advice, const struct advice *known)
{
	for (size_t i = 0; i < advice->count; i++)
		if (!advice_has(known, advice->items[i]))
			complain("warning: %s", advice->items[i]);
}

void advice_free(struct advice *advice)
{
	for (size_t i = 0; i < advice->count; i++)
		free(advice->items[i]);
	free(advice->items);
}

int advice_give(const struct policy *policy, const char *dev)
{
	AUTO_ADVICE struct advice advice = {0};

	TRY(advice_gather(policy, dev, &advice));
	advice_print_new(&advice, &(struct advice){0});
	return 0;
}
