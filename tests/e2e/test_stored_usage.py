"""Readings of usage beside a state on disk: no byte is billed twice, and none is out of reach."""
import ctypes
import os
import select
from pathlib import Path

import pytest

from harness import sandbox
from harness.billing import A, PLANS, Biller, packets
from harness.frames import udp
from harness.host import OWNER, PATIENCE, STRANGER
from harness.lifecycle import RUN
from harness.sandbox import POLICIES, STATE
from harness.units import SMALL, cut_power, start, stop

pytestmark = pytest.mark.host_only

REQUESTS, IN_CLOSE_WRITE = Path("/run/lbctl-save"), 8
RESET = "usage --reset --json"


def send(tap, count):
    tap.ingress.send([udp(A)] * count)


@pytest.fixture
def billed(tap):
    (POLICIES / "eth0.conf").write_text(PLANS)
    start(tap, f"--owner {OWNER}")
    send(tap, 10)
    tap.lbctl("save --refresh")
    send(tap, 5)
    return tap


def bill_after_a_power_cut(tap, first):
    biller = Biller()
    biller.take(first)
    cut_power(tap)
    start(tap)
    send(tap, 2)
    for _ in range(2):
        biller.take(tap.lbctl(RESET).stdout)
    return biller.packets["a"]


def test_roots_reading_outlasts_a_power_cut(billed):
    assert bill_after_a_power_cut(billed, billed.lbctl(RESET).stdout) == 17


def test_an_owners_reading_is_printed_once_the_unit_has_stored_it(net, billed):
    """The test listens as lbctl-save.path does. test_reboot.py has systemd itself."""
    REQUESTS.mkdir(0o711)
    billed.lbctl("save --refresh")
    (fifo,) = REQUESTS.iterdir()
    billed.host.run(["test", "-w", fifo], user=STRANGER, status=1)
    watcher = ctypes.CDLL(None).inotify_init1(os.O_CLOEXEC)
    net.callback(os.close, watcher)
    sandbox.libc("inotify_add_watch", watcher, bytes(REQUESTS), IN_CLOSE_WRITE)

    reset = billed.lbctl.as_user(OWNER).spawn(RESET)
    assert select.select([watcher, reset.stdout], [], [], PATIENCE)[0] == [watcher]
    billed.lbctl("save --refresh")
    assert bill_after_a_power_cut(billed, reset.communicate()[0]) == 17
    assert reset.returncode == 0


def test_a_reading_that_cannot_be_stored_is_not_printed_and_not_lost(billed):
    owner = billed.lbctl.as_user(OWNER)
    assert "no unit keeps" in owner(RESET, status=1).stderr
    REQUESTS.mkdir(0o711)
    (folder,) = STATE.glob("*/eth0")
    folder.chmod(0o777)
    for lbctl in (owner.under("faketime", "-f", "+0 x1000"), billed.lbctl):
        result = lbctl(RESET, status=1)
        assert "not on disk" in result.stderr and result.stdout == ""
    folder.chmod(0o700)
    assert packets(billed.lbctl.json("usage --reset"))["a"] == 15


@pytest.mark.parametrize("options, says", [("", "usage --reset --dev eth0"), ("--keep", "kept in")])
def test_root_reads_what_a_detach_left_and_the_next_attach_goes_on(billed, options, says):
    assert says in billed.lbctl(f"detach eth0 {options}").stdout
    assert packets(billed.lbctl.json("usage")) == {"a": 15, "b": 0}
    assert packets(billed.lbctl.json("usage a --dev eth0")) == {"a": 15}
    with open("/dev/full", "w") as full:
        billed.lbctl(RESET, stdout=full, status=1)
    biller = Biller()
    biller.take(billed.lbctl(RESET).stdout)
    assert "not attached" in billed.lbctl(RESET, status=1).stderr and not RUN.exists()
    assert start(billed) == ""
    send(billed, 2)
    biller.take(billed.lbctl(RESET).stdout)
    assert biller.packets["a"] == 17 and [*biller.readings] == [1, 2]
    assert "kept" not in billed.lbctl("detach eth0").stdout


def test_what_is_left_is_listed_beside_what_is_attached_and_only_once(net, billed):
    net.tap(billed.host, "eth1").attach(options=SMALL)

    def readings():
        return sorted(each["interface"] for each in billed.lbctl.json("usage")["readings"])

    assert readings() == ["eth0", "eth1"]
    stop(billed)
    billed.host.ip("link delete eth0")
    assert readings() == ["eth0", "eth1"]
    assert packets(billed.lbctl.json("usage --reset --dev eth0"))["a"] == 15
    assert readings() == ["eth1"]


@pytest.mark.parametrize("command", ["stats", "save --refresh", "detach wan0"])
def test_the_usage_of_a_renamed_interface_is_not_also_under_its_old_name(billed, command):
    billed.host.ip("link set eth0 down", "link set eth0 name wan0")
    billed.lbctl(command)
    usage = billed.lbctl.json("usage")
    assert [each["interface"] for each in usage["readings"]] == ["wan0"]
    assert packets(usage)["a"] == 15


def test_a_rename_to_a_name_that_left_usage_loses_none_and_bills_none_twice(net, billed):
    other = net.tap(billed.host, "wan0")
    other.lbctl("attach wan0 --config /etc/lbctl/eth0.conf " + SMALL)
    send(other, 3)
    other.lbctl("detach wan0")
    billed.host.ip("link delete wan0", "link set eth0 down", "link set eth0 name wan0")
    assert "wan0.displaced-" in billed.lbctl("save --refresh").stderr
    assert [*STATE.glob("*/wan0.displaced-*/state/usage")]
    assert packets(billed.lbctl.json("usage"))["a"] == 15
    billed.lbctl("usage --dev eth0", status=2)


def test_a_new_interface_does_not_get_the_state_of_one_that_gave_up_the_name(net, billed):
    billed.host.ip("link set eth0 down", "link set eth0 name wan0")
    net.tap(billed.host).lbctl("attach eth0 " + SMALL)
    assert billed.lbctl.json("usage --dev eth0")["customers"] == []


def test_only_a_start_takes_an_owner_from_the_disk(billed):
    stop(billed)
    billed.lbctl("attach eth0")
    assert "permission denied" in billed.lbctl.as_user(OWNER)("stats", status=1).stderr
