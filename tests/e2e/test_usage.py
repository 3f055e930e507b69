"""Readings of usage: each byte is in one, whatever is killed or stalls."""
import contextlib
import csv
import json
import os
import random
import re
import select
import signal
from datetime import datetime, timedelta, timezone
from ipaddress import IPv4Address
from pathlib import Path

import pytest

from harness.billing import A, B, PLANS, Biller, packets
from harness.faults import TRACE
from harness.frames import udp
from harness.host import OWNER, wait_until
from harness.lifecycle import THOROUGH
from harness.sandbox import ROOT

pytestmark = pytest.mark.host_only

CALLS = "bpf,write,fsync,flock"


def crowd(count):
    return "".join(f"set-rate src 2mbit --for {IPv4Address('10.0.0.0') + nth} --label c{nth}\n"
                   for nth in range(count))


@pytest.fixture
def billed(tap):
    tap.attach(options=f"--flows 1000 --owner {OWNER}").lbctl("apply -", input=PLANS)
    return tap


def traced(tap, *options):
    return tap.lbctl.under("strace", "-o", TRACE, "-e", f"trace={CALLS}", *options)


def steps_from_the_lock():
    """strace's words for each call that a reset makes once it has asked for the lock."""
    calls = [line.partition("(")[0] for line in TRACE.read_text().splitlines()[:-1]]
    return [(call, calls[:at + 1].count(call)) for at, call in enumerate(calls)
            if at >= calls.index("flock")]


def test_readings_are_numbered_and_follow_each_other(billed):
    began = datetime.now(timezone.utc)
    lbctl, documents = billed.lbctl.as_user(OWNER), []
    for count in 3, 0, 5:
        billed.ingress.send([udp(A)] * count)
        (coming,) = lbctl.json("usage")["readings"]
        documents.append(lbctl.json("usage --reset"))
        assert packets(documents[-1]) == {"a": count, "b": 0}
        (closed,) = documents[-1]["readings"]
        assert coming == {**closed, "to": coming["to"], "closed": False}
    readings = [document["readings"][0] for document in documents]
    assert [(each["interface"], each["serial"], each["closed"]) for each in readings] == [
        ("eth0", serial, True) for serial in (1, 2, 3)]
    assert [each["from"] for each in readings[1:]] == [each["to"] for each in readings[:-1]]
    for moment in readings[0]["from"], readings[-1]["to"]:
        assert abs(datetime.fromisoformat(moment) - began) < timedelta(minutes=1)
    titles, row, _ = map(str.split, lbctl("usage --reset").stdout.splitlines())
    assert dict(zip(titles, row)).items() >= {"READING": "4", "FROM": readings[-1]["to"]}.items()
    assert 'label="a",verdict="passed"} 8\n' in lbctl("metrics --customers").stdout


def test_a_reading_that_was_not_printed_comes_again_as_it_was(billed):
    billed.ingress.send([udp(A)] * 3)
    with open("/dev/full", "w") as full:
        assert billed.lbctl.spawn("usage --reset", stdout=full).wait() == 1
    billed.lbctl("set-rate src 2mbit --for 198.51.100.3 --label new")
    billed.ingress.send([udp(A), udp("198.51.100.3")])
    billed.lbctl("apply /dev/null --force")
    assert packets(billed.lbctl.json("usage")) == {"a": 4, "b": 0, "new": 1}
    again = billed.lbctl("usage --reset --json")
    assert "reading 1 of eth0 was not printed whole" in again.stderr
    assert packets(json.loads(again.stdout)) == {"a": 3, "b": 0}
    assert packets(billed.lbctl.json("usage --reset")) == {"a": 1, "new": 1}
    assert packets(billed.lbctl.json("usage")) == {}


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOMEM"])
def test_each_byte_is_billed_once_wherever_a_reset_ends(billed, fault):
    """The customer b leaves the policy and returns, and there are labels for several batches."""
    chance, biller, lbctl = random.Random(1), Biller(), billed.lbctl
    others = crowd(1100)
    lbctl("apply -", input=PLANS + others)
    sender = billed.ingress.traffic(udp(A, size=700), rate=2000)
    sent_by_b, ended_early = 0, 0

    def come_and_go():
        nonlocal sent_by_b
        lbctl(f"set-rate src 1gbit --for {B} --label b")
        count = chance.randrange(1, 9)
        billed.ingress.send([udp(B)] * count)
        sent_by_b += count
        lbctl(f"unset-rate src --for {B}")

    def reset(*options):
        with open("/run/reading", "w") as file:
            status = traced(billed, *options).spawn("usage --reset --json", stdout=file).wait()
        biller.take(Path("/run/reading").read_text())
        return status

    come_and_go()
    assert reset() == 0
    steps = steps_from_the_lock()
    writes = [step for step in steps if step[0] == "write"]
    steps = [step for step in steps if step not in writes[1:-1] and step[0] != "flock"]
    for call, nth in steps if THOROUGH else [*chance.sample(steps[:-8], 8), *steps[-8:]]:
        come_and_go()
        status = reset("-e", f"inject={call}:{fault}:when={nth}")
        assert status in (0, 1, -signal.SIGKILL)
        ended_early += status != 0
        if chance.random() < 0.5:
            come_and_go()
        if chance.random() < 0.8:
            assert reset() == 0
    sent = sender.stop()
    assert reset() == reset() == 0
    assert ended_early > 8
    assert (biller.packets["a"], biller.packets["b"]) == (sent.count, sent_by_b)
    assert biller.bytes["a"] == sent.count * 700
    assert "b" not in packets(lbctl.json("usage"))


def test_a_reader_who_stalls_holds_up_nobody(billed):
    biller, lbctl = Biller(), billed.lbctl
    lbctl("apply -", input=PLANS + crowd(2000))
    billed.ingress.send([udp(A)] * 3)
    stalled = lbctl.spawn("usage --reset --json")
    assert select.select([stalled.stdout], [], [], 30)[0]
    lbctl("ban 203.0.113.9", timeout=10)
    for _ in range(2):
        billed.ingress.send([udp(A)])
        biller.take(lbctl("usage --reset --json").stdout)
    billed.ingress.send([udp(A)])
    with open("/dev/full", "w") as full:
        assert lbctl.spawn("usage --reset", stdout=full).wait() == 1
    biller.take(stalled.communicate()[0])
    assert stalled.returncode == 0
    biller.take(lbctl("usage --reset --json").stdout)
    assert (list(biller.readings), biller.packets["a"]) == ([1, 2, 3], 6)


@pytest.mark.parametrize("command", ["set-rate src 5/s --from @missing --name listed",
                                     "attach eth0 --config /run/policy"])
def test_nor_does_one_who_stalls_on_the_warnings(billed, command):
    Path("/run/policy").write_text("set-rate src 5/s --from @missing\n")
    reader, writer = os.pipe2(os.O_NONBLOCK)
    with open(reader, "rb") as warnings:
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(writer, b"." * 4096)
        os.set_blocking(writer, True)
        os.set_blocking(reader, True)
        stalled = billed.lbctl.spawn(command, stderr=writer)
        os.close(writer)
        wait_until(lambda: "pipe_write" in Path(f"/proc/{stalled.pid}/wchan").read_text())
        billed.lbctl("ban 203.0.113.9", timeout=10)
        billed.lbctl("attach eth0", timeout=30)
        assert b"@missing is not loaded" in warnings.read()
    assert stalled.wait() == 0


def test_a_look_during_a_reset_has_each_row_once(billed):
    """The look is stopped at one of its calls, while a reset frees most of the labels."""
    lbctl = billed.lbctl
    for share in 0.2, 0.6, 0.9:
        for count in 3000, 1600, 850, 450:
            lbctl("apply -", input=PLANS + crowd(count))
        billed.ingress.send([udp(A)] * 2)
        traced(billed)("usage")
        calls = [line for line in TRACE.read_text().splitlines() if line.startswith("bpf")]
        reads = [nth for nth, line in enumerate(calls, 1) if "_BATCH" in line or "NEXT_KEY" in line]
        stop = f"inject=bpf:signal=STOP:when={reads[int(share * len(reads) / 2)]}"
        look = traced(billed, "-e", stop).spawn("usage --json")
        wait_until(lambda: "stopped by SIGSTOP" in TRACE.read_text())
        lbctl("usage --reset")
        billed.ingress.send([udp(A)])
        os.killpg(look.pid, signal.SIGCONT)
        document = json.loads(look.communicate()[0])
        assert len(document["customers"]) == len(packets(document)) == 452
        assert packets(document)["a"] == 1


def test_the_guides_loop_bills_each_serial_once(billed):
    section = (ROOT / "docs/isp.md").read_text().partition("## Bill by usage")[2]
    collect, bill = (["sh", "-c", line] for line in re.findall("```sh\n(.*)", section))
    billed.lbctl(f"set-rate src 1gbit --for {A} --label alice")
    for count, kept in (2, 150), (3, None):
        billed.ingress.send([udp(A, size=100)] * count)
        unnoted = traced(billed, "-e", "inject=fsync:signal=KILL")
        with open("/run/usage.jsonl", "a") as file:
            assert unnoted.spawn("usage --reset --json", stdout=file).wait() == -signal.SIGKILL
            file.truncate(kept or os.stat(file.name).st_size)
        billed.host.run(collect, cwd="/run")
    assert billed.host.run(bill, cwd="/run").stdout == "500\n"


def test_one_label(billed):
    lbctl = billed.lbctl
    lbctl("set-rate dst 1mbit --egress --name down")
    lbctl("set-rate dst 2mbit --name down --for 203.0.113.7 --label a")
    billed.ingress.send([udp(A), udp(B), udp(B)])
    assert [(row["limit"], row["label"], row["passed"]["packets"])
            for row in lbctl.json("usage a")["customers"]] == [("down", "a", 0), ("src", "a", 1)]
    for words, complaint in [("A", "no customer has the label 'A'"), ("eth0", "write --dev eth0"),
                             ("a --reset", "takes no label"), ("--reset --csv --json", "--csv")]:
        assert complaint in lbctl(f"usage {words}", status=2).stderr
    assert packets(lbctl.json("usage --reset")) == {"a": 1, "b": 2}


def test_a_label_stays_text_in_a_spreadsheet(billed):
    plain = ["alice", "c1042", 'Ann "Nan", Ltd', "a;b", "Émile", "张三", "Maybe 5", "May"]
    guarded = ["=1+1", "+31 6 1234", "-5", "@SUM(A1)", " =1", "007", "1e5", "1234567890123456789",
               "2030-01-31", "1/2", "12:30", "SEPT2", "May 5", "TRUE", "'quoted", "(5)", "€5", "＝1",
               '=HYPERLINK("a","b")', "#N/A"]
    for nth, label in enumerate(plain + guarded):
        billed.lbctl(["set-rate", "src", "2mbit", f"--for=10.0.0.{nth}", f"--label={label}"],
                     env={"LC_ALL": "C.UTF-8"})
    billed.ingress.send([udp(A, size=100)] * 2)
    printed = billed.lbctl("usage --reset --csv", env={"LC_ALL": "C"}).stdout
    rows = {row["label"]: row for row in csv.DictReader(printed.splitlines(), strict=True)}
    assert set(rows) == {"a", "b", *plain, *("'" + label for label in guarded)}
    assert rows["a"] == {
        "interface": "eth0", "serial": "1", "from": rows["b"]["from"], "closed": "true",
        "to": billed.lbctl.json("usage")["readings"][0]["from"], "limit": "src", "label": "a",
        "passed_packets": "2", "passed_bytes": "200",
        "dropped_packets": "0", "dropped_bytes": "0"}
