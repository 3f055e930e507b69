"""In a time namespace lbctl's own clock is shifted, and the datapath's is not."""
import json
import time
from datetime import datetime

import pytest

from harness.fleet import REDIS_SOCKET, Fleet
from harness.frames import udp
from harness.host import PATIENCE, let_pass, wait_until

host_only = pytest.mark.host_only


@pytest.fixture(params=["ahead", "behind"])
def shifted(request):
    """The command that shifts the clock. The kernel lets no clock go back past zero."""
    seconds = 100_000 if request.param == "ahead" else -int(time.monotonic() * 0.9)
    return "unshare", "--time", f"--monotonic={seconds}", "--fork"


@host_only
def test_a_limit_lapses_when_it_should(tap, shifted):
    tap.attach()
    start = time.monotonic()
    tap.lbctl.under(*shifted)("set-rate flow 0/s --expire 1s")
    assert tap.ingress.passed([udp()]) == 0 or time.monotonic() - start >= 0.99
    let_pass(1, "the limit lapses")
    assert tap.ingress.passed([udp()]) == 1


@host_only
def test_reports_show_the_levels_and_the_time_left(tap, shifted):
    inside, start = tap.lbctl.under(*shifted), time.monotonic()
    tap.attach("set-rate src 1/min --burst 10 --ban 10min --expire 20min")
    tap.ingress.send([udp(src="192.0.2.7")] * 11 + [udp()] * 4)
    (banned, calm), stats = inside.json("flows")["flows"], inside.stats()
    spent = time.monotonic() - start + 0.01
    assert 600 - spent <= banned["ban_seconds_left"] <= 600.01
    assert 4 - spent / 60 - 0.05 <= calm["level"] <= 4.05
    assert 1200 - spent <= stats["limits"][0]["seconds_left"] <= 1200.01
    assert stats["table"]["active"] == 2


@host_only
def test_a_change_of_rate_keeps_the_level(tap, shifted):
    tap.attach("set-rate flow 1/min --burst 100")
    assert tap.ingress.passed([udp()] * 60) == 60
    tap.lbctl.under(*shifted)("set-rate flow 1/hour --burst 100")
    assert tap.ingress.passed([udp()] * 60) == 40


@host_only
def test_monitor_hears_drops_and_dates_them(tap, shifted):
    tap.attach("set-rate flow 0/s")
    monitor = tap.lbctl.under(*shifted).spawn("monitor --count 1 --json")
    assert "listening" in monitor.stderr.readline()
    before = time.time()
    tap.ingress.send([udp()])
    after = time.time()
    drop = json.loads(monitor.communicate(timeout=PATIENCE / 4)[0])
    assert before - 0.5 <= datetime.fromisoformat(drop["time"]).timestamp() <= after + 0.5


@host_only
def test_the_leases_of_sync_are_as_young_as_they_look(net, shifted):
    fleet = Fleet(net)
    fleet.redis.start()
    member, start = fleet.add(), time.monotonic()
    member.tap.lbctl.under(*shifted).spawn(f"sync --redis unix://{REDIS_SOCKET}")
    wait_until(lambda: member.pool()["lease"] == "held")
    ages = set()
    wait_until(lambda: ages.add(member.pool()["lease_age_seconds"]) or len(ages) > 2)
    assert 0 <= min(ages) and max(ages) <= time.monotonic() - start


def test_a_namespace_that_was_made_and_perhaps_not_entered(tap):
    """Without --fork, newer kernels enter it at exec, and Linux 6.1 leaves it to the children."""
    tap.attach("set-rate flow 0/s --expire 20min")
    inside = tap.lbctl.under("unshare", "--time", "--monotonic=100000")
    assert 1200 - PATIENCE <= inside.limit()["seconds_left"] <= 1200.01
