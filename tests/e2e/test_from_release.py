"""attach takes over an interface that a release attached."""
import shutil
import time
from pathlib import Path

import pytest
from pytest import approx

from harness import bpf
from harness.fleet import Fleet
from harness.frames import udp
from harness.host import OWNER, let_pass, sleep_until, wait_until
from harness.lifecycle import (BOTH, BURST, LIBXDP_PINS, PINS, RUN, SENT, kernel_objects, limited,
                               new_flow, pins, remove_egress_hook, traces)
from harness.old_interface import Bucket, OldInterface, part_of, statements
from harness.sandbox import EMULATED
from harness.traffic import CROWD

host_only = pytest.mark.host_only
REMEDY = "sudo lbctl attach eth0"


def upgrade_in_a_flood(interface, options=""):
    """Floods a full bucket in each direction meanwhile. Returns what got through, by direction."""
    floods = {way: getattr(interface.tap, way).traffic(bucket.packets[0], seconds=3000,
                                                       rate=500 if EMULATED else 25_000)
              for way, bucket in interface.flooded.items()}
    wait_until(lambda: all(interface.old.counts(way)[1] > interface.ledger[way][1] for way in BOTH))
    interface.new(f"attach eth0 {options}")
    assert all(flood.running() for flood in floods.values())
    through = {}
    for way, flood in floods.items():
        sent, through[way] = flood.stop().count, interface.arrived(interface.flooded[way])
        interface.note(way, sent - through[way], 0)
    print(f"{dict(interface.ledger)}; {through} got through")
    return through


NOTHING = {"ingress": 0, "egress": 0}


@pytest.mark.parametrize("mode", ["xdp", pytest.param("xdp-generic", marks=host_only), "tc"])
def test_an_upgrade_in_a_flood_passes_nothing_and_keeps_everything(tap, release, mode):
    clean = traces(tap.host)
    interface = OldInterface(tap, release, f"--mode {mode}")
    before = kernel_objects(tap)
    assert upgrade_in_a_flood(interface) == NOTHING
    stats = interface.new.stats()
    assert (stats["mode"], stats["table"]["flows"]) == (mode, 1000)
    interface.assert_taken_over()
    replaced = before - kernel_objects(tap)
    assert replaced >= {each for each in before if each[0] == "prog"}
    wait_until(lambda: not any(bpf.exists(*each) for each in replaced))
    interface.new("detach eth0")
    assert traces(tap.host) == clean


@host_only
def test_the_reports_are_the_same_before_and_after(tap, release):
    interface = OldInterface(tap, release)
    interface.assert_limits_hold()

    def steady(report):
        return [{key: approx(value, abs=60) if key.endswith("seconds_left")
                 else approx(value, abs=0.1) if key in ("level", "fill") else value
                 for key, value in each.items()} for each in report]

    def flows(lbctl):
        return sorted(lbctl.json("flows")["flows"], key=lambda flow: str(
            [flow.get(key) for key in ("limit", "src", "dst", "sport", "dport")]))

    stats, listed = interface.old.stats(), flows(interface.old)
    interface.new("attach eth0")
    after = part_of(interface.new.stats(), stats)
    # The host's own MLD reports are exempt, and a ban may or may not count as a level.
    assert after["exempt"]["packets"] >= stats["exempt"]["packets"]
    assert after["table"]["active"] == approx(stats["table"]["active"], abs=1)
    assert after == {**stats, "limits": steady(stats["limits"]), "exempt": after["exempt"],
                     "table": {**stats["table"], "active": after["table"]["active"]}}
    assert ([flow for flow in part_of(flows(interface.new), listed) if not flow["banned"]]
            == steady(flow for flow in listed if not flow["banned"]))


@pytest.mark.fq
def test_an_upgrade_keeps_shaping_and_the_packets_that_wait(tap, release):
    clean = traces(tap.host)
    interface = OldInterface(tap, release, "--shape --queue 5000 --horizon 10min", "".join(
        f"set-rate flow {rate} --burst 5 --delay --dport {port} --{way} --name {name}-{way}\n"
        for way in BOTH for name, rate, port in [("held", "1/min", 9010), ("paced", "5/s", 9011)]))
    held = {way: new_flow(way, dport=9010) for way in BOTH}
    for way in BOTH:
        assert interface.through(way, [held[way]] * 3) == 1
    before = interface.old.stats()
    assert upgrade_in_a_flood(interface) == NOTHING
    after = interface.new.stats()
    assert part_of(after["shaping"], before["shaping"]) == before["shaping"]
    for way in BOTH:
        assert after["shaping"][way] == {"working": True, "backlog": 2, "drops": 0}
        old, new = (next(limit for limit in stats["limits"] if limit["name"] == f"held-{way}")
                    for stats in (before, after))
        assert part_of(new, old) == old and old["delay"]["longest_seconds"] > 100
        assert interface.through(way, [held[way]] * 5) == 0
        assert interface.new.counts(f"held-{way}") == (5, 3)

        path, packet, times = getattr(tap, way), new_flow(way, dport=9011), []
        capture = path.capture()
        path.send([packet] * 5)
        wait_until(lambda: times.extend(at for at, frame in capture.arrivals()
                                        if frame.endswith(packet)) or len(times) == 5)
        assert times[-1] - times[0] > 0.6
    interface.assert_taken_over()
    interface.new("detach eth0")
    assert traces(tap.host) == clean


@pytest.mark.dispatcher
def test_an_upgrade_under_a_dispatcher_spares_the_neighbour(tap, release):
    tap.host.run("xdp-filter load eth0 --features udp")
    tap.host.run("xdp-filter port 7777")
    interface = OldInterface(tap, release, "--mode xdp")
    assert upgrade_in_a_flood(interface) == NOTHING
    assert tap.host.run("xdp-loader status eth0").stdout.count("lbctl_xdp") == 1
    interface.assert_taken_over()
    interface.new("detach eth0")
    assert not limited(tap) and tap.ingress.passed([udp(dport=7777)]) == 0
    assert len(list(LIBXDP_PINS.iterdir())) == 1


@host_only
@pytest.mark.parametrize("before, after", [("xdp", "tc"), ("tc", "xdp"), ("xdp", "xdp-generic")])
def test_an_upgrade_to_another_mode(tap, release, before, after):
    interface = OldInterface(tap, release, f"--mode {before}")
    through = upgrade_in_a_flood(interface, f"--mode {after}")
    # The one packet in flight can be between the two hooks when an earlier hook takes over.
    assert through["egress"] == 0 and through["ingress"] <= (before == "tc") * 2
    assert interface.new.stats()["mode"] == after
    interface.assert_taken_over()


@host_only
def test_an_upgrade_to_another_table_size_keeps_the_totals(tap, release):
    interface = OldInterface(tap, release)
    interface.new("attach eth0 --flows 50000")
    owner = interface.new.as_user(OWNER)
    assert owner.stats()["table"]["flows"] == 50000 and statements(owner) == interface.policy
    for bucket in interface.buckets:
        if bucket.limit in ("all", "pooled", "lapsing"):
            interface.send(bucket, SENT)
    interface.send(Bucket("plans", [udp("198.19.7.1", dport=9002)], 11), SENT)
    interface.assert_counts(owner)
    assert limited(tap) == BOTH


@host_only
def test_an_upgrade_with_a_policy_keeps_the_levels_of_the_limits_that_stay(tap, release):
    interface = OldInterface(tap, release)
    Path("/run/policy").write_text("\n".join([*interface.policy, "set-rate total 0/s --dport 53"]))
    assert upgrade_in_a_flood(interface, "--config /run/policy") == NOTHING
    assert tap.ingress.passed([udp(dport=53)]) == 0
    interface.new("unset-rate total:dport=53")
    interface.assert_taken_over()


@host_only
def test_an_attach_that_is_refused_leaves_the_interface_to_the_release(tap, release):
    interface = OldInterface(tap, release)
    before = traces(tap.host), kernel_objects(tap)
    Path("/run/policy").write_text("set-rate flow 5/s --delay\n")
    assert "--shape" in interface.new("attach eth0 --config /run/policy", status=None).stderr
    assert (traces(tap.host), kernel_objects(tap)) == before
    interface.assert_limits_hold()
    interface.assert_counts(interface.old.as_user(OWNER))


def remove_xdp(tap):
    tap.host.run("ip link set eth0 xdp off")


@host_only
@pytest.mark.parametrize("mode, lose", [
    ("xdp", remove_xdp),
    ("xdp", remove_egress_hook),
    ("xdp", lambda tap: (remove_xdp(tap), remove_egress_hook(tap))),
    ("tc", lambda tap: tap.host.run("tc filter delete dev eth0 egress")),
    ("tc", lambda tap: tap.host.run("tc qdisc delete dev eth0 clsact")),
    ("xdp", lambda tap: (pins() / "lb_policy").unlink()),
    ("xdp", lambda tap: (tap.host.run(["umount", PINS]), shutil.rmtree(RUN))),
], ids=["ingress", "egress link", "all but the pins", "egress filter", "the qdisc", "a pin",
        "all but the hooks"])
def test_an_upgrade_repairs_what_was_lost(tap, release, mode, lose):
    clean = traces(tap.host)
    interface = OldInterface(tap, release, f"--mode {mode}")
    lose(tap)
    interface.new("attach eth0")
    assert interface.new.stats()["mode"] == mode
    interface.assert_taken_over()
    interface.new("detach eth0")
    assert traces(tap.host) == clean


@host_only
def test_an_interface_that_is_made_again_gets_the_policy_of_the_release(net, release):
    former = OldInterface(net.tap(), release)
    objects = kernel_objects(former.tap)
    former.tap.host.ip("link delete eth0")
    tap = net.tap(former.tap.host)
    assert "former eth0" in tap.lbctl(f"attach eth0 --owner {OWNER}").stdout
    owner = tap.lbctl.as_user(OWNER)
    assert statements(owner) == former.policy and owner.stats()["table"]["flows"] == 1000
    assert limited(tap) == BOTH
    assert tap.ingress.passed([udp("198.19.7.1", dport=9002)] * SENT) == 11
    wait_until(lambda: not any(bpf.exists(*each) for each in objects))


@pytest.mark.parametrize("mode", [
    "xdp", *(pytest.param(mode, marks=host_only) for mode in ("xdp-generic", "tc"))])
def test_detach_removes_what_the_release_attached(tap, release, mode):
    clean = traces(tap.host)
    tap.lbctl.released(release)(f"attach eth0 --mode {mode} --owner {OWNER} --flows 1000")
    objects = kernel_objects(tap)
    tap.lbctl("detach eth0")
    assert traces(tap.host) == clean
    wait_until(lambda: not any(bpf.exists(*each) for each in objects))


@host_only
def test_several_interfaces_of_the_release_take_one_file(net, release):
    """One of them is still attached, and the other has been deleted and made again."""
    live = net.tap()
    net.tap(live.host, "eth1")
    for dev in ("eth0", "eth1"):
        live.lbctl.released(release)(f"attach {dev} --flows 1000")
    live.host.ip("link delete eth1")
    again = net.tap(live.host, "eth1")
    Path("/run/policy").write_text("set-rate src 1/hour --burst 3\n")
    assert live.lbctl("attach eth0 eth1 --config /run/policy").stderr == ""
    assert [link.ingress.passed([udp()] * 10) for link in (live, again)] == [3, 3]


@host_only
def test_detach_forgets_a_deleted_interface_of_the_release(tap, release):
    tap.lbctl.released(release)("attach eth0")
    tap.host.ip("link delete eth0")
    tap.lbctl("detach eth0")
    assert not RUN.exists()


@host_only
def test_other_commands_name_the_remedy_and_change_nothing(tap, release):
    interface = OldInterface(tap, release)
    for lbctl in (interface.new, interface.new.as_user(OWNER)):
        for command in ["stats", "stats --reset", "show", "flows", "monitor --count 1", "metrics",
                        "set-rate flow 5/s", "unset-rate all", "allow --dport 53", "apply -",
                        "unallow --from 203.0.113.0/26", "sync --redis unix:///run/none"]:
            assert REMEDY in lbctl(command, status=1, input="allow --dport 53").stderr, command
    assert statements(interface.old) == interface.policy
    interface.assert_limits_hold()
    interface.assert_counts(interface.old)


@host_only
def test_the_release_leaves_an_upgraded_interface_alone_and_can_detach_it(tap, release, mode):
    clean = traces(tap.host)
    interface = OldInterface(tap, release, f"--mode {mode}")
    interface.new("attach eth0")
    for lbctl, command in [(interface.old, "attach eth0"), (interface.old, "set-rate flow 5/s"),
                           (interface.old.as_user(OWNER), "set-rate flow 5/s")]:
        assert "layout version" in lbctl(command, status=1).stderr
    interface.assert_taken_over()
    interface.old("detach eth0")
    assert not limited(tap)
    tap.lbctl("detach eth0", status=None)
    assert traces(tap.host) == clean


@host_only
def test_upgrade_takes_every_attached_interface_and_no_other(net, release):
    interface = OldInterface(net.tap(), release)
    host = interface.tap.host
    net.tap(host, "eth1")
    net.tap(host, "eth2")
    host.lbctl("attach eth2 --flows 1000")
    assert host.lbctl("upgrade").stdout == "Upgraded eth0.\nRenewed eth2.\n"
    host.lbctl("detach eth2")
    interface.assert_taken_over()


@pytest.fixture
def old(tap, release):
    """The release, attached to the tap with no policy."""
    tap.lbctl.released(release)("attach eth0 --flows 1000")
    return tap.lbctl.released(release)


@host_only
def test_buckets_in_the_far_sets_are_found_after_an_upgrade(tap, old):
    old(f"set-rate flow 1/hour --burst {BURST}")
    received = tap.ingress.capture()
    tap.ingress.traffic(udp(CROWD[4]), flows=500, count=500 * 4).wait()
    tap.lbctl("attach eth0")
    tap.ingress.traffic(udp(CROWD[4]), flows=500, count=500 * SENT).wait()
    assert received.count() == 500 * BURST


@host_only
@pytest.mark.parametrize("customer", ["", "--for 192.0.2.0/24"], ids=["limit", "customer"])
def test_a_level_whose_old_rate_would_have_emptied_it_is_kept(tap, old, customer):
    old("set-rate src 3/s")
    old(f"set-rate src 10/s --burst 10 {customer}")
    start = time.monotonic()
    tap.ingress.send([udp()] * 15)
    old(f"set-rate src 1/hour --burst 10 {customer}")
    slowed = time.monotonic()
    let_pass(1.1, "the earlier rate would empty the bucket")
    tap.lbctl("attach eth0")
    assert tap.ingress.passed([udp()] * 10) <= 10 * (slowed - start) + 1


@host_only
def test_a_ban_ends_on_time_after_an_upgrade_and_leaves_no_level(tap, old):
    old("set-rate src 100/s --burst 10 --ban 2s")
    start = time.monotonic()
    tap.ingress.send([udp()] * 100)
    banned = time.monotonic()
    let_pass(0.1, "the bucket leaks out")
    tap.lbctl("attach eth0")
    tap.lbctl("set-rate src 1/min --burst 100 --ban 2s")
    assert tap.ingress.passed([udp()]) == 0 or time.monotonic() > start + 2
    sleep_until(banned + 2)
    assert tap.ingress.passed([udp()] * 100) == 100


@host_only
@pytest.mark.parametrize("ending", ["", "--ban 50ms"], ids=["ended", "cut short"])
def test_a_ban_that_the_release_ended_stays_ended(tap, old, ending):
    old("set-rate src 100/s --burst 10 --ban 10min")
    tap.ingress.send([udp()] * 100)
    old(f"set-rate src 100/s --burst 10 {ending}")
    let_pass(0.1, "the shortened ban ends")
    tap.lbctl("attach eth0")
    tap.lbctl("set-rate src 100/s --burst 10 --ban 10min")
    assert tap.ingress.passed([udp()] * 10) == 10


@host_only
def test_a_limit_lapses_on_time_after_an_upgrade(tap, old):
    start = time.monotonic()
    old("set-rate src 0/s --expire 2s")
    set_at = time.monotonic()
    tap.lbctl("attach eth0")
    assert tap.ingress.passed([udp()]) == 0 or time.monotonic() > start + 1.99
    sleep_until(set_at + 2)
    assert tap.ingress.passed([udp()]) == 1


@host_only
def test_hosts_of_both_versions_share_a_pool_while_one_is_upgraded(net):
    fleet = Fleet(net)
    fleet.redis.start()
    upgraded, *_ = members = [fleet.add(released=released) for released in (True, True, False)]
    for member in members:
        member.offer(2000)
        member.start_sync()

    def shares_are_even():
        return all(member.await_lease(hosts=3)["share_per_second"] == approx(333, rel=0.05)
                   for member in members)

    def assert_the_rate_holds(start):
        passed = sum(member.capture.count() for member in members)
        assert 0 < passed <= 1000 * (time.monotonic() - start) + 2 * 250

    wait_until(shares_are_even)
    start = time.monotonic()
    fleet.measure(0)
    # The old sync goes on running until it is restarted, as after a package's upgrade.
    upgraded.tap.host.lbctl("attach eth0")
    upgraded.lbctl = upgraded.tap.host.lbctl.as_user(OWNER)
    pool = upgraded.pool()
    assert pool["lease"] != "none" and pool["hosts"] == 3
    assert pool["share_per_second"] == approx(333, rel=0.05)
    let_pass(1.5, "the old sync meets the upgraded maps")
    upgraded.sync.terminate()
    upgraded.sync.wait()
    restarted = time.monotonic()
    upgraded.start_sync()
    wait_until(lambda: upgraded.pool()["lease_age_seconds"] < time.monotonic() - restarted)
    wait_until(shares_are_even)
    let_pass(1, "the rate is measured with the new sync too")
    assert_the_rate_holds(start)
    members[1].offer(0)
    wait_until(lambda: all(member.pool()["share_per_second"] > 450
                           for member in (upgraded, members[2])))


@host_only
def test_an_upgrade_that_finds_damage_names_only_a_remedy_that_works(tap):
    old = tap.lbctl.released()
    old("attach eth0 --flows 1000")
    old(["ban", *(f"10.0.{number // 100}.{number % 100 * 2}" for number in range(1000))])
    with bpf.opened("bpf_obj_get", bytes(pins() / "lb_ban_pages")) as pages:
        bpf.call("bpf_map_delete_elem", pages, next(bpf.keys_of(pages)))
    message = tap.lbctl("attach eth0", status=1).stderr
    assert "bans are damaged" in message and "unban" not in message
    assert "sudo lbctl detach eth0" in message
    tap.lbctl("detach eth0")
