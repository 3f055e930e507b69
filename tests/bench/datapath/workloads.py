"""The traffic, the limits and the targets, described once for every contender."""
import ipaddress
import random
from dataclasses import dataclass, field

from harness.frames import SERVER_MAC, udp
from harness.traffic import CROWD, CROWD_SIZE

SLOTS = 1 << 20
FORGED = 1 << 24  # so many flows that none comes twice
PORT = 9000
STRICT_BURST = 2


@dataclass(frozen=True)
class Limit:
    scope: str  # flow, src, src/24, dst or total
    rate: int
    per: str  # second, minute or hour
    burst: int
    dport: int = None
    in_bytes: bool = False
    bans: bool = False


@dataclass(frozen=True)
class Workload:
    about: str
    flows: int
    passes: bool  # the right verdict on every measured packet
    limits: list
    most_times: float = None  # the target, as a multiple of the yardstick
    family: int = 4
    addresses: int = CROWD_SIZE
    slots: int = SLOTS
    mac: str = SERVER_MAC
    customers: list = field(default_factory=list)  # (prefix, packets an hour)
    policy: list = None  # lbctl's lines, where they say more than `limits`
    packets: dict = None  # for each family
    match: str = None  # what all the limits share, in the words of nftables, which tests it once
    allowed: str = None  # a prefix that the peers accept first
    is_answered: bool = False  # what lbctl refuses, it answers
    attach_options: tuple = ()
    listed: int = 0  # scattered addresses in a list that is only counted

    @property
    def first_packet(self):
        return self.packets[self.family] if self.packets else udp(CROWD[self.family], dport=PORT)

    @property
    def overflows(self):
        return self.flows > self.slots

    @property
    def warm_up(self):
        """Frames that use up each flow's burst, or else fill the table."""
        return self.slots * 11 // 10 if self.overflows else STRICT_BURST * max(self.flows, 10_000)


STRICT = Limit("flow", 1, "hour", STRICT_BURST)
LOOSE = Limit("flow", 1000, "second", 250)


def over_limit(flows, most_times=None, **others):
    return Workload(f"{flows:,} {'IPv6 ' * (others.get('family') == 6)}flow{'s' * (flows > 1)}, "
                    "all dropped", flows, False, [STRICT], most_times, **others)


def customers():
    """25,000 /31s and 75,000 /32s, on eight plans."""
    first = ipaddress.ip_address(CROWD[4])
    prefixes = ([f"{first + at}/31" for at in range(0, 50_000, 2)]
                + [f"{first + at}/32" for at in range(50_000, 125_000)])
    return [(prefix, 1 + number % 8) for number, prefix in enumerate(prefixes)]


def scattered(count):
    """Addresses among the forged sources, no two of them neighbours."""
    first = ipaddress.ip_address(CROWD[4])
    return [str(first + 2 * at) for at in random.Random(1).sample(range(FORGED // 2), count)]


WORKLOADS = {
    "one": Workload("1 flow, dropped by 5/s with a burst of 1", 1, False,
                    [Limit("flow", 5, "second", 1)], 1.3),
    "10k": over_limit(10_000, 1.3),
    "500k": over_limit(500_000, 1.2),
    "pass": Workload("10,000 flows, all under 10000/s with a burst of 1000", 10_000, True,
                     [Limit("flow", 10_000, "second", 1000)], 1.3),
    "spoof": Workload("a forged flood, all under 5/s", FORGED, True,
                      [Limit("flow", 5, "second", 10)], 1.2),
    "ipv6": over_limit(10_000, family=6),
    "five": Workload("10,000 flows, under five limits of which one is in bytes", 10_000, True,
                     [LOOSE, Limit("src", 1_000_000, "second", 250_000, in_bytes=True),
                      Limit("src/24", 100_000, "second", 25_000),
                      Limit("dst", 1_000_000, "second", 250_000),
                      Limit("total", 1_000_000, "second", 250_000)], 1.4),
    "features": Workload("10,000 flows, under an allow and a limit with `--ban`, `--expire` "
                         "and a customer", 10_000, True,
                         [Limit("src", 1000, "second", 250, bans=True)], 1.5,
                         allowed="203.0.113.0/24",
                         policy=["allow --from 203.0.113.0/24",
                                 "set-rate src 1000/s --burst 250 --ban 10min --expire 1h",
                                 "set-rate src 2000/s --for 198.51.100.0/24"]),
    "list": Workload("scattered sources, against a list of 1,000,000 addresses", FORGED, True, [],
                     addresses=FORGED, listed=1_000_000,
                     policy=["set-rate total unlimited --from @listed"]),
    "prefixes": Workload("100,000 prefixes with rates of their own, all dropped", 125_000, False,
                         [Limit("src", 1, "hour", STRICT_BURST)], customers=customers()),
    "64-limits": Workload("10,000 flows, all dropped by the last of 64 limits", 10_000, False,
                          [Limit("flow", 1, "hour", STRICT_BURST, port)
                           for port in range(PORT - 63, PORT + 1)]),
}
