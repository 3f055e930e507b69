"""The CNI plugin, chained after Debian's plugins by libcni, and called directly for its errors."""
import json
import re
from pathlib import Path

import pytest

from harness import faults
from harness.containers import (GATEWAY, MBIT, Node, bandwidth, call, client, delivered, goodput,
                                own_rates)
from harness.host import OWNER, wait_until
from harness.sandbox import INSTALLED, ROOT

pytestmark = pytest.mark.host_only


def test_iperf_gets_its_rate_each_way_whatever_burst_kubernetes_sends(net):
    rates = {"ingress": 20 * MBIT, "egress": 50 * MBIT}
    nodes = [Node(net, first) for first in ("bridge", "ptp")]
    runs = [(way, node.container(bandwidth(**rates)).add(VALIDATE="1"))
            for node in nodes for way in rates]
    runs = [(way, container.start_iperf(way, 6, "--omit 1")) for way, container in runs]
    for way, iperf in runs:
        assert 0.9 <= goodput(iperf) / rates[way] <= 1


@pytest.mark.parametrize("first, version", [("bridge", "1.0.0"), ("ptp", "0.4.0")])
def test_add_check_and_del(net, first, version):
    node = Node(net, first, version=version)
    limited, free = node.container(bandwidth(ingress=MBIT)).add(), node.container().add()
    assert limited.result["cniVersion"] == version
    assert sorted(node.members()) == sorted([limited.veth, free.veth])
    assert own_rates(node) == ["set-rate dev 1mbit --name to-container"]
    for container in limited, free:
        container.cni("check")
    for _ in range(2):
        limited.cni("del")
        assert (node.members(), own_rates(node)) == ([free.veth], [])


@pytest.mark.parametrize("version", ["0.3.1", "1.0.0"])
def test_del_succeeds_twice_after_the_namespace_is_gone(net, version):
    node = Node(net, version=version)
    container = node.container(bandwidth(MBIT, MBIT)).add()
    container.destroy()
    for _ in range(2):
        container.cni("del")
    assert (node.members(), own_rates(node)) == ([], [])
    assert "Forgot 0" in node.lbctl("detach --gone").stdout


def test_a_late_del_spares_the_container_that_has_the_name_now(net):
    node = Node(net, "ptp")
    old, new = node.container().add(), node.container(bandwidth(MBIT)).add()
    old.destroy()
    node.host.ip(f"link set {new.veth} down", f"link set {new.veth} name {old.veth}")
    Path(old.netns).touch()  # as an unmount leaves it
    for netns in old.netns, "/run/netns/gone", "":
        assert call(node, old, "DEL", CNI_NETNS=netns) == (0, "")
    assert node.members() == [old.veth] and len(own_rates(node)) == 1


def test_a_lookup_that_fails_during_a_del_takes_nothing_from_other_containers(bare):
    def traced_del(*options):
        return call(node, leaving, "DEL", program=["strace", "-o", faults.TRACE, "-e", "trace=bpf",
                                                   *options, "lbctl"])

    node, leaving = bare
    assert call(node, node.container().add(), "ADD", {"egressRate": MBIT})[0] == 0
    node.lbctl("set-list bad -", input="198.18.0.1\n")
    before = node.lbctl.policy(), node.lbctl.json("lists")
    call(node, leaving, "ADD", {"egressRate": 2 * MBIT})
    assert traced_del()[0] == 0
    lookups = [number for number, line in enumerate(faults.TRACE.read_text().splitlines(), 1)
               if re.search("_LOOKUP|_GET_NEXT_KEY", line)]
    assert len(lookups) > 5
    for number in lookups:
        assert call(node, leaving, "ADD", {"egressRate": 2 * MBIT})[0] == 0
        traced_del("-e", f"inject=bpf:error=ENOMEM:when={number}")
        assert call(node, leaving, "DEL") == (0, "")
        assert (node.lbctl.policy(), node.lbctl.json("lists")) == before, number


def test_containers_start_and_stop_at_the_same_time(net):
    node = Node(net, "ptp")
    containers = [node.container(bandwidth(ingress=number * MBIT)) for number in range(1, 7)]
    for operation, members in ("add", 6), ("check", 6), ("del", 0):
        for process in [container.start_cni(operation) for container in containers]:
            assert process.wait() == 0, process.stderr.read()
        assert len(node.members()) == len(set(own_rates(node))) == members


@pytest.mark.parametrize("way", ["ingress", "egress"])
@pytest.mark.parametrize("kind, arrive", [("Packet", [7, 0]), ("Flow", [7, 7])])
def test_limits_in_packets_and_for_each_flow(net, way, kind, arrive):
    node = Node(net, "ptp", **{f"{way}{kind}Rate": "1/h", f"{way}{kind}Burst": 7})
    for container in node.container().add(), node.container().add():
        ways = {"ingress": (node.host, container.host, container.address),
                "egress": (container.host, node.host, GATEWAY)}
        ports = [container.host.name[-1:] + digit for digit in "01"]
        for each, path in ways.items():
            assert delivered(*path, map(int, ports), 20) == (arrive if each == way else [20, 20])
        container.cni("check")


def test_a_limit_on_new_connections(net):
    node = Node(net, "ptp", egressConnectionRate="1/h", egressConnectionBurst=3)
    container = node.container().add()
    listener = node.host.socket()
    listener.bind((GATEWAY, 80))
    listener.listen()
    clients = [container.host.socket() for _ in range(4)]
    for each in clients:
        each.settimeout(0.2)
    assert [each.connect_ex((GATEWAY, 80)) == 0 for each in clients] == [True] * 3 + [False]
    clients[0].send(b"still open")
    assert listener.accept()[0].recv(100) == b"still open"


@pytest.fixture
def bare(net):
    """A node and a container that the plugin has not seen yet."""
    node = Node(net, "ptp", limiter=None)
    return node, node.container().add()


def test_the_bandwidth_is_read_as_the_bandwidth_plugin_reads_it(bare):
    def capability(**keys):
        return {"runtimeConfig": {"bandwidth": keys}}

    node, container = bare
    for settings, terms in [
        *[(capability(egressRate=8 * MBIT, egressBurst=burst), "8mbit")
          for burst in (2**31 - 1, 2**32 - 1, 8 * (2**32 - 1) - 1, 2**64 - 1, 0, 80_000)],
        (capability(egressRate=8 * MBIT, egressBurst=8 * MBIT), "8mbit --burst 1MB"),
        (capability(egressRate=1_234_567, unshapedSubnets=[], shapedSubnets=None), "1.234567mbit"),
        ({"egressRate": MBIT, **capability(ingressRate=5 * MBIT, egressRate=5 * MBIT)}, "1mbit"),
    ]:
        assert call(node, container, "ADD", settings) == (0, container.result)
        assert [line.replace(" --name from-container", "") for line in own_rates(node)] == [
            f"set-rate dev {terms}"]
        assert call(node, container, "CHECK", settings) == (0, "")
        assert call(node, container, "DEL", settings) == (0, "")


def test_each_error_has_its_code_and_changes_nothing(bare, net):
    node, container = bare
    container.host.ip("tuntap add tap0 mode tap", "link add own type veth peer name other",
                      f"link add far type veth peer name far netns {net.host().name}")
    limited = {"settings": {"ingressRate": MBIT}}
    for code, cause, arguments in [
        (1, "0.2.0", {"settings": {"cniVersion": "0.2.0"}}),
        (1, "0.4.0", {"command": "CHECK", "settings": {"cniVersion": "0.3.1"}}),
        (2, "ingresRate: 5", {"settings": {"ingresRate": 5}}),
        (2, '["10.0.0.0/8"]', {"settings": {"unshapedSubnets": ["10.0.0.0/8"]}}),
        (3, "CNI_NETNS", {"command": "CHECK", "CNI_NETNS": "/run/netns/gone"}),
        (4, "CNI_COMMAND", {"command": "UP"}),
        (4, "CNI_CONTAINERID CNI_NETNS", {"CNI_CONTAINERID": "", "CNI_NETNS": ""}),
        (4, "CNI_CONTAINERID", {"CNI_CONTAINERID": "a b\x1b"}),
        (4, "CNI_NETNS", {"CNI_NETNS": "/run"}),
        (4, "CNI_IFNAME", {"CNI_IFNAME": "eth1"}),
        (6, "not JSON", {"text": '{"cniVersion": '}),
        (6, "object", {"text": "[]"}),
        (6, "1 MiB", {"text": " " * 2**20 + "{}"}),
        (7, "prevResult", {"settings": {"prevResult": None}}),
        (7, "not a veth", {"CNI_IFNAME": "tap0", **limited}),
        (7, "not on the host", {"CNI_IFNAME": "own", **limited}),
        (7, "not on the host", {"CNI_IFNAME": "far", **limited}),
        (7, "zone", {"settings": {"zone": "a name that is too long"}}),
        (7, "zone", {"settings": {"zone": 5}}),
        (7, "whole number", {"settings": {"ingressRate": -1}}),
        (7, "whole number", {"settings": {"ingressRate": "10M"}}),
        (7, "egressBurst needs egressRate", {"settings": {"egressBurst": 1000}}),
        (7, "counts packets", {"settings": {"egressPacketRate": "1mbit"}}),
        (7, "egressFlowRate", {"settings": {"egressFlowRate": 100}}),
        (7, "egressFlowBurst", {"settings": {"egressFlowRate": "5/s", "egressFlowBurst": "x"}}),
        (101, "not in the zone", {"command": "CHECK"}),
    ]:
        status, error = call(node, container, **arguments)
        assert (status, error["code"]) == (1, code) and cause in error["msg"], arguments
        assert error["cniVersion"] and "\x1b" not in error["msg"]
    assert "not attached" in node.lbctl("stats", status=1).stderr
    assert call(node, container, "DEL", {"ingressRate": -1}) == (0, "")


def test_the_other_commands(bare):
    node, container = bare
    status, answer = call(node, container, "VERSION", text='{"cniVersion": "0.4.0"}')
    assert (status, answer["cniVersion"]) == (0, "0.4.0")
    for version in answer["supportedVersions"]:
        assert call(node, container, "ADD", {"cniVersion": version})[1]["cniVersion"] == version
    container.destroy()
    for command in "STATUS", "GC":
        assert call(node, container, command, {"cniVersion": "1.1.0"}) == (0, "")
    assert "Forgot 0" in node.lbctl("detach --gone").stdout
    assert "lbctl 0" in node.lbctl("version", env={"CNI_COMMAND": "ADD"}).stdout


def test_check_notices_what_was_changed_behind_it(net):
    node = Node(net)
    container = node.container(bandwidth(egress=MBIT)).add()
    for command, cause in [
        (f"lbctl set-rate dev 2mbit --name from-container --for {container.veth}", "have 1mbit"),
        ("lbctl unset-rate from-container", "has no rate"),
        (f"tc filter del dev {container.veth} ingress", "hook"),
        (f"lbctl detach {container.veth}", "not in the zone"),
    ]:
        node.host.run(command)
        assert cause in container.cni("check", status=1).stderr
    container.cni("del")


def test_a_rate_that_the_configuration_does_not_give_is_the_operators(bare):
    node, container = bare
    assert call(node, container, "ADD", {"egressRate": MBIT})[0] == 0
    node.lbctl(f"set-rate dev 2mbit --name from-container --for {container.veth}")
    assert [call(node, container, command)[0] for command in ("ADD", "CHECK")] == [0, 0]
    assert own_rates(node) == ["set-rate dev 2mbit --name from-container"]


def test_it_keeps_what_the_operator_made_of_the_zone(net):
    node = Node(net, "ptp", zone="pods")
    node.lbctl(f"attach --zone pods --flows 1000 --owner {OWNER}")
    node.lbctl("set-rate dev 5mbit --name from-container --not-to 10.0.0.0/8")
    node.lbctl("set-rate dev 5/s --name to-container --egress")
    before = node.lbctl.policy()
    refused = node.container(bandwidth(MBIT, MBIT))
    assert "counts packets" in refused.cni("add", status=1).stderr
    assert node.members("pods") == [] and node.lbctl.policy() == before
    refused.cni("del")

    node.container(bandwidth(egress=MBIT)).add().cni("check")
    after = node.lbctl.as_user(OWNER).policy()
    assert set(before.splitlines()) < set(after.splitlines()) and len(own_rates(node)) == 1


def test_the_guide_runs_and_prints_what_it_shows(net):
    """In the output, the veth's name is random and the numbers of a transfer vary."""
    def steady(text):
        return re.sub(r"veth[0-9a-f]{8}|\[.* [12]\d\.\d(?= Mbits/sec)|\s+", "", text)

    host, page = net.host(), (ROOT / "docs/containers.md").read_text()
    (INSTALLED.parent / "cnitool").symlink_to(client())
    Path("/run/net.d").mkdir()
    config = json.loads(re.search("```json\n(.*?)```", page, re.S)[1])
    config["plugins"][0]["ipam"]["dataDir"] = "/run/ipam"
    Path("/run/net.d/10-pods.conflist").write_text(json.dumps(config))
    for block in re.findall("```console\n(.*?)```", page, re.S):
        for command, shown in re.findall(r"^[$#] (.*)\n((?:[^$#].*\n)*)", block, re.M):
            command = command.removeprefix("sudo ").replace("/usr/local/lib/cni", "/run/bin")
            if "iperf3 -s" in command:
                host.spawn(command.replace(" -D", ""))
                wait_until(lambda: host.run("ip netns exec web ss -Hltn").stdout)
                continue
            printed = host.run(["bash", "-o", "pipefail", "-c", command],
                               env={"NETCONFPATH": "/run/net.d"}).stdout
            assert not shown or steady(printed) == steady(shown), printed
