"""The flows of one device share its rate, through a router with lbctl and one with cake.

It needs fq and cake. The exit status is 1 if lbctl misses a target."""
import argparse
import contextlib
import itertools
import platform
import statistics
import sys
from collections import namedtuple

from harness import sandbox, transfer
from harness.home import Call, Home
from harness.network import fresh_network

SETTLING = 3
WAYS = ("egress", "ingress")
CALLS = [(2.5, 19), (2, 12)]  # a call, and the line's rate. All rates here are in Mbit/s.
RIVALS_LINE = 12

Beside = namedtuple("Beside", "loss delay downloads reordered")


class Lbctl(Home):
    def __init__(self, net):
        super().__init__(net)
        for dev in self.DEVICES.values():
            self.router.lbctl(f"attach {dev} --flows 4096 --shape")

    def shape(self, way, rate):
        """As the recipe for a home router does."""
        policy = (f"set-parent line {rate}mbit\n"
                  f"set-rate dst {rate}mbit --{way} --under line --delay --drop early\n")
        for each, dev in self.DEVICES.items():
            self.router.lbctl(f"apply - --force --dev {dev}", input=policy * (each == way))


class Cake(Home):
    def __init__(self, net):
        super().__init__(net)
        self.router.ip("link add queue up type ifb")
        self._tc("qdisc add dev eth0 clsact", "filter add dev eth0 ingress u32 match u32 0 0 "
                 "action mirred egress redirect dev queue")

    def _tc(self, *lines):
        self.router.run("tc -batch -", input="\n".join([*lines, ""]))

    def shape(self, way, rate):
        self._tc(*(f"qdisc replace dev {dev} root "
                   + (f"cake bandwidth {rate}mbit besteffort" if each == way else "pfifo")
                   for each, dev in (("egress", self.DEVICES["egress"]), ("ingress", "queue"))))


CONTENDERS = {"lbctl": Lbctl, "cake": Cake}


@contextlib.contextmanager
def downloads(home, algorithms):
    flows = [home.download(algorithm) for algorithm in algorithms]
    yield flows
    for flow in flows:
        flow.close()


def settle(flows):
    transfer.run(flows, SETTLING)
    for flow in flows:
        flow.history.clear()


def call_beside_downloads(home, call_rate, algorithm, seconds):
    with downloads(home, [algorithm] * 4) as flows, Call(home, call_rate * 1e6) as call:
        settle(flows)
        call.listen()
        transfer.run(flows, seconds)
    return Beside(call.loss, statistics.median(call.delays), sum(flow.goodput for flow in flows),
                  call.reordered + sum(flow.reordered for flow in flows))


def cubic_beside(home, rival, seconds):
    """Returns its goodput as a part of the rate, and how often anything was reordered."""
    with downloads(home, ["cubic"] + ["bbr"] * (rival == "BBR")) as flows:
        flood = rival == "UDP" and home.flood(2 * RIVALS_LINE * 1e6, SETTLING + seconds + 5)
        settle(flows)
        transfer.run(flows, seconds)
        if flood:
            flood.stop()
    return flows[0].goodput / (RIVALS_LINE * 1e6), sum(flow.reordered for flow in flows)


def in_turn(homes, way, rate, measure, *arguments):
    for home in homes:
        home.shape(way, rate)
        yield measure(home, *arguments)


def row(titles, figures, met):
    print(f"| {' | '.join([*titles, *figures])} |{'' if met else ' MISSED'}", flush=True)
    return met


def compare_calls(homes, ways, seconds):
    print("| call | beside four | on | loss | median delay | downloads, Mbit/s | reordered |")
    for way, (call, line), algorithm in itertools.product(ways, CALLS, ("cubic", "bbr")):
        found = list(in_turn(homes, way, line, call_beside_downloads, call, algorithm, seconds))
        own, peer = found[0], found[-1]
        figures = [(f"{each.loss:.1%}", f"{each.delay * 1000:.1f} ms",
                    f"{each.downloads / 1e6:.2f}", str(each.reordered)) for each in found]
        yield row([f"{call} of {line}", algorithm, way], map(" / ".join, zip(*figures)),
                  own.loss <= peer.loss + 0.005 and own.delay <= peer.delay + 0.003
                  and own.downloads >= 0.95 * peer.downloads and not own.reordered)


def compare_rivals(homes, ways, seconds):
    print("| cubic beside | on | its goodput, of the rate | reordered |")
    for rival in ("BBR", "UDP"):
        found = list(in_turn(homes, ways[0], RIVALS_LINE, cubic_beside, rival, seconds))
        figures = [(f"{part:.1%}", str(reordered)) for part, reordered in found]
        yield row([rival, ways[0]], map(" / ".join, zip(*figures)),
                  found[0][0] >= 0.4 and not found[0][1])


PARTS = {"calls": compare_calls, "rivals": compare_rivals}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--seconds", type=float, default=12)
    options = parser.parse_args()
    sandbox.isolate()
    print(f"Linux {platform.release()}, {options.seconds:g} s a case: {' / '.join(options.only)}")
    with fresh_network() as net:
        homes = [CONTENDERS[name](net) for name in options.only]
        return not all([met for part in options.parts
                        for met in PARTS[part](homes, options.ways, options.seconds)])


if __name__ == "__main__":
    sys.exit(main())
