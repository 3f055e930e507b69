/* Puts the two programs of bpf/accept.bpf.c on an interface, and takes them off. They are on tcx,
 * which every kernel that can load them has, and without a link, so they need no pin and go with
 * their interface. */
#pragma once

#include "attach/hooks/programs.h"

/* Replaces those of an earlier attach. Where there can be no cookies, it only removes them. */
int cookie_hooks_install(struct programs *programs, const struct link *link);
int cookie_hooks_remove(int ifindex);
