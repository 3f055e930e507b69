/* Prometheus's text format. */
#pragma once

#include "compile/snapshot.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* `unreadable` counts the interfaces of which no snapshot could be taken. */
void prometheus_print(const struct snapshot *snapshots, size_t count, size_t unreadable, FILE *out);

void prometheus_announce(const char *name, const char *help, FILE *out);
/* Nothing if the value is NULL. */
void prometheus_print_label(const char *separator, const char *name, const char *value, FILE *out);
