#include "util/error.h"

#include "util/text.h"

#include <stdarg.h>
#include <string.h>

#define MESSAGE_SIZE 2048

static char message[MESSAGE_SIZE];

void error_record(const char *format, ...)
{
	char next[MESSAGE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(next, sizeof(next), format, arguments);
	va_end(arguments);
	memcpy(message, next, strlen(next) + 1);
}

const char *error_message(void)
{
	return message;
}

void complain(const char *format, ...)
{
	char line[2 * MESSAGE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);

	AUTO_FREE char *harmless = text_harmless(line);

	fprintf(stderr, "lbctl: %s\n", harmless);
}
