#include "policy/line.h"

#include "util/error.h"
#include "util/text_file.h"

#include <string.h>

#define MOST_WORDS (2 * OPTION_IDS)

/* Unquotes the word at `*cursor` where it lies, and moves on to the next. */
static int take_word(char **cursor)
{
	char *from = *cursor, *to = *cursor;
	char quote = 0;

	for (; *from && (quote || text_skip_blanks(from) == from); from++) {
		if (*from == quote)
			quote = 0;
		else if (!quote && (*from == '"' || *from == '\''))
			quote = *from;
		else if (*from == '\\' && quote != '\'' && !*++from)
			return refuse("the line ends in a backslash, and nothing follows it");
		else
			*to++ = *from;
	}
	if (quote)
		return refuse("a %c quote is not closed", quote);
	*cursor = text_skip_blanks(from);
	*to = '\0';
	return 0;
}

int line_parse(char *line, struct args *args)
{
	char *words[MOST_WORDS + 1] = {line};
	int count = 1;

	for (char *cursor = text_skip_blanks(line); *cursor && *cursor != '#';) {
		char *word = cursor;

		if (count == MOST_WORDS)
			return refuse("too many words for one command");
		TRY(take_word(&cursor));
		if (count > 1 || (strcasecmp(word, "sudo") != 0 && strcasecmp(word, "lbctl") != 0))
			words[count++] = word;
	}
	return args_parse(count, words, args);
}

char *line_find_continuation(char *line)
{
	bool begins_word = true;
	char quote = 0;

	if (!strchr(line, '\\'))
		return NULL;
	for (char *next = line; *next && (quote || !begins_word || *next != '#'); next++) {
		begins_word = text_skip_blanks(next) != next;
		if (*next == quote)
			quote = 0;
		else if (!quote && (*next == '"' || *next == '\''))
			quote = *next;
		else if (*next == '\\' && quote != '\'' && !*text_skip_blanks(++next))
			return next - 1;
	}
	return NULL;
}
