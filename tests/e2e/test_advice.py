"""Policies that are accepted and mislead: each draws a warning, and their neighbours draw none."""
import socket

import pytest

from harness import frames
from harness.frames import CLIENT, SERVER, udp

pytestmark = [pytest.mark.host_only, pytest.mark.reuses_tap]

DOWN = "set-rate dst 1mbit --egress --name down; set-rate dst 9mbit --name down --for 10.0.0.1"

# The lines, a part of the warning, and the line that it offers in place of the last.
MISLEADING = [
    ("set-rate total 10mbit --egress; allow --to 192.0.2.0/24",
     "own address 192.0.2.2, so limit 'total:egress'", "allow --from 192.0.2.0/24"),
    ("set-rate src 9/s; allow --to 2001:db8::2", "own address", "allow --from 2001:db8::2"),
    ("set-rate dst 9/s --egress --sport 53; allow --egress --from 192.0.2.0/24 --sport 1-99",
     "own address", "allow --egress --to 192.0.2.0/24 --sport 1-99"),
    ("set-rate src 9/s --syn --dport 22; allow --dport 20-25", "never fire", None),
    ("allow --dport 443; set-rate total 1mbit --egress --sport 443", "add --ingress", None),
    ("set-rate src 9/s --from 10.1.0.0/16,fd00::/16; allow --from 10.0.0.0/8,fd00::/8",
     "never fire", None),
    ("set-rate src 100/s; set-rate src 1000/s --ban 10min --name loud", "never fire",
     "set-rate src 1000/s --name loud --ban 10min --count-dropped"),
    ("set-rate flow 10mbit --dport 80; set-rate total 5mbit",
     "'flow:dport=80' can never fire, since 'total'", None),
    ("set-rate total 0/s --proto udp; set-rate src 9/s --proto udp --dport 53", "never fire", None),
    ("set-rate flow 20/s --syn", "new connections", "set-rate src 20/s --proto tcp --syn"),
    ("set-rate total 1mbit --from 192.0.2.2", "arrive from this machine",
     "set-rate total 1mbit --egress --from 192.0.2.2"),
    ("set-rate src 0/s --ban 1h", "no bucket", "set-rate src 0/s"),
    ("set-rate src 90/s --proto gre --drop fair", "one source",
     "set-rate total 90/s --proto gre --drop fair"),
    ("set-rate src+dport 9/s --proto gre", "without ports", "set-rate src 9/s --proto gre"),
    ("set-rate src/24 9/s --from fd00::/8", "only IPv6", "set-rate src/32,24 9/s --from fd00::/8"),
    ("set-rate src 9/s --from 10.0.0.0/8 --not-from 11.1.0.0/16", "without --not-from",
     "set-rate src 9/s --from 10.0.0.0/8"),
    ("set-rate src 9/s --from 10.0.0.0/8,fd00::/8 --to 10.0.0.1", "no packet from fd00::/8", None),
    ("set-rate src 9/s --from 10.0.0.0/8 --name a; set-rate src 5/s --name a --for 11.0.0.1",
     "--for 11.0.0.1 has no effect", None),
    ("allow --from 10.0.0.0/8; set-rate src 9/s; set-rate src 0/s --for 10.0.0.1",
     "'allow --from 10.0.0.0/8' exempts it", None),
    (f"{DOWN}; set-rate dst 2mbit --name down", "from egress to ingress",
     "set-rate dst 2mbit --egress --name down"),
    (f"{DOWN}; set-parent up 9mbit; set-rate dst 1mbit --egress --name down --under up "
     "--drop early; set-rate dst 2mbit --name down", "from egress to ingress",
     "set-rate dst 2mbit --egress --name down --drop early --under up"),
    (f"{DOWN}; set-rate dst 1mbit --egress --name down --drop early; "
     "set-rate dst 2mbit --name down --count-dropped", "from egress to ingress",
     "set-rate dst 2mbit --egress --name down --count-dropped"),
    (f"{DOWN}; set-rate src 2mbit --egress --name down", "into source addresses",
     "set-rate dst 2mbit --egress --name down"),
    ("set-rate src 9/s --dport 53 --name a; set-rate src 5/s --name a --for 10.0.0.1; "
     "set-rate src 7/s --name a", "to all ingress packets", "set-rate src 7/s --dport 53 --name a"),
    ("set-rate src 9/s --from 2001:db8::/112", "one bucket for all the IPv6",
     "set-rate src/32,128 9/s --from 2001:db8::/112"),
    ("set-rate dst 9/s --egress --to 10.0.0.0/8,fd00::1,fd00::2", "one bucket for all the IPv6",
     "set-rate dst/32,128 9/s --egress --to 10.0.0.0/8,fd00::1,fd00::2"),
    ("set-rate src/24 9/s --from 10.0.0.0/24", "one bucket for all the IPv4",
     "set-rate src 9/s --from 10.0.0.0/24"),
    ("set-rate dport 9/s --dport 53", "its key one value", "set-rate src 9/s --dport 53"),
    ("set-rate dst+dport 9/s --to 192.0.2.2 --dport 53", "own address",
     "set-rate src 9/s --to 192.0.2.2 --dport 53"),
    ("set-rate total 10/s --proto icmp", "path MTU",
     "set-rate total 10/s --proto icmp --icmp-type echo-request"),
    ("set-rate src 0/s --proto icmpv6 --name a", "path MTU",
     "set-rate src 0/s --proto icmpv6 --icmp-type echo-request --name a"),
]

SOUND = [
    "set-rate total 10mbit --egress; allow --to 198.51.100.0/24",
    "set-rate total 10mbit --egress; allow --to 192.0.2.0/24 --ingress",
    "set-rate total 10mbit --egress; allow --to 192.0.2.2 --dport 22",
    "set-rate src 9/s; allow --from 0.0.0.0/0",
    "set-rate src 9/s --from 10.0.0.0/8,11.0.0.0/8; allow --from 10.0.0.0/8",
    "set-rate src 9/s --dport 22; allow --proto tcp --dport 22",
    "set-rate total 1mbit --egress --dport 443; allow --dport 443",
    "set-rate src 100/s; set-rate total 1000/s",
    "set-rate src 100/s; set-rate src 1000/s --burst 5 --name short",
    "set-rate src 100/s --expire 1h; set-rate src 1000/s --name lasting",
    "set-rate src 100/s --dport 53; set-rate src 1000/s",
    "set-rate src 5/s; set-rate src 9/s --ban 1h --name same-burst",
    "set-rate src 9/s; set-rate src 900/s --for 10.0.0.1; set-rate flow 100/s",
    "set-rate src/24,48 90/s --drop fair",
    "set-rate src 90/s --drop fair",
    "set-rate src 9/s --from 10.0.0.1,2001:db8:1::1",
    "set-rate src 9/s --from 10.0.0.0/31,2001:db8::/63",
    "set-rate dport 9/s --dport 53-54",
    "set-rate src 9/s; set-rate src 5/s --each --for 10.0.0.0/24,2001:db8::/56",
    "set-rate flow 5/s --proto icmp",
    "set-rate total 0/s --from 192.0.2.2",
    "allow --icmp-type destination-unreachable,packet-too-big; set-rate total 9/s --proto icmp",
]


def warnings(result):
    return [line for line in result.stderr.splitlines() if "this replaces" not in line]


def checked(link, lines):
    return warnings(link.lbctl("apply --check -", input="\n".join(lines)))


def assert_warns(warning, cause, meant):
    assert "warning: " in warning and cause in warning
    assert warning.partition("you may mean: ")[2] == (meant or "")


each_misleading = pytest.mark.parametrize("policy, cause, meant", MISLEADING,
                                          ids=[row[0] for row in MISLEADING])


def lines_for(tap, policy):
    if policy.startswith(DOWN):
        tap.host.sysctl("ipv4/ip_forward", 1)  # it has customers behind it
    return policy.split("; ")


@each_misleading
def test_a_file_is_accepted_with_a_warning(tap, policy, cause, meant):
    (warning,) = checked(tap, lines_for(tap, policy))
    assert_warns(warning, cause, meant)


@each_misleading
def test_a_command_is_accepted_with_a_warning(tap, policy, cause, meant):
    *earlier, last = lines_for(tap, policy)
    tap.attach(options="--flows 1").lbctl("apply - --force", input="\n".join(earlier))
    (warning,) = warnings(tap.lbctl(last))
    assert_warns(warning, cause, meant)
    if meant:
        assert not checked(tap, [*earlier, meant])


def test_a_sound_policy_draws_none(tap):
    assert {policy: found for policy in SOUND if (found := checked(tap, policy.split("; ")))} == {}


def test_a_router_may_exempt_its_own_address_but_not_its_network(tap):
    tap.host.sysctl("ipv4/ip_forward", 1)
    assert not checked(tap, ["set-rate src 9/s", "allow --to 192.0.2.2"])
    assert checked(tap, ["set-rate src 9/s", "allow --to 192.0.2.0/24"])


def test_each_within_one_key_draws_the_scope_that_parts_it(tap):
    each = "set-rate src 5/s --each --name a --for 2001:db8:7::/64"
    (warning,) = warnings(tap.attach("set-rate src 9/s --name a").lbctl(each))
    assert warning.endswith("you may mean: set-rate src/32,128 9/s --name a")
    assert not checked(tap, ["set-rate src/32,128 9/s --name a",
                             each.replace("src", "src/32,128")])


def test_the_place_of_the_interface_can_leave_a_key_one_value(tap):
    def offered(line):
        found = warnings(tap.lbctl("apply --check --dev eth0 -", input=line))
        return [warning.partition("; ")[2] for warning in found]

    tap.attach()
    assert offered("set-rate dst 9mbit") == ["you may mean: set-rate src 9mbit"]
    assert offered("set-rate src 9mbit --egress") == ["you may mean: set-rate dst 9mbit --egress"]
    tap.host.sysctl("ipv4/ip_forward", 1)
    tap.host.ip("link add lan type veth", "address add 192.168.1.1/24 dev lan")
    assert offered("set-rate dst 9mbit") == ["on lan, you may mean: set-rate dst 9mbit --egress"]
    assert offered("set-rate dst 9mbit --to 2001:db8::/32") == offered("set-rate src 9mbit") == []
    tap.host.ip("address add 203.0.113.1/24 dev lan")
    assert offered("set-rate dst 9mbit") == []


def test_every_reader_of_a_file_warns_and_a_later_command_does_not_repeat_it(tap):
    for command in "attach eth0 --config -", "apply -", "apply --diff -":
        assert "path MTU" in tap.lbctl(command, input="set-rate total 9/s --proto icmp").stderr
    assert not tap.lbctl("set-rate src 9/s --dport 53").stderr


def test_a_file_of_misplaced_customers_does_not_flood_the_terminal(tap):
    found = checked(tap, ["set-rate src 9/s --from 10.0.0.0/8 --name a",
                          *(f"set-rate src 5/s --name a --for 11.0.0.{n}" for n in range(100))])
    assert len(found) == 21 and "80 more" in found[-1]


def test_the_allow_that_is_offered_leaves_the_limit_in_force(tap):
    tap.attach("set-rate total 1/h --egress")
    outside, inside = udp(SERVER[4], "198.51.100.1"), udp(SERVER[4], CLIENT[4])
    meant = tap.lbctl("allow --to 192.0.2.0/24").stderr.partition("you may mean: ")[2]
    assert tap.egress.passed([outside] * 50) == 50
    tap.lbctl("unallow --to 192.0.2.0/24")
    tap.lbctl(meant)
    assert (tap.egress.passed([outside] * 50), tap.egress.passed([inside] * 50)) == (10, 50)


@pytest.mark.parametrize("takes_advice", [False, True])
def test_path_mtu_discovery_under_a_ping_flood(tap, family, takes_advice):
    limit = "set-rate total 1/h --proto icmp"
    meant = tap.lbctl("apply --check -", input=limit).stderr.partition("you may mean: ")[2]
    tap.attach(meant if takes_advice else limit)
    sender = tap.host.socket(socket.AF_INET if family == 4 else socket.AF_INET6, socket.SOCK_DGRAM)
    sender.connect((CLIENT[family], 9000))
    sent = udp(SERVER[family], CLIENT[family], sport=sender.getsockname()[1], size=1500)
    assert tap.ingress.passed([frames.icmp(family=family)] * 100) == 10
    kind, code = (3, 4) if family == 4 else (2, 0)
    tap.ingress.send([frames.icmp(family=family, kind=kind, code=code,
                                  body=(1300).to_bytes(4) + sent[:100])])
    assert ("mtu 1300" in tap.host.ip(f"route get {CLIENT[family]}")) == takes_advice
