#include "state/maps/program.h"

#include "state/maps/diagnosis.h"
#include "util/base.h"
#include "util/error.h"

#include <accept.skel.h>
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <lbctl.skel.h>
#include <tracking.skel.h>

#define CONFIG_MAP ".rodata.config"
#define MOST_MAPS 64

/* One tick, and another in case that one is late. */
static uint64_t clock_lag(void)
{
	struct timespec tick;

	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	return 2 * (uint64_t)tick.tv_nsec;
}

uint64_t program_build(void)
{
	return LBCTL_BUILD;
}

static bool kernel_offers_conntrack(void)
{
	return access("/sys/module/nf_conntrack", F_OK) == 0 &&
	       access("/sys/kernel/btf/vmlinux", F_OK) == 0;
}

/* The two objects have the same maps and programs, so one skeleton fits both. */
static struct lbctl_bpf *open_datapath(bool with_conntrack)
{
	struct lbctl_bpf *skeleton = allocate(1, sizeof(*skeleton));
	int error = lbctl_bpf__create_skeleton(skeleton);

	if (!error && with_conntrack)
		skeleton->skeleton->data =
			(void *)tracking_bpf__elf_bytes(&skeleton->skeleton->data_sz);
	error = error ?: bpf_object__open_skeleton(skeleton->skeleton, NULL);
	if (!error)
		return skeleton;
	lbctl_bpf__destroy(skeleton);
	errno = -error;
	return NULL;
}

int program_open(const char *name, const struct lb_config *config, const struct maps *maps,
		 struct program *program)
{
	struct bpf_program *each;

	program->skeleton =
		open_datapath(config->direction == LB_INGRESS &&
			      strcmp(name, PROGRAM_DETOUR) != 0 && kernel_offers_conntrack());
	if (!program->skeleton)
		return fail("cannot open the embedded BPF object: %m");
	program->object = program->skeleton->obj;
	program->name = name;
	program->skeleton->rodata_config->frozen = (struct lb_frozen){
		.config = *config, .build = program_build(), .kernel = {clock_lag(), maps_lanes()}};
	program->skeleton->rodata_config->frozen.is_of_zone = maps_are_of_zone(maps);
	program->skeleton->rodata_config->frozen.has_ipsec =
		config->direction == LB_INGRESS && strcmp(name, PROGRAM_TC) == 0 &&
		libbpf_probe_bpf_helper(BPF_PROG_TYPE_SCHED_CLS, BPF_FUNC_skb_get_xfrm_state,
					NULL) > 0;
	for (each = NULL; (each = bpf_object__next_program(program->object, each));)
		bpf_program__set_autoload(each, strcmp(bpf_program__name(each), name) == 0);
	for (enum map_role role = 0; role < MAP_ROLES; role++)
		if (bpf_map__reuse_fd(
			    bpf_object__find_map_by_name(program->object, map_name_in_object(role)),
			    maps->fds[role]) < 0)
			return fail("cannot hand %s to the BPF program: %m", map_name(role));
	return 0;
}

void program_expect_leftover_header(struct program *program)
{
	program->skeleton->rodata_config->frozen.has_leftover_header = true;
}

int program_check_verified(const struct program *program, int error)
{
	/* The verifier also leaves a log when the kernel lacks memory or the JIT. */
	bool is_program_at_fault = error == -EACCES || error == -EINVAL || error == -E2BIG;

	if (!library_log_take_refusal() || !is_program_at_fault)
		return 0;
	TRY(kernel_check_needs());
	if (library_log_missing_helper())
		return fail("this kernel does not offer the BPF helper %s, which lbctl needs",
			    library_log_missing_helper());
	return fail("the BPF program %s, as " LBCTL_BPF_COMPILER " compiled it, does not pass the "
		    "verifier. On Linux 6.1 or later that is a fault of this build: rebuild with "
		    "another clang from 14 to 22 (make clean; make CLANG=clang-N), and report it "
		    "with the output of --verbose",
		    program->name);
}

int program_load(struct program *program)
{
	int error = bpf_object__load(program->object);

	TRY(program_check_verified(program, error));
	if (error < 0)
		return kernel_check_needs()
			       ?: fail("cannot load the BPF program %s: %s; lbctl needs the BPF JIT (CONFIG_BPF_JIT and "
				       "net.core.bpf_jit_enable), and --verbose shows the kernel's reasons",
				       program->name, strerror(-error));

	int fd = bpf_program__fd(bpf_object__find_program_by_name(program->object, program->name));
	struct bpf_prog_info info = {0};
	uint32_t size = sizeof(info);

	/* libbpf leaves names out if its probe for them fails, and names are how we find things. */
	if (bpf_obj_get_info_by_fd(fd, &info, &size) < 0 || strcmp(info.name, program->name) != 0)
		return fail("the BPF program %s was loaded without its name; try again",
			    program->name);
	return fd;
}

void program_close(struct program *program)
{
	lbctl_bpf__destroy(TAKE(program->skeleton));
}

static bool kernel_takes_cookies(void)
{
	struct btf *types = btf__parse_raw("/sys/kernel/btf/vmlinux");
	bool takes = types &&
		     btf__find_by_name_kind(types, "bpf_sk_assign_tcp_reqsk", BTF_KIND_FUNC) > 0;

	btf__free(types);
	return takes;
}

static void close_accept_object(struct accept_bpf **skeleton)
{
	accept_bpf__destroy(*skeleton);
}

int program_load_for_cookies(const struct maps *maps, bool has_ethernet, int fds[LB_DIRECTIONS])
{
	CLEANUP(close_accept_object) struct accept_bpf *skeleton = accept_bpf__open();

	if (!skeleton || bpf_map__reuse_fd(skeleton->maps.lb_proofs, maps->fds[MAP_PROOFS]) < 0)
		return fail("cannot open the embedded BPF object: %m");
	skeleton->rodata_setting->setting.has_ethernet = has_ethernet;
	skeleton->rodata_setting->setting.is_of_zone = maps_are_of_zone(maps);

	int error = bpf_object__load(skeleton->obj);

	if (error < 0 && !kernel_takes_cookies())
		return false;
	TRY(program_check_verified(&(struct program){.name = PROGRAM_ACCEPT}, error));
	if (error < 0)
		return fail("cannot load the BPF program " PROGRAM_ACCEPT ": %s", strerror(-error));

	AUTO_CLOSE int ingress =
		fcntl(bpf_program__fd(skeleton->progs.lbctl_accept), F_DUPFD_CLOEXEC, 0);

	fds[LB_EGRESS] = fcntl(bpf_program__fd(skeleton->progs.lbctl_learn), F_DUPFD_CLOEXEC, 0);
	if (ingress < 0 || fds[LB_EGRESS] < 0)
		return fail("cannot keep the BPF program open: %m");
	fds[LB_INGRESS] = take_descriptor(&ingress);
	return true;
}

struct loaded {
	struct bpf_prog_info info;
	uint32_t map_ids[MOST_MAPS];
	size_t map_count;
};

static int look_into(uint32_t id, struct loaded *loaded)
{
	AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(id);
	uint32_t size = sizeof(loaded->info);

	*loaded = (struct loaded){
		.info = {.nr_map_ids = MOST_MAPS, .map_ids = (uintptr_t)loaded->map_ids}};
	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &loaded->info, &size) < 0)
		return fail("cannot look into the attached BPF program %u: %m", id);
	loaded->map_count = MIN(loaded->info.nr_map_ids, MOST_MAPS);
	return 0;
}

int program_is_named(uint32_t id, const char *name)
{
	struct loaded loaded;

	TRY(look_into(id, &loaded));
	return strcmp(loaded.info.name, name) == 0;
}

bool program_uses_map(uint32_t id, uint32_t map)
{
	struct loaded loaded;

	if (look_into(id, &loaded) < 0)
		return false;
	for (size_t i = 0; i < loaded.map_count; i++)
		if (loaded.map_ids[i] == map)
			return true;
	return false;
}

/* Returns the map's descriptor. */
static int open_map(uint32_t id, struct bpf_map_info *info)
{
	AUTO_CLOSE int fd = bpf_map_get_fd_by_id(id);
	uint32_t size = sizeof(*info);

	*info = (struct bpf_map_info){0};
	if (fd < 0 || bpf_obj_get_info_by_fd(fd, info, &size) < 0)
		return fail("cannot open a map of the attached program: %m");
	return take_descriptor(&fd);
}

static int take_map(uint32_t id, struct lb_config *config, struct maps *maps)
{
	struct bpf_map_info info;
	AUTO_CLOSE int fd = open_map(id, &info);

	TRY(fd);
	if (strcmp(info.name, CONFIG_MAP) == 0)
		return map_read_record(fd, config, sizeof(*config));
	for (enum map_role role = 0; maps && fd >= 0 && role < MAP_ROLES; role++)
		if (maps->fds[role] < 0 && strcmp(info.name, map_name(role)) == 0)
			maps->fds[role] = take_descriptor(&fd);
	return 0;
}

int program_read_state(uint32_t id, struct lb_config *config, struct maps *maps)
{
	struct loaded loaded;

	TRY(look_into(id, &loaded));
	*config = (struct lb_config){0};
	for (size_t i = 0; i < loaded.map_count && (maps || !config->magic); i++)
		TRY(take_map(loaded.map_ids[i], config, maps));
	return 0;
}

int program_is_of_this_build(uint32_t id)
{
	AUTO_CLOSE int fd = program_open_map(id, CONFIG_MAP);
	struct lb_frozen frozen;

	TRY(fd);
	TRY(map_read_record(fd, &frozen, sizeof(frozen)));
	return frozen.config.version == LB_LAYOUT_VERSION && frozen.build == program_build();
}

int program_open_map(uint32_t id, const char *name)
{
	struct loaded loaded;

	TRY(look_into(id, &loaded));
	for (size_t i = 0; i < loaded.map_count; i++) {
		struct bpf_map_info info;
		AUTO_CLOSE int fd = open_map(loaded.map_ids[i], &info);

		if (fd < 0 || strcmp(info.name, name) == 0)
			return take_descriptor(&fd);
	}
	return fail("the attached program has no map %s", name);
}

int program_link_visit_all(int (*visit)(const struct bpf_link_info *link, void *context),
			   void *context)
{
	for (uint32_t id = 0; bpf_link_get_next_id(id, &id) == 0;) {
		AUTO_CLOSE int fd = bpf_link_get_fd_by_id(id);
		struct bpf_link_info info = {0};
		uint32_t size = sizeof(info);

		if (fd == -ENOENT || fd == -EAGAIN) /* just gone, or not quite there yet */
			continue;
		if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &size) < 0)
			return fail("cannot look into the BPF link %u: %m", id);
		TRY(visit(&info, context));
	}
	return errno == ENOENT ? 0 : fail("cannot list the BPF links: %m");
}

struct bpf_link_info program_link_of(int fd)
{
	struct bpf_link_info info = {0};
	uint32_t size = sizeof(info);

	if (fd >= 0)
		bpf_obj_get_info_by_fd(fd, &info, &size);
	return info;
}

struct bpf_link_info program_link_pinned_at(const char *path)
{
	AUTO_CLOSE int fd = bpf_obj_get(path);

	return program_link_of(fd);
}
