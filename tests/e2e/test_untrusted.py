"""What the owner writes into the maps, and what other users plant, cannot harm root."""
import contextlib
import ctypes
import fcntl
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import bpf
from harness.frames import udp
from harness.host import OWNER, STRANGER, wait_until
from harness.lifecycle import (BOTH, LIBXDP_PINS, PINS, POLICY, RUN, THOROUGH, attach, built,
                               limited, pins, reported_active, traces)

pytestmark = pytest.mark.host_only

WRITABLE = ["lb_control", "lb_policy", "lb_pages", "lb_sets", "lb_records", "lb_spills",
            "lb_shares", "lb_samples", "lb_lanes", "lb_first_pages", "lb_events", "lb_bans",
            "lb_profiles", "lb_proofs", "lb_top", "lb_sources", "lb_sparse",
            "lb_parents", "lb_datagrams", "lb_usage", "lb_labels", "lb_members", "lb_counters",
            "lb_ports_seen"]
PER_CPU_ARRAY = 6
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
            "set-list worse /run/list", "unset-list bad",
            "stats --reset", "attach eth0 --flows 2000"]
DAEMONS = ["monitor", "monitor --write /run/drops.pcap", "sync --redis unix:///run/redis.sock",
           "events", "events --json"]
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
        info = bpf.map_info(descriptor)
        copies = bpf.call("libbpf_num_possible_cpus") if info.type == PER_CPU_ARRAY else 1
        value = ctypes.create_string_buffer((info.value_size + 7) // 8 * 8 * copies)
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
    everything_else = [name for name in WRITABLE if name not in ("lb_policy", "lb_control")]
    for seed in range(25 if THOROUGH else 1):
        yield pytest.param(WRITABLE, all_random, seed, id=f"all-{seed}")
        yield pytest.param(everything_else, all_random, seed, id=f"but-the-policy-{seed}")
        yield pytest.param(WRITABLE[1:], a_few_random, seed, id=f"a-few-{seed}")


def send_a_crowd(tap):
    tap.ingress.send(udp(src=f"198.51.{100 + number % 2}.{number % 40}") for number in range(600))


@pytest.fixture(scope="module")
def sanitized():
    return built("sanitized/lbctl")


@pytest.mark.parametrize("names, spoil, seed", cases())
def test_random_bytes_in_the_maps_never_crash_root(tap, sanitized, names, spoil, seed):
    clean, chance = traces(tap.host), random.Random(seed)
    tap.host.spawn("redis-server --port 0 --unixsocket /run/redis.sock --dir /run")
    attach(tap, f"--owner {OWNER}")
    tap.lbctl("apply -", input=RICH_POLICY)
    tap.lbctl(["ban", *(f"10.0.{n // 100}.{n % 100 * 2}" for n in range(600))])
    Path("/run/list").write_text("".join(f"10.1.{n // 100}.{n % 100 * 2}\n" for n in range(600)))
    tap.lbctl("set-list bad /run/list")
    tap.lbctl("set-rate total 0/s --from @bad")
    send_a_crowd(tap)
    wait_until(Path("/run/redis.sock").exists)

    def start(command):
        return tap.host.spawn([sanitized, *command.split()], env=SANITIZERS,
                              stdout=subprocess.DEVNULL, errors="replace")

    def finish(process, *also):
        complaint = process.communicate(timeout=60)[1]
        assert process.returncode in (0, 1, 2, *also), f"{process.args}\n{complaint}"

    running = [start(command) for command in DAEMONS]
    time.sleep(0.5)
    for name in names:
        rewrite(pins() / name, lambda value: spoil(chance, value))
    send_a_crowd(tap)
    running += [start(command) for command in DAEMONS]
    for command in COMMANDS:
        finish(start(command))
    for process in running:
        process.terminate()
        finish(process, -signal.SIGTERM)
    tap.host.run([sanitized, "attach", "eth0", "--config", "/run/policy"], env=SANITIZERS)
    assert reported_active(tap.lbctl) == BOTH
    tap.host.run([sanitized, "detach", "eth0"], env=SANITIZERS)
    assert traces(tap.host) == clean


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
