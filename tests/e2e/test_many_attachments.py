"""More attachments than could be open at once, and sync among other writers."""
import fcntl
import os
from pathlib import Path

import pytest

from harness.fleet import REDIS_SOCKET, Redis
from harness.host import OWNER, let_pass, wait_until
from harness.many import attach_many, leases

pytestmark = pytest.mark.host_only

FEW_FILES = ("prlimit", "--nofile=64:64")
SYNC = f"sync --redis unix://{REDIS_SOCKET}"


def test_every_report_and_sync_work_with_few_open_files(net):
    host = net.host()
    names = attach_many(host, 12, "--flows 100")
    Redis(net).start()
    for lbctl in host.lbctl.under(*FEW_FILES), host.lbctl.under(*FEW_FILES).as_user(OWNER):
        assert list(leases(lbctl)) == names
        assert lbctl("metrics --customers").stdout.count("table_active_flows{") == len(names)
        for report in "flows", "bans", "usage":
            assert lbctl(report).stderr == ""
        assert "pick one with --dev" in lbctl("show", status=2).stderr

        events, monitor = lbctl.spawn("events --count 1"), lbctl.spawn("monitor")
        assert "listening" in events.stderr.readline() and "listening" in monitor.stderr.readline()
        let_pass(1.2, "both look for the interfaces again")
        lbctl(f"ban 198.51.100.1 --dev {names[-1]}")
        assert names[-1] in events.communicate(timeout=5)[0]
        lbctl(f"unban --all --dev {names[-1]}")

        sync = lbctl.spawn(SYNC)
        for _ in names:
            assert "joined" in sync.stderr.readline()
        wait_until(lambda: set(leases(lbctl).values()) == {"held"})
        wait_until(lambda: len(os.listdir(f"/proc/{sync.pid}/fd")) < 8)
        for process in sync, monitor:
            process.terminate()
            assert process.wait() == 0


def test_a_locked_interface_holds_up_no_other_lease_and_no_signal(net):
    host = net.host()
    attach_many(host, 3, "--flows 100")
    Redis(net).start()
    log = Path("/run/sync.log")
    with log.open("w") as stderr:
        sync = host.lbctl.spawn(SYNC, stderr=stderr)
    wait_until(lambda: set(leases(host.lbctl).values()) == {"held"})

    (path,) = Path("/run/lbctl").glob(f"*-{host.json('ip -j link show v1')[0]['ifindex']}.lock")
    lock = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    host.cleanup.callback(os.close, lock)
    fcntl.flock(lock, fcntl.LOCK_EX)
    wait_until(lambda: leases(host.lbctl)["v1"] == "lapsed")
    let_pass(0.5, "any other lease that was held up would lapse too")
    assert leases(host.lbctl) == {"v0": "held", "v1": "lapsed", "v2": "held"}
    assert log.read_text().count("v1: total: pool web: another command keeps the policy") == 1

    fcntl.flock(lock, fcntl.LOCK_UN)
    wait_until(lambda: "installed again" in log.read_text())
    assert leases(host.lbctl)["v1"] == "held"

    fcntl.flock(lock, fcntl.LOCK_EX)
    let_pass(1.2, "sync comes up against the lock again")
    sync.terminate()
    assert sync.wait(timeout=2) == 0


def test_an_interface_that_cannot_be_opened_holds_up_no_other_lease(net):
    host = net.host()
    attach_many(host, 1, "--flows 100")
    Redis(net).start()
    sync = host.lbctl.spawn(SYNC)
    assert "joined" in sync.stderr.readline()
    host.lbctl.released()("attach pv0 --mode tc --flows 100")
    assert "pv0 was attached by another version of lbctl" in sync.stderr.readline()
    let_pass(3.2, "a lease that is not renewed would lapse")
    assert host.lbctl.limit("total", "v0")["pool"]["lease"] == "held"
