"""--delay: packets leave evenly, in order, and only those of the limit wait."""
import itertools
import socket
import statistics
import struct
import time

import pytest

from harness import frames, sandbox, transfer
from harness.host import sleep_until, wait_until
from harness.network import Network
from harness.worked_example import DROPPED, INCOMING, SCHEDULE

pytestmark = pytest.mark.fq

# Of a moment that the test process itself, or an emulated timer, may miss.
SLACK = 0.1
serials = itertools.count()


@pytest.fixture(params=["ingress", "egress"])
def way(request):
    return request.param


@pytest.fixture(scope="module")
def tap():
    """One for all these tests, as attaching takes long under emulation."""
    with sandbox.fresh_machine(), Network() as network:
        link = network.tap()
        link.host.socket(socket.AF_INET6, socket.SOCK_DGRAM).bind(("::", 9000))  # no ICMP errors
        yield link.attach(options="--shape --flows 4096")


def set_rates(link, *limits):
    """Replaces the policy. New names give new buckets and counters."""
    link.lbctl("apply -", input="".join(f"set-rate {limit} --name n{next(serials)}\n"
                                        for limit in limits))


def numbered(count, first=0, **fields):
    return [frames.udp(payload=struct.pack("!I", first + each), **fields) for each in range(count)]


def number(arrival):
    return struct.unpack("!I", arrival.frame[-4:])[0]


def collect(capture, count):
    arrivals = []
    wait_until(lambda: arrivals.extend(capture.arrivals()) or len(arrivals) >= count)
    return arrivals


def median_gap(arrivals):
    return statistics.median(b.time - a.time for a, b in zip(arrivals, arrivals[1:]))


def span(arrivals):
    return arrivals[-1].time - arrivals[0].time


@pytest.mark.datapath
def test_the_worked_example_leaves_evenly_in_both_directions_and_families(tap):
    set_rates(tap, "flow 5/s --delay", "flow 5/s --delay --egress")
    paths = [tap.ingress, tap.egress]
    flows = [(path, family) for path in paths for family in (4, 6)]
    for path, family in flows:  # emulation is slow over code that it has not run before
        capture = path.capture()
        path.send(numbered(2, family=family, sport=1))
        collect(capture, 2)
    captures = {path: path.capture() for path in paths}
    bursts = {flow: [numbered(count, 100 * second, family=flow[1])
                     for second, count in enumerate(INCOMING)] for flow in flows}

    starts = {}
    for second, (moment, _) in enumerate(SCHEDULE):
        for flow in flows:
            sleep_until(starts[flow] + moment if second else time.monotonic() + 0.22)
            starts.setdefault(flow, time.monotonic())
            flow[0].send(bursts[flow][second])

    for path in paths:
        both = collect(captures[path], 90)
        for family in (4, 6):
            arrivals = [each for each in both if frames.version(each.frame[14:]) == family]
            sent_in = [number(each) // 100 for each in arrivals]
            left_in = [int(each.time - arrivals[0].time + SLACK) for each in arrivals]
            dropped = [count - sent_in.count(at) for at, count in enumerate(INCOMING)]
            print(f"IPv{family}: dropped {dropped}, median gap {median_gap(arrivals):.4f} s")
            assert dropped == DROPPED
            assert [left_in.count(second) for second in range(9)] == [5] * 9
            assert median_gap(arrivals) == pytest.approx(0.2, abs=0.005)


def test_a_deep_queue_arrives_whole_and_in_order(tap, way):
    set_rates(tap, f"flow 100/s --burst 500 --delay --{way}")
    path = getattr(tap, way)
    capture = path.capture()
    path.send(numbered(500))
    arrivals = collect(capture, 500)
    print(f"span {span(arrivals):.3f} s, median gap {median_gap(arrivals):.4f} s")

    assert [number(each) for each in arrivals] == list(range(500))
    assert span(arrivals) == pytest.approx(4.99, abs=2 * SLACK)
    assert median_gap(arrivals) == pytest.approx(0.01, abs=0.002)
    stats = tap.lbctl.stats()
    (limit,) = stats["limits"]
    assert (limit["passed"]["packets"], limit["dropped"]["packets"]) == (500, 0)
    assert 490 <= limit["delayed"]["packets"] <= 499
    assert 4 < limit["delay"]["longest_seconds"] < 5
    assert 2 < limit["delay"]["mean_seconds"] <= 2.5
    assert stats["shaping"][way] == {"working": True, "backlog": 0, "drops": 0}


def test_many_flows_wait_each_on_its_own_and_hold_up_nothing_else(tap, way):
    set_rates(tap, f"flow 12/min --delay --dport 9000 --{way}")
    path = getattr(tap, way)
    capture = path.capture()
    twice = [packet for flow in range(1000) for packet in numbered(1, flow, sport=2000 + flow) * 2]
    others = [numbered(1, 1000 + flow, sport=2000 + flow, dport=53)[0] for flow in range(200)]
    path.send(twice + others)
    sent = time.time()

    times = {}
    for arrival in collect(capture, 2200):
        times.setdefault(number(arrival), []).append(arrival.time)
    # Two flows share one of fq's four million queues now and then, and one waits for the other.
    gaps = [times[flow][1] - times[flow][0] for flow in range(1000)]
    paced = sum(gap == pytest.approx(5, abs=0.5) for gap in gaps)
    prompt = sum(times[1000 + flow][0] < sent + 0.5 for flow in range(200))
    print(f"{paced} flows paced, median gap {statistics.median(gaps):.4f} s, {prompt} not held up")
    assert paced >= 995 and prompt >= 198
    assert statistics.median(gaps) == pytest.approx(5, abs=0.02)


def test_a_byte_rate_spaces_packets_by_their_size(tap, way):
    set_rates(tap, f"total 80kbit --burst 20KB --delay --{way}")
    path = getattr(tap, way)
    capture = path.capture()
    path.send([frames.udp(size=size) for size in [1000, 250] * 10])
    arrivals = collect(capture, 20)
    gaps = [b.time - a.time for a, b in zip(arrivals, arrivals[1:])]
    assert statistics.median(gaps[0::2]) == pytest.approx(0.1, abs=0.005)
    assert statistics.median(gaps[1::2]) == pytest.approx(0.025, abs=0.005)


def test_stacked_delays_release_a_packet_when_the_last_lets_it(tap):
    set_rates(tap, "flow 5/s --delay --dport 9000", "total 50/s --burst 100 --delay")
    capture = tap.ingress.capture()
    tap.ingress.send(numbered(10) + numbered(40, 100, dport=53))
    arrivals = collect(capture, 50)
    slow = [each for each in arrivals if number(each) < 100]
    fast = [each for each in arrivals if number(each) >= 100]

    assert median_gap(slow) == pytest.approx(0.2, abs=0.005)
    assert median_gap(fast) == pytest.approx(0.02, abs=0.004)
    # The slow flow's 1.8 s cost the other only its ten turns in the shared bucket.
    assert fast[-1].time - slow[0].time == pytest.approx(49 / 50, abs=2 * SLACK)


def test_a_dry_run_delays_nothing(tap):
    set_rates(tap, "flow 1/s --delay --dry-run")
    assert tap.ingress.passed(numbered(20)) == 20


def test_the_detour_leaves_the_firewall_mark_alone(tap):
    set_rates(tap, "flow 50/s --delay")
    tap.host.run("nft -f -", input="""table ip test {
        chain input { type filter hook input priority 0; udp dport 9000 meta mark 0 counter; }
    }""")
    tap.ingress.send(numbered(5))
    wait_until(lambda: "packets 5 " in tap.host.run("nft list ruleset").stdout)


def test_a_sender_that_ignores_marks_is_held_to_the_rate(tap):
    set_rates(tap, "flow 100/s --burst 25 --delay --drop early")
    capture = tap.ingress.capture()
    sent = tap.ingress.traffic(frames.udp(tos=2), rate=500, seconds=2).wait()
    limit = tap.lbctl.limit()
    arrivals = collect(capture, limit["passed"]["packets"])
    assert 100 <= len(arrivals) <= 25 + 100 * sent.seconds + 1
    assert median_gap(arrivals) == pytest.approx(0.01, abs=0.002)
    assert sum(each.frame[15] == 3 for each in arrivals) == limit["ecn_marks"] >= 3


def test_a_ping_beside_a_delayed_bulk_transfer_stays_quick(net):
    link = transfer.LongLink(net, 0.01)
    link.attach("set-rate flow 2mbit --burst 1s --delay", options="--shape --flows 4096")
    pinger = link.peer.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)
    pinger.settimeout(10)
    round_trips = []

    def ping():
        start = time.monotonic()
        pinger.sendto(frames.icmp()[20:], (frames.SERVER[4], 0))
        pinger.recv(100)
        round_trips.append(time.monotonic() - start)

    bulk = transfer.Transfer(link)
    transfer.run([bulk], 4, ping)
    assert bulk.median_rtt > 0.1
    assert statistics.median(round_trips) < bulk.median_rtt / 4
    assert link.lbctl.stats()["shaping"]["ingress"]["drops"] == 0
