/* A policy as JSON. */
#pragma once

#include "policy/listing.h"

void policy_json_print(const struct listing *listing, const char *interface, FILE *out);
