/* Environment variables that sudo took away. */
#pragma once

/* This process's value or, under sudo, that of its nearest ancestor that has one and can be read.
 * NULL if there is none. The caller frees it. */
char *environment_before_sudo(const char *name);
