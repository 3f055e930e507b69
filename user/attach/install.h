/* attach and detach. Each can be killed at any step, and the next one finishes or undoes it. */
#pragma once

#include "attach/plan.h"

int install_attach(struct attach_request *request, struct attach_result *result);
int install_detach(const char *dev);

/* Fails as install_detach() would if there is nothing of that name to detach. */
int install_check_attached(const char *dev);
/* Forgets every deleted interface that was attached on its own, and returns how many. */
int install_detach_gone(void);

/* The interfaces outside zones that have an lbctl of any version on them, for the
 * caller to free. */
int install_list(struct link **links, size_t *count);

/* The steps that zone.h shares. install_lock() returns the descriptor that holds the lock, and
 * install_tidy_after() returns `status`. */
int install_lock(const char *command);
int install_tidy_after(int status);
/* Takes *policy, and does nothing if that is NULL. */
int install_replace_policy(struct attachment *attachment, struct policy **policy);
int install_shaping(struct attachment *next);
