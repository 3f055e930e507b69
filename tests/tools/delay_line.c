/* Usage: delay_line NANOSECONDS
 * Copies packets from standard input to standard output, both of them tun devices, each that much
 * later. It gives a path a round trip on kernels without netem. It runs until it is killed. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>

#include "util/base.h"

#define SLOTS 8192

struct waiting {
	uint64_t due;
	size_t length;
	uint8_t bytes[1500];
};

static struct waiting ring[SLOTS];
static size_t taken, given;

static void take_arrivals(uint64_t due)
{
	while (taken - given < SLOTS) {
		struct waiting *slot = &ring[taken % SLOTS];
		ssize_t length = read(STDIN_FILENO, slot->bytes, sizeof(slot->bytes));

		if (length <= 0)
			return;
		slot->due = due;
		slot->length = (size_t)length;
		taken++;
	}
}

/* Returns how long it is until the next one. */
static uint64_t give_those_due(void)
{
	for (; given < taken; given++) {
		const struct waiting *slot = &ring[given % SLOTS];
		uint64_t now = clock_ns(CLOCK_MONOTONIC);

		if (slot->due > now)
			return slot->due - now;
		if (write(STDOUT_FILENO, slot->bytes, slot->length) < 0)
			err(EXIT_FAILURE, "write");
	}
	return NS_PER_SECOND;
}

int main(int argc, char **argv)
{
	struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};

	if (argc != 2)
		errx(2, "usage: delay_line NANOSECONDS");

	uint64_t delay = strtoull(argv[1], NULL, 10);

	if (fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK) < 0)
		err(EXIT_FAILURE, "fcntl");
	while (!(input.revents & ~POLLIN)) {
		take_arrivals(clock_ns(CLOCK_MONOTONIC) + delay);

		uint64_t wait = give_those_due();
		struct timespec timeout = {(time_t)(wait / NS_PER_SECOND),
					   (long)(wait % NS_PER_SECOND)};

		ppoll(&input, 1, &timeout, NULL);
	}
	return 0;
}
