"""Every way from one attachment to the next keeps all of the state."""
import os
import time

import pytest

from harness.frames import udp
from harness.host import OWNER, wait_until
from harness.lifecycle import THOROUGH, built
from harness.sandbox import LAST_RELEASE
from harness.twins import Twins

pytestmark = pytest.mark.host_only

FIRST_SEED = int(os.environ.get("SEED", 1))
SEEDS = range(FIRST_SEED, FIRST_SEED + (20 if THOROUGH else 2))


def again(twins, options=""):
    twins.lbctl(f"attach {'--zone' * twins.is_zone} {twins.name} {options}")


def another_table(twins):
    again(twins, f"--flows {twins.chance.choice([1500, 5000, 70000])}")


def another_build(twins):
    """There and back, so that this build both reads another's maps and has its own read."""
    other = twins.host.lbctl.other(built("tests/lbctl-other-build"))
    assert "Upgraded" in other("upgrade").stdout
    assert "lbctl attach" in twins.lbctl("stats", status=1).stderr
    twins.lbctl("upgrade")


def made_again(twins):
    twins.make_again()
    again(twins, f"--owner {OWNER}")


def restart(twins):
    twins.lbctl(f"detach {twins.name} --keep")
    again(twins, f"--owner {OWNER}")


def reboot(twins):
    """Nothing is left in the kernel, and the interfaces have other indexes."""
    twins.lbctl(f"detach {twins.name} --keep")
    twins.make_again()
    again(twins, f"--owner {OWNER}")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_state_is_the_same_after_each_way(net, seed):
    twins = Twins(net, seed, is_zone=seed % 2 == 0)
    # A zone outlives its members, whose rates go with them.
    ways = [again, another_table, another_build, restart, reboot]
    ways += [made_again] * (not twins.is_zone)
    twins.chance.shuffle(ways)
    for way in ways:
        print(way.__name__)
        way(twins)
        twins.assert_equal()
        twins.live()
    twins.assert_equal()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_state_of_the_last_release_is_the_same_after_an_upgrade_in_a_flood(net, seed):
    twins = Twins(net, 100 + seed, is_zone=seed % 2 == 0, release=LAST_RELEASE)
    twins.both("set-rate src 1/day --burst 7 --dport 9200 --name flooded")
    twins.both("set-rate src 1/day --burst 9 --name flooded --for 192.0.2.1 --label flooder")
    ours, theirs = (taps[-1].ingress for taps in twins.taps.values())
    flood = ours.traffic(udp(dport=9200), seconds=3000, rate=25_000)
    wait_until(lambda: twins.lbctl.counts("flooded")[1])
    twins.lbctl = twins.host.lbctl
    twins.lbctl("upgrade")
    assert flood.running()
    theirs.traffic(udp(dport=9200), count=flood.stop().count).wait()
    twins.assert_equal(after_release=True)
    twins.live()
    twins.assert_equal(after_release=True)


@pytest.mark.parametrize("mode, scope", [("xdp", "total"), ("tc", "src")])
def test_other_table_sizes_under_a_flood_let_no_more_through(tap, mode, scope):
    tap.attach(f"set-rate {scope} 5000/s --dport 9000 --name all",
               "set-rate src 1/hour --burst 1 --dport 53 --ban 1h", mode=mode)
    assert tap.ingress.passed([udp(dport=53)] * 3) == 1
    received, start = tap.ingress.capture(), time.monotonic()
    flood = tap.ingress.traffic(udp(), seconds=3000, rate=40_000)
    for flows in range(8):
        tap.lbctl(f"attach eth0 --flows {10_000 + 5000 * flows}")
    # What the two tables let through between them is made up for right afterwards.
    dropped = tap.lbctl.counts("all")[1]
    wait_until(lambda: tap.lbctl.counts("all")[1] > dropped + 20_000)
    flood.stop()
    assert received.count() <= 5000 * (time.monotonic() - start) + tap.lbctl.limit("all")["burst"]
    assert [ban["cause"] for ban in tap.lbctl.json("bans")["bans"]] == ["limit"]


def test_a_table_that_is_too_small_keeps_the_bans_before_the_levels(tap):
    tap.attach("set-rate src 1/hour --burst 2 --ban 1h", options="--flows 20000")
    tap.ingress.traffic(udp("198.18.0.0"), flows=5000, count=5000).wait()
    tap.ingress.traffic(udp("198.19.0.0"), flows=50, count=150).wait()
    tap.lbctl("attach eth0 --flows 200")
    assert len(tap.lbctl.json("bans")["bans"]) == 50


def test_a_deleted_interface_of_the_last_release_hands_on_its_usage_and_bans(net):
    former = net.tap()
    old = former.lbctl.released()
    old("attach eth0 --flows 1000")
    old("set-rate src 1/hour --burst 2 --ban 1h")
    old("set-rate src 1/hour --burst 3 --for 192.0.2.1 --label alice")
    former.ingress.send([udp()] * 5)
    former.host.ip("link delete eth0")
    tap = net.tap(former.host)
    tap.lbctl("attach eth0")
    (alice,) = tap.lbctl.json("usage")["customers"]
    assert (alice["passed"]["packets"], alice["dropped"]["packets"]) == (3, 2)
    assert len(tap.lbctl.json("bans")["bans"]) == 1
