#include "advice/adviser.h"

#include "policy/match/match.h"
#include "policy/statement.h"

#include <stdarg.h>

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
