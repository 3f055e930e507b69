/* One sampled drop, as a line of text, as JSON or in a pcap file. */
#pragma once

#include "lb_packet.h"
#include "lb_state.h"
#include "util/base.h"

#include <pcap/pcap.h>

struct drop {
	struct lb_sample sample;
	uint64_t date; /* CLOCK_REALTIME nanoseconds */
	const char *interface;
	const char *member;	  /* in a zone; otherwise NULL */
	const char *limit;	  /* NULL if it has been removed since */
	const char *source_class; /* under --drop fair; otherwise NULL */
	bool has_ethernet;
};

struct lb_packet drop_packet(const struct drop *drop);

void drop_print(const struct drop *drop, FILE *out);
void drop_print_json(const struct drop *drop, FILE *out);

/* Start with {0}. Until it is opened, adding and flushing do nothing. */
struct drop_file {
	const char *path;
	pcap_t *format;
	pcap_dumper_t *dumper;
};

/* "-" is standard output. */
int drop_file_open(struct drop_file *file, const char *path, bool has_ethernet);
void drop_file_add(struct drop_file *file, const struct drop *drop);
int drop_file_flush(struct drop_file *file);
void drop_file_close(struct drop_file *file);
