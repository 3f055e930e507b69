"""What parents add to a packet on its way out, and how two CPUs fare under one, beside htb."""
import ipaddress
import os
import statistics
import sys
import time

from harness import sandbox
from harness.frames import udp
from harness.network import Path, fresh_network, packet_socket
from harness.traffic import CROWD, span

CPUS = sorted(os.sched_getaffinity(0))
CUSTOMERS, PARENTS = 100_000, 1000
HTB_CUSTOMERS = 10_000  # the time to add classes grows with their square: 60,000 take minutes
ROUNDS, FRAMES = 9, 100_000
FIRST = ipaddress.ip_address(CROWD[4]) + 1
PLAN, LINK = "100mbit", "100gbit"  # so that everything passes, and nothing waits


def lbctl(tap, parents):
    lines = [f"set-rate src {PLAN} --egress"]
    lines += [f"set-parent p{number} {LINK}" for number in range(parents)]
    lines += [f"set-rate src {PLAN} --egress --for {FIRST + number}"
              + f" --under p{number % max(parents, 1)}" * bool(parents)
              for number in range(CUSTOMERS)]
    tap.attach().lbctl("apply -", input="\n".join(lines))
    return CUSTOMERS


def htb(tap, parents):
    lines = ["qdisc replace dev eth0 root handle 1: htb", "qdisc add dev eth0 clsact",
             f"filter add dev eth0 egress bpf direct-action object-file "
             f"{sandbox.BUILD}/tests/bare.bpf.o program tc_classify"]
    lines += [f"class add dev eth0 parent 1: classid 1:{0xf000 + number:x} htb rate {LINK} "
              "quantum 1514" for number in range(parents)]
    lines += [f"class add dev eth0 parent 1:{0xf000 + number % parents:x} classid 1:{number + 1:x} "
              f"htb rate 1mbit ceil {PLAN} quantum 1514" for number in range(HTB_CUSTOMERS)]
    tap.host.run("tc -batch -", input="\n".join(lines) + "\n", timeout=600)
    return HTB_CUSTOMERS


class Side:
    """A tap that nobody reads, so a frame ends in its driver."""

    def __init__(self, net, limiter=None, parents=0):
        self.tap = net.tap(queues=2)
        self.tap.host.run("tc qdisc replace dev eth0 root noqueue")
        self.customers = limiter(self.tap, parents) if limiter else CUSTOMERS
        self.paths = [Path(self.tap.host, packet_socket(self.tap.host, "eth0").fileno(), None,
                           self.tap.macs) for _ in range(2)]
        self.send(0, count=2 * self.customers).wait()

    def send(self, number, **options):
        return self.paths[number].traffic(udp(str(FIRST)), cpu=CPUS[-1 - number], realtime=True,
                                          **{"flows": self.customers, **options})

    def added_ns(self, bare):
        run = self.send(0, count=FRAMES, twin=bare.paths[0]).wait()
        return (run.cpu_ns - run.twin_cpu_ns) / run.count

    def throughput(self, cpus):
        half, start = self.customers // 2, time.monotonic() + 0.1
        runs = [self.send(number, flows=half, first_flow=number * half, seconds=0.2, start=start)
                for number in range(cpus)]
        runs = [run.wait() for run in runs]
        return sum(run.count for run in runs) / span(*runs)


def medians(sides, measure):
    rounds = [{name: measure(side) for name, side in sides.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(each[name] for each in rounds) for name in sides}


def main():
    sandbox.isolate()
    sys.stdout.reconfigure(line_buffering=True)
    with fresh_network() as net:
        bare = Side(net)
        many = {"lbctl, no parents": Side(net, lbctl), "lbctl": Side(net, lbctl, PARENTS),
                "htb": Side(net, htb, PARENTS)}
        added = medians(many, lambda side: side.added_ns(bare))
        print(f"Added to a packet, with {PARENTS:,} parents:")
        for name, side in many.items():
            print(f"  {name:18}{side.customers:8,} customers{added[name]:7.0f} ns")
        ratio = added["lbctl"] / added["lbctl, no parents"]
        print(f"  Parents make it {ratio:.2f} times as dear; target 2: "
              + ("met" if ratio <= 2 else "MISSED"))
        ratio = added["lbctl"] / added["htb"]
        print(f"  That is {ratio:.2f} of htb's; target 0.6: "
              + ("met" if ratio <= 0.6 else "MISSED"))

        one = {"no limiter": bare, "lbctl": Side(net, lbctl, 1), "htb": Side(net, htb, 1)}
        single, double = (medians(one, lambda side: side.throughput(cpus)) for cpus in (1, 2))
        print("Thousands of frames a second under one parent, from one CPU and from two:")
        for name in one:
            ratio = double[name] / single[name]
            print(f"  {name:18}{single[name] / 1e3:8.0f}{double[name] / 1e3:8.0f}{ratio:7.2f}"
                  + ("  target 1.7: " + ("met" if ratio >= 1.7 else "MISSED")) * (name == "lbctl"))
        assert not any(side.tap.lbctl.counts()[1] for side in (many["lbctl"], one["lbctl"]))


main()
