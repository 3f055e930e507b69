/* Each labelled customer has an entry in two maps. The key in both is a hash of the limit's name
 * and the label, so counters follow a label whatever else changes. */
#pragma once

#include "lb_counters.h"
#include "lb_parents.h"

#define LB_LABELS 100000
/* The rest is room for those that have left the policy, and have not been read yet. */
#define LB_LABEL_ENTRIES 131072

/* In lb_usage, which the datapath adds to. Nothing ever subtracts from it. */
struct lb_usage {
	struct lb_tally passed, dropped;
};

/* The last reading that `usage --reset` closed. Times are nanoseconds of CLOCK_REALTIME. */
struct lb_reading {
	__u64 serial;
	__u64 from, to;
	__u64 is_printed;
};

/* No label has this key. */
#define LB_READING_KEY 0

/* In lb_labels, which only user space reads. */
struct lb_label_entry {
	union {
		struct lb_reading reading; /* under LB_READING_KEY */
		struct {
			__u64 serial; /* of the last reading that has this label, or 0 */
			struct lb_usage began, ended; /* its counters at both ends of that */
		};
	};
	char label[LB_LABEL_SIZE];
	char limit[256];
};
