"""The goodput of one cubic flow through 20mbit and 1gbit, over 10 s on a veth pair."""
import itertools

from harness import sandbox
from harness.goodput import HOOKS, LimitedTransfer
from harness.network import fresh_network

sandbox.isolate()
print("Mbit/s  mode  direction  offloads  goodput (target: 90 to 105% of the rate)")
for mbit, (mode, direction), offloads in itertools.product((20, 1000), HOOKS, ("on", "off")):
    with fresh_network() as network:
        share = LimitedTransfer(network, mbit, mode, direction, offloads).share_of_rate()
    print(f"{mbit:6}  {mode:4}  {direction:9}  {offloads:8}  {share:7.1%}"
          + ("" if 0.9 <= share <= 1.05 else "  MISSED"), flush=True)
