/* /run/lbctl: the locks, and what must be remembered about an interface outside its maps. Only
 * root can create anything there, or open the directory itself. */
#pragma once

#include "lb_state.h"
#include "util/text.h"

#define RUN_DIR "/run/lbctl"
#define PINS RUN_DIR "/pins"
#define SAVE_REQUESTS "/run/lbctl-save" /* see save_request.h */
#define SHARED_BPFFS "/sys/fs/bpf"
#define SHARED_PINS SHARED_BPFFS "/lbctl" /* see pins.h */

/* Names an interface of this namespace in a way that a rename does not change. */
int run_dir_key(int ifindex, struct phrase *key);

/* Lets go of any of the locks below. Warnings wait until then, since a reader of standard error who
 * stops reading would otherwise hold up everyone who needs the lock. */
void run_dir_unlock(int *lock);
#define AUTO_UNLOCK CLEANUP(run_dir_unlock)

/* One attach or detach runs at a time on a host, in its turn:
 *
 *	while (run_dir_take_turn(&turn))
 *		turn.status = work();
 *
 * An owner can hold a policy's lock for as long as they like, so nobody waits for one in a turn. If
 * the work fails because it found one taken, the turn ends, and the work runs again in a new turn
 * once that lock is free. A policy's lock that is taken in a turn stays taken until its end, and
 * can be taken any number of times. Start with {0}. */
struct turn {
	int status;
	int lock;
	uint64_t deadline;
};

bool run_dir_take_turn(struct turn *turn);
/* In a turn: removes the directory once no attachment has anything in it. */
void run_dir_tidy(void);

/* One writer of an interface's policy at a time. Returns the descriptor that holds the lock. */
int run_dir_lock_policy(int ifindex);
/* The same without waiting. *lock is -1 if another writer has it. */
int run_dir_try_policy_lock(int ifindex, int *lock);
int run_dir_share_policy_lock(int ifindex, const struct lb_config *config);

/* Whether attach made the interface's clsact qdisc, so that detach may remove it. */
int run_dir_note_clsact(int ifindex);
bool run_dir_made_clsact(int ifindex);
void run_dir_forget_clsact(int ifindex);
/* Of a namespace that has ended. */
void run_dir_forget_every_clsact(uint64_t cookie);

void run_dir_forget(const char *key);

/* Gives a file to the owner and the group of an attachment, and to nobody else. */
int run_dir_hand_over(const char *path, const struct lb_config *config);
bool run_dir_is_handed_over(const char *path, const struct lb_config *config);
/* The same for a FIFO, which it makes. */
int run_dir_share_fifo(const char *path, const struct lb_config *config);

/* Whether it is a real directory that only root can change. */
bool directory_is_roots(const char *path);

bool directory_is_bpffs(const char *path);

/* Whether a program may hang on a pin in SHARED_BPFFS. lbctl does not mount that one: the mount
 * could end with a container, and the limiter would stop with it. */
bool shared_bpffs_lasts(void);

/* Removes a directory and all that is in it, without following links. */
void directory_remove(const char *path);

/* How long this process waits for a lock from now on, in place of a minute. */
void run_dir_set_patience(unsigned seconds);
