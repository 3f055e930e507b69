/* The PREFIX... of ban and unban. */
#pragma once

#include "cmd/common/command.h"
#include "policy/value/prefix.h"

/* A word may hold several, with commas between. They come out sorted, and without repeats. */
int prefix_words_parse(const struct command *command, const struct args *args,
		       struct prefixes *prefixes);

/* The only one, or "3 prefixes". */
struct phrase prefix_words_text(const struct prefixes *prefixes);
