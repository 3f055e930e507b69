"""Interfaces that share one policy, one table and one set of counters."""
import json
import random
import re
import struct
from pathlib import Path

import pytest

from harness import bpf, faults, lifecycle, zones
from harness.frames import udp
from harness.host import OWNER, STRANGER, wait_until
from harness.sandbox import ROOT
from harness.zones import passed, taps

host_only = pytest.mark.host_only
SLOW = "1/hour --burst"


def zone_of(net, *names, options="", policy=()):
    links = taps(net, *names)
    links[0].lbctl(f"attach {' '.join(names)} --zone z --flows 1000 {options}")
    for command in policy:
        links[0].lbctl(command)
    return links


def own_rates(lbctl):
    return sorted(line.split("--for ")[1] for line in lbctl("show").stdout.splitlines()
                  if "--for" in line)


def remedy(said):
    return re.search(r"`sudo lbctl (attach .*?)`", said.stderr)[1]


def policy_file(*lines):
    Path("/run/policy.conf").write_text("".join(f"{line}\n" for line in lines))
    return "/run/policy.conf"


def fill_lists(lbctl, dev):
    """Returns a line that is refused only as it is committed, since it adds one list too many."""
    Path("/run/list").write_text("198.18.0.1\n")
    lbctl(f"apply - --dev {dev}", input="".join(f"set-list l{n} /run/list\n" for n in range(32)))
    return "set-list more /run/list"


def test_one_budget_spans_xdp_and_tc_and_under_dev_each_has_its_own(net):
    on_xdp, on_tc = taps(net, "eth0", "eth1")
    lbctl = on_xdp.lbctl
    lbctl("attach eth0 --zone z --mode xdp --flows 1000")
    lbctl("attach eth1 --zone z --mode tc")
    lbctl(f"set-rate src {SLOW} 40")
    assert passed(on_xdp, on_tc, on_xdp) == [30, 10, 0]
    assert lbctl.counts(dev="eth1") == lbctl.counts(dev="z") == (40, 50)
    lbctl("apply -", input=f"set-rate dev {SLOW} 10\nset-rate dev {SLOW} 20 --egress --proto udp\n"
                           f"set-rate dev {SLOW} 5 --for eth1\n"
                           f"set-rate total 0/s --on eth0 --dport 7\n")
    assert passed(on_xdp, on_tc, dport=7, count=1) == [0, 1]
    assert passed(on_xdp, on_tc) == [10, 4]
    assert passed(on_xdp, on_tc, way="egress") == [20, 20]


@host_only
@pytest.mark.parametrize("scope, second_source", [("dev", 0), ("dev+src", 10), ("flow+dev", 10)])
def test_dev_mixes_with_other_fields(net, family, scope, second_source):
    links = zone_of(net, "eth0", "eth1", policy=[f"set-rate {scope} {SLOW} 10"])
    assert passed(*links, family=family) == [10, 10]
    other = {4: "198.18.0.1", 6: "2001:db8:77::1"}[family]
    assert passed(*links, src=other) == [second_source] * 2


@host_only
def test_members_may_differ_in_kind(net):
    (tap,) = zone_of(net, "eth0", policy=[f"set-rate src {SLOW} 70"])
    tun, veth = net.tun(tap.host), net.veth(tap.host, "veth0")
    tap.lbctl("attach tun0 veth0 --zone z")
    assert passed(tun, veth, tap) == [30, 30, 10]


@host_only
def test_for_shares_a_bucket_unless_each_and_a_change_keeps_levels(net):
    links = zone_of(net, "a", "b", "c", "d", policy=[
        f"set-rate dev {SLOW} 1", f"set-rate dev {SLOW} 40 --for a,b",
        f"set-rate dev {SLOW} 20 --for c,d --each"])
    assert passed(*links) == [30, 10, 20, 20]
    levels = {each["dev"]: each["level"] for each in links[0].lbctl.json("flows")["flows"]}
    assert levels == pytest.approx({"a": 40, "c": 20, "d": 20}, abs=0.01)
    links[0].lbctl(f"set-rate dev {SLOW} 25 --for d")
    assert passed(*links) == [0, 0, 0, 5]
    links[0].lbctl("unset-rate dev --for d")
    assert own_rates(links[0].lbctl) == ["a,b", "c --each"]


@host_only
def test_a_member_can_have_a_boost_a_label_and_a_parent(net):
    a, b = zone_of(net, "a", "b", policy=[
        "set-parent link 1000000/s", f"set-rate dev {SLOW} 5",
        f"set-rate dev {SLOW} 8 --for a --label guest --under link",
        f"set-rate dev {SLOW} 12 --for b --expire 1h"])
    assert passed(a, b) == [8, 12]
    (customer,) = a.lbctl.json("usage")["customers"]
    assert (customer["interface"], customer["passed"]["packets"]) == ("z", 8)


@host_only
def test_on_in_limits_and_allows(net, mode):
    links = zone_of(net, "eth1", "eth10", "eth2", options=f"--mode {mode}", policy=[
        f"set-rate dev {SLOW} 10 --on eth1,eth2", f"set-rate total {SLOW} 3 --egress --proto udp",
        "allow --on eth2 --proto udp"])
    assert passed(*links) == [10, 30, 30]
    assert passed(*links, way="egress") == [3, 0, 30]


@host_only
def test_a_saved_policy_applies_before_its_interfaces_exist(net):
    a, _ = zone_of(net, "a", "b", policy=[
        f"set-rate dev {SLOW} 5", f"set-rate dev {SLOW} 8 --for a", "set-rate src 0/s --on b"])
    saved = a.lbctl("show").stdout
    Path("/run/z.conf").write_text(saved)
    host = net.host()
    host.lbctl("attach --zone z --config /run/z.conf --flows 1000")
    assert host.lbctl("show").stdout == saved
    assert "a and 1 more are not in the zone z" in host.lbctl("apply /run/z.conf").stderr
    late = [net.tap(host, name) for name in "abc"]
    for link in late:
        host.lbctl(f"attach {link.dev} --zone z")
    assert passed(*late) == [8, 0, 5]
    assert not host.lbctl("apply /run/z.conf").stderr


@host_only
@pytest.mark.parametrize("reuses", ["name", "index"])
def test_a_successor_inherits_neither_the_rate_nor_the_level(net, reuses):
    old, other = zone_of(net, "v0", "b", policy=[
        f"set-rate dev {SLOW} 5", f"set-rate dev {SLOW} 20 --for v0,b --each"])
    host = old.host
    index = host.json("ip -json link show dev v0")[0]["ifindex"]
    assert passed(old) == [20]
    host.ip("link delete dev v0")
    assert own_rates(host.lbctl) == ["b --each"]
    name = "v0" if reuses == "name" else "v1"
    new = net.veth(host, name, options=f"index {index}" if reuses == "index" else "")
    host.lbctl(f"attach {name} --zone z")
    assert passed(new, other) == [5, 20]


@host_only
def test_a_rate_that_is_set_after_a_deletion_waits_for_the_successor(net):
    rate = f"set-rate dev {SLOW} 20 --for a"
    (old,) = zone_of(net, "a", options=f"--owner {OWNER}", policy=[f"set-rate dev {SLOW} 5", rate])
    old.host.ip("link delete dev a")
    assert "a is not in the zone z" in old.lbctl.as_user(OWNER)(rate).stderr
    new = net.tap(old.host, "a")
    new.lbctl("attach a --zone z")
    assert passed(new) == [20]


@host_only
def test_apply_says_that_it_brought_back_the_rate_of_a_deleted_member(net):
    old, _ = zone_of(net, "v0", "b", policy=[f"set-rate dev {SLOW} 5",
                                             f"set-rate dev {SLOW} 20 --for v0"])
    saved = old.lbctl("show").stdout
    old.host.ip("link delete dev v0")
    assert old.lbctl.json("apply -", input=saved)["changed"]
    assert old.lbctl("show").stdout == saved
    assert not old.lbctl.json("apply -", input=saved)["changed"]


@host_only
def test_rates_follow_a_rename(net):
    a, b = zone_of(net, "a", "b", policy=[
        f"set-rate dev {SLOW} 1", f"set-rate dev {SLOW} 8 --for a",
        f"set-rate dev {SLOW} 9 --for b"])
    a.host.ip("link set dev a down name c", "link set dev b down name a",
              "link set dev c up", "link set dev a up")
    a.dev, b.dev = "c", "a"
    assert passed(a, b, count=3) == [3, 3]
    assert "and 1 more, the name is new" in a.lbctl.stats()["warnings"][0]
    a.lbctl("set-rate total unlimited")
    assert "--burst 9 --for a\n" in a.lbctl("show").stdout
    assert passed(a, b) == [5, 6]


@host_only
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


@host_only
def test_attaching_again_keeps_levels_and_renews_every_member(net):
    a, b = zone_of(net, "a", "b", policy=[f"set-rate dev {SLOW} 100"])
    assert passed(a, b) == [30, 30]
    for command in ("attach a --mode xdp-generic", "attach a --mode tc", "attach z", "upgrade"):
        before = lifecycle.tc_programs(b, "egress")
        a.lbctl(command)
        assert (lifecycle.tc_programs(b, "egress") == before) == ("--mode" in command)
        assert passed(a, b, count=10) == [10, 10]
    assert passed(a, b, count=50) == [30, 30]
    a.lbctl("set-rate total 1/hour --burst 50 --dport 1")
    a.lbctl("attach --zone z --flows 50000")
    assert passed(a, b, dport=1) == [30, 20]


@host_only
def test_stats_lists_the_members_and_tells_of_a_lost_hook(net):
    a, b = zone_of(net, "a", "b", options=f"--owner {OWNER}", policy=["attach b --mode tc"])
    whole = dict.fromkeys(lifecycle.BOTH, "attached")
    for lbctl in (a.lbctl, a.lbctl.as_user(OWNER)):
        zone = lbctl.stats("a")
        assert (zone["name"], zone["mode"], zone["warnings"]) == ("z", "mixed", [])
        assert zone["members"] == [{"name": "a", "mode": "xdp", "hooks": whole},
                                   {"name": "b", "mode": "tc", "hooks": whole}]
    assert "z: a zone of 2 members: a on xdp, b on tc\n" in a.lbctl("stats").stdout
    assert 'lbctl_zone_members{interface="z"} 2\n' in a.lbctl("metrics").stdout
    a.host.ip("link set dev a xdp off")
    a.host.run("tc qdisc delete dev b clsact")
    assert "on a and 1 more, a hook is gone" in a.lbctl("stats --check", status=1).stderr.replace(
        "on b", "on a")
    a.lbctl("attach --zone z")
    a.lbctl(f"set-rate dev {SLOW} 5")
    a.lbctl("stats --check")
    assert passed(a, b) == [5, 5]


@host_only
def test_stats_says_what_deleted_interfaces_hold_until_they_are_forgotten(net):
    a, _, _ = taps(net, "a", "b", "c")
    a.lbctl("attach a b c")
    held = sum(bpf.memory_of_map(number) for kind, number in lifecycle.kernel_objects(a)
               if kind == "map")
    a.host.ip("link delete dev a", "link delete dev b")
    assert a.lbctl.stats("a")["held_bytes"] == pytest.approx(held, rel=0.1)
    assert "2 deleted interfaces hold" in a.lbctl("stats").stdout
    assert a.lbctl("detach --gone").stdout == "Forgot 2 deleted interfaces.\n"
    assert "held_bytes" not in a.lbctl.stats()


@host_only
def test_reports_name_the_member(net):
    (a,) = zone_of(net, "a", policy=[f"set-rate dev+src/24,48 {SLOW} 5 --ban 1h"])
    tun, lbctl = net.tun(a.host), a.lbctl
    lbctl("attach tun0 --zone z")
    events = lbctl.spawn("events --json")
    monitor = lbctl.spawn("monitor --on tun0 --count 1 --json --write /run/drops.pcap")
    top = lbctl.spawn("top --on tun0 --by dport --time 1s --json")
    wait_until(lambda: passed(a, dport=1) and passed(tun) and top.poll() is not None)
    assert [row["dport"] for row in json.load(top.stdout)["top"]] == [9000]
    drop = json.loads(monitor.stdout.readline())
    assert (drop["interface"], drop["dev"], drop["dport"]) == ("z", "tun0", 9000)
    monitor.wait()
    assert ".9000: UDP" in a.host.run("tcpdump -nr /run/drops.pcap").stdout
    keys = [("a", "192.0.2.0/24"), ("tun0", "192.0.2.0/24")]
    for report in ("flows", "bans"):
        assert sorted((each["dev"], each["src"]) for each in lbctl.json(report)[report]) == keys
    assert [each["dev"] for each in lbctl.json("flows --on a")["flows"]] == ["a"]
    assert "tun0 192.0.2.0/24" in lbctl("why 192.0.2.1").stdout
    passed(tun, src="203.0.113.9")
    ban = next(event for event in map(json.loads, events.stdout)
               if event.get("src") == "203.0.113.0/24")
    assert (ban["interface"], ban["dev"]) == ("z", "tun0")
    lbctl("unban --all")
    lbctl("ban 192.0.2.1")
    assert passed(a, tun) + passed(a, tun, src="203.0.113.9") == [0, 0, 5, 5]


@pytest.mark.fq
def test_a_zone_shapes_each_member(net):
    a, b = zone_of(net, "a", "b", options="--shape", policy=[
        "set-rate dev 100/s --burst 20 --delay", "set-rate dev 50/s --burst 20 --for b"])
    for link, seconds in ((a, 0.19), (b, 0.38)):
        capture = link.ingress.capture()
        link.ingress.send([udp()] * 20)
        times = []
        wait_until(lambda: times.extend(time for time, _ in capture.arrivals()) or len(times) == 20)
        assert times[-1] - times[0] == pytest.approx(seconds, rel=0.25)
    assert a.lbctl.stats()["shaping"]["ingress"]["working"]
    a.host.ip("link delete dev b")
    a.lbctl("detach --gone")
    assert a.host.run("ip -brief link show type ifb").stdout.count("lbctl") == 1


@host_only
def test_detach_leaves_nothing(net):
    a, b, c, d = taps(net, "a", "b", "c", "d")
    before = lifecycle.traces(a.host)
    a.lbctl("attach a b --zone z --flows 1000")
    a.lbctl(f"set-rate dev {SLOW} 5")
    a.lbctl(f"set-rate dev {SLOW} 6 --for a,b --each")
    a.lbctl("detach a")
    assert (passed(a, b), own_rates(a.lbctl)) == ([30, 6], ["b --each"])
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


@host_only
def test_a_zone_ends_with_its_namespace(net):
    host = net.host()
    host.run(["unshare", "--net", "sh", "-ec",
              "ip link add v0 type veth peer name v1; lbctl attach v0 --zone z --flows 1000"])
    wait_until(lambda: host.lbctl("detach --gone") and not lifecycle.RUN.exists())


@host_only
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
        ("set-rate src 5/s --name dev --dev z", "need dev in its scope"),
        ("set-rate src 5/s --mark 1 --dev z", "attach a --mode tc"),
    ]:
        assert cause in a.lbctl(command, status=2).stderr, command
    assert lifecycle.traces(a.host) == before


@host_only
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


@host_only
def test_a_vlan_and_xdp_for_newcomers_draw_a_warning_in_either_order(net):
    lbctl = net.host().lbctl
    lbctl("attach --zone z --flows 1000 --mode xdp")
    assert "cannot join the zone z" in lbctl("set-rate src 5/s --vlan 7").stderr
    lbctl("stats --check")
    assert not lbctl("attach --zone z --mode auto").stderr
    assert "cannot join the zone z" in lbctl("attach --zone z --mode xdp").stderr


@host_only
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


@host_only
@pytest.mark.parametrize("zone", ["", "--zone z"])
@pytest.mark.parametrize("line", ["set-rate src 5/s --mark 7", "allow --mark 7"])
def test_auto_says_that_a_mark_made_it_take_tc(tap, zone, line):
    said = tap.lbctl(f"attach eth0 {zone} --flows 1000 --config {policy_file(line)}").stdout
    assert "Native XDP is not used: the policy has --mark" in said


@host_only
@pytest.mark.parametrize("zone", ["", "--zone z"])
def test_attach_refuses_a_file_with_the_status_that_apply_does(tap, zone):
    tap.lbctl(f"attach eth0 {zone} --flows 1000")
    file = policy_file(fill_lists(tap.lbctl, "eth0"))
    for command in ("apply", "attach eth0 --config"):
        assert "at most 32 lists" in tap.lbctl(f"{command} {file}", status=2).stderr


@host_only
@pytest.mark.parametrize("command, line", [
    ("attach a --zone z --mode tc", ""), ("attach a b --zone z --mode xdp-generic", ""),
    ("attach a --zone z", "allow --mark 7"), ("attach --zone z", "allow --mark 7")])
def test_a_file_that_is_refused_late_leaves_each_member_in_its_mode(net, command, line):
    a, b = zone_of(net, "a", "b", policy=["attach b --mode tc"])
    file = policy_file(fill_lists(a.lbctl, "z"), line)
    a.lbctl(f"set-rate dev {SLOW} 5")
    before = a.lbctl.stats()["members"]
    assert "at most 32 lists" in a.lbctl(f"{command} --config {file}", status=2).stderr
    assert a.lbctl.stats()["members"] == before
    a.lbctl("stats --check")
    assert passed(a, b) == [5, 5]
    # The modes that were asked for are back too: auto for one, and tc for the other.
    a.lbctl(f"attach z --config {policy_file('allow --mark 7')}")
    a.lbctl(f"attach z --config {policy_file()}")
    assert a.lbctl.stats()["members"] == before


@host_only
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


@host_only
def test_if_one_of_several_fails_late_attach_says_what_became_of_the_others(net):
    a, _, _, _ = taps(net, "a", "b", "new", "again")
    a.lbctl("attach a b again --flows 1000")
    a.lbctl("ban 192.0.2.1 --dev again")
    a.host.ip("link delete dev again")
    again = net.tap(a.host, "again")
    file = policy_file(fill_lists(a.lbctl, "b"), f"set-rate src {SLOW} 5")
    refusal = a.lbctl(f"attach a new again new b --flows 1000 --config {file}", status=2)
    assert refusal.stderr.splitlines()[-4:-1] == [
        "lbctl: a keeps the new settings", "lbctl: new is detached again",
        "lbctl: again keeps the new settings"]
    assert passed(a, again) == [5, 0]


@host_only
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


@host_only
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


@host_only
def test_lists_resets_the_ssh_guard_and_sync_work_on_a_zone(net):
    a, b = zone_of(net, "a", "b", policy=["set-rate total 1000/s --shared web"])
    a.host.spawn("redis-server --bind 127.0.0.1 --dir /run")
    a.lbctl.spawn("sync --redis redis://127.0.0.1:6379")
    wait_until(lambda: a.lbctl.limit()["pool"]["lease"] == "held")
    a.lbctl("set-list bad -", input="192.0.2.1\n")
    guarded = a.lbctl("set-rate total 0/s --from @bad --on b --name bad",
                      env={"SSH_CONNECTION": "192.0.2.1 50000 192.0.2.2 22"})
    assert "would hold this SSH connection" in guarded.stdout
    assert passed(a, b) == [30, 0]
    a.lbctl("stats --reset --dev b")
    assert a.lbctl.counts("bad") == (0, 0)
    saved = a.lbctl("show").stdout
    assert "unchanged" in a.lbctl("apply --diff -", input=saved).stdout
    simulation = a.lbctl("simulate dev 5/s --on b --arrivals 20")
    assert "--on matches nothing" in simulation.stderr


@host_only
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


@host_only
def test_members_come_and_go_with_kills_among_them(net):
    host, peer = net.host(), net.host()
    zones.add_veths(host, peer, ["first"])
    host.lbctl("attach first --zone z --flows 1000")
    host.lbctl("set-rate dev 5/s")
    host.lbctl("detach first")
    before = zones.files()
    assert zones.churn(host, peer, "z", count=40)
    host.lbctl("detach --gone")
    assert (zones.files(), zones.slots_in_use(), own_rates(host.lbctl)) == (before, 0, [])


@host_only
def test_the_examples_of_the_manual_run(net):
    link, *_ = taps(net, "eth0", "eth1", "vnet0", "vnet1", "vnet2")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/zones.md").read_text(), re.S)
    script = "".join(block for block in blocks if "systemctl" not in block)
    assert script.count("\n") > 10
    assert not link.host.run(["bash", "-ec", 'sudo() { "$@"; }\n' + script]).stderr
    assert not lifecycle.RUN.exists()
