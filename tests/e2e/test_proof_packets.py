"""Answers and proofs, packet by packet."""
import contextlib
import json
import os
import random
import socket
import struct
from collections import namedtuple

import pytest

from harness import frames, pcap
from harness.capture import ETH_P_ALL, Capture
from harness.devices import ipsec
from harness.frames import ACK, CLIENT, CLIENT_MAC, DOT1AD, RST, SERVER, SERVER_MAC, SYN, tcp, udp
from harness.host import let_pass, wait_until
from harness.site import HAS_COOKIES, LINUX_OPTIONS, query

pytestmark = pytest.mark.reuses_tap

needs_cookies = pytest.mark.skipif(not HAS_COOKIES, reason="cookies need Linux 6.9")

LIMIT = "set-rate src 1/hour --burst 8 --drop fair --name all"
OPT = bytes.fromhex("00 0029 1000 00 00 8000 000c 000a 0008 0102030405060708")
Segment = namedtuple("Segment", "sport dport seq ack flags options")


def sent_back(link):
    """The TCP and UDP frames that the host has sent since the last call."""
    found = []
    with contextlib.suppress(BlockingIOError):
        while True:
            found.append(os.read(link.ingress.descriptor, 2000))
    return [frame for frame in found if ip_of(link, frame)[
        9 if frames.version(ip_of(link, frame)) == 4 else 6] in (frames.TCP, frames.UDP)]


def ip_of(link, frame):
    at = 14 * bool(link.macs)
    while at and frame[at - 2:at] in (b"\x81\0", b"\x88\xa8"):
        at += 4
    return frame[at:]


def transport_of(link, frame):
    """Checks the addresses and the checksums too."""
    ip = ip_of(link, frame)
    family = frames.version(ip)
    if family == 4:
        assert frames.checksum(ip[:20]) == 0 and ip[6] == 0x40
        ends, proto, transport = ip[12:20], ip[9], ip[20:int.from_bytes(ip[2:4])]
    else:
        ends, proto, transport = ip[8:40], ip[6], ip[40:40 + int.from_bytes(ip[4:6])]
    assert ends == frames.address(SERVER[family]) + frames.address(CLIENT[family])
    assert frames.checksum(ends + struct.pack("!HH", proto, len(transport)) + transport) == 0
    return transport


def reply_to(link, packet):
    sent_back(link)
    link.ingress.send([packet])
    (frame,) = sent_back(link)
    assert len(frame) <= len(packet) + 14 * (isinstance(packet, frames.Packet) and bool(link.macs))
    return frame


def segment_for(link, packet):
    transport = transport_of(link, reply_to(link, packet))
    assert len(transport) == transport[12] >> 2
    return Segment(*struct.unpack_from("!HHIIxB", transport), transport[20:])


def half_full(link, family=4, mode="auto", limit=LIMIT):
    link.attach(limit, mode=mode)
    link.ingress.send([tcp(flags=SYN, sport=port, family=family) for port in range(1, 5)])
    return link


@pytest.mark.datapath
@pytest.mark.parametrize("tags", [[], [7], [(DOT1AD, 8), 7]], ids=len)
def test_an_answer_goes_back_the_way_that_its_packet_came(tap, mode, family, tags):
    half_full(tap, family, mode)
    link_header = frames.ether(tcp(family=family), vlans=tags, src=SERVER_MAC,
                               dst=CLIENT_MAC)[:14 + 4 * len(tags)]
    for packet in (tcp(flags=SYN, family=family, size=1), udp(dport=53, family=family,
                                                              payload=query(opt=OPT)),
                   tcp(flags=SYN, family=family, tcp_options=LINUX_OPTIONS, size=1001)):
        frame = reply_to(tap, frames.ether(packet, vlans=tags))
        assert frame.startswith(link_header)
        assert transport_of(tap, frame)[:4] == packet[{4: 20, 6: 40}[family]:][2:4] + b"\3\xe8"
    assert tap.lbctl.limit()["answered"] == 3


def test_a_device_without_ethernet_answers_too(tun, family):
    assert segment_for(half_full(tun, family), tcp(flags=SYN, family=family)).flags == ACK


@pytest.mark.datapath
def test_a_met_challenge_proves_one_syn_of_that_connection(tap, mode, family):
    syn = tcp(flags=SYN, family=family, seq=77)
    challenge = segment_for(half_full(tap, family, mode), syn)
    reset = tcp(flags=RST, family=family, seq=challenge.ack)
    assert challenge.flags == ACK
    tap.lbctl("allow --tcp-flags rst")
    for wrong in (tcp(flags=RST, family=family, seq=challenge.ack ^ 1),
                  tcp(flags=RST, family=family, seq=challenge.ack, sport=1001),
                  tcp(flags=RST, family=family, seq=challenge.ack, dport=9001)):
        assert tap.ingress.passed([wrong]) == 1 and tap.ingress.passed([syn]) == 0
    assert tap.ingress.passed([reset]) == 0
    assert tap.ingress.passed([tcp(flags=SYN, family=family, seq=78)]) == 0
    assert tap.ingress.passed([syn] * 3) == 1
    assert tap.ingress.passed([reset, syn] * 3) == 0
    assert tap.lbctl.limit()["proved"] == 1


def test_a_client_whose_proved_syn_was_lost_may_come_again_a_second_later(tap):
    syn = tcp(flags=SYN)
    reset = tcp(flags=RST, seq=segment_for(half_full(tap), syn).ack)
    assert tap.ingress.passed([reset, syn]) == 1
    let_pass(1, "the note of the used proof lapses")
    assert tap.ingress.passed([reset, syn]) == 1


@pytest.fixture
def listening(tap):
    listener = tap.host.socket()
    listener.bind(("", 9000))
    listener.listen()
    listener.setblocking(False)
    return listener


def handshake_end(cookie, **changes):
    options = cookie.options[8:12] and b"\1\1\x08\x0a\0\0\xff\xff" + cookie.options[8:12]
    return tcp(**{"seq": cookie.ack, "ack": (cookie.seq + 1) % 2**32, "tcp_options": options,
                  "size": 1, **changes})


@needs_cookies
@pytest.mark.tcx
@pytest.mark.datapath
@pytest.mark.parametrize("options", [LINUX_OPTIONS, b""], ids=["timestamps", "bare"])
def test_a_cookie_opens_one_connection_and_no_copy_or_guess_does(tap, listening, mode, options):
    half_full(tap, mode=mode, limit=f"{LIMIT} --syn")
    cookie = segment_for(tap, tcp(flags=SYN, tcp_options=options, size=1))
    assert (cookie.flags, cookie.ack, len(cookie.options)) == (SYN | ACK, 2, len(options))
    tap.ingress.send([handshake_end(cookie, ack=(cookie.seq + 1) % 2**32 ^ 1 << bit)
                      for bit in range(32)]
                     + [handshake_end(cookie, **change) for change in (
                         {"sport": 1001}, {"seq": 3}, {"src": "192.0.2.9"})])
    pytest.raises(BlockingIOError, listening.accept)
    tap.ingress.send([handshake_end(cookie), handshake_end(cookie, payload=b"hello")])
    with listening.accept()[0] as connection:
        assert connection.recv(9) == b"hello"
        tap.ingress.send([tcp(flags=RST, seq=7, size=1)])
    tap.ingress.send([handshake_end(cookie)] * 3)
    pytest.raises(BlockingIOError, listening.accept)
    assert tap.lbctl.counts() == (5, 1) and tap.lbctl.limit()["proved"] == 1


@needs_cookies
@pytest.mark.tcx
def test_cookies_that_were_saved_up_do_not_beat_the_rate(tap, listening, mode):
    half_full(tap, mode=mode, limit=f"{LIMIT} --syn")
    cookies = {port: segment_for(tap, tcp(flags=SYN, sport=port)) for port in range(100, 120)}
    tap.ingress.send([handshake_end(cookie, sport=port) for port, cookie in cookies.items()])
    sent_back(tap)
    tap.ingress.send([handshake_end(cookies[119], sport=119, seq=1000, payload=b"more")])
    assert not sent_back(tap), "a client that waits for room was reset"
    for _ in range(4):
        listening.accept()[0].close()
    pytest.raises(BlockingIOError, listening.accept)


def test_a_truncated_answer_has_the_question_and_edns(tap, mode):
    half_full(tap, mode=mode)
    longest = ".".join(["a" * 63] * 3 + ["b" * 61])
    for name in ("a", longest, ".".join("a" * 127)):
        for flags, answered in ((0x120, 0x8380), (0x10, 0x8610)):
            for opt, kept in ((b"", b""), (OPT, bytes.fromhex("00 0029 04d0 00 00 8000 0000"))):
                frame = reply_to(tap, udp(dport=53, payload=query(name, 9, flags, opt)))
                assert transport_of(tap, frame)[8:] == query(name, 9, answered, kept)


def test_what_must_not_be_answered_is_not(tap, mode):
    tap.host.ip("address add 198.51.100.9/24 dev lo")
    tap.attach("set-rate total 1/hour --burst 8 --drop fair --name all",
               "set-rate total 0/s --from 203.0.113.7 --name blocked", mode=mode)
    tap.ingress.send([tcp(flags=SYN, src=f"198.18.0.{host}") for host in range(1, 30)])
    syn = tcp(flags=SYN, sport=53, dport=53)
    reply_to(tap, syn)
    tap.ingress.send([
        *(tcp(source, flags=SYN) for source in (
            "224.0.0.1", "255.255.255.255", "192.0.2.255", "0.0.0.0", "127.0.0.1", SERVER[4],
            "198.51.100.9", "203.0.113.7", "ff02::1", "::", "::1", SERVER[6])),
        *(tcp(dst=address, flags=SYN) for address in ("224.0.0.1", "255.255.255.255", "ff02::1")),
        frames.ether(syn, src="03:00:00:00:00:01"), frames.ether(syn, dst="ff:ff:ff:ff:ff:ff"),
        tcp(flags=SYN | RST), tcp(flags=SYN, sport=0), tcp(flags=SYN, options=bytes(4)),
        frames.fragments(tcp(flags=SYN, size=200), size=96)[0], frames.ether(syn)[:50]])
    assert not sent_back(tap)
    tap.lbctl("apply -", input="set-rate src 1/hour --burst 1 --drop fair\n")
    tap.ingress.send([udp()])
    reply_to(tap, udp(sport=53, dport=53, payload=query()))
    tap.ingress.send(udp(dport=53, payload=payload) for payload in (
        query(flags=0x8100), query(flags=0x2800), query()[:-1], query("a" * 64), b"\0" * 40,
        query(".".join("a" * 128)), query()[:12] + b"\xc0\x0c\0\1\0\1"))
    assert not sent_back(tap)


def test_two_hosts_do_not_keep_answering_each_other(veth):
    for host in (veth.host, veth.peer):
        host.lbctl("attach eth0")
        host.lbctl("set-rate src 1/hour --burst 4 --drop fair")
    for packet in (tcp(flags=SYN, sport=53, dport=53), udp(sport=53, dport=53, payload=query())):
        veth.ingress.send([packet] * 20)
        veth.ingress.settle()
    assert veth.host.lbctl.limit()["answered"] >= 20
    assert veth.peer.lbctl.limit()["answered"] == 0 and sum(veth.peer.lbctl.counts()) <= 40


@pytest.mark.ipsec
def test_a_syn_that_came_through_ipsec_gets_no_answer_in_clear(veth):
    def meet_a_new_limit(name):
        """Returns the protocols that the host has sent, and whether the limit has answered."""
        veth.lbctl("apply -", input=f"{LIMIT}-{name} --syn")
        capture = Capture(veth.host, "eth0", [ETH_P_ALL])
        for port in range(100, 120):
            client.sendto(tcp(flags=SYN, sport=port)[20:], (SERVER[4], 0))
        wait_until(lambda: sum(veth.lbctl.counts()) == 20)
        return ({frame[14 + 9] for _, frame in capture.arrivals() if frame[12:14] == b"\x08\0"},
                veth.lbctl.limit()["answered"] > 0)

    client = veth.peer.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
    veth.attach(mode="tc", options="--flows 1000")
    assert meet_a_new_limit("clear") == ({frames.TCP}, True)
    for host, ends in (veth.host, (SERVER[4], CLIENT[4])), (veth.peer, (CLIENT[4], SERVER[4])):
        ipsec("")(host, *ends, None)
    assert meet_a_new_limit("encrypted") == ({socket.IPPROTO_ESP}, False)


@pytest.mark.parametrize("limit, passed", [
    ("", 8), ("--ban 1h", 8), ("--drop fair --dry-run", 20), ("--syn --ban 1h --dry-run", 20)])
def test_plain_limits_and_dry_runs_are_silent(tap, limit, passed):
    tap.attach(f"set-rate src 1/hour --burst 8 {limit}")
    syn = frames.ether(tcp(flags=SYN), dst="02:00:00:00:00:99")
    assert tap.ingress.passed([syn] * 20) == passed and not sent_back(tap)
    assert tap.lbctl.limit().get("bans", 0) == ("--ban" in limit)


def test_a_syn_that_cannot_be_answered_begins_no_ban(tap):
    tap.attach("set-rate src 1/hour --burst 8 --syn --ban 1h")
    assert tap.ingress.passed([tcp(flags=SYN, options=bytes(4))] * 20) == 4
    assert tap.ingress.passed([tcp(flags=SYN, family=6, extensions=[60])] * 20) == 4
    assert tap.ingress.passed([frames.ip(frames.TCP, bytes(8), "192.0.2.9")] * 20) == 4
    assert tap.lbctl.limit()["bans"] == 0


def test_answers_meet_no_egress_limit(tap):
    half_full(tap, mode="tc").lbctl("set-rate total 0/s --egress --name out")
    assert segment_for(tap, tcp(flags=SYN)).flags == ACK


@pytest.mark.host_only
def test_the_reports_count_answers_and_proofs(tap):
    challenge = segment_for(half_full(tap), tcp(flags=SYN))
    tap.ingress.send([tcp(flags=RST, seq=challenge.ack), tcp(flags=SYN)])
    table = tap.lbctl("stats").stdout.splitlines()
    row = next(dict(zip(line.split(), below.split())) for line, below in zip(table, table[1:])
               if "ANSWERED" in line)
    assert (row["PASSED"], row["DROPPED"], row["ANSWERED"], row["PROVED"]) == ("5", "1", "1", "1")
    for name in ("answered", "proved"):
        assert (f'lbctl_{name}_packets_total{{interface="eth0",limit="all"}} 1\n'
                in tap.lbctl("metrics").stdout)
    assert "has answered 1 packet, and 1 has come back with proof" in tap.lbctl(
        f"why {CLIENT[4]}").stdout
    tap.ingress.traffic(tcp(flags=SYN), udp(dport=53, payload=query()), rate=200)
    drops = map(json.loads, tap.lbctl("monitor --json --count 6").stdout.splitlines())
    assert {(drop["reason"], drop["answer"]) for drop in drops} == {
        ("unproved", "challenge"), ("unproved", "truncated")}


@pytest.mark.host_only
def test_simulate_takes_a_finished_handshake_for_a_proof(net, tmp_path):
    def attempts(source, count, is_real):
        return [tcp(source, sport=port, flags=flags) for port in range(1, count + 1)
                for flags in (SYN, ACK, ACK)[:3 if is_real else 1]]

    packets = attempts("192.0.2.7", 30, False) + attempts("192.0.2.8", 11, True)
    (tmp_path / "capture").write_bytes(pcap.classic(
        [(1 + nth / 1000, frames.ether(packet)) for nth, packet in enumerate(packets)]))
    (limit,) = net.host().lbctl.json(
        f"simulate src 6/min --syn --burst 10 --ban 15min --pcap {tmp_path}/capture")["limits"]
    assert (limit["passed"]["packets"], limit["answered"], limit["proved"], limit["bans"]) == (
        15, 31, 5, 1)


@pytest.mark.host_only
def test_guesses_gain_no_proof(tap, listening):
    """Each has odds of one in 2^25, so this fails by chance once in 3,000 runs."""
    chance = random.Random(1)
    segment_for(half_full(tap, limit=f"{LIMIT} --syn"), tcp(flags=SYN))
    tap.ingress.send([tcp(flags=flags, seq=chance.getrandbits(32), ack=chance.getrandbits(32))
                      for flags in (RST, ACK) * 5000])
    assert tap.ingress.passed([tcp(flags=SYN, seq=seq) for seq in range(500)]) == 0
    assert tap.lbctl.counts()[0] == 4
