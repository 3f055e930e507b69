/* What libbpf and libxdp have to say. */
#pragma once

#include <stdbool.h>

void library_log_set_up(bool verbose);

/* Why a call into them failed: the kernel's own words if it gave any, or else the error's. */
const char *library_log_reason(int error);

/* Whether the verifier has refused one of lbctl's programs since the last call. */
bool library_log_take_refusal(void);
/* After a refusal: the helper that the verifier did not know, or NULL. */
const char *library_log_missing_helper(void);
