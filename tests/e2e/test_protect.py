"""lbctl protect. `make bench-protect` has the same scenes with faster floods and more clients."""
import re
import socket

import pytest

from harness.capture import Sink
from harness.frames import icmp, udp
from harness.host import OWNER
from harness.protected import FLOODS, Server
from harness.site import query, share_served
from harness.traffic import CROWD

pytestmark = pytest.mark.host_only

FIXED = {"protect-syn", "protect-stray-tcp", "protect-stray-udp", "protect-reflection",
         "protect-ping", "protect-icmp"}
AT_SERVICES = "protect-reflection-at-services"


def rates(policy):
    return {name: int(rate) for rate, name in
            re.findall(r"^set-rate total (\d+)/s .*--name (\S+)", policy, re.M)}


def test_real_traffic_goes_on_through_each_flood(net):
    server = Server(net)
    server.link.attach(options=f"--owner {OWNER}")
    assert "warning" not in server.lbctl.as_user(OWNER)("protect --learn 1s").stderr
    for flood in FLOODS:
        _, dropped, served = server.stand(flood, 20_000, 5, 20)
        assert set(served.values()) == {5}, (flood, served)
        assert dropped > 0.3, flood


def test_it_prints_a_policy_and_replaces_only_its_own(tap):
    own = "set-rate src 5/s --proto gre --name protect-mine"
    lbctl = tap.attach(own, "set-rate total 9/s --dport 7 --name protect-udp-7").lbctl
    before = lbctl.policy()
    Sink(tap.host, 53), Sink(tap.host, 27015)
    tap.host.socket(socket.AF_INET, socket.SOCK_DGRAM).bind(("127.0.0.1", 8125))
    tap.host.socket(socket.AF_INET, socket.SOCK_DGRAM).connect(("192.0.2.1", 53))
    printed = lbctl("protect --learn 1s --print").stdout
    assert lbctl.policy() == before and not lbctl("apply --check -", input=printed).stderr
    assert set(rates(printed)) == FIXED | {AT_SERVICES, "protect-udp-53", "protect-udp-27015"}

    assert printed in lbctl("protect --learn 1s").stdout
    assert rates(lbctl.policy()) == rates(printed) and own in lbctl.policy()
    assert lbctl.json("protect --learn 1s")["changed"] is False
    assert "--learn" in lbctl("protect --learn 10ms", status=2).stderr


def test_many_udp_ports_leave_room_for_other_limits(tap):
    for port in range(20000, 20200, 2):
        Sink(tap.host, port)
    assert "only the 20 busiest" in tap.attach().lbctl("protect --learn 1s").stdout
    assert len(tap.lbctl.stats()["limits"]) == len(FIXED) + 21


def test_floods_during_the_learning_are_not_learnt(net):
    server = Server(net)
    Sink(server.server, 123)
    server.link.attach().ingress.traffic(udp(CROWD[4], dport=123), rate=4000, flows=1 << 17)
    server.flood(4000), server.flood(4000, 53, dns=True), server.start_flood("ack", 2000)
    server.link.ingress.traffic(icmp(), rate=2000)
    limits = server.lbctl.json("protect --learn 3s --print")["limits"]
    lines = "\n".join(limit["command"] for limit in limits)
    learnt = rates(lines)
    assert [learnt[f"protect-{name}"] for name in ("syn", "udp-53", "udp-123", "stray-tcp")] == [
        2000, 4000, 4000, 1000]
    assert learnt["protect-ping"] <= 1000
    assert re.findall(r"--name (\S+).*--dry-run", lines) == ["protect-udp-123"]
    assert "not learnt" in limits[0]["reason"]


def test_real_traffic_is_learnt_with_room_for_ten_times_as_much(net):
    server = Server(net)
    server.link.attach().ingress.traffic(udp(CROWD[4], dport=53, payload=query()), rate=3000,
                                         flows=50)
    learning = server.lbctl.spawn("protect --learn 3s --print")
    assert "learning" in learning.stderr.readline()
    assert share_served(server.visits(server.fetch_from_container, 200, 100)) == 1
    printed = learning.communicate()[0]
    assert 30_000 <= rates(printed)["protect-udp-53"] <= 150_000
    assert 50 <= int(re.search(r"peak\D+(\d+)/s", printed)[1]) <= 200
