"""Four hosts share 1000/s, through changes of demand and through faults."""
import os
import signal
import time

import pytest
from pytest import approx

from harness.fleet import REDIS_SOCKET, Fleet
from harness.frames import SERVER, udp
from harness.host import let_pass, sleep_until, wait_until

pytestmark = pytest.mark.host_only

RATE, BURST = 1000, 250
DEMANDS = [5000, 2000, 100, 0]


@pytest.fixture(autouse=True)
def priority():
    """A sender that a busy machine stalls for longer than the burst would lower the total."""
    before = os.sched_getscheduler(0), os.sched_getparam(0)
    os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))
    yield
    os.sched_setscheduler(0, *before)


@pytest.fixture
def fleet(net):
    fleet = Fleet(net)
    fleet.redis.start()
    members = [fleet.add() for _ in DEMANDS]
    for member, demand in zip(members, DEMANDS):
        member.offer(demand)
        member.start_sync()
    for member in members:
        member.await_lease(hosts=4)
    let_pass(2.5, "the shares settle, as they must within this time")
    return fleet


def watch(fleet, seconds, bound):
    """Checks each second against the bound, and returns the rates in the last."""
    seconds = [fleet.measure(1) for _ in range(seconds)]
    print("totals:", [round(sum(rates)) for rates in seconds])
    assert max(map(sum, seconds)) <= bound + BURST
    return seconds[-1]


def assert_fair(fleet):
    rates = fleet.measure(2)
    print("rates:", [round(rate) for rate in rates])
    assert sum(rates) == approx(RATE, rel=0.05)
    assert rates[:2] == approx([450, 450], rel=0.1)


def assert_recovers(fleet, bound):
    """Within 5 s, the last two of which are the measurement."""
    watch(fleet, 3, bound)
    assert_fair(fleet)
    assert [member.pool()["lease"] for member in fleet.members] == ["held"] * 4


def test_hosts_pass_the_rate_together_and_shares_follow_demand(fleet):
    heavy, _, modest, idle = fleet.members
    before = modest.lbctl.counts()
    rates = fleet.measure(6)
    passed, dropped = (now - then for now, then in zip(modest.lbctl.counts(), before))
    print("rates:", [round(rate, 1) for rate in rates], "modest:", passed, dropped)
    assert sum(rates) == approx(RATE, rel=0.05)
    assert rates[0] == approx(rates[1], rel=0.05)
    assert passed > 500 and dropped < 0.01 * passed
    assert idle.pool()["share_per_second"] > 5

    moved = time.monotonic()
    heavy.offer(0)
    idle.offer(5000)
    watch(fleet, 2, RATE)
    sleep_until(moved + 3)
    rates = fleet.measure(2)
    assert sum(rates) == approx(RATE, rel=0.05)
    assert rates[3] == approx(450, rel=0.1)


@pytest.mark.parametrize("fault", ["killed", "hung"])
def test_without_redis_each_host_holds_an_equal_share(fleet, fault):
    fleet.redis.process.send_signal(signal.SIGKILL if fault == "killed" else signal.SIGSTOP)
    assert watch(fleet, 5, 2 * RATE) == approx([250, 250, 100, 0], rel=0.1)
    assert [member.pool()["lease"] for member in fleet.members] == ["lapsed"] * 4

    if fault == "killed":
        fleet.redis.start()
    else:
        fleet.redis.process.send_signal(signal.SIGCONT)
    assert_recovers(fleet, RATE)
    log = fleet.members[0].log()
    assert 1 <= log.count("trying again") <= 3 and "answers again" in log


def test_a_quick_restart_of_redis_does_not_raise_the_total(fleet):
    fleet.redis.kill()
    fleet.redis.start()
    assert_recovers(fleet, RATE)


def test_a_host_that_is_cut_off_has_its_fallback_set_aside(fleet):
    lost = fleet.members[0]
    lost.cut_off()
    watch(fleet, 4, RATE)
    rates = fleet.measure(2)
    assert rates[0] == approx(250, rel=0.05) and sum(rates) == approx(RATE, rel=0.05)
    lost.reconnect()
    assert_recovers(fleet, RATE)


def test_the_lease_of_a_killed_sync_lapses_in_the_kernel(fleet):
    """The worst case: an idle host with a small share, whose demand then jumps."""
    lost = fleet.members[3]
    lost.sync.kill()
    lost.offer(5000)
    watch(fleet, 4, RATE)
    rates = fleet.measure(2)
    assert rates[3] == approx(250, rel=0.05) and sum(rates) == approx(RATE, rel=0.05)
    lost.offer(0)
    lost.start_sync()
    assert_recovers(fleet, RATE)
    assert lost.pool()["hosts"] == 4


def test_a_new_host_holds_the_whole_rate_until_it_joins(fleet):
    new = fleet.add()
    new.offer(5000)
    assert watch(fleet, 2, 2 * RATE + BURST)[4] == approx(RATE, rel=0.05)
    assert new.pool()["lease"] == "none" and "whole rate" in new.lbctl("stats").stdout
    new.start_sync()
    watch(fleet, 3, 2 * RATE)
    rates = fleet.measure(2)
    assert sum(rates) == approx(RATE, rel=0.05) and rates[4] == approx(300, rel=0.1)


def test_tcp_gets_its_half_beside_a_flood(net):
    limit = "set-rate total 100mbit --shared web"
    fleet = Fleet(net)
    fleet.redis.start()
    flooded = fleet.add(limit).start_sync()
    flooded.tap.ingress.traffic(udp(size=1400), rate=12_000, seconds=30)
    link = net.veth().attach(limit, options="--flows 1000")
    link.host.spawn("iperf3 --server --one-off")
    link.lbctl.spawn(f"sync --redis unix://{REDIS_SOCKET}")
    wait_until(lambda: flooded.await_lease(hosts=2)["share_per_second"] > 12e6)

    report = link.peer.json(f"iperf3 -c {SERVER[4]} --congestion cubic --omit 4 --time 3 --json")
    assert report["end"]["sum_received"]["bits_per_second"] == approx(47e6, rel=0.2)
