"""Which packets a limit or an allow is about, and how limits stack. A limit of 1/h leaks nothing
while a test runs, so a bucket passes exactly its burst, by default 10."""

import pytest

from harness.frames import (ACK, CLIENT, IPV4, IPV6, SERVER, SYN, ether, fragments, icmp, ip, tcp,
                            udp)
from harness.host import OWNER, let_pass
from harness.traffic import span

pytestmark = [pytest.mark.datapath, pytest.mark.host_only, pytest.mark.reuses_tap]

# Of two datagrams, since a later fragment is dropped with its own first one.
FIRST_FRAGMENT, LATER_FRAGMENT = (fragments(udp(size=2000), ident=nth + 1)[nth] for nth in (0, 1))
FIRST_FRAGMENT_6, LATER_FRAGMENT_6 = fragments(udp(size=2000, family=6))

# options: (packets that match, packets that do not)
MATCHES = {
    "--from 198.51.100.128/25": ([udp("198.51.100.128"), udp("198.51.100.255")],
                                 [udp("198.51.100.127"), udp(dst="198.51.100.200"),
                                  udp("c633:6480::1")]),
    "--from 0.0.0.0/0": ([udp()], [udp(family=6)]),
    "--to 2001:db8:8000::/33": ([udp(dst="2001:db8:ffff::1")],
                                [udp(dst="2001:db8:7fff::1"), udp("2001:db8:ffff::1"), udp()]),
    "--proto tcp": ([tcp(), tcp(family=6, extensions=[60])], [udp(), icmp()]),
    "--proto udp": ([udp(), LATER_FRAGMENT, LATER_FRAGMENT_6], [tcp()]),
    "--proto icmp": ([icmp(), icmp(family=6)], [udp(), ip(58, bytes(30))]),
    "--proto 47": ([ip(47, bytes(30))], [ip(48, bytes(30))]),
    "--sport 53": ([udp(sport=53), tcp(sport=53)], [udp(dport=53), udp(sport=54)]),
    "--dport 80,443,8000-8100": ([tcp(dport=port) for port in (80, 443, 8000, 8100)],
                                 [tcp(dport=port) for port in (79, 81, 7999, 8101)]),
    "--dport 0-65535": ([udp(), tcp(), FIRST_FRAGMENT],
                        [icmp(), LATER_FRAGMENT, ip(132, bytes(30))]),
    "--proto sctp --dport 257": ([ip(132, b"\1" * 30)], [ip(132, bytes(30)), udp(dport=257)]),
    "--syn": ([tcp(flags=SYN), tcp(flags=SYN, family=6)], [tcp(flags=SYN | ACK), tcp(), udp()]),
    "--fragments": ([LATER_FRAGMENT, LATER_FRAGMENT_6], [FIRST_FRAGMENT, FIRST_FRAGMENT_6, udp()]),
    "--vlan 7": ([ether(udp(), vlans=[7]), ether(udp(), vlans=[0xE007])],
                 [udp(), ether(udp(), vlans=[8])]),
    "--dscp 46": ([udp(tos=46 << 2), udp(tos=46 << 2 | 1, family=6)], [udp(), udp(tos=46)]),
    "--from 192.0.2.1 --proto udp --dport 53": ([udp(dport=53)],
                                                [udp("192.0.2.3", dport=53), tcp(dport=53), udp()]),
}


def passed_each(path, packets):
    return [path.passed([packet]) for packet in packets]


@pytest.mark.parametrize("mode", ["xdp", "tc"])
@pytest.mark.parametrize("options", MATCHES)
def test_a_match_picks_the_same_packets_for_a_limit_and_an_allow(tap, mode, options):
    matching, others = MATCHES[options]
    tap.attach(f"set-rate total 0/s --name block {options}", mode=mode)
    assert passed_each(tap.ingress, matching + others) == [0] * len(matching) + [1] * len(others)

    tap.lbctl("apply -", input=f"set-rate total 0/s\nallow {options}")
    assert passed_each(tap.ingress, matching + others) == [1] * len(matching) + [0] * len(others)


def test_a_limit_holds_in_its_own_direction_only(tap):
    tap.attach("set-rate total 0/s --dport 1", "set-rate total 0/s --dport 2 --egress")
    assert passed_each(tap.ingress, [udp(dport=1), udp(dport=2)]) == [0, 1]
    assert passed_each(tap.egress, [udp(dport=1), udp(dport=2)]) == [1, 0]


@pytest.mark.parametrize("options, request_passes, reply_passes", [
    ("--from {client}", 1, 1),
    ("--to {server}", 1, 1),
    ("--from {client} --dport 53", 1, 1),
    ("--from {client} --ingress", 1, 0),
    ("--dport 53 --ingress", 1, 0),
    ("--to {client} --egress", 0, 1),
    ("--from {server} --egress", 0, 1),
    ("--sport 53 --egress", 0, 1),
    ("--to {client}", 0, 0),
    ("--sport 53", 0, 0),
])
def test_an_allow_covers_replies_unless_it_has_a_direction(tap, options, request_passes,
                                                           reply_passes):
    tap.attach("set-rate total 0/s", "set-rate total 0/s --egress")
    for family in (4, 6):
        client, server = CLIENT[family], SERVER[family]
        request, reply = udp(client, server, 1000, 53), udp(server, client, 53, 1000)
        match = options.format(client=client, server=server)
        tap.lbctl(f"allow {match}")
        assert tap.ingress.passed([request]) == request_passes
        assert tap.egress.passed([reply]) == reply_passes
        tap.lbctl(f"unallow {match}")
        assert tap.ingress.passed([request]) + tap.egress.passed([reply]) == 0


def test_unallow_removes_only_what_it_names(tap):
    tap.attach("allow --from 192.0.2.0/24,2001:db8::/32", "allow --from 192.0.2.0/24 --ingress")
    tap.lbctl("unallow --from 192.0.2.0/24")
    assert "there is no" in tap.lbctl("unallow --from 2001:db8::/32,192.0.2.1", status=2).stderr
    assert tap.lbctl.policy() == ("allow --ingress --from 192.0.2.0/24\n"
                                  "allow --from 2001:db8::/32\n")


def test_a_drop_is_charged_to_no_other_limit_and_counted_once(tap):
    tap.attach("set-rate total 1/h --burst 15", "set-rate src 1/h")
    assert tap.ingress.passed([udp("198.51.100.1")] * 100) == 10
    assert tap.ingress.passed([udp("198.51.100.2")] * 100) == 5
    assert tap.ingress.passed([udp("198.51.100.1")] * 100) == 0
    assert tap.lbctl.counts("src") == (15, 190)
    assert tap.lbctl.counts("total") == (15, 95)


def test_a_flooding_source_takes_only_its_own_rate_from_the_total(tap):
    tap.attach(options=f"--owner {OWNER}")
    tap.lbctl.as_user(OWNER)("apply -", input="set-rate src 10/s\nset-rate total 100/s")
    loud, quiet = tap.ingress.capture(IPV4), tap.ingress.capture(IPV6)
    flood = tap.ingress.traffic(udp(), rate=50_000, seconds=30)
    others = [udp(f"2001:db8:{number}::1") for number in range(5)]
    for _ in range(15):
        let_pass(0.2, "the quiet sources keep within their rate")
        tap.ingress.send(others)
    sent = flood.stop()

    assert quiet.count() == 75
    assert 10 * span(sent) - 10 <= loud.count() <= 10 * span(sent) + 11
    assert tap.lbctl.counts("total")[1] == 0


def test_all_addresses_of_an_ipv6_64_have_one_budget(tap):
    tap.attach("set-rate src 1/h")
    crowd = [udp(f"2001:db8:0:1:{number:x}::{number:x}") for number in range(10_000)]
    assert tap.ingress.passed(crowd) == 10


def test_a_loud_64_leaves_its_48_to_a_quiet_one(tap):
    tap.attach("set-rate src 1/h", "set-rate src/24,48 1/h --burst 25")
    assert tap.ingress.passed([udp("2001:db8:1:1::1")] * 1000) == 10
    assert tap.ingress.passed([udp("2001:db8:1:2::1")] * 10) == 10
    assert tap.ingress.passed([udp("2001:db8:1:3::1")] * 10) == 5
