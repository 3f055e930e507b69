"""The bucket's arithmetic, as a receiver sees it."""
import time

import pytest

from harness import worked_example
from harness.capture import Sink
from harness.frames import CLIENT, SERVER, udp
from harness.host import CPUS, on_cpu
from harness.traffic import CROWD, span


def play_on_time(link):
    """Ahead of other processes, since a burst that is 100 ms late could change a count."""
    link.lbctl("set-rate flow 5/s")
    with on_cpu(CPUS[0], realtime=True):
        ends, start = [], time.monotonic()
        through = link.ingress.play(udp(sport=1001), worked_example.SCHEDULE,
                                    lambda *_: ends.append(time.monotonic() - start))
    late = max(end - second for end, (second, _) in zip(ends, worked_example.SCHEDULE))
    assert late < 0.1, "this machine is too busy to send a burst on time"
    return through


def test_the_worked_example(veth, mode):
    Sink(veth.host)
    veth.attach(mode=mode)
    assert veth.ingress.passed([udp()] * 30) == 30, "nothing is limited until a rate is set"
    through = play_on_time(veth)
    assert [sent - arrived for sent, arrived in zip(worked_example.INCOMING, through)] \
        == worked_example.DROPPED
    stats = veth.lbctl.stats()
    (limit,) = stats["limits"]
    assert (stats["name"], stats["mode"], stats["table"]["flows"]) == ("eth0", mode, 262144)
    assert (limit["name"], limit["rate"]["per_second"], limit["rate"]["unit"], limit["burst"]) \
        == ("flow", 5, "packets", 10)
    assert limit["passed"] == {"packets": 45, "bytes": 45 * 64}
    assert limit["dropped"] == {"packets": 53, "bytes": 53 * 64}


def send_from_two_cpus(tap, **options):
    start = time.monotonic() + 0.2
    runs = [queue.traffic(udp(CROWD[4]), cpu=cpu, start=start, **options)
            for queue, cpu in zip(tap.queues, CPUS)]
    return [run.wait() for run in runs]


@pytest.mark.two_cpus
@pytest.mark.parametrize("mode, scope, rate, burst", [
    ("xdp", "flow", 1000, 250),
    pytest.param("xdp", "flow", 100_000, 100, marks=pytest.mark.host_only),
    pytest.param("tc", "flow", 100_000, 25_000, marks=pytest.mark.host_only),
    pytest.param("xdp", "total", 100_000, 25_000, marks=pytest.mark.host_only),
])
def test_one_flow_on_two_cpus_keeps_its_rate(net, record_property, mode, scope, rate, burst):
    tap = net.tap(queues=2).attach(f"set-rate {scope} {rate}/s --burst {burst}", mode=mode)
    Sink(tap.host)
    capture = tap.ingress.capture()
    runs = send_from_two_cpus(tap, seconds=2)
    passed, dropped = tap.lbctl.counts()
    allowance = burst + rate * span(*runs)
    record_property("share of allowance", passed / allowance)
    assert passed + dropped == sum(run.count for run in runs)
    assert capture.count() == passed
    assert burst < passed <= allowance * 1.01


@pytest.mark.two_cpus
@pytest.mark.host_only
def test_flows_that_two_cpus_create_at_once_get_one_bucket(net, record_property):
    flows = 50_000
    tap = net.tap(queues=2).attach("set-rate flow 1/day --burst 1")
    Sink(tap.host)
    send_from_two_cpus(tap, count=flows, flows=flows, rate=50_000)
    passed, dropped = tap.lbctl.counts()
    record_property("passed", passed)
    assert passed + dropped == 2 * flows
    assert flows <= passed <= flows * 1.01


@pytest.mark.datapath
@pytest.mark.parametrize("mode", ["xdp", "tc"])
def test_packets_and_bytes_in_both_directions_and_families(tap, mode):
    Sink(tap.host)
    tap.attach("set-rate flow 1/hour --burst 7 --name in",
               "set-rate flow 8kbit --burst 100KB --egress --name out", mode=mode)
    for family in (4, 6):
        assert tap.ingress.passed([udp(family=family)] * 20) == 7
        start = time.monotonic()
        through = tap.egress.passed([udp(SERVER[family], CLIENT[family], size=1000)] * 150)
        assert 100 <= through <= 101 + (time.monotonic() - start)
    assert tap.lbctl.counts("in") == (14, 26)
    assert sum(tap.lbctl.counts("out", unit="bytes")) == 300 * 1000


@pytest.mark.host_only
@pytest.mark.parametrize("rate", [100, 5000])
def test_a_steady_overload_gets_the_rate(tap, rate):
    tap.attach(f"set-rate flow {rate}/s --burst 1s")
    Sink(tap.host)
    run = tap.ingress.traffic(udp(), rate=4 * rate, seconds=1.5).wait()
    passed, _ = tap.lbctl.counts()
    assert passed == pytest.approx(rate + rate * run.seconds, rel=0.03)


@pytest.mark.host_only
def test_zero_drops_all_and_unlimited_only_counts(tap):
    tap.attach("set-rate total 0/s")
    assert tap.ingress.passed([udp()] * 20) == 0
    tap.lbctl("unset-rate total")
    tap.lbctl("set-rate flow unlimited")
    assert tap.ingress.passed([udp()] * 500) == 500
    assert tap.lbctl.counts() == (500, 0)


@pytest.mark.host_only
def test_unset_rate_and_detach_end_the_limiting(tap, mode):
    for ending in ("unset-rate flow", "detach eth0"):
        tap.attach("set-rate flow 1/hour", mode=mode)
        assert tap.ingress.passed([udp()] * 30) == 10
        tap.lbctl(ending)
        assert tap.ingress.passed([udp()] * 30) == 30
