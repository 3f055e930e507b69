"""The commands, flags, JSON keys and metrics that tests/released/ records are all still there."""
import json
import re

import pytest

from harness import pcap
from harness.fleet import Fleet
from harness.frames import SYN, ether, tcp, udp
from harness.host import PATIENCE
from harness.layout import RECORDS

host_only = pytest.mark.host_only

# Between them, these bring out every key that only some limits have.
POLICY = """\
set-rate flow 1/hour --burst 2 --ban 1h --expire 1h --dport 9000 --name banning
set-rate src 8kbit --burst 2KB --drop early --dport 9001 --name bytes
set-rate src 16kbit --name bytes --for 198.51.100.0/24 --each
set-rate dst 1/hour --burst 1 --dry-run --dport 9002 --name trial
set-rate src 1000/s --burst 1 --dport 9003 --name idle
set-rate total unlimited --from 192.0.2.0/24 --to 192.0.2.2 --sport 1 --dport 2 --proto tcp --syn
set-rate total 0/s --fragments --dscp 46 --egress
set-rate total 0/s --vlan 7 --name tagged
allow --from 203.0.113.0/24
set-parent site 10mbit
set-parent street 5mbit --under site --min 1mbit
set-rate src 1mbit --name bytes --for 192.0.2.1 --label alice --under street --min 100kbit
set-rate src 2mbit --name bytes --for 198.51.101.0/24 --label bob
set-rate src 4mbit --name bytes --for 198.51.101.0/24 --expire 1h
set-rate total 1000/s --drop fair --dport 9004 --name fair
set-rate total 1mbit --overhead 18 --min-frame 64 --not-from @office --length 99 --ttl 3
"""
POOLS = """\
set-rate total 1000/s --dport 1 --shared packets
set-rate total 10mbit --dport 2 --shared bytes
"""
SIMULATED = POLICY.replace("--not-from @office", "")
TAGGED = ether(tcp(dport=443, flags=SYN), vlans=[7])
FRAMES = [ether(udp(dport=port, size=1000)) for port in range(9000, 9004) for _ in range(5)]


def keys(path, value):
    """Each key of a JSON value, by its path, with its type."""
    if isinstance(value, dict):
        return {line for key in value for line in keys(f"{path}.{key}", value[key])}
    if isinstance(value, list):
        return {f"{path} list"} | {line for each in value for line in keys(f"{path}[]", each)}
    kinds = {str: "string", bool: "boolean", int: "number", float: "number", type(None): "null"}
    return {f"{path} {kinds[type(value)]}"}


def metrics(lbctl):
    """Each metric with its type, and each series with its labels, but for the user's own names."""
    text = lbctl("metrics --customers").stdout
    unnamed = re.sub(r'\b(interface|limit|pool|version|label|parent)="[^"]*"', r"\1", text)
    series = re.findall(r"^([^# ]+) ", unnamed, re.M)
    return {*re.findall(r"^# TYPE (.*)", text, re.M), *series}


def flags(net, released):
    lbctl = net.host().lbctl
    lbctl = lbctl.released() if released else lbctl
    commands = re.findall(r"^  ([a-z][a-z-]*) ", lbctl("help").stdout.split("Example:")[0], re.M)
    return {f"lbctl {command}" for command in commands} | {
        " ".join(f"lbctl {command} {name} {'VALUE' * bool(value)}".split())
        for command in ["", *commands] for name, value in
        re.findall(r"^  (--[a-z-]+) (\S*)", lbctl(f"help {command}").stdout, re.M)}


def busy_interface(net, released):
    """Returns its tap and its lbctl, once it has dropped packets and holds leases."""
    fleet = Fleet(net)
    fleet.redis.start()
    member = fleet.add(released=released)
    member.lbctl("set-list office -", input="10.0.0.0/8")
    member.lbctl("ban 198.18.0.1 --expire 1h")
    member.lbctl("apply -", input=POLICY + POOLS)
    member.start_sync()
    for port in (1, 2):
        member.await_lease(hosts=1, name=f"total:dport={port}")
    member.tap.ingress.send(FRAMES)
    return member.tap, member.lbctl


def json_keys(net, released):
    tap, lbctl = busy_interface(net, released)
    found = set()
    for command in ["stats", "metrics", "flows", "show", "version", "usage", "bans", "lists",
                    "lists office", "why 192.0.2.1", "why 198.18.0.1", "allow --dport 7"]:
        found |= keys(command.split()[0], lbctl.json(command))
    for command in ["stats", "flows"]:
        found |= keys(command, lbctl.json(f"{command} --watch --count 1"))

    monitor = lbctl.spawn("monitor --json --count 1")
    assert any("listening" in line for line in monitor.stderr)
    tap.ingress.send([TAGGED])
    found |= keys("monitor", json.loads(monitor.communicate(timeout=PATIENCE)[0]))

    with open("/run/capture", "wb") as capture:
        capture.write(pcap.classic([(1, frame) for frame in FRAMES]))
    for arguments in ["--config - --pcap /run/capture --suggest",
                      "flow 5/s --delay --arrivals 9,9,9 --suggest"]:
        found |= keys("simulate", lbctl.json(f"simulate {arguments}", input=SIMULATED))
    return found


def metric_names(net, released):
    return metrics(busy_interface(net, released)[1])


def shaping(net, released):
    """The keys and metrics that only --shape brings."""
    tap = net.tap()
    lbctl = tap.lbctl.released() if released else tap.lbctl
    lbctl("attach eth0 --shape --flows 1000")
    lbctl("set-rate flow 1/s --burst 3 --delay")
    tap.ingress.send([udp()] * 3)
    return {line for line in keys("stats", lbctl.json("stats")) | metrics(lbctl)
            if re.search("delay|shaping|queue", line)}


each_record = pytest.mark.parametrize("gather", [
    *(pytest.param(gather, marks=host_only) for gather in (flags, json_keys, metric_names)),
    pytest.param(shaping, marks=pytest.mark.fq)])


def recorded(gather):
    return set((RECORDS / f"{gather.__name__.replace('_', '-')}.txt").read_text().splitlines())


@each_record
def test_the_build_has_all_that_was_released(net, gather):
    lost = sorted(recorded(gather) - gather(net, released=False))
    assert not lost, "Users' scripts rely on these, so bring them back:\n" + "\n".join(lost)


@each_record
def test_the_record_has_all_that_was_released(net, gather):
    """After a release, this lists the lines to add."""
    unrecorded = sorted(gather(net, released=True) - recorded(gather))
    assert not unrecorded, "Add these to tests/released/:\n" + "\n".join(unrecorded)
