"""Other XDP, tc and tcx programs on the same interface, attached before lbctl or after it."""
import os
import shutil
from pathlib import Path

import pytest

from harness import bpf, faults
from harness.frames import udp
from harness.host import OWNER
from harness.lifecycle import (BOTH, LIBXDP_PINS, RUN, attach, attach_command, hooks_that_move,
                               limited, passed_of_a_new_flow, reported_active, traces)
from harness.sandbox import INSTALLED

DOOMED_SIZE, DOOMED_PORT = 333, 7777
NEWER_LIBXDP = Path(os.environ.get("LBCTL_NEWER_LIBXDP", "/nowhere"))

either_order = pytest.mark.parametrize("first", ["neighbour", "lbctl"])


def add_tc(tap, otherwise=bpf.CONTINUE, options=""):
    with bpf.classifier(DOOMED_SIZE, otherwise) as program:
        bpf.call("bpf_obj_pin", program, b"/sys/fs/bpf/neighbour")
    tap.host.run("tc qdisc replace dev eth0 clsact")
    for way in BOTH:
        tap.host.run(f"tc filter add dev eth0 {way} {options} bpf da pinned /sys/fs/bpf/neighbour")


def add_tcx(tap, otherwise=bpf.CONTINUE, first=False):
    with bpf.classifier(DOOMED_SIZE, otherwise) as program:
        for way in BOTH:
            bpf.add_tcx(tap, way, program, first)


def classifier_runs(tap):
    return not any(passed_of_a_new_flow(tap, way, size=DOOMED_SIZE) for way in BOTH)


def add_xdp_filter(tap, mode="native"):
    tap.host.run(f"xdp-filter load eth0 --features udp --mode {mode}")
    tap.host.run(f"xdp-filter port {DOOMED_PORT}")


def xdp_filter_runs(tap):
    return tap.ingress.passed([udp(dport=DOOMED_PORT)]) == 0


def meet(tap, first, add_neighbour, options):
    if first == "neighbour":
        add_neighbour(tap)
    attach(tap, options)
    if first == "lbctl":
        add_neighbour(tap)


@either_order
@pytest.mark.parametrize("add", [add_tc, pytest.param(add_tcx, marks=pytest.mark.tcx)])
@pytest.mark.parametrize("mode", ["tc", pytest.param("xdp", marks=pytest.mark.host_only)])
def test_a_classifier_runs_beside_lbctl_and_outlives_it(tap, mode, add, first):
    meet(tap, first, add, f"--mode {mode}")
    assert limited(tap) == BOTH and classifier_runs(tap)
    tap.lbctl("attach eth0")
    assert limited(tap) == BOTH and classifier_runs(tap)
    tap.lbctl("detach eth0")
    assert not limited(tap) and classifier_runs(tap)


@pytest.mark.host_only
@pytest.mark.parametrize("options", ["", "prio 1"])
def test_lbctl_goes_ahead_of_a_filter_that_ends_the_chain(tap, options):
    add_tc(tap, bpf.ACCEPT, options)
    attach(tap, "--mode tc")
    assert limited(tap) == BOTH and classifier_runs(tap)
    assert not tap.lbctl.stats()["warnings"]


@pytest.mark.host_only
def test_stats_warns_of_a_filter_that_was_put_ahead(tap):
    attach(tap, "--mode tc")
    add_tc(tap, bpf.ACCEPT, "prio 1")
    assert not limited(tap)
    assert "runs first on ingress" in tap.lbctl("stats").stdout
    assert {limit["state"] for limit in tap.lbctl.stats()["limits"]} == {"unverified"}


@pytest.mark.tcx
@pytest.mark.parametrize("options", ["--mode tc", "--mode tc --zone z",
                                     pytest.param("--mode xdp", marks=pytest.mark.host_only)])
def test_lbctl_goes_ahead_of_a_tcx_program_that_ends_the_chain(tap, options):
    add_tcx(tap, bpf.ACCEPT)
    clean = traces(tap.host)
    for _ in range(2):
        assert not attach(tap, f"{options} --owner {OWNER}").stderr
        assert limited(tap) == BOTH and classifier_runs(tap)
        for lbctl in (tap.lbctl, tap.lbctl.as_user(OWNER)):
            lbctl("stats --check")
    tap.lbctl("detach --all")
    assert not limited(tap) and traces(tap.host) == clean


@pytest.mark.tcx
@pytest.mark.host_only
@pytest.mark.parametrize("zone", ["", "--zone z"])
def test_attach_gets_ahead_again_and_charges_each_packet_once(tap, zone):
    attach(tap, f"--mode tc {zone}")
    for otherwise in (bpf.CONTINUE, bpf.ACCEPT):
        add_tcx(tap, otherwise, first=True)
        assert "runs first" in tap.lbctl("stats --check", status=1).stderr
        tap.lbctl("attach eth0")
        assert limited(tap) == BOTH and classifier_runs(tap)
        tap.lbctl("stats --check")


@pytest.mark.tcx
@pytest.mark.host_only
def test_a_move_to_the_front_that_is_killed_can_be_finished(tap):
    add_tcx(tap)
    attach(tap, "--mode tc")
    add_tcx(tap, first=True)
    for injection, step in faults.steps_of(tap, "attach eth0", "kill", about="_LINK_", sample=2):
        add_tcx(tap, first=True)
        faults.traced(tap, "attach eth0", "-e", injection)
        tap.lbctl("attach eth0")
        assert limited(tap) == BOTH, step


@pytest.mark.tcx
@pytest.mark.host_only
def test_attach_warns_where_it_cannot_get_ahead(tap):
    add_tcx(tap, bpf.ACCEPT)
    assert "runs first" in tap.lbctl.through_netns_exec()(attach_command(tap, "--mode tc")).stderr


@pytest.mark.tcx
@pytest.mark.fq
def test_stats_tells_that_a_tcx_program_can_keep_packets_from_the_ifb(tap):
    add_tcx(tap, bpf.ACCEPT)
    attach(tap, "--shape")
    assert limited(tap) == BOTH and not tap.lbctl.stats()["warnings"]
    tap.lbctl("set-rate src 5/s --delay")
    assert "way to the ifb" in tap.lbctl("stats --check", status=1).stderr


@pytest.mark.host_only
@pytest.mark.parametrize("folder", ["/run/calico", "/var/lib/calico"])
def test_auto_takes_tc_on_a_host_with_calico(tap, folder):
    """The folder stands in for Calico, whose Felix removes other XDP programs."""
    said = tap.host.run(["unshare", "--mount", "--propagation", "slave", "sh", "-ec",
                         f"mount -t tmpfs none /var/lib; mkdir {folder}; "
                         f"lbctl {attach_command(tap)}"])
    assert "ingress on tc" in said.stdout and "Calico" in said.stdout
    tap.host.ip("link set eth0 xdp off")
    assert limited(tap) == BOTH


@pytest.mark.tcx
@pytest.mark.host_only
@pytest.mark.parametrize("mode, left", [("xdp", {"ingress"}), ("tc", set())])
def test_stats_warns_of_a_tcx_program_that_was_put_ahead(tap, mode, left):
    attach(tap, f"--mode {mode}")
    add_tcx(tap, bpf.ACCEPT, first=True)
    assert limited(tap) == reported_active(tap.lbctl) == left
    assert "runs first on egress" in tap.lbctl("stats").stdout


@pytest.mark.host_only
def test_a_clsact_that_was_there_stays(tap):
    tap.host.run("tc qdisc add dev eth0 clsact")
    clean = traces(tap.host)
    attach(tap)
    tap.lbctl("detach eth0")
    assert traces(tap.host) == clean


@pytest.mark.host_only
def test_an_ingress_qdisc_is_refused(tap):
    tap.host.run("tc qdisc add dev eth0 ingress")
    clean = traces(tap.host)
    assert "clsact" in tap.lbctl("attach eth0", status=1).stderr
    assert traces(tap.host) == clean


@pytest.mark.host_only
def test_an_xdp_program_that_does_not_share_is_left_alone(tap):
    tap.host.run("xdp-filter load eth0 --features udp", env={"LIBXDP_SKIP_DISPATCHER": "1"})
    tap.host.run(f"xdp-filter port {DOOMED_PORT}")
    clean = traces(tap.host)
    assert "--mode tc" in tap.lbctl("attach eth0 --mode xdp", status=1).stderr
    assert traces(tap.host) == clean
    assert "another XDP program" in attach(tap).stdout
    assert limited(tap) == BOTH and xdp_filter_runs(tap)
    tap.lbctl("detach eth0")
    assert traces(tap.host) == clean


@pytest.mark.dispatcher
@either_order
def test_xdp_filter_shares_the_dispatcher(tap, first):
    meet(tap, first, add_xdp_filter, f"--owner {OWNER}")
    assert tap.lbctl.stats()["mode"] == "xdp"
    assert limited(tap) == BOTH and xdp_filter_runs(tap)
    tap.lbctl("attach eth0")
    assert limited(tap) == BOTH and xdp_filter_runs(tap)
    assert reported_active(tap.lbctl.as_user(OWNER)) == BOTH
    assert "--netns" in tap.lbctl.through_netns_exec()("detach eth0", status=1).stderr
    tap.lbctl("detach eth0")
    assert not limited(tap) and xdp_filter_runs(tap)
    tap.host.run("xdp-filter unload eth0")
    assert not list(LIBXDP_PINS.iterdir())


@pytest.mark.dispatcher
def test_a_neighbour_leaves_or_unloads_everything(tap):
    meet(tap, "neighbour", add_xdp_filter, f"--owner {OWNER}")
    tap.host.run("xdp-filter unload eth0")
    assert limited(tap) == reported_active(tap.lbctl) == BOTH
    assert tap.lbctl.as_user(OWNER).limit("ingress")["state"] == "unverified"
    tap.host.run("xdp-loader unload eth0 --all")
    assert limited(tap) == reported_active(tap.lbctl) == {"egress"}


@pytest.mark.dispatcher
def test_the_limiter_outlives_the_pins_of_libxdp(tap):
    clean = traces(tap.host)
    attach(tap)
    shutil.rmtree(LIBXDP_PINS)
    assert limited(tap) == reported_active(tap.lbctl) == BOTH
    tap.lbctl(attach_command(tap))
    assert limited(tap) == BOTH
    tap.lbctl("detach eth0")
    assert traces(tap.host) == clean


@pytest.mark.dispatcher
def test_a_dispatcher_at_the_same_index_in_another_namespace_is_left_alone(net):
    ours, theirs = net.tap(), net.tap()
    add_xdp_filter(theirs)
    attach(ours)
    ours.lbctl("detach eth0")
    assert xdp_filter_runs(theirs)


@pytest.mark.dispatcher
def test_detach_frees_a_deleted_interface_that_had_a_neighbour(tap):
    meet(tap, "neighbour", add_xdp_filter, "")
    tap.host.ip("link delete eth0")
    tap.lbctl("detach eth0")
    assert not list(LIBXDP_PINS.iterdir())


@pytest.mark.dispatcher
@pytest.mark.parametrize("tidied", ["here", "there"])
def test_tidying_up_after_a_moved_interface_leaves_its_dispatcher(net, tidied):
    tap, there = net.tap(), net.host()
    attach(tap)
    tap.host.ip(f"link set eth0 netns {there.name}")
    if tidied == "here":
        tap.lbctl("detach eth0")
    else:
        there.lbctl("detach lo", status=1)
    assert not RUN.exists() and reported_active(there.lbctl) == hooks_that_move()


@pytest.mark.dispatcher
def test_the_limiter_outlives_a_container_that_has_no_bpffs(tap):
    tap.host.run(["unshare", "--mount", "sh", "-c",
                  f"umount /sys/fs/bpf && lbctl {attach_command(tap)}"])
    assert limited(tap) == BOTH


def with_newer_libxdp(*command):
    """The command line that runs a program with the libxdp that `make neighbours` fetches."""
    libraries = NEWER_LIBXDP / "usr/lib/x86_64-linux-gnu"
    if not libraries.exists():
        pytest.skip("`make neighbours` fetches a newer libxdp")
    return ["env", f"LIBXDP_OBJECT_PATH={libraries}/bpf", libraries / "ld-linux-x86-64.so.2",
            "--library-path", f"{libraries}:/usr/lib/x86_64-linux-gnu", *command]


@pytest.mark.dispatcher
@pytest.mark.parametrize("command", ["upgrade", "detach eth0"])
def test_a_newer_libxdp_takes_over_a_dispatcher_with_xdp_filter_in_it(tap, command):
    def newer(arguments):
        return tap.host.run(with_newer_libxdp(INSTALLED, *arguments.split()))

    meet(tap, "neighbour", add_xdp_filter, "")
    assert "older libxdp" in newer(command).stderr and xdp_filter_runs(tap)
    if command == "upgrade":
        assert limited(tap) == BOTH and tap.lbctl.stats()["mode"] == "xdp"
        assert "newer libxdp" in tap.lbctl("detach eth0", status=1).stderr
        newer("detach eth0")
    assert not limited(tap) and xdp_filter_runs(tap)
    tap.host.run(with_newer_libxdp(NEWER_LIBXDP / "usr/sbin/xdp-filter", "unload", "eth0"))
    assert not list(LIBXDP_PINS.iterdir())


@pytest.mark.dispatcher
def test_alone_in_its_dispatcher_lbctl_goes_to_a_newer_libxdp_and_back(tap):
    clean = traces(tap.host)
    attach(tap)
    for command in (with_newer_libxdp(INSTALLED, "upgrade"), "lbctl upgrade"):
        tap.host.run(command)
        assert limited(tap) == BOTH and tap.lbctl.stats()["mode"] == "xdp"
    tap.lbctl("detach eth0")
    assert traces(tap.host) == clean
