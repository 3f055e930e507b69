"""What the owner of a zone or of an interface can do, and what root never takes from them."""
import fcntl
import os
import random
import struct
from pathlib import Path

import pytest

from harness import lifecycle, zones
from harness.host import OWNER, STRANGER, wait_until
from harness.zones import SLOW, passed, policy_file, taps, zone_of

pytestmark = pytest.mark.host_only


def test_the_owner_manages_a_zone_and_cannot_add_to_it(net):
    a, _ = zone_of(net, "a", "b", options=f"--owner {OWNER}")
    owner = a.lbctl.as_user(OWNER)
    owner(f"set-rate dev {SLOW} 5 --dev b")
    owner(f"set-rate dev {SLOW} 7 --for a")
    assert passed(a) == [7]
    assert owner.counts() == (7, 23)
    for command in ("stats", "stats --dev z", "stats --dev a"):
        refusal = a.lbctl.as_user(STRANGER)(command, status=1).stderr
        assert "permission denied" in refusal and "`lbctl attach --zone ZONE --owner" in refusal
    for command in ("attach lo --zone z", "detach a", "detach --zone z", "detach --gone"):
        assert "needs root" in owner(command, status=1).stderr
    (roll,) = lifecycle.PINS.glob("*/lb_roll")
    assert (roll.stat().st_uid, roll.stat().st_mode & 0o022) == (0, 0)


def test_whatever_the_owner_writes_among_the_members_root_touches_no_other_interface(net):
    a, other = taps(net, "a", "other")
    before = lifecycle.traces(a.host)
    a.lbctl(f"attach a --zone z --flows 1000 --owner {OWNER}")
    a.lbctl(f"set-rate dev {SLOW} 5")
    index, chance = a.host.json("ip -json link show dev other")[0]["ifindex"], random.Random(1)
    for command in ("stats", "flows", "show", "attach --zone z", "attach a", "detach --gone",
                    "detach --zone z"):
        for slot in range(50):
            junk = bytearray(chance.randbytes(32))
            if slot == 0:
                junk[zones.INDEX_AT:zones.INDEX_AT + 4] = struct.pack("I", index)
            zones.write_slot(slot, bytes(junk))
        assert "\x1b" not in a.lbctl(command).stdout
        assert passed(other) == [30]
    assert lifecycle.traces(a.host) == before


def test_upgrade_takes_no_mode_from_what_the_owner_wrote(net):
    (a,) = zone_of(net, "a", options=f"--owner {OWNER} --mode tc")
    for mode in range(4):
        ((slot, value),) = zones.slots().items()
        zones.write_slot(slot, value[:zones.WANTED_MODE_AT - 1] + bytes([mode, mode]))
        a.lbctl("upgrade")
        assert "xdp" not in a.host.ip("link show dev a") and a.lbctl.stats()["mode"] == "tc"


@pytest.mark.parametrize("meanwhile", [None, "detach eth0 --keep"])
def test_the_heir_of_a_deleted_interface_gets_its_policy_and_not_its_owner(net, meanwhile):
    old = net.tap().attach(f"set-rate src {SLOW} 5", options=f"--flows 1000 --owner {OWNER}")
    old.host.ip("link delete eth0")
    if meanwhile:
        old.lbctl(meanwhile)
    new, owner = net.tap(old.host), old.lbctl.as_user(OWNER)
    assert "Only root can manage it" in new.lbctl("attach eth0").stdout
    assert passed(new) == [5]
    assert "permission denied" in owner("top --time 100ms", status=1).stderr
    new.lbctl(f"attach eth0 --owner {OWNER}")
    owner("stats")


@pytest.mark.parametrize("command", ["detach a", "detach --gone", "attach b --zone z",
                                     "attach --zone z --config /run/policy.conf"])
def test_whoever_waits_for_the_owners_lock_holds_up_no_other_attach(net, command):
    a, _, _, _ = taps(net, "a", "b", "gone", "other")
    a.lbctl(f"attach a gone --zone z --flows 1000 --owner {OWNER}")
    a.lbctl(f"set-rate dev {SLOW} 5")
    a.lbctl(f"set-rate dev {SLOW} 6 --for a,gone --each")
    policy_file("set-rate dev 5/s")
    a.host.ip("link delete gone")
    (path,) = lifecycle.RUN.glob("*.lock")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        waiting = a.lbctl.spawn(command)
        wait_until(lambda: "nanosleep" in Path(f"/proc/{waiting.pid}/wchan").read_text())
        a.lbctl("attach other --flows 1000", timeout=20)
        assert waiting.poll() is None
    assert waiting.wait() == 0, waiting.stderr.read()
