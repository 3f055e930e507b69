#include "live/watch.h"

#include "live/screen.h"
#include "policy/value/units.h"
#include "report/format/human.h"
#include "report/stats/facts.h"
#include "util/error.h"
#include "util/process.h"

#include <strings.h>

#define SHORTEST_INTERVAL (100 * NS_PER_MS)
#define LONGEST_INTERVAL (SECONDS_PER_DAY * NS_PER_SECOND)
#define KEY_POLL (50 * NS_PER_MS)

struct session {
	const struct watch *watch;
	const struct view *view;
	void *context;
	uint64_t date; /* of the last update */
};

int watch_from_args(const struct args *args, struct watch *watch)
{
	*watch = (struct watch){.interval = NS_PER_SECOND, .count = UINT64_MAX};
	watch->json = args->value[OPT_JSON];
	watch->on_screen = args->value[OPT_WATCH] && !watch->json && isatty(STDOUT_FILENO);
	TRY(args_require(args, OPT_INTERVAL, OPT_WATCH));
	TRY(args_require(args, OPT_COUNT, OPT_WATCH));
	TRY(option_time(args, OPT_INTERVAL, SHORTEST_INTERVAL, LONGEST_INTERVAL, &watch->interval));
	TRY(option_count(args, OPT_COUNT, 1, UINT32_MAX, &watch->count));
	return 0;
}

int watch_read_top(const struct args *args, size_t otherwise, size_t *top)
{
	const char *text = args->value[OPT_TOP];
	uint64_t count = otherwise;

	if (text && strcasecmp(text, "all") == 0)
		count = SIZE_MAX;
	else if (text)
		TRY(count_parse("--top", text, 1, UINT32_MAX, &count));
	*top = count;
	return 0;
}

static void draw(const struct session *session)
{
	struct phrase title =
		phrase_of("%s  %s  every %s", session->view->title, human_clock(session->date).text,
			  time_text(session->watch->interval).text);
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *page = allocated(open_memstream(&text, &size));

	session->view->print(session->context, &(struct output){page, NULL, screen_width()});
	fclose(page);
	screen_draw(title.text, text);
}

static int print_record(const struct session *session)
{
	struct phrase date = date_text(session->date - session->date % NS_PER_MS);
	AUTO_JSON json_object *document = session->watch->json ? json_document() : NULL;

	if (document)
		json_add_text(document, "time", date.text);
	else
		printf("time: %s\n", date.text);
	session->view->print(session->context, &(struct output){stdout, document, GRID_ANY_WIDTH});
	if (!document)
		putchar('\n');
	return flush_output();
}

/* 1 at the deadline, or 0 if the watch is to end. */
static int wait_until(const struct session *session, uint64_t deadline)
{
	bool on_screen = session->watch->on_screen;

	while (!stop_requested()) {
		enum screen_event event = on_screen ? screen_poll() : SCREEN_NOTHING;
		uint64_t left = excess_over(deadline, clock_ns(CLOCK_MONOTONIC));

		if (event == SCREEN_QUIT)
			break;
		if (!left)
			return 1;
		if (event == SCREEN_CHANGED)
			draw(session);
		stop_nap(MIN(left, on_screen ? KEY_POLL : NS_PER_SECOND));
	}
	return 0;
}

static int repeat(struct session *session)
{
	const struct watch *watch = session->watch;
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC);

	for (uint64_t shown = 1;; shown++) {
		session->date = clock_ns(CLOCK_REALTIME);
		if (watch->on_screen)
			draw(session);
		else
			TRY(print_record(session));
		if (shown == watch->count)
			return 0;
		deadline = MAX(deadline + (session->view->listens ? 0 : watch->interval),
			       clock_ns(CLOCK_MONOTONIC));

		int due = wait_until(session, deadline);

		if (due <= 0)
			return due;
		TRY(session->view->update(session->context));
		if (stop_requested())
			return 0;
	}
}

int watch_run(const struct watch *watch, const struct view *view, void *context)
{
	struct session session = {.watch = watch, .view = view, .context = context};

	TRY(view->update(context));
	stop_catch_signals();
	if (watch->on_screen)
		TRY(screen_open());

	int status = repeat(&session);

	screen_close();
	return status;
}

void watch_print_once(const struct watch *watch, const struct view *view, void *context)
{
	AUTO_JSON json_object *document = watch->json ? json_document() : NULL;

	view->print(context, &(struct output){stdout, document, GRID_ANY_WIDTH});
}
