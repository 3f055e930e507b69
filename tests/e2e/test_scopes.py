"""Which packets share a bucket."""
import pytest

from harness.frames import tcp, udp

pytestmark = [pytest.mark.host_only, pytest.mark.reuses_tap]

BASE = {4: {"src": "198.18.1.1", "dst": "198.19.1.1"},
        6: {"src": "2001:db8:a:1::1", "dst": "2001:db8:b:1::1"}}
# Each differs from the base in one thing. "host" is another /64 in the /48, or address in the /24.
CHANGES = {
    "src host": {4: {"src": "198.18.1.2"}, 6: {"src": "2001:db8:a:2::1"}},
    "src net": {4: {"src": "198.18.2.1"}, 6: {"src": "2001:db8:c:1::1"}},
    "dst host": {4: {"dst": "198.19.1.2"}, 6: {"dst": "2001:db8:b:2::1"}},
    "dst net": {4: {"dst": "198.19.2.1"}, 6: {"dst": "2001:db8:d:1::1"}},
    "sport": dict.fromkeys((4, 6), {"sport": 1001}),
    "dport": dict.fromkeys((4, 6), {"dport": 9001}),
}


@pytest.mark.parametrize("scope, apart", [
    ("flow", {*CHANGES, "proto"}),
    ("src", {"src host", "src net"}),
    ("dst", {"dst host", "dst net"}),
    ("src/24,48", {"src net"}),
    ("dst/24,48", {"dst net"}),
    ("src+dport", {"src host", "src net", "dport"}),
    ("src/24,48+dst", {"src net", "dst host", "dst net"}),
    ("proto+sport", {"proto", "sport"}),
    ("total", set()),
])
def test_a_scope_parts_packets_by_its_own_fields_alone(tap, family, scope, apart):
    tap.attach(f"set-rate {scope} 1/hour --burst 1")
    base = BASE[family]
    assert tap.ingress.passed([udp(**base)] * 2) == 1
    variants = {name: udp(**{**base, **change[family]}) for name, change in CHANGES.items()}
    variants["proto"] = tcp(**base)
    assert {name for name, packet in variants.items() if tap.ingress.passed([packet])} == apart


def test_each_address_of_an_ipv6_network_can_have_its_own_budget(tap):
    tap.attach("set-rate src/32,128 1/hour")
    assert tap.ingress.passed(udp(f"2001:db8:a:1::{host:x}") for host in range(10_000)) == 10_000


def test_buckets_never_span_interfaces(net):
    first = net.tap().attach("set-rate total 1/hour")
    second = net.tap(first.host, "eth1").attach("set-rate total 1/hour")
    assert [link.ingress.passed([udp()] * 30) for link in (first, second)] == [10, 10]
