"""How long large policies take to apply, to add to and to show, as the owner without root."""
import statistics
import subprocess
import time
from pathlib import Path

from harness import sandbox
from harness.host import OWNER, Lbctl
from harness.network import Network

APPLY_TARGETS = {100_000: 2.0, 1_000_000: 20.0}  # seconds
ONE_MORE_TARGET = 0.05
ADDITIONS = 9
PLANS = ("10mbit", "50mbit --burst 2MB", "100mbit", "1gbit")


def customer(number: int) -> str:
    prefix = f"2001:db8:{number >> 8:x}:{number & 255:x}00::/56"
    return f"set-rate dst {PLANS[number % len(PLANS)]} --egress --for {prefix}"


def seconds(lbctl: Lbctl, command: str) -> float:
    start = time.monotonic()
    lbctl(command, stdout=subprocess.DEVNULL)
    return time.monotonic() - start


def report(lines: int, step: str, taken: float, target: float | None = None) -> None:
    verdict = f"  target {target * 1000:.0f} ms" + "  MISSED" * (taken >= target) if target else ""
    print(f"{lines:9,} lines  {step:34} {taken * 1000:7.0f} ms{verdict}", flush=True)


def measure(lbctl: Lbctl, lines: int) -> None:
    Path("/run/plans.conf").write_text(
        "\n".join(["set-rate dst 1mbit --egress", *map(customer, range(lines))]))
    report(lines, "apply", seconds(lbctl, "apply /run/plans.conf"), APPLY_TARGETS[lines])
    report(lines, "apply again", seconds(lbctl, "apply /run/plans.conf"), APPLY_TARGETS[lines])
    report(lines, "show", seconds(lbctl, "show"))
    for number in range(ADDITIONS):  # a million leave no room for more
        lbctl(f"unset-rate dst:egress --for {customer(number).split()[-1]}")
    times = [seconds(lbctl, customer(lines + number)) for number in range(ADDITIONS)]
    report(lines, f"one more --for, median of {ADDITIONS}", statistics.median(times),
           ONE_MORE_TARGET)
    report(lines, "one more --for, slowest", max(times), ONE_MORE_TARGET)
    assert lbctl.limit()["for_prefixes"] == lines
    pair = [customer(lines + number).split()[-1] for number in range(2)]
    lbctl(f"set-rate dst 1gbit --egress --for {','.join(pair)}")
    report(lines, "splitting a customer", seconds(lbctl, f"unset-rate dst:egress --for {pair[0]}"))


sandbox.isolate()
for size in APPLY_TARGETS:
    with sandbox.fresh_machine(), Network() as network:
        measure(network.tap().attach(options=f"--owner {OWNER}").lbctl.as_user(OWNER), size)
