/* What an attachment knows of its files on disk. It lies beside the policy, so that an owner can
 * read it and it goes wherever the policy goes. It is a stored format: add fields at the end. */
#pragma once

#include "lb_lists.h"

/* What `stats` warns of until it is mended. */
#define LB_TROUBLE_FILE 0x01U	  /* the last start could not use the policy file */
#define LB_TROUBLE_LIST 0x02U	  /* or the file of a list */
#define LB_TROUBLE_OPTIONS 0x04U  /* or the options that it was given */
#define LB_TROUBLE_DAMAGE 0x08U	  /* a part of the stored state was set aside */
#define LB_TROUBLE_UNSTORED 0x10U /* the last attempt to store the state failed */

/* The saved policy file, as it was when it was last loaded or written. All zero if it never was. */
struct lb_saved_file {
	__u64 text_digest;
	__u64 policy_digest;
	__u64 list_digests[LB_LISTS]; /* each of a name and its entries, in no order */
	__u64 is_written_by_save;
};

struct lb_disk_status {
	struct lb_saved_file file;
	__u32 troubles;
	__u32 is_stored; /* the disk has a state, which the next start would take up */
};
