/* The frames of a pcap or pcapng file, compressed or not, as a hook on that link would have been
 * given them. */
#pragma once

#include "sim/traffic.h"

struct capture_file;

/* "-" is standard input. A pipe that must be `repeatable` is first copied to a temporary file. */
int capture_file_open(const char *path, bool repeatable, struct capture_file **file);
void capture_file_close(struct capture_file **file);

/* Goes to the first frame. */
int capture_file_start(struct capture_file *file);

/* 1 for a frame, which is valid until the next call, and 0 at the end. `stamp` is nanoseconds. */
int capture_file_read(struct capture_file *file, struct lb_frame *frame, uint64_t *stamp);

/* At the end of a reading: sets `copies`, `hides_interfaces` and `cut_short`. */
void capture_file_add_facts(const struct capture_file *file, struct traffic_facts *facts);

/* Negative for a pipe. */
double capture_file_fraction_read(const struct capture_file *file);
