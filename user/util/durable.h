/* Writing files so that a kill or a power cut leaves the old contents or the new, whole. */
#pragma once

#include "util/base.h"

#include <sys/types.h>

/* Creates a file that is not there yet, and syncs it. Its folder is still to be synced. */
int durable_create(const char *path, mode_t mode, const void *data, size_t size);
/* Renames, and syncs the folder of `to`. */
int durable_rename(const char *from, const char *to);
/* Both of those, by way of PATH.new. The caller keeps other writers of that path away. */
int durable_replace(const char *path, mode_t mode, const void *data, size_t size);
/* Does nothing if the folder is there. Its parent must be. */
int durable_make_folder(const char *path, mode_t mode);
int durable_sync_folder(const char *path);
