#include "util/error.h"

#include "util/growing.h"
#include "util/text.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#define MESSAGE_SIZE 2048

static char message[MESSAGE_SIZE], cause[MESSAGE_SIZE];

void error_record(const char *format, ...)
{
	char next[MESSAGE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(next, sizeof(next), format, arguments);
	va_end(arguments);
	memcpy(message, next, strlen(next) + 1);
	memcpy(cause, next, strlen(next) + 1);
}

const char *error_message(void)
{
	return message;
}

void error_add_remedy(const char *remedy)
{
	text_append(message, sizeof(message), "; %s", remedy);
}

const char *error_cause(void)
{
	return cause;
}

char *error_save(void)
{
	return allocated(strdup(message));
}

void error_restore(char **saved)
{
	error_record("%s", *saved);
	free(*saved);
}

void say(const char *format, ...)
{
	char line[2 * PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);

	AUTO_FREE char *harmless = text_harmless(line);

	puts(harmless);
}

int flush_output(void)
{
	if (fflush(stdout) != 0)
		return fail("cannot write to standard output: %m");
	return ferror(stdout) ? fail("cannot write to standard output") : 0;
}

static struct GROWING(char) held;
static unsigned int holds;

void complaints_discard(void)
{
	held.count = 0;
}

/* It runs at exit too, for a process that ends during a hold. */
__attribute__((destructor)) static void print_held(void)
{
	if (held.count)
		fwrite(held.items, 1, held.count, stderr);
	complaints_discard();
}

void complaints_hold(void)
{
	holds++;
}

/* A caller may be about to report errno. */
void complaints_release(void)
{
	int error = errno;

	if (--holds == 0)
		print_held();
	errno = error;
}

void complain_verbatim(const char *text)
{
	while (*text)
		APPEND(&held, *text++);
	if (!holds)
		print_held();
}

void complain(const char *format, ...)
{
	char line[2 * MESSAGE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);

	AUTO_FREE char *harmless = text_harmless(line);

	complaints_hold();
	complain_verbatim("lbctl: ");
	complain_verbatim(harmless);
	complain_verbatim("\n");
	complaints_release();
}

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
