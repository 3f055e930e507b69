/* Measured values, rounded for people. What users type is echoed exactly, by units.h. */
#pragma once

#include "util/text.h"

/* "0", "9.5", "120", "12.3k", "1.25M" */
struct phrase human_number(double number);

/* "850us", "12.3ms", "4.2s", "9min58s", "3h05min", "2d03h" */
struct phrase human_time(uint64_t nanoseconds);

/* "12.3k/s" for packets, "9.87Mbit/s" for bytes. */
struct phrase human_rate(double per_second, bool bytes);

/* The time of day in the local zone, from CLOCK_REALTIME nanoseconds: "17:20:26". */
struct phrase human_clock(uint64_t date);
