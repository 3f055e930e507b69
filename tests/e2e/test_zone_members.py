"""A zone's members as they come, go, return and change their names."""
from pathlib import Path

import pytest

from harness import bpf, lifecycle, zones
from harness.host import OWNER, wait_until
from harness.zones import SLOW, own_rates, passed, taps, zone_of

pytestmark = pytest.mark.host_only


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


@pytest.mark.parametrize("leave", ["ip link delete dev v0", "lbctl detach v0"])
def test_a_rate_and_its_usage_hold_for_the_name(net, leave):
    (old,) = zone_of(net, "v0", policy=[f"set-rate dev {SLOW} 5",
                                        f"set-rate dev {SLOW} 20 --for v0 --label ann"])
    assert passed(old) == [20]
    old.host.run(leave)
    old.lbctl("detach --gone")
    new = net.tap(old.host, "v0") if "delete" in leave else old
    new.lbctl("attach v0 --zone z")
    assert passed(new) == [20]
    assert new.lbctl.json("usage ann")["customers"][0]["passed"]["packets"] == 40


@pytest.mark.parametrize("reuses", ["name", "index"])
def test_a_containers_successor_inherits_neither_the_rate_nor_the_level(net, reuses):
    old, other = zone_of(net, "v0", "b", policy=[
        f"set-rate dev {SLOW} 5 --name from-container",
        f"set-rate dev {SLOW} 20 --name from-container --for v0,b --each"])
    host = old.host
    index = host.json("ip -json link show dev v0")[0]["ifindex"]
    assert passed(old) == [20]
    host.ip("link delete dev v0")
    assert own_rates(host.lbctl) == ["b --each"]
    name = "v0" if reuses == "name" else "v1"
    new = net.veth(host, name, options=f"index {index}" if reuses == "index" else "")
    host.lbctl(f"attach {name} --zone z")
    assert passed(new, other) == [5, 20]


def test_a_rate_that_is_set_after_a_deletion_waits_for_the_successor(net):
    rate = f"set-rate dev {SLOW} 20 --for a"
    (old,) = zone_of(net, "a", options=f"--owner {OWNER}", policy=[f"set-rate dev {SLOW} 5", rate])
    old.host.ip("link delete dev a")
    assert "a is not in the zone z" in old.lbctl.as_user(OWNER)(rate).stderr
    new = net.tap(old.host, "a")
    new.lbctl("attach a --zone z")
    assert passed(new) == [20]


def test_apply_says_that_it_brought_back_the_rate_of_a_deleted_container(net):
    old, _ = zone_of(net, "v0", "b", policy=[
        f"set-rate dev {SLOW} 5 --name from-container",
        f"set-rate dev {SLOW} 20 --name from-container --for v0"])
    saved = old.lbctl("show").stdout
    old.host.ip("link delete dev v0")
    assert old.lbctl.json("apply -", input=saved)["changed"]
    assert old.lbctl("show").stdout == saved
    assert not old.lbctl.json("apply -", input=saved)["changed"]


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


def test_a_zone_ends_with_its_namespace(net):
    host = net.host()
    host.run(["unshare", "--net", "sh", "-ec",
              "ip link add v0 type veth peer name v1; lbctl attach v0 --zone z --flows 1000"])
    wait_until(lambda: host.lbctl("detach --gone") and not lifecycle.RUN.exists())


def test_members_come_and_go_with_kills_among_them(net):
    host, peer = net.host(), net.host()
    zones.add_veths(host, peer, ["first"])
    host.lbctl("attach first --zone z --flows 1000")
    host.lbctl("set-rate dev 5/s --name from-container")
    host.lbctl("detach first")
    before = zones.files()
    assert zones.churn(host, peer, "z", count=40)
    host.lbctl("detach --gone")
    assert (zones.files(), zones.slots_in_use(), own_rates(host.lbctl)) == (before, 0, [])


def rename(*changes):
    """Each is (link, new name), and they are made in that order."""
    for link, name in changes:
        link.host.ip(f"link set dev {link.dev} down")
        link.host.run(["ip", "link", "set", "dev", link.dev, "name", name, "up"])
        link.dev = name


@pytest.mark.parametrize("name, written", [
    ("c", "c"), ("vm#1", "vm%231"), ("a,b", "a%2Cb"), ("10.0.0.1", "%310.0.0.1"),
    ("-\x1b", "%2D%1B")])
def test_a_rate_and_an_on_follow_a_member_to_any_name(net, name, written):
    a, b = zone_of(net, "a", "b", policy=[
        f"set-rate dev {SLOW} 20", f"set-rate dev {SLOW} 8 --for a",
        f"set-rate total {SLOW} 4 --on a --egress --dport 9000", "allow --on a --dport 1"])
    assert passed(a, count=3) + passed(a, way="egress", count=3) == [3, 3]
    rename((a, name))
    a.lbctl("stats --check")
    a.lbctl("set-rate total unlimited")
    assert passed(a, b) + passed(a, b, way="egress") + passed(a, dport=1) == [5, 20, 1, 30, 30]
    assert own_rates(a.lbctl) == [written]
    (followed,) = [each for each in a.lbctl.stats()["limits"] if f"on={written}" in each["name"]]
    assert followed["passed"]["packets"] == 4
    assert not a.lbctl.json("apply -", input=a.lbctl("show").stdout)["changed"]


def test_a_label_is_still_found_in_a_limit_that_is_renamed_with_its_member(net):
    (a,) = zone_of(net, "a", policy=["set-rate src 9/s --on a",
                                     "set-rate src 8/s --on a --for 192.0.2.1 --label ann"])
    rename((a, "c"))
    a.lbctl(f"set-rate src {SLOW} 7 --on c --label ann")
    assert passed(a) == [7]
    assert sum(row["passed"]["packets"] for row in a.lbctl.json("usage ann")["customers"]) == 7


def test_two_members_swap_their_names_with_their_levels(net):
    a, b = zone_of(net, "a", "b", policy=[
        f"set-rate dev {SLOW} 50", f"set-rate dev {SLOW} 8 --for a",
        f"set-rate total {SLOW} 4 --on a --egress --dport 9000",
        f"set-rate total {SLOW} 6 --on b --egress --dport 9000"])
    assert passed(a, b, count=3) + passed(a, b, way="egress", count=3) == [3] * 4
    rename((a, "c"), (b, "a"), (a, "b"))
    a.lbctl("apply -", input=a.lbctl("show").stdout)
    assert passed(a, b) + passed(a, b, way="egress") == [5, 30, 1, 3]


def test_a_renamed_member_keeps_its_limit_beside_one_that_waited_for_the_name(net):
    (a,) = zone_of(net, "a", policy=[f"set-rate total {SLOW} 4 --on a",
                                     f"set-rate total {SLOW} 9 --on c",
                                     "allow --on a --dport 1", "allow --on c --dport 1"])
    rename((a, "c"))
    a.lbctl("set-rate src unlimited")
    assert passed(a) == [4]
    assert a.lbctl.policy().count("allow") == 1 and a.lbctl.counts("total:on=c@2") == (4, 26)
    assert "write vm%231" in a.lbctl("set-rate dev 5/s --on vm#1", status=2).stderr


@pytest.mark.parametrize("meanwhile", ["stats", "set-rate total unlimited", "detach --gone",
                                       "attach --zone z"])
def test_a_member_that_returns_with_its_xdp_program_is_listed_and_detached(net, meanwhile):
    (a,), away = taps(net, "a"), net.host()
    a.lbctl("attach a --zone z --mode xdp --flows 1000")
    a.lbctl("set-rate src 0/s")
    a.host.ip(f"link set dev a netns {away.name}")
    a.lbctl(meanwhile)
    away.ip(f"link set dev a netns {a.host.name}")
    a.host.ip("link set dev a up")
    assert passed(a) == [0]
    assert [member["name"] for member in a.lbctl.stats()["members"]] == ["a"]
    assert "on a, a hook is gone" in a.lbctl("stats --check", status=1).stderr
    a.lbctl("detach --zone z")
    assert "xdp" not in a.host.ip("link show dev a") and not lifecycle.RUN.exists()


@pytest.mark.parametrize("leave", ["lbctl detach v0", "ip link delete v0"])
def test_a_ban_ends_with_its_member_however_often_the_slot_is_used(net, leave):
    host = net.host()
    host.lbctl("attach --zone z --flows 1000")
    host.lbctl(f"set-rate dev+src {SLOW} 5 --ban 1h")
    a = net.veth(host, "v0", options="index 77")
    host.lbctl("attach v0 --zone z")
    assert passed(a) == [5] and len(host.lbctl.json("bans")["bans"]) == 1
    for _ in range(4):
        host.run(leave)
        assert not host.lbctl.json("bans")["bans"]
        if "delete" in leave:
            a = net.veth(host, "v0", options="index 77")
        host.lbctl("attach v0 --zone z")
        assert not host.lbctl.json("bans")["bans"]
        assert "banned" not in host.lbctl("why 192.0.2.1").stdout
    assert passed(a) == [5]
