"""--drop fair under a flood from forged sources, and the fragments of dropped datagrams."""
import itertools
import json
from pathlib import Path

import pytest

from harness import frames, pcap
from harness.capture import Sink
from harness.fleet import Fleet
from harness.frames import udp
from harness.host import let_pass, wait_until
from harness.traffic import CROWD

host_only = pytest.mark.host_only

REGULARS = {4: "198.51.100.0", 6: "2001:db8:50::1"}
NEWCOMERS = {4: "100.64.0.0", 6: "2001:db8:60::1"}
LIMIT = "total 400/s --burst 200 --drop fair --name all"
_unused = itertools.count(0, 20_000)  # sources, since those that come again count as retries


def calm(path, family):
    """50 sources come often enough, and for long enough, to be regulars."""
    path.traffic(udp(REGULARS[family], size=100), flows=50, rate=200, seconds=3.2).wait()


def flood(path, family, seconds=2, **headers):
    return path.traffic(udp(CROWD[family], **{"size": 100, **headers}), flows=1 << 17, rate=8000,
                        seconds=seconds, skip=next(_unused))


def share_through(path, family, sources, flows, **flood_headers):
    """Of packets from those sources, once the flood has been on for half a second."""
    forged = flood(path, family, **flood_headers)
    let_pass(0.5, "the flood is noticed, as it must be within this time")
    capture = path.capture()
    real = path.traffic(udp(sources[family], size=100, payload=b"real"), flows=flows, rate=100,
                        count=100).wait()
    forged.wait()
    let_pass(0.5, "the longest delay passes")
    return sum(b"real" in each.frame for each in capture.arrivals()) / real.count


@host_only
@pytest.mark.parametrize("mode, family, limit", [
    ("xdp", 4, LIMIT), ("tc", 6, "total 320kbit --burst 20KB --drop fair --name all")])
def test_regulars_get_through_a_flood_that_looks_like_them_and_stay_known(tap, mode, family, limit):
    tap.attach(f"set-rate {limit}", mode=mode)
    calm(tap.ingress, family)
    assert tap.lbctl.limit()["fair"] | {"passed": 0, "dropped": 0} == {
        "state": "calm", "regulars": 50, "flood": {}, "passed": 0, "dropped": 0}
    tap.lbctl("apply -", input="set-rate src 1000/s\n")
    tap.lbctl("apply -", input=f"set-rate src 1000/s\nset-rate {limit}\n")
    tap.lbctl("attach eth0")
    assert share_through(tap.ingress, family, REGULARS, 50) >= 0.99
    entry = tap.lbctl.limit("all")
    assert entry["fair"]["passed"]["regular"] >= 99
    for verdict in ("passed", "dropped"):
        assert sum(entry["fair"][verdict].values()) == entry[verdict]["packets"]


@host_only
def test_newcomers_get_past_a_flood_that_looks_different_and_the_reports_say_how(tap):
    tap.attach(f"set-rate {LIMIT}")
    calm(tap.ingress, 4)
    assert share_through(tap.ingress, 4, NEWCOMERS, 100, ttl=243, size=54) >= 0.95
    forged = flood(tap.ingress, 4, seconds=20, ttl=243, size=54)
    wait_until(lambda: tap.lbctl.limit()["fair"]["flood"] == {"ttl": 243, "length": 40})
    assert " flood " in (table := tap.lbctl("stats").stdout) and "TTL 243, length 40" in table
    metrics = tap.lbctl("metrics").stdout
    for series in ['state{interface="eth0",limit="all",state="flood"} 1',
                   'regulars{interface="eth0",limit="all"} 50',
                   'flood_header{interface="eth0",limit="all",field="ttl"} 243']:
        assert f"lbctl_fair_{series}\n" in metrics
    monitor = tap.lbctl("monitor --count 20 --json")
    assert "all is in a flood (TTL 243, length 40), and knows 50 regulars" in monitor.stderr
    assert ("flood", "suspect") in {(drop["reason"], drop["class"])
                                    for drop in map(json.loads, monitor.stdout.splitlines())}
    forged.stop()
    wait_until(lambda: tap.lbctl.limit()["fair"]["state"] == "calm")


@host_only
@pytest.mark.parametrize("mode, family", [("xdp", 4), ("tc", 6)])
def test_a_crowd_of_newcomers_gets_the_whole_rate_and_no_more(tap, mode, family):
    """Nothing is held back for regulars who are not there."""
    rate, burst = 400, 200
    tap.attach(f"set-rate {LIMIT}", mode=mode)
    calm(tap.ingress, family)
    capture = tap.ingress.capture()
    varied = [udp(NEWCOMERS[family], size=size, ttl=ttl)
              for ttl in (52, 57, 116) for size in (80, 100)]
    crowd = tap.ingress.traffic(*varied, flows=1 << 17, rate=3 * rate, seconds=4).wait()
    through = len(capture.arrivals())
    print(f"{through} of {crowd.count} in {crowd.seconds:.3f} s")
    assert rate * crowd.seconds <= through <= rate * crowd.seconds + burst + 1


@pytest.mark.fq
def test_regulars_get_through_under_delay(tap):
    tap.attach("set-rate total 400/s --burst 100 --drop fair --delay", options="--shape")
    calm(tap.ingress, 4)
    assert share_through(tap.ingress, 4, REGULARS, 50) >= 0.95


@host_only
def test_regulars_get_through_under_a_shared_limit(net):
    fleet = Fleet(net)
    fleet.redis.start()
    member = fleet.add()
    member.lbctl("apply -", input=f"set-rate {LIMIT} --shared web\n")
    member.start_sync()
    member.await_lease(hosts=1, name="all")
    calm(member.tap.ingress, 4)
    assert share_through(member.tap.ingress, 4, REGULARS, 50) >= 0.99


@host_only
def test_simulate_knows_the_regulars_too(net):
    def regulars(start, count):
        return [(start + nth / 100, udp(f"198.51.100.{nth % 50}")) for nth in range(count)]

    forged = [(5 + nth / 8000, udp(f"198.18.{nth // 256}.{nth % 256}")) for nth in range(8000)]
    Path("/run/capture").write_bytes(pcap.classic(
        [(when, frames.ether(packet)) for when, packet in sorted(regulars(1, 500) + forged)]))
    (limit,) = net.host().lbctl.json(f"simulate {LIMIT} --pcap /run/capture")["limits"]
    assert (limit["fair"]["regulars"], limit["fair"]["dropped"]["regular"]) == (50, 0)
    assert limit["dropped"]["packets"] > 7000


RESOLVER = {4: "203.0.113.53", 6: "2001:db8:53::53"}


def answer(source, ident):
    return frames.fragments(udp(source, sport=53, size=4000), ident=ident)


@host_only
@pytest.mark.parametrize("mode, family", [("xdp", 4), ("tc", 4), ("xdp", 6)])
def test_a_resolvers_large_answers_survive_a_limited_reflection_flood(tap, mode, family):
    """The flood's later fragments are ten times what the kernel's queue holds."""
    tap.attach("set-rate total 10/s --proto udp --sport 53", f"allow --from {RESOLVER[family]}",
               mode=mode)
    sink, answers = Sink(tap.host), 0
    for number in range(60):
        reflector = {4: f"198.18.0.{number}", 6: f"2001:db8:100:{number}::1"}[family]
        tap.ingress.send(piece for ident in range(150) for piece in answer(reflector, ident))
        tap.ingress.send(answer(RESOLVER[family], number))
        answers += sum(sender[0].endswith(RESOLVER[family]) for _, sender in sink.datagrams())
    print(f"{answers} of 60 answers")
    assert answers >= 57
    passed, dropped = tap.lbctl.counts()
    assert dropped == 4 * (60 * 150 - passed)


@pytest.mark.datapath
@pytest.mark.parametrize("way", ["ingress", "egress"])
def test_later_fragments_share_the_fate_of_their_own_first_one(tap, family, way):
    path, source = getattr(tap, way), RESOLVER[family]
    tap.attach(f"set-rate total 1/hour --burst 1 --proto udp --sport 53 --{way} --name first")
    kept, lost = answer(source, 1), answer(source, 2)
    assert path.passed([kept[0], lost[0], *kept[1:], *lost[1:]]) == 4
    assert path.passed(answer(source, 3)[1:]) == 3
    tap.lbctl(f"set-rate total unlimited --proto udp --sport 53 --{way} --name first")
    assert path.passed(lost) == 4


def test_a_limit_that_counts_dropped_packets_counts_orphaned_fragments_too(tap):
    source = RESOLVER[4]
    tap.attach("set-rate total 0/s --proto udp --sport 53 --name first",
               "set-rate src 1/hour --burst 6 --ban 1h --count-dropped")
    assert tap.ingress.passed(answer(source, 1)) == 0 and tap.lbctl.limit("src")["bans"] == 0
    assert tap.ingress.passed(answer(source, 2)) == 0 and tap.lbctl.limit("src")["bans"] == 1
