"""How long large policies take to apply, to change and to show, as the owner without root."""
import resource
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from harness import sandbox
from harness.host import OWNER, Lbctl
from harness.network import fresh_network

APPLY_TARGETS = {100_000: 2.0, 1_000_000: 20.0}  # seconds
ONE_MORE_TARGET = 0.05
LABELLED, ONE_MORE_LABELLED_TARGET = 100_000, 0.03
ADDITIONS = 9
PLANS = ("10mbit", "50mbit --burst 2MB", "100mbit", "1gbit")


class Seconds(NamedTuple):
    wall: float
    cpu: float


def prefix(number: int) -> str:
    return f"2001:db8:{number >> 8:x}:{number & 255:x}00::/56"


def customer(number: int) -> str:
    return f"set-rate dst {PLANS[number % len(PLANS)]} --egress --for {prefix(number)}"


def clocks() -> Seconds:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Seconds(time.monotonic(), usage.ru_utime + usage.ru_stime)


def timed(lbctl: Lbctl, command: str) -> Seconds:
    start = clocks()
    lbctl(command, stdout=subprocess.DEVNULL)
    end = clocks()
    return Seconds(end.wall - start.wall, end.cpu - start.cpu)


def report(lines: int, step: str, taken: Seconds, target: float | None = None) -> None:
    verdict = f"  target {target * 1000:.0f} ms" if target else ""
    missed = "  MISSED" if target and taken.wall >= target else ""
    print(f"{lines:9,} lines  {step:28} {taken.wall * 1000:6.0f} ms, {taken.cpu * 1000:5.0f} of CPU"
          f"{verdict}{missed}", flush=True)


def measure(lbctl: Lbctl, lines: int) -> None:
    Path("/run/plans.conf").write_text(
        "\n".join(["set-rate dst 1mbit --egress", *map(customer, range(lines))]))
    report(lines, "apply", timed(lbctl, "apply /run/plans.conf"), APPLY_TARGETS[lines])
    report(lines, "apply again", timed(lbctl, "apply /run/plans.conf"), APPLY_TARGETS[lines])
    report(lines, "show", timed(lbctl, "show"))

    for number in range(ADDITIONS):  # a million leave no room for more
        lbctl(f"unset-rate dst:egress --for {prefix(number)}")
    times = sorted(timed(lbctl, customer(lines + number)) for number in range(ADDITIONS))
    report(lines, f"one more --for, median of {ADDITIONS}", times[ADDITIONS // 2], ONE_MORE_TARGET)
    report(lines, "one more --for, slowest", times[-1], ONE_MORE_TARGET)
    assert lbctl.limit()["for_prefixes"] == lines

    lbctl(f"{customer(lines)},{prefix(lines + 1)} --replace")
    report(lines, "splitting a customer", timed(lbctl, f"{customer(lines)} --force"))


def labelled(number: int) -> str:
    return f"{customer(number)} --under site{number % 100} --min 100kbit --label c{number}"


def measure_labelled(lbctl: Lbctl, lines: int) -> None:
    """Ends with as many labels as an interface holds."""
    present = lines - ADDITIONS
    lbctl("apply -", input="\n".join([
        *(f"set-parent site{site} 10gbit" for site in range(100)), "set-rate dst 1mbit --egress",
        *map(labelled, range(present))]))
    times = sorted(timed(lbctl, labelled(number)) for number in range(present, lines))
    report(lines, "one more labelled, median", times[ADDITIONS // 2], ONE_MORE_LABELLED_TARGET)
    report(lines, "one more labelled, slowest", times[-1])
    for step, command in [("another plan, by label", "set-rate dst 7mbit --egress"),
                          ("a suspension, by label", "set-rate dst 0/s --egress"),
                          ("its end, by label", "set-rate dst 8mbit --egress"),
                          ("a boost, by label", "set-rate dst 9mbit --egress --expire 1h"),
                          ("a removal, by label", "unset-rate dst:egress")]:
        times = sorted(timed(lbctl, f"{command} --label c{number * 1000}")
                       for number in range(ADDITIONS))
        report(lines, step, times[ADDITIONS // 2], ONE_MORE_LABELLED_TARGET)


sandbox.isolate()
for part, size in [(measure_labelled, LABELLED), *((measure, size) for size in APPLY_TARGETS)]:
    with fresh_network() as network:
        part(network.tap().attach(options=f"--owner {OWNER}").lbctl.as_user(OWNER), size)
