"""Interfaces that are renamed, made again or moved, and hooks and pins that others remove."""
import shutil
from pathlib import Path

import pytest

from harness import bpf
from harness.frames import udp
from harness.host import OWNER, wait_until
from harness.lifecycle import (BOTH, BURST, PINS, RUN, SENT, attach, hooks_that_move,
                               kernel_objects, limited, pins, remove_egress_hook, reported_active,
                               traces)

OWNED = f"--owner {OWNER}"


def both_users(link):
    return link.lbctl, link.lbctl.as_user(OWNER)


@pytest.mark.host_only
@pytest.mark.parametrize("dev", ["eth0.100", "br-lan", "a" * 15, 'é"$(x)\\'])
def test_any_name_will_do(net, dev):
    tap = net.tap()
    assert not limited(tap)
    for change in (["down"], ["name", dev]):
        tap.host.run(["ip", "link", "set", "eth0", *change])
    tap.host.run(["ip", "link", "set", dev, "up"])
    tap.lbctl(["attach", dev, "--owner", OWNER])
    owner = tap.lbctl.as_user(OWNER)
    owner(["set-rate", "flow", "1/hour", "--dev", dev])
    assert owner.stats()["name"] == dev
    assert limited(tap) == {"ingress"}
    tap.lbctl(["detach", dev])


@pytest.mark.host_only
def test_an_alternative_name_will_do(tap):
    name = "enp0s31f6npf0vf12"
    tap.host.ip(f"link property add dev eth0 altname {name}")
    tap.lbctl(f"attach {name}")
    assert tap.lbctl.stats(name)["name"] == "eth0"
    assert "no interface" in tap.lbctl(f"detach {name * 100}", status=2).stderr
    tap.lbctl(f"detach {name}")


@pytest.mark.host_only
def test_a_renamed_interface_stays_limited_under_its_new_name(tap, mode):
    attach(tap, f"--mode {mode} {OWNED}")
    assert limited(tap) == BOTH
    tap.host.ip("link set eth0 down", "link set eth0 name wan0", "link set wan0 up")
    for lbctl in both_users(tap):
        assert lbctl.stats()["name"] == "wan0" and reported_active(lbctl) == BOTH
        assert lbctl.counts("ingress") == (BURST, SENT - BURST)
    assert "no interface" in tap.lbctl("detach eth0", status=2).stderr
    tap.lbctl("detach wan0")
    assert not RUN.exists()


@pytest.mark.host_only
def test_an_interface_that_is_made_again_gets_its_policy_back_from_attach(net):
    old = net.tap()
    attach(old, OWNED)
    objects = kernel_objects(old)
    old.host.ip("link delete eth0")
    new = net.tap(old.host)
    assert not limited(new)
    for lbctl in both_users(new):
        assert not reported_active(lbctl)
        assert "deleted or moved" in lbctl("stats").stdout
        assert "attach eth0" in lbctl("set-rate flow 5/s", status=1).stderr
    assert "former eth0" in new.lbctl(f"attach eth0 {OWNED}").stdout
    assert limited(new) == reported_active(new.lbctl.as_user(OWNER)) == BOTH
    wait_until(lambda: not any(bpf.exists(*each) for each in objects))


@pytest.mark.host_only
def test_an_interface_that_is_made_again_keeps_the_lists_that_its_file_does_not_load(net):
    old = net.tap()
    old.attach(options="--flows 1000")
    old.lbctl("set-list kept -", input="198.18.0.1\n")
    old.lbctl("set-list renewed -", input="198.18.0.2\n")
    old.host.ip("link delete eth0")
    new = net.tap(old.host)
    Path("/run/list").write_text("198.18.0.3\n")
    new.lbctl("attach eth0 --config -", input="set-list renewed /run/list\n" + "".join(
        f"set-rate total 0/s --from @{name} --name {name}\n" for name in ("kept", "renewed")))
    assert [new.ingress.passed([udp(src=f"198.18.0.{n}")]) for n in (1, 2, 3)] == [0, 1, 0]


@pytest.mark.host_only
def test_a_new_interface_at_the_old_index_is_not_taken_for_the_old_one(net):
    host = net.host()
    host.ip("link add eth0 index 77 type veth peer name far0")
    host.lbctl(f"attach eth0 {OWNED}")
    host.lbctl("set-rate flow 5/s")
    host.ip("link delete eth0", "link add eth1 index 77 type veth peer name far0")
    assert not reported_active(host.lbctl) and not reported_active(host.lbctl.as_user(OWNER))
    host.lbctl("attach eth1")
    assert host.lbctl.stats()["limits"] == []
    host.lbctl.as_user(OWNER)("stats", status=1)


@pytest.mark.host_only
def test_detach_forgets_a_deleted_interface(tap):
    attach(tap)
    tap.host.ip("link delete eth0")
    tap.lbctl("detach eth0")
    assert not RUN.exists()


def test_the_next_attach_frees_what_a_deleted_namespace_left(net, tap):
    tap.host.ip("netns add brief", "link add eth1 netns brief type veth peer name far0")
    tap.lbctl("attach eth1 --netns brief --flows 1000")
    with bpf.opened("bpf_obj_get", bytes(pins() / "lb_sets")) as descriptor:
        table = bpf.map_info(descriptor).id
    tap.host.ip("netns delete brief")
    wait_until(lambda: "far0" not in tap.host.ip("link"))
    attach(tap)
    assert len(list(PINS.glob("*-*"))) == 1
    wait_until(lambda: not bpf.exists("map", table))


def test_a_moved_interface_keeps_xdp_and_attach_brings_back_the_rest(net):
    tap, there = net.tap(), net.host()
    attach(tap, OWNED)
    assert limited(tap) == BOTH
    tap.host.ip(f"link set eth0 netns {there.name}")
    assert not reported_active(tap.lbctl) and not reported_active(tap.lbctl.as_user(OWNER))
    assert reported_active(there.lbctl) == hooks_that_move()
    there.lbctl("attach eth0")
    assert reported_active(there.lbctl.as_user(OWNER)) == BOTH
    assert there.lbctl.counts("ingress") == (BURST, SENT - BURST)
    tap.lbctl("stats", status=1)
    there.lbctl("detach eth0")
    assert not traces(there)["files"]


@pytest.mark.host_only
def test_an_interface_that_left_and_came_back_is_listed_once(net):
    tap, there = net.tap(), net.host()
    attach(tap, OWNED)
    tap.host.ip(f"link set eth0 netns {there.name}")
    there.ip(f"link set eth0 netns {tap.host.name}")
    assert reported_active(tap.lbctl) == hooks_that_move()
    tap.lbctl("attach eth0")
    assert reported_active(tap.lbctl.as_user(OWNER)) == BOTH


@pytest.mark.host_only
@pytest.mark.parametrize("mode, commands, left", [
    ("xdp", ["ip link set eth0 xdp off"], {"egress"}),
    ("xdp-generic", ["ip link set eth0 xdpgeneric off"], {"egress"}),
    ("xdp", [remove_egress_hook], {"ingress"}),
    ("xdp", ["ip link set eth0 xdp off", remove_egress_hook], set()),
    ("tc", ["tc filter delete dev eth0 ingress"], {"egress"}),
    ("tc", ["tc filter delete dev eth0 egress"], {"ingress"}),
    ("tc", ["tc qdisc delete dev eth0 clsact"], set()),
])
def test_a_removed_hook_is_reported_and_attach_repairs_it(tap, mode, commands, left):
    clean = traces(tap.host)
    attach(tap, f"--mode {mode} {OWNED}")
    assert limited(tap) == BOTH
    for command in commands:
        command(tap) if callable(command) else tap.host.run(command)
    assert limited(tap) == left
    for lbctl in both_users(tap):
        assert reported_active(lbctl) == left
        assert "lbctl attach eth0" in lbctl("stats").stdout
    counts = tap.lbctl.counts("ingress")
    tap.lbctl("attach eth0")
    assert (tap.lbctl.stats()["mode"], tap.lbctl.counts("ingress")) == (mode, counts)
    assert limited(tap) == reported_active(tap.lbctl.as_user(OWNER)) == BOTH
    tap.lbctl("detach eth0")
    assert traces(tap.host) == clean


@pytest.mark.host_only
@pytest.mark.parametrize("remove", [
    lambda host: (pins() / "lb_policy").unlink(),
    lambda host: (pins() / "lb_about").unlink(),
    lambda host: shutil.rmtree(pins()),
    lambda host: host.run(["umount", PINS]),
    lambda host: next(RUN.glob("*.lock")).unlink(),
    lambda host: (host.run(["umount", PINS]), shutil.rmtree(RUN)),
], ids=["a map", "the record", "all pins", "the bpffs", "the lock", "everything"])
def test_removed_pins_stop_only_the_owner_and_attach_repairs_them(tap, remove):
    attach(tap, OWNED)
    owner = tap.lbctl.as_user(OWNER)
    remove(tap.host)
    assert limited(tap) == reported_active(tap.lbctl) == BOTH
    refusal = owner("set-rate total 5/s --dport 53", status=1).stderr
    assert "lbctl attach" in refusal and ("not attached" not in refusal or "only root" in refusal)
    tap.lbctl("attach eth0")
    owner("set-rate total 5/s --dport 53")
    assert owner.counts("ingress") == (BURST, SENT - BURST)


@pytest.mark.host_only
def test_a_command_that_cannot_see_the_bpffs_leaves_it_mounted(net):
    host = net.host()
    first, _ = net.tap(host), net.tap(host, "eth1")
    attach(first, OWNED)
    host.run(["unshare", "--mount", "sh", "-c", f"umount {PINS} && ! lbctl detach eth1"])
    assert reported_active(first.lbctl.as_user(OWNER)) == BOTH
