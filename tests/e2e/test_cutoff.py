"""A list or a ban does not cut a host off its network by accident."""
import select
import socket
import time

import pytest

from harness import frames
from harness.frames import CLIENT, udp
from harness.host import OWNER, wait_until
from harness.lifecycle import passing

host_only = pytest.mark.host_only

BLOCK = "set-rate total 0/s --from @bad"
VITAL = {"0.0.0.0/0": "all of IPv4", "0.0.0.0/1 128.0.0.0/1": "all of IPv4", "::/0": "all of IPv6",
         "192.0.2.0/24": f"gateway {CLIENT[4]}", CLIENT[6]: f"gateway {CLIENT[6]}"}


@host_only
@pytest.mark.parametrize("zone", ["", "--zone uplinks"])
def test_covering_the_gateway_or_everything_needs_force(tap, zone):
    lbctl = tap.attach(options=f"{zone} --owner {OWNER}").lbctl.as_user(OWNER)
    lbctl("set-list bad -", input="198.51.100.1")
    lbctl(BLOCK)
    for prefixes, cause in VITAL.items():
        lines = prefixes.replace(" ", "\n")
        policy = f"set-list bad - <<END\n{lines}\nEND\n{BLOCK}\n"
        lbctl("set-list idle -", input=lines)
        for command, text in [(f"ban {prefixes}", ""), ("set-list bad -", lines),
                              ("set-rate total 0/s --egress --to @idle", ""),
                              ("apply -", policy), ("apply --diff -", policy)]:
            said = lbctl(command, input=text, status=2).stderr
            assert cause in said and "--force" in said
        assert passing(tap, *CLIENT.values(), "198.51.100.1") == [*CLIENT.values()]
    lbctl(f"ban {CLIENT[6]} --force")
    lbctl("set-list bad - --force", input="192.0.2.0/24")
    lbctl("set-list bad -", input="192.0.2.0/25")
    assert passing(tap, *CLIENT.values()) == []


@host_only
def test_a_gateway_that_is_allowed_or_only_slowed_is_not_cut_off(tap):
    tap.attach().lbctl("set-list bad -", input="192.0.2.0/24")
    for command in (f"{BLOCK} --dry-run", f"{BLOCK} --dport 22", "set-rate src 9/s --from @bad",
                    f"allow --from {CLIENT[4]}", BLOCK, "ban 192.0.2.0/24"):
        tap.lbctl(command)
    assert "gateway" in tap.lbctl(f"unallow --from {CLIENT[4]}", status=2).stderr
    assert passing(tap, CLIENT[4], "192.0.2.9") == [CLIENT[4]]


@host_only
def test_each_path_of_the_default_route_counts_and_no_other_interface_does(net):
    tap = net.tap().attach()
    tap.host.ip("route replace default nexthop via 192.0.2.8 nexthop via 192.0.2.9")
    assert "gateway 192.0.2.9" in tap.lbctl("ban 192.0.2.9", status=2).stderr
    tap.host.ip("link add side type veth", "link set side up")
    tap.lbctl("attach side")
    tap.lbctl("ban 192.0.2.9 --dev side")


BOGONS = "0.0.0.0/8\n192.0.2.0/24\n224.0.0.0/3\n8000::/1\n2001:db8::/32\n"


def cut_off(host, how):
    """As at boot, before there is a gateway to guard."""
    host.ip("route delete 0.0.0.0/0", "route delete ::/0")
    if how == "ban":
        host.lbctl(["ban", *BOGONS.split()])
        return
    host.lbctl("set-list bad -", input=BOGONS)
    host.lbctl(BLOCK)
    host.lbctl("set-rate total 0/s --egress --to @bad")


@host_only
@pytest.mark.parametrize("how", ["list", "ban"])
def test_a_real_client_gets_a_lease_from_dnsmasq_with_both_behind_bogons(veth, how):
    for host in veth.host, veth.peer:
        host.lbctl("attach eth0 --mode tc --flows 9")
        cut_off(host, how)
    veth.set_offloads("off")
    veth.peer.run("ethtool -K eth0 tx off")  # the client checks checksums, and veth leaves them out
    veth.host.ip("address flush dev eth0")
    veth.peer.spawn("dnsmasq --no-daemon --conf-file=/dev/null --port=0 --leasefile-ro --no-ping "
                    "--interface=eth0 --dhcp-range=192.0.2.50,192.0.2.50")
    said = veth.host.run("busybox udhcpc -i eth0 -f -q -n -t 10 -T 1 -s /bin/true").stderr
    assert "lease of 192.0.2.50 obtained" in said


@host_only
@pytest.mark.parametrize("how", ["list", "ban"])
def test_dnsmasq_answers_a_dhcpv6_solicit_with_both_behind_bogons(veth, how):
    for number, host in enumerate([veth.host, veth.peer], 1):
        host.ip(f"address add fe80::{number}/64 dev eth0 nodad")
        host.lbctl("attach eth0 --mode tc --flows 9")
        cut_off(host, how)
    veth.peer.spawn("dnsmasq --no-daemon --conf-file=/dev/null --port=0 --leasefile-ro "
                    "--interface=eth0 --dhcp-range=2001:db8::50,2001:db8::50")
    client = veth.host.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")
    client.bind(("::", 546))
    # A transaction, a client's identifier, and the wish for an address.
    solicit = bytes.fromhex("01 123456  0001 000a 0003 0001 02005e005301  0003 000c") + bytes(12)
    wait_until(lambda: client.sendto(solicit, ("ff02::1:2", 547))
               and select.select([client], [], [], 0.2)[0])
    assert frames.address("2001:db8::50") in client.recv(999)


@pytest.mark.datapath
@pytest.mark.parametrize("how", ["list", "ban"])
def test_only_dhcp_on_the_link_is_spared_and_other_limits_hold_it(tap, how):
    cut_off(tap.attach().host, how)
    spared = [udp("0.0.0.0", "255.255.255.255", 68, 67, ttl=16), udp(sport=68, dport=67),
              udp(sport=67, dport=68, ttl=16), udp("fe80::1", "ff02::1:2", 546, 547),
              udp("2001:db8::1", "fe80::2", 547, 546),
              frames.icmp("fe80::1", "ff02::1", kind=134, ttl=255)]
    others = [udp(sport=67, dport=53), udp(sport=68, dport=67, ttl=57), udp(sport=53, dport=68),
              frames.tcp(sport=67, dport=68), udp(sport=546, dport=547, family=6),
              udp(sport=547, dport=546, family=6), udp("fe80::1", "fe80::2", 546, 53)]
    assert (tap.ingress.passed(spared), tap.ingress.passed(others)) == (len(spared), 0)
    tap.lbctl("set-rate total 1/h --burst 3")
    assert tap.ingress.passed(spared[:1] * 9) == 3


@pytest.mark.datapath
@pytest.mark.parametrize("how, size, cost", [("list", 300, 1), ("ban", 300, 1), ("ban", 1400, 2)])
def test_a_blocked_source_cannot_flood_from_the_ports_of_dhcp(tap, how, size, cost):
    cut_off(tap.attach().host, how)
    offer = udp("192.0.2.9", sport=67, dport=68, size=size)
    start = time.monotonic()
    spent = tap.ingress.passed([offer] * 400) * cost
    assert 100 <= spent <= 103 + 50 * (time.monotonic() - start)
    # Sources share a budget by chance, so one of these may find the flood's.
    servers = [udp(f"192.0.2.{last}", sport=67, dport=68) for last in (20, 77, 130)]
    assert max(tap.ingress.passed([server] * 90) for server in servers) == 90
    wait_until(lambda: tap.ingress.passed([offer]))


@pytest.mark.datapath
@pytest.mark.parametrize("beside", ["set-rate total unlimited --egress", "set-rate total 1gbit"])
def test_a_limits_ban_spares_dhcp_unless_the_limit_names_its_ports(tap, beside):
    """All new clients share one source, and the gateway that is banned is often the server."""
    tap.attach("set-rate src 1/h --burst 3 --ban 1h", beside)
    for src, dst, *ports in [("0.0.0.0", "255.255.255.255", 68, 67), (None, None, 67, 68),
                             ("fe80::1", "ff02::1:2", 546, 547)]:
        assert tap.ingress.passed([udp(src, dst)] * 9) == 3
        assert tap.ingress.passed([udp(src, dst, *ports)] * 9 + [udp(src, dst)]) == 9
    assert tap.ingress.passed([udp(sport=67, dport=68)] * 2000) < 1000
    tap.lbctl("set-rate src 1/h --burst 3 --ban 1h --sport 68")
    assert tap.ingress.passed([udp("0.0.0.0", "255.255.255.255", 68, 67)] * 9) == 3


@host_only
def test_a_limit_that_names_a_port_of_dhcp_blocks_a_list_of_rogue_servers(tap):
    offer = udp("192.0.2.9", sport=67, dport=68)
    tap.attach(f"{BLOCK} --dport 1-1023").lbctl("set-list bad -", input="192.0.2.9")
    assert tap.ingress.passed([offer]) == 1
    tap.lbctl(f"{BLOCK} --sport 67")
    assert tap.ingress.passed([offer]) == 0


@pytest.mark.datapath
@pytest.mark.parametrize("barrier", [BLOCK, "ban 198.51.100.7 2001:db8:7::7",
                                     "set-rate total 0/s --fragments"])
def test_an_allow_covers_the_later_fragments_of_what_it_allowed(tap, barrier):
    tap.attach(barrier, "allow --proto udp --dport 4500")
    tap.lbctl("set-list bad -", input="198.51.100.7\n2001:db8:7::7")
    receiver = tap.host.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    receiver.bind(("::", 4500))
    receiver.settimeout(5)
    for source in "198.51.100.7", "2001:db8:7::7":
        allowed, other = (frames.fragments(udp(source, dport=port, payload=bytes(2000)), 800)
                          for port in (4500, 4501))
        assert tap.ingress.passed(allowed) == 3 and len(receiver.recv(9999)) == 2000
        # The next datagram has the same identification.
        tap.ingress.send(other[:1])
        assert tap.ingress.passed(other[1:]) == 0
