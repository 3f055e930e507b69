"""A rate in bytes for `dev` or `mac` covers every frame, and the link's own protocols go on."""
import random
import socket
import time

import pytest

from harness import frames
from harness.frames import ARP, CLIENT, CLIENT_MAC, IPV6, ether, icmp, udp
from harness.host import wait_until
from harness.zones import zone_of

EXPERIMENT, SLOW_PROTOCOLS = 0x88B5, 0x8809
SLOWEST = "1KB/s --burst 20KB"
ARP_START, LACP_START = bytes.fromhex("0001 0800 0604 0001"), bytes.fromhex("0101 0114")
REAL = {ARP: ether(ARP_START + bytes.fromhex("020000000001 c0000201 000000000000 c00002fe"), ARP),
        SLOW_PROTOCOLS: ether(LACP_START + bytes.fromhex("ffff 020000000001") + bytes(98),
                              SLOW_PROTOCOLS),
        IPV6: ether(icmp("fe80::1", "fe80::2", kind=135, ttl=255))}


def claiming(ethertype, size, filler=bytes):
    """A frame that begins as a real one of that type does."""
    if ethertype == IPV6:
        return ether(icmp("fe80::9", "fe80::8", kind=135, ttl=255, body=filler(size - 58)))
    start = {ARP: ARP_START, SLOW_PROTOCOLS: LACP_START}.get(ethertype, b"")
    return ether(start + filler(size - 14 - len(start)), ethertype)


def passed(link, sent, ethertype):
    capture = link.ingress.capture(ethertype)
    count = link.ingress.passed(sent, capture)
    capture.close()
    return count


def guest(net, *policy, mode="xdp"):
    return zone_of(net, "a", options=f"--mode {mode}", policy=policy)[0]


@pytest.mark.datapath
@pytest.mark.parametrize("scope, mode", [("dev", "xdp"), ("mac", "tc")])
def test_frames_of_any_type_are_held_to_the_rate_and_counted(net, scope, mode):
    link = guest(net, f"set-rate {scope} unlimited", mode=mode)
    customer = "a" if scope == "dev" else CLIENT_MAC
    for number, ethertype in enumerate([EXPERIMENT, ARP, SLOW_PROTOCOLS, IPV6]):
        link.lbctl(f"set-rate {scope} unlimited --name n{number}")
        link.lbctl(f"set-rate {scope} {SLOWEST} --name n{number} --for {customer} --label guest")
        start = time.monotonic()
        count = passed(link, [claiming(ethertype, 1000)] * 100, ethertype)
        assert 20 <= count <= 20 + time.monotonic() - start + 1
        usage = link.lbctl.json("usage guest")["customers"][-1]
        assert (usage["passed"]["packets"], usage["dropped"]["packets"]) == (count, 100 - count)
        link.lbctl(f"unset-rate n{number}")


@pytest.mark.host_only
@pytest.mark.parametrize("limit, is_covered", [
    (f"dev+mac {SLOWEST}", True), (f"dev {SLOWEST} --on a", True), ("dev 0/s", True),
    (f"dev {SLOWEST} --on b", False), ("dev 1/h", False), (f"dev+src {SLOWEST}", False),
    (f"total {SLOWEST}", False), (f"dev {SLOWEST} --not-proto tcp", False),
    (f"dev {SLOWEST} --egress", False)])
def test_which_limits_cover_them(net, limit, is_covered):
    link = guest(net, f"set-rate {limit}")
    assert (passed(link, [claiming(EXPERIMENT, 1000)] * 100, EXPERIMENT) < 100) == is_covered


@pytest.mark.datapath
def test_a_customer_in_packets_and_an_allowed_member_are_left_alone(net):
    link = guest(net, "set-rate dev 0/s", "allow --from 0.0.0.0/0", "allow --not-proto tcp")
    flood = [claiming(EXPERIMENT, 100)] * 50
    assert passed(link, flood, EXPERIMENT) == 0
    link.lbctl("allow --on a")
    assert passed(link, flood, EXPERIMENT) == 50
    link.lbctl("unallow --on a")
    link.lbctl("set-rate dev 1/h --for a")
    assert passed(link, flood, EXPERIMENT) == 50


@pytest.mark.datapath
@pytest.mark.parametrize("flood", ["long", "repeated", "junk", "of the other kinds"])
def test_real_frames_pass_a_full_bucket_after_a_flood_of_their_types(net, flood):
    """A frame hashes to one of 1,024 budgets, so for one guest in a hundred a real frame finds the
    flood's. A fault would show for both guests."""
    guests, chance = zone_of(net, "a", "b", policy=["set-rate dev 0/s"]), random.Random(1)
    floods = {
        "long": [claiming(kind, 1400, chance.randbytes) for kind in [*REAL] * 100],
        "repeated": [claiming(kind, 80) for kind in REAL] * 300,
        "junk": [ether(chance.randbytes(50), kind) for kind in [ARP, SLOW_PROTOCOLS] * 300],
        "of the other kinds": [claiming(frames.LLDP, 80, chance.randbytes) for _ in range(300)]}
    outcomes = []
    for link in guests:
        dropped = link.lbctl.counts()[1]
        link.ingress.send(floods[flood])
        assert link.lbctl.counts()[1] - dropped > len(floods[flood]) / 3
        outcomes.append([passed(link, [frame] * 3, kind) for kind, frame in REAL.items()])
    assert [3, 3, 3] in outcomes


@pytest.mark.datapath
def test_what_is_spared_is_bounded_whatever_the_guest_varies(net):
    link, chance = guest(net, "set-rate dev 0/s"), random.Random(2)
    flood = [ether(ARP_START + chance.randbytes(78), ARP, src=f"02:00:00:00:01:{number % 256:02x}")
             for number in range(1000)]
    start = time.monotonic()
    assert 80 <= passed(link, flood, ARP) <= 82 + 40 * (time.monotonic() - start)


@pytest.mark.datapath
@pytest.mark.parametrize("scope", ["dev", "mac"])
def test_a_flood_of_well_formed_frames_takes_nothing_from_another_guest(net, scope):
    a, b = zone_of(net, "a", "b", policy=[f"set-rate {scope} 0/s"])
    chance = random.Random(3)
    a.ingress.send([ether(ARP_START + chance.randbytes(38), ARP, src="02:00:00:00:00:66")
                    for _ in range(500)])
    assert passed(b if scope == "dev" else a, [REAL[ARP]] * 3, ARP) == 3


@pytest.mark.datapath
@pytest.mark.parametrize("victim", ["customer", "full bucket", "member"])
def test_a_flood_from_made_up_addresses_takes_nothing_from_other_guests(net, victim):
    a, b = zone_of(net, "a", "b", policy=[
        f"set-rate mac {SLOWEST if victim == 'full bucket' else '0/s'} --name mac --on a",
        "set-rate dev 0/s --on b"])
    if victim == "customer":
        a.lbctl(f"set-rate mac 0/s --name mac --for {CLIENT_MAC}")
    flood = [ether(ARP_START + bytes(228), ARP, src=f"06:00:00:00:{n >> 8:02x}:{n & 255:02x}")
             for n in range(30_000)]
    start = time.monotonic()
    spared = passed(a, flood, ARP)
    assert victim == "full bucket" or spared <= 130 + 64 * (time.monotonic() - start)
    a.ingress.send([udp(size=1000)] * 25 + [udp(size=42)] * 50)
    assert passed(b if victim == "member" else a, [REAL[ARP]] * 5, ARP) == 5


@pytest.mark.host_only
def test_real_hosts_find_each_other_while_the_guest_floods(veth):
    veth.lbctl("attach eth0 --zone z --flows 1000")
    veth.lbctl("set-rate dev 1mbit")
    flood = veth.ingress.traffic(
        *(claiming(kind, size) for kind in REAL for size in (1400, 80)), ether(udp(size=42)),
        rate=20_000, seconds=20)
    wait_until(lambda: veth.lbctl.counts()[1] > 1000)
    for name in "ipv4/neigh/eth0/mcast_solicit", "ipv6/neigh/eth0/mcast_solicit":
        veth.host.sysctl(name, 1)  # no second try
    for family, address in zip([socket.AF_INET, socket.AF_INET6] * 3, [*CLIENT.values()] * 3):
        veth.host.ip(f"neighbour delete {address} dev eth0")
        veth.host.socket(family, socket.SOCK_DGRAM).sendto(b"", (address, 9))
        wait_until(lambda: "REACHABLE" in veth.host.ip(f"neighbour show {address}"), 3)
    assert flood.running()


@pytest.mark.fq  # Debian's kernels have bonding, as they have fq
def test_a_real_bond_comes_up_while_the_guest_floods_with_frames_like_lacp(veth):
    for host in veth.host, veth.peer:
        host.ip("link add bond0 type bond mode 802.3ad lacp_rate fast miimon 100",
                "link set dev eth0 down", "link set dev eth0 master bond0")
    veth.lbctl("attach eth0 --zone z --flows 1000 --mode tc")
    veth.lbctl("set-rate dev 0/s")
    veth.peer.ip("link set dev bond0 up")
    flood = veth.ingress.traffic(claiming(SLOW_PROTOCOLS, 1400), claiming(SLOW_PROTOCOLS, 60),
                                 rate=1000)
    wait_until(lambda: veth.lbctl.counts()[1] > 200)
    veth.host.ip("link set dev bond0 up")
    wait_until(lambda: "distributing" in veth.peer.json("ip -json -details link show dev eth0")[0][
        "linkinfo"]["info_slave_data"]["ad_partner_oper_port_state_str"])
    assert flood.running()


@pytest.mark.fq
@pytest.mark.parametrize("way", ["ingress", "egress"])
def test_under_delay_they_are_paced_too(net, way):
    (link,) = zone_of(net, "a", options="--shape",
                      policy=[f"set-rate dev 20KB/s --burst 30KB --delay --{way}"])
    path, arrived = getattr(link, way), []
    capture = path.capture(EXPERIMENT)
    path.send([claiming(EXPERIMENT, 1000)] * 11)
    wait_until(lambda: arrived.extend(capture.arrivals()) or len(arrived) == 11)
    assert arrived[-1].time - arrived[0].time > 0.25


@pytest.mark.host_only
def test_monitor_names_the_sender_of_a_frame_that_is_not_ip(net):
    link = guest(net, "set-rate dev 0/s")
    link.ingress.traffic(claiming(EXPERIMENT, 100), rate=200, seconds=20)
    assert f"not IP, from {CLIENT_MAC}" in link.lbctl("monitor --count 1").stdout
