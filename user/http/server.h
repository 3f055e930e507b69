/* The metrics server: one page over HTTP. */
#pragma once

#include "util/base.h"

/* A failure becomes a 503 with its message. */
typedef int page_writer(const void *context, FILE *out);

/* `address` is PORT, :PORT, HOST:PORT or [IPv6]:PORT. Runs until SIGINT or SIGTERM. */
int server_run(const char *address, page_writer *write, const void *context);
