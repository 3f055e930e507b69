"""simulate's verdicts, tables and pictures, and the input that it refuses."""
import errno
import os
import pty
import re
import subprocess
from xml.etree import ElementTree

import pytest

from harness import pcap, sandbox
from harness.frames import ARP, CLIENT, SERVER, ether, tcp, udp
from harness.host import STRANGER, let_pass
from harness.simulation import ARRIVALS, FRAME, START, WORKED, column, counts, crowd, run, simulate
from harness.worked_example import DROPPED, INCOMING

pytestmark = [pytest.mark.host_only, pytest.mark.usefixtures("in_tmp_path")]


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


def test_a_dry_run_sends_everything():
    result = simulate(f"flow 5/s --dry-run {ARRIVALS}")
    assert column(result, "sent") == INCOMING and column(result, "would_drop") == DROPPED
    assert result["flows"][0]["would_drop"]["packets"] == 53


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


def test_the_hardest_hit_are_found_among_more_flows_than_are_kept():
    records = [(START, crowd(number)) for number in range(3) for _ in range(10 * (number + 1))]
    records += [(START + 1, crowd(number)) for number in range(3, 70000)]
    result = simulate("src 0/s --top 3", pcap.classic(records))
    assert [(flow["src"], flow["dropped"]["packets"]) for flow in result["flows"]] == [
        ("198.18.0.2", 30), ("198.18.0.1", 20), ("198.18.0.0", 10)]
    assert not result["flows_exact"]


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
        let_pass(0.6, "the run has lasted long enough to show progress")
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


def test_the_picture_never_replaces_the_capture(tmp_path):
    (tmp_path / "in").write_bytes(pcap.header())
    run("flow 5/s --pcap in --svg ./in", status=2)
    assert (tmp_path / "in").read_bytes() == pcap.header()
    assert "cannot write" in run("flow 5/s --pcap in --svg /dev/full", status=1)[1]
