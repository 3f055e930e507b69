/* Reads a file that may be compressed with gzip or zstd. */
#pragma once

#include "util/base.h"

/* The unpacked bytes from the descriptor's position on; NULL if it cannot be read. Closing the
 * stream leaves the descriptor open. Damaged data is a read error with EBADMSG. Compressed data
 * that ends too soon is an ordinary end, and sets `*cut`. */
FILE *unpack_open(int descriptor, bool *cut);
