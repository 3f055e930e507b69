/* Lists of ports: "80,443,8000-8100". */
#pragma once

#include "policy/limit.h"

#define PORTS_TEXT_SIZE (LB_PORT_RANGES * sizeof("65534-65535"))

struct ports_text {
	char text[PORTS_TEXT_SIZE];
};

int ports_parse(const char *what, const char *text, struct ports *ports);
struct ports_text ports_text(const struct ports *ports);

/* An empty list holds every port. */
bool ports_hold(const struct ports *ports, uint16_t port);
