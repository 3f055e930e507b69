"""Levels and bans across changes of a limit, with no packet between one change and the next."""
import time

import pytest

from harness.frames import udp
from harness.host import let_pass, sleep_until
from harness.lifecycle import THOROUGH
from harness.sandbox import EMULATED
from harness.traffic import CROWD

pytestmark = [pytest.mark.datapath, pytest.mark.reuses_tap]
host_only = pytest.mark.host_only

UNRELATED = "set-rate src 7/s --for 203.0.113.0/24"


class Buckets:
    """The buckets of some sources, which all get the same rate and the same packets."""

    def __init__(self, tap, scope="src", customer=None, sources=("192.0.2.1",)):
        self.tap, self.scope, self._customer, self._ban = tap, scope, customer, None
        self._packets = [udp(source) for source in sources]
        tap.attach(options="--flows 1000")

    def set(self, rate, burst, ban=None):
        """A customer has a rate of its own, and the ban of its limit."""
        ban = f"--ban {ban}" if ban else ""
        if not self._customer:
            self.tap.lbctl(f"set-rate {self.scope} {rate} --burst {burst} {ban}")
            return
        if ban != self._ban:
            self.tap.lbctl(f"set-rate src 3/s {ban}")
            self._ban = ban
        self.tap.lbctl(f"set-rate src {rate} --burst {burst} --for {self._customer}")

    def passed(self, count):
        """Of so many packets from each source, the fewest and the most that one got through."""
        through = [self.tap.ingress.passed([packet] * count) for packet in self._packets]
        return min(through), max(through)

    def listed(self):
        flows = self.tap.lbctl.json("flows")["flows"]
        assert len(flows) == len(self._packets)
        return flows


def crowd(size):
    return [f"198.19.{number // 250}.{number % 250}" for number in range(size)]


KINDS = {
    "source": {},
    "total": {"scope": "total"},
    "customer": {"customer": "192.0.2.0/24"},
    "group": {"customer": "192.0.2.0/24,2001:db8::/48", "sources": ["2001:db8::1"]},
    "each": {"customer": "198.19.0.0/16 --each", "sources": crowd(3)},
    # More than the near sets of a table for 1,000 flows hold.
    "far-sets": {"sources": crowd(400)},
}


def kinds(*names):
    """The kinds of bucket that a test runs on. A thorough run takes them all, and under emulation
    the first stands for the others."""
    first, *others = KINDS if THOROUGH else names
    return pytest.mark.parametrize(
        "buckets", [first, *(pytest.param(name, marks=host_only) for name in others)],
        indirect=True)


@pytest.fixture
def buckets(tap, request):
    return Buckets(tap, **KINDS[request.param])


@kinds("source", "customer")
def test_the_end_of_a_ban_is_not_taken_for_a_level(buckets):
    buckets.set("100/s", 10, ban="1s")
    assert buckets.passed(200)[1] < 200
    banned = time.monotonic()
    let_pass(0.1, "the bucket leaks out")
    buckets.set("1/min", 100, ban="1s")
    sleep_until(banned + 1)
    assert buckets.passed(110) == (100, 100)


@host_only
@kinds("source")
def test_a_level_outlasts_a_ban_and_a_change_during_it(buckets):
    buckets.set("1/hour", 10, ban="10min")
    assert buckets.passed(11) == (10, 10)
    buckets.set("1/min", 15, ban="10min")
    assert buckets.passed(1) == (0, 0)
    buckets.set("1/min", 15)
    let_pass(0.6, "a converted level's rounding, a thousandth at most, leaks out")
    assert buckets.passed(10) == (5, 5)


@kinds("source", "total", "group", "each")
def test_bans_that_were_ended_do_not_come_back(buckets):
    buckets.set("100/s", 10, ban="10min")
    buckets.passed(200)
    assert buckets.passed(1) == (0, 0)
    buckets.set("100/s", 10)
    buckets.set("100/s", 10, ban="10min")
    let_pass(0.1, "the bucket leaks out")
    assert not any(flow["banned"] for flow in buckets.listed())
    assert buckets.passed(10) == (10, 10)


@host_only
@kinds("source", "total", "customer")
def test_a_ban_that_was_cut_short_does_not_come_back(buckets):
    buckets.set("100/s", 10, ban="10min")
    buckets.passed(200)
    buckets.set("100/s", 10, ban="100ms")
    let_pass(0.1, "the shortened ban ends")
    buckets.set("100/s", 10, ban="10min")
    assert buckets.passed(10) == (10, 10)


@host_only
@kinds("source", "total", "customer")
def test_a_ban_that_ran_out_does_not_come_back_when_bans_get_longer(buckets):
    buckets.set("1/hour", 10, ban="100ms")
    assert buckets.passed(11) == (10, 10)
    let_pass(0.1, "the ban ends")
    buckets.set("1/hour", 20, ban="10min")
    assert not any(flow["banned"] for flow in buckets.listed())
    assert buckets.passed(15) == (10, 10)


@host_only
@pytest.mark.parametrize("rate", ["100/s", "1/hour"])
@kinds("source")
def test_a_running_ban_holds_as_long_as_flows_says_when_bans_get_longer(buckets, rate):
    """The level, whether it has leaked out or not, has no say in it."""
    buckets.set(rate, 10, ban="500ms")
    start = time.monotonic()
    buckets.passed(200)
    buckets.set(rate, 20, ban="1s")
    flows, read = buckets.tap.lbctl.json("flows")["flows"], time.monotonic()
    left = sum(flow.get("ban_seconds_left", 0) for flow in flows)
    assert 0.5 - (read - start) - 0.01 <= left <= 1
    sleep_until(start + left - 0.2)
    assert buckets.passed(1) == (0, 0) or time.monotonic() > start + left
    sleep_until(read + left + 0.01)
    assert buckets.passed(10) == (10, 10)


@kinds("source", "total", "customer", "group", "far-sets")
def test_a_bucket_leaks_at_a_fast_rate_that_no_packet_saw(buckets):
    buckets.set("1/hour", 10)
    assert buckets.passed(12) == (10, 10)
    buckets.set("100/s", 10)
    let_pass(0.15, "the bucket leaks out")
    buckets.set("1/hour", 10)
    assert buckets.passed(12) == (10, 10)


@host_only
@kinds("source")
def test_a_bucket_stands_still_at_a_slow_rate_that_no_packet_saw(buckets):
    buckets.set("20/s", 100)
    start = time.monotonic()
    buckets.passed(100)
    buckets.set("1/hour", 100)
    slowed = time.monotonic()
    let_pass(1, "the earlier rate would leak 20 packets")
    resumed = time.monotonic()
    buckets.set("20/s", 100)
    most = buckets.passed(100)[1]
    assert most <= 20 * (slowed - start + time.monotonic() - resumed) + 1


@host_only
@kinds("source", "total", "customer")
def test_a_level_is_cut_to_a_burst_that_no_packet_saw(buckets):
    buckets.set("1/hour", 100)
    buckets.passed(100)
    buckets.set("1/hour", 10)
    buckets.set("1/hour", 100)
    assert buckets.passed(100) == (90, 90)


@host_only
@kinds("customer")
def test_another_customer_s_rate_does_not_hold_back_a_leak(buckets):
    buckets.set("1/hour", 50)
    buckets.passed(50)
    buckets.set("100/s", 50)
    let_pass(0.55, "the bucket leaks out")
    buckets.tap.lbctl(UNRELATED)
    assert buckets.passed(50) == (50, 50)


def fill_and_slow_down(buckets, burst):
    """Returns, once the old rate would have emptied them, the most that may have leaked."""
    # The first bucket must not run dry while the last is filled, which takes seconds if emulated.
    rate = 1 if EMULATED else 5
    buckets.set(f"{rate}/s", burst)
    start = time.monotonic()
    buckets.passed(burst + 5)
    filled = time.monotonic()
    buckets.set("1/hour", burst)
    leaked = rate * (time.monotonic() - start) + 1
    sleep_until(filled + burst / rate + 0.1)
    return leaked


@host_only
@kinds("source")
def test_another_customer_s_rate_does_not_empty_a_bucket(buckets):
    leaked = fill_and_slow_down(buckets, 10)
    buckets.tap.lbctl(UNRELATED)
    assert buckets.passed(10)[1] <= leaked


@kinds("far-sets", "each")
def test_a_bucket_stays_full_when_its_rate_is_lowered(buckets):
    leaked = fill_and_slow_down(buckets, 15)
    flows = buckets.listed()
    assert min(flow["level"] for flow in flows) >= 15 - leaked
    in_table = 0 if buckets.scope == "total" else len(flows)
    assert buckets.tap.lbctl.stats()["table"]["active"] == in_table or leaked >= 15
    assert buckets.passed(15)[1] <= leaked


@host_only
@pytest.mark.parametrize("customer", [None, *["198.18.0.0/15 --each"] * THOROUGH])
def test_a_flood_does_not_take_the_slots_of_offenders_whose_rate_was_lowered(tap, customer):
    offenders = Buckets(tap, customer=customer, sources=crowd(50))
    leaked = fill_and_slow_down(offenders, 20)
    tap.ingress.traffic(udp(CROWD[4]), flows=20_000, count=20_000).wait()
    assert tap.lbctl.stats()["table"]["evictions"] > 10_000
    # Only a bucket that is fuller than the flood's, which hold one packet, is safe from it.
    assert offenders.passed(20)[1] <= leaked or leaked > 15
