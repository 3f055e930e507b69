"""How a flood reaches the server. Left alone, a veth has a queue for each CPU without XDP, and one
for all with it. These give every contender the same."""
import os
from pathlib import Path

CPUS = sorted(os.sched_getaffinity(0))
# A flood that takes turns with the clients on a CPU would pause whenever they send.
FLOODS_CPU = CPUS[-1]


def write_setting(host, name, value):
    host.run(["ip", "netns", "exec", host.name, "tee", f"/sys/class/net/eth0/{name}"], input=value)


def one_for_the_flood(link):
    """The flood's CPU also does the server's work for it, so a slower server slows the flood."""
    others = sum(1 << cpu for cpu in CPUS[:-1] or CPUS)
    for host in (link.host, link.peer):
        host.run("ethtool -L eth0 rx 2 tx 2")
        for queue, cpus in enumerate((others, 1 << FLOODS_CPU)):
            mask = f"{cpus:x}"
            words = [mask[max(0, end - 8):end] for end in range(len(mask), 0, -8)]
            write_setting(host, f"queues/tx-{queue}/xps_cpus", ",".join(reversed(words)))


def polling_threads():
    found = set()
    for name in Path("/proc").glob("[0-9]*/comm"):
        try:
            if name.read_text().startswith("napi/eth0-"):
                found.add(int(name.parent.name))
        except OSError:
            pass
    return found


def one_for_all(link):
    """As with a card that has one queue: another CPU empties it, ahead of any process, and the
    flood goes on at its own rate. Call it once the limiter is attached."""
    link.host.run("ethtool -K eth0 gro on")
    link.peer.run("ethtool -K eth0 tso off")
    before = polling_threads()
    write_setting(link.host, "threaded", "1")
    (thread,) = polling_threads() - before
    os.sched_setaffinity(thread, {CPUS[0]})
    os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(1))


def share_lost(link):
    """Of all packets, real or forged, before the server saw them."""
    sent = link.peer.json("ip -json -stats link show eth0")[0]["stats64"]["tx"]
    return sent["dropped"] / (sent["dropped"] + sent["packets"])
