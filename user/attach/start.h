/* `attach --saved`, which the units run. It weighs the saved file against the predecessor, and
 * falls back step by step, so that it never ends with less protection than the last start had. */
#pragma once

#include "attach/install.h"
#include "store/saved.h"

/* As install_attach(), for one attachment, and then stores its state. It succeeds if limits hold,
 * and leaves what went wrong on standard error and in the attachment's troubles. `bad_options`
 * says why the request lacks some of its options, or is NULL. */
int start_attach(const struct attach_request *request, const char *bad_options, struct saved *saved,
		 struct plans *plans);
