#include "util/unpack.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#define INPUT_BYTES (64 << 10)
#define GZIP_MAGIC "\x1f\x8b"
#define ZLIB_EXPECTS_GZIP 16

struct unpacker {
	int descriptor;
	ZSTD_DStream *zstd;
	z_stream gzip;
	bool is_gzip;
	bool is_midway; /* within a gzip member or a zstd frame, of which a file may have several */
	bool *cut;
	ZSTD_inBuffer input;
	uint8_t bytes[INPUT_BYTES];
};

static bool step_gzip(struct unpacker *unpacker, ZSTD_outBuffer *output)
{
	z_stream *gzip = &unpacker->gzip;

	gzip->next_in = unpacker->bytes + unpacker->input.pos;
	gzip->avail_in = (uInt)(unpacker->input.size - unpacker->input.pos);
	gzip->next_out = output->dst;
	gzip->avail_out = (uInt)output->size;

	int status = inflate(gzip, Z_NO_FLUSH);

	unpacker->input.pos = unpacker->input.size - gzip->avail_in;
	output->pos = output->size - gzip->avail_out;
	unpacker->is_midway = status != Z_STREAM_END;
	if (status == Z_STREAM_END)
		status = inflateReset(gzip);
	return status == Z_OK || status == Z_BUF_ERROR;
}

static bool step_zstd(struct unpacker *unpacker, ZSTD_outBuffer *output)
{
	size_t status = ZSTD_decompressStream(unpacker->zstd, output, &unpacker->input);

	unpacker->is_midway = status != 0;
	return !ZSTD_isError(status);
}

static ssize_t read_plain(void *cookie, char *to, size_t size)
{
	struct unpacker *unpacker = cookie;
	size_t held = MIN(unpacker->input.size - unpacker->input.pos, size);

	if (!held)
		return read(unpacker->descriptor, to, size);
	memcpy(to, unpacker->bytes + unpacker->input.pos, held);
	unpacker->input.pos += held;
	return (ssize_t)held;
}

static ssize_t read_packed(void *cookie, char *to, size_t size)
{
	struct unpacker *unpacker = cookie;
	ZSTD_inBuffer *input = &unpacker->input;
	ZSTD_outBuffer output = {.size = MIN(size, UINT_MAX)};

	output.dst = to;
	for (;;) {
		/* Midway, there may be output left even if the input is used up. */
		if ((input->pos < input->size || unpacker->is_midway) &&
		    !(unpacker->is_gzip ? step_gzip : step_zstd)(unpacker, &output)) {
			errno = EBADMSG;
			return -1;
		}
		if (output.pos)
			return (ssize_t)output.pos;
		if (input->pos < input->size)
			continue;

		ssize_t got = read(unpacker->descriptor, unpacker->bytes, INPUT_BYTES);

		if (got <= 0) {
			*unpacker->cut |= unpacker->is_midway;
			return got;
		}
		*input = (ZSTD_inBuffer){unpacker->bytes, (size_t)got, 0};
	}
}

static int close_unpacker(void *cookie)
{
	struct unpacker *unpacker = cookie;

	if (unpacker->is_gzip)
		inflateEnd(&unpacker->gzip);
	ZSTD_freeDStream(unpacker->zstd);
	free(unpacker);
	return 0;
}

FILE *unpack_open(int descriptor, bool *cut)
{
	AUTO_FREE struct unpacker *unpacker = allocate(1, sizeof(*unpacker));
	uint32_t magic;
	ssize_t got = 1;

	unpacker->descriptor = descriptor;
	unpacker->cut = cut;
	unpacker->input.src = unpacker->bytes;
	for (size_t *size = &unpacker->input.size; got && *size < sizeof(magic);
	     *size += (size_t)got) {
		got = read(descriptor, unpacker->bytes + *size, sizeof(magic) - *size);
		if (got < 0)
			return NULL;
	}
	memcpy(&magic, unpacker->bytes, sizeof(magic));
	unpacker->is_gzip = memcmp(&magic, GZIP_MAGIC, strlen(GZIP_MAGIC)) == 0;
	if (unpacker->is_gzip &&
	    inflateInit2(&unpacker->gzip, MAX_WBITS + ZLIB_EXPECTS_GZIP) != Z_OK)
		return NULL;
	/* pzstd begins its files with a frame that readers skip. */
	if (le32toh(magic) == ZSTD_MAGICNUMBER ||
	    (le32toh(magic) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
		unpacker->zstd = allocated(ZSTD_createDStream());

	const cookie_io_functions_t functions = {
		.read = unpacker->is_gzip || unpacker->zstd ? read_packed : read_plain,
		.close = close_unpacker,
	};

	return allocated(fopencookie(TAKE(unpacker), "r", functions));
}
