"""Surges in `lbctl events`, and the interface's totals. tests/unit/test_surge.c has long runs."""
import json
import socket
import time
from pathlib import Path

import pytest

from harness import frames
from harness.frames import udp
from harness.host import let_pass
from harness.traffic import CROWD
from test_events import Reader

pytestmark = pytest.mark.host_only


@pytest.mark.parametrize("mode", ["xdp", "tc"])
def test_all_that_arrives_is_counted_with_a_limit_or_without(tap, mode):
    tap.attach(mode=mode).ingress.send([udp(size=100)] * 3)
    tap.lbctl("set-rate total 0/s")
    tap.ingress.send([udp(size=200), frames.ether(bytes(46), frames.LLDP)])
    tap.egress.send([udp()])
    assert tap.lbctl.stats()["received"] == {"packets": 5, "bytes": 560}
    assert 'lbctl_received_packets_total{interface="eth0"} 5\n' in tap.lbctl("metrics").stdout


def test_a_surge_is_told_with_a_line_and_a_capture_and_then_its_end(tap):
    folder = Path("/run/surges")
    folder.mkdir()
    old = [folder / f"surge-20200101T000{number:03}Z-eth0.pcap" for number in range(100)]
    for path in [*old, folder / "notes"]:
        path.touch()
    reader = Reader(tap.attach().lbctl, f"--json --interval 1s --write {folder}")
    let_pass(1.5, "events takes a quiet second for the usual rate")
    start = time.monotonic()
    flood = tap.ingress.traffic(udp(CROWD[4], sport=123, size=482), rate=20_000, flows=1 << 16)
    surge = json.loads(reader.process.stdout.readline())
    print(f"told after {time.monotonic() - start:.1f} s")
    sent = flood.stop()
    end = json.loads(reader.process.stdout.readline())

    assert (surge["event"], end["event"]) == ("surge", "surge-over")
    assert surge["usual_packets_per_second"] == 0 and surge["packets_per_second"] > 5000
    assert "--sport 123" in surge["suggestion"] and "--unsolicited" in surge["suggestion"]
    assert sent.count / 2 < end["packets"] <= sent.count and end["file"] == surge["file"]
    tap.lbctl(surge["suggestion"])
    rows = tap.host.run(f"tshark -n -r {end['file']} -T fields -e udp.srcport -e frame.len").stdout
    assert set(rows.splitlines()) == {"123\t482"} and 100 < len(rows.splitlines()) <= 10_000
    assert set(folder.iterdir()) == {*old[1:], folder / "notes", Path(end["file"])}


def test_the_packets_of_an_open_connection_are_no_surge(tap):
    receiver = tap.host.socket(socket.AF_INET, socket.SOCK_DGRAM)
    receiver.bind(("", 9000))
    receiver.connect((frames.CLIENT[4], 1000))
    reader = Reader(tap.attach().lbctl)
    let_pass(1.5, "events takes a quiet second for the usual rate")
    assert tap.ingress.traffic(udp(), rate=15_000, seconds=4.5).wait().count > 30_000
    assert reader.finish() == ([], 0)


def test_a_folder_that_cannot_be_written_is_refused_at_once(tap):
    Path("/run/file").touch()
    assert "/run/file" in tap.lbctl("events --write /run/file", status=1).stderr
    assert "folder" in tap.lbctl("events --write -", status=2).stderr
