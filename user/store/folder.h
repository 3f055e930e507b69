/* Where the state lies on disk. Each interface or zone has a folder under /var/lib/lbctl, by its
 * name. All of this needs root. */
#pragma once

#include "util/growing.h"
#include "util/text.h"

#define STORE_ROOT "/var/lib/lbctl"
#define STORE_LINK "state" /* in each folder, to the files of its state */
#define STORE_FOLDER_MODE 0700

/* The folder of that name in this network namespace. It need not exist. */
struct path store_folder(const char *name);
/* Whether it has a state, be that only unread usage. */
bool store_has(const char *name);
/* The same in the host's own namespace, from any other. */
bool store_has_of_host(const char *name);
struct store_names GROWING(struct phrase);

/* All that have a state in this namespace, in order. */
void store_list(struct store_names *names);

/* Makes the folder if it is not there. Returns the descriptor that holds its lock. */
int store_lock(const char *name);

/* The same without waiting. *lock is left alone if another process has it. */
int store_try_lock(const char *name, int *lock);

/* Fails unless only root can write the folder, and those above it. */
int store_check_folders(const struct path *folder);

/* Removes the folder, with all that is in it. It needs the lock. */
int store_forget(const char *name);
