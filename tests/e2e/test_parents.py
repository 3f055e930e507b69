"""Parents, labels and usage, and the overhead of a line."""
import statistics
import time
from ipaddress import IPv4Address
from pathlib import Path

import pytest
from pytest import approx

from harness import frames, pcap, transfer
from harness.faults import TRACE, traced
from harness.frames import udp
from harness.home import Call, Home
from harness.host import OWNER, let_pass, wait_until

host_only = pytest.mark.host_only

A, B, C = "198.51.100.1", "198.51.100.2", "198.51.100.3"
TREE = """set-parent link 3000/s
set-parent site 2000/s --under link --min 500/s
set-rate {scope} 10/s --name plans {way}
set-rate {scope} 2000/s --name plans --for 198.51.100.1,2001:db8:7::/48 --under site --label a
set-rate {scope} 1000/s --name plans --for 198.51.100.2 --under site --label 'Ann'\\''s "café" #2'
set-rate {scope} 4000/s --name plans --for 198.51.100.3 --under link --min 1000/s --label c
"""
UP = TREE.format(scope="src", way="")


def usage(lbctl, options=""):
    return {row["label"]: row for row in lbctl.json(f"usage {options}")["customers"]}


@host_only
@pytest.mark.parametrize("mode, way", [("xdp", "ingress"), ("tc", "egress")])
def test_children_share_their_parents_in_proportion(tap, mode, way):
    end = {"ingress": "src", "egress": "dst"}[way]
    lbctl = tap.attach(mode=mode, options=f"--owner {OWNER}").lbctl.as_user(OWNER)
    assert lbctl("apply -", input=TREE.format(scope=end, way=f"--{way}")).stderr == ""
    # A sender that waits for a CPU lets the pressure sink, and the factors would show that.
    getattr(tap, way).traffic(*(udp(**{end: each}) for each in (A, B, C)), rate=15_000, seconds=20,
                              realtime=True)
    let_pass(1, "the shares settle, as they must within this time")
    usage(lbctl, "--reset")
    start = time.monotonic()
    let_pass(2, "the rates are measured")
    passed = [row["passed"]["packets"] for _, row in sorted(usage(lbctl).items())]
    rates = [count / (time.monotonic() - start) for count in passed]
    assert rates == approx([333, 667, 2000], rel=0.1)
    link, site = lbctl.stats()["parents"]
    assert (link["factor"], site["factor"]) == approx((0.5, 0.33), abs=0.1)
    # A full bucket holds its burst of 250 ms, at the rate that it is squeezed to.
    levels = sorted(flow["level"] for flow in lbctl.json("flows")["flows"])
    assert levels == approx([rate / 4 for rate in rates], rel=0.4)
    # It is the use of the last second, in which the sender may have been held up.
    wait_until(lambda: 0.9 < lbctl.stats()["parents"][0]["use"] <= 1)
    assert "`- site" in lbctl("stats").stdout and "parent site" in lbctl(f"why {A}").stdout
    assert 'lbctl_parent_use_ratio{interface="eth0",parent="site"}' in lbctl("metrics").stdout


@host_only
def test_tcp_fills_a_parent_that_has_no_queue(net):
    """With no round trip, TCP sends its whole burst at once and then waits for a timeout."""
    link = net.veth()
    link.attach("set-parent link 100mbit", "set-rate flow 100mbit --under link", mode="tc")
    flows = [transfer.Transfer(link, port=port) for port in (5001, 5002)]
    transfer.run(flows, 4)
    assert sum(flow.goodput for flow in flows) == approx(95e6, rel=0.15)


@pytest.mark.datapath
def test_a_parent_bounds_its_children_and_labels_count_them(tap):
    tap.attach().lbctl("apply -", input=UP.replace("3000/s", "1/min").replace("--min 500/s", "")
                       .replace("--min 1000/s", ""))
    through = tap.ingress.passed([udp(A), udp(C)] * 10)
    rows = usage(tap.lbctl)
    assert 1 <= through <= 2 and through == sum(row["passed"]["packets"] for row in rows.values())
    assert sum(row["dropped"]["packets"] for row in rows.values()) == 20 - through


@host_only
def test_show_prints_a_tree_that_reads_back_and_simulate_runs_it(tap):
    long_label = "x" * 64
    policy = UP + (f"set-rate src 9/s --name plans --for {C} --until 2099-01-01T00:00:00Z\n"
                   f"set-rate src 9/s --name plans --for 10.0.0.0/8 --each --label {long_label}\n"
                   "set-rate total 1mbit --overhead -14 --min-frame 64\n")
    tap.attach().lbctl("apply -", input=policy)
    shown = tap.lbctl.policy()
    assert shown.startswith("set-parent link 3000/s\nset-parent site") and long_label in shown
    assert len(shown.splitlines()) == len(policy.splitlines())
    assert "unchanged" in tap.lbctl("apply -", input=shown).stdout
    assert "applied" in tap.lbctl("apply -", input=shown.replace(" --label c", "")).stdout
    document = tap.lbctl.json("show")
    assert document["parents"][1] | {"rate": 0} == {
        "name": "site", "rate": 0, "under": "link", "min_per_second": 500}
    assert "Ann's \"café\" #2" in [each.get("label") for each in document["customers"]]
    assert 'label="Ann\'s \\"café\\" #2"' in tap.lbctl("metrics --customers").stdout
    Path("/run/capture").write_bytes(pcap.classic(
        [(1 + nth / 8000, frames.ether(udp([A, B][nth % 2]))) for nth in range(16000)]))
    result = tap.lbctl.json("simulate --config - --pcap /run/capture", input=UP)
    assert result["limits"][0]["passed"]["packets"] == approx(4000, rel=0.05)


@host_only
@pytest.mark.parametrize("command, cause", [
    ("set-parent link 3000/s --under site", "under itself"),
    ("set-parent new 5/s --under new", "under itself"),
    ("set-parent new 5/s --under typo", "no parent named 'typo'"),
    ("set-parent site 1mbit --under link", "another unit"),
    ("set-parent link 1mbit", "another unit"),
    ("set-parent new unlimited", "cannot be shared"),
    ("set-rate dst 5/s --egress --under site", "both directions"),
    ("set-rate total unlimited --under link", "give it a rate"),
    ("set-rate src unlimited --name plans --label a --under link", "give it a rate"),
    ("set-rate total 5/s --min 1/s", "no parent"),
    ("set-rate total 5/s --under link --min 6/s", "no more than"),
    ("set-rate total 5/s --under link --dry-run", "--dry-run"),
    ("set-rate src 5/s --under link --ban 1min", "--ban"),
    ("set-rate src 10/s --name plans --ban 1min", "--ban"),
    ("set-rate total 5/s --overhead 10", "bits or bytes"),
    (f"set-rate src 5/s --name plans --for {A} --label {'x' * 65}", "1 to 64"),
    (f"set-rate src 5/s --name plans --for {A} --label {'é' * 33}", "64 bytes"),
    (f"set-rate src 5/s --name plans --for {A} --label a --expire 1h", "lasting line"),
    ("unset-parent site", "still under"),
])
def test_what_cannot_work_is_refused_with_the_cause(net, command, cause):
    tap = net.tap().attach(options="--flows 1000")
    tap.lbctl("apply -", input=UP)
    before = tap.lbctl.policy()
    assert cause in tap.lbctl(command, status=2).stderr
    assert tap.lbctl.policy() == before


@host_only
def test_an_unlimited_customer_cannot_come_under_a_parent_in_other_ways(net):
    """It could not be squeezed, and so would starve the other children."""
    unlimited = f"set-rate src unlimited --for {A}"
    for lines in (["set-rate src 5/s --under link", unlimited],
                  ["set-rate src 5/s", f"set-rate src 5/s --for {A} --under link",
                   f"{unlimited} --expire 1h"]):
        policy = "\n".join(["set-parent link 9/s", *lines])
        assert "give it a rate" in net.host().lbctl("apply --check -", input=policy,
                                                    status=2).stderr


@host_only
def test_a_new_plan_is_checked_and_keeps_its_customers_counters(net):
    tap = net.tap().attach("set-parent link 9/s", "set-rate src 5/s --under link",
                           f"set-rate src 6/s --for {A} --label a")
    assert "give it a rate" in tap.lbctl(f"set-rate src unlimited --for {A} --label a",
                                         status=2).stderr
    for count, (plan, label) in enumerate([("7/s", "a"), ("0/s", "a"), ("8/s", "b")], start=1):
        tap.lbctl(f"set-rate src {plan} --for {A} --label {label}")
        tap.ingress.traffic(udp(A), count=1).wait()
        rows = tap.lbctl.json("usage")["customers"]
        assert sum(row["passed"]["packets"] + row["dropped"]["packets"] for row in rows) == count
    assert [row["label"] for row in rows] == ["a", "b"]


@host_only
def test_a_new_customer_is_checked_without_reading_the_others(net):
    tap = net.tap().attach(options="--flows 1000")
    tap.lbctl("apply -", input="set-parent link 2000/s\nset-rate src 5/s\n" + "".join(
        f"set-rate src 9/s --for {IPv4Address('10.0.0.0') + nth} --under link --min 1/s "
        f"--label c{nth}\n" for nth in range(2000)))
    tap.lbctl("unset-rate src --for 10.0.0.7")
    added = traced(tap, f"set-rate src 900/s --for {A} --under link --min 501/s --label new")
    assert added.returncode == 0 and "add up to 125%" in added.stderr
    assert TRACE.read_text().count("BPF_MAP_LOOKUP") + TRACE.read_text().count("NEXT_KEY") < 40
    tap.ingress.traffic(udp(A), count=1).wait()
    assert usage(tap.lbctl)["new"]["passed"]["packets"] == 1


@host_only
def test_the_depth_is_limited_and_too_many_minimums_draw_a_warning(net):
    lbctl = net.host().lbctl
    chain = ["set-parent p0 9/s", *(f"set-parent p{n + 1} 9/s --under p{n}" for n in range(8))]
    lbctl("apply --check -", input="\n".join(chain[:8]))
    assert "8 deep" in lbctl("apply --check -", input="\n".join(chain), status=2).stderr
    assert "minimums under 'link' add up to 150%" in lbctl(
        "apply --check -", input=UP.replace("3000/s", "1000/s")).stderr


@host_only
def test_usage_loses_no_byte_through_resets_changes_and_a_new_attach(tap):
    tap.attach().lbctl("apply -", input=UP)
    capture = tap.ingress.capture()
    sender = tap.ingress.traffic(udp(A, size=1000), udp("2001:db8:7::1", size=333), rate=5000)
    readings = []
    for command, text in [("apply -", UP + "set-rate dst 1mbit --egress\n"),
                          (f"set-rate src 1500/s --name plans --for {A} --label a --force", None),
                          ("attach eth0 --flows 5000", None), ("stats --reset", None),
                          (f"unset-rate plans --for {B}", None)]:
        wait_until(lambda: usage(tap.lbctl).get("a", {}).get("passed", {}).get("packets"))
        readings.append(usage(tap.lbctl, "--reset")["a"])
        tap.lbctl(command, input=text)
    with open("/dev/full", "w") as full:
        assert tap.lbctl.spawn("usage --reset", stdout=full).wait() == 1
    sent = sender.stop()
    tap.lbctl("apply - --force", input="")
    readings += [usage(tap.lbctl, "--reset")["a"] for _ in ("the one that failed", "the rest")]
    assert usage(tap.lbctl) == {}
    assert sum(row["passed"]["bytes"] for row in readings) == sum(
        len(each.frame) for each in capture.arrivals())
    assert sum(row[verdict]["packets"] for row in readings
               for verdict in ("passed", "dropped")) == sent.count


@host_only
def test_too_many_labels_are_refused_whole_and_the_remedy_works(net):
    def labelled(first):
        return "set-rate src 1mbit\n" + "".join(
            f"set-rate src 2mbit --for {IPv4Address('10.0.0.0') + nth} --label c{nth}\n"
            for nth in range(first, first + 100_000))

    lbctl = net.tap().attach(options="--flows 1000").lbctl
    lbctl("apply -", input=labelled(0))
    before = lbctl("usage").stdout
    one_more = lbctl("set-rate src 2mbit --for 192.0.2.1 --label last", status=2)
    assert "at most 100,000 labels" in one_more.stderr
    at_once = lbctl("apply -", input=labelled(40_000), status=2)
    for rehearsal in ("--diff", "--check --dev eth0"):
        assert lbctl(f"apply {rehearsal} -", input=labelled(40_000),
                     status=2).stderr == at_once.stderr
    unchanged = lbctl("usage").stdout == before  # apart, or pytest would compare the long texts
    assert unchanged
    assert "131,072" in at_once.stderr and "`lbctl usage --reset`" in at_once.stderr
    lbctl("apply -", input=labelled(31_072))
    lbctl("unset-rate src --for 10.1.0.0")
    assert lbctl("set-rate src 2mbit --for 192.0.2.1 --label last",
                 status=2).stderr == at_once.stderr
    assert len(lbctl("usage --reset").stdout.splitlines()) == 1 + 131_072
    lbctl("apply -", input=labelled(51_072))
    assert len(lbctl("usage --reset").stdout.splitlines()) == 1 + 120_000


@host_only
def test_the_longest_line_that_show_prints_reads_back(tap):
    parent, ports = "p" * 64, ",".join(str(10_000 + 2 * nth) for nth in range(32))
    prefixes = ",".join(f"198.51.{100 + nth // 100}.{100 + nth % 100}" for nth in range(240))
    limit = f"set-rate src 1mbit --dport {ports}"
    tap.attach(f"set-parent {parent} 1gbit", limit, options="--flows 1000")
    tap.lbctl([*limit.split(), "--for", prefixes, "--under", parent, "--label", "'" * 64])
    shown = tap.lbctl.policy()
    assert max(map(len, shown.splitlines())) > 4096
    assert "unchanged" in tap.lbctl("apply -", input=shown).stdout


@host_only
@pytest.mark.parametrize("options, size, charged", [
    ("--overhead 34", 66, 100), ("--overhead -14", 114, 100),
    ("--overhead 4 --min-frame 100", 64, 100), ("--min-frame 100", 200, 200)])
def test_a_line_with_overhead_is_never_overfilled(tap, options, size, charged):
    tap.attach(f"set-rate total 8kbit --burst 20KB {options}")
    start = time.monotonic()
    passed = tap.ingress.passed([udp(size=size)] * 400)
    assert 20_000 <= passed * charged <= 20_000 + 1000 * (time.monotonic() - start)
    assert tap.lbctl.counts(unit="bytes")[0] == passed * size


@pytest.mark.fq
def test_delay_paces_frames_that_are_not_plain_ip(tap):
    tap.attach(*(f"set-rate flow 5/s --delay --{way}" for way in ("ingress", "egress")),
               options="--shape")
    wraps = [{"pppoe": True}, {"mpls": (16,)}, {"vlans": (5, 6)}]
    for way in ("ingress", "egress"):
        for port, wrap in enumerate(wraps):
            path, times = getattr(tap, way), []
            capture = path.capture(frames.PPPOE, frames.MPLS, frames.IPV4, frames.DOT1Q)
            packet = udp(dport=port + 1)
            path.send([frames.ether(packet, **wrap)] * 4)
            wait_until(lambda: times.extend(time.monotonic() for each in capture.arrivals()
                                            if each.frame.endswith(packet)) or len(times) == 4)
            assert times[-1] - times[0] > 0.4, (way, wrap)


@pytest.mark.fq
def test_a_call_passes_the_full_queue_of_its_own_device(net):
    """The call is a third of the rate, and the queue is a second long."""
    home = Home(net)
    home.router.lbctl("attach eth0 --flows 1000 --shape")
    home.router.lbctl("apply -", input="set-parent line 1500kbit\nset-rate dst 1500kbit "
                      "--burst 1s --under line --delay --drop early")
    home.flood(6e6, 30)
    # The first drops are early signals, which come while the queue is still filling.
    wait_until(lambda: home.router.lbctl.counts()[1] > 300)
    with Call(home, 500e3) as call:
        let_pass(1, "the share settles")
        call.listen()
        let_pass(2, "the call goes on")
    assert call.loss < 0.02 and not call.reordered and statistics.median(call.delays) < 0.05
