"""lbctl events: every ban, every change, and limits that start and stop dropping."""
import ipaddress
import json
import re
import signal

import pytest

from harness.frames import udp
from harness.host import OWNER, PATIENCE, let_pass
from harness.traffic import CROWD

BANNING = "set-rate src 1/h --burst 1 --ban 10min --name strict"
KEPT_BANS = 12288
host_only = pytest.mark.host_only


class Reader:
    def __init__(self, lbctl, options="--json"):
        self.process = lbctl.spawn(f"events {options}")
        while "listening" not in (line := self.process.stderr.readline()):
            assert line

    def line(self):
        return self.process.stdout.readline().split(" ", 1)[1].rstrip()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def finish(self):
        """(the events that were not read yet, how many it says that it lost)"""
        self.process.send_signal(signal.SIGINT)
        self.process.send_signal(signal.SIGCONT)
        events = [json.loads(line) for line in self.process.stdout]
        stderr = self.process.stderr.read()
        assert self.process.wait(PATIENCE) == 0, stderr
        return events, int(re.search(r"events: \d+ shown, (\d+) lost", stderr)[1])


def of_kind(kind, events):
    return [event for event in events if event["event"] == kind]


def get_banned(tap, sources):
    """Each source sends three packets: one passes, one begins its ban, and one meets the ban."""
    return tap.ingress.traffic(udp(CROWD[4]), flows=sources, count=3 * sources).wait()


@pytest.mark.datapath
@pytest.mark.parametrize("mode", ["xdp", "tc"])
def test_a_ban_is_told_once_with_its_key(tap, mode):
    tap.attach("set-rate src+dport 1/h --burst 1 --ban 90s --name strict", mode=mode)
    tap.ingress.send([udp("198.51.100.1")] * 3)  # before anyone listens
    reader = Reader(tap.lbctl)
    tap.ingress.send([udp("2001:db8:7::1", dport=53)] * 5)
    (ban,) = of_kind("ban", reader.finish()[0])
    assert ban == {"schema": 1, "time": ban["time"], "interface": "eth0", "event": "ban",
                   "limit": "strict", "dry_run": False, "src": "2001:db8:7::/64", "dport": 53,
                   "seconds": 90}


@host_only
def test_10000_bans_in_a_burst_all_reach_a_running_reader_and_a_stalled_one(tap):
    tap.attach(BANNING)
    running, stalled = Reader(tap.lbctl), Reader(tap.lbctl)
    stalled.pause()
    get_banned(tap, 10_000)
    first = ipaddress.ip_address(CROWD[4])
    for reader in (running, stalled):
        events, lost = reader.finish()
        assert sorted(ipaddress.ip_address(ban["src"]) for ban in of_kind("ban", events)) == [
            first + number for number in range(10_000)]
        assert lost == 0
    assert tap.lbctl.limit()["bans"] == 10_000


@host_only
def test_what_is_lost_is_counted_and_a_flood_of_bans_displaces_no_change(tap):
    tap.attach(BANNING)
    reader = Reader(tap.lbctl)
    reader.pause()
    tap.lbctl("allow --dport 22")
    get_banned(tap, 20_000)
    events, lost = reader.finish()
    assert len(of_kind("ban", events)) == KEPT_BANS
    assert [event["bans"] for event in of_kind("lost", events)] == [lost] == [20_000 - KEPT_BANS]
    assert [event["command"] for event in of_kind("policy", events)] == ["allow --dport 22"]


@host_only
def test_each_change_is_told_with_its_user_and_nothing_else_is(tap):
    tap.attach(options=f"--owner {OWNER}")
    owner = tap.lbctl.as_user(OWNER)
    reader = Reader(owner)
    owner("set-rate src 5/s")
    owner("set-rate src 5/s")
    owner("set-rate src 5mbps", status=2)
    owner("stats --reset")
    tap.lbctl("--dev eth0 apply -", input="set-rate dst 1/s")
    tap.lbctl("attach eth0 --flows 1000")
    owner("allow --from " + ",".join(f"198.51.100.{host}" for host in range(50)))
    *changes, long = [(event["event"], event["user"], event["command"])
                      for event in reader.finish()[0]]
    assert changes == [("policy", OWNER, "set-rate src 5/s"), ("policy", 0, "--dev eth0 apply -")]
    assert long[2].startswith("allow --from 198.51.100.0,") and long[2][228:] == "..."


@host_only
def test_the_lines_follow_a_limit_from_its_first_drop_to_its_end(tap):
    reader = Reader(tap.attach().lbctl, "--interval 300ms")
    tap.lbctl(BANNING)
    assert reader.line() == f"eth0 policy: user 0 ran: {BANNING}"
    tap.ingress.send([udp()] * 8)
    assert {reader.line(), reader.line()} == {"eth0 ban: 192.0.2.1 for 10min, by strict",
                                              "eth0 dropping: strict"}
    assert reader.line().startswith("eth0 calm: strict, after 7 drops in ")
    tap.lbctl("apply -", input="set-rate total 0/s --dry-run --expire 200ms")
    assert [reader.line(), reader.line()] == ["eth0 policy: user 0 ran: apply -",
                                              "eth0 expired: total (dry run)"]


@host_only
def test_a_limit_that_keeps_dropping_is_told_once_through_changes_and_resets(tap):
    tap.attach("set-rate total 0/s")
    reader = Reader(tap.lbctl, "--json --interval 1h")
    for command in ("set-rate src 5/s --dport 1", "stats --reset", "unset-rate total"):
        tap.ingress.send([udp()] * 10)
        let_pass(0.2, "events looks at the counters, and could tell the same again")
        tap.lbctl(command)
    kinds = [event["event"] for event in reader.finish()[0] if event["event"] != "policy"]
    assert kinds == ["dropping", "calm"]


@host_only
def test_it_may_start_first_and_follows_interfaces_as_they_come_and_go(tap):
    reader = Reader(tap.lbctl, "")
    tap.attach(BANNING)
    assert [reader.line(), reader.line()] == [
        "eth0 attached", f"eth0 policy: user 0 ran: {BANNING} --dev eth0"]
    tap.lbctl("detach eth0")
    assert reader.line() == "eth0 detached"
    assert "not attached" in tap.lbctl("events --dev eth0", status=1).stderr


@host_only
def test_a_command_s_text_cannot_forge_a_line(tap, tmp_path):
    policy = tmp_path / "a\n\x1b[2Jb"
    policy.write_text("set-rate src 5/s")
    reader = Reader(tap.attach().lbctl, "--count 1")
    tap.lbctl(["apply", policy])
    assert reader.line().endswith(r"/a\x0a\x1b[2Jb")
    assert reader.process.wait(PATIENCE) == 0


@pytest.mark.host_only
def test_bans_by_hand_and_lists_are_told(tap):
    reader = tap.attach().lbctl.spawn("events --json --count 4")
    assert "listening" in reader.stderr.readline()
    tap.lbctl("ban 198.51.100.0/24 203.0.113.7 --expire 1h")
    tap.lbctl("unban --all")
    tap.lbctl("set-list bad -", input="192.0.2.0/24\n")
    told = [json.loads(line) for line in reader.communicate(timeout=30)[0].splitlines()]
    assert [(each["event"], each.get("src")) for each in told] == [
        ("ban", "198.51.100.0/24"), ("ban", "203.0.113.7"), ("unban", None), ("list", None)]
