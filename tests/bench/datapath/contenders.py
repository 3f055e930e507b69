"""Each limiter, and each hook with a bare verdict in it, on a tap in a namespace of its own."""
import os
import shlex
import socket
import subprocess
import tempfile
import time
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from harness.frames import ether
from harness.lifecycle import tc_programs
from harness.sandbox import BUILD, RELEASED

from workloads import FORGED, PORT, STRICT_BURST, scattered

BARE = BUILD / "tests/bare.bpf.o"
IDLE_SLOTS = 1024  # for a peer's rule that sees few keys or none


class Contender:
    def __init__(self, network, workload, queues=1):
        self.workload, self.link = workload, network.tap(queues=queues)
        self.host = self.link.host
        self.sent = 0
        # Nothing reads this socket: a packet that passes ends in its full queue, with no reply.
        self.host.socket(socket.AF_INET6, socket.SOCK_DGRAM).bind(("::", PORT))
        if workload.is_answered:
            listener = self.host.socket(socket.AF_INET6)
            listener.bind(("::", 443))
            listener.listen(4096)

    @staticmethod
    def can_express(workload):
        return True

    def verdict(self, passes):
        """That of the bare twin."""
        return "pass" if passes else "drop"

    @property
    def warm_up(self):
        """What a flood's `total` drops gets no bucket, so there is no table to fill."""
        return 100_000 if self.workload.match else self.workload.warm_up

    def delivered(self):
        counters = self.host.snmp()
        (device,) = self.host.json("ip -json -stats -stats link show eth0")
        return (counters["IpInDelivers"] + counters["Ip6InDelivers"]
                + device["stats64"]["rx"].get("otherhost", 0))

    def start(self, queue=0, **options):
        workload = self.workload
        return self.link.queues[queue].traffic(
            ether(workload.first_packet, dst=workload.mac),
            **{"flows": workload.flows, "addresses": workload.addresses, **options})

    def send(self, count, **options):
        """Sends the workload's next frames."""
        run = self.start(count=count, skip=self.sent, seconds=600, **options).wait()
        self.sent += run.count
        return run

    def slots(self, limit):
        if limit.scope in ("dst", "total") or limit.dport not in (None, PORT):
            return IDLE_SLOTS
        return FORGED if self.workload.overflows else self.workload.slots


class Lbctl(Contender):
    binary = "lbctl"

    def verdict(self, passes):
        return "answer" if self.workload.is_answered else super().verdict(passes)

    @staticmethod
    def _line(limit):
        unit = "B" * limit.in_bytes
        return (f"set-rate {limit.scope.replace('/24', '/24,56')} {limit.rate}{unit}/{limit.per} "
                f"--burst {limit.burst}{unit}" + (f" --dport {limit.dport}" if limit.dport else ""))

    def limit(self):
        start = time.monotonic()
        self.host.run([self.binary, "attach", "eth0", "--mode", self.mode,
                       "--flows", self.workload.slots, *self.workload.attach_options])
        self.attach_seconds = time.monotonic() - start
        if self.workload.listed:
            self.host.run([self.binary, "set-list", "listed", "-"],
                          input="\n".join(scattered(self.workload.listed)))
        lines = self.workload.policy or [*map(self._line, self.workload.limits), *(
            f"set-rate src {rate}/hour --burst {STRICT_BURST} --for {prefix}"
            for prefix, rate in self.workload.customers)]
        if lines:
            self.host.run([self.binary, "apply", "-"], input="\n".join(lines))

    def map_bytes(self):
        """The kernel's own figure for each of the program's maps, by name."""
        (program,) = tc_programs(self.link, "egress")
        maps = [self.host.json(f"bpftool --json map show id {number}")
                for number in self.host.json(f"bpftool --json prog show id {program}")["map_ids"]]
        return {each["name"]: each["bytes_memlock"] for each in maps}


class Xdp(Lbctl):
    mode = "xdp"

    @cached_property
    def program(self):
        return self.host.json("ip -json link show eth0")[0]["xdp"]["prog"]["id"]

    def bare(self, passes):
        self.host.ip(f"link set eth0 xdpdrv object {BARE} program xdp_{self.verdict(passes)}")


class Released(Xdp):
    """The last release, to show what the changes since then have cost."""
    binary = RELEASED
    verdict = Contender.verdict

    @classmethod
    def can_express(cls, workload):
        return not subprocess.run([cls.binary, "apply", "--check", "-"], capture_output=True,
                                  input="\n".join(workload.policy or []), text=True).returncode


class Ipv6(Xdp):
    """The same policy, with the workload's traffic in IPv6."""

    def __init__(self, network, workload, queues=1):
        super().__init__(network, replace(workload, family=6), queues)

    @staticmethod
    def can_express(workload):
        return bool(workload.most_times)


class Yardstick(Contender):
    """A program that is compiled for the workload's buckets, and does nothing else."""
    NEAR_BUCKETS = 1 << 17
    SECONDS = {"second": 1, "minute": 60, "hour": 3600}
    bare = Xdp.bare

    @staticmethod
    def can_express(workload):
        return bool(workload.most_times)

    def _verdict_within_limits(self):
        """A key has two sets here and three in lbctl, so a crowded table evicts 5% of the flows.
        Their way up the stack would nearly double the cost, so they are charged and dropped."""
        workload = self.workload
        crowded = self.NEAR_BUCKETS < workload.flows <= workload.slots
        return "XDP_DROP" if crowded and not workload.passes else "XDP_PASS"

    def _initializer(self, limit):
        return (f"{{.scope = {limit.scope.upper().replace('/', '_')}, "
                f".unit_ns = {self.SECONDS[limit.per] * 10**9 // limit.rate}, "
                f".burst = {limit.burst}, .in_bytes = {limit.in_bytes:d}}},")

    def limit(self):
        with tempfile.NamedTemporaryFile(suffix=".o") as built:
            subprocess.run([*shlex.split(os.environ["LBCTL_BPF_COMPILER"]), "-c", "-o", built.name,
                            "-DLIMITS=" + "".join(map(self._initializer, self.workload.limits)),
                            f"-DVERDICT_WITHIN_LIMITS={self._verdict_within_limits()}",
                            Path(__file__).with_name("yardstick.bpf.c")], check=True)
            self.host.ip(f"link set eth0 xdpdrv object {built.name} program yardstick")


class Tc(Lbctl):
    mode = "tc"

    def bare(self, passes):
        self.host.run("tc qdisc add dev eth0 clsact")
        self.host.run(f"tc filter add dev eth0 ingress bpf direct-action object-file {BARE} "
                      f"program tc_{self.verdict(passes)}")


class Peer(Contender):
    @property
    def warm_up(self):
        """A peer makes an entry for each source, even if a later rule drops the packet."""
        return self.workload.warm_up

    @staticmethod
    def can_express(workload):
        return bool(workload.limits or workload.listed)


class Nftables(Peer):
    """Meters in a netdev ingress chain, nftables' earliest hook."""

    def _load(self, rules, declarations=()):
        self.host.run("nft -f -", timeout=600, input="\n".join([
            "table netdev bench {", *declarations, "chain ingress {",
            "type filter hook ingress device eth0 priority 0", *rules, "}", "}\n"]))

    def _rule(self, number, limit):
        ip = "ip6" if self.workload.family == 6 else "ip"
        unit = "bytes" if limit.in_bytes else "packets"
        over = (f"limit rate over {limit.rate}{' bytes' * limit.in_bytes}/{limit.per} "
                f"burst {limit.burst} {unit}")
        if limit.scope == "total":
            return f"{over} drop"
        key = {"flow": f"{ip} saddr . {ip} daddr . meta l4proto . th sport . th dport",
               "src": "ip saddr", "dst": "ip daddr",
               "src/24": "ip saddr & 255.255.255.0"}[limit.scope]
        timeout = "timeout 10s" * self.workload.overflows
        return ((f"udp dport {limit.dport} " if limit.dport else "")
                + "ip saddr @banned drop\n" * limit.bans
                + f"meter m{number} size {self.slots(limit)} {{ {key} {timeout} {over} }} "
                + "add @banned { ip saddr } " * limit.bans + "drop")

    def _load_limits(self):
        workload = self.workload
        rules = [self._rule(*each) for each in enumerate(workload.limits)]
        declarations = ["set banned { type ipv4_addr; flags dynamic; timeout 10m; size 65535; }"]
        if workload.match:
            declarations += ["chain limits {", *rules, "}"]
            rules = [f"{workload.match} jump limits"]
        self._load([f"ip saddr {workload.allowed} accept"] * bool(workload.allowed) + rules,
                   declarations)

    def limit(self):
        if self.workload.listed:
            addresses = ",\n".join(scattered(self.workload.listed))
            return self._load(["ip saddr @listed counter"],
                              ["set listed {", "type ipv4_addr", "flags interval",
                               f"elements = {{ {addresses} }}", "}"])
        if not self.workload.customers:
            return self._load_limits()
        elements = ",\n".join(f"{prefix} limit rate over {rate}/hour burst {STRICT_BURST} packets"
                              for prefix, rate in self.workload.customers)
        self._load(["ip saddr @customers drop"],
                   ["set customers {", "type ipv4_addr", "flags interval", "limit rate over 1/hour",
                    f"elements = {{ {elements} }}", "}"])

    def bare(self, passes):
        self._load(["accept" if passes else "drop"])


class Hashlimit(Peer):
    """In the raw table, iptables' earliest. It is spared the ban, which would take an ipset."""
    MODES = {"flow": "--hashlimit-mode srcip,dstip,srcport,dstport",
             "src": "--hashlimit-mode srcip", "dst": "--hashlimit-mode dstip",
             "src/24": "--hashlimit-mode srcip --hashlimit-srcmask 24", "total": ""}

    @staticmethod
    def can_express(workload):
        """A table holds 2^20 entries at most, and when it is full every new flow is dropped."""
        return bool(workload.limits) and not workload.customers and not workload.overflows

    def _load(self, rules):
        self.host.run("ip6tables-restore" if self.workload.family == 6 else "iptables-restore",
                      input="*raw\n" + "".join(f"-A PREROUTING {rule}\n" for rule in rules)
                      + "COMMIT\n")

    def _rule(self, number, limit):
        unit = "b" * limit.in_bytes
        burst = limit.rate + limit.burst if limit.in_bytes else limit.burst  # a second at least
        return ((f"-p udp --dport {limit.dport} " if limit.dport else "")
                + f"-m hashlimit --hashlimit-name m{number} {self.MODES[limit.scope]} "
                f"--hashlimit-above {limit.rate}{unit}/{limit.per} --hashlimit-burst {burst}{unit} "
                f"--hashlimit-htable-size {self.slots(limit)} "
                f"--hashlimit-htable-max {self.slots(limit)} "
                "--hashlimit-htable-expire 3600000 --hashlimit-htable-gcinterval 3600000 -j DROP")

    def limit(self):
        allowed = self.workload.allowed
        self._load([f"-s {allowed} -j ACCEPT"] * bool(allowed)
                   + [self._rule(*each) for each in enumerate(self.workload.limits)])

    def bare(self, passes):
        self._load(["-j ACCEPT" if passes else "-j DROP"])


CONTENDERS = {"xdp": Xdp, "yardstick": Yardstick, "released": Released, "ipv6": Ipv6, "tc": Tc,
              "nftables": Nftables, "hashlimit": Hashlimit}
PEERS = ("nftables", "hashlimit")
