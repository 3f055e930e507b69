/* Sampled drops as a pcap file. */
#pragma once

#include "report/samples/drop.h"

#include <pcap/pcap.h>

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
