"""Interfaces that share one policy, one table and one set of counters."""
import json
import re

import pytest

from harness import lifecycle
from harness.frames import udp
from harness.host import wait_until
from harness.sandbox import ROOT
from harness.zones import SLOW, own_rates, passed, taps, zone_of

host_only = pytest.mark.host_only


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
    lbctl("ban 192.0.2.1 --force")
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
def test_the_examples_of_the_manual_run(net):
    link, *_ = taps(net, "eth0", "eth1", "vnet0", "vnet1", "vnet2")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/zones.md").read_text(), re.S)
    script = "".join(block for block in blocks if "systemctl" not in block)
    assert script.count("\n") > 10
    assert not link.host.run(["bash", "-ec", 'sudo() { "$@"; }\n' + script]).stderr
    assert not lifecycle.RUN.exists()
