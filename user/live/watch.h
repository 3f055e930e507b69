/* --watch: a live view on a terminal, and anywhere else one record an interval. */
#pragma once

#include "report/format/sheet.h"
#include "util/args.h"

#define OPTIONS_WATCH (OPTION(WATCH) | OPTION(INTERVAL) | OPTION(COUNT))

struct watch {
	uint64_t interval;
	uint64_t count; /* of intervals */
	bool json;
	bool on_screen;
};

struct view {
	const char *title;
	int (*update)(void *context);
	void (*print)(void *context, const struct output *output);
	bool listens; /* update() samples for a whole interval, so no pause is needed */
};

/* Call it without --watch too, so that it refuses the options that need it. */
int watch_from_args(const struct args *args, struct watch *watch);

/* --top N or --top all, which gives SIZE_MAX. */
int watch_read_top(const struct args *args, size_t otherwise, size_t *top);

/* Until the count is reached, a signal comes or the user quits. */
int watch_run(const struct watch *watch, const struct view *view, void *context);

/* Without --watch: prints the view as it is, in the format that was asked for. */
void watch_print_once(const struct watch *watch, const struct view *view, void *context);
