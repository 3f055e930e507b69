"""The measurements. Writing to a tap runs every hook in the writer's own CPU time."""
import math
import os
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from harness.network import fresh_network
from harness.traffic import span

from contenders import CONTENDERS, PEERS, Lbctl, Xdp
from workloads import Limit, Workload, over_limit

CPUS = sorted(os.sched_getaffinity(0))
# A table that is filled to its stated size may evict this share of flows, each then passing again.
WRONG_VERDICTS_ALLOWED = 0.001
# Untimed frames before each round. They bring back the buckets that the other contenders pushed out
# of the CPU's caches, and use up the burst that a flood's `total` has saved meanwhile.
LEAD_IN = 10_000
PEER_ROUNDS = 3  # no target rests on the peers, and they are slow
MOST_FLOWS_SET_UP_AGAIN = 10_000  # more take long to warm up


@dataclass
class Cost:
    added_ns: float  # over the bare twin: the median of each round's difference
    spread_ns: float  # half the interquartile range of those differences
    total_ns: float
    bare_ns: float
    passed: float  # share of packets
    right_verdicts: bool


class Pair:
    """A contender and its bare twin."""

    def __init__(self, network, kind, workload, queues=1):
        self.real, self.twin = kind(network, workload, queues), kind(network, workload, queues)
        self.real.limit()
        self.twin.bare(workload.passes)
        self.real.send(self.real.warm_up)
        self.twin.send(10_000)
        self.rounds = []
        self._frames, self._start = 0, time.monotonic()
        self._delivered = {side: side.delivered() for side in (self.real, self.twin)}

    def _send(self, frames):
        run = self.real.send(frames, cpu=CPUS[-1], realtime=True, twin=self.twin.link.ingress)
        self._frames += run.count
        return run

    def run_round(self, frames):
        self._send(LEAD_IN)
        run = self._send(frames)
        self.rounds.append((run.cpu_ns / run.count, run.twin_cpu_ns / run.count))

    def test_run(self, frames):
        real, twin = (side.send(frames, cpu=CPUS[-1], realtime=True, program=side.program)
                      for side in (self.real, self.twin))
        return (real.program_ns - twin.program_ns) / frames

    def _passed(self, side):
        return (side.delivered() - self._delivered[side]) / self._frames

    def _tolerance(self):
        """A flood's last limit is a total, which lets its rate through."""
        workload = self.real.workload
        if not workload.match:
            return WRONG_VERDICTS_ALLOWED
        total = workload.limits[-1]
        return (total.burst + total.rate * (time.monotonic() - self._start)) / self._frames

    def check_verdicts(self):
        self.passed = self._passed(self.real)
        self.right_verdicts = all(
            abs(self._passed(side) - self.real.workload.passes) <= self._tolerance()
            for side in (self.real, self.twin))


def _cost(pairs):
    """From the rounds of one contender, in each of its setups."""
    rounds = [each for pair in pairs for each in pair.rounds]
    totals, bares = zip(*rounds)
    low, added, high = statistics.quantiles([real - twin for real, twin in rounds])
    return Cost(added, (high - low) / 2, statistics.median(totals), statistics.median(bares),
                statistics.mean(pair.passed for pair in pairs),
                all(pair.right_verdicts for pair in pairs))


def _interleave(rounds_of_pairs, frames):
    for number in range(max(rounds_of_pairs.values(), default=0)):
        for pair, rounds in rounds_of_pairs.items():
            if number < rounds:
                pair.run_round(frames)
    for pair in rounds_of_pairs:
        pair.check_verdicts()


def _plan(name, workload, options):
    """How many setups a contender gets, and how many rounds in each. Two taps with one program can
    differ by 10 ns for as long as they exist, which more rounds on the same taps cannot show."""
    if name in PEERS:
        return 1, PEER_ROUNDS
    setups = options.setups if workload.flows <= MOST_FLOWS_SET_UP_AGAIN else 1
    return setups, math.ceil(options.rounds / setups)


def costs(entries, options):
    """The cost of each (contender's name, workload) in a dictionary. They all take turns."""
    pairs = {key: [] for key, (name, workload) in entries.items()
             if CONTENDERS[name].can_express(workload)}
    for setup in range(options.setups):
        with fresh_network() as network:
            rounds_of_pairs = {}
            for key in pairs:
                name, workload = entries[key]
                setups, rounds = _plan(name, workload, options)
                if setup < setups:
                    pairs[key].append(Pair(network, CONTENDERS[name], workload))
                    rounds_of_pairs[pairs[key][-1]] = rounds
            _interleave(rounds_of_pairs, options.frames)
    return {key: _cost(each) for key, each in pairs.items()}


def in_test_runs(entries, options):
    """Nanoseconds that each workload's XDP program adds under BPF_PROG_TEST_RUN, with no tap."""
    with fresh_network() as network:
        pairs = {key: Pair(network, CONTENDERS[name], workload)
                 for key, (name, workload) in entries.items()
                 if CONTENDERS[name].can_express(workload)}
        rounds = [{key: pair.test_run(options.frames) for key, pair in pairs.items()}
                  for _ in range(options.rounds)]
    return {key: statistics.median(each[key] for each in rounds) for key in pairs}


def kernel_bytes():
    fields = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    return sum(int(fields[name].split()[0]) for name in ("Slab", "VmallocUsed", "Percpu")) * 1024


def _map_bytes_a_flow(contender):
    sizes, flows = contender.map_bytes(), contender.workload.slots
    return {"table": (sizes["lb_sets"] + sizes["lb_records"]) / flows,
            "all": sum(sizes.values()) / flows}


def memory(options, flows=1 << 18):
    """Bytes a flow, for a full table of the default size. A peer's is the kernel's growth."""
    workload, found = over_limit(flows, slots=flows), {}
    with fresh_network() as network:
        for name in (each for each in options.contenders if each in ("xdp", *PEERS)):
            contender = CONTENDERS[name](network, workload)
            before = kernel_bytes()
            contender.limit()
            contender.send(flows)
            found[name] = (_map_bytes_a_flow(contender) if isinstance(contender, Lbctl)
                           else {"all": (kernel_bytes() - before) / flows})
    return found


def size(flows, options):
    with fresh_network() as network:
        pair = Pair(network, Xdp, over_limit(flows, slots=flows))
        _interleave({pair: options.rounds}, options.frames)
        return _cost([pair]), _map_bytes_a_flow(pair.real), pair.real.attach_seconds


def attach_seconds(arguments, repeats=5):
    """How long each `attach` takes, on a new tap each time."""
    found = []
    with fresh_network() as network:
        for _ in range(repeats):
            host = network.tap().host
            start = time.monotonic()
            host.lbctl(f"attach eth0 {arguments}")
            found.append(time.monotonic() - start)
            host.lbctl("detach eth0")
    return found


SCALING = {
    "separate flows": over_limit(20_000),
    "one bucket": Workload("", 20_000, False, [Limit("total", 10_000, "second", 100)]),
}


def _throughput(contender, cpus, seconds):
    """Frames a second, each CPU sending its own half of the flows."""
    half, start = contender.workload.flows // 2, time.monotonic() + 0.1
    runs = [contender.start(queue, cpu=cpu, flows=half, first_flow=queue * half, seconds=seconds,
                            start=start, realtime=True) for queue, cpu in enumerate(cpus)]
    runs = [run.wait() for run in runs]
    return sum(run.count for run in runs) / span(*runs)


def scaling(workload, options, seconds=0.1):
    """Median frames a second on (one CPU, two), for XDP and its twin, and the verdicts' check."""
    with fresh_network() as network:
        pair = Pair(network, Xdp, workload, queues=2)
        sides = {"xdp": pair.real, "bare": pair.twin}
        before, start = pair.real.delivered(), time.monotonic()
        rounds = [{name: [_throughput(side, CPUS[-count:], seconds) for count in (1, 2)]
                   for name, side in sides.items()} for _ in range(options.rounds)]
        (limit,) = workload.limits
        allowed = limit.burst + limit.rate * (time.monotonic() - start) * (limit.per == "second")
        right = pair.real.delivered() - before <= allowed
    return {name: [statistics.median(each[name][cpus] for each in rounds) for cpus in (0, 1)]
            for name in sides}, right
