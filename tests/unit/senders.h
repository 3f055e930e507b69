/* Senders that go through the datapath's host build in simulated time: a model of cubic TCP, and
 * senders that heed no loss. */
#pragma once

#include "datapath.h"

#define SENDER_FRAME 1500
#define SENDER_RING 4096
#define SENDER_LOST UINT64_MAX
#define SENDER_ROUND_TRIP (20 * NS_PER_MS)
#define SENDER_TIMEOUT (200 * NS_PER_MS)
#define SENDER_PERIOD (200 * NS_PER_MS)

struct sender {
	uint32_t source;
	double mbit;	/* if not 0, it sends at this rate, in clumps that are `tick` apart */
	uint64_t tick;	/* if 0, the clumps are single packets */
	double held_at; /* if not 0, its window stays so large, as BBR's does */
	uint64_t pause; /* what it has for this first part of each period waits, as on Wi-Fi */
	uint64_t next;	/* when it acts; at first, when it starts */

	/* What play_senders() found, in the time that counts. */
	unsigned sent, passed, reordered;
	unsigned waited[100]; /* by milliseconds */

	double window, threshold, highest, friendly;
	uint64_t epoch, last_departure, timeouts;
	size_t oldest, newest, recovered;
	uint64_t acks[SENDER_RING]; /* when each packet in flight is acknowledged */
};

static inline void sender_send(struct engine *engine, struct sender *sender, uint16_t port,
			       uint64_t now, bool counts)
{
	struct lb_packet packet = packet_from(sender->source);

	packet.key.sport = port;
	packet.bytes = packet.segment_bytes = SENDER_FRAME;

	struct lb_outcome outcome = engine_decide(engine, &packet, START + now);
	uint64_t leaves = outcome.is_delayed ? outcome.departure - START : now;

	sender->acks[sender->newest++ % SENDER_RING] =
		outcome.drop ? SENDER_LOST : leaves + SENDER_ROUND_TRIP + below(NS_PER_MS / 4);
	sender->sent += counts;
	if (outcome.drop)
		return;
	sender->passed += counts;
	sender->waited[MIN((leaves - now) / NS_PER_MS, COUNT_OF(sender->waited) - 1)] += counts;
	sender->reordered += leaves < sender->last_departure;
	sender->last_departure = leaves;
}

static inline void sender_back_off(struct sender *sender, uint64_t now)
{
	sender->highest = sender->window * (sender->window < sender->highest ? 0.85 : 1);
	sender->friendly = sender->threshold = sender->window = fmax(2, 0.7 * sender->window);
	sender->epoch = now;
	sender->recovered = sender->newest;
}

/* RFC 9438, for one acknowledgement. */
static inline void sender_grow(struct sender *sender, uint64_t now)
{
	double time = (double)(now - sender->epoch) / SECOND -
		      cbrt(fmax(0, sender->highest - sender->threshold) / 0.4);
	double target = fmax(sender->highest + 0.4 * time * time * time, sender->friendly);

	if (sender->window < sender->threshold) {
		sender->window++;
		return;
	}
	sender->friendly += 0.53 / sender->window;
	sender->window += fmin(0.5, fmax(0, target - sender->window) / sender->window);
}

static inline size_t sender_first_to_arrive(const struct sender *sender)
{
	size_t first = sender->oldest;

	while (first < sender->newest && sender->acks[first % SENDER_RING] == SENDER_LOST)
		first++;
	return first;
}

/* Takes an acknowledgement, or the want of one, and returns how many packets that lets out. The
 * first timeout only sends a probe. */
static inline size_t sender_react(struct sender *sender, uint64_t now)
{
	size_t first = sender_first_to_arrive(sender);

	if (!sender->window) {
		sender->threshold = INFINITY;
		sender->window = 10;
		return 10;
	}
	if (first == sender->newest) {
		if (sender->timeouts++ == 1)
			sender_back_off(sender, now);
		sender->window = sender->timeouts > 1 ? 1 : sender->window;
		return 1;
	}
	if (first > MAX(sender->oldest, sender->recovered) && sender->timeouts < 2)
		sender_back_off(sender, now);
	else if (first >= sender->recovered)
		sender_grow(sender, now);
	sender->window = sender->held_at ?: fmin(sender->window, SENDER_RING / 2.0);
	sender->oldest = first + 1;
	sender->timeouts = 0;
	return (size_t)fmin(2, fmax(0, sender->window - (double)(sender->newest - sender->oldest)));
}

static inline void sender_act(struct engine *engine, struct sender *sender, uint16_t port,
			      bool counts)
{
	uint64_t now = sender->next;

	if (sender->mbit) {
		uint64_t gap = (uint64_t)(SENDER_FRAME * 8000 / sender->mbit);

		for (; sender->epoch <= now; sender->epoch += gap)
			sender_send(engine, sender, port, now, counts);
		sender->next += sender->tick ?: gap;
		return;
	}
	for (size_t count = sender_react(sender, now); count; count--)
		sender_send(engine, sender, port, now, counts);

	size_t first = sender_first_to_arrive(sender);

	if (first < sender->newest)
		sender->next = MAX(now, sender->acks[first % SENDER_RING]);
	else if (sender->timeouts)
		sender->next =
			now + ((SENDER_TIMEOUT + SENDER_ROUND_TRIP) << (sender->timeouts - 1));
	else
		sender->next = now + 2 * SENDER_ROUND_TRIP;
}

/* Each sender is a flow of its own. The first three seconds do not count. */
static inline void play_senders(struct engine *engine, struct sender *senders, size_t count,
				unsigned seconds)
{
	for (size_t i = 0; i < count; i++)
		senders[i].epoch = senders[i].next += below(SENDER_ROUND_TRIP);
	for (;;) {
		struct sender *sender = senders;

		for (size_t i = 1; i < count; i++)
			sender = senders[i].next < sender->next ? &senders[i] : sender;
		if (sender->next >= (3 + seconds) * SECOND)
			return;
		sender_act(engine, sender, (uint16_t)(1 + sender - senders),
			   sender->next >= 3 * SECOND);
		if (sender->next % SENDER_PERIOD < sender->pause)
			sender->next += sender->pause - sender->next % SENDER_PERIOD;
	}
}

static inline double mbit_of(const struct sender *senders, size_t count, unsigned seconds)
{
	double passed = 0;

	for (size_t i = 0; i < count; i++)
		passed += senders[i].passed;
	return passed * SENDER_FRAME * 8e-6 / seconds;
}

/* The whole milliseconds that this part of its packets waited at most. */
static inline size_t wait_of(const struct sender *sender, double part)
{
	size_t wait = 0;

	for (unsigned sum = sender->waited[0]; sum < part * sender->passed;)
		sum += sender->waited[++wait];
	return wait;
}
