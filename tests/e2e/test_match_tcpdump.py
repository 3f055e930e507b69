"""Each match picks the very packets that tcpdump's filter for the same thing does."""
import random
import subprocess

import pytest

from harness import frames, pcap
from harness.frames import icmp, tcp, udp
from harness.sandbox import ROOT

pytestmark = [pytest.mark.host_only, pytest.mark.reuses_tap]

SAMPLES = ROOT.parent / "shared/captures"


def either(ipv4, ipv6):
    return f"(ip and ({ipv4})) or (ip6 and ({ipv6}))"


def flags(mask, bits):
    return either(f"tcp[13] & {mask} = {bits}", f"ip6[6] = 6 and ip6[53] & {mask} = {bits}")


def ports(end, numbers):
    return f"(tcp or udp) and {end} portrange {numbers}"


FILTERS = {
    "--length 0-64,1400-1500": either("ip[2:2] <= 64 or (ip[2:2] >= 1400 and ip[2:2] <= 1500)",
                                      "ip6[4:2] <= 24 or (ip6[4:2] >= 1360 and ip6[4:2] <= 1460)"),
    "--ttl 1-64": either("ip[8] >= 1 and ip[8] <= 64", "ip6[7] >= 1 and ip6[7] <= 64"),
    "--tcp-flags syn,ack": flags(0x12, 0x12),
    "--tcp-flags ack,no-syn": flags(0x12, 0x10),
    "--tcp-flags rst": flags(0x04, 0x04),
    "--tcp-flags none": flags(0xFF, 0),
    "--icmp-type echo-request": either("icmp[0] = 8", "ip6[6] = 58 and ip6[40] = 128"),
    "--icmp-type 0,3": either("icmp[0] = 0 or icmp[0] = 3",
                              "ip6[6] = 58 and (ip6[40] = 0 or ip6[40] = 3)"),
    "--from 10.0.0.0/8,192.168.0.0/16,2001:db8::/32":
        "src net 10.0.0.0/8 or src net 192.168.0.0/16 or src net 2001:db8::/32",
    "--not-from 10.0.0.0/8,2001:db8::/32": "not (src net 10.0.0.0/8 or src net 2001:db8::/32)",
    "--not-to 192.0.0.0/8": "not dst net 192.0.0.0/8",
    "--not-proto udp": "not udp",
    "--not-sport 1-1023": f"not ({ports('src', '1-1023')})",
    "--not-dport 53-443": f"not ({ports('dst', '53-443')})",
}


def seeded():
    chance = random.Random(1)

    def one():
        common = {"src": chance.choice(["10.1.1.1", "192.168.3.4", "198.51.100.1", "2001:db8::1",
                                        "2001:db9::1"]), "ttl": chance.choice([0, 1, 64, 65, 255])}
        rest = {"sport": chance.choice([1, 1023, 1024]), "dport": chance.choice([52, 53, 443, 444]),
                "size": chance.choice([78, 79, 1413, 1414, 1514])}
        return chance.choice([
            udp(**common, **rest), icmp(**common, kind=chance.choice([0, 3, 8, 128])),
            tcp(**common, **rest,
                flags=chance.choice([0, 2, 0x12, 0x10, 4, chance.getrandbits(8)]))])
    packets = [one() for _ in range(300)]
    return [(frames.ether(packet, vlans=chance.choice([(), (5,)])), packet) for packet in packets]


def network_layer(frame):
    at = 12
    while frame[at:at + 2] == frames.DOT1Q.to_bytes(2):
        at += 4
    return frame[at + 2:] if int.from_bytes(frame[at:at + 2]) in (frames.IPV4, frames.IPV6) else b""


def public():
    """tcpdump's filters do not look behind IPv6 extension headers, and link control is exempt."""
    found = []
    for path in sorted(SAMPLES.glob("*.pcap")):
        link, records = pcap.read(subprocess.run(["editcap", "-F", "pcap", path, "-"], check=True,
                                                 capture_output=True).stdout)
        for record in records:
            packet = {pcap.ETHERNET: network_layer(record),
                      pcap.COOKED: record[16:]}.get(link, record)
            if packet and (frames.version(packet) == 4 or packet[6] in (frames.TCP, frames.UDP)):
                found.append((record if link == pcap.ETHERNET else frames.ether(packet), packet))
    assert len(found) > 150
    return [(frame, packet) for frame, packet in found if len(packet) <= 1500]


def picked_by_tcpdump(packets, expression):
    return set(pcap.read(subprocess.run(
        ["tcpdump", "-r", "-", "-w", "-", expression], check=True, capture_output=True,
        input=pcap.classic([(1, packet) for packet in packets], pcap.RAW_IP)).stdout)[1])


@pytest.mark.parametrize("mode", ["xdp", "tc"])
@pytest.mark.parametrize("source", [seeded, pytest.param(public, marks=pytest.mark.skipif(
    not SAMPLES.is_dir(), reason=f"no sample captures in {SAMPLES}"))])
def test_a_match_agrees_with_tcpdump(tap, mode, source):
    pairs = source()
    tap.attach(mode=mode)
    for match, expression in FILTERS.items():
        picked = picked_by_tcpdump([packet for _, packet in pairs], expression)
        assert source is public or 0 < len(picked) < len(pairs), match
        for wanted in (True, False):
            sent = [frame for frame, packet in pairs if (packet in picked) == wanted]
            tap.lbctl("apply -", input=f"set-rate total 0/s {match} --name {wanted}")
            tap.ingress.send(sent)
            assert tap.lbctl.counts() == (0, len(sent) * wanted), match
