"""Real clients under forged floods: with no limiter, the manual's recipes, and synproxy."""
import argparse
import math
import os
import resource
import statistics
from pathlib import Path

from harness import sandbox

import costs
import picture
import players
from queues import FLOODS_CPU
from scenes import FLOOD_RATE, Scene, play, timeline

REPEATS = {"repeats": True}
CUSTOMER = {"rate": 1000, "in_one_name": True, "clients": (40, 15)}
FLOODS = {
    "50,000 SYNs a second that copy Linux's headers": Scene(),
    "the same, each sent again every second": Scene(flood=REPEATS),
    "1,000 SYNs a second in one customer's name": Scene(**CUSTOMER),
    "2,000 DNS queries a second in one resolver's name":
        Scene(2000, in_one_name=True, recipe="DNS server", clients=(100, 50)),
    "11 SYNs in one person's name, under the recipe for passwords":
        Scene(100, in_one_name=True, recipe="Password guessing", flood={"count": 11},
              clients=(3, 10)),
    "as many SYNs as one CPU can send, on a queue of their own": Scene(None),
    "300,000 SYNs a second, on the clients' queue": Scene(300_000, shares_queue=True),
    "as many as one CPU can send, on the clients' queue": Scene(None, shares_queue=True),
}
PLACES = {
    "IPv6": Scene(family=6, flood=REPEATS),
    "the forged addresses reply": Scene(alive=True, flood=REPEATS),
    "a strict firewall, and the forged addresses reply":
        Scene(layout="firewall", alive=True, flood=REPEATS),
    "behind DNAT": Scene(layout="dnat", flood=REPEATS),
    "behind DNAT, in one customer's name": Scene(layout="dnat", **CUSTOMER),
    "behind DNAT, as many as one CPU can send": Scene(None, layout="dnat"),
    "on a router": Scene(layout="router", flood=REPEATS),
    "clients behind NAT": Scene(layout="nat", flood=REPEATS),
    "clients behind a NAT that picks a new port": Scene(layout="random-nat", flood=REPEATS),
}
TITLES = {None: "no limiter", "xdp": "lbctl in XDP", "tc": "lbctl on TC", "synproxy": "synproxy"}


def table(titles, rows):
    print("\n| " + " | ".join(titles) + " |\n|---" + "|--:" * (len(titles) - 1) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def cell(result):
    wait = f", {1000 * result.slow_wait:.0f} ms" if math.isfinite(result.slow_wait) else ""
    lost = f" (the queue lost {result.lost_in_queue:.0%})" * (result.lost_in_queue >= 0.005)
    return f"{result.served:.1%}{wait}{lost}"


def scene_rows(scenes, contenders):
    for name, scene in scenes.items():
        results = {each: play(scene, each) for each in contenders
                   if not (each == "synproxy" and scene.is_dns)}
        own = results["xdp"]
        yield [name, *(cell(results[each]) if each in results else "" for each in contenders),
               f"{own.flood_rate:,.0f}", *(("", "") if own.load is None else
                                           (f"{own.load:.1%}", f"{own.map_growth} bytes"))]


def scene_table(title, scenes, contenders):
    table([title, *(TITLES[each] for each in contenders), "forged a second, in XDP",
           "passed, of what the `total` allows", "the maps grew by"],
          scene_rows(scenes, contenders))


def cost_table(_):
    found = costs.nanoseconds_a_syn()
    kernel, synproxy = list(found.values())[:2]
    table(["who answers a forged SYN", "ns of CPU", "of the kernel's", "of synproxy's"],
          ([name, f"{cost:,.0f}", f"{cost / kernel:.2f}", f"{cost / synproxy:.2f}"]
           for name, cost in found.items()))


def transfer_table(_):
    rounds = [[costs.goodput(through_cookie) for through_cookie in (False, True)] for _ in range(3)]
    table(["an upload over a round trip of 50 ms", "Mbit/s, the median of three"],
          ([name, f"{statistics.median(each) / 1e6:.0f}"] for name, each in zip(
              ["opened as usual", "opened through a cookie"], zip(*rounds))))


PARTS = {
    "floods": lambda _: scene_table("forged traffic", FLOODS, [None, "xdp", "tc", "synproxy"]),
    "places": lambda _: scene_table("where", PLACES, [None, "xdp"]),
    "cost": cost_table,
    "transfer": transfer_table,
    "game": lambda options: table(
        ["`--drop`", "the flood's headers", "regulars", "newcomers", "all players"],
        (row for drop in (None, "fair", "tail") for row in players.rows(drop, options.seed))),
}


def main():
    parser = argparse.ArgumentParser(prog="make bench-flood BENCH=", description=__doc__)
    parser.add_argument("--parts", default=",".join(PARTS), help="by default %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="of the players and of their floods")
    parser.add_argument("--svg", type=Path, help="draw the start of one flood into this file")
    options = parser.parse_args()
    parts = [part for part in options.parts.split(",") if part]
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part named {unknown.pop()}")
    sandbox.isolate()
    os.sched_setaffinity(0, os.sched_getaffinity(0) - {FLOODS_CPU} or {FLOODS_CPU})
    resource.setrlimit(resource.RLIMIT_NOFILE, (16384, 16384))
    for part in parts:
        PARTS[part](options)
    if options.svg:
        options.svg.write_text(picture.draw(
            {each: timeline(each, picture.LEAD, 5) for each in picture.LINES}, FLOOD_RATE))


main()
