#include "store/format.h"

#include "policy/file/file.h"
#include "policy/listing.h"
#include "util/error.h"

#include <string.h>

#define MAGIC "lbctl state\n"

/* A level that drains within a second is gone before a restart is over. Leaving those out keeps the
 * part small on a busy interface. */
#define SHORTEST_LEVEL NS_PER_SECOND

struct header {
	char magic[sizeof(MAGIC) - 1];
	uint32_t version;
	uint64_t size; /* of all that follows the header */
	uint64_t stored_at;
	uint64_t digest; /* of the part's name, of stored_at, and of all that follows */
};

/* A part is a row of arrays, each of which begins so. */
struct array_header {
	uint64_t record_size, count;
};

/* Most lists are of IPv4. In this form their ranges take a quarter of the room. */
struct ipv4_range {
	uint32_t first, last;
};

struct reading_record {
	uint64_t serial, from, to, is_printed;
};

/* The names of the limit and the label follow in an array of text, each with its terminator. */
struct label_record {
	uint64_t key;
	struct lb_usage counted, began, ended;
	uint64_t is_in_reading;
};

static void put_array_header(FILE *out, size_t record_size, size_t count)
{
	fwrite(&(struct array_header){record_size, count}, sizeof(struct array_header), 1, out);
}

static void put_array(FILE *out, const void *records, size_t record_size, size_t count)
{
	put_array_header(out, record_size, count);
	if (count)
		fwrite(records, record_size, count, out);
}

#define PUT_RECORD(out, record) put_array(out, record, sizeof(*(record)), 1)
#define PUT_ARRAY(out, array) \
	put_array(out, (array)->items, sizeof(*(array)->items), (array)->count)

/* Returns the records, for the caller to free. Each is cut or padded with zeroes to `size`. A part
 * that has ended has no more of them, so a later release can add arrays to it. */
static void *take_array(struct bytes *rest, size_t size, size_t *count)
{
	struct array_header header = {0};

	if (rest->size >= sizeof(header)) {
		memcpy(&header, rest->data, sizeof(header));
		*rest = (struct bytes){rest->data + sizeof(header), rest->size - sizeof(header)};
	}
	*count = header.record_size ? MIN(header.count, rest->size / header.record_size) : 0;

	char *records = allocate(*count + 1, size);

	for (size_t i = 0; i < *count; i++)
		memcpy(records + i * size, rest->data + i * header.record_size,
		       MIN(size, header.record_size));
	rest->data += *count * header.record_size;
	rest->size -= *count * header.record_size;
	return records;
}

static void take_record(struct bytes *rest, void *record, size_t size)
{
	size_t count;
	AUTO_FREE void *records = take_array(rest, size, &count);

	memcpy(record, records, size);
}

#define TAKE_RECORD(rest, record) take_record(rest, record, sizeof(*(record)))
#define TAKE_ARRAY(rest, array)                                                              \
	do {                                                                                 \
		(array)->items = take_array(rest, sizeof(*(array)->items), &(array)->count); \
		(array)->capacity = (array)->count;                                          \
	} while (0)

static int put_options(const struct state *state, FILE *out)
{
	struct lb_disk_status disk_status = state->disk_status;

	/* Written as it will be true for a reader: the state is stored, and storing it did not
	 * fail. */
	disk_status.is_stored = state->options.flows != 0;
	disk_status.troubles &= ~LB_TROUBLE_UNSTORED;
	PUT_RECORD(out, &state->options);
	PUT_ARRAY(out, &state->members);
	PUT_RECORD(out, &disk_status);
	return 0;
}

static int take_options(struct bytes rest, struct state *state)
{
	TAKE_RECORD(&rest, &state->options);
	TAKE_ARRAY(&rest, &state->members);
	TAKE_RECORD(&rest, &state->disk_status);
	return 0;
}

/* The policy is a policy file, which every later release reads. One byte before it says whether
 * there is a policy at all. */
static int put_policy(const struct state *state, FILE *out)
{
	AUTO_LISTING struct listing listing = {0};

	if (!state->policy)
		return 0;
	TRY(listing_make(state->policy, &listing));
	fputc('\n', out);
	listing_print(&listing, out);
	return 0;
}

static int take_policy(struct bytes rest, struct state *state)
{
	if (!rest.size)
		return 0;

	FILE *text = allocated(fmemopen(rest.data, rest.size, "r"));
	int status =
		policy_read(text, "the stored policy", clock_ns(CLOCK_REALTIME), &state->policy);

	fclose(text);
	return status;
}

static int put_lists(const struct state *state, FILE *out)
{
	for (size_t i = 0; i < state->lists.loads.count; i++) {
		const struct list_load *load = &state->lists.loads.items[i];
		const struct address_ranges *ipv4 = &load->ranges[LB_IPV4];

		PUT_RECORD(out, &load->list);
		put_array_header(out, sizeof(struct ipv4_range), ipv4->count);
		for (size_t j = 0; j < ipv4->count; j++)
			fwrite(&(struct ipv4_range){(uint32_t)ipv4->items[j].first,
						    (uint32_t)ipv4->items[j].last},
			       sizeof(struct ipv4_range), 1, out);
		PUT_ARRAY(out, &load->ranges[LB_IPV6]);
	}
	return 0;
}

static int take_lists(struct bytes rest, struct state *state)
{
	while (rest.size >= sizeof(struct array_header)) {
		AUTO_GROWING struct GROWING(struct ipv4_range) ipv4;
		struct list_load load = {0};

		TAKE_RECORD(&rest, &load.list);
		TAKE_ARRAY(&rest, &ipv4);
		TAKE_ARRAY(&rest, &load.ranges[LB_IPV6]);
		for (size_t i = 0; i < ipv4.count; i++)
			APPEND(&load.ranges[LB_IPV4],
			       (struct address_range){ipv4.items[i].first, ipv4.items[i].last});
		list_source_add(&state->lists, &load);
	}
	return 0;
}

static int put_bans(const struct state *state, FILE *out)
{
	PUT_ARRAY(out, &state->bans);
	PUT_ARRAY(out, &state->holders);
	return 0;
}

static int take_bans(struct bytes rest, struct state *state)
{
	TAKE_ARRAY(&rest, &state->bans);
	TAKE_ARRAY(&rest, &state->holders);
	return 0;
}

static int put_usage(const struct state *state, FILE *out)
{
	const struct usage_book *book = &state->usage;
	const struct label_usage *labels = book->labels.items;
	const struct reading_record reading = {book->serial, book->from, book->to,
					       book->is_printed};
	size_t text_size = 0;

	PUT_RECORD(out, &reading);
	put_array_header(out, sizeof(struct label_record), book->labels.count);
	for (size_t i = 0; i < book->labels.count; i++) {
		fwrite(&(struct label_record){labels[i].key, labels[i].counted, labels[i].began,
					      labels[i].ended, labels[i].is_in_reading},
		       sizeof(struct label_record), 1, out);
		text_size += strlen(labels[i].limit) + strlen(labels[i].label) + 2;
	}
	put_array_header(out, 1, text_size);
	for (size_t i = 0; i < book->labels.count; i++)
		fprintf(out, "%s%c%s%c", labels[i].limit, '\0', labels[i].label, '\0');
	return 0;
}

static void take_name(const char **text, const char *end, char *name, size_t size)
{
	snprintf(name, size, "%s", *text);
	*text = MIN(*text + strlen(*text) + 1, end);
}

static int take_usage(struct bytes rest, struct state *state)
{
	AUTO_GROWING struct GROWING(struct label_record) records;
	AUTO_GROWING struct GROWING(char) names;
	struct reading_record reading;

	TAKE_RECORD(&rest, &reading);
	TAKE_ARRAY(&rest, &records);
	TAKE_ARRAY(&rest, &names);
	state->usage = (struct usage_book){.serial = reading.serial,
					   .from = reading.from,
					   .to = reading.to,
					   .is_printed = reading.is_printed};

	const char *text = names.items;

	for (size_t i = 0; i < records.count; i++) {
		const struct label_record *record = &records.items[i];
		struct label_usage label = {.key = record->key,
					    .counted = record->counted,
					    .began = record->began,
					    .ended = record->ended,
					    .is_in_reading = record->is_in_reading};

		take_name(&text, names.items + names.count, label.limit, sizeof(label.limit));
		take_name(&text, names.items + names.count, label.label, sizeof(label.label));
		APPEND(&state->usage.labels, label);
	}
	return 0;
}

static int put_counters(const struct state *state, FILE *out)
{
	PUT_RECORD(out, &state->totals);
	PUT_ARRAY(out, &state->limits);
	PUT_ARRAY(out, &state->parents);
	return 0;
}

static int take_counters(struct bytes rest, struct state *state)
{
	TAKE_RECORD(&rest, &state->totals);
	TAKE_ARRAY(&rest, &state->limits);
	TAKE_ARRAY(&rest, &state->parents);
	return 0;
}

static int put_levels(const struct state *state, FILE *out)
{
	const uint64_t horizon = clock_ns(CLOCK_REALTIME) + SHORTEST_LEVEL;
	AUTO_GROWING struct levels lasting = {0};

	for (size_t i = 0; i < state->levels.count; i++)
		if (state->levels.items[i].ban_ends || state->levels.items[i].empty_at > horizon)
			APPEND(&lasting, state->levels.items[i]);
	PUT_ARRAY(out, &lasting);
	return 0;
}

/* A level names its limit by an id, which only the counters' part ties to a name. */
static int take_levels(struct bytes rest, struct state *state)
{
	if (state->limits.count)
		TAKE_ARRAY(&rest, &state->levels);
	return 0;
}

static int put_regulars(const struct state *state, FILE *out)
{
	PUT_ARRAY(out, &state->regulars);
	return 0;
}

/* A regular is stored as a hash, which is of no use without the keys in the options' part. */
static int take_regulars(struct bytes rest, struct state *state)
{
	if (state->options.flows)
		TAKE_ARRAY(&rest, &state->regulars);
	return 0;
}

static const struct {
	const char *name;
	int (*put)(const struct state *state, FILE *out);
	int (*take)(struct bytes rest, struct state *state);
} parts[STATE_PARTS] = {
	[PART_OPTIONS] = {"options", put_options, take_options},
	[PART_POLICY] = {"policy", put_policy, take_policy},
	[PART_LISTS] = {"lists", put_lists, take_lists},
	[PART_BANS] = {"bans", put_bans, take_bans},
	[PART_USAGE] = {"usage", put_usage, take_usage},
	[PART_COUNTERS] = {"counters", put_counters, take_counters},
	[PART_LEVELS] = {"levels", put_levels, take_levels},
	[PART_REGULARS] = {"regulars", put_regulars, take_regulars},
};

const char *state_part_name(enum state_part part)
{
	return parts[part].name;
}

static struct bytes body_of(struct bytes bytes)
{
	return (struct bytes){bytes.data + sizeof(struct header),
			      bytes.size - sizeof(struct header)};
}

static uint64_t digest_of(enum state_part part, uint64_t stored_at, struct bytes body)
{
	uint64_t digest = text_hash(TEXT_HASH_START, parts[part].name, strlen(parts[part].name));

	return text_hash(text_hash(digest, &stored_at, sizeof(stored_at)), body.data, body.size);
}

int state_part_encode(const struct state *state, enum state_part part, struct bytes *bytes)
{
	struct header header = {.version = STATE_FORMAT_VERSION,
				.stored_at = clock_ns(CLOCK_REALTIME)};
	FILE *out = allocated(open_memstream(&bytes->data, &bytes->size));

	fwrite(&header, sizeof(header), 1, out);

	int status = parts[part].put(state, out);

	if (ferror(out) | fclose(out))
		return fail("there is not enough memory to store the state");
	memcpy(header.magic, MAGIC, sizeof(header.magic));
	header.size = body_of(*bytes).size;
	header.digest = digest_of(part, header.stored_at, body_of(*bytes));
	memcpy(bytes->data, &header, sizeof(header));
	return status;
}

bool state_part_same(struct bytes one, struct bytes other)
{
	return one.size == other.size &&
	       memcmp(one.data, other.data, offsetof(struct header, stored_at)) == 0 &&
	       memcmp(body_of(one).data, body_of(other).data, body_of(one).size) == 0;
}

int state_part_decode(struct bytes bytes, enum state_part part, struct state *state)
{
	struct header header;

	if (bytes.size < sizeof(header))
		return fail("it was cut short");
	memcpy(&header, bytes.data, sizeof(header));
	if (memcmp(header.magic, MAGIC, sizeof(header.magic)) != 0)
		return fail("it is not a part of lbctl's state");
	if (header.version != STATE_FORMAT_VERSION)
		return fail("it has format %u, and this lbctl reads format %d", header.version,
			    STATE_FORMAT_VERSION);
	if (header.size != body_of(bytes).size)
		return fail(header.size > body_of(bytes).size ? "it was cut short"
							      : "it is too long");
	if (header.digest != digest_of(part, header.stored_at, body_of(bytes)))
		return fail("its checksum is wrong");
	TRY(parts[part].take(body_of(bytes), state));
	state->stored_at = MAX(state->stored_at, header.stored_at);
	return 0;
}
