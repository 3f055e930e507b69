"""The rates and bursts that `simulate --suggest` finds drop nothing, and none smaller would do."""
import random
import re

import pytest

from harness import pcap
from harness.simulation import ARRIVALS, START, column, counts, crowd, run, simulate

pytestmark = [pytest.mark.host_only, pytest.mark.usefixtures("in_tmp_path")]


def losers(command, capture):
    return len(simulate(f"{command.removeprefix('set-rate')} --top all", capture)["flows"])


def test_a_trial_lapses_on_time_but_suggestions_cover_all_the_traffic():
    result = simulate("flow 5/s --expire 1s --arrivals 20,20,20 --suggest")
    assert column(result, "incoming") == [20, 0, 0]
    assert result["suggestions"][0]["all_flows"]["smallest_burst"]["command"] == (
        "set-rate flow 5/s --burst 50")


def test_the_suggested_burst_is_the_least_that_drops_nothing():
    assert "lbctl set-rate flow 5/s --burst 63 " in run(f"flow 5/s {ARRIVALS} --suggest")[0]
    assert counts(simulate(f"flow 5/s --burst 63 {ARRIVALS}")) == {"flow": (98, 0)}
    assert counts(simulate(f"flow 5/s --burst 62 {ARRIVALS}")) == {"flow": (97, 1)}


@pytest.mark.parametrize("burst, rate", [(10, None), (25, 12), (40, 8.6), (97, 8.58 / 60)])
def test_the_suggested_rate_is_the_least_that_drops_nothing(burst, rate):
    (suggestion,) = simulate(f"flow 5/s --burst {burst} {ARRIVALS} --suggest")["suggestions"]
    found = suggestion["all_flows"]["smallest_rate"]
    assert (found and found["rate"]["per_second"]) == pytest.approx(rate, rel=0.01)


@pytest.mark.parametrize("limit, per_second, unit", [("src 2/s --burst 6", "/s", ""),
                                                     ("src 8kbit --burst 6KB", "B/s", "B")])
def test_suggestions_for_piped_traffic_hold_and_are_tight(limit, per_second, unit):
    rng = random.Random(1)
    senders = [*range(300)] * 12 + [0, 1, 2] * 200
    capture = pcap.classic(sorted((START + rng.uniform(0, 10), crowd(sender), rng.randint(64, 1500))
                                  for sender in senders))
    (suggestion,) = simulate(f"{limit} --suggest", capture)["suggestions"]
    assert suggestion["flows"] == 300
    for goal, tolerated in ("all_flows", 0), ("most_flows", 3):
        for knob, slower, smaller in ("smallest_burst", 1, 1), ("smallest_rate", 0.98, 0):
            found = suggestion[goal][knob]
            assert losers(found["command"], capture) <= tolerated
            rate = f"{found['rate']['per_second'] * slower:.3f}{per_second}"
            if not (unit and float(rate.removesuffix(per_second)) < 1000):
                less = f"src {rate} --burst {found['burst'] - smaller}{unit}"
                assert losers(less, capture) > tolerated


@pytest.mark.parametrize("option, all_flows", [("", 5), ("--drop early", 8)])
def test_very_many_flows_are_counted_or_sampled(option, all_flows):
    senders = [*range(70000), *range(0, 70000, 20), *[*range(0, 70000, 500)] * 3]
    capture = pcap.classic([(START, crowd(sender)) for sender in senders])
    (suggestion,) = simulate(f"src 1/s {option} --suggest", capture)["suggestions"]
    assert suggestion["flows"] == pytest.approx(70000, rel=0.03 if option else 0)
    assert suggestion["all_flows"]["smallest_burst"]["burst"] == all_flows
    assert suggestion["most_flows"]["smallest_burst"]["burst"] == 2


@pytest.mark.parametrize("seed", range(24))
def test_a_suggestion_that_is_worked_out_is_the_least_that_the_datapath_accepts(seed):
    """Bursts by size and by time, super-packets, overheads, and costs rounded at random."""
    rng = random.Random(seed)
    limit, unit, gap = rng.choice([
        ("7/s --burst 9", "", 0.2), ("900/min --burst 2s", "", 0.1),
        ("300k/s --burst 40", "", 4e-6),
        ("3mbit --burst 9KB --overhead 34", "B", 0.01), ("77kbit --burst 300ms", "B", 0.3),
        ("900mbit --burst 1KB", "B", 1e-4), ("7gbit --burst 20us", "B", 4e-6)])
    moment, records = START, []
    for _ in range(1500):
        moment += rng.choice([1e-6, gap * rng.expovariate(1), gap * rng.expovariate(4)])
        records.append((moment, crowd(rng.randrange(3)), rng.choice([64, 700, 1514, 5000])))
    capture = pcap.classic(records)
    (suggestion,) = simulate(f"src {limit} --mtu 1500 --suggest", capture)["suggestions"]

    def drops(command):
        return losers(f"{command} --mtu 1500", capture)

    burst, rate = (suggestion["all_flows"][knob] for knob in ("smallest_burst", "smallest_rate"))
    is_rounded = gap < 1e-3
    less = int(burst["burst"] * 0.99) - 1 if is_rounded else burst["burst"] - 1
    assert not drops(burst["command"])
    assert drops(re.sub(r"--burst \S+", f"--burst {less}{unit}", burst["command"]))
    _, scope, _, options = (rate or {"command": f"set-rate src {limit}"})["command"].split(" ", 3)
    slower = rate["rate"]["per_second"] * 0.985 if rate else {"": 1e8, "B": 5e10}[unit]
    assert drops(f"{scope} {slower:.{0 if unit else 2}f}{unit}/s {options}")
    assert not rate or not drops(rate["command"])


def test_suggestions_leave_customers_and_other_limits_aside(tmp_path):
    (tmp_path / "policy").write_text("set-rate src 1/s\nset-rate src 1/s --for 198.18.0.1\n"
                                     "set-rate total 1/s\nset-rate dst unlimited\n")
    capture = pcap.classic([(START, crowd(0))] * 20 + [(START, crowd(1))] * 50)
    result = simulate("--config policy --suggest", capture)
    assert {each["limit"]: each["all_flows"]["smallest_burst"]["burst"]
            for each in result["suggestions"]} == {"src": 20, "total": 70}
