"""Times the commands from start to exit, at a usual size and at ten times that.

The exit status is 1 if a target is missed, or a cost grows faster than its input. Arguments
pick parts by name."""
import ipaddress
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import sandbox
from harness.frames import udp
from harness.network import fresh_network
from harness.traffic import CROWD

RUNS = 5
MOST_GROWTH = 12  # for ten times the input: sorting takes a little more than its share
# A target may be a multiple of what another command takes.
JSON_TARGET = (1.5, "flows --top all")


def addresses(count, first=0):
    """Scattered, and no two of them neighbours."""
    return [str(ipaddress.ip_address((10 << 24) + number * 2654435761 % (1 << 26) * 2))
            for number in range(first, first + count)]


def flows(tap, count):
    tap.attach("set-rate flow 1/h --burst 1", options=f"--flows {count}")
    tap.ingress.traffic(udp(CROWD[4]), flows=count, count=2 * count).wait()
    assert tap.lbctl.json("flows --top 1")["found"] >= 0.999 * count
    yield "stats", ["stats"] * RUNS, 20
    yield "metrics", ["metrics"] * RUNS, None
    yield "flows --top 20", ["flows --top 20"] * RUNS, 300
    yield "flows --top all", ["flows --top all"] * RUNS, 2000
    yield "the same as JSON", ["flows --top all --json"] * RUNS, JSON_TARGET
    yield "set-rate", [f"set-rate flow {2 + run}/h --burst 1" for run in range(RUNS)], None


def bans(tap, count):
    tap.attach()
    for first in range(0, count, 10_000):
        tap.lbctl(["ban", *addresses(10_000, first)])
    yield "ban", [f"ban {address}" for address in addresses(RUNS, count)], 20
    yield "unban", [f"unban {address}" for address in addresses(RUNS, count)], 20
    yield "bans", ["bans"] * RUNS, None
    yield "unban 4% of them", ["unban " + " ".join(addresses(count)[run::25])
                               for run in range(RUNS)], 500


def entries(tap, count):
    tap.attach()
    for version in range(2):
        Path(f"/run/list{version}").write_text("\n".join(addresses(count, version * count)))
    yield "set-list", [f"set-list bad /run/list{run % 2}" for run in range(RUNS)], 2000


LIST_FORMS = {
    "text": ("", "{0}.{1}/31 ; SBL{1}\n"),
    "columns": ("", "{0}.{1}\t{0}.{2}\t31\t9424\tAN-AS, Inc.\tUS\tabuse@example.org\n"),
    "JSON lines": ("", '{{"cidr":"{0}.{1}/31","sblid":"SBL256894","rir":"apnic"}}\n'),
    "CSV": ('"first_seen","dst_ip","dst_port","malware"\n',
            '"2030-01-31 10:00:00","{0}.{1}","443","Name"\n'),
    "ipset": ("create bad hash:net family inet\n", "add bad {0}.{1}/31\n"),
}


def forms(tap, count):
    """In random order. Each run replaces the list with one that differs."""
    tap.attach()
    firsts = [str(ipaddress.ip_address((16 << 24) + 4 * n)).rpartition(".")
              for n in random.Random(1).sample(range(1 << 24), count + 1)]
    for name, (header, line) in LIST_FORMS.items():
        lines = [line.format(network, host, int(host) + 1) for network, _, host in firsts]
        for version in range(2):
            Path(f"/run/list{version}").write_text(header + "".join(lines[version:][:count]))
        yield name, [f"set-list bad /run/list{run % 2}" for run in range(RUNS)], 2000
        for packer in ["gzip", "zstd"] * (name == "JSON lines"):
            tap.host.run(f"{packer} -1kf /run/list0 /run/list1")
            yield f"the same in {packer}", [
                f"set-list bad /run/list{(run + 1) % 2}.{'gz' if packer == 'gzip' else 'zst'}"
                for run in range(RUNS)], 2000


def labels(tap, count):
    customers = addresses(count)
    tap.attach().lbctl("apply -", input="\n".join(["set-rate src 1mbit", *(
        f"set-rate src 9mbit --for {address} --label c{address}" for address in customers)]))
    yield "set-rate --for", [f"set-rate src 8mbit --for {address} --label c{address}"
                             for address in customers[:RUNS]], 50
    yield "a shared label", [f"set-rate src 8mbit --for {address} --label c{customers[0]} --force"
                             for address in addresses(RUNS, count)], 30
    for address in customers[-RUNS:]:  # to make room
        tap.lbctl(f"unset-rate src --for {address}")
    yield "a new label", [f"set-rate src 8mbit --for {address} --label c{address}"
                          for address in addresses(RUNS, count + RUNS)], 30
    yield "usage", ["usage"] * RUNS, None
    yield "usage --reset", ["usage --reset"] * RUNS, None


SIZES = {flows: 100_000, bans: 10_000, entries: 100_000, forms: 100_000,
         labels: 10_000}


def run(host, command):
    """Milliseconds, and the most megabytes in memory. GNU time measures the latter, since a child
    of this process would be charged for its parent's."""
    with host.entered():
        start = time.perf_counter()
        subprocess.run(["time", "-f", "%M", "-o", "/run/memory", "lbctl", *command.split()],
                       stdout=subprocess.DEVNULL, check=True,
                       env={**os.environ, "SSH_CONNECTION": ""})
        return 1000 * (time.perf_counter() - start), int(Path("/run/memory").read_text()) / 1024


def measure(part, count):
    with fresh_network() as net:
        tap = net.tap()
        return {name: (*map(statistics.median, zip(*(run(tap.host, each) for each in commands))),
                       target) for name, commands, target in part(tap, count)}


def main():
    sandbox.isolate()
    missed = False
    print(f"Medians of {RUNS} runs. The targets are for the larger size.")
    for part, count in SIZES.items():
        if sys.argv[1:] and part.__name__ not in sys.argv[1:]:
            continue
        small, large = measure(part, count), measure(part, 10 * count)
        print(f"{'':18}{count:>14,} {part.__name__:8}{10 * count:>12,}")
        for name, (ms, megabytes, target) in large.items():
            if isinstance(target, tuple):
                target = round(target[0] * large[target[1]][0])
            miss = (ms >= (target or ms + 1) or ms > MOST_GROWTH * small[name][0]
                    or megabytes > MOST_GROWTH * small[name][1])
            missed |= miss
            print(f"  {name:16}{small[name][0]:8.0f} ms{small[name][1]:5.0f} MB{ms:10.0f} ms"
                  f"{megabytes:5.0f} MB" + f"  target {target} ms" * bool(target)
                  + "  MISSED" * miss, flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
