#include "sim/copies.h"

#include "util/text.h"

#include <linux/if_ether.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <string.h>

#define SIGHTINGS (1U << 14)
#define MOST_PLACES 6
/* The longest that a packet is taken to wait in a queue between two interfaces. */
#define LONGEST_WAIT (100 * NS_PER_MS)
/* As far as a TCP header's numbers, behind IPv6. */
#define COMPARED_BYTES 56
#define VLAN_TAG_BYTES 4

struct sighting {
	uint64_t fingerprint, stamp;
	uint32_t packets; /* the highest of the counts */
	uint32_t counts[MOST_PLACES];
	uint64_t places[MOST_PLACES];
};

static bool is_vlan_tag(const uint8_t *type)
{
	const unsigned int number = (unsigned int)(type[0] << 8 | type[1]);

	return number == ETH_P_8021Q || number == ETH_P_8021AD;
}

/* Leaves out what changes on the way: the link's headers, the TTL, and IPv4's checksum. */
static uint64_t fingerprint_of(const struct lb_frame *frame)
{
	const uint8_t *start = frame->data;
	uint8_t bytes[COMPARED_BYTES] = {0};

	if (frame->has_ethernet) {
		start += ETH_HLEN;
		while (frame->end - start >= VLAN_TAG_BYTES &&
		       is_vlan_tag(start - sizeof(uint16_t)))
			start += VLAN_TAG_BYTES;
	}
	memcpy(bytes, start, MIN((size_t)(frame->end - start), sizeof(bytes)));
	if (bytes[0] >> 4 == IPVERSION) {
		bytes[offsetof(struct iphdr, ttl)] = 0;
		memset(&bytes[offsetof(struct iphdr, check)], 0, sizeof(uint16_t));
	} else if (bytes[0] >> 4 == 6) {
		bytes[offsetof(struct ip6_hdr, ip6_hlim)] = 0;
	}
	return text_hash(TEXT_HASH_START, (const char *)bytes, sizeof(bytes));
}

bool copies_is_copy(struct copies *copies, const struct lb_frame *frame, uint64_t place,
		    uint64_t stamp)
{
	/* With less than its IP header, one packet cannot be told from the next. */
	if (frame->end - frame->data <
	    (frame->has_ethernet ? ETH_HLEN : 0) + (int)sizeof(struct iphdr))
		return false;

	const uint64_t fingerprint = fingerprint_of(frame);

	if (!copies->sightings)
		copies->sightings = allocate(SIGHTINGS, sizeof(*copies->sightings));

	struct sighting *seen = &copies->sightings[(fingerprint ^ fingerprint >> 32) % SIGHTINGS];
	size_t index = 0;

	if (seen->fingerprint != fingerprint || stamp > seen->stamp + LONGEST_WAIT)
		*seen = (struct sighting){.fingerprint = fingerprint};
	seen->stamp = MAX(seen->stamp, stamp);
	while (index < MOST_PLACES && seen->places[index] && seen->places[index] != place)
		index++;
	/* A bridge has flooded it to many ports. */
	if (index == MOST_PLACES)
		return true;
	seen->places[index] = place;
	if (++seen->counts[index] <= seen->packets)
		return true;
	seen->packets++;
	return false;
}

void copies_forget(struct copies *copies)
{
	free(TAKE(copies->sightings));
}
