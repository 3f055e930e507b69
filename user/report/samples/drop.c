#include "report/samples/drop.h"

#include "policy/match/match.h"
#include "policy/value/mac.h"
#include "policy/value/prefix.h"
#include "policy/value/units.h"
#include "report/flows/key.h"
#include "report/format/human.h"
#include "sim/engine.h"
#include "util/error.h"

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <string.h>

static const char *const reason_words[LB_REASONS] = {
	[LB_REASON_NONE] = "unknown",	   [LB_REASON_FULL] = "full",
	[LB_REASON_BLOCKED] = "blocked",   [LB_REASON_BANNED] = "banned",
	[LB_REASON_UNFAIR] = "unfair",	   [LB_REASON_EARLY] = "early",
	[LB_REASON_STRANGER] = "stranger", [LB_REASON_FLOOD] = "flood",
	[LB_REASON_FRAGMENT] = "fragment", [LB_REASON_PARENT] = "parent",
	[LB_REASON_UNPROVED] = "unproved",
};

static const char *const answer_words[LB_ANSWERS] = {
	[LB_ANSWER_COOKIE] = "cookie",
	[LB_ANSWER_CHALLENGE] = "challenge",
	[LB_ANSWER_TRUNCATED] = "truncated",
};

static const char *const kind_words[LB_KINDS] = {
	[LB_KIND_SYN] = "syn",
	[LB_KIND_SYN_ACK] = "syn-ack",
	[LB_KIND_FRAGMENT] = "fragment",
};

struct lb_packet drop_packet(const struct drop *drop)
{
	const struct lb_frame frame = {
		.data = drop->sample.frame,
		.end = drop->sample.frame + drop->sample.captured,
		.length = drop->sample.length,
		.has_ethernet = drop->has_ethernet,
		.direction = drop->sample.direction,
	};
	struct lb_packet packet = {0};

	engine_parse(&frame, &packet);
	packet.vlan = drop->sample.vlan ?: packet.vlan;
	packet.mark = drop->sample.mark;
	packet.key.src_length = packet.key.dst_length = prefix_full_length(packet.key.family);
	return packet;
}

static const char *answer_of(const struct drop *drop)
{
	return answer_words[drop->sample.answer % LB_ANSWERS];
}

static bool is_ip(const struct lb_packet *packet)
{
	return !packet->exempt || packet->key.family == LB_IPV6;
}

static struct phrase mac_text(const struct lb_packet *packet)
{
	const struct prefix mac = mac_of(packet->mac);

	return prefix_text(&mac);
}

static struct key_text describe(const struct lb_packet *packet, unsigned int fields)
{
	struct key_text text = {"unknown"};

	if (!is_ip(packet))
		snprintf(text.text, sizeof(text.text), "not IP, %s %s",
			 packet->direction == LB_INGRESS ? "from" : "to", mac_text(packet).text);
	return fields ? key_describe(&packet->key, fields) : text;
}

static bool was_read(const struct lb_packet *packet, enum lb_field field)
{
	return is_ip(packet) && !(packet->unread & (1U << field));
}

static unsigned int known_fields(const struct lb_packet *packet)
{
	bool has_ports =
		was_read(packet, LB_FIELD_DPORT) && (packet->key.sport || packet->key.dport);

	return (was_read(packet, LB_FIELD_SRC) ? SCOPE_SRC : 0U) |
	       (was_read(packet, LB_FIELD_DST) ? SCOPE_DST : 0U) |
	       (was_read(packet, LB_FIELD_PROTO) ? SCOPE_PROTO : 0U) |
	       (has_ports ? SCOPE_SPORT | SCOPE_DPORT : 0U);
}

void drop_print(const struct drop *drop, FILE *out)
{
	AUTO_FREE char *interface = text_harmless(drop->member ?: drop->interface);
	AUTO_FREE char *limit = text_harmless(drop->limit
						      ?: drop->sample.limit_id ? "a removed limit"
									       : "a manual ban");
	struct lb_packet packet = drop_packet(drop);
	unsigned int fields = known_fields(&packet);

	fprintf(out, "%s.%06ju %s %s %s by %s (%s): %s", human_clock(drop->date).text,
		(uintmax_t)(drop->date % NS_PER_SECOND / 1000), interface,
		direction_name(drop->sample.direction),
		drop->sample.dry_run ? "would be dropped" : "dropped", limit,
		reason_words[drop->sample.reason], describe(&packet, fields).text);
	if (kind_words[packet.kind])
		fprintf(out, ", %s", kind_words[packet.kind]);
	if (packet.vlan)
		fprintf(out, ", vlan %u", packet.vlan);
	fprintf(out, ", %u bytes%s", drop->sample.length, packet.unread ? ", truncated" : "");
	if (drop->source_class)
		fprintf(out, ", class %s", drop->source_class);
	if (answer_of(drop))
		fprintf(out, ", answer %s", answer_of(drop));
	fputc('\n', out);
}

void drop_print_json(const struct drop *drop, FILE *out)
{
	AUTO_JSON json_object *object = json_document();
	struct lb_packet packet = drop_packet(drop);

	json_add_text(object, "time", date_text(drop->date - drop->date % NS_PER_MS).text);
	json_add_text(object, "interface", drop->interface);
	json_add_text(object, "direction", direction_name(drop->sample.direction));
	json_add_text(object, "limit", drop->limit);
	json_add_text(object, "reason", reason_words[drop->sample.reason]);
	json_add_text_if_any(object, "class", drop->source_class);
	json_add_text_if_any(object, "answer", answer_of(drop));
	json_add_flag(object, "dry_run", drop->sample.dry_run);
	key_add_json(object, drop->member, &packet.key, known_fields(&packet));
	if (drop->has_ethernet)
		json_add_text(object, "mac", mac_text(&packet).text);
	json_add_text_if_any(object, "kind", kind_words[packet.kind]);
	if (packet.vlan)
		json_add_count(object, "vlan", packet.vlan);
	json_add_count(object, "bytes", drop->sample.length);
	json_add_flag(object, "truncated", packet.unread);
	json_print(object, out);
}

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

/* A zone's file holds Ethernet frames, so a packet from a tun member gets a blank Ethernet header.
 */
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
