#include "policy/list/list_reader.h"

#include "policy/list/list_record.h"
#include "util/error.h"

#include <ctype.h>
#include <string.h>

/* With the limit on bytes, it bounds the time that a small compressed file can take. */
#define MOST_LINES 4000000

static int add_entry(struct list_reader *reader, const struct written_range *entry)
{
	if (entry->has_host_bits && !reader->with_host_bits++)
		reader->first_with_host_bits = phrase_of(
			"%s of %s",
			address_range_text((struct address_range){entry->host, entry->host},
					   entry->family)
				.text,
			address_range_text(entry->range, entry->family).text);
	APPEND(&reader->load->ranges[entry->family], entry->range);
	reader->form.entries++;
	return ++reader->load->list.entries > ADDRESS_ENTRIES_MAX ? refuse(ADDRESS_ENTRIES_REFUSAL)
								  : 0;
}

static int add_record(struct list_reader *reader, const struct list_record *record)
{
	struct written_range entry;

	TRY(list_record_resolve(record, &reader->form.doubts, &entry));
	return add_entry(reader, &entry);
}

static int refuse_line(const char *line)
{
	return refuse(
		"'%.60s' is not an address, a prefix or a range such as 192.0.2.10-192.0.2.20",
		line);
}

/* Text and columns. */

static bool ends_word(const char *text)
{
	static const bool ends[UINT8_MAX + 1] = {
		[0] = true,   [' '] = true, ['\t'] = true, ['\f'] = true, [','] = true,
		[';'] = true, ['|'] = true, ['#'] = true,  ['"'] = true,  ['\''] = true,
		['('] = true, [')'] = true, ['['] = true,  [']'] = true,
	};

	return ends[(uint8_t)*text] || (*text == '\xc2' && text[1] == '\xa0');
}

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (!ends_word(text + length))
		length++;
	return length;
}

static bool is_before_word(const char *end)
{
	return *end == ' ' && isalpha((unsigned char)end[1]);
}

/* A semicolon begins a remark in Spamhaus's lists, and parts the columns in a spreadsheet's, which
 * puts no blank before it. */
static bool begins_comment(const struct list_form *form, const struct list_record *record,
			   char *mark)
{
	if (form->separator || (*mark != '#' && *mark != ';'))
		return false;
	if (*mark == '#' || !record->count)
		return *mark == '#';

	const char *next = text_skip_blanks(mark + 1);

	if (text_skip_blanks(mark - 1) != mark - 1 || mark[-1] == '\xa0' ||
	    (next != mark + 1 && is_before_word(next + word_length(next))))
		return true;
	next += *next == '"';

	const struct phrase word = phrase_of("%.*s", (int)word_length(next), next);

	return !address_text_resembles(word.text) &&
	       (!*word.text || word.text[strspn(word.text, "0123456789")]);
}

/* Each word counts as a cell of its own, so that an address is found even in a cell such as "host
 * 192.0.2.1". */
static int read_cells(const struct list_form *form, char *next, struct list_record *record)
{
	bool is_quoted = false;

	for (size_t column = 0; *next && (is_quoted || !begins_comment(form, record, next));) {
		char *end = next + word_length(next), mark = *end;

		if (end == next) {
			is_quoted ^= mark == '"' && form->separator != '\t';
			column += mark == form->separator && !is_quoted;
			next += mark == '\xc2' ? 2 : 1;
			continue;
		}
		record->word_follows = is_before_word(end);
		*end = '\0';

		int status = list_record_add(record, next,
					     column < form->columns ? form->roles[column] : 0);

		*end = mark;
		TRY(status);
		column += !form->separator;
		next = end;
	}
	return is_quoted && form->separator
		       ? refuse("a quote is not closed; a cell must end on the line where it begins")
		       : 0;
}

/* A line is a header if it names a column for addresses. A server's error message may pass for one,
 * and is refused later because no entry follows it. */
static bool read_header(struct list_form *form, char *line)
{
	const uint64_t hash = text_hash(TEXT_HASH_START, line, strlen(line));
	const char *separator = strpbrk(line, "\t,;|");
	struct list_form read = {.header_hash = hash};
	uint8_t all = 0;

	if (form->entries || form->columns)
		return hash == form->header_hash;
	if (separator && *text_skip_blanks((char *)separator))
		read.separator = *separator;
	for (bool is_quoted = false; *line && read.columns < LIST_COLUMNS;) {
		size_t length = 0;

		for (; line[length] && (is_quoted || line[length] != (read.separator ?: ' '));
		     length++)
			is_quoted ^= line[length] == '"';
		if (length || read.separator)
			all |= read.roles[read.columns++] =
				column_roles(phrase_of("%.*s", (int)length, line).text);
		line += length + (line[length] != '\0');
	}
	if (!(all & COLUMN_ADDRESS) && !(all & COLUMN_START && all & COLUMN_END))
		return false;
	*form = read;
	return true;
}

static int take_columns(struct list_reader *reader, char *line)
{
	struct list_record record;

	list_record_begin(&record);
	TRY(read_cells(&reader->form, line, &record));
	if (record.count)
		return record.begins_with_word ? refuse_line(line) : add_record(reader, &record);
	/* Spreadsheets write empty rows, and some name their separator in the first. */
	if (!line[strspn(line, ",;\"\t ")] || (strncmp(line, "sep=", 4) == 0 && strlen(line) == 5))
		return 0;
	return *line != '<' && read_header(&reader->form, line) ? 0 : refuse_line(line);
}

static int take_json(struct list_reader *reader, const char *line)
{
	struct list_record record;

	TRY(list_json_read(line, &record));
	return record.count ? add_record(reader, &record) : 0;
}

/* `ipset save`. */

static char *next_word(char **rest)
{
	char *word = text_skip_blanks(*rest), *end = word + strcspn(word, " \t");

	*rest = end + (*end != '\0');
	*end = '\0';
	return word;
}

static int take_ipset_create(struct list_form *form, char *rest)
{
	form->ipset.created = phrase_of("%s", next_word(&rest));
	form->ipset.netmask = 0;
	if (!strchr(next_word(&rest), ':'))
		return refuse(
			"'create' is not followed by a set's name and a type such as hash:net");
	for (const char *word; *(word = next_word(&rest));) {
		if (strcmp(word, "netmask") != 0 && strcmp(word, "bitmask") != 0)
			continue;

		char *end;

		form->ipset.netmask = strtol(next_word(&rest), &end, 10);
		form->ipset.any_netmask = true;
		if (*end || form->ipset.netmask <= 0)
			return refuse("the set's %s is not a length", word);
	}
	return 0;
}

static int take_ipset_add(struct list_reader *reader, char *rest)
{
	struct list_form *form = &reader->form;
	const char *set = next_word(&rest), *member = next_word(&rest);
	struct list_record record;
	struct written_range entry;

	if (strchr(member, ','))
		return refuse(
			"'%.60s' is more than an address; a list takes sets of the types hash:ip, hash:net and bitmap:ip",
			member);
	list_record_begin(&record);
	TRY(address_text_parse(member, &entry));
	/* The words of a comment are in quotes, and all that follows them is of no concern. */
	*strchrnul(rest, '"') = '\0';
	for (char *word; *(word = next_word(&rest));)
		TRY(list_record_add(&record, word, COLUMN_NAMED));
	if (record.count)
		return refuse(
			"there are several entries on this line; give each a line of its own");

	struct phrase *filled = &form->ipset.filled[entry.family];

	if (!*filled->text)
		*filled = phrase_of("%s", set);
	if (strcmp(filled->text, set) != 0 ||
	    (form->ipset.any_netmask && strcmp(form->ipset.created.text, set) != 0))
		return refuse(
			"the file holds several sets, which may have opposite purposes; take one, as with `ipset save %.32s`",
			set);
	if (form->ipset.netmask && entry.is_bare)
		written_range_widen(&entry, (unsigned)MIN(form->ipset.netmask,
							  prefix_full_length(entry.family)));
	return add_entry(reader, &entry);
}

static bool begins_with(const char *line, const char *word)
{
	return strncasecmp(line, word, strlen(word)) == 0 &&
	       (line[strlen(word)] == ' ' || line[strlen(word)] == '\t');
}

int list_reader_take(struct list_reader *reader, struct text_file *text)
{
	char *line = text_skip_blanks(text->line);

	if (*line == '#' || (*line == ';' && reader->form.separator != ';'))
		return 0;
	if (text->length > TEXT_LINE_MAX)
		return refuse(
			"the line is longer than %d bytes; give each entry a line of its own%s",
			TEXT_LINE_MAX, strchr("{[", *line) ? ", as `jq -c` does" : "");
	if (!*line)
		return 0;
	if (*line == '{' || (*line == '[' && strchr("{\"", *text_skip_blanks(line + 1))))
		return take_json(reader, line);
	if (!reader->form.columns && begins_with(line, "add"))
		return take_ipset_add(reader, line + strlen("add"));
	if (!reader->form.columns && begins_with(line, "create"))
		return take_ipset_create(&reader->form, line + strlen("create"));
	return take_columns(reader, line);
}

static int check_whole_file(const struct list_form *form)
{
	if (form->columns && !form->entries)
		return refuse(
			"no entry follows its first line, which may be a header or a server's error message");
	return list_doubts_check(&form->doubts);
}

int list_reader_finish(struct list_reader *reader)
{
	struct list_load *load = reader->load;

	TRY(check_whole_file(&reader->form));
	if (!load->list.entries)
		return refuse(
			"there is no entry for the list '%s', as after a failed download, so it was not loaded; `lbctl unset-list` removes a list",
			load->list.name);
	if (reader->with_host_bits)
		complain("warning: the host bits of %s were cleared, as in %s",
			 text_count(reader->with_host_bits, "prefix", "prefixes").text,
			 reader->first_with_host_bits.text);
	load->list.digest = TEXT_HASH_START;
	for (enum lb_family family = 0; family < LB_FAMILIES; family++) {
		struct address_ranges *ranges = &load->ranges[family];

		address_ranges_join(ranges);
		load->list.digest = text_hash(load->list.digest + ranges->count, ranges->items,
					      ranges->count * sizeof(*ranges->items));
	}
	if (!load->is_copy)
		load->list.loaded_at = clock_ns(CLOCK_REALTIME);
	return 0;
}

static int read_file(struct list_reader *reader, const char *path)
{
	AUTO_TEXT_FILE struct text_file text = {0};
	bool is_blank = true;
	int more;

	reader->form = (struct list_form){0};
	TRY(text_file_open_packed(&text, path, "list"));
	while ((more = text_file_next(&text)) > 0) {
		if (text.line_number > MOST_LINES)
			return refuse(
				"%s has more than 4,000,000 lines, the most that a list file may have",
				text.name);
		is_blank = is_blank && !*text_skip_blanks(text.line);
		if (list_reader_take(reader, &text) < 0)
			return refuse("%s:%zu: %s; the list was not loaded", text.name,
				      text.line_number, error_message());
	}
	TRY(more);
	if (is_blank)
		return refuse(
			"%s is empty and has no entry, as after a failed download, so the list was not loaded; a file that is meant to add nothing needs a # comment",
			text.name);
	return check_whole_file(&reader->form) < 0
		       ? refuse("%s: %s; the list was not loaded", text.name, error_message())
		       : 0;
}

int list_load_read(const char *name, const char *const *paths, size_t count, struct list_load *load)
{
	struct list_reader reader = {.load = load};

	TRY(list_name_parse("set-list", name, load->list.name));
	for (size_t i = 0; i < count; i++)
		TRY(read_file(&reader, paths[i]));
	return list_reader_finish(&reader);
}
