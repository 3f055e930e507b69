#include "policy/text_file.h"

#include "util/error.h"
#include "util/text.h"

#include <string.h>
#include <sys/stat.h>

int text_file_open(struct text_file *text, const char *path, const char *kind)
{
	if (is_standard_stream(path))
		*text = (struct text_file){.file = stdin, .name = "<stdin>", .kind = kind};
	else
		*text = (struct text_file){.file = fopen(path, "re"), .name = path, .kind = kind};
	return text->file ? 0 : refuse("cannot open %s: %m", path);
}

void text_file_close(struct text_file *text)
{
	if (text->file && text->file != stdin)
		fclose(text->file);
	text->file = NULL;
}

static size_t most_bytes(const struct text_file *text)
{
	return text->most_bytes ?: TEXT_FILE_MAX;
}

static int refuse_size(const struct text_file *text)
{
	return refuse("%s is larger than %zu MiB, the most that a %s file may be", text->name,
		      most_bytes(text) >> 20, text->kind);
}

/* CRLF and a lone CR come out as LF. */
static int read_byte(struct text_file *text)
{
	int byte = getc_unlocked(text->file);

	if (byte == '\r') {
		int next = getc_unlocked(text->file);

		if (next == '\n')
			text->bytes++;
		else
			ungetc(next, text->file);
		byte = '\n';
	}
	text->bytes += byte != EOF;
	return byte;
}

int text_file_next(struct text_file *text)
{
	struct stat status;
	int byte;

	if (!text->line_number++ && fstat(fileno(text->file), &status) == 0 &&
	    (size_t)status.st_size > most_bytes(text))
		return refuse_size(text);
	for (text->length = 0;; text->length++) {
		byte = read_byte(text);
		if (text->bytes > most_bytes(text))
			return refuse_size(text);
		if (byte == '\n' || byte == EOF)
			break;
		if (byte == '\0')
			return refuse(
				"%s:%zu: a NUL byte: this is binary or UTF-16; save the %s as UTF-8 text",
				text->name, text->line_number, text->kind);
		if (text->length < TEXT_LINE_MAX)
			text->line[text->length] = (char)byte;
	}
	if (ferror(text->file))
		return refuse("cannot read %s: %m", text->name);
	text->line[MIN(text->length, TEXT_LINE_MAX)] = '\0';
	text->digest = text_hash(text->digest ?: TEXT_HASH_START, text->line,
				 MIN(text->length, TEXT_LINE_MAX) + 1);
	return byte != EOF || text->length > 0;
}

char *text_skip_blanks(char *text)
{
	for (;;) {
		if (*text == ' ' || *text == '\t' || *text == '\f')
			text++;
		else if (*text == '\xc2' && text[1] == '\xa0')
			text += 2;
		else if (*text == '\xef' && text[1] == '\xbb' && text[2] == '\xbf')
			text += 3;
		else
			return text;
	}
}
