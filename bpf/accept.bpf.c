/* The two programs that make SYN cookies work. They are an object of their own, because they need
 * Linux 6.9 and its type information. Where they are missing, no service is ever learnt, and every
 * SYN that needs an answer gets a challenge.
 *
 * lbctl_learn watches this host's own SYN-ACKs leave. One of those shows that SYNs to that address
 * and port do reach a listener here, and are not forwarded or translated. lbctl_accept hands a
 * cookie's ACK to that listener. */
#include "bpf/proof/cookie.h"
#include "bpf/proof/draft.h"
#include "bpf/proof/listener.h"
#include "bpf/proof/tables.h"
#include "bpf/sockets.h"

#include <linux/pkt_cls.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* A listener with a full queue repeats its SYN-ACKs up to 32 s apart, and sends no others. */
#define SERVICE_LASTS (64 * LB_SECOND)
#define SERVICE_IS_FRESH_FOR (250 * LB_MILLISECOND)

#define HEADER_BYTES (LB_ETHERNET_BYTES + sizeof(struct lb_ipv6) + LB_TCP_BYTES)

const volatile struct {
	__u8 has_ethernet, is_of_zone;
} setting SEC(".rodata.setting");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct lb_proofs));
	__uint(max_entries, 1);
} lb_proofs SEC(".maps");

LB_INLINE struct lb_proofs *memory_proofs(lb_memory memory __attribute__((unused)))
{
	const __u32 key = 0;

	return bpf_map_lookup_elem(&lb_proofs, &key);
}

/* Reads a TCP packet's addresses and its whole header. */
LB_FUNCTION int read_tcp(struct __sk_buff *skb, struct lb_packet *packet, struct lb_tcp_header *tcp)
{
	__u32 wanted = (__u32)bits_min(skb->len, HEADER_BYTES);

	if (!packet || !tcp)
		return false;
	if ((const __u8 *)(long)skb->data_end - (const __u8 *)(long)skb->data < wanted)
		bpf_skb_pull_data(skb, wanted);

	const struct lb_frame frame = {.data = (const __u8 *)(long)skb->data,
				       .end = (const __u8 *)(long)skb->data_end,
				       .has_ethernet = setting.has_ethernet};

	/* The kernel makes no connection from a packet that still has a tag. */
	if (!parse_common(&frame, LB_BOTH_FAMILIES, packet) || packet->key.proto != LB_PROTO_TCP ||
	    packet->network_offset > LB_ETHERNET_BYTES)
		return false;
	packet->ifindex = setting.is_of_zone ? skb->ifindex : 0;

	__u32 start = packet->network_offset + draft_ip_bytes(packet);
	__u64 option_bytes = packet->header_bytes - start - LB_TCP_BYTES;

	LB_OPAQUE(option_bytes);
	return option_bytes <= LB_MOST_OPTION_BYTES &&
	       bpf_skb_load_bytes(skb, start, tcp, (__u32)option_bytes + LB_TCP_BYTES) == 0;
}

/* The least scale with which the window can cover the largest buffer. */
LB_INLINE __u8 window_scale(__u64 buffer)
{
	__u64 scale = 0;

	LB_UNROLL
	for (__u32 i = 0; i < LB_LARGEST_SCALE; i++)
		scale += ((0xffffULL << i) - buffer) >> 63;
	return (__u8)scale;
}

LB_INLINE void learn_settings(const struct sock *listener, struct lb_service *service)
{
	const struct netns_ipv4 *settings = &listener->__sk_common.skc_net.net->ipv4;

	service->has_sack = settings->sysctl_tcp_sack != 0;
	service->has_timestamp = settings->sysctl_tcp_timestamps != 0;
	service->scale = settings->sysctl_tcp_window_scaling
				 ? window_scale(bits_max((__u32)settings->sysctl_tcp_rmem[2],
							 (__u32)listener->sk_rcvbuf))
				 : LB_NO_SCALE;
}

/* `key` is that of the client's packets. Returns whether the listener takes cookies. */
LB_FUNCTION int learn_listener(struct __sk_buff *skb, struct lb_key *key,
			       struct lb_service *service)
{
	/* The SYN-ACK may be from another namespace, as behind a macvlan. */
	if (!key || !service || sockets_tcp_state(skb, key) != BPF_TCP_NEW_SYN_RECV)
		return false;
	key->sport = 0;

	struct bpf_sock *socket = sockets_find_tcp(skb, key);

	if (!socket)
		return false;

	const struct tcp_sock *listener = bpf_skc_to_tcp_sock(socket);
	bool is_fit = listener && listener_takes_cookies(skb, listener, key->family);

	if (is_fit)
		learn_settings((const struct sock *)listener, service);
	bpf_sk_release(socket);
	return is_fit;
}

LB_INLINE void turn_round(struct lb_key *key)
{
	const union lb_address src = key->src;
	const __u16 sport = key->sport;

	key->src = key->dst;
	key->sport = key->dport;
	key->dst = src;
	key->dport = sport;
}

SEC("tc")
int lbctl_learn(struct __sk_buff *skb)
{
	struct lb_proofs *proofs = memory_proofs(NULL);
	const struct bpf_sock *sender = skb->sk;

	if (!proofs || !proofs->is_wanted || !sender || sender->state != BPF_TCP_NEW_SYN_RECV)
		return TC_ACT_UNSPEC;

	struct lb_packet packet = {0};
	struct lb_tcp_header tcp = {0};
	struct lb_offer offer = {0};

	/* With a tag, the client's packets go on to a VLAN device, of which nothing is known. */
	if (skb->vlan_present || !read_tcp(skb, &packet, &tcp) || packet.kind != LB_KIND_SYN_ACK)
		return TC_ACT_UNSPEC;
	turn_round(&packet.key);

	__u64 hash = tables_finish(service_sum(proofs, &packet.key, packet.ifindex));
	struct lb_service *service = service_place(proofs, hash);
	__u64 now = bpf_ktime_get_coarse_ns();

	/* A service keeps its place for as long as its cookies may come back. */
	if (service->hash == hash ? now + SERVICE_LASTS < service->until + SERVICE_IS_FRESH_FOR
				  : service->until && now < service->until + LB_SEAL_LIFE)
		return TC_ACT_UNSPEC;
	if (!learn_listener(skb, &packet.key, service)) {
		service->until = bits_min(service->until, now);
		return TC_ACT_UNSPEC;
	}
	options_read(&tcp, &offer);
	service->mss = offer.mss;
	service->window = packet.tcp_window;
	LB_WRITE(service->hash, hash);
	LB_WRITE(service->until, now + SERVICE_LASTS);
	return TC_ACT_UNSPEC;
}

/* The kernel sets the connection's clock to the echoed timestamp. Moving that on by the round trip
 * keeps congestion control from taking the round trip for zero. */
LB_INLINE struct bpf_tcp_req_attrs attributes_of(const struct lb_offer *offer,
						 const struct lb_service *service, __u64 now)
{
	__u64 round_trip = now - bits_min(cookie_made_at(offer->echo, now), now);
	bool is_scaled = offer->scale != LB_NO_SCALE;

	return (struct bpf_tcp_req_attrs){
		.rcv_tsval = offer->timestamp,
		.rcv_tsecr = offer->echo + (__u32)(round_trip / LB_MILLISECOND),
		.mss = offer->mss,
		.rcv_wscale = is_scaled ? service->scale : 0,
		.snd_wscale = is_scaled ? offer->scale : 0,
		.wscale_ok = is_scaled,
		.sack_ok = offer->has_sack,
		.tstamp_ok = offer->has_timestamp,
	};
}

enum handover {
	HANDED_OVER,
	NO_LISTENER,
	QUEUE_IS_FULL,
};

/* Returns an enum handover. */
LB_FUNCTION int accept_hand_over(struct __sk_buff *skb, const struct lb_key *key,
				 const struct lb_offer *offer, struct lb_service *service,
				 __u64 now)
{
	if (!key || !offer || !service)
		return NO_LISTENER;

	struct bpf_tcp_req_attrs attributes = attributes_of(offer, service, now);
	struct bpf_sock *socket = sockets_find_tcp(skb, key);

	if (!socket)
		return NO_LISTENER;

	struct sock *listener = (struct sock *)bpf_skc_to_tcp_sock(socket);
	int result = NO_LISTENER;

	if (listener && socket->state == BPF_TCP_LISTEN) {
		if (listener->sk_ack_backlog > listener->sk_max_ack_backlog)
			result = QUEUE_IS_FULL;
		else if (!bpf_sk_assign_tcp_reqsk(skb, listener, &attributes, sizeof(attributes)))
			result = HANDED_OVER;
		/* Something has changed since the service was learnt. */
		if (result == NO_LISTENER ||
		    !listener_takes_cookies(skb, (const struct tcp_sock *)listener, key->family))
			service->until = bits_min(service->until, now);
	}
	bpf_sk_release(socket);
	return result;
}

/* Whether the packet is a later one of a client whose ACK was dropped. */
LB_FUNCTION int accept_is_waiting(struct __sk_buff *skb, const struct lb_key *key, __u64 hash,
				  __u64 now)
{
	struct lb_proofs *proofs = memory_proofs(NULL);
	__u64 note = proofs ? note_read(proofs, hash) : 0;

	return key && note && !(note & LB_NOTE_ACCEPTED) &&
	       note_age(note, now) < LB_SEAL_LIFE / 2 &&
	       sockets_tcp_state(skb, key) == BPF_TCP_LISTEN;
}

/* The limits judge the same ACK as a SYN: before this program in XDP mode, and else after it. */
SEC("tc")
int lbctl_accept(struct __sk_buff *skb)
{
	struct lb_proofs *proofs = memory_proofs(NULL);
	__u64 until = proofs ? LB_READ(proofs->handshakes_until) : 0;

	if (!proofs || !until)
		return TC_ACT_UNSPEC;

	__u64 now = bpf_ktime_get_coarse_ns();
	struct lb_packet packet = {0};
	struct lb_tcp_header tcp = {0};
	struct lb_offer offer = {0};

	/* Here and below, cookies lapse a little sooner than for the limits, so none evades them.
	 */
	if (now + LB_SEAL_CLOCK_SLACK >= until) {
		__sync_val_compare_and_swap(&proofs->handshakes_until, until, 0);
		return TC_ACT_UNSPEC;
	}
	if (!read_tcp(skb, &packet, &tcp) || !cookie_may_be_in(&packet))
		return TC_ACT_UNSPEC;

	struct lb_service *service = service_of(proofs, &packet);

	if (!service)
		return TC_ACT_UNSPEC;

	__u64 hash = note_hash(proofs, &packet, LB_NOTE_OF_COOKIE, tcp.acknowledged);

	if (!cookie_open(&proofs->secret, &packet.key, &tcp, &offer, now + LB_SEAL_CLOCK_SLACK / 2))
		return now < proofs->waiters_until && accept_is_waiting(skb, &packet.key, hash, now)
			       ? TC_ACT_SHOT
			       : TC_ACT_UNSPEC;
	if (note_read(proofs, hash) & LB_NOTE_ACCEPTED)
		return TC_ACT_UNSPEC;

	int result = accept_hand_over(skb, &packet.key, &offer, service, bpf_ktime_get_ns());

	if (result == HANDED_OVER)
		note_write(note_set(proofs, hash), hash, LB_NOTE_ACCEPTED, now, false);
	if (result == QUEUE_IS_FULL)
		note_keep_waiting(proofs, hash, now);
	return result == QUEUE_IS_FULL ? TC_ACT_SHOT : TC_ACT_UNSPEC;
}
