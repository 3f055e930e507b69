"""The policy picks which instance of the datapath judges a packet, and nobody can tell."""
import itertools

import pytest

from harness.frames import udp
from harness.sandbox import EMULATED
from harness.traffic import CROWD

pytestmark = pytest.mark.datapath

FLOWS = 20
BURST = 40
LIMIT = f"set-rate src 1/hour --burst {BURST}"
WIDE = "1000000/s --burst 1000000"
# With each of these beside it, another instance judges the limit.
NEIGHBOURS = [
    "",
    "allow --from 203.0.113.0/24",
    f"set-rate total {WIDE}",
    f"set-rate flow {WIDE} --drop early",
    "set-rate total unlimited",
]


def test_a_change_of_instance_under_traffic_loses_no_level_and_no_count(tap, mode, family):
    """The buckets fill slowly, so that they are partly full at many changes and full at others."""
    tap.attach(LIMIT, mode=mode, options="--flows 10000")
    offered = 2 * FLOWS * BURST
    traffic = tap.ingress.traffic(udp(CROWD[family]), flows=FLOWS, count=offered,
                                  rate=offered / (3 if EMULATED else 1))
    for neighbour in itertools.cycle(NEIGHBOURS):
        tap.lbctl("apply -", input=f"{LIMIT}\n{neighbour}\n")
        if not traffic.running() and not neighbour:
            break
    assert traffic.wait().count == offered
    assert tap.lbctl.counts("src") == (FLOWS * BURST, offered - FLOWS * BURST)


def test_a_run_of_packets_for_the_general_instance_changes_no_verdict(tap, mode):
    """After such a run, everyday packets go the general way too, for a while."""
    tap.attach(LIMIT, "set-rate total 1/hour --burst 5 --dport 53", mode=mode)
    assert tap.ingress.passed([udp("192.0.2.7", dport=53)] * 20) == 5
    assert tap.ingress.passed([udp("192.0.2.7", dport=54)] * 200) == BURST - 5
    assert tap.lbctl.counts("src") == (BURST, 200 - (BURST - 5))
