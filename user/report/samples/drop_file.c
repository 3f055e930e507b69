#include "report/samples/drop_file.h"

#include "util/error.h"
#include "util/text.h"

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <string.h>

int drop_file_open(struct drop_file *file, const char *path, bool has_ethernet)
{
	/* libpcap closes the stream that it is given. */
	FILE *stream =
		is_standard_stream(path) ? fdopen(dup(STDOUT_FILENO), "w") : fopen(path, "we");

	if (!stream)
		return fail("cannot write %s: %m", path);
	file->path = path;
	file->format = pcap_open_dead_with_tstamp_precision(
		has_ethernet ? DLT_EN10MB : DLT_RAW, LB_SAMPLE_BYTES, PCAP_TSTAMP_PRECISION_NANO);
	file->dumper = pcap_dump_fopen(file->format, stream);
	if (!file->dumper)
		return fail("cannot write %s: %s", path, pcap_geterr(file->format));
	return drop_file_flush(file);
}

/* A zone's file is of Ethernet frames, so a packet of a member without them gets a blank header. */
void drop_file_add(struct drop_file *file, const struct drop *drop)
{
	if (!file->dumper)
		return;

	uint32_t added =
		!drop->has_ethernet && pcap_datalink(file->format) == DLT_EN10MB ? ETH_HLEN : 0;
	const struct pcap_pkthdr header = {
		.ts = {(time_t)(drop->date / NS_PER_SECOND), (long)(drop->date % NS_PER_SECOND)},
		.caplen = MIN(added + drop->sample.captured, LB_SAMPLE_BYTES),
		.len = added + drop->sample.length,
	};
	const struct ether_header blank = {
		.ether_type =
			htons(drop->sample.frame[0] >> 4 == 4 ? ETHERTYPE_IP : ETHERTYPE_IPV6)};
	uint8_t frame[ETH_HLEN + LB_SAMPLE_BYTES];

	memcpy(frame, &blank, sizeof(blank));
	memcpy(frame + added, drop->sample.frame, LB_SAMPLE_BYTES);
	pcap_dump((u_char *)file->dumper, &header, frame);
}

int drop_file_flush(struct drop_file *file)
{
	if (file->dumper &&
	    (pcap_dump_flush(file->dumper) != 0 || ferror(pcap_dump_file(file->dumper))))
		return fail("cannot write %s: %m", file->path);
	return 0;
}

void drop_file_close(struct drop_file *file)
{
	if (file->dumper)
		pcap_dump_close(file->dumper);
	if (file->format)
		pcap_close(file->format);
	*file = (struct drop_file){0};
}
