#include "sim/link_types.h"

#include <linux/if_ether.h>
#include <net/if_arp.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <pcap/dlt.h>
#include <pcap/nflog.h>
#include <pcap/sll.h>
#include <string.h>

/* It holds an address family, whose number differs between systems. The IP version
 * says the same. */
#define BSD_LOOPBACK_HEADER 4

/* What a capture's own header says of the link header that it replaces. */
struct lost_header {
	uint16_t protocol; /* ETH_P_ */
	uint16_t device;   /* ARPHRD_ */
};

bool link_type_is_known(int type)
{
	return type == DLT_EN10MB || type == DLT_RAW || type == DLT_IPV4 || type == DLT_IPV6 ||
	       type == DLT_LINUX_SLL || type == DLT_LINUX_SLL2 || type == DLT_NFLOG ||
	       type == DLT_NULL || type == DLT_LOOP;
}

static size_t captured(const struct lb_frame *frame)
{
	return (size_t)(frame->end - frame->data);
}

/* Big-endian, and 0 past the end. */
static uint16_t number_at(const struct lb_frame *frame, size_t offset)
{
	if (offset + sizeof(uint16_t) > captured(frame))
		return 0;
	return (uint16_t)(frame->data[offset] << 8 | frame->data[offset + 1]);
}

static void skip(struct lb_frame *frame, size_t bytes)
{
	bytes = MIN(bytes, captured(frame));
	frame->data += bytes;
	frame->length -= (uint32_t)bytes;
}

static void restore_header(struct lb_frame *frame, struct lost_header lost,
			   uint8_t room[REFRAMED_BYTES])
{
	const struct ethhdr header = {.h_proto = htons(lost.protocol)};
	size_t size = MIN(captured(frame), REFRAMED_BYTES - ETH_HLEN);

	frame->has_ethernet = lost.device == ARPHRD_ETHER || lost.device == ARPHRD_LOOPBACK ||
			      (lost.protocol != ETH_P_IP && lost.protocol != ETH_P_IPV6);
	if (!frame->has_ethernet)
		return;
	memcpy(room, &header, ETH_HLEN);
	memcpy(room + ETH_HLEN, frame->data, size);
	frame->data = room;
	frame->end = room + ETH_HLEN + size;
	frame->length += ETH_HLEN;
}

#define STRIP_COOKED(frame, header, prefix)                                                    \
	strip_cooked(frame, sizeof(struct header), offsetof(struct header, prefix##_protocol), \
		     offsetof(struct header, prefix##_hatype))

/* The header of `tcpdump -i any`. */
static struct lost_header strip_cooked(struct lb_frame *frame, size_t size, size_t protocol_at,
				       size_t device_at)
{
	const struct lost_header lost = {number_at(frame, protocol_at),
					 number_at(frame, device_at)};

	skip(frame, size);
	return lost;
}

/* A firewall rule may log only the start of each packet, and then only the IP header
 * has its size. */
static uint32_t ip_length(const struct lb_frame *frame, uint16_t protocol)
{
	if (protocol == ETH_P_IPV6)
		return (uint32_t)sizeof(struct ip6_hdr) +
		       number_at(frame, offsetof(struct ip6_hdr, ip6_plen));
	return protocol == ETH_P_IP ? number_at(frame, offsetof(struct iphdr, tot_len)) : 0;
}

/* An NFLOG frame is a list of attributes, and the last is the packet. libpcap has already put their
 * types and lengths in this machine's byte order. */
static struct lost_header strip_nflog(struct lb_frame *frame)
{
	struct lost_header lost = {.device = ARPHRD_NONE};
	int family = number_at(frame, 0) >> 8;
	nflog_tlv_t head;

	skip(frame, sizeof(nflog_hdr_t));
	while (captured(frame) >= sizeof(head)) {
		memcpy(&head, frame->data, sizeof(head));
		if (head.tlv_type == NFULA_PACKET_HDR)
			lost.protocol = number_at(frame, sizeof(head));
		if (head.tlv_type == NFULA_HWTYPE)
			lost.device = number_at(frame, sizeof(head));
		if (head.tlv_length < sizeof(head))
			break;
		if (head.tlv_type != NFULA_PAYLOAD) {
			skip(frame, roundup(head.tlv_length, sizeof(head)));
			continue;
		}
		if (family == AF_INET || family == AF_INET6)
			lost.protocol = family == AF_INET ? ETH_P_IP : ETH_P_IPV6;
		frame->end = frame->data + MIN(head.tlv_length, captured(frame));
		frame->length = head.tlv_length;
		skip(frame, sizeof(head));
		frame->length = MAX(frame->length, ip_length(frame, lost.protocol));
		return lost;
	}
	frame->end = frame->data;
	return lost;
}

/* The first format of `tcpdump -i any` does not say which interface it was. */
uint64_t link_type_place(int type, const struct lb_frame *frame)
{
	const size_t index_at = offsetof(struct sll2_header, sll2_if_index);

	if (type == DLT_LINUX_SLL)
		return 1 + (number_at(frame, offsetof(struct sll_header, sll_pkttype)) ==
			    LINUX_SLL_OUTGOING);
	if (type != DLT_LINUX_SLL2)
		return 0;

	const uint64_t index =
		(uint64_t)number_at(frame, index_at) << 16 | number_at(frame, index_at + 2);

	return 1 +
	       (index << 1 | (number_at(frame, offsetof(struct sll2_header, sll2_pkttype)) >> 8 ==
			      LINUX_SLL_OUTGOING));
}

void link_type_reframe(int type, struct lb_frame *frame, uint8_t room[REFRAMED_BYTES])
{
	frame->has_ethernet = type == DLT_EN10MB;
	if (type == DLT_LINUX_SLL)
		restore_header(frame, STRIP_COOKED(frame, sll_header, sll), room);
	else if (type == DLT_LINUX_SLL2)
		restore_header(frame, STRIP_COOKED(frame, sll2_header, sll2), room);
	else if (type == DLT_NFLOG)
		restore_header(frame, strip_nflog(frame), room);
	else if (type == DLT_NULL || type == DLT_LOOP)
		skip(frame, BSD_LOOPBACK_HEADER);
}
