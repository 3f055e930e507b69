"""The loaded BPF program against the host build, which simulate runs, frame by frame.
Rates are so slow that it does not matter when a frame is sent."""
import itertools
import random

import pytest

from harness import frames, pcap
from harness.frames import ARP, DOT1AD, DOT1Q, IPV4, IPV6, MPLS, PPPOE

pytestmark = pytest.mark.datapath

POLICIES, FRAMES = 4, 300
# The host's own stack ignores frames for another station, and so sends no replies.
ELSEWHERE = "02:00:00:00:00:99"
ADDRESSES = {4: ["198.51.100.1", "198.51.100.2", "198.51.100.129", "203.0.113.1"],
             6: ["2001:db8:1::1", "2001:db8:1::2", "2001:db8:1:1::1", "2001:db8:2::1"]}
PREFIXES = ["198.51.100.0/24", "198.51.100.0/25", "203.0.113.1", "2001:db8:1::/48",
            "2001:db8:1::/64", "2001:db8:2::1"]
PORTS = [53, 443, 1000]
SCOPES = ["flow", "src", "dst", "total", "src/24,48", "src/32,128+dport", "dst+proto", "sport",
          "mac", "mac+src"]
MACS = ["02:00:00:00:00:01", "02:00:00:00:01:01", "06:00:00:00:00:01"]
MATCHES = ["", "", "--proto tcp", "--proto icmp", "--syn", "--dport 53", "--sport 400-1000",
           "--fragments", "--dscp 46", "--vlan 7", *(f"--from {prefix}" for prefix in PREFIXES),
           *(f"--to {prefix} --proto udp" for prefix in PREFIXES)]
# A first fragment leaves a note for a second, so with equal numbers the time would matter.
_datagrams = itertools.count(1)


def random_policy(rng, serial, direction):
    lines = [f"allow {match}" for match in rng.sample(MATCHES[3:], 2)]
    for number in range(rng.choice([1, 4, 12])):
        scope, match = rng.choice(SCOPES), rng.choice(MATCHES) if number else ""
        limit = f"set-rate {scope} 5/day --name p{serial}-{number} {match} --{direction}"
        option = rng.choice(["", "", "--dry-run", "--ban 1h", "--expire 1h"]) if number else ""
        lines.append(f"{limit} --burst {rng.randint(1, 3 if scope == 'flow' else 60)} {option}")
        if scope.startswith(("src", "dst")) and not option:
            customer = ",".join(rng.sample(PREFIXES, 2))
            lines.append(f"{limit} --burst 7 --for {customer} {rng.choice(['', '--each'])}")
    return "\n".join(lines) + "\n"


def random_packet(rng):
    family = rng.choice([4, 6])
    ends = rng.choice(ADDRESSES[family]), rng.choice(ADDRESSES[family][::3])
    ports = rng.choice(PORTS), rng.choice(PORTS)
    extras = {"tos": rng.choice([0, 46 << 2]), "options": bytes(rng.choice([0, 0, 8])),
              "extensions": rng.choice([(), (), (0, 60), (43,), (60,) * 8, (60,) * 9])}
    return rng.choice([
        frames.udp(*ends, *ports, size=rng.randint(64, 1200), **extras),
        frames.udp(*ends, 1000, 53),
        frames.tcp(*ends, *ports, flags=rng.choice([0x02, 0x10, 0x12]), size=100, **extras),
        frames.icmp(*ends, kind=rng.choice([None, 135]), ttl=rng.choice([64, 255])),
        rng.choice(frames.fragments(frames.udp(*ends, *ports, size=200), size=96,
                                    ident=next(_datagrams) % 65536)),
    ])


def random_frame(rng):
    wrapping = rng.choice([{}, {}, {}, {}, {"vlans": [7]}, {"vlans": [(DOT1AD, 8), 7]},
                           {"mpls": [16, 17]}, {"pppoe": True}, {"ethertype": ARP}])
    frame = frames.ether(random_packet(rng), src=rng.choice(MACS), dst=ELSEWHERE, **wrapping)
    return frame[:rng.randint(24, 70)] if rng.random() < 0.1 else frame


def simulated(link, policy, sent, folder, link_type=pcap.ETHERNET):
    """Each frame is in an interval of its own."""
    (folder / "sent.pcap").write_bytes(
        pcap.classic([(number / 1000, frame) for number, frame in enumerate(sent)], link_type))
    result = link.lbctl.json(f"simulate --config - --pcap {folder}/sent.pcap --interval 1ms",
                             input=policy)
    return [not interval["dropped"] for interval in result["intervals"]], result["limits"]


def counters(limits):
    return {limit["name"]: [limit["passed"], limit["dropped"], limit.get("would_drop")]
            for limit in limits}


@pytest.mark.parametrize("mode, direction", [
    ("xdp", "ingress"), ("xdp-generic", "ingress"), ("tc", "ingress"), ("tc", "egress")])
def test_random_policies_give_the_same_verdicts(tap, tmp_path, mode, direction):
    rng = random.Random(f"{mode} {direction}")
    path = getattr(tap.attach(mode=mode), direction)
    capture = path.capture(IPV4, IPV6, ARP, DOT1Q, DOT1AD, MPLS, PPPOE)

    def passes(frame):
        path.send([frame])
        # On the way out, the host's own MLD reports are captured too.
        return any(direction == "ingress" or arrival.frame == frame
                   for arrival in capture.arrivals())

    verdicts = []
    for serial in range(POLICIES):
        policy = random_policy(rng, serial, direction)
        sent = [random_frame(rng) for _ in range(FRAMES)]
        expected, limits = simulated(tap, policy, sent, tmp_path)
        tap.lbctl("apply -", input=policy)
        for frame, verdict in zip(sent, expected, strict=True):
            assert passes(frame) == verdict, f"{policy}{frame.hex()}"
        assert counters(tap.lbctl.stats()["limits"]) == counters(limits), policy
        verdicts += expected
    assert 0.1 < sum(verdicts) / len(verdicts) < 0.9


def test_a_byte_limit_on_a_tun_gives_the_same_verdicts(tun, tmp_path):
    """Each packet is a minute of the rate."""
    policy = "set-rate src 8kbit --burst 200KB\n"
    sent = [frames.udp(source, size=60000) for source in ADDRESSES[4] + ADDRESSES[6]] * 5
    expected, limits = simulated(tun, policy, sent, tmp_path, pcap.RAW_IP)
    tun.attach(policy.strip())
    assert [bool(tun.ingress.passed([packet])) for packet in sent] == expected
    assert counters(tun.lbctl.stats()["limits"]) == counters(limits)
    assert sum(expected) == 7 * 3


def test_a_limit_that_needs_the_precise_clock_does_not_cut_another_s_burst(tap):
    tap.attach("set-rate src 5/day --burst 2", "set-rate dst 1M/s --burst 100 --dport 53")
    sent = [frames.udp(f"198.18.0.{host}", dport=port) for host in range(50) for port in (53, 54)]
    assert tap.ingress.passed(sent) == 100
