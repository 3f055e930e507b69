"""What the members of a zone cost: to join, to report on, for each packet, and once they are gone.

Exits with 1 if a target is missed."""
import argparse
import ipaddress
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

from harness import sandbox, zones
from harness.network import fresh_network
from harness.traffic import CROWD

import measure
from contenders import CONTENDERS, Tc, Xdp
from workloads import LOOSE, STRICT, Workload

MOST_BYTES_A_MEMBER, MOST_MS_TO_JOIN = 16_000, 30
MOST_MS_OF_STATS, MOST_MB_OF_STATS = 200, 30
MOST_TIMES_ALONE = 1.2
MOST_BYTES_LEFT_BY_EACH = 1000  # the kernel's own figures stray by about that much
missed = []


def report(text, met):
    missed.append(not met)
    print(f"  {text}: {'met' if met else 'MISSED'}")


def settled_kernel_bytes():
    """The kernel frees devices and filters some grace periods later."""
    time.sleep(3)
    return measure.kernel_bytes()


def milliseconds(host, command):
    with host.entered():
        start = time.perf_counter()
        subprocess.run(["lbctl", *command.split()], stdout=subprocess.DEVNULL, check=True)
        return 1000 * (time.perf_counter() - start)


def veth_names(count):
    return [f"veth{number}" for number in range(count)]


def report_joining(host, names):
    host.lbctl(f"attach {names[0]} --zone z")
    host.lbctl("set-rate dev 1000/s")
    before = settled_kernel_bytes()
    times = sorted(milliseconds(host, f"attach {name} --zone z") for name in names[1:])
    each = (settled_kernel_bytes() - before) / len(times)
    report(f"a further member takes {each / 1000:.1f} KB of kernel memory",
           each < MOST_BYTES_A_MEMBER)
    slow = times[len(times) * 99 // 100]
    report(f"it joins in {statistics.median(times):.1f} ms, and 99% in {slow:.1f}",
           slow < MOST_MS_TO_JOIN)


def report_commands(host, names):
    for command in ("stats", "stats --json", "metrics"):
        median = statistics.median(milliseconds(host, command) for _ in range(9))
        megabytes = int(host.run(f"time -f %M lbctl {command}").stderr) * 1024 / 1e6
        report(f"{command} takes {median:.0f} ms and {megabytes:.0f} MB",
               median < MOST_MS_OF_STATS and megabytes < MOST_MB_OF_STATS)
    median = statistics.median(milliseconds(host, f"set-rate dev 5/s --for {name}")
                               for name in names[:9])
    print(f"  set-rate dev --for takes {median:.0f} ms")


def members(options):
    print(f"\n{options.members:,} veths, each attached by a command of its own")
    with fresh_network() as network:
        host, names = network.host(), veth_names(options.members)
        zones.add_veths(host, network.host(), names)
        report_joining(host, names)
        report_commands(host, names)


def in_zone(kind, count):
    class Member(kind):
        """A line of its workload's policy that has {} is there once for each member."""

        def __init__(self, network, workload, queues):
            super().__init__(network, workload, queues)
            self.peer = network.host()

        def limit(self):
            names = veth_names(count - 1)
            zones.add_veths(self.host, self.peer, names)
            self.host.lbctl(f"attach {' '.join(names)} --zone z --flows {self.workload.slots}")
            self.host.lbctl(f"attach eth0 --zone z --mode {self.mode}")
            self.workload = replace(self.workload, policy=[
                line.format(name) for line in self.workload.policy
                for name in ([*names, "eth0"] if "{}" in line else [None])])
            super().limit()
    return Member


def policies(limit, count):
    """For each row, the policy of the zone and the nearest that a lone interface can have."""
    terms = f"{limit.rate}/{limit.per} --burst {limit.burst}"
    plain = f"set-rate flow {terms}"
    prefixes = [ipaddress.ip_address(CROWD[4]) - (number << 17) for number in range(count)]
    return {"the same limit": ([plain], [plain]),
            "dev+flow, against flow": ([f"set-rate dev+flow {terms}"], [plain]),
            "--on, against --ttl": ([f"{plain} --on eth0"], [f"{plain} --ttl 64"]),
            "--for each member, against as many prefixes": (
                ["set-rate dev+flow 1/s", f"set-rate dev+flow {terms} --for {{}}"],
                ["set-rate flow 1/s", *(f"{plain} --for {each}/15 --each" for each in prefixes)])}


def packets(options, kind, passes):
    print(f"\n{kind.mode}: what a zone of {options.members:,} adds to a packet of 10,000 flows, "
          f"all {'passed' if passes else 'dropped'}")
    CONTENDERS["member"] = in_zone(kind, options.members)
    rows = policies(LOOSE if passes else STRICT, options.members)
    entries = {(row, name): (name, Workload("", 10_000, passes, [], policy=policy))
               for row in rows for name, policy in zip(("member", kind.mode), rows[row])}
    costs = measure.costs(entries, SimpleNamespace(rounds=15, frames=40_000, setups=1))
    for row in rows:
        member, alone = costs[row, "member"], costs[row, kind.mode]
        right = member.right_verdicts and alone.right_verdicts
        report(f"{row}: {member.added_ns:.0f} ns (+-{member.spread_ns:.0f}), and alone "
               f"{alone.added_ns:.0f}; {member.added_ns / alone.added_ns:.2f} times, and "
               f"{member.total_ns / alone.total_ns:.2f} in all" + "; WRONG VERDICTS" * (not right),
               right and member.added_ns <= MOST_TIMES_ALONE * alone.added_ns)


def xdp(options):
    packets(options, Xdp, passes=False)


def tc(options):
    packets(options, Tc, passes=True)


def churn(options):
    print(f"\n{options.churn:,} veths made, attached and deleted, five at a time")
    with fresh_network() as network:
        host, peer = network.host(), network.host()
        host.lbctl("attach --zone z")
        host.lbctl("set-rate dev 1000/s --name from-container")
        zones.churn(host, peer, "z", count=20)
        host.lbctl("detach --gone")
        files, before = zones.files(), settled_kernel_bytes()
        killed = zones.churn(host, peer, "z", options.churn, seed=2)
        print(f"  {killed} commands were killed, and no successor had a rate of its own")
        host.lbctl("detach --gone")
        report("no slot and no file is left", not zones.slots_in_use() and zones.files() == files)
        grown = settled_kernel_bytes() - before
        report(f"kernel memory has grown by {grown / 1000:.0f} KB",
               grown < MOST_BYTES_LEFT_BY_EACH * options.churn)


def main():
    parts = {part.__name__: part for part in (members, xdp, tc, churn)}
    parser = argparse.ArgumentParser(prog="make bench-zones BENCH=", description=__doc__)
    parser.add_argument("--part", choices=parts, help="default: all")
    parser.add_argument("--members", type=int, default=2000, help="default: %(default)s")
    parser.add_argument("--churn", type=int, default=1000, help="default: %(default)s")
    options = parser.parse_args()
    sandbox.isolate()
    sys.stdout.reconfigure(line_buffering=True)
    for name in [options.part] if options.part else parts:
        parts[name](options)
    return int(any(missed))


sys.exit(main())
