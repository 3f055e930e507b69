"""The default table, under more flows than it holds and under just as many."""
import time

import pytest

from harness.capture import Sink
from harness.frames import udp
from harness.traffic import CROWD

pytestmark = pytest.mark.host_only

DEFAULT_FLOWS = 262_144


@pytest.mark.parametrize("offender_burst", [100, 1], ids=["bursty", "steady"])
def test_a_flood_neither_frees_an_offender_nor_shuts_out_newcomers(tap, record_property,
                                                                   offender_burst):
    tap.attach("set-rate flow 1/min")
    Sink(tap.host)
    offender, newcomers = Sink(tap.host, 9001), Sink(tap.host, 9002)
    flooded = 0

    def flood(count):
        nonlocal flooded
        tap.ingress.traffic(udp(CROWD[4]), flows=2_000_000, skip=flooded, count=count).wait()
        flooded += count

    start = time.monotonic()
    flood(500_000)
    offences = [offender_burst] * 100 if offender_burst > 1 else [1] * 30 + [997] * 10
    for turn, count in enumerate(offences):
        tap.ingress.send([udp(dport=9001)] * count)
        tap.ingress.send(udp("198.51.100.1", sport=2000 + number, dport=9002)
                         for number in range(turn, 1000, len(offences)))
        flood(1_000_000 // len(offences))
    flood(2_000_000 - flooded)

    through = len(offender.datagrams())
    record_property("offender", through)
    assert 10 <= through <= 15, f"in {time.monotonic() - start:.0f} s"
    assert len(newcomers.datagrams()) == 1000
    stats = tap.lbctl.stats()
    assert stats["table"]["evictions"] > 1_000_000
    assert tap.lbctl.counts() == (2_000_000 + 1000 + through, 10_000 - through)


def test_the_table_holds_as_many_offenders_as_it_says(tap, record_property, family):
    tap.attach("set-rate flow 1/hour --burst 1")
    Sink(tap.host)
    capture = tap.ingress.capture()
    tap.ingress.traffic(udp(CROWD[family]), flows=DEFAULT_FLOWS, count=DEFAULT_FLOWS).wait()
    assert capture.count() == DEFAULT_FLOWS
    tap.ingress.traffic(udp(CROWD[family]), flows=DEFAULT_FLOWS, count=2 * DEFAULT_FLOWS).wait()
    table = tap.lbctl.stats()["table"]
    record_property("evictions", table["evictions"])
    assert capture.count() < DEFAULT_FLOWS / 1000
    assert table["evictions"] < DEFAULT_FLOWS / 1000
    assert table["active"] == pytest.approx(DEFAULT_FLOWS, rel=0.001)
