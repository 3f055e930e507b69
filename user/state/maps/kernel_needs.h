/* What lbctl needs of the kernel. Distributions add features to old releases, so none of this is
 * asked ahead: it explains a failure. */
#pragma once

/* Fails with one sentence if BPF is missing or forbidden here, or the kernel is older than lbctl
 * supports. Otherwise the message of the last failure stays. */
int kernel_check_needs(void);
/* Only whether this process can use BPF at all. */
int kernel_check_bpf(void);

/* As KERNEL_VERSION() gives it. */
unsigned int kernel_running(void);
