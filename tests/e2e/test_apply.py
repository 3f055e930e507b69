"""show and apply, and changes to a policy in force. All of it runs as the owner, without root."""
import itertools
import time
from pathlib import Path

import pytest

from harness.frames import IPV4, IPV6, udp
from harness.host import OWNER, STRANGER, let_pass
from harness.sandbox import EMULATED
from harness.traffic import CROWD

pytestmark = pytest.mark.reuses_tap

POLICY = """\
allow --proto tcp --dport 22
allow --from 203.0.113.0/24
set-rate dst 10mbit --egress --burst 64KiB --drop early
set-rate src 1/h --ban 1h
set-rate src 2/h --burst 5 --for 198.18.0.0/24 --each
set-rate src 2/h --burst 20 --for 198.51.100.0/24,2001:db8:7::/48
set-rate total 1/h --dport 53 --name trial --dry-run --until 2199-01-01T00:00:00Z
"""


@pytest.fixture
def lbctl(tap):
    return tap.attach(options=f"--owner {OWNER}").lbctl.as_user(OWNER)


def counters(lbctl):
    return {limit["name"]: [limit.get(key) for key in ("passed", "dropped", "would_drop", "bans")]
            for limit in lbctl.stats()["limits"]}


def customers(rate, count):
    return "".join(f"set-rate src {rate} --for 198.18.{number >> 8}.{number & 255}\n"
                   for number in range(count))


def test_commands_typed_one_by_one_give_the_policy_that_show_prints(lbctl):
    for line in POLICY.splitlines():
        lbctl(line)
    assert lbctl.policy() == POLICY


def test_set_rate_echoes_what_it_understood(lbctl):
    echo = lbctl("set-rate SRC 10mbytes/second --dport 443,80").stdout
    assert "limit src:dport=80,443: 10MiB/s (10485760 bytes a second), burst 2621440 bytes" in echo


def test_set_rate_prints_the_whole_of_a_limit_that_it_changes(lbctl):
    former = "set-rate src 5/s --burst 100 --ban 1h"
    assert "it was" not in lbctl(former).stdout + lbctl(former).stdout
    echo = lbctl("set-rate src 6/min").stdout
    assert "(a packet every 10 seconds)" in echo and echo.endswith(f"it was: {former}\n")


def test_unset_rate_says_how_many_prefixes_go_with_a_limit(lbctl):
    lbctl("apply -", input=POLICY)
    assert lbctl("unset-rate src").stdout == "eth0: limit src: removed, with 3 --for prefixes\n"


def test_show_as_json(lbctl):
    lbctl("apply -", input=POLICY)
    shown = lbctl.json("show")
    assert (shown["schema"], shown["interface"]) == (1, "eth0")
    assert shown["limits"][0] == {
        "name": "dst:egress", "scope": "dst", "direction": "egress", "match": {}, "burst": 65536,
        "rate": {"per_second": 1250000, "unit": "bytes"}, "drop": "early", "dry_run": False,
        "delay": False, "count_dropped": False}
    assert [(each["limit"], each["prefixes"], each["each"]) for each in shown["customers"]] == [
        ("src", ["198.18.0.0/24"], True), ("src", ["198.51.100.0/24", "2001:db8:7::/48"], False)]
    assert shown["allows"] == [{"direction": "both", "match": {"proto": "tcp", "dport": "22"}},
                               {"direction": "both", "match": {"from": "203.0.113.0/24"}}]


def test_show_piped_into_apply_changes_nothing(tap, lbctl):
    packets = [udp(source, dport=53) for source in ("192.0.2.1", "198.18.0.1", "198.51.100.1")]
    lbctl("apply -", input=POLICY)
    assert tap.ingress.passed(packets * 4) == 12
    before = counters(lbctl)

    tap.host.run(["sh", "-c", "lbctl show | lbctl apply -"], user=OWNER)
    assert lbctl.policy() == POLICY
    assert counters(lbctl) == before
    assert [tap.ingress.passed([packet] * 50) for packet in packets] == [6, 1, 16]


def test_a_file_with_bad_lines_names_them_all_and_changes_nothing(lbctl):
    lbctl("apply -", input=POLICY)
    Path("/run/bad.conf").write_text("set-rate flow 5mbps\nset-rate src 5/s\nallow\n")
    first, second, summary = lbctl("apply /run/bad.conf", status=2).stderr.splitlines()
    assert "/run/bad.conf:1: " in first and "5mbit" in first and "5MB/s" in first
    assert "/run/bad.conf:3: " in second
    assert "2 bad lines" in summary
    assert lbctl.policy() == POLICY


def test_a_file_saved_on_windows_reads_as_a_clean_one(lbctl):
    text = "\ufeff# Grüße\n\n" + POLICY.replace(" ", "\t").rstrip()
    Path("/run/saved.conf").write_bytes(text.replace("\n", "  \r\n").encode())
    lbctl("apply /run/saved.conf")
    assert lbctl.policy() == POLICY


def test_an_empty_file_clears_the_policy_if_forced(lbctl):
    lbctl("apply -", input=POLICY)
    assert "no limits" in lbctl("apply /dev/null --force").stderr
    assert lbctl.policy() == ""


def test_check_needs_no_attachment_and_no_privilege(tap):
    checked = tap.lbctl.as_user(STRANGER)("apply --check -", input=POLICY)
    assert "valid: 3 limits, 3 --for prefixes, 2 allows" in checked.stdout


def test_check_with_a_device_asks_what_it_can_enforce_and_changes_nothing(lbctl):
    delayed = "set-rate flow 5/s --delay"
    lbctl("apply --check -", input=delayed)
    refused = lbctl("apply --check - --dev eth0", input=delayed, status=None)
    assert refused.returncode and "--shape" in refused.stderr
    lbctl("apply --check - --dev eth0", input=POLICY)
    assert lbctl.policy() == ""


def test_a_file_past_the_stated_size_is_refused_unread(lbctl):
    with open("/run/huge.conf", "w") as file:
        file.truncate((1 << 30) + 1)
    assert "1024 MiB" in lbctl("apply /run/huge.conf", status=2).stderr


@pytest.mark.host_only
def test_a_million_prefixes_fit_and_the_next_ends_the_reading(tap):
    lines = ["allow --from " + ",".join(f"2001:db8:{line:x}:{each:x}::/64" for each in range(100))
             for line in range(10_002)]
    refused = tap.lbctl("apply --check -", input="\n".join(lines), status=2)
    complaint, _ = refused.stderr.splitlines()
    assert ":10001: " in complaint and "1,000,000" in complaint


def test_a_full_disk_fails_show(lbctl):
    lbctl("apply -", input=POLICY)
    with open("/dev/full", "w") as full:
        assert "standard output" in lbctl("show", stdout=full, status=1).stderr


def test_no_packet_falls_between_two_policies(tap, lbctl):
    """Both drop the IPv4 sender and pass the IPv6 one, by means that differ in every part."""
    policies = ["set-rate src 0/s\nset-rate src unlimited --for 2001:db8::/32\n",
                "set-rate dst unlimited --name a\nset-rate dst 0/s --name a --for 192.0.2.2,::/0\n"
                "allow --from 2001:db8::1\n",
                "set-rate total 0/s --proto udp\nallow --from ::/0 --dport 9000\n"]
    lbctl("apply -", input=policies[-1])
    captures = [tap.ingress.capture(ethertype) for ethertype in (IPV4, IPV6)]
    senders = [tap.ingress.traffic(udp(family=family), rate=2000 if EMULATED else 20_000,
                                   seconds=600) for family in (4, 6)]
    for policy in itertools.islice(itertools.cycle(policies), 30 if EMULATED else 1000):
        lbctl("apply -", input=policy)
    assert all(sender.running() for sender in senders)
    unwanted, wanted = [sender.stop().count for sender in senders]

    assert min(unwanted, wanted) > 1000
    assert [capture.count() for capture in captures] == [0, wanted]


def test_twenty_commands_at_once_lose_no_update(lbctl):
    lbctl("set-rate src 1/s")
    commands = [f"set-rate src {n}/s " + (f"--dport {n}" if n % 2 else f"--for 198.18.0.{n}")
                for n in range(1, 21)]
    assert [each.wait() for each in list(map(lbctl.spawn, commands))] == [0] * 20
    assert sorted(lbctl.policy().splitlines()) == sorted(["set-rate src 1/s", *commands])


@pytest.mark.parametrize("command, new", [
    ("set-rate src 0/s --for 198.18.0.0", "set-rate src unlimited\n" + customers("0/s", 1)
     + customers("unlimited", 500).split("\n", 1)[1]),
    ("apply /run/new.conf", "set-rate src unlimited\n" + customers("0/s", 500)),
], ids=["set-rate", "apply"])
def test_a_killed_command_leaves_the_old_policy_or_the_new(tap, lbctl, command, new):
    old = "set-rate src unlimited\n" + customers("unlimited", 500)
    Path("/run/new.conf").write_text(new)
    lbctl("apply -", input=old)
    start = time.monotonic()
    lbctl(command)
    step = (time.monotonic() - start) / (8 if EMULATED else 60)

    kills = 0
    for attempt in itertools.count():
        lbctl("apply -", input=old)
        process = lbctl.spawn(command)
        let_pass(attempt * step, "each kill comes later in the command than the last")
        process.kill()
        outcome = lbctl.policy() if process.wait() else None
        if outcome is None:
            break
        assert (outcome, tap.ingress.passed([udp("198.18.0.0")])) in ((old, 1), (new, 0))
        kills += 1
    assert kills and lbctl.policy() == new


def test_a_faster_rate_holds_at_once(tap, lbctl):
    lbctl("set-rate src 1/hour")
    assert tap.ingress.passed([udp()] * 50) == 10
    lbctl("set-rate src 1000/s")
    assert tap.ingress.passed([udp()] * 200) == 200


@pytest.mark.parametrize("again", ["set-rate src 1/h", "set-rate src 24/day", "set-rate src 2/h",
                                   "set-rate dst 5/s --dport 1"])
def test_a_change_gives_no_fresh_burst(tap, lbctl, again):
    lbctl("set-rate src 1/h")
    assert tap.ingress.passed([udp()] * 50) == 10
    lbctl(again)
    assert tap.ingress.passed([udp()] * 50) == 0
    assert lbctl.counts("src") == (10, 90)


def test_a_flood_on_a_slow_limit_does_not_free_an_offender_of_a_fast_one(tap):
    tap.attach("set-rate flow 1/hour --dport 53", "set-rate src 100/s --burst 500 --dport 80",
               options="--flows 4096")
    offender = tap.ingress.capture(IPV6)
    start = time.monotonic()
    assert tap.ingress.passed([udp(family=6, dport=80)] * 1000, offender) < 1000
    steady = tap.ingress.traffic(udp(family=6, dport=80), rate=1000)
    flows = 50_000 if EMULATED else 500_000
    tap.ingress.traffic(udp(CROWD[4], dport=53), flows=flows, count=flows).wait()
    steady.stop()

    assert offender.count() <= 100 * (time.monotonic() - start) + 1
    assert tap.lbctl.stats()["table"]["evictions"] > flows / 2


def test_check_warns_of_a_file_without_limits(net):
    lbctl = net.host().lbctl
    assert "no limits" in lbctl("apply --check -", input="allow --dport 22").stderr
    assert not lbctl("apply --check -", input="set-rate flow 5/s").stderr


@pytest.mark.host_only
def test_apply_reads_all_that_show_prints(tap):
    """Short lines name many prefixes, and show gives each a line with the limit's long name."""
    ports = ",".join(map(str, range(10000, 10064, 2)))
    limit = f"set-rate dst+sport+dport 1mbit --egress --proto udp --dport {ports}"
    prefixes = [f"10.{n >> 16}.{n >> 8 & 255}.{n & 255}" for n in range(480_000)]
    lines = [f"{limit} --burst 123457B --each --for {','.join(prefixes[n:n + 200])}\n"
             for n in range(0, len(prefixes), 200)]
    tap.attach(options="--flows 1").lbctl("apply -", input=f"{limit}\n{''.join(lines)}")
    size, verdict = tap.host.run(["bash", "-o", "pipefail", "-c", """
        lbctl show | dd bs=1M 2> /run/copied | lbctl apply --check - > /run/verdict
        tail -1 /run/copied; cat /run/verdict"""], timeout=180).stdout.splitlines()
    assert int(size.split()[0]) > 128 << 20 and "valid: 1 limit, 480000 --for" in verdict
