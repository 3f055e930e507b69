/* A reading is closed by one store. Each label first gets its new marks, with the new serial, and
 * then the entry under LB_READING_KEY gets that serial. Until it does, a label whose serial is
 * ahead is read as if it had not been written, so a writer can be killed anywhere. */
#include "state/maps/usage.h"

#include "policy/policy.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#define BATCH 1024
#define MOST_ATTEMPTS 100

static int cannot_read(void)
{
	return fail("cannot read the customers' counters: %m");
}

static int cannot_write(void)
{
	return fail("cannot store the customers' counters: %m");
}

/* Leaves `value` as it is if the map has no such key. */
static int look_up(int fd, uint64_t key, void *value)
{
	return bpf_map_lookup_elem(fd, &key, value) == 0 || errno == ENOENT ? 0 : cannot_read();
}

static int read_reading(const struct maps *maps, struct lb_reading *reading)
{
	struct lb_label_entry entry = {0};

	TRY(look_up(maps->fds[MAP_LABELS], LB_READING_KEY, &entry));
	*reading = entry.reading;
	return 0;
}

static int write_reading(const struct maps *maps, struct lb_reading reading, uint64_t flags)
{
	const uint64_t key = LB_READING_KEY;
	struct lb_label_entry entry = {0};

	entry.reading = reading;
	if (bpf_map_update_elem(maps->fds[MAP_LABELS], &key, &entry, flags) < 0 && errno != EEXIST)
		return cannot_write();
	return 0;
}

static struct lb_reading reading_of(const struct usage_book *book)
{
	return (struct lb_reading){book->serial, book->from, book->to, book->is_printed};
}

typedef void entry_taker(void *context, uint64_t key, const void *value);

/* Batches go through the hash table's buckets in order. So each key comes once, even while others
 * are removed; bpf_map_get_next_key() would then start again from the first. */
static int read_entries(int fd, size_t value_size, entry_taker *take, void *context)
{
	AUTO_FREE char *values = allocate(BATCH, value_size);
	uint64_t keys[BATCH], place;

	for (uint64_t *from = NULL;; from = &place) {
		uint32_t count = BATCH;
		int status = bpf_map_lookup_batch(fd, from, &place, keys, values, &count, NULL);

		if (status < 0 && status != -ENOENT)
			return cannot_read();
		for (size_t i = 0; i < count; i++)
			take(context, keys[i], values + i * value_size);
		if (status < 0)
			return 0;
	}
}

static struct label_usage label_of(const struct usage_book *book, uint64_t key,
				   const struct lb_label_entry *entry)
{
	struct label_usage label = {
		.key = key,
		.ended = entry->serial > book->serial ? entry->began : entry->ended,
		.is_in_reading = usage_book_awaits_printing(book) && entry->serial == book->serial,
	};

	label.began = label.is_in_reading ? entry->began : label.ended;
	label.counted = label.ended;
	memcpy(label.limit, entry->limit, strnlen(entry->limit, sizeof(label.limit) - 1));
	memcpy(label.label, entry->label, strnlen(entry->label, sizeof(label.label) - 1));
	return label;
}

static void take_label(void *context, uint64_t key, const void *entry)
{
	struct usage_book *book = context;

	if (key != LB_READING_KEY)
		APPEND(&book->labels, label_of(book, key, entry));
}

/* The key comes first, for compare_uint64(). */
struct counter {
	uint64_t key;
	struct lb_usage counted;
};

struct counters GROWING(struct counter);

static void take_counter(void *counters, uint64_t key, const void *counted)
{
	APPEND((struct counters *)counters,
	       (struct counter){key, *(const struct lb_usage *)counted});
}

/* The counters are read after the marks, so they are never behind them. If one is, its label was
 * freed and added again in between, and starts from nothing. */
static int read_labels(const struct maps *maps, struct usage_book *book)
{
	AUTO_GROWING struct counters counters = {0};

	TRY(read_entries(maps->fds[MAP_LABELS], sizeof(struct lb_label_entry), take_label, book));
	TRY(read_entries(maps->fds[MAP_USAGE], sizeof(struct lb_usage), take_counter, &counters));
	SORT(&counters, compare_uint64);
	for (size_t i = 0; counters.count && i < book->labels.count; i++) {
		struct label_usage *label = &book->labels.items[i];
		const struct counter *counter = FIND(&counters, &label->key, compare_uint64);

		if (counter)
			label->counted = counter->counted;
		if (usage_has_grown(label->counted, label->ended))
			label->began = label->ended = (struct lb_usage){0};
	}
	return 0;
}

/* The labels' marks change only when the next reading is closed. So what was read is consistent if
 * no reading was closed meanwhile. */
static int read_unsorted(const struct maps *maps, struct usage_book *book)
{
	for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
		struct lb_reading before, after;

		TRY(read_reading(maps, &before));
		book->serial = before.serial;
		book->from = before.from;
		book->to = before.to;
		book->is_printed = before.is_printed;
		book->labels.count = 0;
		TRY(read_labels(maps, book));
		TRY(read_reading(maps, &after));
		if (memcmp(&before, &after, sizeof(before)) == 0)
			return 0;
	}
	return fail(
		"cannot read the customers' counters: `lbctl usage --reset` runs without pause");
}

int usage_book_read(const struct maps *maps, struct usage_book *book)
{
	TRY(read_unsorted(maps, book));
	usage_book_sort(book);
	return 0;
}

static int write_batch(int fd, const uint64_t *keys, const void *values, uint32_t count)
{
	return bpf_map_update_batch(fd, keys, values, &count, NULL) < 0 ? cannot_write() : 0;
}

int usage_book_write(const struct maps *maps, const struct usage_book *book, bool with_counters)
{
	AUTO_FREE struct lb_label_entry *entries = allocate(BATCH, sizeof(*entries));
	AUTO_FREE struct lb_usage *counters = allocate(BATCH, sizeof(*counters));
	uint64_t keys[BATCH];

	for (size_t first = 0; first < book->labels.count; first += BATCH) {
		uint32_t count = (uint32_t)MIN(BATCH, book->labels.count - first);

		for (size_t i = 0; i < count; i++) {
			const struct label_usage *label = &book->labels.items[first + i];

			keys[i] = label->key;
			counters[i] = label->counted;
			entries[i].serial = label->is_in_reading ? book->serial : 0;
			entries[i].began = label->began;
			entries[i].ended = label->ended;
			memcpy(entries[i].label, label->label, sizeof(label->label));
			memcpy(entries[i].limit, label->limit, sizeof(label->limit));
		}
		TRY(write_batch(maps->fds[MAP_LABELS], keys, entries, count));
		if (with_counters)
			TRY(write_batch(maps->fds[MAP_USAGE], keys, counters, count));
	}
	return book->to || book->labels.count ? write_reading(maps, reading_of(book), BPF_ANY) : 0;
}

int usage_note_stored(struct maps *maps, uint64_t serial)
{
	volatile struct lb_control *control;

	TRY(MAPS_MAP(maps, MAP_CONTROL, &control));
	control->stored_reading = serial;
	return 0;
}

int usage_read_stored(struct maps *maps, uint64_t *serial)
{
	volatile struct lb_control *control;

	TRY(MAPS_MAP(maps, MAP_CONTROL, &control));
	*serial = control->stored_reading;
	return 0;
}

int usage_begin_counting(const struct maps *maps)
{
	return write_reading(maps, (struct lb_reading){.to = clock_ns(CLOCK_REALTIME)},
			     BPF_NOEXIST);
}

int usage_close_reading(const struct maps *maps, struct usage_book *book, bool *was_closed)
{
	TRY(read_unsorted(maps, book));
	*was_closed = usage_book_awaits_printing(book);
	if (*was_closed)
		return 0;
	usage_book_close(book, clock_ns(CLOCK_REALTIME));
	return usage_book_write(maps, book, false);
}

int usage_note_printed(const struct maps *maps, const struct usage_book *book)
{
	struct lb_reading last;

	TRY(read_reading(maps, &last));
	if (last.serial != book->serial || last.to != book->to)
		return 0;
	last.is_printed = true;
	return write_reading(maps, last, BPF_ANY);
}

struct keys GROWING(uint64_t);

static int find_departed(const struct policy *policy, const struct usage_book *book,
			 struct keys *departed)
{
	AUTO_FREE struct prefix_rule *rules = NULL;
	size_t count;

	TRY(prefix_table_list(policy->prefixes, &rules, &count));

	AUTO_FREE uint64_t *present = allocate(count, sizeof(*present));

	for (size_t i = 0; i < count; i++)
		present[i] = rules[i].label_key;
	qsort(present, count, sizeof(*present), compare_uint64);
	for (size_t i = 0; i < book->labels.count; i++)
		if (!bsearch(&book->labels.items[i].key, present, count, sizeof(*present),
			     compare_uint64))
			APPEND(departed, book->labels.items[i].key);
	return 0;
}

static int remove_entry(int fd, uint64_t key)
{
	return bpf_map_delete_elem(fd, &key) == 0 || errno == ENOENT ? 0 : cannot_write();
}

/* The counters go first, so that a label that has them is always whole. */
static int free_if_read(const struct maps *maps, uint64_t serial, uint64_t key)
{
	struct lb_label_entry entry = {0};
	struct lb_usage counted = {0};

	TRY(look_up(maps->fds[MAP_LABELS], key, &entry));
	TRY(look_up(maps->fds[MAP_USAGE], key, &counted));
	if (entry.serial != serial || usage_has_grown(entry.ended, counted))
		return 0;
	TRY(remove_entry(maps->fds[MAP_USAGE], key));
	return remove_entry(maps->fds[MAP_LABELS], key);
}

int usage_free_labels(struct maps *maps, const struct policy *policy, const struct usage_book *book)
{
	AUTO_GROWING struct keys departed = {0};
	struct lb_reading last;

	TRY(read_reading(maps, &last));
	if (last.is_printed)
		TRY(find_departed(policy, book, &departed));
	/* After a writer was killed, a packet may still be counted under the policy before. */
	if (departed.count)
		TRY(maps_wait_for_packets(maps));
	for (size_t i = 0; i < departed.count; i++)
		TRY(free_if_read(maps, last.serial, departed.items[i]));
	return 0;
}
