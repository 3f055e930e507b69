#include "state/programs.h"

#include "state/find/pins.h"
#include "state/hooks/device.h"
#include "state/hooks/hook_status.h"
#include "util/error.h"

#include <fcntl.h>

struct programs programs_of(struct attachment *attachment, bool reuses_pins)
{
	struct programs programs = {.attachment = attachment, .reuses_pins = reuses_pins};

	random_fill(&programs.seed, sizeof(programs.seed));
	return programs;
}

uint32_t programs_serial(const struct programs *programs, enum program_hook hook)
{
	return programs->seed << 2 | (hook + 1);
}

static struct phrase pin_of(enum program_hook hook, enum framing framing)
{
	static const char *const hooks[PROGRAM_HOOKS] = {"tc_ingress", "tc_egress", "xdp", "accept",
							 "learn"};
	static const char *const framings[FRAMINGS] = {"ethernet", "bare_ip", "leftover_header"};

	return phrase_of("%s_%s", hooks[hook], framings[framing]);
}

static enum framing framing_of(const struct link *link)
{
	if (device_has_ethernet(link))
		return FRAMING_ETHERNET;
	return device_has_leftover_header(link) ? FRAMING_LEFTOVER_HEADER : FRAMING_BARE_IP;
}

int programs_open(const struct programs *programs, enum program_hook hook, const struct link *link,
		  struct program *program)
{
	struct lb_config config = programs->attachment->config;

	config.serial = programs_serial(programs, hook);
	config.direction = hook == HOOK_TC_EGRESS ? LB_EGRESS : LB_INGRESS;
	config.has_ethernet = device_has_ethernet(link);
	TRY(program_open(hook == HOOK_XDP ? PROGRAM_XDP : PROGRAM_TC, &config,
			 &programs->attachment->maps, program));
	if (hook != HOOK_XDP && framing_of(link) == FRAMING_LEFTOVER_HEADER)
		program_expect_leftover_header(program);
	return 0;
}

/* Returns a descriptor for the caller to close. */
static int load(const struct programs *programs, enum program_hook hook, const struct link *link)
{
	AUTO_PROGRAM struct program program = {0};

	TRY(programs_open(programs, hook, link, &program));

	int fd = program_load(&program);

	TRY(fd);
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? fail("cannot keep the BPF program open: %m") : fd;
}

/* It is open if it was loaded before, by this command or for the zone. */
static struct loaded_program *find(struct programs *programs, enum program_hook hook,
				   const struct link *link)
{
	struct loaded_program *program = &programs->all[hook][framing_of(link)];

	if (!program->is_open && programs->reuses_pins) {
		program->fd = pins_open_roots(programs->attachment->ifindex,
					      pin_of(hook, framing_of(link)).text);
		program->is_open = program->is_pinned = program->fd >= 0;
	}
	return program;
}

int programs_load(struct programs *programs, enum program_hook hook, const struct link *link)
{
	struct loaded_program *program = find(programs, hook, link);

	if (!program->is_open)
		TRY(program->fd = load(programs, hook, link));
	program->is_open = true;
	return program->fd;
}

int programs_load_for_cookies(struct programs *programs, const struct link *link,
			      int fds[LB_DIRECTIONS])
{
	struct loaded_program *pair[] = {find(programs, HOOK_ACCEPT, link),
					 find(programs, HOOK_LEARN, link)};

	if (!pair[LB_INGRESS]->is_open || !pair[LB_EGRESS]->is_open) {
		int is_loaded = tcx_exists(link->ifindex)
					? program_load_for_cookies(&programs->attachment->maps,
								   device_has_ethernet(link), fds)
					: false;

		if (is_loaded <= 0)
			return is_loaded;
		for (enum lb_direction direction = 0; direction < LB_DIRECTIONS; direction++) {
			if (pair[direction]->is_open)
				close(fds[direction]);
			else
				*pair[direction] =
					(struct loaded_program){true, .fd = fds[direction]};
		}
	}
	for (enum lb_direction direction = 0; direction < LB_DIRECTIONS; direction++)
		fds[direction] = pair[direction]->fd;
	return true;
}

/* One that cannot be pinned is merely loaded again for the next member. */
void programs_pin(struct programs *programs)
{
	for (enum program_hook hook = 0; hook < PROGRAM_HOOKS; hook++)
		for (enum framing framing = 0; framing < FRAMINGS; framing++) {
			const struct loaded_program *program = &programs->all[hook][framing];

			if (program->is_open && !program->is_pinned)
				(void)pins_add_roots(programs->attachment->ifindex,
						     pin_of(hook, framing).text, program->fd);
		}
}

void programs_close(struct programs *programs)
{
	for (enum program_hook hook = 0; hook < PROGRAM_HOOKS; hook++)
		for (enum framing framing = 0; framing < FRAMINGS; framing++)
			if (programs->all[hook][framing].is_open)
				close(programs->all[hook][framing].fd);
}
