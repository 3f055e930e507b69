#include "cmd/common/prefix_words.h"

#include "cmd/common/synopsis.h"
#include "policy/value/address_text.h"

static int compare_prefixes(const void *one, const void *other)
{
	return prefix_compare(one, other);
}

int prefix_words_parse(const struct command *command, const struct args *args,
		       struct prefixes *prefixes)
{
	for (size_t i = 0; i < args->word_count; i++) {
		for (const char *rest = args->words[i]; rest;) {
			struct phrase item = text_next_item(&rest);

			if (prefixes_parse(command->name, item.text, prefixes) < 0) {
				TRY(synopsis_check_word(command, args, item.text));
				return prefixes_parse(command->name, item.text, prefixes);
			}
		}
	}
	SORT_DISTINCT(prefixes, compare_prefixes);
	return 0;
}

struct phrase prefix_words_text(const struct prefixes *prefixes)
{
	return prefixes->count == 1 ? prefix_text(prefixes->items)
				    : text_count(prefixes->count, "prefix", "prefixes");
}
