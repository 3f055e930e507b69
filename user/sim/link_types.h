/* Turns a captured frame into the one that a hook would have been given. */
#pragma once

#include "bpf/parse/frame.h"
#include "util/base.h"

/* More than the longest chain of headers that the parser follows. */
#define REFRAMED_BYTES (20 << 10)

/* `type` is one of libpcap's DLT_ constants. */
bool link_type_is_known(int type);

/* For a capture of all interfaces, a number for where the frame was seen. Otherwise 0. */
uint64_t link_type_place(int type, const struct lb_frame *frame);

/* A frame that needs a new Ethernet header is copied to `room`. */
void link_type_reframe(int type, struct lb_frame *frame, uint8_t room[REFRAMED_BYTES]);
