/* `attach --saved`, which the units run. It takes the saved file if that was edited, and otherwise
 * the stored policy. If the file or the options fail, it falls back on the last good ones, so that
 * it never ends with less protection than the last start had. */
#pragma once

#include "attach/install.h"

struct start_order {
	const struct attach_request *request; /* of one attachment */
	const char *bad_options;	      /* why that lacks some of its options, or NULL */
	/* Sees the file's policy if that is to be used, and may add to it. */
	int (*vet)(const struct start_order *order, struct policy *policy);
	void *context;
};

/* As install_attach(), and sees to it that the state is on disk. It succeeds if limits hold, and
 * leaves what went wrong on standard error and in the attachment's troubles. */
int start_attach(const struct start_order *order, struct plans *plans);
