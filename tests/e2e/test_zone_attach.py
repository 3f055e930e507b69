"""Attaching zones and several interfaces: what is refused, and what a failure leaves."""
import re
from pathlib import Path

import pytest

from harness import faults, lifecycle
from harness.host import OWNER
from harness.zones import SLOW, own_rates, passed, policy_file, taps, zone_of

pytestmark = pytest.mark.host_only


def remedy(said):
    return re.search(r"`sudo lbctl (attach .*?)`", said.stderr)[1]


def fill_lists(lbctl, dev):
    """Returns a line that is refused only as it is committed, since it adds one list too many."""
    Path("/run/list").write_text("198.18.0.1\n")
    lbctl(f"apply - --dev {dev}", input="".join(f"set-list l{n} /run/list\n" for n in range(32)))
    return "set-list more /run/list"


def test_attaching_again_keeps_levels_and_renews_every_member(net):
    a, b = zone_of(net, "a", "b", policy=[f"set-rate dev {SLOW} 100"])
    assert passed(a, b) == [30, 30]
    for command in ("attach a --mode xdp-generic", "attach a --mode tc", "attach z", "upgrade"):
        before = lifecycle.tc_programs(b, "egress")
        a.lbctl(command)
        assert (lifecycle.tc_programs(b, "egress") == before) == ("--mode" in command)
        assert passed(a, b, count=10) == [10, 10]
    assert passed(a, b, count=50) == [30, 30]
    a.lbctl("attach --zone z --flows 50000")
    assert passed(a, b) == [0, 0]


def test_detach_leaves_nothing(net):
    a, b, c, d = taps(net, "a", "b", "c", "d")
    before = lifecycle.traces(a.host)
    a.lbctl("attach a b --zone z --flows 1000")
    a.lbctl(f"set-rate dev {SLOW} 5")
    a.lbctl(f"set-rate dev {SLOW} 6 --for a,b --each")
    a.lbctl("detach a")
    assert (passed(a, b), own_rates(a.lbctl)) == ([30, 6], ["a --each", "b --each"])
    a.lbctl("detach b")
    assert a.lbctl.stats()["name"] == "z"
    a.lbctl("attach a --zone z")
    a.lbctl("detach --zone z")
    assert lifecycle.traces(a.host) == before
    a.lbctl("attach a b --zone y --flows 1000")
    a.lbctl("attach c d --flows 1000")
    assert [each["name"] for each in a.lbctl.json("stats")["interfaces"]] == ["c", "d", "y"]
    a.lbctl("detach c nosuch", status=2)
    assert a.lbctl.stats("c")
    assert a.lbctl("detach c c").stdout == "Detached from c.\n"
    a.lbctl("detach --all")
    assert lifecycle.traces(a.host) == before


def test_refusals_change_nothing(net):
    a, b, alone, free = taps(net, "a", "b", "alone", "free")
    a.lbctl("attach a --zone z --flows 1000")
    a.lbctl("attach alone --flows 1000")
    a.lbctl("set-rate dev 5/s --dev z")
    a.lbctl("set-rate dev 5/s --for a --dev z")
    before = lifecycle.traces(a.host)
    for command, cause in [
        ("attach free nosuch --zone z", "no interface 'nosuch'"),
        ("attach free nosuch", "no interface 'nosuch'"),
        ("attach free alone --zone z", "policy of its own"),
        ("attach free a --zone y", "a is in the zone z"),
        ("attach free --zone b", "an interface is called b"),
        ("attach free --zone ../x", "must begin with"),
        ("attach free --zone " + "z" * 16, "too long"),
        ("attach free --zone=", "needs a value"),
        ("detach a --all", "one of these"),
        ("set-rate dev 5/s --dev alone", "works within a zone"),
        ("allow --on alone --dev alone", "works within a zone"),
        ("set-rate dev 5/s --for 192.0.2.1 --dev z", "is an address"),
        ("set-rate src 5/s --on a,,b --dev z", "name is missing"),
        ("set-rate src 5/s --on 'a b' --dev z", "must begin with"),
        ("set-rate src 5/s --name dev --dev z", "name interfaces and so do not suit"),
        ("set-rate src 5/s --mark 1 --dev z", "attach a --mode tc"),
    ]:
        assert cause in a.lbctl(command, status=2).stderr, command
    assert lifecycle.traces(a.host) == before


@pytest.mark.parametrize("xdp", ["xdp", "xdp-generic"])
def test_a_mark_and_xdp_for_newcomers_are_refused_in_either_order(net, xdp):
    (a,) = taps(net, "a")
    lbctl, on_xdp = a.lbctl, f"attach --zone z --flows 1000 --mode {xdp}"
    marked = f"--config {policy_file('set-rate src 5/s --mark 7')}"
    lbctl(f"{on_xdp} {marked}", status=2)
    assert not lifecycle.RUN.exists()
    lbctl(on_xdp)
    lbctl("set-rate src 5/s --mark 7 --egress")
    lbctl("set-rate flow 5/s --mark 7 --on b")
    for command in ("allow --mark 7", f"attach z {marked}", "set-rate src 5/s --mark 7"):
        refusal = lbctl(command, status=2)
        assert "could join the zone z" in refusal.stderr
    lbctl(remedy(refusal))
    lbctl("set-rate src 5/s --mark 7")
    assert "could join the zone z" in lbctl(on_xdp, status=2).stderr
    assert "ingress on tc" in lbctl("attach a --zone z").stdout
    lbctl(f"{on_xdp} --config {policy_file('set-rate src 5/s')}")


def test_a_vlan_and_xdp_for_newcomers_draw_a_warning_in_either_order(net):
    lbctl = net.host().lbctl
    lbctl("attach --zone z --flows 1000 --mode xdp")
    assert "cannot join the zone z" in lbctl("set-rate src 5/s --vlan 7").stderr
    lbctl("stats --check")
    assert not lbctl("attach --zone z --mode auto").stderr
    assert "cannot join the zone z" in lbctl("attach --zone z --mode xdp").stderr


@pytest.mark.parametrize("match", ["--mark 7", "--vlan 7"])
def test_the_remedy_for_a_newcomer_keeps_it_in_the_zone(net, match):
    host = net.host()
    net.veth(host, "v0")
    host.lbctl("attach --zone z --flows 1000")
    host.lbctl(f"set-rate src 5/s {match}")
    delayed = f"--config {policy_file('set-rate src 5/s --delay')}"
    for target in ("v0 --zone z", "--zone y"):
        refusal = host.lbctl(f"attach {target} --flows 1000 {delayed}", status=2)
        assert remedy(refusal) == f"attach {target} --shape"
    host.lbctl(remedy(host.lbctl("attach v0 --zone z --mode xdp", status=2)))
    assert [member["name"] for member in host.lbctl.stats("z")["members"]] == ["v0"]


@pytest.mark.parametrize("zone", ["", "--zone z"])
@pytest.mark.parametrize("line", ["set-rate src 5/s --mark 7", "allow --mark 7"])
def test_auto_says_that_a_mark_made_it_take_tc(tap, zone, line):
    said = tap.lbctl(f"attach eth0 {zone} --flows 1000 --config {policy_file(line)}").stdout
    assert "Native XDP is not used: the policy has --mark" in said


@pytest.mark.parametrize("zone", ["", "--zone z"])
def test_attach_refuses_a_file_with_the_status_that_apply_does(tap, zone):
    tap.lbctl(f"attach eth0 {zone} --flows 1000")
    file = policy_file(fill_lists(tap.lbctl, "eth0"))
    for command in ("apply", "attach eth0 --config"):
        assert "at most 32 lists" in tap.lbctl(f"{command} {file}", status=2).stderr


@pytest.mark.parametrize("command, line", [
    ("attach a --zone z --mode tc", ""), ("attach a b --zone z --mode xdp-generic", ""),
    ("attach a --zone z", "allow --mark 7"), ("attach --zone z", "allow --mark 7")])
def test_a_file_that_is_refused_late_leaves_each_member_in_its_mode(net, command, line):
    a, b = zone_of(net, "a", "b", policy=["attach b --mode tc"])
    file = policy_file(fill_lists(a.lbctl, "z"), line)
    a.lbctl(f"set-rate dev {SLOW} 5")
    before = a.lbctl.stats()["members"]
    assert "at most 32 lists" in a.lbctl(f"{command} --force --config {file}", status=2).stderr
    assert a.lbctl.stats()["members"] == before
    a.lbctl("stats --check")
    assert passed(a, b) == [5, 5]
    # The modes that were asked for are back too: auto for one, and tc for the other.
    a.lbctl(f"attach z --config {policy_file('allow --mark 7')}")
    a.lbctl(f"attach z --force --config {policy_file()}")
    assert a.lbctl.stats()["members"] == before


@pytest.mark.parametrize("zone", ["", "--zone z"])
def test_of_several_interfaces_none_is_changed_if_one_is_refused(net, zone):
    a, _, _ = taps(net, "a", "b", "new")
    a.lbctl("attach a --mode tc --flows 1000")
    a.lbctl(f"set-rate src {SLOW} 5")
    a.lbctl(f"attach b {zone} --mode xdp --flows 1000")
    marked = "set-rate src 500/s --mark 7"
    for file in (policy_file(marked), "/dev/stdin"):
        refusal = a.lbctl(f"attach a new b --config {file}", input=marked, status=2)
        assert refusal.stdout == "" and "attach b --mode tc" in refusal.stderr.splitlines()[-1]
    misspelt = policy_file("set-rate src 5/s", "set-rate src 5mbps")
    assert ":2: " in a.lbctl(f"attach a new b --config {misspelt}", status=2).stderr
    assert passed(a) == [5]


def test_if_one_of_several_fails_late_attach_says_what_became_of_the_others(net):
    a, _, _, _ = taps(net, "a", "b", "new", "again")
    a.lbctl("attach a b again --flows 1000")
    a.lbctl("ban 192.0.2.1 --force --dev again")
    a.host.ip("link delete dev again")
    again = net.tap(a.host, "again")
    file = policy_file(fill_lists(a.lbctl, "b"), f"set-rate src {SLOW} 5")
    refusal = a.lbctl(f"attach a new again new b --flows 1000 --config {file}", status=2)
    assert refusal.stderr.splitlines()[-4:-1] == [
        "lbctl: a keeps the new settings", "lbctl: new is detached again",
        "lbctl: again keeps the new settings"]
    assert passed(a, again) == [5, 0]


def test_a_renewal_that_fails_leaves_the_zone_as_it_was(net):
    a, b, c = taps(net, "a", "b", "c")
    a.lbctl("attach a b --zone z --flows 1000")
    a.lbctl(f"set-rate dev {SLOW} 40")
    assert passed(a, b) == [30, 30]
    a.host.run(f"ip link set dev c xdpgeneric object {lifecycle.built('tests/bare.bpf.o')} "
               "program xdp_pass")
    refusal = a.lbctl(f"attach c --zone z --mode xdp-generic --flows 9000 --owner {OWNER}",
                      status=1)
    assert "another XDP program" in refusal.stderr
    a.lbctl.as_user(OWNER)("stats", status=1)
    a.lbctl("stats --check")
    assert (len(a.lbctl.stats()["members"]), a.lbctl.stats()["table"]["flows"]) == (2, 1000)
    assert passed(a, b, c) == [10, 10, 30]
    assert "ingress on tc" in a.lbctl("attach c --zone z").stdout


@faults.each_fault
def test_a_join_that_is_cut_short_can_be_finished(net, fault):
    a, b = taps(net, "a", "b")
    a.lbctl("attach a b --zone z --flows 1000")
    a.lbctl(f"set-rate dev {SLOW} 5")
    a.lbctl("detach b")
    before, join, rate = lifecycle.traces(a.host), "attach b --zone z", f"set-rate dev {SLOW} 9"
    for injection, step in faults.steps_of(a, join, fault, sample=8):
        a.lbctl("detach b")
        assert lifecycle.traces(a.host) == before, step
        a.lbctl(f"{rate} --for b")
        faults.traced(a, join, "-e", injection)
        a.lbctl(join)
        assert passed(b) == [9], step
