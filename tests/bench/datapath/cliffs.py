"""Policies that each add one feature to a plain limit, and how much dearer that may make it."""
from dataclasses import dataclass

from harness.host import OWNER
from harness.traffic import CROWD

import measure
import report
from packets import times
from workloads import PORT, Workload

PLAIN = "flow 1000/s --burst 250"
ELSEWHERE = f"flow 1000/s --dport {PORT + 1} --name elsewhere"
CUSTOMER = "flow 2000/s --burst 500 --for"


@dataclass(frozen=True)
class Cliff:
    about: str
    limits: list  # each is the arguments of a set-rate
    most_times: float = None  # a target, as a multiple of the plain limit
    most_more_ns: float = None  # a target, over the plain limit
    attach_options: tuple = ()

    @property
    def workload(self):
        return Workload("", 10_000, True, [], slots=1 << 18, attach_options=self.attach_options,
                        policy=[f"set-rate {limit}" for limit in self.limits])


CLIFFS = {
    "plain": Cliff("the plain limit", [PLAIN]),
    "ban": Cliff("with `--ban`", [f"{PLAIN} --ban 10min"], 1.5),
    "dry-run": Cliff("with `--dry-run`", [f"{PLAIN} --dry-run"], 1.5),
    "expire": Cliff("with `--expire`", [f"{PLAIN} --expire 1h"], 1.5),
    "for-none": Cliff("with a customer who has none of the flows",
                      [PLAIN, f"{CUSTOMER} 203.0.113.0/24"], 1.5),
    "for-all": Cliff("with a customer who has all of them",
                     [PLAIN, f"{CUSTOMER} {CROWD[4]}/15 --each"], 1.5),
    "unmatched": Cliff("beside a limit that matches none of them",
                       [PLAIN, f"{ELSEWHERE} --burst 250"], most_more_ns=10),
    "short-burst": Cliff("the same, if that limit has a burst of 2 ms",
                         [PLAIN, f"{ELSEWHERE} --burst 2"], most_more_ns=10),
    "counting": Cliff("beside a limit that only counts", [PLAIN, "total unlimited"],
                      most_more_ns=20),
    "dry-beside": Cliff("beside a dry run with buckets of its own",
                        [PLAIN, "flow 2000/s --burst 500 --name trial --dry-run"], 1.5),
    "owner": Cliff("on an attachment that has an owner", [PLAIN],
                   attach_options=("--owner", OWNER)),
}


def judge(name, costs):
    cliff, cost, plain = CLIFFS[name], costs["xdp", name], costs["xdp", "plain"]
    if cliff.most_times:
        report.at_most("cliffs", name, cost.added_ns, cliff.most_times * plain.added_ns,
                       f"{cliff.most_times} times the plain limit")
    if cliff.most_more_ns:
        report.at_most("cliffs", name, cost.added_ns - plain.added_ns, cliff.most_more_ns,
                       f"over the plain limit, +-{cost.spread_ns:.0f}")
    if ("released", name) in costs:
        report.against_release("cliffs", name, cost, costs["released", name])


def table_row(name, costs):
    cost, plain = costs["xdp", name], costs["xdp", "plain"]
    released = costs.get(("released", name))
    return [CLIFFS[name].about, f"{cost.added_ns:.0f}", f"{cost.added_ns - plain.added_ns:.0f}",
            f"{times(cost, plain):.1f}", released and f"{released.added_ns:.0f}"]


def report_cliffs(options):
    contenders = ["xdp"] + ["released"] * ("released" in options.contenders)
    names = [name for name in CLIFFS if name in ("plain", *options.cliffs)]
    print("\ncliffs: XDP, 10,000 flows, all passed")
    costs = measure.costs({(each, name): (each, CLIFFS[name].workload)
                           for name in names for each in contenders}, options)
    for name in names:
        judge(name, costs)
    wrong = [key for key, cost in costs.items() if not cost.right_verdicts]
    for contender, name in wrong:
        print(f"  WRONG VERDICTS from {contender} in {name}")
    report.table(["policy"], ["ns", "more than the plain limit", "times it", "last release"],
                 [table_row(name, costs) for name in names])
    return not wrong
