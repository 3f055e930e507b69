"""Customers with real TCP share a full link, under lbctl's parents and under htb.

A kernel without fq and cake runs only the contenders that need neither. The exit status is 1 if
lbctl misses a target."""
import argparse
import contextlib
import platform
import socket
import statistics
import struct
import sys
import time
from dataclasses import dataclass

from harness import frames, sandbox, transfer
from harness.capture import SO_TIMESTAMPNS, SourceCounter
from harness.network import fresh_network

LINK = 10  # Mbit/s, in most cases. All rates here are in that unit.
ROUND_TRIP = 0.020
SETTLING = 4
FULL_PACKET = 1500


@dataclass(frozen=True)
class Node:
    """A parent if another node is under it, and else a customer."""
    name: str
    rate: float
    ideal: float
    under: str = "link"
    min: float = 0
    connections: int = 1
    udp: float = 0  # sent without regard to loss
    udp_flows: int = 1
    pings: bool = False
    pauses: bool = False  # in the second half of the run


CASES = {
    "8 connections against 1": [Node("a", 8, 5, connections=8), Node("b", 8, 5)],
    "TCP against UDP": [Node("tcp", 8, 5), Node("udp", 8, 5, connections=0, udp=5 * LINK)],
    "plans of 2 to 1": [Node("a", 10, 6.67), Node("b", 5, 3.33)],
    "three plans": [Node("a", 10, 5), Node("b", 20, 10, connections=8), Node("c", 50, 25)],
    "a minimum": [Node("a", 8, 7, min=7), Node("b", 10, 3, connections=4)],
    "three deep": [Node("site", 9, 6), Node("c", 4.5, 3), Node("d", 1.5, 1),
                   Node("tower", 8, 4, "site"), Node("e", 4, 2, "site"),
                   Node("f", 6, 2.67, "tower"), Node("g", 3, 1.33, "tower", connections=4)],
    "a share moves": [Node("a", 10, 5, connections=0, udp=15),
                      Node("b", 10, 5, connections=0, udp=15, pauses=True)],
    "a ping": [Node("a", 8, 5, connections=4, pings=True), Node("b", 8, 5)],
    "many small flows": [Node("a", 2, 2, connections=0, udp=6, udp_flows=500), Node("b", 8, 8)],
}


# How far a share may be from the ideal, with a queue and without one.
TOLERANCES = {"three plans": (0.08, 0.15), "three deep": (0.12, 0.12)}
USUAL_TOLERANCES = (0.1, 0.15)


def address(nodes, node):
    return f"198.51.100.{nodes.index(node) + 1}"


def link_of(nodes):
    """The children's shares add up to it."""
    rate = round(sum(node.ideal for node in nodes if node.under == "link"))
    return Node("link", rate, rate)


def customers_under(nodes, name):
    return [customer for node in nodes if node.under == name
            for customer in customers_under(nodes, node.name) or [node]]


def lbctl(options):
    def set_up(host, nodes):
        lines = [f"set-parent link {link_of(nodes).rate}mbit", f"set-rate src 1mbit {options}"]
        for node in nodes:
            lines.append((f"set-parent {node.name} {node.rate}mbit"
                          if customers_under(nodes, node.name)
                          else f"set-rate src {node.rate}mbit --for {address(nodes, node)}")
                         + f" --under {node.under}" + f" --min {node.min}mbit" * bool(node.min))
        host.lbctl("attach eth0 --flows 4096 " + ("--shape" if options else "--mode tc"))
        host.lbctl("apply -", input="\n".join(lines))
    return set_up


def htb(leaf):
    """htb lends in proportion to the quantum, so that follows the plan."""
    def set_up(host, nodes):
        classes = {"link": "1:ff", **{node.name: f"1:{at + 1}" for at, node in enumerate(nodes)}}
        lines = ["qdisc add dev queue root handle 1: htb",
                 f"class add dev queue parent 1: classid 1:ff htb rate {link_of(nodes).rate}mbit"]
        for node in nodes:
            own = classes[node.name]
            lines.append(f"class add dev queue parent {classes[node.under]} classid {own} htb rate "
                         f"{node.min or node.rate / 10}mbit ceil {node.rate}mbit "
                         f"quantum {node.rate * 1000:.0f}")
            if not customers_under(nodes, node.name):
                lines += [f"qdisc add dev queue parent {own} {leaf}",
                          "filter add dev queue parent 1: protocol ip u32 match ip src "
                          f"{address(nodes, node)} flowid {own}"]
        host.ip("link add queue up type ifb")
        host.run("tc -batch -", input="\n".join([
            *lines, "qdisc add dev eth0 clsact", "filter add dev eth0 ingress u32 match u32 0 0 "
            "action mirred egress redirect dev queue\n"]))
    return set_up


# Each with the qdisc that it needs.
CONTENDERS = {"delay": ("lbctl --delay --drop early", lbctl("--delay --drop early"), "fq"),
              "cake": ("htb and cake", htb("cake besteffort"), "cake"),
              "drop": ("lbctl", lbctl(""), "pfifo"),
              "pfifo": ("htb and pfifo", htb("pfifo limit 50"), "pfifo")}


class Pinger:
    def __init__(self, link, source):
        self._socket = link.peer.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)
        self._socket.bind((source, 0))
        self._socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        self._socket.setblocking(False)
        self.sent = 0

    def send(self):
        request = frames.icmp(body=struct.pack("4xd", time.time()))[20:]
        self._socket.sendto(request, (frames.SERVER[4], 0))
        self.sent += 1

    def round_trips(self):
        found = []
        with contextlib.suppress(BlockingIOError):
            while True:
                reply, ((_, _, stamp),), _, _ = self._socket.recvmsg(100, 64)
                seconds, nanoseconds = struct.unpack("qq", stamp)
                found.append(seconds + nanoseconds / 1e9 - struct.unpack("d", reply[-8:])[0])
        return found


class Run:
    """Notes, at each tick, how many bytes of each customer have come through in full packets."""

    def __init__(self, net, set_up, nodes):
        self.link, self.nodes = transfer.LongLink(net, ROUND_TRIP), nodes
        self.customers = customers_under(nodes, "link")
        self.link.peer.ip(*(f"address add {address(nodes, node)}/32 dev eth0" for node in nodes))
        self.link.host.ip("route add 198.51.100.0/24 dev eth0")
        self.link.host.socket(socket.AF_INET, socket.SOCK_DGRAM).bind(("", 9000))
        set_up(self.link.host, nodes)
        sources = [address(nodes, node) for node in self.customers for _ in range(node.connections)]
        self.transfers = [transfer.Transfer(self.link, port=5001 + at, source=source)
                          for at, source in enumerate(sources)]
        self.counters = [SourceCounter(self.link.host, "eth0", address(nodes, node), FULL_PACKET)
                         for node in nodes]
        self.history, self.pinger, self.round_trips = [], None, []

    def start_udp(self, node, seconds):
        return self.link.ingress.traffic(
            frames.udp(address(self.nodes, node), size=FULL_PACKET + frames.ETHERNET_HEADER),
            seconds=seconds, rate=node.udp * 1e6 / 8 / FULL_PACKET, flows=node.udp_flows,
            addresses=1)

    def _tick(self):
        self.history.append((time.monotonic(),
                             [counter.total() * FULL_PACKET for counter in self.counters]))
        if self.pinger:
            self.round_trips += self.pinger.round_trips()
            self.pinger.send()

    def play(self, seconds):
        """Returns the part of the history that these seconds added."""
        first = len(self.history)
        transfer.run(self.transfers, seconds, self._tick)
        return self.history[first:]

    def rate(self, node, start, end):
        members = customers_under(self.nodes, node.name) or [node]
        return sum(end[1][at] - start[1][at] for at in map(self.nodes.index, members)) * 8e-6 / (
            end[0] - start[0])

    def rates(self, node, history, seconds):
        """(start, rate) in each window of at least that length."""
        for at, start in enumerate(history):
            end = next((each for each in history[at:] if each[0] >= start[0] + seconds), None)
            if end:
                yield start[0], self.rate(node, start, end)

    def time_to_reach(self, node, rate, since, history):
        """Until a fifth of a second is within a tenth of the rate."""
        return next((start - since for start, found in self.rates(node, history, 0.2)
                     if abs(found - rate) <= rate / 10), float("inf"))


def judge_shares(run, history, tolerance):
    link = link_of(run.nodes)
    for node in run.nodes:
        rate = run.rate(node, history[0], history[-1])
        yield (f"{node.name}: Mbit/s, ideally {node.ideal}", f"{rate:.2f}",
               abs(rate - node.ideal) <= tolerance * node.ideal and rate >= 0.95 * node.min)
    busy = run.rate(link, history[0], history[-1]) / link.rate
    yield "link busy", f"{busy:.1%}", busy >= 0.9
    most = max(rate / node.rate for node in [link, *run.nodes]
               if customers_under(run.nodes, node.name) for _, rate in run.rates(node, history, 1))
    yield "fullest second of a parent", f"{most:.1%}", most <= 1.02


def judge_ping(run):
    run.pinger, pinger = None, run.pinger
    run.play(1)
    round_trips = run.round_trips + pinger.round_trips()
    gain, lost = statistics.median(round_trips) - ROUND_TRIP, pinger.sent - len(round_trips)
    yield "median gain, ms", f"{gain * 1000:.1f}", gain < 0.005
    yield "pings lost", f"{lost} of {pinger.sent}", not lost


def judge_moves(run, pausing, sender):
    other = run.customers[0]
    freed = sender.stop().end_ns / 1e9
    taken = run.time_to_reach(other, LINK, freed, run.play(3))
    yield "ms until it is taken up", f"{taken * 1000:.0f}", taken <= 0.5
    sender = run.start_udp(pausing, 3)
    history = run.play(3)
    given = run.time_to_reach(pausing, pausing.ideal, sender.wait().start_ns / 1e9, history)
    yield "ms until it is given back", f"{given * 1000:.0f}", given <= 0.5


def measure(key, case, seconds):
    nodes, tolerance = CASES[case], TOLERANCES.get(case, USUAL_TOLERANCES)[key == "drop"]
    with fresh_network() as net:
        run = Run(net, CONTENDERS[key][1], nodes)
        senders = {node: run.start_udp(node, seconds + 20) for node in nodes if node.udp}
        run.play(SETTLING)
        run.pinger = next((Pinger(run.link, address(nodes, node)) for node in nodes if node.pings),
                          None)
        found = list(judge_shares(run, run.play(seconds), tolerance))
        if run.pinger:
            found += judge_ping(run)
        for node in senders:
            if node.pauses:
                found += judge_moves(run, node, senders[node])
        return found


def available(qdisc):
    with fresh_network() as net:
        return not net.tap().host.run(f"tc qdisc add dev eth0 root {qdisc}", status=None).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seconds", type=float, default=12)
    options = parser.parse_args()
    sandbox.isolate()
    keys = [key for key in options.only if available(CONTENDERS[key][2])]
    print(f"Linux {platform.release()}, {options.seconds:g} s a case; * marks a miss"
          f"\n| case | | {' | '.join(CONTENDERS[key][0] for key in keys)} |")
    missed = False
    for case in options.cases:
        found = {key: measure(key, case, options.seconds) for key in keys}
        missed |= not all(met for key in ("delay", "drop") for _, _, met in found.get(key, []))
        for row in zip(*found.values()):
            print(f"| {case} | {row[0][0]} | "
                  + " | ".join(figure + " *" * (not met) for _, figure, met in row) + " |",
                  flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
