"""One cubic flow through 20mbit: goodput, retransmits and queueing delay, beside other limiters.

Contenders that the running kernel lacks are named and left out. The exit status is 1 if a target
is missed.
"""
import argparse
import platform
import sys
from collections import namedtuple

from harness import sandbox, transfer
from harness.network import Network

RATE = 20_000_000
BURST = RATE // 8 // 4  # lbctl's default: 250 ms

Contender = namedtuple("Contender", "name commands ecn needs", defaults=(False, None))
Result = namedtuple("Result", "share retransmits queue")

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


def misses(key, result, tail):
    least = {"delay": 0.93, "delay-early": 0.85, "delay-early-ecn": 0.85, "early-ecn": 0.80}
    if result.share < least.get(key, 0):
        yield f"goodput is under {least[key]:.0%}"
    if key.startswith("delay-early") and result.queue >= 0.020:
        yield "the median queue is 20 ms or more"
    if key == "early-ecn" and tail and result.retransmits > tail.retransmits / 10:
        yield "retransmits are over a tenth of tail drop's"


def available(contender):
    if not contender.needs:
        return True
    with sandbox.fresh_machine(), Network() as net:
        return net.tap().host.run(contender.needs, status=None).returncode == 0


def measure(cases, seconds):
    """Runs the cases at once, each on a link of its own."""
    with sandbox.fresh_machine(), Network() as net:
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
              f"| {result.retransmits:,} | {result.queue * 1000:.0f} ms |")
    missed = [f"{CONTENDERS[key].name} at {round_trip} ms: {miss}"
              for (key, round_trip), result in results.items()
              for miss in misses(key, result, results.get(("tail", round_trip)))]
    print(*missed or ["No target is missed."], sep="\n")
    return bool(missed)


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
    return report(results)


if __name__ == "__main__":
    sys.exit(main())
