/* The rows of `lbctl usage`, which `metrics --customers` has too. */
#pragma once

#include "report/usage.h"
#include "state/find/attachment.h"

/* Appends those of each attachment in the list. */
int usage_collect(const struct attachment *list, struct usage_report *report);
