"""simulate reads captures as tools write them: each link type, compressed, cut or out of order."""
import gzip
import json
import random
import shutil
import struct
import subprocess

import pytest

from harness import pcap, sandbox
from harness.frames import IPV4, ether, tcp, udp
from harness.host import wait_until, zstd
from harness.simulation import FRAME, START, WORKED, column, counts, crowd, run, simulate
from harness.worked_example import DROPPED

pytestmark = [pytest.mark.host_only, pytest.mark.usefixtures("in_tmp_path")]

SAMPLES = sandbox.ROOT.parent / "shared/captures"


def cooked(device, packet):
    return struct.pack("!HHH8xH", 0, device, 6, IPV4) + packet


def cooked_v2(device, packet):
    return struct.pack("!HHIHBB8x", IPV4, 0, 2, device, 0, 6) + packet


def nflog(packet, device=None):
    """Only the start of the packet is logged."""
    link = [(15, struct.pack("!H", device))] if device else []
    attributes = [(1, bytes(4)), (10, b"note\0"), *link, (9, packet[:31])]
    return b"\2\0\0\5" + b"".join(
        struct.pack("<HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)
        for kind, value in attributes)


@pytest.mark.parametrize("link, frame, size", [
    (pcap.ETHERNET, FRAME, 64), (pcap.RAW_IP, udp(), 50),
    (pcap.COOKED, cooked(1, udp()), 64), (pcap.COOKED, cooked(0xFFFE, udp()), 50),
    (pcap.COOKED_V2, cooked_v2(1, udp()), 64), (pcap.COOKED_V2, cooked_v2(0xFFFE, udp()), 50),
    (pcap.NFLOG, nflog(udp(), 1), 64), (pcap.NFLOG, nflog(udp()), 50),
    (pcap.BSD_LOOPBACK, struct.pack("<I", 30) + udp(family=6), 50),
    (pcap.OPENBSD_LOOPBACK, struct.pack("!I", 2) + udp(), 50),
], ids=["ethernet", "raw", "sll", "sll-tun", "sll2", "sll2-tun", "nflog", "nflog-out", "null",
        "loop"])
def test_every_link_type_counts_the_bytes_that_a_hook_would(link, frame, size):
    records = [(time, frame) for time, _ in WORKED]
    for capture in pcap.classic(records, link), pcap.next_generation(records, [link]):
        result = simulate("flow 5/s --dport 9000", capture)
        assert column(result, "dropped") == DROPPED
        assert sum(column(result, "incoming_bytes")) == 98 * size


def test_frames_of_any_length_are_survived():
    for link in (pcap.ETHERNET, pcap.RAW_IP, pcap.COOKED, pcap.COOKED_V2, pcap.NFLOG,
                 pcap.BSD_LOOPBACK):
        records = [(START, frame[:length]) for length in range(70)
                   for frame in (cooked_v2(1, udp()), nflog(udp(), 1))]
        assert simulate("flow 5/s", pcap.classic(records, link))["input"]["frames"] == 140


def test_a_packet_counts_once_however_many_interfaces_tcpdump_saw_it_on(net, tmp_path, family):
    """30 equal packets pass a port and its bridge, and are routed out by a third interface."""
    port = net.tap()
    net.tun(port.host)
    target = {4: "198.18.0.1", 6: "2001:db8:77::1"}[family]
    port.host.sysctl(f"ipv{family}/conf/all/forwarding", 1)
    port.host.ip("link add br0 up type bridge", "link set eth0 master br0",
                 f"route add {target} dev tun0")
    dump = port.host.spawn(f"tcpdump -Z root -i any -c 90 -w {tmp_path}/any udp port 9000")
    assert any("listening" in line for line in dump.stderr)
    port.ingress.send([udp(dst=target, family=family)] * 30)
    assert dump.wait(30) == 0
    printed, warned = run("flow 1/hour --burst 10 --json --pcap any")
    assert sum(column(json.loads(printed), "dropped")) == 20 and "had too: 60" in warned


def test_what_the_firewall_logs_counts_as_at_the_hook(tap, tmp_path):
    tap.host.run("nft -f -", input="""table inet test { chain in {
        type filter hook prerouting priority 0; udp dport 9000 log group 5 snaplen 64; }; }""")
    dump = tap.host.spawn(f"tcpdump -Z root -i nflog:5 -c 30 -w {tmp_path}/logged")
    assert any("listening" in line for line in dump.stderr)
    tap.ingress.send([udp(size=999), udp(size=999, family=6)] * 15)
    assert dump.wait(10) == 0
    assert counts(simulate("flow 1/h --pcap logged"), "bytes") == {"flow": (20 * 999, 10 * 999)}


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_a_compressed_capture_reads_as_the_plain_one(tmp_path, pack):
    rng = random.Random(1)
    plain = pcap.classic([(START + n / 999, FRAME + rng.randbytes(99)) for n in range(5000)])
    expected = simulate("flow 5/s --suggest", plain)
    (tmp_path / "in").write_bytes(pack(plain[:9999]) + pack(plain[9999:]))
    assert simulate("flow 5/s --suggest --pcap in") == expected
    packed = pack(plain)
    assert simulate("flow 5/s --suggest", packed) == expected
    for cut in 2, len(packed) // 2:
        assert simulate("flow 5/s", packed[:-cut])["input"]["cut_short"]
    assert "cannot be unpacked" in run("flow 5/s", packed[:-4] + b"junk", status=2)[1]


def test_a_snap_length_does_not_shrink_packets():
    frame = ether(tcp(size=1514))
    result = simulate("flow 1mbit", pcap.classic([(START, frame[:68], 1514)] * 30))
    assert counts(result, "bytes") == {"flow": (20 * 1514, 10 * 1514)}
    assert "snap length" in run("flow 1mbit", pcap.classic([(START, frame[:36], 1514)]))[1]


def test_super_packets_are_split_on_request():
    capture = pcap.classic([(START, ether(tcp(payload=bytes(14600))))])
    assert "--mtu" in run("flow 1mbit", capture)[1]
    result = simulate("flow 1mbit --mtu 1500", capture)
    assert (counts(result), counts(result, "bytes")) == ({"flow": (10, 0)}, {"flow": (15140, 0)})


def test_a_super_packet_in_a_tunnel_is_split_with_its_inner_headers():
    vxlan = udp(dport=4789, payload=bytes(8) + ether(tcp(payload=bytes(14100))))
    result = simulate("flow 1mbit --mtu 1500", pcap.classic([(START, ether(vxlan))]))
    assert (counts(result), counts(result, "bytes")) == ({"flow": (10, 0)}, {"flow": (15140, 0)})


def test_reordered_timestamps_add_no_time():
    times = [START + tick / 100 - 0.05 * (tick % 2) for tick in range(1000)]
    result = simulate("flow 5/s", pcap.classic([(time, FRAME) for time in times]))
    assert counts(result) == {"flow": (60, 940)} and result["input"]["steps_back"] == 500


def test_batches_from_two_interfaces_are_played_in_time_order():
    records = [(START + batch / 4 + tick / 2000 + side / 4000, crowd(side))
               for batch in range(24) for side in (1, 0) for tick in range(500)]
    found, expected = (simulate("total 900/s --suggest", pcap.classic(each))
                       for each in (records, sorted(records)))
    assert found.pop("input")["steps_back"] > 0 == expected.pop("input")["steps_back"]
    assert found == expected and column(found, "incoming") == [4000] * 6


def test_a_real_capture_of_two_interfaces(net, tmp_path):
    links = [net.tap()]
    links.append(net.tap(links[0].host, "eth1"))
    dump = links[0].host.spawn("dumpcap -q -i eth0 -i eth1 -a duration:3 -w -",
                               stdout=(tmp_path / "two").open("wb"))
    wait_until(lambda: (tmp_path / "two").stat().st_size)
    for sender in [link.ingress.traffic(udp(), rate=500, seconds=1.5) for link in links]:
        sender.wait()
    assert dump.wait(10) == 0
    subprocess.run("reordercap two sorted", shell=True, check=True, capture_output=True)
    found, expected = (simulate(f"total 100/s --suggest --pcap {name}")
                       for name in ("two", "sorted"))
    assert found.pop("input")["steps_back"] > 0 == expected.pop("input")["steps_back"]
    assert found == expected


def test_a_packet_too_late_for_the_window_draws_a_warning():
    capture = pcap.classic([(START + 1, FRAME)]) + pcap.record(START + 1, FRAME) * 262_144
    assert "reordercap" in run("flow 5/s", capture + pcap.record(START, FRAME))[1]


def test_a_clock_that_is_set_back_causes_no_drops():
    times = [START + tick / 4 - 3600 * (tick >= 20) for tick in range(100)]
    result = simulate("flow 5/s", pcap.classic([(time, FRAME) for time in times]))
    assert counts(result) == {"flow": (100, 0)} and len(result["intervals"]) == 25


def test_a_long_capture_gives_a_short_table():
    result = simulate("flow 5/s", pcap.classic([(START + 7 * n, FRAME) for n in range(3600)]))
    assert result["interval_seconds"] == 600 and column(result, "incoming")[:2] == [86, 86]
    assert sum(column(result, "sent")) == 3600


def test_decades_of_silence_are_shortened():
    capture = pcap.classic([(0, FRAME)] + WORKED + [(2**32 - 1, FRAME)])
    assert counts(simulate("flow 5/s", capture)) == {"flow": (47, 53)}
    text, warnings = run("flow 5/s", capture)
    assert len(text.splitlines()) < 25 and "shortened" in warnings
    assert "longer --interval" in run("flow 5/s --interval 1s", capture, status=2)[1]


def test_an_empty_capture_and_a_cut_one_are_read():
    assert simulate("flow 5/s --suggest --svg empty.svg", pcap.header())["intervals"] == []
    text, warnings = run("flow 5/s --json", pcap.classic(WORKED)[:-9])
    assert counts(json.loads(text)) == {"flow": (45, 52)} and "ends within a packet" in warnings


def with_two_snap_lengths():
    capture = pcap.next_generation(WORKED, [pcap.ETHERNET] * 2)
    return capture.replace(struct.pack("<I", 1 << 18), struct.pack("<I", 1 << 16), 1)


@pytest.mark.skipif(not shutil.which("tshark"), reason="Wireshark's tools are not installed")
@pytest.mark.parametrize("capture", [
    pcap.next_generation(WORKED, [pcap.ETHERNET, pcap.COOKED]), with_two_snap_lengths(),
    pcap.classic(WORKED) + b"\xff" * 99], ids=["links", "snap-lengths", "damaged"])
def test_the_way_out_of_a_refused_capture_works(tmp_path, capture):
    (tmp_path / "FILE").write_bytes(capture)
    remedy = run("flow 5/s --pcap FILE", status=2)[1].split("`")[1]
    subprocess.run(remedy, shell=True, capture_output=True)
    assert counts(simulate("flow 5/s --pcap out.pcap")) == {"flow": (45, 53)}


needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason=f"no sample captures in {SAMPLES}")


# One IP packet of ipv6_options.pcap, from a fourth source, is MLD and so exempt.
@needs_samples
@pytest.mark.parametrize("name, frames, packets, sources", [
    ("VlanPackets", 26, 20, 4), ("ipv6_options", 6, 5, 3), ("ip4_fragments", 53, 53, 2),
    ("ipv4-options", 7, 7, 3), ("MplsPackets", 2, 1, 1), ("raw_ip", 100, 100, 5),
    ("LINKTYPE_RAW_ipv4", 1, 1, 1), ("tcp-handshake-nano", 3, 3, 2), ("gso-ipv4", 1, 1, 1)])
def test_public_captures_give_the_counts_that_tshark_does(name, frames, packets, sources):
    result = simulate(f"src/32,128 0/s --pcap {SAMPLES / name}.pcap")
    assert (result["input"]["frames"], result["input"]["exempt"]) == (frames, frames - packets)
    assert (sum(column(result, "incoming")), len(result["flows"])) == (packets, sources)


@needs_samples
def test_a_public_capture_of_mixed_links_is_refused():
    assert "tshark" in run(f"flow 5/s --pcap {SAMPLES}/many_interfaces-1.pcapng", status=2)[1]
