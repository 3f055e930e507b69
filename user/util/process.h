/* What a command gets from outside: signals that ask it to stop, and the environment that sudo
 * took away. */
#pragma once

#include "util/base.h"

/* From now on SIGINT, SIGTERM and SIGHUP only ask. */
void stop_catch_signals(void);
bool stop_requested(void);

/* A signal cuts it short. */
void stop_nap(uint64_t nanoseconds);

/* This process's value or, under sudo, that of its nearest ancestor that has one and can be read.
 * NULL if there is none. The caller frees it. */
char *environment_before_sudo(const char *name);
