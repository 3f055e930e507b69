/* The syntaxes of what lies beyond a packet's headers: --payload and --unsolicited. */
#include "policy/match/match_table.h"
#include "policy/value/units.h"
#include "util/error.h"

#include <string.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"
/* That of UDP in IPv4. */
#define LONGEST_PAYLOAD 65507

static int parse_payload(const struct match_row *row, const char *what, const char *text,
			 struct match *match)
{
	struct lb_payload *payload = &MATCH_VALUE(match, row)->payload;
	const char *colon = strchr(text, ':'), *hex = colon ? colon + 1 : text;
	uint64_t offset = 0;

	hex += strncasecmp(hex, "0x", 2) == 0 ? 2 : 0;

	size_t digits = strlen(hex);

	if (!digits || digits % 2 || strspn(hex, HEX_DIGITS) != digits)
		return refuse(
			"%s: '%.80s' is not bytes of two hexadecimal digits each, after an optional offset, such as ffffffff54 or 2:0100",
			what, text);
	if (digits / 2 > LB_PAYLOAD_BYTES)
		return refuse("%s takes at most %d bytes, and '%.80s' has %zu", what,
			      LB_PAYLOAD_BYTES, text, digits / 2);
	if (colon)
		TRY(count_parse(phrase_of("the offset of %s", what).text,
				phrase_of("%.*s", (int)(colon - text), text).text, 0,
				LONGEST_PAYLOAD - digits / 2, &offset));
	payload->offset = (uint16_t)offset;
	for (; *hex; hex += 2)
		payload->bytes[payload->size++] =
			(uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
	return 0;
}

struct phrase payload_text(const struct lb_payload *payload)
{
	struct phrase phrase =
		payload->offset ? phrase_of("%u:", payload->offset) : (struct phrase){""};

	for (size_t i = 0; i < payload->size; i++)
		text_append(phrase.text, sizeof(phrase.text), "%02x", payload->bytes[i]);
	return phrase;
}

static void append_payload(const struct match_row *row, const struct match *match, char *text,
			   size_t size)
{
	text_append(text, size, "%s", payload_text(&MATCH_VALUE(match, row)->payload).text);
}

static enum match_answer test_payload(const struct match_row *row, const struct match *match,
				      const struct lb_packet *packet)
{
	const struct lb_payload *wanted = &MATCH_VALUE(match, row)->payload;
	const struct payload *payload = match->payload;
	size_t end = (size_t)wanted->offset + wanted->size;

	(void)packet;
	if (payload && end > payload->size)
		return MATCH_NO;
	if (!payload || end > payload->known)
		return MATCH_MAYBE;
	return match_answer_of(
		memcmp(payload->bytes + wanted->offset, wanted->bytes, wanted->size) == 0);
}

const struct match_syntax syntax_payload = {parse_payload, append_payload, test_payload};

static enum match_answer test_unsolicited(const struct match_row *row, const struct match *match,
					  const struct lb_packet *packet)
{
	(void)row;
	(void)match;
	return match_answer_of(packet->standing == LB_STANDING_UNSOLICITED);
}

const struct match_syntax syntax_unsolicited = {.test = test_unsolicited};
