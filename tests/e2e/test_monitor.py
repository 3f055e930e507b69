"""lbctl monitor: sampled drops as lines, as JSON and as a capture."""
import json
import re
import shutil
import signal
import time

import pytest

from harness.frames import CLIENT_MAC, SYN, ether, tcp, udp
from harness.host import OWNER, PATIENCE, let_pass, wait_until
from harness.lifecycle import PINS

LIMIT = "set-rate flow 1/h --burst 10"
host_only = pytest.mark.host_only


def listen(lbctl, options="", **pipes):
    monitor = lbctl.spawn(f"monitor {options}", **pipes)
    assert "listening" in monitor.stderr.readline()
    return monitor


def finish(monitor, interrupt=True):
    """(lines, sampled, not sampled)"""
    if interrupt:
        monitor.send_signal(signal.SIGINT)
    stdout, stderr = monitor.communicate(timeout=PATIENCE)
    assert monitor.returncode == 0, stderr
    counts = re.search(r"drops: (\d+) sampled, (\d+) not sampled", stderr).groups()
    return (stdout or "").splitlines(), *map(int, counts)


@pytest.mark.parametrize("mode", ["xdp", pytest.param("xdp-generic", marks=host_only), "tc"])
def test_each_drop_names_its_limit_in_both_directions(tap, mode):
    tap.attach(LIMIT, "set-rate total 0/s --egress --syn --name out", mode=mode)
    monitor = listen(tap.lbctl, "--count 3")
    tap.ingress.send([udp()] * 12)
    tap.egress.send([tcp(family=6, flags=SYN, size=100)])
    lines, sampled, missed = finish(monitor, interrupt=False)
    assert [line.split(" ", 1)[1] for line in lines] == 2 * [
        "eth0 ingress dropped by flow (full): udp 192.0.2.1:1000 > 192.0.2.2:9000, 64 bytes"] + [
        "eth0 egress dropped by out (blocked): "
        "tcp [2001:db8::1]:1000 > [2001:db8::2]:9000, syn, 100 bytes"]
    assert (sampled, missed) == (3, 0)


@host_only
def test_two_listeners_both_see_everything_and_one_may_leave(tap):
    tap.attach("set-rate src 1/h --burst 1 --ban 1h --dry-run", options=f"--owner {OWNER}")
    tap.ingress.send([udp()])
    first, second = listen(tap.lbctl), listen(tap.lbctl.as_user(OWNER), "--json")
    tap.ingress.send([udp()] * 2)
    lines, *counts = finish(first)
    assert counts == [2, 0] and "would be dropped by src (full)" in lines[0]
    let_pass(2.5, "what either listener first asked for lapses")
    tap.ingress.send([ether(udp(), vlans=[7])])
    drops = [json.loads(line) for line in finish(second)[0]]
    assert [each["reason"] for each in drops] == ["full", "banned", "banned"]
    assert drops[2] == {
        "mac": CLIENT_MAC,
        "schema": 1, "time": drops[2]["time"], "interface": "eth0", "direction": "ingress",
        "limit": "src", "reason": "banned", "dry_run": True, "src": "192.0.2.1", "dst": "192.0.2.2",
        "proto": "udp", "sport": 1000, "dport": 9000, "vlan": 7, "bytes": 68, "truncated": False}


@host_only
def test_a_flood_is_sampled_within_the_bound_and_the_rest_is_counted(tap, tmp_path):
    tap.attach(LIMIT)
    with open(tmp_path / "lines", "w") as lines:
        monitor = listen(tap.lbctl, stdout=lines)
        sent = tap.ingress.traffic(udp(), count=200_000).wait()
        _, sampled, missed = finish(monitor)
    assert 200 <= sampled <= 200 + 1000 * (sent.seconds + 0.01)
    assert sampled + missed == sent.count - 10
    assert len((tmp_path / "lines").read_text().splitlines()) == sampled


@host_only
def test_nothing_is_sampled_once_the_listener_is_killed(tap):
    def samples_written():
        (ring,) = [each for each in tap.host.json("bpftool -j map show")
                   if each["id"] in program["map_ids"] and each["name"] == "lb_samples"]
        (entry,) = tap.host.json(f"bpftool -j map dump id {ring['id']}")
        return int.from_bytes(bytes(int(byte, 16) for byte in entry["value"][8:16]), "little")

    def is_sampled():
        before = samples_written()
        tap.ingress.send([udp()])
        return samples_written() > before

    tap.attach("set-rate total 0/s", mode="tc")
    hook = tap.host.json("tc -j filter show dev eth0 ingress")[-1]["options"]["prog"]
    program = tap.host.json(f"bpftool -j prog show id {hook['id']}")
    assert not is_sampled()
    monitor = listen(tap.lbctl)
    wait_until(is_sampled)
    monitor.kill()
    wait_until(lambda: not is_sampled())


@host_only
@pytest.mark.parametrize("kind, size", [("tap", 1000), ("tun", 986)])
def test_tcpdump_reads_the_capture(net, tmp_path, kind, size):
    link, path = getattr(net, kind)().attach(LIMIT), tmp_path / "drops.pcap"
    monitor = listen(link.lbctl, f"--count 3 --write {path}")
    began = time.time()
    link.ingress.send([udp(size=1000)] * 20)
    lines, *counts = finish(monitor, interrupt=False)
    assert counts == [3, 7] and lines[0].endswith(f"{size} bytes")
    with open(path) as capture:
        packets = link.host.run("tcpdump -ttnr -", stdin=capture).stdout.splitlines()
    assert [each.split(" ", 1)[1] for each in packets] == 3 * [
        "IP 192.0.2.1.1000 > 192.0.2.2.9000: UDP, length 958"]
    assert began - 0.1 < float(packets[0].split()[0]) < time.time()


@host_only
@pytest.mark.skipif(not shutil.which("tshark"), reason="Wireshark's tools are not installed")
def test_wireshark_reads_the_capture(tap):
    monitor = listen(tap.attach(LIMIT).lbctl, "--count 2 --write -")
    tap.ingress.send([udp(size=1000)] * 12)
    fields = "-T fields -e ip.src -e udp.dstport -e frame.len -e frame.cap_len"
    assert tap.host.run(f"tshark -nr - {fields}", stdin=monitor.stdout).stdout.split() == 2 * [
        "192.0.2.1", "9000", "1000", "208"]


@host_only
def test_the_capture_can_be_piped(tap):
    monitor = listen(tap.attach(LIMIT).lbctl, "--count 2 --write -")
    tap.ingress.send([udp()] * 12)
    assert tap.host.run("tcpdump -nr -", stdin=monitor.stdout).stdout.count("UDP") == 2


@host_only
def test_a_capture_that_cannot_be_made_is_refused_and_no_file_is_lost(tap, net, tmp_path):
    tap.attach(LIMIT)
    assert "No space left" in tap.lbctl("monitor --write /dev/full", status=1).stderr
    assert "No such file" in tap.lbctl(f"monitor --write {tmp_path}/no/file", status=1).stderr
    net.tun(tap.host).attach()
    (tmp_path / "old").write_text("kept")
    assert "--dev" in tap.lbctl(f"monitor --write {tmp_path}/old", status=2).stderr
    assert (tmp_path / "old").read_text() == "kept"


@host_only
def test_it_follows_new_limits_and_a_new_table_and_ends_at_a_detach(tap):
    monitor = listen(tap.attach().lbctl)
    tap.lbctl("set-rate total 0/s --name late")
    tap.ingress.send([udp()])
    assert "dropped by late" in monitor.stdout.readline()
    tap.attach(options="--flows 1000")
    traffic = tap.ingress.traffic(udp(dport=7), rate=20, seconds=20)
    assert "192.0.2.2:7," in monitor.stdout.readline()
    traffic.stop()
    tap.lbctl("detach eth0")
    assert "attach" in monitor.communicate(timeout=PATIENCE)[1] and monitor.returncode == 1


def test_it_does_not_call_lost_pins_a_detach(tap):
    monitor = listen(tap.attach(options=f"--owner {OWNER}").lbctl.as_user(OWNER))
    tap.host.run(["umount", "--lazy", PINS])
    assert "only root can" in monitor.communicate(timeout=PATIENCE)[1] and monitor.returncode == 1
