/* A bucket knows its key only by a fingerprint. The full key, the limit and the count of drops are
 * in a record beside the table, which reports read. A packet that passes does not read the record,
 * and so is spared a cache miss.
 *
 * Drops are first counted in one byte of the bucket's tag, its history. A history of 0 means that
 * the key is not recorded yet, 1 that it is, and 2 or more that the bucket has dropped. Before the
 * byte overflows, its drops are carried into the record in units of LB_HISTORY_CARRY. */
#pragma once

#include "bpf/table/key.h"

/* Once the record has this many units, only one drop in LB_HISTORY_CARRY is counted, and stands for
 * that many. The CPUs that share a flood then stop writing to the bucket's cache line. */
#define LB_EXACT_DROP_UNITS 512
#define LB_HISTORY_DROPPED (LB_HISTORY_CLEAN + 1)

LB_INLINE struct lb_record *record_at(lb_memory memory, __u32 slot)
{
	return LB_MEMBER(memory_records(memory, slot / LB_WAYS), ways[slot % LB_WAYS]);
}

LB_INLINE struct lb_record *record_of(lb_memory memory, const struct lb_step *step)
{
	return record_at(memory, step->slot);
}

/* Writes the packet's key into the bucket's record, which until now was an earlier key's. */
LB_FUNCTION int record_name(lb_memory memory, struct lb_bucket *bucket,
			    const struct lb_limit *limit, const struct lb_packet *packet,
			    struct lb_step *step)
{
	if (!bucket || !limit || !packet || !step)
		return 0;

	struct lb_record *record = record_of(memory, step);

	if (!record)
		return 0;
	key_cut(&record->key, limit, packet);
	record->limit_id = limit->id;
	record->drops = 0;
	record->banned_at = 0;
	if (step->is_cut)
		key_cut_as_placed(&record->key, limit, packet, step);
	step->history = LB_HISTORY_CLEAN;
	LB_WRITE(bucket->tag.history, LB_HISTORY_CLEAN);
	return 0;
}

/* Adds the drops to those in the history, and moves all whole units into the record. */
LB_FUNCTION int record_carry(lb_memory memory, struct lb_bucket *bucket, __u32 slot, __u32 history,
			     __u32 drops)
{
	if (!bucket)
		return 0;

	struct lb_record *record = record_at(memory, slot);
	/* The history stays at 2 or more, which says that the key is recorded and has dropped. */
	__u32 counted = history == LB_HISTORY_SAMPLED ? drops * LB_HISTORY_CARRY
						      : history + drops - LB_HISTORY_DROPPED;

	if (!record)
		return 0;
	record->drops += counted / LB_HISTORY_CARRY;
	if (history != LB_HISTORY_SAMPLED)
		LB_WRITE(bucket->tag.history,
			 record->drops >= LB_EXACT_DROP_UNITS
				 ? LB_HISTORY_SAMPLED
				 : (__u8)(counted % LB_HISTORY_CARRY + LB_HISTORY_DROPPED));
	return 0;
}

/* Counts drops in the history. Returns false if the caller must call record_carry() instead: when
 * the history is full, or when this drop is the sampled one. `serial` goes up with each drop on
 * this CPU, and picks the sample. */
LB_INLINE bool record_drops(struct lb_bucket *bucket, __u8 history, __u32 drops, __u64 serial)
{
	if (history == LB_HISTORY_SAMPLED)
		return serial * LB_GOLDEN >= ~0ULL / LB_HISTORY_CARRY;
	if (history + drops >= LB_HISTORY_SAMPLED)
		return false;
	LB_WRITE(bucket->tag.history, (__u8)(history + drops));
	return true;
}
