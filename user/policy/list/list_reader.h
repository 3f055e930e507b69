/* Reads lists in the forms in which they are published: text, columns with or without a header,
 * JSON lines and `ipset save`. A list is read whole or refused. */
#pragma once

#include "policy/list/address_list.h"
#include "policy/list/list_record.h"
#include "util/text_file.h"

#define LIST_COLUMNS 64

/* What the earlier lines of one file say about the later ones. */
struct list_form {
	size_t entries;
	size_t columns; /* of the header; 0 if there is none */
	char separator; /* between those, or 0 for blanks */
	uint8_t roles[LIST_COLUMNS];
	uint64_t header_hash;
	struct list_doubts doubts;
	struct {
		struct phrase created; /* the last set that was */
		long netmask; /* of that set, which widens its addresses; 0 if it has none */
		bool any_netmask;
		struct phrase filled[LB_FAMILIES];
	} ipset;
};

/* Start with a load that has its name, and zeroes. */
struct list_reader {
	struct list_load *load;
	struct list_form form;
	size_t with_host_bits;
	struct phrase first_with_host_bits;
};

/* Takes the file's present line, and may change it. */
int list_reader_take(struct list_reader *reader, struct text_file *text);
int list_reader_finish(struct list_reader *reader);

/* Reads the files as one list. "-" is standard input. Each may be compressed. */
int list_load_read(const char *name, const char *const *paths, size_t count,
		   struct list_load *load);
