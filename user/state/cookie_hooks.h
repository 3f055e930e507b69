/* Puts the two programs of bpf/accept.bpf.c on an interface, and takes them off. They are on tcx,
 * which every kernel that can load them has, and without a link, so they need no pin and go with
 * their interface.
 *
 * A hook costs each packet about as much as a limit does, so they are there only while the policy
 * asks for proof. An owner cannot attach programs, so an attachment that has one keeps them. */
#pragma once

#include "compile/members.h"
#include "state/programs.h"

/* Replaces those of an earlier attach. Where none are needed or possible, it only removes them. */
int cookie_hooks_install(struct programs *programs, const struct link *link);
int cookie_hooks_remove(int ifindex);
/* For a change after which the policy asks for proof, or no longer does. */
int cookie_hooks_follow_policy(struct attachment *attachment, const struct members *members);
