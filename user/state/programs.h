/* The programs that an attachment puts on its members. Each is loaded when the first member needs
 * it. All members of one kind then run the very same program, and a zone keeps its programs pinned,
 * which is why a further member takes little time and memory. */
#pragma once

#include "netlink/link.h"
#include "state/find/attachment.h"
#include "state/maps/program.h"

enum program_hook {
	HOOK_TC_INGRESS,
	HOOK_TC_EGRESS,
	HOOK_XDP,
	HOOK_ACCEPT, /* these two are for cookies, in the order of enum lb_direction */
	HOOK_LEARN,
	PROGRAM_HOOKS,
};

enum framing {
	FRAMING_ETHERNET,
	FRAMING_BARE_IP,
	FRAMING_LEFTOVER_HEADER,
	FRAMINGS,
};

struct programs {
	struct attachment *attachment;
	bool reuses_pins; /* false if the pinned programs are those that are being replaced */
	uint32_t seed;	  /* of the serials */
	struct loaded_program {
		bool is_open, is_pinned;
		int fd;
	} all[PROGRAM_HOOKS][FRAMINGS];
};

struct programs programs_of(struct attachment *attachment, bool reuses_pins);

/* Returns a descriptor that lasts as long as `programs`. */
int programs_load(struct programs *programs, enum program_hook hook, const struct link *link);
/* Likewise, by direction. Returns whether this kernel can run them, or a failure. */
int programs_load_for_cookies(struct programs *programs, const struct link *link,
			      int fds[LB_DIRECTIONS]);
/* For libxdp, which does the loading itself. */
int programs_open(const struct programs *programs, enum program_hook hook, const struct link *link,
		  struct program *program);
/* The serial that those two give a program. It is never 0. */
uint32_t programs_serial(const struct programs *programs, enum program_hook hook);

/* Adds those that were loaded to a zone's pins. */
void programs_pin(struct programs *programs);
void programs_close(struct programs *programs);
#define AUTO_PROGRAMS CLEANUP(programs_close)
