"""A super-packet counts as the segments that it stands for, and TCP gets its rate."""
import contextlib
import itertools
import socket
import time

import pytest

from harness.capture import Sink
from harness.frames import SERVER
from harness.goodput import HOOKS, LimitedTransfer
from harness.host import let_pass

UDP_SEGMENT = 103
DOMAINS = {4: socket.AF_INET, 6: socket.AF_INET6}
UDP_HEADERS, TCP_HEADERS = {4: 42, 6: 62}, {4: 54, 6: 74}
LARGEST_SUPER_PACKET = 46 * 1514


def segmenting_socket(host, address, family=4):
    sock = host.socket(DOMAINS[family], socket.SOCK_DGRAM)
    sock.setsockopt(socket.SOL_UDP, UDP_SEGMENT, 1400)
    sock.connect((address, 9000))
    return sock


def connect(sender, receiver, address, family=4):
    listener = receiver.socket(DOMAINS[family])
    listener.bind((address, 9000))
    listener.listen()
    source = sender.socket(DOMAINS[family])
    source.connect((address, 9000))
    sink, _ = listener.accept()
    receiver.cleanup.enter_context(sink)
    return source, sink


def transfer(source, sink, enough):
    """Sends as fast as TCP will go until enough(bytes received), and returns those."""
    source.setblocking(False)
    sink.settimeout(0.02)
    received = 0
    while not enough(received):
        with contextlib.suppress(BlockingIOError):
            source.send(bytes(1 << 17))
        with contextlib.suppress(TimeoutError):
            received += len(sink.recv(1 << 20))
    return received


@pytest.mark.parametrize("mode, direction", HOOKS)
def test_udp_counts_the_same_with_offloads_on_and_off(veth, mode, direction):
    veth.attach(f"set-rate flow unlimited --proto udp --{direction}", mode=mode)
    sender, receiver, addresses = veth.ends(direction)
    Sink(receiver)
    packets = octets = 0
    for offloads in ("on", "off"):
        veth.set_offloads(offloads)
        for family in (4, 6):
            segmenting_socket(sender, addresses[family], family).send(bytes(40 * 1400 + 100))
            packets += 41
            octets += 40 * 1400 + 100 + 41 * UDP_HEADERS[family]
        getattr(veth, direction).settle()
        assert veth.lbctl.limit()["passed"] == {"packets": packets, "bytes": octets}


@pytest.mark.host_only
@pytest.mark.parametrize("offloads", ["on", "off"])
@pytest.mark.parametrize("direction", ["ingress", "egress"])
def test_tcp_counts_the_segments_that_its_sender_counts(veth, family, direction, offloads):
    veth.set_offloads(offloads)
    sender, receiver, addresses = veth.ends(direction)
    sender.sysctl("ipv4/tcp_timestamps", 0)
    source, sink = connect(sender, receiver, addresses[family], family)
    getattr(veth, direction).settle()
    veth.attach(f"set-rate flow unlimited --proto tcp --{direction}", mode="tc")
    before = sender.snmp()
    for _ in range(50):
        source.sendall(bytes(40_000))
        sink.recv(40_000, socket.MSG_WAITALL)
    passed, after = veth.lbctl.limit()["passed"], sender.snmp()
    new, again = (after[name] - before[name] for name in ("TcpOutSegs", "TcpRetransSegs"))
    assert passed["packets"] == new + again
    payload = passed["bytes"] - passed["packets"] * TCP_HEADERS[family]
    assert 2_000_000 <= payload <= 2_000_000 + again * 1460


@pytest.mark.host_only
def test_a_super_packet_larger_than_the_burst_passes_at_the_rate(veth):
    rate, burst, size = 1_000_000, 16_000, 45 * 1442
    veth.set_offloads("on")
    veth.attach(f"set-rate flow 1MB/s --burst {burst // 1000}KB --proto udp", mode="tc")
    sink, source = Sink(veth.host), segmenting_socket(veth.peer, SERVER[4])
    sent, idle, start = 0, 0, time.monotonic()
    while (now := time.monotonic()) < start + 1.5:
        source.send(bytes(45 * 1400))
        sent += size
        let_pass(0.001, "the sender is paced")
        idle += max(0, time.monotonic() - now - 0.01)
    veth.ingress.settle()
    seconds = time.monotonic() - start
    passed, dropped = veth.lbctl.counts(unit="bytes")
    assert passed + dropped == sent and passed % size == 0
    assert 0.95 * rate * (1.5 - idle) <= passed <= rate * seconds + burst + size
    assert len(sink.datagrams()) == passed // 1442


@pytest.mark.host_only
@pytest.mark.parametrize("mode, direction", HOOKS)
def test_the_first_second_gets_no_more_than_rate_and_burst(veth, mode, direction):
    rate = 20e6 / 8
    veth.set_offloads("on")
    veth.attach(f"set-rate flow 20mbit --{direction}", mode=mode)
    sender, receiver, addresses = veth.ends(direction)
    start = time.monotonic()
    received = transfer(*connect(sender, receiver, addresses[4]),
                        lambda _: time.monotonic() > start + 1)
    seconds = time.monotonic() - start
    assert rate * 0.25 < received <= rate * (seconds + 0.25) + LARGEST_SUPER_PACKET


@pytest.mark.host_only
def test_tcp_gets_the_rate_with_the_default_burst(net, record_property):
    transfers = {(*hook, offloads): LimitedTransfer(net, 20, *hook, offloads)
                 for hook, offloads in itertools.product(HOOKS, ("on", "off"))}
    shares = {case: each.share_of_rate() for case, each in transfers.items()}
    record_property("shares", shares)
    assert all(0.9 <= share <= 1.05 for share in shares.values()), shares
