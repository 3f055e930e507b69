/* A function that can fail returns 0, or one of these after it has recorded a message. The layer
 * that knows the remedy words it. A caller may put what it was doing in front, but never looks
 * into the text. */
#pragma once

#include <stdbool.h>

enum error {
	ERROR_FAILED = -1, /* exit status 1 */
	ERROR_INPUT = -2,  /* exit status 2 */
};

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

/* The format may use %m, and error_message() may be an argument. */
PRINTF_LIKE void error_record(const char *format, ...);
const char *error_message(void);

#define fail(...) (error_record(__VA_ARGS__), ERROR_FAILED)
#define refuse(...) (error_record(__VA_ARGS__), ERROR_INPUT)

/* For a failure whose remedy depends on who asks. It follows the message after a semicolon, and is
 * not part of error_cause(), on which a caller with a better remedy builds. */
void error_add_remedy(const char *remedy);
const char *error_cause(void);

static inline int error_with_remedy(int status, const char *remedy)
{
	error_add_remedy(remedy);
	return status;
}

/* A copy of the message, for the caller to free. With AUTO_RESTORE_ERROR, it is the message again
 * at the end of the block, whatever has failed meanwhile. */
char *error_save(void);
void error_restore(char **saved);
#define AUTO_RESTORE_ERROR __attribute__((cleanup(error_restore), unused))

/* One line on standard output, with control characters made harmless. */
PRINTF_LIKE void say(const char *format, ...);
/* Fails if anything that was printed could not be written. */
int flush_output(void);

/* One line on standard error, after "lbctl: ", with control characters made harmless. */
PRINTF_LIKE void complain(const char *format, ...);
/* A library's text, as it is. */
void complain_verbatim(const char *text);

/* Complaints wait in memory from a hold until its release. Holds may nest. */
void complaints_hold(void);
void complaints_release(void);
/* Before a release: forgets all that waits. */
void complaints_discard(void);

/* A lasting condition, which is logged when it begins or changes, and not every second. */
struct notice {
	char text[1024]; /* empty while all is well */
};

__attribute__((format(printf, 2, 3))) void notice_raise(struct notice *notice, const char *format,
							...);

/* Whether it had been raised. */
bool notice_clear(struct notice *notice);

/* Returns from the calling function if the call fails. */
#define TRY(call)                           \
	do {                                \
		int try_status_ = (call);   \
		if (try_status_ < 0)        \
			return try_status_; \
	} while (0)
