/* Under --drop fair, once the bucket is half full, each source is held to a rate of its own, called
 * its share. The share halves again and again as the level rises, and the pressure says how far it
 * has fallen. The level settles where the sources' rates add up to the limit's, so light sources
 * lose nothing and heavy ones share the rest equally.
 *
 * A source has no bucket of its own. It hashes to two cells, which hold the time up to which it has
 * spent its share. */
#pragma once

#include "bpf/feature/proof.h"
#include "bpf/table/bucket.h"

#define LB_SHARE_HALVINGS 12
#define LB_MOST_PRESSURE ((__u64)LB_SHARE_HALVINGS * LB_PRESSURE_STEPS)

struct lb_share {
	__u64 *cells[2];
};

LB_INLINE bool share_find(lb_memory memory, const struct lb_packet *packet,
			  const struct lb_step *step, struct lb_share *share)
{
	struct lb_shares *shares = memory_shares(memory);
	__u64 secret = memory_hashing(memory)->keys[0] + step->hash + proof_is_given(packet);
	__u64 hash = bits_stir(bits_stir(bits_stir(secret) ^ packet->key.src.halves[0]));

	if (!shares)
		return false;
	share->cells[0] = &shares->rows[0][(hash >> 48) % LB_SHARE_CELLS];
	share->cells[1] = &shares->rows[1][(hash >> 32) % LB_SHARE_CELLS];
	return true;
}

/* Other sources that hash to a cell can only make its time later, so the earlier of the two cells
 * is nearer the truth. */
LB_INLINE __u64 share_spent_until(const struct lb_share *share)
{
	return bits_min(LB_READ(*share->cells[0]), LB_READ(*share->cells[1]));
}

/* The pressure at a level, in LB_PRESSURE_STEPS for each halving. One packet moves it by a halving
 * at most, or the shares in a small bucket would swing wildly. */
LB_INLINE __u64 share_pressure(const struct lb_step *step, __u64 level)
{
	__u64 half = step->terms.capacity / 2;
	__u64 halving = bits_max(half / (LB_SHARE_HALVINGS + 2), step->need);

	if (level <= half)
		return 0;
	return bits_min((level - half) / (halving / LB_PRESSURE_STEPS + 1), LB_MOST_PRESSURE);
}

LB_FUNCTION int share_admits(lb_memory memory, const struct lb_packet *packet,
			     const struct lb_step *step)
{
	struct lb_share share;

	if (!packet || !step)
		return true;

	__u64 pressure = bits_min(step->choice.pressure, LB_MOST_PRESSURE);

	if (!pressure || !share_find(memory, packet, step, &share))
		return true;

	__u64 spent = share_spent_until(&share);

	return !spent || spent + cost_squeezed(step->need, pressure) <= step->now;
}

/* How much unused share a source can save up, as a time. That is enough to send an eighth of the
 * burst, but no more than the source's share of the burst, or sources that arrive together would
 * fill the bucket. It is always enough for three packets. */
LB_INLINE __u64 share_savings(const struct lb_step *step, __u64 pressure)
{
	__u64 capacity = step->terms.capacity;

	return bits_max(bits_min(cost_squeezed(capacity / 8, pressure), capacity),
			cost_squeezed(3 * step->need, pressure));
}

/* All buckets use the same cells, so a bucket that is under no pressure does not write to them. */
LB_FUNCTION int share_charge(lb_memory memory, const struct lb_packet *packet,
			     const struct lb_step *step)
{
	struct lb_share share;

	if (!packet || !step)
		return 0;

	__u64 pressure = bits_min(step->choice.pressure, LB_MOST_PRESSURE);

	if (!pressure || !share_find(memory, packet, step, &share))
		return 0;

	__u64 savings = share_savings(step, pressure);
	__u64 spent = bits_max(share_spent_until(&share), step->now - bits_min(savings, step->now));
	/* A source may get into debt only by the later segments of a super-packet, which pass
	 * together with the first. */
	__u64 debt = cost_squeezed(step->cost - bits_min(step->need, step->cost), pressure);

	spent = bits_min(spent + cost_squeezed(step->cost, pressure), step->now + debt);
	LB_WRITE(*share.cells[0], bits_max(*share.cells[0], spent));
	LB_WRITE(*share.cells[1], bits_max(*share.cells[1], spent));
	return 0;
}
