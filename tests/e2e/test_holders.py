"""Each holder has bans of their own, and an address is banned while any of them lasts."""
import ipaddress

import pytest

from harness.frames import udp
from harness.host import wait_until
from harness.lifecycle import passing
from harness.sandbox import ROOT

pytestmark = pytest.mark.host_only

A, B, C = "198.51.100.1", "198.51.100.2", "2001:db8:5::1"


def held(tap):
    return sorted((ban["src"], ban.get("by", "")) for ban in tap.lbctl.json("bans")["bans"])


def test_one_holder_neither_shortens_nor_lifts_the_ban_of_another(tap):
    tap.attach(f"ban {A} {B}", f"ban {A} {C} --by long --expire 1h", f"ban {C} --by 'a b'")
    tap.lbctl(f"ban {A} {C} --by short --expire 1ms")
    assert f"{A} is banned by long for" in tap.lbctl(f"why {A}").stdout
    assert "stays under the ban on" in tap.lbctl(f"unban {B} --by long", status=2).stderr
    assert f"on {C} by long" in tap.lbctl(f"unban {C} --by 'a b'").stderr
    assert held(tap) == [(A, ""), (A, "long"), (B, ""), (C, "long")]
    assert passing(tap, A, B, C) == []
    assert tap.lbctl.json("unban --all --by long")["manual_bans"] == 2
    assert passing(tap, A, B, C) == [C]
    tap.lbctl(f"ban {A} --by long")
    assert tap.lbctl.json(f"unban {A}")["manual_bans"] == 2
    assert passing(tap, A, B) == [A]


def test_a_holder_leaves_the_bans_of_limits_alone(tap):
    tap.attach("set-rate src 1/h --burst 1 --ban 1h", f"ban {A} --by jail")
    tap.ingress.send([udp(B)] * 3)
    tap.lbctl(f"unban {A} {B} --by jail --if-exists")
    tap.lbctl("unban --all --by jail")
    assert passing(tap, A, B) == [A]


def test_holders_outlast_new_maps_and_a_restart(tap):
    tap.attach(f"ban {A} --by gone", "unban --all --by gone", f"ban {A} --by one --expire 1h",
               f"ban {A} {C} --by 'two\x1b'", f"ban {B}")
    before = held(tap)
    for command in "attach eth0 --flows 999", "detach eth0 --keep", "attach eth0":
        tap.lbctl(command)
    assert held(tap) == before and len(before) == 4
    assert "\x1b" not in tap.lbctl("bans").stdout + tap.lbctl(f"why {A}").stdout
    tap.lbctl("unban --all --by 'two\x1b'")
    assert passing(tap, A, B, C) == [C]


def test_many_addresses_are_unbanned_among_many_buckets(tap):
    """Trying each address against every bucket would run into the cap on CPU time."""
    tap.attach("set-rate src 1/h --burst 1 --ban 1h")
    sources = [str(ipaddress.ip_address("10.0.0.0") + n) for n in range(30_000)]
    tap.ingress.send(packet for source in sources for packet in [udp(source)] * 3)
    lifted = tap.lbctl.under("prlimit", "--cpu=2").json(["unban", "--if-exists", *sources[::2]])
    assert lifted["limit_bans"] > 14_900
    assert passing(tap, *sources[:4]) == sources[:4:2]


def test_the_end_of_a_short_jail_lifts_no_other_ban(tap, tmp_path):
    jail = ("[{0}]\nenabled = true\nfilter = app\nlogpath = {1}/{0}\nbackend = polling\n"
            "maxretry = 1\nbantime = {2}\nusedns = no\nignoreself = false\n"
            "action = lbctl[options=\"--dev eth0\"]\n")
    for name, text in {
        "fail2ban.conf": f"[Definition]\nloglevel = INFO\nlogtarget = {tmp_path}/out\n"
                         "syslogsocket = auto\nsocket = /run/f2b\npidfile = /run/f2b.pid\n"
                         "dbfile = None\ndbpurgeage = 1d\n",
        "filter.d/app.conf": "[Definition]\nfailregex = refused <HOST>$\ndatepattern = {NONE}\n",
        "jail.conf": jail.format("short", tmp_path, "3s") + jail.format("long", tmp_path, "1h"),
        "action.d/lbctl.conf": (ROOT / "packaging/fail2ban/lbctl.conf").read_text(),
        "short": "", "long": "",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    client = f"fail2ban-client -c {tmp_path}"
    tap.attach(f"ban {B}", "ban 203.0.113.9 --by long")  # as a crash would leave the latter
    tap.host.spawn(f"fail2ban-server -c {tmp_path} -f start")
    wait_until(lambda: held(tap) == [(B, "")])
    (tmp_path / "long").write_text(f"refused {A}\n")
    (tmp_path / "short").write_text(f"refused {A}\nrefused {B}\nrefused {C}\n")
    wait_until(lambda: (C, "short") in held(tap))
    wait_until(lambda: held(tap) == [(A, "long"), (B, "")])
    assert passing(tap, A, B, C) == [C]
    tap.host.run(f"{client} stop")
    wait_until(lambda: held(tap) == [(B, "")])
