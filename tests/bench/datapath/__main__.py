"""What a packet costs in lbctl, beside a yardstick, the last release, nftables and hashlimit.

Exits with 1 if a contender gave wrong verdicts. A missed speed target is printed, and no more."""
import argparse
import platform
import statistics
import sys
from pathlib import Path

from harness import sandbox

import measure
import packets
import report
from cliffs import CLIFFS, report_cliffs
from contenders import CONTENDERS, Released
from packets import ROWS

TESTED = ROWS | {f"cliff-{name}": cliff.workload for name, cliff in CLIFFS.items()}
MOST_BYTES_A_FLOW = 160
MOST_SECONDS_TO_ATTACH = 1
ATTACHMENTS = ("--mode xdp", "--mode tc", "--zone z")
SCALING_TARGETS = {"separate flows": 1.8, "one bucket": 1.6}
SIZES = (50_000, 500_000, 5_000_000)


def report_test_runs(options):
    contenders = ["xdp"] + ["released"] * ("released" in options.contenders)
    print(f"\ntest-runs: ns added under BPF_PROG_TEST_RUN, a frame a run\n{'':20}"
          + "".join(f"{each:>10}" for each in contenders))
    for name in options.test_runs:
        added = measure.in_test_runs({each: (each, TESTED[name]) for each in contenders}, options)
        print(f"  {name:18}" + "".join(f"{each:10.0f}" for each in added.values()))
    return True


def report_memory(options):
    print("\nmemory: bytes a flow, with 262,144 flows in a table of that size")
    for name, found in measure.memory(options).items():
        if name == "xdp":
            for part, words in (("table", "lbctl's table"), ("all", "all of lbctl")):
                report.judge("memory", f"{words} takes {found[part]:.0f}, and may take "
                             f"{MOST_BYTES_A_FLOW}", found[part] <= MOST_BYTES_A_FLOW)
        else:
            print(f"  {name} takes {found['all']:.0f}")
    return True


def report_attach(options):
    print("\nattach: five times in each way, with the default table")
    rows = []
    for arguments in ATTACHMENTS:
        seconds = measure.attach_seconds(arguments)
        report.judge("attach", f"{arguments} takes up to {max(seconds):.2f} s, and must take under "
                     f"{MOST_SECONDS_TO_ATTACH}", max(seconds) < MOST_SECONDS_TO_ATTACH)
        rows.append([f"`{arguments}`", f"{statistics.median(seconds):.2f} s",
                     f"{max(seconds):.2f} s"])
    report.table(["`attach`"], ["median", "slowest of five"], rows)
    return True


def report_scaling(options):
    if len(measure.CPUS) < 2:
        print("\nscaling: left out, as it needs two CPUs")
        return True
    print("\nscaling: frames a second on two CPUs, over those on one")
    all_right, rows = True, []
    for name, workload in measure.SCALING.items():
        throughputs, right = measure.scaling(workload, options)
        gains = {side: two / one for side, (one, two) in throughputs.items()}
        report.judge("scaling", f"{name}: {gains['xdp']:.2f}, and must be {SCALING_TARGETS[name]}"
                     + "; WRONG VERDICTS" * (not right), gains["xdp"] >= SCALING_TARGETS[name])
        rows.append([name, f"{gains['xdp']:.2f}", f"{gains['bare']:.2f}"])
        all_right &= right
    report.table(["traffic, all in XDP mode"],
                 ["two CPUs' throughput over one's", "with a bare verdict"], rows)
    return all_right


def report_sizes(options):
    print("\nsizes: XDP, with --flows N and N flows, all dropped")
    all_right, rows = True, []
    for flows in SIZES:
        cost, a_flow, attach_seconds = measure.size(flows, options)
        if not cost.right_verdicts:
            print(f"  WRONG VERDICTS with {flows:,} flows")
        rows.append([f"{flows:,}", f"{cost.added_ns:.0f} ns", f"{cost.total_ns:.0f} ns",
                     f"{a_flow['all'] * flows / 1e6:.0f} MB", f"{attach_seconds:.2f} s"])
        all_right &= cost.right_verdicts
    report.table([], ["`--flows`, all in use and dropping", "XDP adds", "in all", "memory",
                      "`attach` takes"], rows)
    return all_right


def report_packets(options):
    found = {name: packets.measure_row(name, options) for name in options.workloads if name in ROWS}
    packets.print_tables(found)
    return all(cost.right_verdicts for costs in found.values() for cost in costs.values())


# Memory goes first, before the kernel is freeing an earlier part's tables.
PARTS = {"memory": report_memory, "attach": report_attach, **dict.fromkeys(ROWS, report_packets),
         "cliffs": report_cliffs, "scaling": report_scaling, "sizes": report_sizes,
         "test-runs": report_test_runs}
ONLY_WHEN_NAMED = ("memory", "scaling", "sizes", "test-runs")


def add_list_option(parser, option, choices, left_out=()):
    def read(text):
        if not set(text.split(",")) <= set(choices):
            raise argparse.ArgumentTypeError(f"choose from {','.join(choices)}")
        return text.split(",")
    parser.add_argument(option, type=read, metavar="A,B",
                        default=[each for each in choices if each not in left_out],
                        help=f"any of {', '.join(choices)} (default: all"
                        + f" but {', '.join(left_out)}" * bool(left_out) + ")")


def read_options():
    parser = argparse.ArgumentParser(prog="make bench BENCH=", description=__doc__)
    add_list_option(parser, "--workloads", PARTS, left_out=ONLY_WHEN_NAMED)
    add_list_option(parser, "--contenders", CONTENDERS)
    add_list_option(parser, "--cliffs", CLIFFS)
    add_list_option(parser, "--test-runs", TESTED)
    parser.add_argument("--rounds", type=int, default=9, help="default: %(default)s")
    parser.add_argument("--setups", type=int, default=3,
                        help="among which a light workload's rounds are shared (default: 3)")
    parser.add_argument("--frames", type=int, default=20_000, help="a round (default: %(default)s)")
    parser.add_argument("--binary", type=Path, default=sandbox.BINARY, help="the lbctl to measure")
    parser.add_argument("--released", type=Path, default=Released.binary, metavar="BINARY",
                        help="the lbctl to compare it with, as the contender `released`")
    options = parser.parse_args()
    if "released" in options.contenders and not options.released.is_file():
        parser.error(f"{options.released} does not exist: name another with --released, or leave "
                     "`released` out of --contenders")
    if options.rounds < 2 or options.frames < 1 or options.setups < 1:
        parser.error("it takes two rounds, one frame and one setup at least")
    return options


def main():
    options = read_options()
    sandbox.BINARY = options.binary
    Released.binary = options.released.resolve()
    sandbox.isolate()
    sys.stdout.reconfigure(line_buffering=True)
    print(f"Linux {platform.release()}: medians of {options.rounds} interleaved rounds of "
          f"{options.frames:,} small frames, written into taps")
    right = True
    for part in dict.fromkeys(PARTS[name] for name in options.workloads):
        right &= part(options)
    report.summary()
    return 0 if right else 1


sys.exit(main())
