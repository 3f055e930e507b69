"""`why` finds the member and the Ethernet address that an IP address belongs to."""
import pytest

from harness.frames import ether, udp
from harness.host import OWNER
from harness.zones import SLOW, zone_of

pytestmark = pytest.mark.host_only

MACS = {"a": "02:00:5e:10:00:0a", "b": "02:00:5e:10:00:0b"}
GUESTS = {"a": "10.0.1.1", "b": "10.0.2.1"}


@pytest.fixture(params=["routed", "bridged"])
def lbctl(net, request):
    """Each guest has overflowed its buckets. The owner asks, without root."""
    a, b = zone_of(net, "a", "b", options=f"--owner {OWNER}", policy=[
        f"set-rate dev {SLOW} 5", f"set-rate dev {SLOW} 8 --for a --label ann",
        f"set-rate mac {SLOW} 50", f"set-rate src {SLOW} 50", "set-rate total 9/s --syn --on b"])
    if request.param == "bridged":
        a.host.ip("link add br0 up type bridge", "link set dev a master br0",
                  "link set dev b master br0")
    for link in a, b:
        dev = link.dev if request.param == "routed" else "br0"
        a.host.ip(f"route add {GUESTS[link.dev]} dev {dev}",
                  f"neighbour add {GUESTS[link.dev]} lladdr {MACS[link.dev]} dev {dev}")
        link.ingress.send([ether(udp(GUESTS[link.dev]), src=MACS[link.dev])] * 20)
    return a.lbctl.as_user(OWNER)


def buckets(lbctl, word):
    return {limit["name"]: limit.get("unknown") or [bucket["key"] for bucket in limit["buckets"]]
            for limit in lbctl.json(f"why {word}")["limits"]}


def test_each_way_of_naming_a_guest_gives_its_own_buckets(lbctl):
    own = {"dev": ["a"], "mac": [MACS["a"]], "src": [GUESTS["a"]]}
    assert buckets(lbctl, GUESTS["a"]) == buckets(lbctl, MACS["a"].upper()) == own
    assert buckets(lbctl, "a") == buckets(lbctl, "ann") == {
        "dev": ["a"], "mac": "mac", "src": "address"}
    assert buckets(lbctl, GUESTS["b"]) == {"dev": ["b"], "mac": [MACS["b"]], "src": [GUESTS["b"]],
                                           "total:tcp:syn:on=b": []}
    said = lbctl(f"why {GUESTS['a']}").stdout
    assert "a has its own rate" in said and "the customer ann" in said


def test_an_address_gets_only_its_own_members_bucket(net):
    links = zone_of(net, "a", "b", policy=[f"set-rate dev {SLOW} 5"])
    for link in links:
        link.host.ip(f"route add {GUESTS[link.dev]} dev {link.dev}")
        link.ingress.send([udp(GUESTS[link.dev])] * 9)
    assert [buckets(link.lbctl, GUESTS[link.dev]) for link in links] == [{"dev": ["a"]},
                                                                         {"dev": ["b"]}]


def test_a_stranger_is_given_nobody_elses_bucket(net):
    (a,) = zone_of(net, "a", policy=[f"set-rate dev {SLOW} 5"])
    a.ingress.send([udp()] * 9)
    a.host.ip("route add unreachable 10.9.0.0/16")
    assert buckets(a.lbctl, "10.9.0.1") == buckets(a.lbctl, MACS["b"]) == {"dev": "dev"}
    assert "ask `lbctl why DEV`" in a.lbctl("why 10.9.0.1").stdout
