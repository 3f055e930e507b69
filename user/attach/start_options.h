/* The options of a start. One that the last start was given, and this one is not, goes back to its
 * default. One that root set by hand stays, as all of the state does. A file beside the state says
 * which were given, since an owner could change that in a map, and so stay the owner. */
#pragma once

#include "attach/plan.h"

/* Takes the last start's options out of a predecessor that is not attached. With `all`, it also
 * takes out the mode and the size of the table. */
void start_options_forget(const char *name, bool all, const struct attach_request *request,
			  struct carry *carry);
void start_options_forget_owners(const char *name, struct carry *carry);
void start_options_keep_only_owners(struct attach_request *request);

/* The options of the request, as bits. `adds` is for a start after which earlier ones still hold.
 */
uint32_t start_options_given(const char *name, const struct attach_request *request, bool adds);
bool start_options_are_noted(const char *name, uint32_t given);
int start_options_note(const char *name, uint32_t given);

/* The units of earlier releases noted nothing. So once a plan has upgraded what one of them may
 * have started, the owner and the group count as given by it. */
void start_options_note_upgrade(const struct plan *plan);
