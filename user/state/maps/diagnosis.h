/* Why a call into BPF failed: what libbpf and libxdp had to say, and what the kernel lacks. */
#pragma once

#include <stdbool.h>

void library_log_set_up(bool verbose);

/* Why a call into them failed: the kernel's own words if it gave any, or else the error's. */
const char *library_log_reason(int error);

/* Whether the verifier has refused one of lbctl's programs since the last call. */
bool library_log_take_refusal(void);
/* After a refusal: the helper that the verifier did not know, or NULL. */
const char *library_log_missing_helper(void);

/* Distributions add features to old releases, so the kernel's version is never asked ahead. It only
 * explains a failure. */

/* Fails with one sentence if BPF is missing or forbidden here, or the kernel is older than lbctl
 * supports. Otherwise the message of the last failure stays. */
int kernel_check_needs(void);
/* Only whether this process can use BPF at all. */
int kernel_check_bpf(void);

/* As KERNEL_VERSION() gives it. */
unsigned int kernel_running(void);
