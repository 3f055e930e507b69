"""What people write and other tools print is read, and every command answers scripts alike."""
import datetime

import pytest

from harness.frames import udp
from harness.lifecycle import passing

pytestmark = pytest.mark.host_only

SHOWN_AS = {
    "set-rate src 9/s --ban 1h30m": "set-rate src 9/s --ban 90min",
    "set-rate src 9/s --ban 3h59m58.5s": "set-rate src 9/s --ban 14398500ms",
    "set-rate src 9/s --dport HTTPS,ftp-data,ssh-23": "set-rate src 9/s --dport 20,22-23,443",
    "set-rate src 9/s --dscp ef": "set-rate src 9/s --dscp 46",
    "set-rate src 9/s --dscp AF41": "set-rate src 9/s --dscp 34",
    "set-rate src 9/s --dscp 0x2e": "set-rate src 9/s --dscp 46",
    "allow --from ::ffff:10.0.0.1": "allow --from 10.0.0.1",
    "set-rate src 9/s\nset-rate src 5/s --for 10.0.0.1-10.0.0.4":
        "set-rate src 9/s\nset-rate src 5/s --for 10.0.0.1,10.0.0.2/31,10.0.0.4",
    "set-rate src 9/s \\\r\n\t--dport 53 \\ \n --burst 3 # no more \\\nallow --dport 22":
        "allow --dport 22\nset-rate src 9/s --dport 53 --burst 3",
    "set-rate src 100GB/30d --burst 100GB": "set-rate src 3.333333333333GB/day --burst 100GB",
    "set-rate src 100/30d --burst 100": "set-rate src 3.333/day --burst 100",
}


@pytest.mark.parametrize("written", SHOWN_AS)
def test_it_is_read(tap, written):
    tap.attach(options="--flows 9").lbctl("apply -", input=written)
    assert tap.lbctl.policy() == SHOWN_AS[written] + "\n"


def test_a_burst_of_a_whole_period_holds_just_that(tap):
    tap.attach("set-rate src 100/30d --burst 100")
    assert tap.ingress.passed([udp()] * 150) == 100


def test_a_file_that_ends_in_a_backslash_was_cut(tap):
    assert "cut short" in tap.lbctl("apply --check -", input="allow --proto tcp \\\n",
                                    status=2).stderr


def test_a_time_of_day_is_the_next_one_and_a_range_can_be_banned(tap):
    now = datetime.datetime.now(datetime.timezone.utc).replace(second=0, microsecond=0)
    tap.attach()
    for hours in 1, 12, 23:
        meant = now + datetime.timedelta(hours=hours)
        for written in f"{meant:%H:%M}Z", f"{meant + datetime.timedelta(hours=9):%H:%M}":
            ban = tap.lbctl.json(f"ban 10.0.0.1-10.0.0.6 --until {written}", env={"TZ": "JST-9"})
            assert ban["until"] == f"{meant:%FT%TZ}"
    assert passing(tap, "10.0.0.0", "10.0.0.1", "10.0.0.6", "10.0.0.7") == ["10.0.0.0", "10.0.0.7"]


@pytest.mark.parametrize("zone", ["", "--zone guests"])
def test_attach_and_detach_say_whether_they_changed_anything(tap, zone):
    def changed(options="", **how):
        return tap.lbctl.json(f"attach eth0 --mode tc {zone} {options}", **how)["changed"]

    assert [changed(), changed(), changed("--flows 99"), changed("--flows 99")] == [True, False] * 2
    assert [changed("--config -", input="set-rate src 9/s") for _ in "12"] == [True, False]
    tap.host.run("tc filter delete dev eth0 ingress")
    assert [changed(), changed()] == [True, False]
    detach = f"detach {zone or 'eth0'} --if-exists"
    first, second = tap.lbctl.json(detach), tap.lbctl.json(detach)
    assert (first["changed"], first["detached"]) == (True, [zone[7:] or "eth0"])
    assert (second["changed"], second["detached"]) == (False, [])
    assert "unchanged" in tap.lbctl("detach eth0 nowhere --if-exists").stdout


@pytest.mark.parametrize("zone", ["", "--zone guests"])
def test_an_escape_in_the_name_of_an_interface_reaches_no_terminal(net, zone):
    host, name = net.host(), "a\x1b[2Jb"
    host.run(["ip", "link", "add", name, "type", "veth"])
    said = ""
    for command in [f"attach {name} {zone}", f"attach {name} {zone} --mode xdp-generic",
                    f"attach {name} {zone} --json", "set-rate src 9/s", "ban 10.0.0.1", "bans",
                    "metrics", "stats", "stats --check", "flows", "show", "usage", "lists",
                    "why 10.0.0.1", "unban --all", "upgrade", f"detach {name}", f"detach {name}"]:
        result = host.lbctl(command, status=None)
        assert "\x1b" not in result.stdout + result.stderr, command
        said += result.stdout
    assert "a\\x1b[2Jb" in said
