#include "grammar.h"
#include "util/args.h"
#include "util/text.h"

#include <locale.h>

static struct args args;

static int parse(const char *text)
{
	static char line[256];

	snprintf(line, sizeof(line), "%s", text);
	return line_parse(line, &args);
}

static void options_and_words_mix_in_any_order(void **state)
{
	assert_accepted(parse("--dev eth0 set-rate --burst=10 flow --syn 5/s -- --odd"));
	assert_string_equal(args.command, "set-rate");
	assert_int_equal(args.word_count, 3);
	assert_string_equal(args.words[1], "5/s");
	assert_string_equal(args.words[2], "--odd");
	assert_string_equal(args.value[OPT_DEV], "eth0");
	assert_string_equal(args.value[OPT_BURST], "10");
	assert_true(args.given == (OPTION(DEV) | OPTION(BURST) | OPTION(SYN)));
}

static void a_command_line_may_have_any_number_of_words(void **state)
{
	char *argv[] = {"lbctl", "--json", "ban", "0", "1", "--dev", "eth0", "2", "3",
			"4",	 "5",	   "6",	  "7", "8", "--",    "9",    NULL};

	assert_accepted(args_parse_command_line(COUNT_OF(argv) - 1, argv, &args));
	assert_string_equal(args.command, "ban");
	assert_string_equal(args.value[OPT_DEV], "eth0");
	assert_int_equal(args.word_count, 10);
	for (int i = 0; i < 10; i++)
		assert_string_equal(args.words[i], phrase_of("%d", i).text);
}

static void every_option_is_found_by_its_name(void **state)
{
	for (int id = 0; id < OPTION_IDS; id++) {
		assert_accepted(parse(phrase_of("x --%s 1", option_specs[id].name).text));
		assert_true(args.given == OPTION_BIT(id));
	}
}

static void wrong_options_are_refused(void **state)
{
	assert_refused(parse("x --bur 10"), "did you mean --burst?");
	assert_refused(parse("x -burst 10"), "did you mean --burst?");
	assert_refused(parse("x --nonsense"), "unknown option '--nonsense'");
	assert_refused(parse("x --burst 1 --burst 2"), "--burst is given twice");
	assert_refused(parse("x --burst"), "--burst needs a value");
	assert_refused(parse("x --name ''"), "--name needs a value");
	assert_refused(parse("x --name --dry-run"), "--name needs a value");
	assert_refused(parse("x --dry-run=no"), "--dry-run takes no value");
	assert_refused(parse("x --dport 80, 443"), "'80, 443' has a space");
	assert_refused(parse("x src/24, 48"), "without spaces");
	assert_refused(parse("x 1 2 3 4 5 6 7 8 9"), "too many arguments");
}

static void a_command_takes_only_what_it_declares(void **state)
{
	assert_accepted(parse("show extra --json"));
	assert_accepted(args_check(&args, OPTION(JSON), 1));
	assert_refused(args_check(&args, OPTION(DEV), 1), "show does not take --json");
	assert_refused(args_check(&args, OPTION(JSON), 0), "unexpected 'extra'");
}

static void lines_are_split_as_a_shell_splits_them(void **state)
{
	assert_accepted(parse("sudo lbctl x 'a b' \"c'd\" e\\ f g#h $HOME # it's a comment"));
	assert_int_equal(args.word_count, 5);
	assert_string_equal(args.words[0], "a b");
	assert_string_equal(args.words[1], "c'd");
	assert_string_equal(args.words[2], "e f");
	assert_string_equal(args.words[3], "g#h");
	assert_string_equal(args.words[4], "$HOME");
	assert_refused(parse("x 'open"), "quote is not closed");
	assert_refused(parse("x \\"), "ends in a backslash");
}

static void control_characters_never_reach_a_terminal(void **state)
{
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));

	AUTO_FREE char *text = text_harmless("caf\xc3\xa9 \x1b[2J\n\xc2\x9b\xff\xe2\x80\xae");

	assert_string_equal(text, "caf\xc3\xa9 \\x1b[2J\\x0a\\xc2\\x9b\\xff\\xe2\\x80\\xae");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(options_and_words_mix_in_any_order),
		cmocka_unit_test(a_command_line_may_have_any_number_of_words),
		cmocka_unit_test(every_option_is_found_by_its_name),
		cmocka_unit_test(wrong_options_are_refused),
		cmocka_unit_test(a_command_takes_only_what_it_declares),
		cmocka_unit_test(lines_are_split_as_a_shell_splits_them),
		cmocka_unit_test(control_characters_never_reach_a_terminal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
