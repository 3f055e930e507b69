#include "attach/detach.h"
#include "attach/keep.h"
#include "cmd/common/command.h"
#include "report/format/json.h"
#include "state/find/pins.h"
#include "util/text.h"

static struct keep keep_of(const struct args *args)
{
	return (struct keep){args->value[OPT_KEEP], args->value[OPT_FORCE]};
}

static void say_what_is_kept(const struct args *args, const char *word)
{
	if (args->value[OPT_KEEP] && store_is_kept(word))
		say("Its state is kept in %s, for the next attach.", store_folder(word).text);
	else if (left_usage_exists(word))
		say("The usage that nobody has read is kept; `sudo lbctl usage --reset --dev %s` prints it.",
		    word);
}

/* `detached` is the list for --json, and NULL without it. */
static int detach_one(const struct args *args, const char *word, bool is_zone,
		      json_object *detached)
{
	int exists = args->value[OPT_IF_EXISTS] ? detach_finds(word, is_zone) : true;

	if (!exists && !detached)
		say("%s: unchanged", word);
	if (exists <= 0)
		return exists;

	int was_zone =
		is_zone ? detach_zone(word, keep_of(args)) : detach_named(word, keep_of(args));

	TRY(was_zone);
	if (detached) {
		json_append_text(detached, word);
		return 0;
	}
	say("Detached from %s%s.", is_zone || was_zone ? "the zone " : "", word);
	say_what_is_kept(args, word);
	return 0;
}

/* A mistyped name stops it before anything is detached. */
static int detach_each(const struct args *args, json_object *detached)
{
	for (size_t i = 0; args->word_count > 1 && i < args->word_count; i++)
		if (!args->value[OPT_IF_EXISTS])
			TRY(detach_check(args->words[i]));
	for (size_t i = 0; i < args->word_count; i++)
		if (text_choice(args->words[i], args->words, i) < 0)
			TRY(detach_one(args, args->words[i], false, detached));
	return 0;
}

/* Returns how many there were. */
static int forget_gone(const struct args *args)
{
	AUTO_GROWING struct store_names left = {0};
	int count = detach_gone(false, keep_of(args));

	if ((count > 0 || (!count && args->value[OPT_GONE])) && !args->value[OPT_JSON])
		say("Forgot %s.",
		    text_count((size_t)count, "deleted interface", "deleted interfaces").text);
	if (count > 0 && !args->value[OPT_JSON] && !args->value[OPT_KEEP])
		left_usage_list(&left);
	if (left.count)
		puts("The usage that nobody has read is kept; `sudo lbctl usage` shows it.");
	return count;
}

/* One that fails must not keep the others attached. Returns what forget_gone() does. */
static int detach_all(const struct args *args, json_object *detached)
{
	AUTO_GROWING struct targets targets = {0};
	size_t failed = 0;

	TRY(target_need_root("detach", NULL));
	TRY(target_list(&targets));
	for (size_t i = 0; i < targets.count; i++)
		if (detach_one(args, targets.items[i].name,
			       index_is_of_zone(targets.items[i].index), detached) < 0) {
			complain("%s", error_message());
			failed++;
		}

	int forgotten = forget_gone(args);

	TRY(forgotten);
	return failed ? fail("%zu of %zu were not detached", failed, targets.count) : forgotten;
}

static int detach_chosen(const struct args *args, json_object *detached)
{
	if (args->value[OPT_ZONE])
		return detach_one(args, args->value[OPT_ZONE], true, detached);
	if (args->value[OPT_GONE])
		return forget_gone(args);
	return args->value[OPT_ALL] ? detach_all(args, detached) : detach_each(args, detached);
}

static int run(const struct args *args)
{
	const char *zone = args->value[OPT_ZONE];
	int choices =
		!!args->word_count + !!zone + !!args->value[OPT_ALL] + !!args->value[OPT_GONE];

	if (choices != 1)
		return synopsis_refuse(&command_detach, choices ? "give one of these at a time"
								: "too few arguments");

	AUTO_JSON json_object *document = json_document();
	json_object *detached = args->value[OPT_JSON] ? json_add_array(document, "detached") : NULL;
	int forgotten = detach_chosen(args, detached);

	TRY(forgotten);
	if (!detached)
		return 0;
	json_add_count(document, "forgotten", (uint64_t)forgotten);
	json_add_flag(document, "changed", forgotten || json_object_array_length(detached));
	json_print(document, stdout);
	return 0;
}

const struct command command_detach = {
	.name = "detach",
	.summary = "remove all that attach set up, with the policy and the counters",
	.usage = "DEV... | --zone NAME | --all | --gone\n[--keep] [--force] [--if-exists]",
	.details =
		"Needs root. Other programs and qdiscs on the interface stay. A member leaves its\n"
		"zone with its own rates, and the zone stays until it is detached itself.\n"
		"Usage that has not been read stays on disk, for `usage` or the next attach.",
	.example = "sudo lbctl detach eth0\nsudo lbctl detach --gone",
	.options = OPTION(ZONE) | OPTION(ALL) | OPTION(GONE) | OPTION(KEEP) | OPTION(FORCE) |
		   OPTION(IF_EXISTS) | OPTION(JSON),
	.max_words = ARGS_ANY_NUMBER,
	.run = run,
};
