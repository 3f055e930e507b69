/* The capture of one surge, in the folder of `events --write`. A file holds only so many packets,
 * and the folder only so many files, so no flood can fill the disk. */
#pragma once

#include "report/samples/drop.h"
#include "report/samples/kinds.h"
#include "state/find/attachment.h"

/* Start with {0}. */
struct surge_file {
	struct drop_file capture;
	char *path; /* NULL while there is none */
	size_t packets;
};

/* Makes the folder if it is missing, and refuses one that cannot be written. */
int surge_file_check_folder(const char *folder);

int surge_file_open(struct surge_file *file, const char *folder,
		    const struct attachment *attachment);
/* It leaves out the packets of open connections, since those hold users' private data. */
int surge_file_add(struct surge_file *file, const struct top_samples *samples);
void surge_file_close(struct surge_file *file);
