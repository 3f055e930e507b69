/* Loads the embedded BPF programs, and looks into loaded ones. All of it needs root. */
#pragma once

#include "state/maps/maps.h"

#include <linux/bpf.h>

#define PROGRAM_XDP "lbctl_xdp"
#define PROGRAM_TC "lbctl_tc"
#define PROGRAM_DETOUR "lbctl_detour"
#define PROGRAM_ACCEPT "lbctl_accept"
#define PROGRAM_LEARN "lbctl_learn"

struct bpf_object;
struct lbctl_bpf;

struct program {
	struct lbctl_bpf *skeleton;
	struct bpf_object *object;
	const char *name;
};

/* Prepares one program on these maps. libxdp wants it at this stage, not loaded. */
int program_open(const char *name, const struct lb_config *config, const struct maps *maps,
		 struct program *program);
/* For a TC program on a device of which device_has_leftover_header(), before it is loaded. */
void program_expect_leftover_header(struct program *program);
/* Returns its descriptor, which stays the program's own. */
int program_load(struct program *program);
/* Fails, with advice, if a load that ended in this negative errno was refused by the verifier. */
int program_check_verified(const struct program *program, int error);
void program_close(struct program *program);
#define AUTO_PROGRAM CLEANUP(program_close)

/* Loads the two programs of bpf/accept.bpf.c, and gives their descriptors by direction, for the
 * caller to close. Returns whether this kernel can run them, or a failure. */
int program_load_for_cookies(const struct maps *maps, bool has_ethernet, int fds[LB_DIRECTIONS]);

/* A hash of the datapath's source. Builds that have the same one can share all their maps. */
uint64_t program_build(void);

/* Both return 1, 0, or a failure. */
int program_is_of_this_build(uint32_t id);
int program_is_named(uint32_t id, const char *name);

/* Opens what a loaded limiter runs on; `maps` may be NULL. Of another layout's config, only the
 * magic and the version mean anything. */
int program_read_state(uint32_t id, struct lb_config *config, struct maps *maps);

/* Returns the descriptor of its map of that name. */
int program_open_map(uint32_t id, const char *name);

bool program_uses_map(uint32_t id, uint32_t map);

/* BPF links, each of which keeps a program on a hook for as long as something holds the link. */

/* Calls `visit` for every link in the kernel, until it fails. Needs root. */
int program_link_visit_all(int (*visit)(const struct bpf_link_info *link, void *context),
			   void *context);

/* All zero if it cannot be read. */
struct bpf_link_info program_link_pinned_at(const char *path);
struct bpf_link_info program_link_of(int fd);
