"""--unsolicited. Most tests drop all that it matches, so one wrong verdict breaks a connection."""
import re
import socket
import struct
import time

import pytest

from harness.capture import Sink
from harness.frames import ACK, CLIENT, RST, SERVER, SYN, icmp, tcp, udp
from harness.host import PATIENCE, wait_until
from harness.protected import PUBLISHED, add_container
from harness.sandbox import ROOT
from harness.site import BACKEND, SOCKET_FAMILIES, Site, recipe
from harness.traffic import CROWD

host_only = pytest.mark.host_only
BLOCK = "set-rate total 0/s --unsolicited --name stray"
STRANGER = {4: "198.51.100.9", 6: "2001:db8:9::9"}


def new_socket(host, family, kind=socket.SOCK_STREAM):
    sock = host.socket(SOCKET_FAMILIES[family], kind)
    sock.settimeout(PATIENCE / 10)
    return sock


def listen(host, family, port, kind=socket.SOCK_STREAM):
    sock = new_socket(host, family, kind)
    sock.bind(("", port))
    if kind == socket.SOCK_STREAM:
        sock.listen()
    return sock


def connect(host, family, address, listener):
    """Both ends of a new connection."""
    client = new_socket(host, family)
    client.connect(address)
    server = listener.accept()[0]
    server.settimeout(PATIENCE / 10)
    return client, host.cleanup.enter_context(server)


def talks(one, other):
    one.sendall(b"a")
    other.sendall(other.recv(1))
    return one.recv(1) == b"a"


def asks(host, family, address, server):
    client = new_socket(host, family, socket.SOCK_DGRAM)
    client.sendto(b"a", address)
    server.sendto(*server.recvfrom(1))
    return client.recv(1) == b"a"


def matched(link, packets):
    before = link.lbctl.counts("stray")
    link.ingress.send(packets)
    link.ingress.settle()
    return sum(link.lbctl.counts("stray")) - sum(before)


@pytest.mark.datapath
@pytest.mark.parametrize("mode, family", [pytest.param("xdp", 4, marks=host_only), ("tc", 6)])
def test_strays_match_and_what_a_socket_waits_for_does_not(veth, mode, family):
    host, peer, src = veth.host, veth.peer, STRANGER[family]
    listener, far = listen(host, family, 443), listen(peer, family, 80)
    older = connect(peer, family, (SERVER[family], 443), listener)
    veth.attach(BLOCK, mode=mode)
    assert talks(*older) and talks(*connect(peer, family, (SERVER[family], 443), listener))
    assert talks(*connect(host, family, (CLIENT[family], 80), far))
    assert asks(host, family, (CLIENT[family], 53), listen(peer, family, 53, socket.SOCK_DGRAM))
    assert asks(peer, family, (SERVER[family], 53), listen(host, family, 53, socket.SOCK_DGRAM))
    assert veth.lbctl.counts() == (0, 0)

    host.sysctl("ipv4/conf/eth0/forwarding", 0)
    strays = [*(tcp(src, dport=443, flags=flags) for flags in (ACK, RST, SYN | ACK, 0)),
              tcp(src, dport=444, flags=SYN), udp(src, sport=53, dport=40000)]
    assert matched(veth, strays) == len(strays)
    assert matched(veth, [tcp(src, dport=443, flags=SYN), udp(src, dport=53), icmp(src),
                          udp(src, {4: "192.0.2.77", 6: "2001:db8::77"}[family])]) == 0


@pytest.mark.datapath
@pytest.mark.parametrize("mode, family", [("xdp", 6), pytest.param("tc", 4, marks=host_only)])
def test_translated_connections_are_known_even_if_they_were_idle_before_the_attach(net, mode,
                                                                                   family):
    site = Site(net, family=family)
    container, peer, published = add_container(site), site.clients, (SERVER[family], PUBLISHED)
    inside, outside = listen(container, family, 443), listen(peer, family, 80)
    inward = connect(peer, family, published, inside)
    outward = connect(container, family, (CLIENT[family], 80), outside)
    site.link.attach(BLOCK, mode=mode)
    assert talks(*inward) and talks(*outward[::-1])
    assert talks(*connect(peer, family, published, inside))
    assert talks(*connect(container, family, (CLIENT[family], 80), outside))
    resolver = listen(peer, family, 53, socket.SOCK_DGRAM)
    assert asks(container, family, (CLIENT[family], 53), resolver)
    assert site.link.lbctl.counts() == (0, 0)
    masqueraded_port = outward[1].getpeername()[1]
    assert matched(site.link, [tcp(STRANGER[family], dport=port)
                               for port in (PUBLISHED, masqueraded_port)]) == 2


@host_only
@pytest.mark.parametrize("rule", ["dnat", "redirect"])
def test_a_translated_udp_port_is_known_from_its_first_answer_on(net, rule):
    site = Site(net)
    if rule == "dnat":
        port, server = PUBLISHED, listen(add_container(site), 4, 53, socket.SOCK_DGRAM)
    else:
        port, server = 53, listen(site.server, 4, 5353, socket.SOCK_DGRAM)
        site.server.run("nft -f -", input="table ip own { chain before { type nat hook prerouting "
                        "priority -100; udp dport 53 redirect to :5353; }; }")
    site.link.attach(BLOCK.replace("0/s", "1/hour --burst 1"))
    assert all(asks(site.clients, 4, (SERVER[4], port), server) for _ in range(5))
    assert site.link.lbctl.counts() == (1, 0)


@host_only
def test_what_is_routed_never_matches(net, family):
    site = Site(net, family=family)
    listener = listen(site.host_behind(site.server), family, 443)
    site.link.attach(BLOCK)
    assert talks(*connect(site.clients, family, (BACKEND[family], 443), listener))
    assert matched(site.link, [make(STRANGER[family], BACKEND[family]) for make in (tcp, udp)]) == 0
    assert matched(site.link, [make(STRANGER[family]) for make in (tcp, udp)]) == 2


@host_only
def test_a_flood_that_repeats_itself_does_not_become_a_connection(net):
    site = Site(net)
    add_container(site)
    site.link.attach(BLOCK.replace("0/s", "unlimited"))
    assert matched(site.link, [udp(STRANGER[4]), tcp(STRANGER[4])] * 5) == 10


@host_only
@pytest.mark.parametrize("mode, family", [("xdp", 6), ("tc", 4)])
def test_the_ack_that_brings_the_kernels_cookie_is_solicited(veth, mode, family):
    veth.host.sysctl("ipv4/tcp_syncookies", 2)
    listener = listen(veth.host, family, 443)
    veth.attach(BLOCK, mode=mode)
    assert talks(*connect(veth.peer, family, (SERVER[family], 443), listener))
    assert matched(veth, [tcp(STRANGER[family], dport=443)]) == 1 == veth.lbctl.counts()[1]


@host_only
def test_an_address_that_comes_later_is_known_from_its_first_connection_on(veth):
    listener, later = listen(veth.host, 4, 443), "192.0.2.3"
    veth.attach(BLOCK).host.ip(f"address add {later}/24 dev eth0")
    veth.peer.ip(f"neighbour add {later} lladdr 02:00:00:00:00:02 dev eth0")
    assert talks(*connect(veth.peer, 4, (later, 443), listener))
    assert matched(veth, [udp(STRANGER[4], later)]) == 1


@host_only
def test_a_socket_that_is_bound_to_a_bridge_above_the_interface_is_not_cut_off(veth):
    veth.host.ip("link add br0 address 02:00:00:00:00:02 type bridge", "address flush dev eth0",
                 "link set eth0 master br0", "link set br0 up",
                 f"address add {SERVER[4]}/24 dev br0")
    listener = new_socket(veth.host, 4)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"br0")
    listener.bind(("", 443))
    listener.listen()
    veth.attach(BLOCK.replace("0/s", "1/hour --burst 1"))
    assert all(talks(*connect(veth.peer, 4, (SERVER[4], 443), listener)) for _ in range(3))
    assert veth.lbctl.counts()[1] == 0


@host_only
def test_the_host_can_call_an_address_that_the_manuals_list_blocks(veth):
    page = (ROOT / "docs/bans.md").read_text()
    policy = re.search(r"```conf\n([^`]*--unsolicited[^`]*)```", page)
    veth.attach().lbctl("apply - --force", input=policy[1].replace("198.51.100.0/24", CLIENT[4]))
    assert talks(*connect(veth.host, 4, (CLIENT[4], 80), listen(veth.peer, 4, 80)))
    assert asks(veth.host, 4, (CLIENT[4], 53), listen(veth.peer, 4, 53, socket.SOCK_DGRAM))
    listen(veth.host, 4, 443), Sink(veth.host, 53)
    assert veth.ingress.passed([tcp(dport=443, flags=SYN), tcp(), udp(), udp(dport=53)]) == 0


@host_only
def test_a_connection_that_has_ended_is_soon_forgotten(tap):
    receiver = new_socket(tap.host, 4, socket.SOCK_DGRAM)
    receiver.bind(("", 9000))
    receiver.connect((CLIENT[4], 1000))
    tap.attach(BLOCK)
    assert tap.ingress.passed([udp(), udp(), udp(sport=1001), tcp()]) == 2
    receiver.close()
    wait_until(lambda: not tap.ingress.passed([udp()]))


@host_only
def test_an_allow_can_ask_too(tap):
    Sink(tap.host)
    tap.attach("set-rate total 0/s", "allow --unsolicited")
    assert [tap.ingress.passed([udp(dport=port)]) for port in (9000, 9001)] == [0, 1]


@host_only
def test_the_reflection_recipe_spares_the_hosts_own_lookups(veth):
    resolver = listen(veth.peer, 4, 53, socket.SOCK_DGRAM)
    veth.attach().lbctl("apply -", input=recipe("Reflection floods"))
    veth.ingress.traffic(udp(CLIENT[4], sport=53, dport=20000), rate=5000)
    wait_until(lambda: veth.lbctl.counts()[1])
    assert all(asks(veth.host, 4, (CLIENT[4], 53), resolver) for _ in range(160))


@host_only
def test_the_ssh_guard_sees_no_threat_and_a_capture_cannot_tell(tap):
    session = {"SSH_CONNECTION": f"{CLIENT[4]} 50000 {SERVER[4]} 22"}
    tap.attach().lbctl(BLOCK, env=session)
    assert tap.lbctl.policy() == BLOCK + "\n"
    assert "--name" in tap.lbctl("monitor --unsolicited", status=2).stderr
    assert "sockets" in tap.lbctl("top --pcap /dev/null --unsolicited", status=2).stderr


@host_only
def test_the_line_that_top_gives_for_an_ack_flood_spares_a_download(veth):
    client, server = connect(veth.peer, 4, (SERVER[4], 443), listen(veth.host, 4, 443))
    veth.attach().ingress.traffic(tcp(CROWD[4], dport=443), rate=5000, flows=1 << 16)
    line = wait_until(lambda: veth.lbctl.json("top --time 500ms").get("suggestion"))["command"]
    assert "--unsolicited" in line
    veth.lbctl(re.sub(r"\d+/s", "0/s", line.removesuffix(" --dry-run")))
    deadline = time.monotonic() + PATIENCE / 4
    for _ in range(300):
        server.sendall(bytes(10_000))
        assert client.recv(10_000) and time.monotonic() < deadline
    retransmits = struct.unpack_from("100xI", server.getsockopt(6, socket.TCP_INFO, 104))[0]
    assert retransmits == 0 and veth.lbctl.counts()[1] > 0
