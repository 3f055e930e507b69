"""lbctl stats: its table, its JSON, --reset, and --watch in a pipe."""
import calendar
import ctypes
import json
import mmap
import re
import signal
import time
from pathlib import Path

import pytest

from harness.frames import ARP, CLIENT, ether, fragments, udp
from harness.host import OWNER, wait_until

pytestmark = [pytest.mark.host_only, pytest.mark.reuses_tap]

LIMIT = "set-rate flow 1/h --burst 10"


def rows(text):
    """The first table, as a dictionary for each row."""
    head, *body = text[text.index("LIMIT"):].split("\n\n")[0].splitlines()
    return [dict(zip(head.split(), re.split(r"\s{2,}", line.strip()))) for line in body]


def test_json_has_the_documented_keys(tap, mode):
    tap.attach(LIMIT, mode=mode).ingress.send([udp()] * 25)
    document = tap.lbctl.json("stats")
    (interface,) = document["interfaces"]
    assert document["schema"] == 1
    assert (interface["name"], interface["mode"], interface["warnings"]) == ("eth0", mode, [])
    assert interface["hooks"] == {"ingress": "attached", "egress": "attached"}
    assert interface["table"] == {"flows": 262144, "active": 1, "evictions": 0}
    assert interface["limits"] == [{
        "name": "flow", "state": "active", "scope": "flow", "direction": "ingress",
        "rate": {"per_second": pytest.approx(1 / 3600), "unit": "packets"}, "burst": 10,
        "drop": "tail", "dry_run": False, "for_prefixes": 0,
        "passed": {"packets": 10, "bytes": 640}, "dropped": {"packets": 15, "bytes": 960}}]


def test_the_table_shows_only_what_is_in_use(tap):
    tap.attach(LIMIT).ingress.send([udp()] * 25)
    text = tap.lbctl("stats").stdout
    assert text.startswith("eth0: ingress on xdp, egress on tc\n"
                           "table: 1 of 262144 flows (0%), 0 evictions\n")
    assert rows(text) == [{
        "LIMIT": "flow", "RATE": "1/h", "BURST": "10", "PASSED": "10", "DROPPED": "15",
        "PASSED-BYTES": "640", "DROPPED-BYTES": "960", "STATE": "active"}]
    assert text.count("LIMIT") == 1 and "fq" not in text


def test_without_limits_it_says_so(tap):
    assert "no limits" in tap.attach().lbctl("stats").stdout
    assert tap.lbctl.stats()["limits"] == []


def test_trials_and_bans_add_their_columns(tap):
    tap.attach("set-rate src 1/h --burst 3 --dry-run --expire 10min --ban 1h")
    tap.ingress.send([udp()] * 8)
    limit, (row,) = tap.lbctl.limit(), rows(tap.lbctl("stats").stdout)
    assert (limit["would_drop"]["packets"], limit["bans"], limit["ban_seconds"]) == (5, 1, 3600)
    assert 540 < limit["seconds_left"] <= 600
    assert (row["PASSED"], row["DROPPED"], row["WOULD-DROP"], row["BANS"]) == ("8", "0", "5", "1")
    assert re.fullmatch(r"dry run, (9|10)min\d\ds left", row["STATE"])


def test_a_lapsed_limit_is_not_called_active(tap):
    tap.attach("set-rate flow 5/s --expire 200ms")
    wait_until(lambda: tap.lbctl.limit()["state"] == "expired")
    assert rows(tap.lbctl("stats").stdout)[0]["STATE"] == "expired"


def test_a_limit_whose_hook_is_gone_is_not_called_active(tap):
    tap.attach(LIMIT, mode="tc").host.run("tc filter del dev eth0 ingress")
    text = tap.lbctl("stats").stdout
    assert "ingress not attached" in text and re.search(r"warning: .*attach", text)
    assert rows(text)[0]["STATE"] == "inactive"


def test_odd_packets_are_counted(tap):
    tap.attach("set-rate total unlimited", f"allow --from {CLIENT[6]}")
    tap.ingress.send([ether(bytes(46), ARP), *[udp(family=6)] * 2, *[ether(udp())[:36]] * 3,
                      *fragments(udp(size=5500))])
    stats = tap.lbctl.stats()
    assert [stats[kind]["packets"] for kind in ("allowed", "truncated", "fragments")] == [2, 3, 4]
    assert stats["exempt"]["packets"] >= 1
    assert "exempt, 2 allowed, 3 truncated, 4 later fragments" in tap.lbctl("stats").stdout


def test_a_pool_without_a_lease_says_so(tap):
    tap.attach("set-rate total 1000/s --shared web")
    assert re.search(r"total +web +1k/s +no lease yet", tap.lbctl("stats").stdout)


def test_reset_shows_and_zeroes_the_counters_but_gives_no_fresh_burst(tap):
    owner = tap.attach(LIMIT, options=f"--owner {OWNER}").lbctl.as_user(OWNER)
    tap.ingress.send([udp()] * 25)
    assert rows(owner("stats --reset").stdout)[0]["DROPPED"] == "15"
    assert owner.counts() == (0, 0)
    assert tap.ingress.passed([udp()] * 3) == 0
    assert owner.counts() == (0, 3)


def test_no_packet_falls_between_the_figures_of_two_resets(tap):
    tap.attach(LIMIT, "set-rate total unlimited --proto tcp")
    traffic = tap.ingress.traffic(udp(), rate=20_000, seconds=30)
    wait_until(lambda: tap.lbctl.counts("flow")[1])
    reports = [tap.lbctl.json("stats --reset") for _ in range(3)]
    sent = traffic.stop().count
    reports.append(tap.lbctl.json("stats"))
    assert sent == sum(limit[verdict]["packets"] for report in reports
                       for limit in report["interfaces"][0]["limits"]
                       for verdict in ("passed", "dropped"))


def test_several_interfaces_are_all_shown_but_not_all_reset(net, tap):
    tap.attach(LIMIT).ingress.send([udp()])
    net.tap(tap.host, dev="eth1").attach()
    assert [each["name"] for each in tap.lbctl.json("stats")["interfaces"]] == ["eth0", "eth1"]
    refusal = tap.lbctl("stats --reset", status=2)
    assert "eth1" in refusal.stderr and not refusal.stdout
    assert tap.lbctl.counts(dev="eth0") == (1, 0)


def test_a_damaged_interface_does_not_hide_the_others(net, tap):
    tap.attach(LIMIT)
    (pin,) = Path("/run/lbctl/pins").glob("*/lb_policy")
    size = tap.host.json(f"bpftool -j map show pinned {pin}")["bytes_value"]
    with open(ctypes.CDLL("libbpf.so.1").bpf_obj_get(bytes(pin)), "r+b", buffering=0) as policy:
        mmap.mmap(policy.fileno(), size).write(b"\xff" * size)
    net.tap(tap.host, dev="eth1").attach(LIMIT).ingress.send([udp()] * 25)
    for command in ("stats", "flows"):
        result = tap.lbctl(command, status=1)
        assert " 15" in result.stdout and re.search("eth0.*damaged", result.stderr)
    assert "warning: eth0" in tap.lbctl("stats --watch --count 1").stdout
    assert "\nlbctl_unreadable_interfaces 1\n" in tap.lbctl("metrics").stdout


@pytest.mark.parametrize("command", ["stats", "flows"])
def test_watch_in_a_pipe_prints_one_plain_record_an_interval(tap, command):
    tap.attach(LIMIT).ingress.send([udp()] * 25)
    text = tap.lbctl(f"{command} --watch --interval 100ms --count 3",
                     env={"LC_ALL": "C.UTF-8", "TERM": "xterm"}).stdout
    records = text.split("time: ")[1:]
    assert len(records) == 3 and all("DROP/S" in each and " 15 " in each for each in records)
    assert re.fullmatch(r"[ -~\n]*", text)


@pytest.mark.parametrize("command", ["stats", "flows"])
def test_watch_prints_json_lines_and_ends_cleanly_on_a_signal(tap, command):
    watch = tap.attach(LIMIT).lbctl.spawn(f"{command} --watch --json --interval 100ms")
    first, second = (json.loads(watch.stdout.readline()) for _ in range(2))
    assert first["schema"] == 1 and first["time"] != second["time"]
    watch.send_signal(signal.SIGINT)
    assert watch.wait() == 0


def test_watch_ends_with_an_error_after_a_detach(tap):
    watch = tap.attach(LIMIT).lbctl.spawn("stats --watch --interval 100ms")
    watch.stdout.readline()
    tap.lbctl("detach eth0")
    assert "attach" in watch.communicate(timeout=30)[1] and watch.returncode == 1


@pytest.mark.parametrize("command", ["stats --watch", "flows --watch", "stats", "metrics"])
def test_output_that_cannot_be_written_is_an_error(tap, command):
    with open("/dev/full", "w") as full:
        result = tap.attach(LIMIT).lbctl(command, stdout=full, status=1)
    assert "cannot write" in result.stderr


@pytest.mark.parametrize("arguments, cause", [
    ("stats --interval 1s", "--watch"), ("stats --watch --interval 1ms", "--interval"),
    ("flows --watch --count 0", "--count"), ("flows --top 0", "--top"), ("flows --top x", "--top"),
    ("monitor --count -1", "--count"), ("monitor --write - --json", "standard output"),
    ("metrics --listen 9762 --json", "--json")])
def test_wrong_options_are_refused(net, arguments, cause):
    assert cause in net.host().lbctl(arguments, status=2).stderr


@pytest.mark.host_only
def test_a_table_may_hold_more_flows_than_it_is_sized_for(tap):
    tap.attach("set-rate flow 1/h", options="--flows 1")
    tap.ingress.send([udp(sport=port) for port in range(1, 65)])
    assert "table: 64 flows, more than the 1 that it is sized for," in tap.lbctl("stats").stdout


@pytest.mark.host_only
def test_the_time_left_to_a_distant_date(tap):
    tap.attach("set-rate flow 1/h --burst 1 --until 2199-01-01T00:00:00Z")
    left = calendar.timegm((2199, 1, 1, 0, 0, 0)) - time.time()
    assert tap.lbctl.limit()["seconds_left"] == pytest.approx(left, abs=600)
    assert tap.ingress.passed([udp()] * 3) == 1
