/* The messages for a rate that cannot be read. Each offers what the writer may have meant. */
#pragma once

#include "util/text.h"

/* A rate as it was typed, in its parts. */
struct written_rate {
	const char *text;
	struct phrase number;
	const char *unit; /* up to the end of the text */
	const char *per;  /* what follows the slash, or NULL */
};

/* For "5mbps" and "10Mb/s". */
int rate_refuse_bits_or_bytes(const struct written_rate *written);
/* For "600" and "10M", which other tools take for packets, for bits or for bytes. */
int rate_refuse_bare_number(const struct written_rate *written);
int rate_refuse_comma(const struct written_rate *written);
int rate_refuse_period(const struct written_rate *written);
