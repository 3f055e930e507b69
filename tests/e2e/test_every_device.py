"""The same traffic over every kind of device. `make devices` runs this where all of them exist."""
import itertools
import re
import socket
import struct

import pytest

from harness.capture import Capture, Sink
from harness.devices import BENEATH, DEV, KINDS, OUTER, can_make, wait_for_carrier
from harness.frames import CLIENT, IPV4, MPLS, SERVER, checksum, ether, udp
from harness.host import PATIENCE, let_pass, wait_until
from harness.network import IFF_TUN, open_tun
from harness.sandbox import ROOT
from harness.transfer import ADDRESS_FAMILIES

IP_HEADER = {4: 20, 6: 40}
TCP_HEADER, MORE_IN_A_SYN, UDP_HEADER = 32, 8, 8
LINK_HEADER = {"Ethernet": 14, "IP": 0}
SEGMENT, SEGMENTS = 1000, 200
UDP_SEGMENT, ECN_CAPABLE = 103, 2
BURSTS = {"ingress": 10, "egress": 4}
MANUAL = {name: (hook, LINK_HEADER[start]) for name, hook, start in re.findall(
    r"^\| ([^|]+) \| `(\w+)` \| (Ethernet|IP) \|", (ROOT / "docs/devices.md").read_text(), re.M)}


@pytest.fixture
def make(net):
    def make_or_skip(name):
        if not can_make(name):
            pytest.skip(f"there is no {name} here: `make devices` runs it")
        return KINDS[name].make(net)
    return make_or_skip


def send_tcp(link, direction, family, port, size=None):
    """Sends SEGMENTS segments of that size, or else as large as fit, ten to a super-packet.
    Returns the sender's socket."""
    sender, receiver, addresses = link.ends(direction)
    listener, source = (host.socket(ADDRESS_FAMILIES[family]) for host in (receiver, sender))
    listener.bind((addresses[family], port))
    listener.listen()
    if size:
        source.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, size + TCP_HEADER - 20)
    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"cubic")
    source.settimeout(PATIENCE / 10)
    source.connect((addresses[family], port))
    sink = receiver.cleanup.enter_context(listener.accept()[0])
    sink.settimeout(PATIENCE / 10)
    size = source.getsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG)
    with sink.makefile("rb") as stream:
        for _ in range(SEGMENTS // 10):
            source.sendall(bytes(10 * size))
            assert len(stream.read(10 * size)) == 10 * size
    return source


def sent_by(source):
    """(segments, bytes of payload), both with retransmissions."""
    info = source.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 208)
    return struct.unpack("136xI60xQ", info)


def received_udp(link, direction, family, size=100):
    """Sends 30 datagrams to the limited port and then 30 to another, and counts both."""
    sender, receiver, addresses = link.ends(direction)
    source = sender.socket(ADDRESS_FAMILIES[family], socket.SOCK_DGRAM)
    ports = 9000 + family, 9100 + family
    limited, free = (Sink(receiver, port) for port in ports)
    for port in ports:
        for _ in range(30):
            source.sendto(bytes(size), (addresses[family], port))
    arrived = []
    wait_until(lambda: arrived.extend(free.datagrams()) or len(arrived) >= 30, PATIENCE / 10)
    return len(limited.datagrams()), len(arrived)


def attach(link, lines, mode="auto", dev=None):
    return link.lbctl(f"attach {dev or link.dev} --mode {mode} --flows 1000 --config /dev/stdin",
                      input="".join(f"set-rate {line}\n" for line in lines))


def check_the_same_traffic(link, name, mode):
    """Returns what attach said, and the hook that it took."""
    cases = [(direction, family, 5000 + 10 * BURSTS[direction] + family)
             for direction, family in itertools.product(BURSTS, KINDS[name].families)]
    said = attach(link, [
        line for direction, family, port in cases for line in (
            f"flow unlimited --{direction} --proto tcp --dport {port} --name tcp{port}",
            f"flow 1/hour --burst {BURSTS[direction]} --{direction} --proto udp "
            f"--dport {9000 + family} --name udp{port}")], mode)
    sources = {}
    for direction, family, port in cases:
        sources[port] = send_tcp(link, direction, family, port)
        assert received_udp(link, direction, family) == (BURSTS[direction], 30), (direction, family)

    stats = link.lbctl.stats()
    limits = {limit["name"]: limit for limit in stats["limits"]}
    for direction, family, port in cases:
        headers, burst = MANUAL[name][1] + IP_HEADER[family], BURSTS[direction]
        for verdict, count in (("passed", burst), ("dropped", 30 - burst)):
            assert limits[f"udp{port}"][verdict] == {
                "packets": count, "bytes": count * (headers + UDP_HEADER + 100)}, direction
        segments, payload = sent_by(sources[port])
        assert limits[f"tcp{port}"]["passed"] == {
            "packets": segments,
            "bytes": payload + segments * (headers + TCP_HEADER) + MORE_IN_A_SYN}, direction
    return said, stats["mode"]


def test_the_manual_has_a_row_for_each_kind():
    assert list(MANUAL) == list(KINDS)


@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[pytest.mark.datapath] * (name == "xfrm")) for name in KINDS])
def test_limits_hold_and_counts_are_exact(make, name):
    said, hook = check_the_same_traffic(make(name), name, "auto")
    assert hook == MANUAL[name][0]
    assert bool(said.stderr) == (name == "bridge"), said.stderr


@pytest.mark.parametrize("name", ["veth", "bond", "virtio-net"])
def test_the_same_in_xdp_where_auto_passes_over_it(make, name):
    said, hook = check_the_same_traffic(make(name), name, "xdp")
    assert hook == "xdp" and "--mode tc" in said.stderr


@pytest.mark.parametrize("name", ["xfrm", "multipoint GRE"])
def test_generic_xdp_gives_way_to_tc_where_it_could_not_find_the_packet(make, name):
    said, hook = check_the_same_traffic(make(name), name, "xdp-generic")
    assert hook == "tc" and "warning: generic XDP" in said.stderr


@pytest.mark.parametrize("name, outer_headers", [
    ("VXLAN", 64), ("Geneve", 64), ("gretap", 52), ("GRE", 38), ("multipoint GRE", 42),
    ("ip6gre", 58), ("IPIP", 34), ("sit", 34), ("ip6tnl", 54)])
def test_beneath_a_tunnel_each_segment_counts_with_all_its_headers(make, name, outer_headers):
    link = make(name)
    attach(link, [f"total unlimited --{direction} --length {SEGMENT}-1500 --name {direction}"
                  for direction in BURSTS], "tc", BENEATH)
    for port, direction in enumerate(BURSTS, 5000):
        packets = octets = 0
        for family in KINDS[name].families:
            segments = sent_by(send_tcp(link, direction, family, port, SEGMENT))[1] // SEGMENT
            sender, receiver, addresses = link.ends(direction)
            sink = Sink(receiver, 9000 + family)
            source = sender.socket(ADDRESS_FAMILIES[family], socket.SOCK_DGRAM)
            source.setsockopt(socket.SOL_UDP, UDP_SEGMENT, SEGMENT)
            source.sendto(bytes(20 * SEGMENT), (addresses[family], 9000 + family))
            wait_until(sink.datagrams)
            size = outer_headers + IP_HEADER[family] + SEGMENT
            packets += segments + 20
            octets += segments * (size + TCP_HEADER) + 20 * (size + UDP_HEADER)
        assert link.lbctl.limit(direction)["passed"] == {"packets": packets, "bytes": octets}


@pytest.mark.parametrize("name", ["xfrm", "multipoint GRE"])
def test_monitor_and_ecn_find_the_packet_behind_a_leftover_header(make, name):
    link = make(name)
    send_tcp(link, "ingress", 4, 5000)
    attach(link, ["total 0/s --dport 9004", "flow 10/s --burst 100 --dport 9200 --drop early"])
    monitor = link.lbctl.spawn("monitor")
    assert "listening" in monitor.stderr.readline()
    assert received_udp(link, "ingress", 4) == (0, 30)
    assert re.search(f"{CLIENT[4]}.*{SERVER[4]}.9004", monitor.stdout.readline())

    Sink(link.host, 9200)
    source = link.peer.socket(socket.AF_INET, socket.SOCK_DGRAM)
    source.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, ECN_CAPABLE)
    arrived = Capture(link.host, DEV, [IPV4])
    for _ in range(300):
        source.sendto(b"data", (SERVER[4], 9200))
        let_pass(0.002, "the sender is paced")
    headers = [each.frame[-32:-12] for each in arrived.arrivals()]
    assert {(header[1], checksum(header)) for header in headers} == {(ECN_CAPABLE, 0), (3, 0)}


def test_in_a_zone_each_member_is_read_in_its_own_way(make):
    link = make("xfrm")
    tun = open_tun(link.host, "tun0")
    link.host.ip("link set tun0 up")
    link.lbctl(f"attach tun0 {DEV} --zone both --flows 1000")
    link.lbctl("set-rate flow 1/hour --dport 9004")
    send_tcp(link, "ingress", 4, 5000)
    assert received_udp(link, "ingress", 4) == (10, 30)
    for _ in range(30):
        tun.write(udp(dport=9004))
    assert link.lbctl.counts() == (20, 40)


def test_labelled_packets_on_a_device_without_ethernet_are_limited(net):
    host = net.host()
    device = open_tun(host, DEV, IFF_TUN)
    host.ip(f"link set {DEV} up")
    host.lbctl(f"attach {DEV}")
    host.lbctl("set-rate flow 1/hour --dport 9000")
    labelled = ether(udp(), mpls=[100])[14:]
    for _ in range(30):
        device.write(struct.pack("!HH", 0, MPLS) + labelled)
    assert host.lbctl.counts() == (10, 20)


@pytest.mark.parametrize("name", ["virtio-net", "virtio-net without offloads", "e1000e", "vmxnet3"])
def test_a_card_keeps_its_offloads_and_takes_jumbo_frames_afterwards(make, name):
    link = make(name)
    before = link.host.run(f"ethtool -k {DEV}").stdout
    attach(link, [f"flow 1/hour --burst 10 --dport {9000 + 4}"])
    assert link.host.run(f"ethtool -k {DEV}").stdout == before
    for host in link.hosts:
        host.ip(f"link set {DEV} mtu 8000")
    wait_for_carrier(link)
    send_tcp(link, "ingress", 4, 5000)
    assert received_udp(link, "ingress", 4, size=7000) == (10, 30)
    assert link.lbctl.counts() == (10, 20)


def test_without_lro_vmxnet3_counts_small_segments_exactly(make):
    link = make("vmxnet3")
    link.host.run(f"ethtool -K {DEV} lro off")
    link.host.cleanup.callback(link.host.run, f"ethtool -K {DEV} lro on")
    attach(link, ["flow unlimited --proto tcp"])
    segments, _ = sent_by(send_tcp(link, "ingress", 4, 5000, SEGMENT))
    assert link.lbctl.counts() == (segments, 0)


def test_a_bond_takes_any_member_after_attach(make):
    link = make("bond")
    link.host.ip("link add bond1 type bond mode active-backup", "link add plain0 type dummy")
    assert "without members" in link.lbctl("attach bond1").stdout
    link.host.ip("link set plain0 master bond1")


def tagged_udp_that_arrives(link):
    for host, own in zip(link.hosts, OUTER[4]):
        host.ip(f"link add link {DEV} name tagged up type vlan id 7",
                f"address add {own}/24 dev tagged")
    sink, source = Sink(link.host), link.peer.socket(socket.AF_INET, socket.SOCK_DGRAM)
    for _ in range(30):
        source.sendto(b"", (OUTER[4][0], 9000))
    wait_until(lambda: sum(link.lbctl.counts()) == 30, PATIENCE / 10)
    return len(sink.datagrams())


def test_the_remedy_for_a_stripped_tag_names_the_members_of_a_bond(make):
    link = make("vmxnet3")
    link.host.ip(f"link set {DEV} down name card0", f"link add {DEV} type bond mode active-backup",
                 f"link set card0 master {DEV}", f"link set {DEV} up")
    link.host.cleanup.callback(link.host.ip, f"link delete {DEV}", f"link set card0 name {DEV}")
    link.lbctl(f"attach {DEV} --mode xdp --flows 1000")
    limit = "set-rate flow 1/hour --vlan 7 --dport 9000"
    assert "`ethtool -K card0 rxvlan off`" in link.lbctl(limit, status=2).stderr
    link.host.run(f"ethtool -K {DEV} rxvlan off")
    assert "`ethtool -K card0 rxvlan off`" in link.lbctl(limit).stderr
    assert link.lbctl.limit()["state"] == "unverified"
    link.host.run("ethtool -K card0 rxvlan off")
    link.host.cleanup.callback(link.host.run, "ethtool -K card0 rxvlan on")
    assert link.lbctl.limit()["state"] == "active"
    assert tagged_udp_that_arrives(link) == 10


@pytest.mark.parametrize("name, mode", [("veth", "xdp"), ("bridge", "xdp-generic")])
def test_where_no_setting_brings_the_tag_back_the_remedy_is_tc(make, name, mode):
    link = make(name)
    link.host.run(f"ethtool -K {DEV} rxvlan off")
    said = attach(link, ["flow 1/hour --vlan 7 --dport 9000"], mode).stderr
    assert re.search(f"--vlan cannot work in XDP .*attach {DEV} --mode tc", said)
    assert link.lbctl.limit()["state"] == "unverified"
    assert "--vlan" not in link.lbctl(f"attach {DEV} --mode tc").stderr
    if can_make("VLAN"):
        assert tagged_udp_that_arrives(link) == 10
