"""Times the reporting commands, from start to exit, over a table of a million offenders."""
import statistics
import subprocess
import sys
import time

from harness import sandbox
from harness.frames import udp
from harness.network import Network
from harness.traffic import CROWD

FLOWS = 1_000_000
RUNS = 15
TARGETS_MS = {"flows --top 20": 300, "stats": 20, "metrics": None}


def fill(tap):
    tap.attach("set-rate flow 1/h --burst 1", options=f"--flows {FLOWS}")
    tap.ingress.traffic(udp(CROWD[4]), flows=FLOWS, count=2 * FLOWS).wait()
    found = tap.lbctl.json("flows --top 1")["found"]
    assert found >= 0.999 * FLOWS, f"the table holds only {found} flows"
    return found


def milliseconds(host, command):
    with host.entered():
        start = time.perf_counter()
        subprocess.run(["lbctl", *command.split()], stdout=subprocess.DEVNULL, check=True)
        return 1000 * (time.perf_counter() - start)


def main():
    sandbox.isolate()
    missed = False
    with sandbox.fresh_machine(), Network() as net:
        tap = net.tap()
        print(f"{fill(tap)} flows, {RUNS} runs of each command")
        for command, target in TARGETS_MS.items():
            times = [milliseconds(tap.host, command) for _ in range(RUNS)]
            median = statistics.median(times)
            missed |= bool(target and median >= target)
            print(f"{command:16} median {median:6.1f} ms, {min(times):.1f} to {max(times):.1f}"
                  + (f"; the target is {target}" if target else ""))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
