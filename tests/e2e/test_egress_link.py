"""Egress on a tcx link: where attach makes one, what it outlives, and that it is let go."""
import os
import shutil
from pathlib import Path

import pytest

from harness import bpf
from harness.host import OWNER, STRANGER, wait_until
from harness.lifecycle import (BOTH, BURST, PINS, RUN, SENT, SHARED_BPFFS, attach, attach_command,
                               copies_of, egress_holds, kernel_objects, limited, new_flow,
                               remove_egress_hook, reported_active, tc_programs, traces)

pytestmark = pytest.mark.tcx

OWNED = f"--owner {OWNER}"
LET_USERS_LOAD = ("echo 0 >/run/zero && "
                  "mount --bind /run/zero /proc/sys/kernel/unprivileged_bpf_disabled")


def egress_kind(tap):
    assert len(tc_programs(tap, "egress")) == 1
    return "link" if bpf.tcx_programs(tap, "egress") else "filter"


def attach_after(tap, preparation):
    """The preparation's mounts end with the command."""
    tap.host.run(["unshare", "--mount", "--propagation", "slave", "sh", "-c",
                  f"{preparation} && lbctl {attach_command(tap, OWNED)}"])


def test_xdp_needs_no_qdisc_and_the_owner_sees_the_link_go(tap):
    clean = traces(tap.host)
    attach(tap, OWNED)
    owner = tap.lbctl.as_user(OWNER)
    assert egress_kind(tap) == "link" and traces(tap.host)["qdiscs"] == clean["qdiscs"]
    assert limited(tap) == reported_active(owner) == BOTH
    remove_egress_hook(tap)
    assert limited(tap) == reported_active(owner) == {"ingress"}
    tap.lbctl("detach eth0")
    assert traces(tap.host) == clean


@pytest.mark.host_only
@pytest.mark.parametrize("attach_it", [
    lambda tap: attach(tap, "--mode tc"),
    lambda tap: tap.lbctl.through_netns_exec()(attach_command(tap)),
    lambda tap: attach_after(tap, f"umount {SHARED_BPFFS}"),
    lambda tap: attach_after(tap, f"mount -t bpf bpf {SHARED_BPFFS}"),
    lambda tap: attach_after(tap, LET_USERS_LOAD),
], ids=["tc mode", "ip netns exec", "no bpffs", "a container's bpffs", "users can load programs"])
def test_a_filter_stands_in_and_then_stays_with_its_levels(tap, attach_it):
    attach_it(tap)
    assert egress_kind(tap) == "filter" and not egress_holds()
    received, packet = tap.egress.capture(), new_flow("egress")
    tap.egress.send([packet] * SENT)
    tap.lbctl(f"attach eth0 --mode xdp {OWNED}")
    tap.egress.send([packet] * SENT)
    assert egress_kind(tap) == "filter" and copies_of(packet, received) == BURST
    owner = tap.lbctl.as_user(OWNER)
    assert owner.counts("egress") == (BURST, 2 * SENT - BURST)
    tap.host.run("tc qdisc delete dev eth0 clsact")
    assert limited(tap) == reported_active(owner) == {"ingress"}


@pytest.mark.host_only
def test_a_link_stays_through_any_later_attach(tap):
    attach(tap, OWNED)
    holds = egress_holds()
    for lbctl, options in [(tap.lbctl, "--mode tc"), (tap.lbctl.through_netns_exec(), "")]:
        lbctl(f"attach eth0 {options}")
        assert egress_kind(tap) == "link" and egress_holds() == holds
        assert limited(tap) == reported_active(tap.lbctl.as_user(OWNER)) == BOTH


@pytest.mark.host_only
def test_a_link_gives_way_to_a_filter_once_users_can_load_programs(tap):
    attach(tap, OWNED)
    attach_after(tap, LET_USERS_LOAD)
    assert egress_kind(tap) == "filter"
    assert not egress_holds() and not list(PINS.glob("links/*"))
    assert limited(tap) == reported_active(tap.lbctl.as_user(OWNER)) == BOTH


@pytest.mark.host_only
def test_a_link_outlives_a_container_that_has_the_hosts_bpffs(tap):
    attach_after(tap, "true")
    assert egress_kind(tap) == "link" and limited(tap) == BOTH


@pytest.mark.host_only
def test_attach_removes_a_filter_that_doubles_the_link(tap):
    attach(tap, "--mode tc")
    with bpf.opened("bpf_prog_get_fd_by_id", *tc_programs(tap, "egress")) as program:
        bpf.add_tcx(tap, "egress", program)
    assert len(tc_programs(tap, "egress")) == 2
    tap.lbctl("attach eth0")
    assert egress_kind(tap) == "link" and limited(tap) == BOTH


@pytest.mark.host_only
def test_the_qdisc_goes_with_tc_ingress_and_a_later_one_is_left_alone(tap):
    qdiscs = traces(tap.host)["qdiscs"]
    attach(tap)
    for mode in ("tc", "xdp"):
        tap.lbctl(f"attach eth0 --mode {mode}")
    assert traces(tap.host)["qdiscs"] == qdiscs
    tap.host.run("tc qdisc add dev eth0 clsact")
    tap.lbctl("detach eth0")
    assert "clsact" in tap.host.run("tc qdisc show dev eth0").stdout


@pytest.mark.host_only
def test_an_ingress_qdisc_that_came_later_stands_only_in_the_way_of_tc_mode(tap):
    attach(tap)
    tap.host.run("tc qdisc add dev eth0 ingress")
    tap.lbctl("attach eth0")
    assert "clsact" in tap.lbctl("attach eth0 --mode tc", status=1).stderr
    assert limited(tap) == BOTH and tap.lbctl.stats()["mode"] == "xdp"


@pytest.mark.fq
def test_a_link_delays_once_shaping_is_added(tap):
    attach(tap)
    tap.lbctl("attach eth0 --shape")
    tap.lbctl("set-rate flow 10/s --delay --egress --dport 9000 --name egress")
    received, packet, arrivals = tap.egress.capture(), new_flow("egress"), []
    tap.egress.send([packet] * BURST)
    wait_until(lambda: arrivals.extend(each.time for each in received.arrivals()
                                       if each.frame.endswith(packet)) or len(arrivals) == BURST)
    assert egress_kind(tap) == "link" and 0.7 < arrivals[-1] - arrivals[0] < 1.2


@pytest.mark.host_only
def test_a_link_outlives_either_pin_and_attach_puts_that_back(tap):
    attach(tap)
    (hold,) = egress_holds()
    hold.unlink()
    tap.lbctl("attach eth0")
    tap.host.run(["umount", PINS])
    shutil.rmtree(RUN)
    assert egress_holds() == [hold]
    assert limited(tap) == reported_active(tap.lbctl) == BOTH


@pytest.mark.host_only
def test_attach_replaces_a_link_that_lost_both_pins(tap):
    attach(tap, "--mode xdp-generic")
    assert limited(tap) == BOTH
    for pin in [*egress_holds(), *PINS.glob("links/*")]:
        pin.unlink()
    wait_until(lambda: not tc_programs(tap, "egress"))
    assert limited(tap) == reported_active(tap.lbctl) == {"ingress"}
    tap.lbctl("attach eth0")
    assert tap.lbctl.counts("egress") == (BURST, SENT - BURST) and limited(tap) == BOTH


@pytest.mark.host_only
def test_detach_ends_a_link_that_somebody_keeps_open(tap):
    attach(tap)
    with bpf.opened("bpf_obj_get", bytes(*egress_holds())):
        tap.lbctl("detach eth0")
        assert not limited(tap)


@pytest.mark.host_only
def test_the_next_command_frees_a_link_whose_pin_detach_could_not_see(tap):
    clean = traces(tap.host)
    attach(tap)
    (program,) = tc_programs(tap, "egress")
    tap.lbctl.through_netns_exec()("detach eth0")
    assert not limited(tap)
    tap.lbctl("detach eth0", status=1)
    assert not egress_holds() and traces(tap.host)["qdiscs"] == clean["qdiscs"]
    wait_until(lambda: not bpf.exists("prog", program))


@pytest.mark.host_only
def test_links_at_the_same_index_in_two_namespaces_are_told_apart(net):
    leaving, staying = net.tap(), net.tap()
    for tap in (leaving, staying):
        attach(tap)
    objects = kernel_objects(staying)
    leaving.lbctl("attach eth0")
    leaving.lbctl("detach eth0")
    assert not limited(leaving) and limited(staying) == BOTH
    assert kernel_objects(staying) == objects and len(egress_holds()) == 1


@pytest.mark.host_only
def test_a_planted_name_is_neither_followed_nor_removed(tap):
    attach(tap)
    last = int(egress_holds()[0].name.rpartition("-")[2])
    tap.lbctl("detach eth0")
    # Other tests' links may take some of the next ids.
    planted = {SHARED_BPFFS / f"lbctl-egress-{last + each}" for each in range(1, 1000)}
    for path in planted:
        path.symlink_to("/run/elsewhere")
        os.lchown(path, STRANGER, STRANGER)
    attach(tap)
    assert egress_kind(tap) == "filter" and limited(tap) == BOTH
    tap.lbctl("detach eth0")
    assert set(egress_holds()) == planted and not Path("/run/elsewhere").exists()
