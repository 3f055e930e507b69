/* What `lbctl save` writes: the policy to its file, and the state to the store. */
#pragma once

#include "store/saved.h"

struct save_outcome {
	struct path file;
	bool is_written;    /* false if the file had this policy already */
	struct path former; /* where the file that was there is kept; empty if there was no need */
};

/* `makes_folder` gives this namespace a folder of its own, if it is not the host's. */
int save_policy(struct attachment *attachment, bool makes_folder, struct save_outcome *outcome);

/* Locks, reads and writes. It refuses to put a damaged state in the place of a sound one. */
int store_save(struct attachment *attachment);
