/* The lines of a policy file or a list, whatever their endings. */
#pragma once

#include "util/base.h"

#define TEXT_FILE_MAX (128U << 20)
#define TEXT_LINE_MAX 8192

struct text_file {
	FILE *file;
	FILE *packed; /* what `file` unpacks, or NULL */
	bool is_cut;  /* the compressed data ended too soon */
	const char *name;
	const char *kind;  /* "policy" or "list" */
	size_t most_bytes; /* TEXT_FILE_MAX if it is 0 */
	size_t bytes, line_number;
	uint64_t digest; /* of the lines so far, without their endings; not of a packed file */
	size_t length;	 /* of the line, which may be more than was kept */
	char line[TEXT_LINE_MAX + 1];
};

/* Opens `path`, or takes standard input for "-". */
int text_file_open(struct text_file *text, const char *path, const char *kind);
/* The same for a file that may be compressed. Its limits hold for what it unpacks to. */
int text_file_open_packed(struct text_file *text, const char *path, const char *kind);
void text_file_close(struct text_file *text);
#define AUTO_TEXT_FILE CLEANUP(text_file_close)

/* 1 if there was another line, and 0 at the end. */
int text_file_next(struct text_file *text);

/* Skips spaces and tabs, and also the byte-order marks that editors leave and the no-break spaces
 * of text that was pasted from a web page. */
char *text_skip_blanks(char *text);
