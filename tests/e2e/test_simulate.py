import errno
import gzip
import json
import os
import pty
import random
import re
import shlex
import shutil
import struct
import subprocess
import time
from xml.etree import ElementTree

import pytest

from harness import pcap, sandbox
from harness.frames import ARP, CLIENT, IPV4, SERVER, ether, tcp, udp
from harness.host import STRANGER, wait_until
from harness.worked_example import DROPPED, INCOMING

pytestmark = pytest.mark.host_only

ARRIVALS = "--arrivals " + ",".join(map(str, INCOMING))
START = 1_700_000_000
FRAME = ether(udp())
WORKED = [(START + second, FRAME) for second, count in enumerate(INCOMING) for _ in range(count)]
SAMPLES = sandbox.ROOT.parent / "shared/captures"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(arguments, capture=None, status=0):
    """A capture is piped in."""
    command = [sandbox.BINARY, "simulate", *shlex.split(arguments)]
    result = subprocess.run(command + ["--pcap", "-"] * (capture is not None),
                            input=capture or b"", capture_output=True, timeout=120)
    assert result.returncode == status, result.stderr
    return result.stdout.decode(), result.stderr.decode()


def simulate(arguments, capture=None):
    return json.loads(run(f"{arguments} --json", capture)[0])


def column(result, key):
    return [interval[key] for interval in result["intervals"]]


def counts(result, unit="packets"):
    return {limit["name"]: (limit["passed"][unit], limit["dropped"][unit])
            for limit in result["limits"]}


@pytest.mark.parametrize("option, sent", [("", [10, 5, 5, 3, 7, 5, 5, 5]), ("--delay", [5] * 9)])
def test_the_worked_example(option, sent):
    result = simulate(f"flow 5/s --burst 10 {ARRIVALS} {option}")
    assert column(result, "incoming")[:8] == INCOMING
    assert column(result, "dropped")[:8] == DROPPED
    assert column(result, "sent") == sent
    assert column(result, "level")[:8] == [10, 10, 10, 8, 10, 10, 10, 10]
    assert counts(result) == {"flow": (45, 53)} and counts(result, "bytes")["flow"] == (2880, 3392)
    assert result["delay"] == {"applied": bool(option), "packets": 44, "p99_seconds": 1.8,
                               "mean_seconds": pytest.approx(56 / 44), "longest_seconds": 1.8}
    rows = [line.split() for line in run(f"flow 5/s {ARRIVALS} {option}")[0].splitlines()]
    assert [[int(cell) for cell in row[1:4]] for row in rows[1:9]] == [
        list(row) for row in zip(INCOMING, DROPPED, sent)]
    assert ["total", "98", "53", "45"] in rows


def test_it_needs_no_privilege(net):
    result = net.host().lbctl.as_user(STRANGER).json(f"simulate flow 5/s {ARRIVALS}", cwd="/")
    assert column(result, "dropped") == DROPPED


def test_departures_on_the_second_belong_to_it():
    assert column(simulate("flow 3/s --burst 30 --delay --arrivals 30"), "sent") == [3] * 10


@pytest.mark.parametrize("match", [
    "--egress", "--syn --dport 443", "--from 2001:db8:5::/48 --proto icmp", "--fragments",
    "--to 203.0.113.0/24 --sport 7 --vlan 9 --dscp 46", "--proto 47"])
def test_arrivals_meet_any_match(match):
    assert column(simulate(f"src 5/s {match} {ARRIVALS}"), "dropped") == DROPPED


def test_arrivals_take_a_size_and_an_interval():
    result = simulate("total 8kbit --burst 2KB --size 500 --interval 500ms --arrivals '9, 9, 0, 0'")
    assert column(result, "sent_bytes") == [2000, 500, 0, 0]
    assert column(result, "level") == [2000, 2000, 1500, 1000]


@pytest.mark.parametrize("text", ["7,0,12,", " 7 , 0,12 ", "7\r\n0\r\n12\r\n", "7 0\t12"])
def test_arrivals_are_read_as_people_and_scripts_write_them(text):
    assert column(simulate(f"flow 5/s --arrivals '{text}'"), "incoming") == [7, 0, 12]


def test_a_trial_lapses_on_time_but_suggestions_cover_all_the_traffic():
    result = simulate("flow 5/s --expire 1s --arrivals 20,20,20 --suggest")
    assert column(result, "incoming") == [20, 0, 0]
    assert result["suggestions"][0]["all_flows"]["smallest_burst"]["command"] == (
        "set-rate flow 5/s --burst 50")


def test_a_dry_run_sends_everything():
    result = simulate(f"flow 5/s --dry-run {ARRIVALS}")
    assert column(result, "sent") == INCOMING and column(result, "would_drop") == DROPPED
    assert result["flows"][0]["would_drop"]["packets"] == 53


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


def zstd(data):
    return subprocess.run("zstd", input=data, capture_output=True, check=True).stdout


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


def test_a_policy_file_and_both_directions(tmp_path):
    (tmp_path / "policy").write_text("set-rate src 1/min --burst 3 --name in\n"
                                     "set-rate dst 1/min --burst 5 --name out --egress\n"
                                     "allow --dport 22\n")
    sent = [FRAME, ether(udp(SERVER[4], CLIENT[4])), ether(tcp(dport=22)), ether(bytes(46), ARP)]
    capture = pcap.classic([(START, frame) for frame in sent * 10])
    result = simulate(f"--config policy --local {SERVER[4]}", capture)
    assert counts(result) == {"in": (3, 7), "out": (5, 5)}
    assert (result["input"]["frames"], result["input"]["untouched"]) == (40, 20)
    assert "--local" in run("--config policy", capture)[1]
    assert counts(simulate("total 0/s --egress --name out", capture)) == {"out": (0, 30)}


def crowd(number):
    return ether(udp(f"198.{18 + number // 65536}.{number // 256 % 256}.{number % 256}"))


def test_the_hardest_hit_are_found_among_more_flows_than_are_kept():
    records = [(START, crowd(number)) for number in range(3) for _ in range(10 * (number + 1))]
    records += [(START + 1, crowd(number)) for number in range(3, 70000)]
    result = simulate("src 0/s --top 3", pcap.classic(records))
    assert [(flow["src"], flow["dropped"]["packets"]) for flow in result["flows"]] == [
        ("198.18.0.2", 30), ("198.18.0.1", 20), ("198.18.0.0", 10)]
    assert not result["flows_exact"]


def losers(command, capture):
    return len(simulate(f"{command.removeprefix('set-rate')} --top all", capture)["flows"])


def test_the_suggested_burst_is_the_least_that_drops_nothing():
    assert "lbctl set-rate flow 5/s --burst 63 " in run(f"flow 5/s {ARRIVALS} --suggest")[0]
    assert counts(simulate(f"flow 5/s --burst 63 {ARRIVALS}")) == {"flow": (98, 0)}
    assert counts(simulate(f"flow 5/s --burst 62 {ARRIVALS}")) == {"flow": (97, 1)}


@pytest.mark.parametrize("burst, rate", [(10, None), (25, 12), (40, 8.6), (97, 8.58 / 60)])
def test_the_suggested_rate_is_the_least_that_drops_nothing(burst, rate):
    (suggestion,) = simulate(f"flow 5/s --burst {burst} {ARRIVALS} --suggest")["suggestions"]
    found = suggestion["all_flows"]["smallest_rate"]
    assert (found and found["rate"]["per_second"]) == pytest.approx(rate, rel=0.01)


@pytest.mark.parametrize("limit, per_second, unit", [("src 2/s --burst 6", "/s", ""),
                                                     ("src 8kbit --burst 6KB", "B/s", "B")])
def test_suggestions_for_piped_traffic_hold_and_are_tight(limit, per_second, unit):
    rng = random.Random(1)
    senders = [*range(300)] * 12 + [0, 1, 2] * 200
    capture = pcap.classic(sorted((START + rng.uniform(0, 10), crowd(sender), rng.randint(64, 1500))
                                  for sender in senders))
    (suggestion,) = simulate(f"{limit} --suggest", capture)["suggestions"]
    assert suggestion["flows"] == 300
    for goal, tolerated in ("all_flows", 0), ("most_flows", 3):
        for knob, slower, smaller in ("smallest_burst", 1, 1), ("smallest_rate", 0.98, 0):
            found = suggestion[goal][knob]
            assert losers(found["command"], capture) <= tolerated
            rate = f"{found['rate']['per_second'] * slower:.3f}{per_second}"
            if not (unit and float(rate.removesuffix(per_second)) < 1000):
                less = f"src {rate} --burst {found['burst'] - smaller}{unit}"
                assert losers(less, capture) > tolerated


@pytest.mark.parametrize("option, all_flows", [("", 5), ("--drop early", 8)])
def test_very_many_flows_are_counted_or_sampled(option, all_flows):
    senders = [*range(70000), *range(0, 70000, 20), *[*range(0, 70000, 500)] * 3]
    capture = pcap.classic([(START, crowd(sender)) for sender in senders])
    (suggestion,) = simulate(f"src 1/s {option} --suggest", capture)["suggestions"]
    assert suggestion["flows"] == pytest.approx(70000, rel=0.03 if option else 0)
    assert suggestion["all_flows"]["smallest_burst"]["burst"] == all_flows
    assert suggestion["most_flows"]["smallest_burst"]["burst"] == 2


@pytest.mark.parametrize("seed", range(24))
def test_a_suggestion_that_is_worked_out_is_the_least_that_the_datapath_accepts(seed):
    """Bursts by size and by time, super-packets, overheads, and costs rounded at random."""
    rng = random.Random(seed)
    limit, unit, gap = rng.choice([
        ("7/s --burst 9", "", 0.2), ("900/min --burst 2s", "", 0.1),
        ("300k/s --burst 40", "", 4e-6),
        ("3mbit --burst 9KB --overhead 34", "B", 0.01), ("77kbit --burst 300ms", "B", 0.3),
        ("900mbit --burst 1KB", "B", 1e-4), ("7gbit --burst 20us", "B", 4e-6)])
    moment, records = START, []
    for _ in range(1500):
        moment += rng.choice([1e-6, gap * rng.expovariate(1), gap * rng.expovariate(4)])
        records.append((moment, crowd(rng.randrange(3)), rng.choice([64, 700, 1514, 5000])))
    capture = pcap.classic(records)
    (suggestion,) = simulate(f"src {limit} --mtu 1500 --suggest", capture)["suggestions"]

    def drops(command):
        return losers(f"{command} --mtu 1500", capture)

    burst, rate = (suggestion["all_flows"][knob] for knob in ("smallest_burst", "smallest_rate"))
    is_rounded = gap < 1e-3
    less = int(burst["burst"] * 0.99) - 1 if is_rounded else burst["burst"] - 1
    assert not drops(burst["command"])
    assert drops(re.sub(r"--burst \S+", f"--burst {less}{unit}", burst["command"]))
    _, scope, _, options = (rate or {"command": f"set-rate src {limit}"})["command"].split(" ", 3)
    slower = rate["rate"]["per_second"] * 0.985 if rate else {"": 1e8, "B": 5e10}[unit]
    assert drops(f"{scope} {slower:.{0 if unit else 2}f}{unit}/s {options}")
    assert not rate or not drops(rate["command"])


def test_suggestions_leave_customers_and_other_limits_aside(tmp_path):
    (tmp_path / "policy").write_text("set-rate src 1/s\nset-rate src 1/s --for 198.18.0.1\n"
                                     "set-rate total 1/s\nset-rate dst unlimited\n")
    capture = pcap.classic([(START, crowd(0))] * 20 + [(START, crowd(1))] * 50)
    result = simulate("--config policy --suggest", capture)
    assert {each["limit"]: each["all_flows"]["smallest_burst"]["burst"]
            for each in result["suggestions"]} == {"src": 20, "total": 70}


def test_the_picture_in_the_readme_is_what_the_command_draws(tmp_path):
    run(f"flow 5/s --burst 10 --delay {ARRIVALS} --svg out.svg")
    picture = (tmp_path / "out.svg").read_text()
    assert picture == (sandbox.ROOT / "docs/worked-example.svg").read_text()
    assert {"98 incoming", "53 dropped", "45 sent"} < set(ElementTree.XML(picture).itertext())


def test_a_picture_of_many_intervals_draws_what_is_sent_as_a_line():
    picture = ElementTree.XML(run(f"flow 10/s --svg - --arrivals {'20,0,' * 50}")[0])
    heights = re.findall(r"([\d.]+)H", picture.find("{*}path").get("d"))
    assert heights == ["206.00", "290.00"] * 50  # 10 and 0, on a scale up to 25


def all_that_was_shown(screen):
    """The kernel passes a terminal's output on in pieces, and says EIO after the last one."""
    shown = b""
    with open(screen, "rb", buffering=0) as pieces, pytest.raises(OSError) as end:
        while piece := pieces.read(4096):
            shown += piece
    assert end.value.errno == errno.EIO
    return shown.decode()


def test_a_terminal_is_shown_progress():
    screen, terminal = pty.openpty()
    with subprocess.Popen([sandbox.BINARY, "simulate", "flow", "5/s", "--pcap", "-"],
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=terminal) as process:
        # More than a pipe holds, so that it is reading by the time that this returns.
        process.stdin.write(pcap.classic([(START, FRAME)] * 10000))
        time.sleep(0.6)
        process.stdin.write(pcap.record(START, FRAME) * 10000)
    os.close(terminal)
    shown = all_that_was_shown(screen)
    assert shown.startswith("\rsimulating: ") and shown.endswith(" \r")


@pytest.mark.parametrize("arguments, capture, words", [
    ("flow 5/s", None, "--arrivals"),
    ("flow --arrivals 1", None, "SCOPE RATE"),
    ("flow 5mbps --arrivals 1", None, "5mbit"),
    ("flow 5/s --arrivals 1,,2", None, "whole number"),
    ("flow 5/s --arrivals ,", None, "whole number"),
    ("flow 5/s --arrivals 1 --svg - --json", None, "standard output"),
    ("flow 5/s --arrivals 1,-2", None, "whole number"),
    ("flow 5/s --arrivals 1000M,1", None, "give fewer"),
    ("flow 5/s --arrivals 1", pcap.header(), "--arrivals"),
    ("flow 5/s --arrivals 1 --mtu 1500", None, "--pcap"),
    ("--config /dev/null --burst 5 --arrivals 1", None, "--burst"),
    ("--config /dev/null --arrivals 1", None, "no limit"),
    ("--config -", pcap.header(), "standard input"),
    ("flow 5/s --pcap missing", None, "No such file"),
    ("flow 5/s --pcap .", None, "directory"),
    ("flow 5/s", b"", "not a pcap"),
    ("flow 5/s", b"\x1f\x8b" + bytes(99), "cannot be unpacked"),
    ("flow 5/s", b"\xfd7zXZ" + bytes(99), "unpack it"),
    ("flow 5/s", pcap.header(pcap.WIFI), "802.11"),
    ("flow 5/s", pcap.header() + b"\xff" * 99, "damaged"),
    ("flow 5/s", pcap.next_generation(WORKED, [pcap.ETHERNET, pcap.COOKED]), "tshark"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_input_is_refused_with_its_cause(arguments, capture, words):
    text, message = run(arguments, capture, status=2)
    assert text == "" and words in message and len(message.splitlines()) == 1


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


def test_the_picture_never_replaces_the_capture(tmp_path):
    (tmp_path / "in").write_bytes(pcap.header())
    run("flow 5/s --pcap in --svg ./in", status=2)
    assert (tmp_path / "in").read_bytes() == pcap.header()
    assert "cannot write" in run("flow 5/s --pcap in --svg /dev/full", status=1)[1]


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
