#include "cmd/common/command.h"

#include "netlink/link.h"
#include "policy/value/address_text.h"
#include "policy/value/mac.h"
#include "util/text.h"

#include <string.h>

int synopsis_refuse(const struct command *command, const char *fault)
{
	int length = (int)strcspn(command->usage, "\n");

	return refuse("%s; usage: lbctl %s %.*s%s%s", fault, command->name, length, command->usage,
		      command->usage[length] ? " ..." : "",
		      command->options & OPTION(DEV) ? " [--dev DEV]" : "");
}

static bool is_interface(const char *word)
{
	struct link link;

	return link_get_named(word, &link) == 0 && link.ifindex;
}

int synopsis_check_word(const struct command *command, const struct args *args, const char *word)
{
	if (command->options & OPTION(DEV) && !args->value[OPT_DEV] && is_interface(word))
		return synopsis_refuse(
			command, phrase_of("to pick the interface, write --dev %s", word).text);
	return 0;
}

int synopsis_check(const struct command *command, const struct args *args)
{
	if (args->value[OPT_DEV] && strncmp(command->usage, "DEV", strlen("DEV")) == 0)
		return refuse("%s takes the interface without --dev; write 'lbctl %s %.80s'",
			      command->name, command->name, args->value[OPT_DEV]);
	TRY(args_check(args, command->options | OPTIONS_GLOBAL, ARGS_ANY_NUMBER));
	if (args->word_count < command->min_words)
		return synopsis_refuse(command, "too few arguments");
	if (args->word_count <= command->max_words)
		return 0;
	for (size_t i = 0; i < args->word_count; i++)
		TRY(synopsis_check_word(command, args, args->words[i]));
	return synopsis_refuse(
		command, phrase_of("unexpected '%.80s'", args->words[command->max_words]).text);
}

int prefix_words_parse(const struct command *command, const struct args *args, bool takes_macs,
		       struct prefixes *prefixes)
{
	for (size_t i = 0; i < args->word_count; i++) {
		for (const char *rest = args->words[i]; rest;) {
			struct phrase item = text_next_item(&rest);
			struct prefix mac;

			if (takes_macs && mac_read(item.text, &mac)) {
				APPEND(prefixes, mac);
			} else if (prefixes_parse(command->name, item.text, prefixes) < 0) {
				TRY(synopsis_check_word(command, args, item.text));
				return prefixes_parse(command->name, item.text, prefixes);
			}
		}
	}
	SORT_DISTINCT(prefixes, prefix_order);
	return 0;
}

struct phrase prefix_words_text(const struct prefixes *prefixes)
{
	return prefixes->count == 1 ? prefix_text(prefixes->items)
				    : text_count(prefixes->count, "prefix", "prefixes");
}

int command_open(const struct args *args, struct opened *opened)
{
	TRY(attachment_open_one(args->value[OPT_DEV], &opened->attachment));
	return change_begin(opened->attachment, &opened->change);
}

void command_close(struct opened *opened)
{
	change_end(&opened->change);
	attachment_close(&opened->attachment);
}

bool command_report(const struct args *args, json_object *outcome)
{
	AUTO_JSON json_object *document = outcome;
	const bool changed = json_object_get_boolean(json_at(document, "/changed"));

	if (args->value[OPT_JSON])
		json_print(document, stdout);
	else if (!changed)
		say("%s: unchanged", json_text_at(document, "/interface"));
	return changed && !args->value[OPT_JSON];
}
