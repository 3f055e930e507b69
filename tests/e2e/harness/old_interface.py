"""An interface that a release attached and has been running, with a ledger of what was sent
through it. Rates are so slow that it does not matter when a packet is sent."""
import collections
import itertools
from dataclasses import dataclass

from .frames import CLIENT, SERVER, SYN, tcp, udp
from .host import OWNER, STRANGER
from .lifecycle import BURST, POLICY, SENT, copies_of, new_flow

GROUP = 60100
ENDLESS = 1 << 30
# Enough for several pages of prefixes.
MANY_CUSTOMERS = [f"198.19.{number}.0/24" for number in range(200)]

IN_FORCE = POLICY + """\
set-rate src 20/s --burst 2 --dport 9001 --ban 1h --name banning
set-rate src 1/hour --burst 8 --dport 9002 --name plans
set-rate src 1/hour --burst 12 --name plans --for 198.51.100.0/25,2001:db8:7::/48
set-rate src 1/hour --burst 14 --name plans --for 198.51.100.128/25 --each
set-rate src 0/s --name plans --for 203.0.113.200
set-rate total 1/hour --burst 16 --dport 9003 --name all
set-rate total 0/s --dport 9004 --expire 1h --name lapsing
set-rate total 0/s --dport 9005 --until 2020-01-01T00:00:00Z --name lapsed
set-rate src 1/hour --burst 1 --dport 9006 --dry-run --name trial
set-rate total 1/hour --burst 9 --dport 9007 --shared web --name pooled
set-rate src/24,48+dport 1/min --burst 10 --syn --dscp 46 --name slowed
allow --from 203.0.113.0/26
allow --proto udp --sport 22
""" + "".join(f"set-rate src 1/hour --burst 11 --name plans --for {prefix}\n"
              for prefix in MANY_CUSTOMERS)


def statements(lbctl):
    return [line for line in lbctl("show").stdout.splitlines() if not line.startswith("#")]


def part_of(new, old):
    """The JSON value `new`, without the keys that it has gained over `old`."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: part_of(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(part_of, new, old))
    return new


@dataclass
class Bucket:
    limit: str
    packets: list  # any of them is charged to it
    room: int
    way: str = "ingress"


class OldInterface:
    def __init__(self, tap, release, options="", more_policy=""):
        self.tap, self.new, self.old = tap, tap.lbctl, tap.lbctl.released(release)
        self._captures = {way: getattr(tap, way).capture() for way in ("ingress", "egress")}
        self.attach(options, more_policy)

    def attach(self, options="", more_policy=""):
        self.ledger = collections.defaultdict(lambda: [0, 0])  # passed and dropped, by limit
        self.allowed = 0
        self.old(f"attach eth0 --flows 1000 --owner {OWNER} --group {GROUP} {options}")
        self._gain_a_history(more_policy)
        self._fill_buckets()
        # The release converts a level at the bucket's next packet, so this one is still to do.
        self.old("set-rate src/24,48+dport 1/hour --burst 10 --syn --dscp 46 --name slowed")
        self.policy, self.policy_json = statements(self.old), self.old.json("show")

    def _gain_a_history(self, more_policy):
        """Ids and cells are no longer the first ones, and the counters have a baseline."""
        owner = self.old.as_user(OWNER)
        owner("apply -", input="set-rate dst 5/s --name former\n" + POLICY)
        self.tap.ingress.send([new_flow()] * 3 + [udp(dport=53)])
        owner("apply -", input=IN_FORCE + more_policy)
        owner("stats --reset")

    def _fill_buckets(self):
        self.flooded = {way: Bucket(way, [new_flow(way)], BURST, way) for way in self._captures}
        self.banned = Bucket("banning", [udp("198.51.100.66", dport=9001)], 0)
        self.buckets = [
            *(Bucket(way, [new_flow(way)], BURST, way) for way in self._captures),
            Bucket("ingress", [udp(family=6)], BURST),
            Bucket("plans", [udp(dport=9002)], 8),
            Bucket("plans", [udp(source, dport=9002)
                             for source in ("198.51.100.1", "2001:db8:7::1")], 12),
            Bucket("plans", [udp("198.51.100.130", dport=9002)], 14),
            Bucket("plans", [udp("198.19.199.1", dport=9002)], 11),
            Bucket("plans", [udp("203.0.113.200", dport=9002)], 0),
            Bucket("all", [udp(dport=9003), udp(family=6, dport=9003)], 16),
            Bucket("lapsing", [udp(dport=9004)], 0),
            Bucket("trial", [udp(dport=9006)], ENDLESS),
            Bucket("pooled", [udp(dport=9007)], 9),
            Bucket("slowed", [tcp(CLIENT[4], SERVER[4], dport=443, flags=SYN, tos=46 << 2)], 10),
        ]
        for bucket in self.buckets:
            self.send(bucket, 3)
        for bucket in self.flooded.values():
            self.send(bucket, SENT)
        self.note("banning", 30, self.through("ingress", self.banned.packets * 30))

    def through(self, way, packets):
        """Sends the packets, and returns how many of them came through."""
        capture, through = self._captures[way], 0
        for packet, copies in itertools.groupby(packets):
            getattr(self.tap, way).send(list(copies))
            through += copies_of(packet, capture)
        return through

    def arrived(self, bucket):
        """How many of the bucket's packets, sent by someone else, came through."""
        return copies_of(bucket.packets[0], self._captures[bucket.way])

    def note(self, limit, sent, passed):
        self.ledger[limit][0] += passed
        self.ledger[limit][1] += sent - passed

    def send(self, bucket, count):
        passed = self.through(bucket.way, itertools.islice(itertools.cycle(bucket.packets), count))
        assert passed == min(count, bucket.room), f"of {count}: {bucket}"
        bucket.room -= passed
        self.note(bucket.limit, count, passed)

    def assert_limits_hold(self, count=1):
        """With their levels. Each bucket is sent `count` packets."""
        for bucket in [*self.buckets, *self.flooded.values(), self.banned]:
            self.send(bucket, count)
        for way in self._captures:
            self.send(Bucket(way, [new_flow(way)], BURST, way), SENT)
        exempt = [udp("203.0.113.1", dport=9004), udp(sport=22, dport=9004)]
        assert self.through("ingress", [*exempt, udp(dport=9005)]) == 3
        self.allowed += len(exempt)

    def assert_counts(self, lbctl):
        stats = lbctl.stats()
        limits = {limit["name"]: limit for limit in stats["limits"]}
        assert {name: [limits[name][verdict]["packets"] for verdict in ("passed", "dropped")]
                for name in self.ledger} == self.ledger
        assert limits["trial"]["would_drop"]["packets"] == self.ledger["trial"][0] - 1
        assert (limits["banning"]["bans"], stats["allowed"]["packets"]) == (1, self.allowed)

    def assert_taken_over(self):
        """The new binary has all of it, and the same people may manage it."""
        owner, member = self.new.as_user(OWNER), self.new.as_user(STRANGER, GROUP)
        for lbctl in (self.new, owner, member):
            assert statements(lbctl) == self.policy
            self.assert_counts(lbctl)
        assert part_of(owner.json("show"), self.policy_json) == self.policy_json
        stats = owner.stats()
        states = {limit["name"]: limit["state"] for limit in stats["limits"]}
        assert states.pop("lapsed") == "expired" and set(states.values()) == {"active"}
        assert stats["warnings"] == []
        self.new.as_user(STRANGER)("stats", status=1)
        (ban,) = [flow for flow in owner.json("flows")["flows"] if flow["banned"]]
        assert ban["src"] == "198.51.100.66" and 3000 < ban["ban_seconds_left"] < 3600
        self.assert_limits_hold()
        owner("apply -", input="\n".join(self.policy))
        self.assert_limits_hold(SENT)
        self.assert_counts(owner)
