#include "sim/capture_file.h"

#include "sim/copies.h"
#include "sim/link_types.h"
#include "util/error.h"
#include "util/text.h"
#include "util/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <pcap/pcap.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>

#define BUFFER_BYTES (256 << 10)

struct capture_file {
	const char *name;
	int descriptor;
	off_t origin, size; /* both 0 for a pipe */
	pcap_t *pcap;
	int link_type;
	bool cut;
	struct copies copies;
	uint64_t copy_count;
	uint8_t reframed[REFRAMED_BYTES];
	char buffer[BUFFER_BYTES];
};

static int copy_to_temporary_file(struct capture_file *file)
{
	const char *directory = getenv("TMPDIR") ?: "/var/tmp";
	struct path path = path_printf("%s/lbctl-XXXXXX", directory);
	AUTO_CLOSE int source = file->descriptor;
	ssize_t size;

	file->descriptor = mkostemp(path.text, O_CLOEXEC);
	if (file->descriptor < 0 || unlink(path.text) < 0)
		return fail("cannot keep a copy of %s in %s: %m; set TMPDIR", file->name,
			    directory);
	while ((size = read(source, file->buffer, sizeof(file->buffer))) > 0) {
		if (write(file->descriptor, file->buffer, (size_t)size) != size)
			return fail("no room for a copy of %s in %s; set TMPDIR", file->name,
				    directory);
		file->size += size;
	}
	return size < 0 ? fail("cannot read %s: %m", file->name) : 0;
}

static int open_descriptor(struct capture_file *file, const char *path, bool repeatable)
{
	bool standard = is_standard_stream(path);
	struct stat status;

	file->name = standard ? "standard input" : path;
	file->descriptor = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	if (file->descriptor < 0 || fstat(file->descriptor, &status) < 0)
		return refuse("cannot read %s: %m", file->name);
	if (S_ISDIR(status.st_mode) || isatty(file->descriptor))
		return refuse("%s is a %s; name a capture, or pipe one in with `tcpdump -w -`",
			      file->name, S_ISDIR(status.st_mode) ? "directory" : "terminal");
	if (!S_ISREG(status.st_mode))
		return repeatable ? copy_to_temporary_file(file) : 0;
	file->origin = lseek(file->descriptor, 0, SEEK_CUR);
	file->size = status.st_size;
	return 0;
}

int capture_file_open(const char *path, bool repeatable, struct capture_file **file)
{
	CLEANUP(capture_file_close) struct capture_file *made = allocate(1, sizeof(*made));

	TRY(open_descriptor(made, path, repeatable));
	*file = TAKE(made);
	return 0;
}

static void stop_reading(struct capture_file *file)
{
	if (file->pcap)
		pcap_close(TAKE(file->pcap));
	copies_forget(&file->copies);
	file->copy_count = 0;
}

void capture_file_close(struct capture_file **file)
{
	if (*file) {
		stop_reading(*file);
		close_descriptor(&(*file)->descriptor);
	}
	free(TAKE(*file));
}

static int refuse_capture(const struct capture_file *file, const char *cause)
{
	if (strstr(cause, strerror(EBADMSG)))
		return refuse(
			"%s is damaged, and cannot be unpacked; `gzip -t` or `zstd -t` says more",
			file->name);
	if (strstr(cause, "different from the type"))
		return refuse(
			"%s mixes interfaces of different kinds, which libpcap cannot read (%s); keep the Ethernet ones with `tshark -r FILE -Y 'frame.encap_type == 1' -w - | editcap -F pcap -T ether - out.pcap`",
			file->name, cause);
	if (strstr(cause, "different from"))
		return refuse(
			"%s mixes interfaces of different settings, which libpcap cannot read (%s); convert it with `editcap -F pcap FILE out.pcap`",
			file->name, cause);
	if (!file->pcap)
		return refuse(
			"%s is not a pcap or pcapng capture (%s); unpack it unless it is gzip or zstd, or convert it with `editcap -F pcap FILE out.pcap`",
			file->name, cause);
	return refuse(
		"%s is damaged (%s); keep the part before that with `editcap -F pcap FILE out.pcap`",
		file->name, cause);
}

static int check_link_type(const struct capture_file *file)
{
	if (link_type_is_known(file->link_type))
		return 0;
	return refuse(
		"%s has the link type '%s'; capture on an Ethernet or tun device, or with `tcpdump -i any`",
		file->name, pcap_datalink_val_to_description_or_dlt(file->link_type));
}

int capture_file_start(struct capture_file *file)
{
	char cause[PCAP_ERRBUF_SIZE];

	stop_reading(file);
	if (file->size)
		lseek(file->descriptor, file->origin, SEEK_SET);

	FILE *stream = unpack_open(file->descriptor, &file->cut);

	if (!stream)
		return fail("cannot read %s: %m", file->name);
	setvbuf(stream, file->buffer, _IOFBF, sizeof(file->buffer));
	__fsetlocking(stream, FSETLOCKING_BYCALLER);
	file->pcap =
		pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, cause);
	if (!file->pcap) {
		fclose(stream);
		return refuse_capture(file, cause);
	}
	file->link_type = pcap_datalink(file->pcap);
	return check_link_type(file);
}

static int read_as_captured(struct capture_file *file, struct lb_frame *frame, uint64_t *stamp)
{
	struct pcap_pkthdr *header;
	const uint8_t *data;
	int status = pcap_next_ex(file->pcap, &header, &data);

	if (status != 1) {
		file->cut |= status == PCAP_ERROR;
		if (status == PCAP_ERROR && !feof(pcap_file(file->pcap)))
			return refuse_capture(file, pcap_geterr(file->pcap));
		return 0;
	}
	/* libpcap reads a pcap file's seconds as signed, which they are not. */
	*stamp = (uint32_t)header->ts.tv_sec * NS_PER_SECOND + (uint32_t)header->ts.tv_usec;
	*frame = (struct lb_frame){
		.data = data,
		.end = data + header->caplen,
		.length = MAX(header->len, header->caplen),
	};
	return 1;
}

int capture_file_read(struct capture_file *file, struct lb_frame *frame, uint64_t *stamp)
{
	for (;; file->copy_count++) {
		int status = read_as_captured(file, frame, stamp);

		if (status <= 0)
			return status;

		const uint64_t place = link_type_place(file->link_type, frame);

		link_type_reframe(file->link_type, frame, file->reframed);
		if (!place || !copies_is_copy(&file->copies, frame, place, *stamp))
			return 1;
	}
}

void capture_file_add_facts(const struct capture_file *file, struct traffic_facts *facts)
{
	facts->copies = file->copy_count;
	facts->hides_interfaces = file->link_type == DLT_LINUX_SLL;
	facts->cut_short = file->cut;
}

double capture_file_fraction_read(const struct capture_file *file)
{
	return file->size ? (double)lseek(file->descriptor, 0, SEEK_CUR) / (double)file->size : -1;
}
