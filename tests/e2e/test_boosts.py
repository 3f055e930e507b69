"""A customer's rate that lapses: --for with --expire or --until."""
import time
from ipaddress import IPv4Address

import pytest

from harness import zones
from harness.frames import udp
from harness.host import sleep_until

pytestmark = [pytest.mark.host_only, pytest.mark.reuses_tap]

A, B, C = "198.51.100.1", "198.51.100.2", "198.51.100.3"
LAPSED = "--until 2020-01-01T00:00:00Z"


def only_customer(lbctl):
    (row,) = lbctl.json("usage")["customers"]
    assert row["label"] == "a"
    return row


def test_a_boost_lapses_by_itself_and_leaves_the_plan(tap):
    tap.attach("set-rate src 0/s", f"set-rate src 1/hour --burst 2 --for {A} --label a")
    tap.lbctl(f"set-rate src 1000/s --burst 50 --for {A},{B} --expire 1s")
    start = time.monotonic()
    assert "boost" in tap.lbctl(f"set-rate src 1/hour --burst 3 --for {A} --label a").stderr
    assert tap.ingress.passed([udp(A), udp(B), udp(C)] * 10) == 20
    sleep_until(start + 1)
    assert tap.ingress.passed([udp(A), udp(B)] * 10) == 3
    assert only_customer(tap.lbctl)["passed"]["packets"] == 13
    tap.lbctl(f"unset-rate src --for {A},{B}")
    assert tap.lbctl.policy() == "set-rate src 0/s\n"


def test_a_boost_can_be_ended_without_the_plan_beneath_it(tap):
    tap.attach("set-rate src 1000/s", f"set-rate src 200/s --for {A},{B} --expire 2h")
    plan = f"set-rate src 1/h --burst 2 --for {A} --label a"
    remedy = tap.lbctl(plan).stderr.partition("to end it, run: ")[2]
    assert f"removed the boost for {A}" in tap.host.run(["sh", "-c", remedy]).stdout
    assert [tap.ingress.passed([udp(each)] * 5) for each in (A, B)] == [2, 5]
    assert only_customer(tap.lbctl)["dropped"]["packets"] == 3
    assert "no boost" in tap.lbctl(f"unset-rate src --for {A} --boost", status=2).stderr
    assert "unchanged" in tap.lbctl(f"unset-rate src --for {A} --boost --if-exists").stdout
    assert "--for" in tap.lbctl("unset-rate src --boost", status=2).stderr
    assert plan in tap.lbctl.policy()


@pytest.mark.parametrize("boost, change", [
    ("unlimited", "set-rate src 10mbit --under link"),
    ("5mbit", "set-rate src 5/s"),
    ("5mbit", "set-rate total 1mbit --name src")])
def test_only_a_running_boost_stands_in_the_way_of_a_change(tap, boost, change):
    policy = f"set-parent link 1gbit\nset-rate src 1mbit\nset-rate src {boost} --for {A}"
    tap.attach(options="--flows 1000").lbctl("apply -", input=f"{policy} --expire 1h")
    tap.lbctl(change, status=2)
    tap.lbctl("apply -", input=f"{policy} {LAPSED}")
    tap.lbctl(change)
    assert "--for" not in tap.lbctl.policy()


def test_a_table_fills_to_the_brim_with_boosts_and_lapsed_ones_make_room(tap):
    """Each takes two entries on one page, so pages fill less evenly than under plain prefixes."""
    first = IPv4Address("100.0.0.0")
    lines = [f"set-rate src 9/s --each --for {','.join(str(first + at + i) for i in range(200))} "
             + (LAPSED if at else "--expire 1h") for at in range(0, 500_000, 200)]
    tap.attach(options="--flows 1000")
    tap.lbctl("apply -", input="\n".join(["set-rate src 0/s", *lines]))
    assert tap.ingress.passed([udp(str(first + nth)) for nth in range(1000)]) == 200
    tap.lbctl(f"allow --from {A}")
    assert tap.lbctl.policy().count("--for") == 200
    assert tap.ingress.passed([udp(A), udp(str(first)), udp(str(first + 200))]) == 2


def test_a_boost_is_in_the_unit_of_its_customers_parent(tap):
    tap.attach("set-parent link 1gbit", "set-rate src unlimited",
               f"set-rate src 5mbit --for {A} --under link", options="--flows 1000")
    assert "another unit" in tap.lbctl(f"set-rate src 9/s --for {A} --expire 1h", status=2).stderr
    tap.lbctl(f"set-rate src 9mbit --for {A} --expire 1h")
    tap.lbctl(f"set-rate src 9/s --for {B} --expire 1h")


@pytest.mark.parametrize("scope, first, second", [("src", A, B), ("dev", "tap0", "tap1")])
def test_a_boost_for_part_of_a_customer_does_not_lift_the_limit(net, scope, first, second):
    one, other = zones.taps(net, "tap0", "tap1")
    lbctl = one.host.lbctl
    lbctl("attach tap0 tap1 --zone z --flows 1000")
    lbctl(f"set-rate {scope} 0/s")
    lbctl(f"set-rate {scope} 1/hour --burst 5 --for {first},{second} --label a")
    lbctl(f"set-rate {scope} 1/min --burst 8 --for {first} --expire 1h --force")
    passed = [(one.ingress.passed([udp(A)] * 4), other.ingress.passed([udp(B)] * 4))
              for _ in range(3)]
    assert passed == [(4, 4), (4, 1), (0, 0)]
    lbctl(f"set-rate {scope} 1/day")
    assert (one.ingress.passed([udp(A)] * 4), other.ingress.passed([udp(B)] * 4)) == (0, 0)
    assert only_customer(lbctl)["passed"]["packets"] == 13
