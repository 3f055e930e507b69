"""ban, unban and bans."""
import json
import time

import pytest

from harness import bpf
from harness.faults import each_fault, steps_of, traced
from harness.frames import CLIENT, SERVER, udp
from harness.host import OWNER, wait_until
from harness.lifecycle import passing, pins
from harness.sandbox import ROOT

pytestmark = pytest.mark.reuses_tap

A, B, C = "198.51.100.1", "198.51.100.2", "203.0.113.1"
OVER_SSH = {"SSH_CONNECTION": f"{A} 50000 192.0.2.2 22"}
BANNING = "set-rate src 1/h --burst 2 --ban 1h"


def banned(link):
    return [ban["src"] for ban in link.lbctl.json("bans")["bans"]]


def many(count):
    return [f"10.{n >> 15}.{n >> 7 & 255}.{2 * n & 255}" for n in range(count)]


def test_a_ban_drops_what_arrives_from_the_prefix_and_nothing_else(tap, mode):
    inside = ["198.51.100.0", "198.51.100.127", "2001:db8:bad::", "2001:db8:bad:ffff::1", CLIENT[4]]
    outside = ["198.51.99.255", "198.51.100.128", "2001:db8:bac:ffff::1", "2001:db8:bae::"]
    lbctl = tap.attach(mode=mode, options=f"--owner {OWNER}").lbctl.as_user(OWNER)
    lbctl(f"ban 198.51.100.0/25 2001:DB8:bad::/48,{CLIENT[4]} {SERVER[4]} --force")
    assert passing(tap, *inside, *outside) == outside
    assert tap.egress.passed([udp(SERVER[4], CLIENT[4])]) == 1
    stats = lbctl.stats()
    assert (stats["manual_bans"], stats["banned"]["packets"]) == (4, len(inside))
    assert 'lbctl_banned_packets_total{interface="eth0"} 5' in lbctl("metrics").stdout
    lbctl("unban --all")
    assert passing(tap, *inside) == inside


def test_a_ban_for_a_time_lapses_with_no_process_running(tap):
    tap.attach(f"ban {A} {B} --expire 1h")
    assert passing(tap, A, B) == []
    start = time.monotonic()
    assert "in place of 1 longer ban" in tap.lbctl(f"ban {A} --expire 300ms").stdout
    wait_until(lambda: passing(tap, A))
    assert time.monotonic() - start >= 0.3
    (left,) = tap.lbctl.json("bans")["bans"]
    assert 3000 < left.pop("seconds_left") < 3600
    assert left == {"interface": "eth0", "cause": "manual", "src": B}


def test_lifting_one_ban_lets_that_address_pass_at_once_and_leaves_the_others(tap):
    tap.attach(BANNING, f"ban {C} 203.0.113.2")
    for source in A, B, "2001:db8:1::1":
        assert tap.ingress.passed([udp(source)] * 4) == 2
    assert sorted((ban["src"], ban["cause"], ban.get("limit"))
                  for ban in tap.lbctl.json("bans")["bans"]) == [
        (A, "limit", "src"), (B, "limit", "src"), ("2001:db8:1::/64", "limit", "src"),
        (C, "manual", None), ("203.0.113.2", "manual", None)]
    assert "2 manual bans and 3 bans by limits" in tap.lbctl("bans").stdout
    said = tap.lbctl.json(f"unban {A} {C} 2001:db8:1::5")
    assert (said["manual_bans"], said["limit_bans"]) == (1, 2)
    assert sorted(banned(tap)) == [B, "203.0.113.2"]
    assert passing(tap, B, C, "203.0.113.2", "2001:db8:1::1") == [C, "2001:db8:1::1"]
    assert tap.ingress.passed([udp(A)] * 4) == 2, "its bucket was emptied, and still works"


@pytest.mark.host_only
def test_unban_finds_a_bucket_by_any_address_that_shares_it_but_not_by_its_target(tap):
    tap.attach(BANNING, f"set-rate src 1/h --burst 2 --for {A},{C}",
               "set-rate flow 1/h --burst 1 --ban 1h --dport 7")
    tap.ingress.send([udp(A)] * 3 + [udp(B, dport=7)] * 2)
    tap.lbctl(f"unban {SERVER[4]}", status=2)
    tap.lbctl(f"unban {C}")
    assert banned(tap) == [B]
    assert passing(tap, A) == [A]


@pytest.mark.host_only
def test_bans_nest_and_unban_says_when_a_wider_one_stays(tap):
    tap.attach(f"ban 198.51.100.0/24 {A} {C}")
    assert "stays under the ban on 198.51.100.0/24" in tap.lbctl(f"unban {B}", status=2).stderr
    assert "stays under the ban on 198.51.100.0/24" in tap.lbctl(f"unban {A}").stderr
    assert passing(tap, A, B) == []
    tap.lbctl(f"ban {A}")
    assert "lifted 2 manual bans" in tap.lbctl("unban 198.51.0.0/16").stdout
    assert passing(tap, A, B, C) == [A, B]


def test_an_allow_wins_over_a_ban(tap):
    tap.attach(f"allow --from {A}", "allow --dport 22", "ban 0.0.0.0/0 --force")
    assert passing(tap, A, B) == [A]
    assert tap.ingress.passed([udp(B, dport=22)]) == 1
    assert tap.lbctl.stats()["allowed"]["packets"] == 2
    assert "an allow wins" in tap.lbctl(f"ban {A}").stderr
    assert tap.lbctl(f"ban {B}").stderr == ""
    tap.lbctl("set-list friends -", input=f"{B}\n")
    tap.lbctl("allow --from @friends")
    assert "an allow wins" in tap.lbctl(f"ban {B}").stderr and passing(tap, B) == [B]
    assert tap.lbctl("ban 0.0.0.0/1").stderr == ""


def test_a_ban_until_a_distant_date_lasts_that_long(tap):
    tap.attach(f"ban {A} --until 2199-01-01T00:00:00Z")
    (ban,) = tap.lbctl.json("bans")["bans"]
    assert ban["seconds_left"] == pytest.approx(7226582400 - time.time(), abs=60)
    assert passing(tap, A, B) == [B]


def test_bans_outlast_apply_and_attach_and_are_no_part_of_the_policy(tap):
    tap.attach(f"ban {A}")
    assert "# Not in this file: 1 manual ban" in tap.lbctl("show").stdout
    tap.lbctl("apply -", input="set-rate src 1000/s")
    tap.attach(mode="tc", options="--flows 4096")
    assert passing(tap, A, B) == [B]


@pytest.mark.host_only
def test_bans_go_to_the_successor_of_a_deleted_interface(net):
    host = net.host()
    net.tap(host).attach(f"ban {A}")
    host.ip("link del eth0")
    assert "would not hold" in host.lbctl(f"ban {B}", status=1).stderr
    assert passing(net.tap(host).attach(), A, B) == [B]


@pytest.mark.host_only
def test_banning_your_own_ssh_client_is_refused(tap):
    tap.attach("allow --proto tcp --dport 22")
    for prefixes in f"{C} {A}", "198.51.100.0/24", "0.0.0.0/0":
        assert "SSH connection" in tap.lbctl(f"ban {prefixes}", env=OVER_SSH, status=2).stderr
    assert banned(tap) == []
    tap.lbctl(f"ban {B} ::/0 --force", env=OVER_SSH)
    tap.lbctl(f"ban {A} --no-ssh-guard", env=OVER_SSH)
    tap.lbctl(f"allow --from {A}")
    tap.lbctl("ban 0.0.0.0/0 --force", env=OVER_SSH)
    tap.lbctl("unallow --proto tcp --dport 22", env=OVER_SSH)
    for command in f"unallow --from {A}", "apply /dev/null --force":
        assert "which is banned" in tap.lbctl(command, env=OVER_SSH, status=2).stderr


@pytest.mark.host_only
def test_a_repeat_changes_nothing_and_bad_input_changes_nothing(tap):
    lbctl = tap.attach().lbctl
    for command in f"ban {A}", f"ban {B} --until 2099-01-01T00:00Z":
        assert lbctl.json(command)["changed"]
        before = bpf.values(pins() / "lb_bans")
        assert lbctl(command).stdout == "eth0: unchanged\n"
    for command in f"unban {C} --if-exists", "unban ::/0 --if-exists":
        assert not lbctl.json(command)["changed"]
    for command, cause in [
        (f"ban {C} 198.51.100.1/24", "bits set past its length"),
        (f"ban {C} example.org", "is not an address"),
        (f"ban eth0 {C}", "--dev eth0"),
        (f"ban {C} --until 2001-01-01T00:00Z", "has passed"),
        (f"ban {C} --expire 10", "--expire"),
        (f"unban {A} {C}", f"{C} is not banned"),
        (f"unban {A} --all", "either"),
        ("unban", "either"),
    ]:
        assert cause in lbctl(command, status=2).stderr
    assert bpf.values(pins() / "lb_bans") == before


@pytest.mark.host_only
def test_monitor_names_a_manual_ban(tap):
    tap.attach(f"ban {A}")
    text, document = [tap.lbctl.spawn(f"monitor --count 1 {how}") for how in ("", "--json")]
    wait_until(lambda: not passing(tap, A) and None not in (text.poll(), document.poll()))
    assert "dropped by a manual ban" in text.stdout.read()
    assert json.loads(document.stdout.read())["reason"] == "banned"


@pytest.mark.host_only
def test_no_packet_is_misjudged_while_other_bans_come_and_go(tap):
    addresses = many(3000)
    tap.attach("set-rate total unlimited").lbctl(["ban", *addresses])
    held = tap.ingress.traffic(udp(addresses[1500]))
    for _ in range(5):
        tap.lbctl(["unban", *addresses[1:1500:3]])
        tap.lbctl(["ban", *addresses[1:1500:3]])
    assert held.running()
    held.stop()
    assert tap.lbctl.stats()["banned"]["packets"] > 0
    assert tap.lbctl.counts() == (0, 0)
    tap.lbctl("unban --all")
    assert bpf.values(pins() / "lb_pages") == []


@pytest.mark.host_only
@each_fault
def test_an_interrupted_ban_holds_whole_or_not_at_all_and_leaks_nothing(tap, fault):
    tap.attach().lbctl(["ban", *many(1000)])
    command = f"ban 9.0.0.1 {A}"
    for injection, step in steps_of(tap, command, fault, about="_ELEM"):
        tap.lbctl(f"un{command} --if-exists")
        status = traced(tap, command, "-e", injection).returncode
        assert passing(tap, "9.0.0.1", A, "10.0.0.2") in (
            [[], ["9.0.0.1", A]] if status else [[]]), step
    tap.lbctl("unban --all")
    assert bpf.values(pins() / "lb_pages") == []


@pytest.mark.host_only
def test_damaged_bans_are_reported_and_mended(tap):
    tap.attach().lbctl(["ban", *many(1000)])
    with bpf.opened("bpf_obj_get", bytes(pins() / "lb_pages")) as pages:
        bpf.call("bpf_map_delete_elem", pages, next(bpf.keys_of(pages)))
    assert "unban --all" in tap.lbctl("bans", status=1).stderr
    assert "unban --all" in tap.lbctl("stats --check", status=1).stderr
    tap.lbctl("unban --all")
    tap.lbctl("stats --check")


@pytest.mark.datapath
@pytest.mark.parametrize("names", [("a", "b"), ("b", "a")], ids=["soft first", "hard first"])
def test_a_hard_limit_that_counts_dropped_packets_bans_from_behind_a_soft_one(tap, names):
    soft, hard = names
    tap.attach(f"set-rate src 1/hour --burst 5 --name {soft}",
               f"set-rate src 1/hour --burst 20 --ban 10min --count-dropped --name {hard}")
    assert tap.ingress.passed([udp(A)] * 20 + [udp(B)] * 20) == 10 and banned(tap) == []
    assert tap.ingress.passed([udp(A)]) == 0 and banned(tap) == [A]
    assert tap.lbctl.limit(hard)["bans"] == 1
    tap.lbctl(f"unset-rate {soft}")
    assert passing(tap, A, C) == [C]


def test_throttled_and_then_banned_at_the_rates_of_the_public_report(tap):
    tap.attach("set-rate src 100/s", "set-rate src 1000/s --ban 10min --count-dropped --name hard")
    for sender in [tap.ingress.traffic(udp(A), rate=5000, seconds=1),
                   tap.ingress.traffic(udp(B), rate=500, seconds=1)]:
        sender.wait()
    assert banned(tap) == [A]


def test_fail2ban_bans_and_unbans_through_the_action(tap, tmp_path):
    log = tmp_path / "log"
    log.touch()
    for name, text in {
        "fail2ban.conf": f"[Definition]\nloglevel = INFO\nlogtarget = {tmp_path}/out\n"
                         "syslogsocket = auto\nsocket = /run/f2b\npidfile = /run/f2b.pid\n"
                         "dbfile = None\ndbpurgeage = 1d\n",
        "filter.d/app.conf": "[Definition]\nfailregex = refused <HOST>$\ndatepattern = {NONE}\n",
        "jail.conf": f"[app]\nenabled = true\nfilter = app\nlogpath = {log}\nbackend = polling\n"
                     "maxretry = 2\nbantime = 1h\nusedns = no\nignoreself = false\n"
                     "action = lbctl[options=\"--dev eth0\"]\n",
        "action.d/lbctl.conf": (ROOT / "packaging/fail2ban/lbctl.conf").read_text(),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    client = f"fail2ban-client -c {tmp_path}"
    tap.attach().host.spawn(f"fail2ban-server -c {tmp_path} -f start")
    wait_until(lambda: tap.host.run(f"{client} status app", status=None).returncode == 0)
    log.write_text("".join(f"refused {source}\n" for source in [A, "2001:db8:5::1", B] * 2))
    wait_until(lambda: len(banned(tap)) == 3)
    tap.lbctl("apply -", input="set-rate flow 1000/s\n")
    assert passing(tap, A, B, C, "2001:db8:5::1") == [C]
    tap.host.run(f"{client} set app unbanip {A}")
    wait_until(lambda: passing(tap, A, B) == [A])
    tap.host.run(f"{client} stop")
    wait_until(lambda: not banned(tap))
