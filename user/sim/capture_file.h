/* The frames of a pcap or pcapng file, compressed or not, as a hook on that link would have been
 * given them. */
#pragma once

#include "bpf/parse/frame.h"
#include "util/base.h"

struct capture_file;

/* "-" is standard input. A pipe that must be `repeatable` is first copied to a temporary file. */
int capture_file_open(const char *path, bool repeatable, struct capture_file **file);
void capture_file_close(struct capture_file **file);

/* Goes to the first frame. */
int capture_file_start(struct capture_file *file);

/* 1 for a frame, which is valid until the next call, and 0 at the end. `stamp` is nanoseconds. */
int capture_file_read(struct capture_file *file, struct lb_frame *frame, uint64_t *stamp);

/* How many frames were left out, since another interface had the same packet. */
uint64_t capture_file_copies(const struct capture_file *file);
/* Whether it is of all interfaces, and does not say which. Some copies then remain. */
bool capture_file_hides_interfaces(const struct capture_file *file);

/* Whether the end came within a frame, as when the capturing program was killed. */
bool capture_file_was_cut(const struct capture_file *file);

/* Negative for a pipe. */
double capture_file_fraction_read(const struct capture_file *file);
