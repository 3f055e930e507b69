#include "util/text_file.h"

#include "util/error.h"
#include "util/text.h"
#include "util/unpack.h"

#include <errno.h>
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

int text_file_open_packed(struct text_file *text, const char *path, const char *kind)
{
	TRY(text_file_open(text, path, kind));
	text->packed = text->file;
	text->file = unpack_open(fileno(text->packed), &text->is_cut);
	return text->file ? 0 : refuse("cannot read %s: %m", text->name);
}

static void close_stream(FILE **file)
{
	if (*file && *file != stdin)
		fclose(*file);
	*file = NULL;
}

void text_file_close(struct text_file *text)
{
	close_stream(&text->file);
	close_stream(&text->packed);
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

/* `text->line` has the bytes before the NUL. */
static int refuse_binary(struct text_file *text)
{
	static const char *const archives[][2] = {{"PK\3\4", "zip"},
						  {"BZh", "bzip2"},
						  {"\xfd"
						   "7zXZ",
						   "xz"}};

	for (size_t i = 0; text->line_number == 1 && i < COUNT_OF(archives); i++)
		if (strncmp(text->line, archives[i][0], strlen(archives[i][0])) == 0)
			return refuse("%s is compressed with %s; unpack it first", text->name,
				      archives[i][1]);
	return refuse("%s:%zu: a NUL byte: this is binary or UTF-16; save the %s as UTF-8 text",
		      text->name, text->line_number, text->kind);
}

int text_file_next(struct text_file *text)
{
	const size_t most = most_bytes(text);
	struct stat status;
	size_t length = 0;
	int byte;

	if (!text->line_number++ && fstat(fileno(text->packed ?: text->file), &status) == 0 &&
	    (size_t)status.st_size > most)
		return refuse_size(text);
	for (; (byte = read_byte(text)) > 0 && byte != '\n' && text->bytes <= most; length++)
		text->line[MIN(length, TEXT_LINE_MAX)] = (char)byte;
	text->line[MIN(length, TEXT_LINE_MAX)] = '\0';
	text->length = length;
	if (text->bytes > most)
		return refuse_size(text);
	if (byte == '\0')
		return refuse_binary(text);
	if (byte == EOF && (text->is_cut || (ferror(text->file) && errno == EBADMSG)))
		return refuse("%s is compressed, and is %s, so none of it was used", text->name,
			      text->is_cut ? "cut short" : "damaged");
	if (byte == EOF && ferror(text->file))
		return refuse("cannot read %s: %m", text->name);
	if (!text->packed)
		text->digest = text_hash(text->digest ?: TEXT_HASH_START, text->line,
					 MIN(length, TEXT_LINE_MAX) + 1);
	return byte != EOF || length > 0;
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
