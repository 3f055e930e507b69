"""The manual's recipes for servers, each under the forged flood that it is meant for, and
under traffic that it is not meant for."""
import re

from harness.frames import ACK, SYN, tcp, udp
from harness.lifecycle import ROOT
from harness.site import LINUX_OPTIONS, query
from harness.traffic import CROWD

from workloads import FORGED, Limit, Workload

CLOSED_PORT = 20000


def from_the_manual(words):
    """The lines of the recipe that has these words."""
    blocks = re.findall(r"```conf\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.DOTALL)
    return next(block for block in blocks if words in block).splitlines()


def in_each_family(build, **fields):
    return {family: build(source, **fields) for family, source in CROWD.items()}


def flooded(name, words, packets, match, limits, **others):
    return Workload(f"the recipe for {name}, under a forged flood", FORGED, False, limits, 2.5,
                    addresses=FORGED, policy=from_the_manual(words), packets=packets,
                    match=match, **others)


def each_second(scope, rate, burst=None):
    return Limit(scope, rate, "second", burst or max(10, rate // 4))


RECIPES = {
    "syn": flooded("a SYN flood", "--syn --dport 443",
                   in_each_family(tcp, dport=443, flags=SYN, tcp_options=LINUX_OPTIONS),
                   "tcp dport 443 tcp flags syn / syn,ack",
                   [each_second("src", 20, 60), each_second("src/24", 200),
                    each_second("total", 5000)], allowed="203.0.113.0/24", is_answered=True),
    "dns": flooded("DNS", "--dport 53", in_each_family(udp, dport=53, payload=query()),
                   "udp dport 53",
                   [each_second("src", 100, 400), each_second("src/24", 1000),
                    each_second("total", 20_000)], allowed="198.51.100.0/28", is_answered=True),
    "game": flooded("a game server", "--dport 27015", in_each_family(udp, dport=27015),
                    "udp dport 27015", [each_second("src", 200), each_second("total", 20_000)]),
    "wireguard": flooded("WireGuard", "--dport 51820",
                         {4: udp(CROWD[4], dport=51820, size=190),
                          6: udp(CROWD[6], dport=51820, size=210)},
                         "udp dport 51820 ip length 176",
                         [each_second("src", 5), each_second("total", 1000)]),
    "reflection": flooded("reflection", "--name reflected",
                          in_each_family(udp, sport=123, dport=CLOSED_PORT),
                          "udp sport { 19, 53, 123, 161, 389, 1900, 11211 }",
                          [each_second("total", 200)]),
}


def unmatched(about, policy, **others):
    """Frames for another host end right after the hooks, so the stack cannot blur a small cost."""
    return Workload(about, 10_000, True, [], mac="02:00:00:00:00:03", policy=policy, **others)


UNMATCHED = {
    "no-limits": unmatched("attached, with no limit set", []),
    "other-port": unmatched("one limit, for another port", ["set-rate flow 1/hour --dport 53"]),
    "other-ports": unmatched("64 limits, all for other ports",
                             [f"set-rate flow 1/hour --dport {port}" for port in range(1, 65)]),
    "established": unmatched("established connections, past the recipe for a SYN flood",
                             RECIPES["syn"].policy,
                             packets=in_each_family(tcp, dport=443, flags=ACK)),
}
