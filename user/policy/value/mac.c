#include "policy/value/mac.h"

#include <ctype.h>
#include <string.h>

struct prefix mac_of(const uint8_t bytes[LB_MAC_BYTES])
{
	struct prefix mac = {.family = PREFIX_OF_MAC, .length = prefix_full_length(PREFIX_OF_MAC)};

	memcpy(mac.address.bytes, bytes, LB_MAC_BYTES);
	return mac;
}

/* In a pattern, x stands for a hexadecimal digit. */
static bool read_as(const char *pattern, const char *text, uint8_t bytes[LB_MAC_BYTES])
{
	for (size_t digits = 0; *pattern; pattern++, text++) {
		if (*pattern != 'x' ? *text != *pattern : !isxdigit((unsigned char)*text))
			return false;
		if (*pattern != 'x')
			continue;

		const int value =
			isdigit((unsigned char)*text) ? *text - '0' : tolower(*text) - 'a' + 10;

		bytes[digits / 2] = (uint8_t)(bytes[digits / 2] << 4 | value);
		digits++;
	}
	return !*text;
}

bool mac_read(const char *text, struct prefix *mac)
{
	uint8_t bytes[LB_MAC_BYTES] = {0};

	if (!read_as("xx:xx:xx:xx:xx:xx", text, bytes) &&
	    !read_as("xx-xx-xx-xx-xx-xx", text, bytes) && !read_as("xxxx.xxxx.xxxx", text, bytes))
		return false;
	*mac = mac_of(bytes);
	return true;
}

bool mac_is_sound(const struct prefix *mac)
{
	const struct prefix remade = mac_of(mac->address.bytes);

	return prefix_compare(mac, &remade) == 0;
}
