/* Names that people write in place of numbers. A policy keeps and prints only the number. */
#pragma once

#include "util/base.h"

/* Takes any letter case. False if there is no such name. */
typedef bool number_namer(const char *name, uint64_t *number);

number_namer port_of_name, dscp_of_name;
