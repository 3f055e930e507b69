"""What the owner writes into the maps, and what other users plant, cannot harm root."""
import contextlib
import ctypes
import fcntl
import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from harness import bpf
from harness.frames import udp
from harness.host import OWNER, PATIENCE, STRANGER, Lbctl, wait_until
from harness.lifecycle import (BOTH, LIBXDP_PINS, PINS, POLICY, RUN, THOROUGH, attach, built,
                               limited, pins, reported_active, traces)

pytestmark = pytest.mark.host_only

WRITABLE = ["lb_control", "lb_policy", "lb_pages", "lb_sets", "lb_records", "lb_spills",
            "lb_shares", "lb_samples", "lb_lanes", "lb_first_pages", "lb_events", "lb_bans",
            "lb_profiles", "lb_proofs", "lb_top", "lb_sources", "lb_turns",
            "lb_parents", "lb_datagrams", "lb_usage", "lb_labels", "lb_members", "lb_counters",
            "lb_ports_seen"]
RICH_POLICY = POLICY + """set-rate src 5/s --ban 1min --name banning
set-rate src 9/s --name banning --for 198.51.100.0/24,2001:db8:7::/48
set-rate total 1mbit --drop fair --shared web --expire 1h
set-rate dst/24,48+dport 10/s --dry-run --proto udp --dport 53,9000-9100
set-parent link 900/s
set-parent site 500/s --under link --min 50/s
set-rate src 50/s --name plans
set-rate src 90/s --name plans --for 198.51.101.0/28 --under site --min 5/s --label c1
set-rate src 95/s --name plans --for 198.51.101.0/28 --expire 1h
allow --from 203.0.113.0/24
allow --proto tcp --dport 22
"""
COMMANDS = ["stats", "stats --json", "stats --watch --count 1 --interval 100ms", "flows",
            "flows --json", "metrics", "show", "show --json",
            "apply --check /run/policy --dev eth0",
            "set-rate src 7/s --name banning --for 198.51.100.128/25", "allow --from 192.0.2.64/26",
            "unallow --proto tcp --dport 22", "set-rate flow 9/s", "unset-rate banning",
            "bans", "ban 10.0.0.0/23", "unban 10.0.4.0/24 198.51.100.1", "unban --all",
            "lists", "lists bad", "why 198.51.100.1", "top --time 100ms", "flows --from @bad",
            "usage", "usage --reset", "metrics --customers", "set-parent site 600/s --under link",
            "unset-list bad", "set-list worse /run/list", "stats --reset", "attach {} --flows 2000"]
# These read a zone's whole policy when its members seem to have changed, to take their rates out.
FOLLOW_MEMBERS = {"attach {} --flows 2000", "unban --all", "set-list worse /run/list",
                  "stats --reset"}
NEED_NO_POLICY = {"apply --check /run/policy --dev eth0", "top --time 100ms", "usage",
                  "attach {} --flows 2000"}
NEED_NO_PAGES = {*NEED_NO_POLICY, *FOLLOW_MEMBERS, "stats", "stats --json", "flows", "flows --json",
                 "metrics"}
READ_PAGES = {"show", "show --json", "bans", "ban 10.0.0.0/23", "lists bad", "why 198.51.100.1"}
DAEMONS = ["monitor", "monitor --write /run/drops.pcap", "sync --redis unix:///run/redis.sock",
           "events", "events --json"]
MEMBERS_POLICY = """set-rate dev 900/s --name members
set-rate dev 990/s --name members --for eth0 --label guest
"""
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
SANITIZERS = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}


@contextlib.contextmanager
def acting_as(user):
    os.setegid(user)
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)


def rewrite(pin, spoil):
    with acting_as(OWNER), bpf.opened("bpf_obj_get", bytes(pin)) as descriptor:
        value = ctypes.create_string_buffer(bpf.room_for_value(bpf.map_info(descriptor)))
        for key in list(bpf.keys_of(descriptor)):
            bpf.call("bpf_map_lookup_elem", descriptor, key, value)
            bpf.call("bpf_map_update_elem", descriptor, key, spoil(value.raw), ctypes.c_uint64(0))


def all_random(chance, value):
    return chance.randbytes(len(value))


def a_few_random(chance, value):
    """Near bytes that are in use, so that the damage gets past the first check."""
    spoiled, used = bytearray(value), [at for at, byte in enumerate(value) if byte]
    for at in chance.sample(used, min(len(used), chance.choice([1, 4, 40]))):
        spoiled[min(at + chance.randrange(4), len(value) - 1)] = chance.choice(
            [0, 255, chance.randrange(256)])
    return bytes(spoiled)


def cases():
    """The maps, their damage, and the commands that must then work and that must refuse."""
    everything_else = [name for name in WRITABLE if name not in ("lb_policy", "lb_control")]
    for seed in range(25 if THOROUGH else 1):
        yield pytest.param(WRITABLE, all_random, seed, NEED_NO_POLICY,
                           set(COMMANDS) - NEED_NO_POLICY, id=f"all-{seed}")
        yield pytest.param(everything_else, all_random, seed, NEED_NO_PAGES, READ_PAGES,
                           id=f"but-the-policy-{seed}")
        yield pytest.param(WRITABLE[1:], a_few_random, seed, NEED_NO_POLICY, set(),
                           id=f"a-few-{seed}")


def send_a_crowd(tap):
    tap.ingress.send(udp(src=f"198.51.{100 + number % 2}.{number % 40}") for number in range(600))


@pytest.fixture(scope="module")
def sanitized():
    return built("sanitized/lbctl")


def has_worked(process):
    """If not, it must have named the damage and a remedy."""
    printed, complaint = process.communicate(timeout=PATIENCE)
    assert (process.returncode == 0 or process.returncode == 1 and re.search(
        "damaged.*`lbctl [^`]+`", complaint)), f"{process.args}: {process.returncode}\n{complaint}"
    assert not CONTROL_CHARACTER.search(f"{printed}{complaint}"), process.args
    if printed and "--json" in process.args:
        assert json.loads(printed)["schema"] == 1
    return process.returncode == 0


@pytest.mark.parametrize("target", ["eth0", "--zone z"], ids=["interface", "zone"])
@pytest.mark.parametrize("names, spoil, seed, must_work, must_refuse", cases())
def test_root_is_told_of_random_bytes_in_the_maps_and_can_repair_them(
        tap, sanitized, target, names, spoil, seed, must_work, must_refuse):
    clean, chance, is_zone = traces(tap.host), random.Random(seed), target != "eth0"
    lbctl = Lbctl(tap.host, program=sanitized, env=SANITIZERS, errors="replace")
    tap.host.spawn("redis-server --port 0 --unixsocket /run/redis.sock --dir /run")
    attach(tap, f"--owner {OWNER} {target * is_zone}")
    tap.lbctl("apply -", input=RICH_POLICY + MEMBERS_POLICY * is_zone)
    tap.lbctl(["ban", *(f"10.0.{n // 100}.{n % 100 * 2}" for n in range(600))])
    Path("/run/list").write_text("".join(f"10.1.{n // 100}.{n % 100 * 2}\n" for n in range(600)))
    tap.lbctl("set-list bad /run/list")
    tap.lbctl("set-rate total 0/s --from @bad")
    send_a_crowd(tap)
    wait_until(Path("/run/redis.sock").exists)

    running = [lbctl.spawn(command, stdout=subprocess.DEVNULL) for command in DAEMONS]
    for process in running:
        assert any(re.search("listening|joined", line) for line in process.stderr), process.args
    for name in names:
        rewrite(pins() / name, lambda value: spoil(chance, value))
    send_a_crowd(tap)
    running += [lbctl.spawn(command, stdout=subprocess.DEVNULL) for command in DAEMONS]
    worked = {command for command in COMMANDS if has_worked(lbctl.spawn(command.format(target)))}
    assert must_work - worked <= (FOLLOW_MEMBERS if is_zone else set())
    assert not must_refuse & worked
    for process in running:
        process.terminate()
        assert has_worked(process) or process.args[1] == "monitor"

    for remedy in "apply /run/policy", "unban --all", "set-list bad /run/list":
        lbctl(remedy)
    assert lbctl.policy().count("set-rate") == 2 and reported_active(tap.lbctl) == BOTH
    lbctl(f"attach {target} --config /run/policy")
    assert limited(tap) == reported_active(tap.lbctl) == BOTH
    lbctl(f"detach {target}")
    assert traces(tap.host) == clean


def test_loading_an_unchanged_list_repairs_its_pages(tap):
    chance = random.Random(0)
    attach(tap, f"--owner {OWNER}")
    Path("/run/list").write_text("".join(f"10.1.{n // 100}.{n % 100 * 2}\n" for n in range(600)))
    tap.lbctl("set-list bad /run/list")
    entries = tap.lbctl("show").stdout.partition("<<END")[2]
    for name in set(WRITABLE) - {"lb_policy", "lb_control"}:
        rewrite(pins() / name, lambda value: all_random(chance, value))
    assert "damaged" in tap.lbctl("set-list bad /run/list").stderr
    assert tap.lbctl("show").stdout.partition("<<END")[2] == entries != ""


def test_the_other_pins_cannot_be_written(tap):
    attach(tap, f"--owner {OWNER}")
    assert {pin.name for pin in pins().iterdir()} - {"xdp_link", "egress_link"} == {
        *WRITABLE, "lb_about", "lb_device", "lb_barrier"}
    for name in ("lb_about", "lb_device"):
        with pytest.raises(PermissionError):
            rewrite(pins() / name, bytes)


def test_an_owner_who_freezes_the_maps_hides_no_other_interface(net):
    host = net.host()
    spoiled, other = net.tap(host), net.tap(host, "eth1")
    attach(spoiled, f"--owner {OWNER}")
    for name in WRITABLE:
        with acting_as(OWNER), bpf.opened("bpf_obj_get", bytes(pins() / name)) as descriptor:
            bpf.call("bpf_map_freeze", descriptor)
    attach(other)
    assert "eth1: ingress on xdp" in host.lbctl("stats", status=1).stdout
    host.lbctl("detach eth0")
    attach(spoiled)
    assert limited(spoiled) == BOTH


def test_nobody_else_can_open_a_lock_or_a_pin_or_create_a_file(tap):
    attach(tap, f"--owner {OWNER}")
    (lock,), folder = RUN.glob("*.lock"), pins()
    for user, closed in [(STRANGER, [RUN, lock]), (OWNER, [RUN])]:
        with acting_as(user):
            for path in closed:
                with pytest.raises(PermissionError):
                    os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            for parent in (RUN, PINS, folder):
                with pytest.raises(PermissionError):
                    (parent / "planted").mkdir()
    with acting_as(STRANGER):
        for pin in folder.iterdir():
            with pytest.raises(PermissionError):
                bpf.call("bpf_obj_get", bytes(pin))
    assert not lock.is_file(), "its owner could fill /run through it"


def test_an_owner_who_holds_the_lock_stops_neither_a_takeover_nor_detach(tap):
    attach(tap, f"--owner {OWNER}")
    (lock,) = RUN.glob("*.lock")
    with acting_as(OWNER):
        held = os.open(lock, os.O_RDONLY | os.O_NONBLOCK)
        tap.host.cleanup.callback(os.close, held)
        fcntl.flock(held, fcntl.LOCK_EX)
    assert reported_active(tap.lbctl) == BOTH
    tap.lbctl("attach eth0 --owner root", timeout=30)
    tap.lbctl("set-rate flow 5/s", timeout=30)
    tap.lbctl.as_user(OWNER)("stats", status=1)
    tap.lbctl("detach eth0", timeout=30)


def plant(path, kind, target):
    """As a user could where the parent is open to all."""
    if kind == "symlink":
        path.symlink_to(target)
    else:
        path.mkdir()
    os.lchown(path, STRANGER, STRANGER)


@pytest.mark.parametrize("kind", ["symlink", "directory"])
@pytest.mark.parametrize("path", [RUN, PINS, LIBXDP_PINS], ids=str)
def test_a_planted_path_is_not_trusted(tap, tmp_path, path, kind):
    path.parent.mkdir(exist_ok=True)
    plant(path, kind, tmp_path)
    if path == RUN:
        assert "only root can write" in tap.lbctl("attach eth0", status=1).stderr
    else:
        attach(tap, f"--owner {OWNER}")
        assert limited(tap) == BOTH
    assert not list(path.iterdir()) and not path.resolve().is_mount()


def test_a_stored_line_with_an_unknown_option_is_named(tap):
    """A build with a further match field may have written it."""
    tap.attach("set-rate src 5/s --ttl 9", options=f"--owner {OWNER}")
    rewrite(pins() / "lb_policy", lambda value: value.replace(b"--ttl 9", b"--new\x1b9"))
    assert "--new\\x1b9" in tap.lbctl("show", status=1).stderr
    url = tap.lbctl.spawn("metrics --listen 0").stdout.readline().split()[-1]
    assert "--new\\x1b9" in tap.host.run(["curl", "--silent", "--noproxy", "*", url]).stdout
