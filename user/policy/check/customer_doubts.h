/* Warnings about one set-rate command, and what it does to the customers of its limit. */
#pragma once

#include "policy/customers.h"

#define DOUBT_SIZE (2 * LB_STATEMENT_SIZE)

/* Call it before the edit. Leaves `doubt` empty if there is nothing to warn of. */
int customers_doubt(const struct policy *policy, const struct rate_request *request,
		    char doubt[DOUBT_SIZE]);
