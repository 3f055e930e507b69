#include "sim/delays.h"

static size_t bin_of(uint64_t wait)
{
	size_t doublings = (size_t)(63 - __builtin_clzll(wait / DELAY_BINS_PER_DOUBLING | 1));

	return doublings * DELAY_BINS_PER_DOUBLING + (wait >> doublings);
}

void delays_add(struct delays *delays, uint64_t wait, uint64_t packets)
{
	struct delay_bin *bin = &delays->bins[bin_of(wait)];

	delays->packets += packets;
	delays->delayed += wait ? packets : 0;
	delays->sum += (double)wait * (double)packets;
	bin->packets += packets;
	bin->longest = MAX(bin->longest, wait);
}

uint64_t delays_mean(const struct delays *delays)
{
	return (uint64_t)(delays->sum / (double)MAX(delays->delayed, 1));
}

uint64_t delays_percentile(const struct delays *delays, unsigned int percent)
{
	const struct delay_bin *bin = delays->bins;

	for (uint64_t seen = bin->packets; seen * 100 < delays->packets * percent;)
		seen += (++bin)->packets;
	return bin->longest;
}
