"""--payload, and the payloads that `top` finds."""
import json
import random
import re
from pathlib import Path

import pytest

from harness import frames, pcap
from harness.capture import Sink
from harness.frames import icmp, tcp, udp
from harness.host import wait_until
from harness.traffic import CROWD

pytestmark = pytest.mark.reuses_tap
host_only = pytest.mark.host_only
SIXTEEN = bytes(range(0xa0, 0xb0))
POLICY = f"""set-rate total 0/s --payload ffffffff54 --name start
set-rate total 0/s --payload 300:{SIXTEEN.hex()} --name deep
set-rate total 0/s --payload 1:070000 --name zeroes
allow --payload 5:0B
"""


def cases(family):
    """Each frame, and whether POLICY passes it."""
    query = b"\xff\xff\xff\xffT"
    longer = {4: {"options": bytes(8)}, 6: {"extensions": [60]}}[family]
    packets = [
        (udp(payload=query, family=family), False),
        (udp(payload=query + b"more", family=family, **longer), False),
        (tcp(payload=query, family=family, tcp_options=b"\1" * 12), False),
        (udp(payload=query[:4], family=family), True),
        (udp(payload=query[:4] + b"U", family=family), True),
        (udp(payload=b"x" + query, family=family), True),
        (udp(payload=query + b"\x0b", family=family), True),
        (udp(payload=bytes(300) + SIXTEEN, family=family), False),
        (udp(payload=bytes(300) + SIXTEEN[:-1], family=family), True),
        (udp(payload=bytes(300) + SIXTEEN[:-1] + b"\0", family=family), True),
        (udp(payload=b"\1\7\0\0", family=family), False),
        (icmp(body=bytes(4) + query, family=family), True)]
    return [(frames.ether(packet), passes) for packet, passes in packets] + [
        (frames.ether(udp(payload=b"\1\7", family=family)) + bytes(20), True)]  # padding


@pytest.mark.datapath
@pytest.mark.parametrize("mode", ["xdp", pytest.param("tc", marks=host_only)])
def test_only_packets_with_those_bytes_at_that_place_match(tap, mode):
    tap.attach(mode=mode).lbctl("apply -", input=POLICY)
    known = cases(4) + cases(6)
    assert [tap.ingress.passed([frame]) for frame, _ in known] == [passes for _, passes in known]


@host_only
def test_it_works_on_egress_and_without_ethernet(tun):
    tun.attach("set-rate total 0/s --payload 2:0100", "set-rate total 0/s --payload 07 --egress")
    assert [tun.ingress.passed([udp(payload=each)]) for each in (b"id\1\0", b"\7")] == [0, 1]
    assert [tun.egress.passed([udp(payload=each)]) for each in (b"id\1\0", b"\7")] == [1, 0]


@host_only
def test_simulate_and_the_filters_agree_with_the_hooks(tap):
    known = cases(4) + cases(6)
    Path("/run/policy").write_text(POLICY)
    Path("/run/capture").write_bytes(pcap.classic([(1, frame) for frame, _ in known]))
    limits = tap.lbctl.json("simulate --config /run/policy --pcap /run/capture")["limits"]
    assert {each["name"]: each["dropped"]["packets"] for each in limits} == {
        "start": 6, "deep": 2, "zeroes": 2}
    assert tap.lbctl.json("top --pcap /run/capture --payload ffffffff54")["samples"] == 8
    (limit,) = tap.lbctl.json("simulate total 1/s --burst 2 --payload 3:aa --arrivals 5")["limits"]
    assert limit["dropped"]["packets"] == 3
    Path("/run/capture").write_bytes(pcap.classic([(1, each[:96], len(each)) for each, _ in known]))
    assert "--payload" in tap.lbctl("simulate --config /run/policy --pcap /run/capture").stderr

    tap.attach("set-rate total 0/s")
    tap.ingress.traffic(udp(sport=1, payload=b"one"), udp(sport=2, payload=b"two"), rate=500)
    lines = tap.lbctl(f"monitor --json --count 5 --payload {b'two'.hex()}").stdout.splitlines()
    assert {json.loads(line)["sport"] for line in lines} == {2}


@host_only
def test_spellings_and_mistakes(tap):
    tap.attach("set-rate total 5/s --payload 0:0xAB00")
    assert tap.lbctl.policy() == "set-rate total 5/s --payload ab00\n"
    for options, cause in [
            ("--payload abc", "two hexadecimal digits"), ("--payload 4:", "two hexadecimal digits"),
            ("--payload GET", "two hexadecimal digits"), ("--payload -1:00", "offset"),
            ("--payload 70000:00", "offset"), (f"--payload {'00' * 17}", "at most 16 bytes"),
            ("--payload 00 --proto icmp", "TCP and UDP"), ("--payload 00 --fragments", "later"),
            ("--unsolicited --proto gre", "TCP and UDP"), ("--unsolicited --egress", "arrive")]:
        assert cause in tap.lbctl(f"set-rate total 5/s {options}", status=2).stderr


# What a client sends, and what the flood does before it is cut to a random length.
PROTOCOLS = {
    "nothing in common": (lambda chance: chance.randbytes(chance.randint(1, 600)),
                          lambda chance: b"flooding" * 80),
    "a header in common": (lambda chance: b"\xff" * 4 + chance.randbytes(chance.randint(1, 600)),
                           lambda chance: b"\xff" * 4 + b"TSource Engine Query\0" + bytes(600)),
    "a number first": (lambda chance: chance.randbytes(2) + bytes(20) + chance.randbytes(99),
                       lambda chance: chance.randbytes(2) + bytes(20) + b"\7example" * 80),
}


@host_only
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_top_finds_the_payload_of_a_flood_with_the_headers_of_real_clients(tap, protocol):
    chance, (of_client, of_flood) = random.Random(protocol), PROTOCOLS[protocol]
    shortest = 30 if protocol == "a number first" else 5

    def packets(make):
        return [udp(f"198.18.{chance.randrange(256)}.1", sport=chance.randint(1024, 65535),
                    payload=make()) for _ in range(500)]

    def forged():
        return packets(lambda: of_flood(chance)[:chance.randint(shortest, 600)])

    Sink(tap.host)
    tap.attach()
    senders = [tap.ingress.traffic(*packets(lambda: of_client(chance)), rate=1000),
               tap.ingress.traffic(*forged(), rate=8000, flows=1 << 16)]
    line = wait_until(lambda: tap.lbctl.json("top").get("suggestion"))["command"]
    for sender in senders:
        sender.stop()
    assert "--payload" in line and "--drop fair" in line
    tap.lbctl(line.removesuffix(" --dry-run"))
    clients = tap.ingress.passed(packets(lambda: of_client(chance)))
    flood = tap.ingress.passed([each for _ in range(10) for each in forged()])
    print(f"{line}: passes {flood} of 5000 forged, and {clients} of 500 real")
    assert flood <= 50 and clients > 495


@host_only
def test_top_is_gentle_with_a_flood_that_it_cannot_tell_from_clients(tap):
    listener = tap.host.socket()
    listener.bind(("", 80))
    listener.listen()
    tap.attach().ingress.traffic(tcp(CROWD[4], dport=80, flags=frames.SYN, size=54), rate=5000,
                                 flows=1 << 16)
    line = wait_until(lambda: tap.lbctl.json("top").get("suggestion"))["command"]
    assert "--drop fair" in line and "--unsolicited" not in line
    assert int(re.search(r"(\d+)/s", line)[1]) >= 100
