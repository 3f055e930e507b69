"""A verdict depends neither on the CPU that gives it, nor on what else runs there."""
import time
from datetime import datetime, timezone

import pytest

from harness import bpf
from harness.frames import ether, udp
from harness.host import CPUS, let_pass, on_cpu, sleep_until, wait_until
from harness.lifecycle import tc_programs

pytestmark = pytest.mark.reuses_tap

SOURCES = [f"198.18.0.{host}" for host in range(200)]
# Far less than a tick of the kernel, which is what a cached clock can be behind.
SLACK = 0.0002

host_only = pytest.mark.host_only


def passed_in_two_halves(path, packets):
    """Sends each packet three times on one CPU, and then three times on another."""
    through = 0
    for packet in packets:
        for cpu in CPUS[:2]:
            with on_cpu(cpu):
                through += path.passed([packet] * 3)
    return through


@pytest.mark.two_cpus
@pytest.mark.datapath
def test_a_burst_that_is_split_between_cpus_gets_nobody_banned(tap, mode):
    tap.attach("set-rate src 1/s --burst 6 --ban 10min", mode=mode, options="--flows 10000")
    assert passed_in_two_halves(tap.ingress, map(udp, SOURCES)) == 6 * len(SOURCES)
    assert tap.lbctl.limit()["bans"] == 0


@pytest.mark.two_cpus
@host_only
@pytest.mark.parametrize("policy", [
    "src 1/s --burst 6",
    "src 8kbit --burst 6000B",
    "src 1/s --burst 6 --dry-run",
    "src 1/s --burst 6 --egress",
    "src 1/s --burst 6\nflow 1/s --burst 6\ntotal 1000/s --burst 10000",
    "src 0/s\nsrc 1/s --burst 6 --for 198.18.0.0/24 --each",
    "\n".join(f"total 1/s --burst 6 --from {source}" for source in SOURCES[:64]),
], ids=["plain", "bytes", "dry-run", "egress", "stacked", "customers", "totals"])
def test_a_burst_that_is_split_between_cpus_fits_any_kind_of_limit(tap, policy):
    tap.attach().lbctl("apply -", input="".join(f"set-rate {line}\n"
                                                for line in policy.split("\n")))
    path = tap.egress if "--egress" in policy else tap.ingress
    passed_in_two_halves(path, [udp(source, size=1000) for source in SOURCES[:64]])
    limits = tap.lbctl.stats()["limits"]
    assert sum(limit["passed"]["packets"] for limit in limits) >= 6 * 64
    assert not any(limit.get("would_drop", limit["dropped"])["packets"] for limit in limits)


def edge(path, packet):
    """Sends until a packet passes. Returns a time before the last drop, or 0 if there was none,
    and a time after the pass."""
    frame, dropped_at, give_up = ether(packet), 0, time.monotonic() + 5
    while (now := time.monotonic()) < give_up:
        if path.passed([frame]):
            return dropped_at, time.monotonic()
        dropped_at = now
    raise AssertionError("nothing passes")


@host_only
def test_a_limit_drops_nothing_once_it_has_lapsed(tap):
    tap.attach()
    wall_clock_ahead = time.time() - time.monotonic()
    deadlines = [round(time.time() + 0.5 + 0.013 * number, 3) for number in range(20)]
    tap.lbctl("apply -", input="".join(
        f"set-rate src 0/s --from {source} --until "
        f"{datetime.fromtimestamp(deadline, timezone.utc).isoformat(timespec='milliseconds')}\n"
        for source, deadline in zip(SOURCES, deadlines)))
    for source, deadline in zip(SOURCES, deadlines):
        deadline -= wall_clock_ahead
        sleep_until(deadline - 0.005)
        dropped_at, passed_at = edge(tap.ingress, udp(source))
        assert dropped_at < deadline + SLACK and passed_at > deadline - SLACK


def overflow_in_turn(path, count):
    """Returns each source with the times before and after its packets."""
    turns = []
    for source in SOURCES[:20]:
        let_pass(0.013, "each source meets another part of the kernel's tick")
        packet, before = udp(source), time.monotonic()
        path.passed([packet] * count)
        turns.append((source, before, time.monotonic()))
    return turns


@host_only
def test_a_ban_lasts_as_long_as_it_says(tap):
    tap.attach("set-rate src 5/s --burst 3 --ban 700ms")
    for source, before, after in overflow_in_turn(tap.ingress, 6):
        sleep_until(before + 0.695)
        dropped_at, passed_at = edge(tap.ingress, udp(source))
        assert dropped_at < after + 0.7 + SLACK and passed_at > before + 0.7 - SLACK


@host_only
def test_a_packet_fits_as_soon_as_there_is_room(tap):
    tap.attach("set-rate src 2/s --burst 3")
    for source, before, after in overflow_in_turn(tap.ingress, 3):
        sleep_until(before + 0.495)
        assert edge(tap.ingress, udp(source))[0] < after + 0.5 + SLACK


@pytest.mark.datapath
@pytest.mark.parametrize("mode", ["xdp", "tc"])
def test_a_program_that_interrupts_another_changes_no_verdict(net, mode):
    """Only PREEMPT_RT lets it, so `make e2e KERNEL=rt` is the run that counts. Debian's RT kernel
    takes a lock for each CPU around a device's packets, so these never interrupt each other. A test
    run takes no such lock, and stands in for a packet on a kernel without it."""
    tap = net.tap(queues=2).attach(mode=mode, options="--flows 1000")
    tap.lbctl("apply -", input="".join(
        f"set-rate flow 1M/s --burst 1s --dport 1 --{way} --name {way}-passes\n"
        f"set-rate flow 0/s --dport 2 --{way} --name {way}-drops\n"
        for way in ("ingress", "egress")))
    received = tap.ingress.capture()
    floods = [queue.traffic(udp(dport=port), cpu=CPUS[0])
              for port, queue in enumerate(tap.queues, 1)]
    wait_until(lambda: tap.lbctl.counts("ingress-drops")[1])
    (program,), frames = tc_programs(tap, "egress"), [ether(udp(dport=port)) for port in (1, 2)]
    verdicts = []
    with bpf.opened("bpf_prog_get_fd_by_id", program) as egress, on_cpu(CPUS[0], realtime=True):
        for frame in frames * 750:
            let_pass(0.0005, "a flood is running when this thread wakes")
            verdicts.append(bpf.verdict(egress, frame))
    passing, dropping = (flood.stop().count for flood in floods)
    assert verdicts == [bpf.CONTINUE, bpf.DROP] * 750
    assert {limit["name"]: (limit["passed"]["packets"], limit["dropped"]["packets"])
            for limit in tap.lbctl.stats()["limits"]} == {
        "ingress-passes": (passing, 0), "ingress-drops": (0, dropping),
        "egress-passes": (750, 0), "egress-drops": (0, 750)}
    assert received.count() == passing
