#include "policy/statement.h"

#include "policy/match/match.h"
#include "policy/match/match_cover.h"
#include "policy/match/match_judge.h"
#include "policy/parents.h"
#include "policy/scope.h"
#include "policy/value/units.h"
#include "util/args.h"
#include "util/error.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <string.h>

#define LONGEST_EXPIRY (3650 * SECONDS_PER_DAY * NS_PER_SECOND)
#define MOST_FRAMING_BYTES 256

/* None of these needs quoting in a shell, or escaping in JSON, metrics or SVG. */
#define NAME_MARKS "._-:+/,=@%"
#define POOL_MARKS "._-"

static const char *const drop_names[] = {
	[DROP_TAIL] = "tail",
	[DROP_FAIR] = "fair",
	[DROP_EARLY] = "early",
};

const char *drop_policy_name(enum drop_policy drop)
{
	return drop_names[drop];
}

bool limit_covers_every_frame(const struct limit *limit)
{
	return scope_goes_by_link(&limit->scope) &&
	       !(limit->scope.fields & ~(SCOPE_DEV | SCOPE_MAC)) &&
	       limit->rate.kind != RATE_PACKETS &&
	       !(match_tested_fields(&limit->match) & ~LB_FIELD_BIT(MEMBER));
}

bool limit_is_of_containers(const struct limit *limit)
{
	static const char *const kinds[] = {"", "packets-", "flows-", "connections-"};

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (strcmp(limit->name, phrase_of("%sto-container", kinds[i]).text) == 0 ||
		    strcmp(limit->name, phrase_of("%sfrom-container", kinds[i]).text) == 0)
			return true;
	return false;
}

void limit_canonical_name(const struct limit *limit, char name[LIMIT_NAME_SIZE])
{
	char whole[LB_STATEMENT_SIZE];
	size_t length;

	snprintf(whole, sizeof(whole), "%s", scope_text(&limit->scope).text);
	match_append_name(&limit->match, whole, sizeof(whole));
	length = strlen(whole);
	if (length < LIMIT_NAME_SIZE)
		memcpy(name, whole, length + 1);
	else
		snprintf(name, LIMIT_NAME_SIZE, "%.*s@%016" PRIx64, LONGEST_GIVEN_NAME, whole,
			 text_hash(TEXT_HASH_START, whole, length));
}

bool limit_has_canonical_name(const struct limit *limit)
{
	char canonical[LIMIT_NAME_SIZE];

	limit_canonical_name(limit, canonical);
	return strcmp(limit->name, canonical) == 0;
}

static int read_name(const struct args *args, struct limit *limit)
{
	const char *name = args->value[OPT_NAME];

	limit_canonical_name(limit, limit->name);
	if (!name || strcmp(name, limit->name) == 0)
		return 0;
	/* --for only refers to a limit, whose name may be a long canonical one. */
	TRY(name_check("--name", name, NAME_MARKS,
		       args_name_customer(args) ? LIMIT_NAME_SIZE - 1 : LONGEST_GIVEN_NAME));
	strncpy(limit->name, name, LIMIT_NAME_SIZE - 1);
	return 0;
}

int expiry_from_args(const struct args *args, uint64_t wall_clock, uint64_t *until)
{
	uint64_t span;

	TRY(args_exclude(args, OPT_EXPIRE, OPT_UNTIL));
	if (args->value[OPT_UNTIL])
		return deadline_parse("--until", args->value[OPT_UNTIL], wall_clock, until);
	if (!args->value[OPT_EXPIRE])
		return 0;
	TRY(time_parse("--expire", args->value[OPT_EXPIRE], NS_PER_MS, LONGEST_EXPIRY, &span));
	*until = roundup(wall_clock + span, NS_PER_MS);
	return 0;
}

static int read_overflow(const struct args *args, struct limit *limit)
{
	const char *option = args_first_of(args, OPTION(BAN) | OPTION(DELAY) | OPTION(DROP) |
							 OPTION(COUNT_DROPPED));
	int drop = text_choice(args->value[OPT_DROP] ?: "tail", drop_names, COUNT_OF(drop_names));

	/* With an address in the scope, --for entries can bring buckets of their own. */
	if (option && !rate_has_bucket(&limit->rate) && !scope_takes_customers(&limit->scope))
		return refuse("%s has no bucket; leave out --%s", rate_text(&limit->rate).text,
			      option);
	if (drop < 0)
		return refuse("--drop: '%.80s' is not tail, fair or early", args->value[OPT_DROP]);
	/* These options delay or pick packets by the bucket's level. Under --count-dropped, most of
	 * that level comes from packets that never pass. */
	TRY(args_exclude(args, OPT_COUNT_DROPPED, OPT_DELAY));
	TRY(args_exclude(args, OPT_COUNT_DROPPED, OPT_DROP));
	TRY(args_exclude(args, OPT_COUNT_DROPPED, OPT_SHARED));
	limit->count_dropped = args->value[OPT_COUNT_DROPPED];
	limit->drop = (uint8_t)drop;
	limit->delay = args->value[OPT_DELAY];
	if (args->value[OPT_BAN])
		return time_parse("--ban", args->value[OPT_BAN], NS_PER_MS, TIME_LONGEST,
				  &limit->ban);
	return 0;
}

static int read_pool(const char *pool, struct limit *limit)
{
	if (!pool)
		return 0;
	if (limit->scope.fields)
		return refuse(
			"--shared works only with the scope total, not %s: hosts share one budget, not their flows",
			scope_text(&limit->scope).text);
	if (!rate_has_bucket(&limit->rate))
		return refuse("%s cannot be shared out; leave out --shared",
			      rate_text(&limit->rate).text);
	TRY(name_check("--shared", pool, POOL_MARKS, POOL_NAME_SIZE - 1));
	strncpy(limit->pool, pool, POOL_NAME_SIZE - 1);
	return 0;
}

static int read_framing(const struct args *args, struct limit *limit)
{
	const char *overhead = args->value[OPT_OVERHEAD] ?: "0";
	const char *option = args_first_of(args, OPTION(OVERHEAD) | OPTION(MIN_FRAME));
	uint64_t bytes;

	if (option && limit->rate.kind == RATE_PACKETS)
		return refuse("--%s needs a rate in bits or bytes, and %s counts packets", option,
			      rate_text(&limit->rate).text);
	if (count_parse("--overhead", overhead + (*overhead == '-'), 0, MOST_FRAMING_BYTES,
			&bytes) < 0)
		return refuse("--overhead: '%.80s' is not a number of bytes from -%d to %d",
			      overhead, MOST_FRAMING_BYTES, MOST_FRAMING_BYTES);
	limit->overhead = (int16_t)(*overhead == '-' ? -(int)bytes : (int)bytes);
	TRY(count_parse("--min-frame", args->value[OPT_MIN_FRAME] ?: "0", 0, MOST_FRAMING_BYTES,
			&bytes));
	limit->min_frame = (uint16_t)bytes;
	return 0;
}

int limit_from_args(const struct args *args, uint64_t wall_clock, struct limit *limit)
{
	memset(limit, 0, sizeof(*limit));
	if (args->word_count < 2)
		return refuse("a limit needs a scope and a rate, such as: flow 5/s");
	TRY(scope_parse(args->words[0], &limit->scope));
	TRY(rate_parse(args->words[1], &limit->rate));
	if (args_name_customer(args) && !rate_has_bucket(&limit->rate))
		TRY(burst_parse_kept(args->value[OPT_BURST], &limit->burst));
	else
		TRY(burst_parse(args->value[OPT_BURST], &limit->rate, &limit->burst));
	TRY(match_from_args(args, &limit->match));
	if (limit->match.direction == MATCH_INGRESS)
		limit->match.direction = MATCH_UNSTATED;
	limit->dry_run = args->value[OPT_DRY_RUN];
	TRY(expiry_from_args(args, wall_clock, &limit->until));
	TRY(read_overflow(args, limit));
	TRY(read_pool(args->value[OPT_SHARED], limit));
	TRY(child_from_args(args, &limit->rate, &limit->child));
	TRY(read_framing(args, limit));
	return read_name(args, limit);
}

static void append_option(char text[LB_STATEMENT_SIZE], enum option_id option, const char *value)
{
	args_append(text, LB_STATEMENT_SIZE, option, value);
}

void limit_format(const struct limit *limit, char text[LB_STATEMENT_SIZE])
{
	snprintf(text, LB_STATEMENT_SIZE, "set-rate %s %s", scope_text(&limit->scope).text,
		 rate_text(&limit->rate).text);
	match_append_options(&limit->match, text, LB_STATEMENT_SIZE);
	if (limit->burst.kind != BURST_DEFAULT)
		append_option(text, OPT_BURST, burst_text(&limit->rate, &limit->burst).text);
	if (*limit->name && !limit_has_canonical_name(limit))
		append_option(text, OPT_NAME, limit->name);
	if (limit->dry_run)
		append_option(text, OPT_DRY_RUN, NULL);
	if (limit->until)
		append_option(text, OPT_UNTIL, date_text(limit->until).text);
	if (limit->ban)
		append_option(text, OPT_BAN, time_text(limit->ban).text);
	if (limit->count_dropped)
		append_option(text, OPT_COUNT_DROPPED, NULL);
	if (limit->delay)
		append_option(text, OPT_DELAY, NULL);
	if (limit->drop != DROP_TAIL)
		append_option(text, OPT_DROP, drop_names[limit->drop]);
	if (*limit->pool)
		append_option(text, OPT_SHARED, limit->pool);
	child_append(&limit->child, text, LB_STATEMENT_SIZE);
	if (limit->overhead)
		append_option(text, OPT_OVERHEAD, phrase_of("%d", limit->overhead).text);
	if (limit->min_frame)
		append_option(text, OPT_MIN_FRAME, phrase_of("%u", limit->min_frame).text);
}

bool limit_equal(const struct limit *one, const struct limit *other)
{
	char texts[2][LB_STATEMENT_SIZE];

	limit_format(one, texts[0]);
	limit_format(other, texts[1]);
	return strcmp(texts[0], texts[1]) == 0;
}

void allow_format(const struct match *match, char text[LB_STATEMENT_SIZE])
{
	snprintf(text, LB_STATEMENT_SIZE, "allow");
	match_append_options(match, text, LB_STATEMENT_SIZE);
}

/* Works on a copy, because the text may be in a map that someone is writing to. */
static int parse_stored(const char *text, const char *command, char copy[LB_STATEMENT_SIZE],
			struct args *args)
{
	if (!memccpy(copy, text, '\0', LB_STATEMENT_SIZE) || !memchr(copy, '\0', LB_STATEMENT_SIZE))
		return refuse("a statement is too long");
	TRY(line_parse(copy, args));
	if (!args->command || strcmp(args->command, command) != 0)
		return refuse("a statement does not begin with %s", command);
	return 0;
}

int limit_parse(const char *text, struct limit *limit)
{
	char copy[LB_STATEMENT_SIZE];
	struct args args;

	TRY(parse_stored(text, "set-rate", copy, &args));
	TRY(args_check(&args, OPTIONS_LIMIT & ~OPTION(EXPIRE), 2));
	return limit_from_args(&args, 0, limit);
}

int allow_parse(const char *text, struct match *match)
{
	char copy[LB_STATEMENT_SIZE];
	struct args args;

	TRY(parse_stored(text, "allow", copy, &args));
	TRY(args_check(&args, OPTIONS_MATCH, 0));
	TRY(match_from_args(&args, match));
	return match_is_empty(match) ? refuse("an allow matches everything") : 0;
}

#define DNS_PORT 53

static bool may_accept(const struct match *match, struct lb_packet packet, uint32_t known)
{
	packet.unread = LB_ALL_FIELDS & ~(known | LB_FIELD_BIT(PROTO) | LB_FIELD_BIT(KIND));
	for (packet.key.family = 0; packet.key.family < LB_FAMILIES; packet.key.family++)
		if (match_judge(match, &packet) != MATCH_NO)
			return true;
	return false;
}

bool match_can_be_answered(const struct match *match)
{
	const struct lb_packet query = {.key = {.proto = IPPROTO_UDP, .dport = DNS_PORT}};
	struct lb_packet syn = {
		.key.proto = IPPROTO_TCP, .kind = LB_KIND_SYN, .tcp_flags = LB_TCP_SYN};

	if (may_accept(match, query, LB_FIELD_BIT(DPORT)) ||
	    may_accept(match, syn, LB_FIELD_BIT(TCP_FLAGS)))
		return true;
	syn.tcp_flags |= LB_TCP_ECE | LB_TCP_CWR;
	return may_accept(match, syn, LB_FIELD_BIT(TCP_FLAGS));
}

/* `allow` is a constant that is known to parse. */
static bool is_within(const struct match *match, const char *allow)
{
	struct match wider;

	allow_parse(allow, &wider);
	return match_covers(&wider, match);
}

bool limit_asks_for_proof(const struct limit *limit)
{
	const struct match *match = &limit->match;

	if (limit->dry_run || (limit->drop != DROP_FAIR && !limit->ban) ||
	    !match_can_be_answered(match))
		return false;
	return limit->drop == DROP_FAIR || is_within(match, "allow --syn") ||
	       is_within(match, "allow --tcp-flags syn,no-ack");
}
