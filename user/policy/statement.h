/* One limit or allow as a line of a policy file, and back. */
#pragma once

#include "policy/limit.h"

/* "set-rate ..." and "allow ...", without a newline. Parsing the text gives the same value. */
void limit_format(const struct limit *limit, char text[LB_STATEMENT_SIZE]);
void allow_format(const struct match *match, char text[LB_STATEMENT_SIZE]);

int limit_parse(const char *text, struct limit *limit);
int allow_parse(const char *text, struct match *match);
