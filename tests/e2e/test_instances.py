"""The policy picks which instance of the datapath judges a packet, and nobody can tell."""
import itertools

import pytest

from harness.frames import udp
from harness.sandbox import EMULATED
from harness.traffic import CROWD

pytestmark = [pytest.mark.datapath, pytest.mark.reuses_tap]

FLOWS = 20
BURST = 40
LIMIT = f"set-rate src 1/hour --burst {BURST}"
WIDE = "1000000/s --burst 1000000"
# What stands beside the limit decides which instance judges it.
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
