#include "fleet/notice.h"

#include "util/error.h"

#include <stdarg.h>
#include <string.h>

void notice_raise(struct notice *notice, const char *format, ...)
{
	struct notice next;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(next.text, sizeof(next.text), format, arguments);
	va_end(arguments);
	if (strcmp(next.text, notice->text) != 0)
		complain("%s", next.text);
	*notice = next;
}

bool notice_clear(struct notice *notice)
{
	bool raised = *notice->text;

	*notice->text = '\0';
	return raised;
}
