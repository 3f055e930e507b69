"""One cubic flow through 20mbit: goodput, retransmits and queueing delay, beside other limiters.

Contenders that the running kernel lacks are named and left out, and so are the targets that need
them. The exit status is 1 if a target is missed.
"""
import argparse
import itertools
import platform
import sys
from collections import namedtuple

from harness import sandbox, transfer
from harness.network import fresh_network

RATE = 20_000_000
BURST = RATE // 8 // 4  # lbctl's default: 250 ms

Contender = namedtuple("Contender", "name commands ecn needs", defaults=(False, None))
Result = namedtuple("Result", "share retransmits queue")
Target = namedtuple("Target", "name keys holds")

EVERY_PACKET = "tc filter add dev eth0 ingress u32 match u32 0 0 action"
FQ = "tc qdisc add dev eth0 root fq"
POLICE = "tc action add action police rate 1mbit burst 10k drop"


def lbctl(options, ecn=False):
    shaped = "--delay" in options
    return Contender(f"lbctl {options}" + ", ECN" * ecn,
                     ["lbctl attach eth0 --flows 4096 " + ("--shape" if shaped else "--mode tc"),
                      f"lbctl set-rate flow {RATE}bit {options}"], ecn, FQ if shaped else None)


CONTENDERS = {
    "tail": lbctl("--drop tail"),
    "early-ecn": lbctl("--drop early", ecn=True),
    "early": lbctl("--drop early"),
    "delay": lbctl("--delay"),
    "delay-early-ecn": lbctl("--delay --drop early", ecn=True),
    "delay-early": lbctl("--delay --drop early"),
    "nftables": Contender("nftables limit", [
        "nft add table inet bench",
        "nft add chain inet bench in '{ type filter hook prerouting priority 0; }'",
        f"nft add rule inet bench in limit rate over {RATE // 8} bytes/second drop"]),
    "police": Contender("tc police", [
        "tc qdisc add dev eth0 clsact",
        f"{EVERY_PACKET} police rate {RATE}bit burst {BURST} drop"], needs=POLICE),
    "tbf": Contender("tc tbf", [
        "ip link add queue up type ifb",
        f"tc qdisc add dev queue root tbf rate {RATE}bit burst 15140 limit {BURST}",
        "tc qdisc add dev eth0 clsact",
        f"{EVERY_PACKET} mirred egress redirect dev queue"]),
}


def goodput(key, least):
    return Target(f"goodput of at least {least:.0%}", [key], lambda result: result.share >= least)


def short_queue(key):
    return Target("a median queue under 20 ms", [key], lambda result: result.queue < 0.020)


TARGETS = [
    goodput("delay", 0.93),
    goodput("delay-early", 0.85), short_queue("delay-early"),
    goodput("delay-early-ecn", 0.85), short_queue("delay-early-ecn"),
    goodput("early-ecn", 0.80),
    Target("at most a tenth of tail drop's retransmits", ["early-ecn", "tail"],
           lambda result, tail: result.retransmits <= tail.retransmits / 10),
]


def available(contender):
    if not contender.needs:
        return True
    with fresh_network() as net:
        return net.tap().host.run(contender.needs, status=None).returncode == 0


def measure(cases, seconds):
    """Runs the cases at once, each on a link of its own."""
    with fresh_network() as net:
        flows = []
        for key, round_trip in cases:
            link = transfer.LongLink(net, round_trip / 1000)
            for command in CONTENDERS[key].commands:
                link.host.run(command)
            flows.append(transfer.Transfer(link, CONTENDERS[key].ecn))
        transfer.run(flows, seconds)
        return {(key, round_trip): Result(flow.goodput / RATE, flow.retransmits,
                                          max(0, flow.median_rtt - round_trip / 1000))
                for (key, round_trip), flow in zip(cases, flows)}


def report(results):
    print("| limiter | round trip | goodput | retransmits | median queue |\n|---|--:|--:|--:|--:|")
    for (key, round_trip), result in results.items():
        print(f"| {CONTENDERS[key].name} | {round_trip} ms | {result.share:.1%} "
              f"| {result.retransmits:,} | {result.queue * 1000:.1f} ms |")


def judge(results, round_trips):
    """Prints each target's verdict, and returns whether any was missed."""
    verdicts = []
    for target, round_trip in itertools.product(TARGETS, round_trips):
        measured = [results.get((key, round_trip)) for key in target.keys]
        verdicts.append("not run" if None in measured
                        else "met" if target.holds(*measured) else "MISSED")
        print(f"{verdicts[-1]:8}{CONTENDERS[target.keys[0]].name}, {round_trip} ms: {target.name}")
    return "MISSED" in verdicts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--round-trips", nargs="+", type=int, default=[20, 100], metavar="MS")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--at-once", type=int, default=1 if sandbox.EMULATED else 4)
    options = parser.parse_args()
    sandbox.isolate()
    print(f"Linux {platform.release()}, {options.seconds:g} s a flow", flush=True)
    keys = [key for key in options.only if available(CONTENDERS[key])]
    for key in options.only:
        if key not in keys:
            print(f"This kernel cannot run {CONTENDERS[key].name}: add KERNEL=6.12.")
    cases = [(key, round_trip) for round_trip in options.round_trips for key in keys]
    results = {}
    for first in range(0, len(cases), options.at_once):
        results.update(measure(cases[first:first + options.at_once], options.seconds))
    report(results)
    return judge(results, options.round_trips)


if __name__ == "__main__":
    sys.exit(main())
