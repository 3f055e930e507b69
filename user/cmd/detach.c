#include "attach/detach.h"
#include "attach/left_usage.h"
#include "cmd/command.h"
#include "cmd/synopsis.h"
#include "state/zone_roll.h"
#include "util/text.h"

static struct keep keep_of(const struct args *args)
{
	return (struct keep){args->value[OPT_KEEP], args->value[OPT_FORCE]};
}

static void say_what_is_kept(const struct args *args, const char *word)
{
	AUTO_FREE char *name = text_harmless(word);
	AUTO_FREE char *folder = text_harmless(store_folder(word).text);

	if (args->value[OPT_KEEP] && store_is_kept(word))
		printf("Its state is kept in %s, for the next attach.\n", folder);
	else if (left_usage_exists(word))
		printf("The usage that nobody has read is kept; `sudo lbctl usage --reset --dev %s` prints it.\n",
		       name);
}

static int detach_one(const struct args *args, const char *word, bool is_zone)
{
	AUTO_FREE char *name = text_harmless(word);
	int was_zone =
		is_zone ? detach_zone(word, keep_of(args)) : detach_named(word, keep_of(args));

	TRY(was_zone);
	printf("Detached from %s%s.\n", is_zone || was_zone ? "the zone " : "", name);
	say_what_is_kept(args, word);
	return 0;
}

/* A mistyped name stops it before anything is detached. */
static int detach_each(const struct args *args)
{
	for (size_t i = 0; args->word_count > 1 && i < args->word_count; i++)
		TRY(detach_check(args->words[i]));
	for (size_t i = 0; i < args->word_count; i++)
		if (text_choice(args->words[i], args->words, i) < 0)
			TRY(detach_one(args, args->words[i], false));
	return 0;
}

static int forget_gone(const struct args *args, bool says_if_none)
{
	AUTO_GROWING struct store_names left = {0};
	int count = detach_gone(false, keep_of(args));

	TRY(count);
	if (count || says_if_none)
		printf("Forgot %s.\n",
		       text_count((size_t)count, "deleted interface", "deleted interfaces").text);
	if (count && !args->value[OPT_KEEP])
		left_usage_list(&left);
	if (left.count)
		puts("The usage that nobody has read is kept; `sudo lbctl usage` shows it.");
	return 0;
}

/* One that fails must not keep the others attached. */
static int detach_all(const struct args *args)
{
	AUTO_GROWING struct targets targets = {0};
	size_t failed = 0;

	TRY(target_need_root("detach", NULL));
	TRY(target_list(&targets));
	for (size_t i = 0; i < targets.count; i++)
		if (detach_one(args, targets.items[i].name,
			       index_is_of_zone(targets.items[i].index)) < 0) {
			complain("%s", error_message());
			failed++;
		}
	TRY(forget_gone(args, false));
	return failed ? fail("%zu of %zu were not detached", failed, targets.count) : 0;
}

static int run(const struct args *args)
{
	const char *zone = args->value[OPT_ZONE];
	int choices =
		!!args->word_count + !!zone + !!args->value[OPT_ALL] + !!args->value[OPT_GONE];

	if (choices != 1)
		return synopsis_refuse(&command_detach, choices ? "give one of these at a time"
								: "too few arguments");
	if (zone)
		return detach_one(args, zone, true);
	if (args->value[OPT_GONE])
		return forget_gone(args, true);
	return args->value[OPT_ALL] ? detach_all(args) : detach_each(args);
}

const struct command command_detach = {
	.name = "detach",
	.summary = "remove all that attach set up, with the policy and the counters",
	.usage = "DEV... | --zone NAME | --all | --gone\n[--keep] [--force]",
	.details =
		"Needs root. Other programs and qdiscs on the interface stay. A member leaves its\n"
		"zone with its own rates, and the zone stays until it is detached itself.\n"
		"Usage that has not been read stays on disk, for `usage` or the next attach.",
	.example = "sudo lbctl detach eth0\nsudo lbctl detach --gone",
	.options = OPTION(ZONE) | OPTION(ALL) | OPTION(GONE) | OPTION(KEEP) | OPTION(FORCE),
	.max_words = ARGS_ANY_NUMBER,
	.run = run,
};
