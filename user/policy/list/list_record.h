/* Works out which addresses one line of a list means, from its cells. It does not matter here
 * whether those came from text, CSV or JSON. No cell that could change the answer is passed over:
 * it is used, or it agrees with the others, or the line is refused. */
#pragma once

#include "policy/value/address_text.h"

/* What a column's name says that it may hold. A cell without a name has none of these. */
enum column_role {
	COLUMN_NAMED = 1,
	COLUMN_ADDRESS = 2,
	COLUMN_START = 4,
	COLUMN_END = 8,
	COLUMN_LENGTH = 16, /* or a netmask */
	COLUMN_SIZE = 32,   /* a number of addresses */
	COLUMN_MASK = 64,   /* a length or a netmask, and nothing else */
	COLUMN_VAGUE = 128, /* other words may change what the name means, as in "ban_length" */
};

/* "DstIP", "range_start", "Netmask": a set of enum column_role. */
uint8_t column_roles(const char *name);

#define RECORD_ADDRESSES 4

/* What came between an address and the one before it. */
enum record_gap {
	GAP_NOTHING,
	GAP_DASH,
	GAP_MASK, /* the word "netmask" */
	GAP_SLASH,
	GAP_REMARK,
};

/* Start with list_record_begin(). */
struct list_record {
	size_t count;
	enum record_gap gap; /* since the last address */
	bool needs_end;	     /* the last address had a dash right behind it */
	bool begins_with_word;
	bool word_follows;	  /* the cell that is being added, as in "25 failed logins" */
	struct phrase unreadable; /* a cell that should have held an end or a length */
	long length, size;	  /* from cells that say so; -1 if there is none */
	long number;		  /* which may be a length or a count; -1 if there is none */
	struct record_address {
		struct written_range written;
		uint8_t roles;
		enum record_gap gap;
	} addresses[RECORD_ADDRESSES];
};

/* Some lines can be read in two ways, and only the rest of their file tells which is meant. */
struct list_doubt {
	size_t doubtful, clear;
	struct phrase example;
};

struct list_doubts {
	struct list_doubt lengths; /* "192.0.2.0 24": a prefix, or an address with a count? */
	struct list_doubt ranges;  /* "192.0.2.1 203.0.113.9": a range, or two addresses? */
};

void list_record_begin(struct list_record *record);
/* May change the text. */
int list_record_add(struct list_record *record, char *text, uint8_t roles);
/* In place of those two, for a line of JSON. The record is left without an address if the line only
 * describes the list. */
int list_json_read(const char *line, struct list_record *record);
/* For a record with at least one address. */
int list_record_resolve(const struct list_record *record, struct list_doubts *doubts,
			struct written_range *entry);

/* At the end of a file: refuses it if too many lines of either kind were doubtful. */
int list_doubts_check(const struct list_doubts *doubts);
