/* BPF links, each of which keeps a program on a hook for as long as something holds the link. */
#pragma once

#include <linux/bpf.h>

/* Calls `visit` for every link in the kernel, until it fails. Needs root. */
int program_link_visit_all(int (*visit)(const struct bpf_link_info *link, void *context),
			   void *context);

/* All zero if it cannot be read. */
struct bpf_link_info program_link_pinned_at(const char *path);
struct bpf_link_info program_link_of(int fd);
