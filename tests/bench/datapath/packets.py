"""What each contender adds to a packet of each workload, and the targets for that."""
import measure
import report
from contenders import PEERS
from recipes import RECIPES, UNMATCHED
from workloads import WORKLOADS

ROWS = WORKLOADS | RECIPES | UNMATCHED
NS_OVER_YARDSTICK = 10
MORE_NS_FOR = {"xdp": 0, "tc": 20, "ipv6": 20}
MOST_NS_UNMATCHED = 15
TITLES = {"xdp": "XDP", "ipv6": "IPv6", "tc": "TC", "yardstick": "yardstick",
          "released": "last release", "nftables": "nftables", "hashlimit": "hashlimit"}


def times(cost, base):
    return cost.added_ns / max(base.added_ns, 1)


def judge(name, costs):
    workload = ROWS[name]
    if "yardstick" in costs:
        for contender in (each for each in MORE_NS_FOR if each in costs):
            more_ns = NS_OVER_YARDSTICK + MORE_NS_FOR[contender]
            report.at_most(name, TITLES[contender], costs[contender].added_ns,
                           workload.most_times * costs["yardstick"].added_ns + more_ns,
                           f"{workload.most_times} times the yardstick, plus {more_ns}")
    if "xdp" in costs and name in UNMATCHED:
        report.at_most(name, "XDP", costs["xdp"].added_ns, MOST_NS_UNMATCHED, "no limit matches")
    if "xdp" in costs and "released" in costs:
        report.against_release(name, "XDP", costs["xdp"], costs["released"])


def measure_row(name, options):
    print(f"\n{name}: {ROWS[name].about}\n"
          f"{'':12}{'added ns':>10}{'+-':>5}{'total ns':>10}{'bare ns':>9}{'passed':>9}")
    costs = measure.costs({each: (each, ROWS[name]) for each in options.contenders}, options)
    for contender, cost in costs.items():
        print(f"  {contender:10}{cost.added_ns:10.1f}{cost.spread_ns:5.0f}{cost.total_ns:10.0f}"
              f"{cost.bare_ns:9.0f}{cost.passed:9.2%}"
              + "  WRONG VERDICTS" * (not cost.right_verdicts))
    judge(name, costs)
    return costs


def figures(costs, contenders, field="added_ns"):
    return [f"{getattr(costs[each], field):,.0f}" if each in costs else "" for each in contenders]


def ratios(costs):
    """XDP's cost over the yardstick's, and each peer's over XDP's."""
    return [f"{times(costs[over], costs[under]):.1f}" if over in costs and under in costs else ""
            for over, under in [("xdp", "yardstick"), *((peer, "xdp") for peer in PEERS)]]


def print_tables(found):
    """`found` has the costs of each row that was measured."""
    report.table(["workload", "traffic and policy"],
                 [*TITLES.values(), "XDP / yardstick", *(f"{peer} / XDP" for peer in PEERS)],
                 [[f"`{name}`", ROWS[name].about, *figures(costs, TITLES), *ratios(costs)]
                  for name, costs in found.items()])
    hooks = ("xdp", "tc", *PEERS)
    report.table(["bare verdict"], [TITLES[each] for each in hooks],
                 [[f"{verdict}, in `{name}`", *figures(found[name], hooks, "bare_ns")]
                  for verdict, name in (("drop", "10k"), ("pass", "pass")) if name in found])
