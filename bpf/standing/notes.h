/* A packet that has no socket and no entry in conntrack may still be wanted: it may be for another
 * host, or the first of a translated connection, or for a load balancer in the kernel. These notes
 * tell such packets from strays, by this host's addresses and by what has left from its ports. */
#pragma once

#include "bpf/maps.h"
#include "bpf/parse/parse.h"
#include "bpf/proof/tables.h"
#include "bpf/standing/known.h"
#include "bpf/standing/tracked.h"

/* A stamp counts in units of 39 hours. It lasts five days or more, as a quiet connection does in
 * conntrack. */
#define LB_STAMP_UNIT_SHIFT 47
#define LB_STAMP_LIFE 4

#define LB_FIRST_UNPRIVILEGED_PORT 1024

LB_INLINE __u32 notes_stamp_now(void)
{
	return (__u32)(bpf_ktime_get_coarse_ns() >> LB_STAMP_UNIT_SHIFT) % LB_PORT_STAMPS + 1;
}

LB_INLINE bool notes_has_left_lately(__u32 note)
{
	__u32 stamp = note >> LB_PORT_STAMP_SHIFT;

	return stamp &&
	       (notes_stamp_now() + LB_PORT_STAMPS - stamp) % LB_PORT_STAMPS <= LB_STAMP_LIFE;
}

LB_INLINE __u8 *notes_of_port(__u8 proto, __u16 port)
{
	struct lb_ports_seen *seen = map_entry(&lb_ports_seen, 0);

	if (!seen)
		return NULL;
	LB_OPAQUE(seen);
	return &seen->notes[proto == LB_PROTO_TCP][bits_index(port, 0xffff)];
}

/* Whether the address is known to be this host's. If it `is_proved` to be, it is known from now on:
 * commands list the addresses, but one may come later, as from DHCP after a boot. */
LB_FUNCTION int notes_is_own(const union lb_address *address, __u32 family, __u32 is_proved)
{
	struct lb_proofs *proofs = memory_proofs(NULL);

	if (!proofs || !address)
		return false;

	__u64 hash = own_address_hash(proofs, address, family);
	__u32 *set = proofs->own_addresses[own_address_set(hash)];

	LB_UNROLL
	for (__u32 way = 0; way < LB_PROOF_WAYS; way++) {
		if (is_proved && !set[way])
			set[way] = own_address_fingerprint(hash);
		if (set[way] == own_address_fingerprint(hash))
			return true;
	}
	return false;
}

/* For a packet that has no socket here. Takes an enum lb_tracked, and returns an enum lb_standing.
 */
LB_FUNCTION __u32 notes_judge(const struct lb_packet *packet, __u32 tracked)
{
	__u8 *place = packet ? notes_of_port(packet->key.proto, packet->key.dport) : NULL;

	if (!place)
		return LB_STANDING_UNKNOWN;

	bool is_own = notes_is_own(&packet->key.dst, packet->key.family,
				   tracked == LB_TRACKED_MASQUERADED);
	bool may_open = packet->key.proto == LB_PROTO_UDP || packet->kind == LB_KIND_SYN;
	__u8 note = LB_READ(*place);

	if (tracked) {
		__u8 way = tracked == LB_TRACKED_INWARD ? LB_PORT_IS_CALLED : LB_PORT_CALLS_OUT;

		if (is_own && !(note & way))
			LB_WRITE(*place, note | way);
		return known_note(packet, may_open && tracked == LB_TRACKED_INWARD
						  ? LB_STANDING_HEARD
						  : LB_STANDING_CONNECTED);
	}
	if (!is_own)
		return LB_STANDING_UNKNOWN;
	if (!notes_has_left_lately(note))
		return LB_STANDING_UNSOLICITED;
	if (note & LB_PORT_IS_CALLED)
		return may_open ? LB_STANDING_HEARD : LB_STANDING_UNSOLICITED;
	/* Unless conntrack has known the port, something else keeps its connections. */
	return note & LB_PORT_CALLS_OUT ? LB_STANDING_UNSOLICITED : LB_STANDING_UNKNOWN;
}

/* Whether a socket of this host answers from a port that is not its own, as under a redirection of
 * port 53 to 5353. Tunnels do so from high ports, and so does the kernel for a closed connection.
 */
LB_INLINE bool notes_is_redirected(const struct lb_packet *packet, __u32 port_of_socket)
{
	return packet->key.sport != port_of_socket &&
	       packet->key.sport < LB_FIRST_UNPRIVILEGED_PORT &&
	       (packet->key.proto == LB_PROTO_UDP || packet->kind == LB_KIND_SYN_ACK);
}

/* For a packet that leaves. It notes the port if a reply would find no socket: because the packet
 * was forwarded and translated, or because its socket is bound to a device above this one. */
LB_FUNCTION int notes_see_leave(struct __sk_buff *skb)
{
	if (frozen.config.direction != LB_EGRESS)
		return 0;

	const struct bpf_sock *sender = skb->sk;
	bool is_hidden = skb->ingress_ifindex ||
			 (sender && sender->bound_dev_if && sender->bound_dev_if != skb->ifindex);

	if (!is_hidden && (!sender || sender->state == BPF_TCP_ESTABLISHED))
		return 0;

	__u32 port_of_socket = sender ? sender->src_port : 0;
	const struct lb_frame frame = {.data = (const __u8 *)(long)skb->data,
				       .end = (const __u8 *)(long)skb->data_end,
				       .has_ethernet = frozen.config.has_ethernet};
	struct lb_packet packet;

	if (!parse_common(&frame, LB_BOTH_FAMILIES, &packet) || (packet.tcp_flags & LB_TCP_RST) ||
	    !(is_hidden || notes_is_redirected(&packet, port_of_socket)))
		return 0;

	const union lb_address source = packet.key.src;
	__u8 *place = notes_of_port(packet.key.proto, packet.key.sport);

	if (!place || !notes_is_own(&source, packet.key.family, false))
		return 0;

	__u8 note = (__u8)(notes_stamp_now() << LB_PORT_STAMP_SHIFT |
			   (*place & (LB_PORT_CALLS_OUT | LB_PORT_IS_CALLED)));

	if (*place != note)
		LB_WRITE(*place, note);
	return 0;
}
