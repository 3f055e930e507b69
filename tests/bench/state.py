"""The time and memory that a large state takes to save and to load, and what a save holds up."""
import os
import statistics
import struct
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from harness import bpf, sandbox
from harness.frames import udp
from harness.lifecycle import pins
from harness.network import Tap, fresh_network

# Lists and bans share 1,000,000 entries, so a few are left for the bans that are timed.
LIST_ENTRIES, LABELS, REGULARS = 999_000, 100_000, 262_144
SECONDS_TARGET, MEGABYTES_TARGET, BAN_TARGET = 2.0, 300, 0.1
RUNS = 3
STEPS = [("a first save", "save --state"), ("a save of what is unchanged", "save --state"),
         ("detach --keep", "detach eth0 --keep"), ("attach, which loads it", "attach eth0"),
         ("save, which writes the policy file too", "save"),
         ("detach --keep", "detach eth0 --keep"),
         ("attach --saved, as the unit starts", "attach eth0 --saved")]
AGE_SHIFT, IS_REGULAR, PLACES = 42, 0x100, 8  # as in lb_fair.h and regular.h


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost_of(tap: Tap, command: str) -> Cost:
    """The memory is the command's largest resident set, as GNU time reports it."""
    start = time.monotonic()
    result = tap.lbctl.under("time", "--format", "%M")(command, stdout=subprocess.DEVNULL)
    return Cost(time.monotonic() - start, int(result.stderr.split()[-1]) * 1024 / 1e6)


def add_regulars(count: int) -> None:
    """Straight into the map, since traffic would leave some sets short of full."""
    stamp = IS_REGULAR | (time.monotonic_ns() >> AGE_SHIFT) & 0xff
    with bpf.opened("bpf_obj_get", bytes(pins() / "lb_sources")) as descriptor:
        for number in range(count // PLACES):
            entries = [(number * PLACES + place) << 10 | 0x200 | stamp for place in range(PLACES)]
            bpf.call("bpf_map_update_elem", descriptor, struct.pack("I", number),
                     struct.pack(f"{PLACES}I32x", *entries), 0)


def fill(tap: Tap, part: int) -> None:
    """No two entries of the list touch, so that none are joined."""
    tap.attach()
    tap.lbctl("set-list drop -", input="\n".join(
        f"{11 + (n >> 19)}.{n >> 11 & 255}.{n >> 3 & 255}.{(n & 7) * 32}"
        for n in range(LIST_ENTRIES // part)))
    tap.lbctl("apply -", input="\n".join([
        "set-rate total 0/s --from @drop", "set-rate total 5000/s --syn --drop fair",
        "set-rate dst 10mbit --egress", "set-rate total unlimited --dport 9000 --name all",
        *(f"set-rate dst 50mbit --egress --for 2001:db8:{n >> 8:x}:{n & 255:x}00::/56 "
          f"--label customer-{n}" for n in range(LABELS // part))]))
    add_regulars(REGULARS // part)


def forget(folder: Path) -> None:
    for link in folder.glob("**/state"):
        link.unlink()


def held_up(tap: Tap) -> tuple[float, float, int]:
    """A ban's usual time, its longest beside saves, and the packets that were lost meanwhile."""
    def ban(number: int) -> float:
        start = time.monotonic()
        tap.lbctl(f"ban 10.0.{number >> 8}.{number & 255}")
        return time.monotonic() - start

    usual = statistics.median(ban(number) for number in range(20))
    received = tap.ingress.capture()
    flood = tap.ingress.traffic(udp(), seconds=600, rate=20_000)
    saves = tap.host.spawn(["sh", "-ec", "lbctl save --state\n" * RUNS], stdout=subprocess.DEVNULL)
    times: list[float] = []
    while saves.poll() is None:
        times.append(ban(20 + len(times)))
    assert saves.returncode == 0
    return usual, max(times), flood.stop().count - received.count()


def measure(part: int, disk: str) -> dict[str, Cost]:
    with fresh_network() as network:
        subprocess.run(["mount", "--bind", disk, sandbox.STATE], check=True)
        network.callback(subprocess.run, ["umount", sandbox.STATE], check=True)
        tap, runs = network.tap(), []
        fill(tap, part)
        for _ in range(RUNS):
            forget(sandbox.STATE)
            runs.append({name: cost_of(tap, command) for name, command in STEPS})
            (sandbox.POLICIES / "eth0.conf").unlink()
        assert tap.lbctl.stats()["list_entries"] == LIST_ENTRIES // part
        size = sum(os.path.getsize(path) for path in sandbox.STATE.glob("*/*/state/*"))
        usual, longest, lost = held_up(tap)
        print(f"1/{part}: {size / 1e6:.1f} MB on disk. A ban takes {usual * 1000:.0f} ms, and "
              f"{longest * 1000:.0f} ms at most beside a save"
              f"{': MISSED' * (longest - usual > BAN_TARGET)}. {lost} packets were lost.")
        tap.lbctl("detach eth0")
        runs[0]["attach, with no state"] = cost_of(tap, "attach eth0")
    return {name: Cost(*map(statistics.median, zip(*(run[name] for run in runs if name in run))))
            for name in runs[0]}


def main() -> None:
    sandbox.isolate()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as disk:
        tenth, whole = measure(10, disk), measure(1, disk)
    print("\n| command | whole | a tenth |\n|---|--:|--:|")
    for name, cost in whole.items():
        missed = cost.seconds > SECONDS_TARGET or cost.megabytes > MEGABYTES_TARGET
        print(f"| {name} |", *(f"{each.seconds:.2f} s, {each.megabytes:.0f} MB |"
                               for each in (cost, tenth[name])), "MISSED" * missed)


if __name__ == "__main__":
    main()
