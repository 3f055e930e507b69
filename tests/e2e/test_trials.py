"""--dry-run, --expire and --ban."""
import time

import pytest

from harness.frames import udp
from harness.host import let_pass, sleep_until, wait_until
from harness.sandbox import EMULATED

pytestmark = [pytest.mark.datapath, pytest.mark.reuses_tap]

SECONDS = 6 if EMULATED else 2  # room for the steps that must come before a deadline


def test_a_dry_run_counts_what_it_would_drop_and_passes_everything(tap, mode):
    tap.attach("set-rate src 1/h --dry-run", mode=mode)
    assert tap.ingress.passed([udp()] * 50) == 50
    assert tap.lbctl.counts() == (50, 0)
    assert tap.lbctl.limit()["would_drop"]["packets"] == 40


def test_real_limits_behave_as_if_a_dry_run_were_not_there(tap):
    tap.attach("set-rate total 1/h --burst 30", "set-rate flow 1/h --dry-run --ban 1h")
    assert tap.ingress.passed([udp()] * 50) == 30
    assert tap.lbctl.counts("total") == (30, 20)
    assert tap.lbctl.limit("flow")["would_drop"]["packets"] == 20


@pytest.mark.parametrize("trial", ["--dry-run", "--expire 1h", "--until 2199-01-01"])
def test_a_trial_never_replaces_a_lasting_limit(tap, trial):
    tap.attach("set-rate src 1/h")
    assert "--name" in tap.lbctl(f"set-rate src 9/s {trial}", status=2).stderr
    assert tap.lbctl.policy() == "set-rate src 1/h\n"


def test_a_limit_lapses_in_the_kernel_and_apply_does_not_extend_it(tap):
    tap.attach(f"set-rate total 0/s --expire {SECONDS}s")
    latest = time.monotonic() + SECONDS
    assert tap.ingress.passed([udp()]) == 0
    assert 0 < tap.lbctl.limit()["seconds_left"] <= SECONDS
    shown = tap.lbctl.policy()
    assert "--until" in shown

    sleep_until(latest + 0.05)
    assert tap.ingress.passed([udp()]) == 1
    tap.lbctl("apply -", input=shown)
    assert tap.ingress.passed([udp()]) == 1
    assert tap.lbctl.limit()["state"] == "expired"
    assert "has passed" in tap.lbctl(shown, status=2).stderr


def test_a_customer_hears_that_their_limit_does_not_hold(tap):
    tap.attach().lbctl("apply -", input="set-rate src 1/h --dry-run\n"
                                        "set-rate dst 1/h --until 2020-01-01")
    assert "dry run" in tap.lbctl("set-rate src 0/s --for 192.0.2.1").stdout
    assert "lapsed" in tap.lbctl("set-rate dst 0/s --for 192.0.2.1", status=2).stderr


def test_a_ban_drops_all_of_one_key_and_ends_on_time_under_traffic(tap):
    tap.attach(f"set-rate src 10/s --burst 2 --dport 9000 --ban {SECONDS}s")
    start = time.monotonic()
    assert tap.ingress.passed([udp()] * 50) < 50
    latest = time.monotonic() + SECONDS
    assert tap.ingress.passed([udp("198.51.100.1"), udp(dport=1)]) == 2

    wait_until(lambda: tap.ingress.passed([udp()]))
    assert start + SECONDS - 0.02 <= time.monotonic() <= latest + SECONDS / 2
    assert tap.lbctl.limit()["bans"] == 1


def test_bans_end_when_the_limit_loses_the_option(tap):
    tap.attach("set-rate src 10/s --burst 2 --ban 1h")
    tap.ingress.send([udp()] * 50)
    let_pass(0.3, "the bucket leaks out, and only the ban drops")
    assert tap.ingress.passed([udp()]) == 0
    tap.lbctl("set-rate src 10/s --burst 2")
    assert tap.ingress.passed([udp()]) == 1
