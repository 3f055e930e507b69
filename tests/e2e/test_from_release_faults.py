"""An upgrade from a release that is killed at each step, or fails at each step."""
import itertools
import signal

import pytest

from harness.faults import each_fault, steps_of, traced
from harness.host import OWNER
from harness.lifecycle import BOTH, new_flow, traces
from harness.old_interface import OldInterface, statements

_ports = itertools.cycle(range(10000, 60000))


def binaries(interface):
    return {f"{version} as {name}": getattr(interface, version).as_user(user)
            for version in ("old", "new") for name, user in (("root", None), ("owner", OWNER))}


def assert_one_policy(interface):
    """Whoever can read the interface sees the same policy, and the others are told what to do."""
    for name, lbctl in binaries(interface).items():
        result = lbctl("show", status=None)
        if result.returncode == 0:
            assert statements(lbctl) == interface.policy, name
        elif name.startswith("new"):
            assert "lbctl attach eth0" in result.stderr, name


def blocked(interface, port):
    return {way for way in BOTH if not interface.through(way, [new_flow(way, dport=port)])}


def try_changes(interface):
    """Each binary tries to block a port of its own both ways. Returns the ports of those that
    said they did. The old one can reach only its own hooks, until the upgrade is completed."""
    accepted = []
    for name, lbctl in binaries(interface).items():
        port = next(_ports)
        result = lbctl("apply -", status=None, input="\n".join([
            *interface.policy, *(f"set-rate total 0/s --dport {port} --{way}" for way in BOTH)]))
        if result.returncode or name.startswith("new"):
            assert blocked(interface, port) == (set() if result.returncode else BOTH), name
        if result.returncode:
            assert "lbctl " in result.stderr, f"{name} names no remedy"
        else:
            accepted.append(port)
            interface.policy, interface.policy_json = statements(lbctl), lbctl.json("show")
    return accepted


def interrupt_at_each_step(tap, release, before, command, fault, changes, **sampling):
    clean = traces(tap.host)
    interface = OldInterface(tap, release, before)
    for step in steps_of(tap, command, fault, **sampling):
        print(*step)
        tap.lbctl("detach eth0")
        assert traces(tap.host) == clean
        interface.attach(before)
        result = traced(tap, command, "-e", step[0])
        print(result.returncode, result.stderr)
        assert result.returncode in (0, 1, -signal.SIGKILL)
        assert result.returncode != 1 or result.stderr.startswith("lbctl: ")
        interface.assert_limits_hold()
        assert_one_policy(interface)
        accepted = try_changes(interface) if changes else []
        interface.assert_limits_hold()
        tap.lbctl(command)
        assert all(blocked(interface, port) == BOTH for port in accepted)
        interface.assert_taken_over()


@pytest.mark.host_only
@each_fault
@pytest.mark.parametrize("changes", [False, True], ids=["left alone", "changed"])
@pytest.mark.parametrize("before, after", [("xdp", "xdp"), ("tc", "tc"), ("tc", "xdp")])
def test_an_interrupted_upgrade_keeps_limiting_and_the_next_attach_completes_it(
        tap, release, before, after, fault, changes):
    interrupt_at_each_step(tap, release, f"--mode {before}", f"attach eth0 --mode {after}", fault,
                           changes, sample=2 if changes else 1)


@pytest.mark.host_only
def test_detach_after_an_interrupted_upgrade_leaves_nothing(tap, release):
    clean, old = traces(tap.host), tap.lbctl.released(release)
    old("attach eth0 --flows 1000")
    for step in steps_of(tap, "attach eth0", "kill"):
        tap.lbctl("detach eth0")
        old("attach eth0 --flows 1000")
        traced(tap, "attach eth0", "-e", step[0])
        tap.lbctl("detach eth0")
        assert traces(tap.host) == clean, step
        old("attach eth0 --flows 1000")
