"""The CNI plugin among what clusters really have: other datapaths, devices and runtimes."""
import contextlib
import socket
from types import SimpleNamespace

import pytest

from harness import bpf, lifecycle
from harness.containers import GATEWAY, MBIT, Node, bandwidth, call, delivered, own_rates
from harness.host import OWNER
from harness.sandbox import EMULATED

host_only = pytest.mark.host_only
SEVEN_EACH_WAY = {"ingressPacketRate": "1/h", "ingressPacketBurst": 7,
                  "egressPacketRate": "1/h", "egressPacketBurst": 7}


def stand_in_for_cilium(host, dev, *lines, first=False):
    """Like Cilium's programs, it is on a link at the end of the line, and ends the chain."""
    with bpf.classifier(drops_size=1, otherwise=bpf.ACCEPT) as program:
        for line in lines:
            bpf.add_tcx(SimpleNamespace(host=host, dev=dev), line, program, first)


def arriving(node, container, port):
    """Of 20 datagrams to the container, and of 20 from it."""
    return (delivered(node.host, container.host, container.address, [port], 20)
            + delivered(container.host, node.host, GATEWAY, [port], 20))


@host_only
@pytest.mark.tcx
def test_a_pod_is_limited_beside_tcx_programs_and_check_fails_once_it_is_not(net):
    node = Node(net, "ptp", limiter=None)
    pod = node.container().add()
    stand_in_for_cilium(node.host, pod.veth, "ingress", "egress")
    for command in ("ADD", "CHECK"):
        assert call(node, pod, command, SEVEN_EACH_WAY)[0] == 0
    assert arriving(node, pod, 1) == [7, 7]
    stand_in_for_cilium(node.host, pod.veth, "ingress", first=True)
    assert arriving(node, pod, 2) == [0, 20]
    status, error = call(node, pod, "CHECK", SEVEN_EACH_WAY)
    assert (status, error["code"]) == (1, 101) and "runs first" in error["msg"]
    node.host.ip(f"link delete {pod.veth}")
    assert call(node, pod, "DEL") == (0, "")
    assert not list(lifecycle.PINS.glob("links/*")) and not lifecycle.egress_holds()


@host_only
def test_add_fails_behind_a_filter_that_it_cannot_get_ahead_of(net):
    node = Node(net, "ptp", limiter=None)
    pod = node.container().add()
    node.host.run(f"tc qdisc add dev {pod.veth} clsact")
    node.host.run(f"tc filter add dev {pod.veth} ingress prio 1 u32 match u32 0 0 flowid 1:1")
    status, error = call(node, pod, "ADD", SEVEN_EACH_WAY)
    assert status == 1 and "runs first" in error["msg"] and node.members() == []


@pytest.mark.tcx
@pytest.mark.parametrize("neighbour", [[], ["netkit peer"]])
def test_a_pod_on_netkit_is_limited(net, neighbour):
    node = Node(net, limiter=None)
    pod = node.container()
    if node.host.run("ip link add nk-host type netkit", status=None).returncode:
        assert not EMULATED
        pytest.skip("this kernel has no netkit: `make e2e KERNEL=6.12` runs it")
    pod.address, pod.result = "10.88.0.2", {}
    node.host.ip(f"link set nk0 netns {pod.host.name} name eth0")
    for host, dev, address in (node.host, "nk-host", GATEWAY), (pod.host, "eth0", pod.address):
        host.ip(f"link set {dev} addrgenmode none", f"link set {dev} up",
                f"address add {address}/24 dev {dev}")
    stand_in_for_cilium(node.host, "nk-host", *neighbour)
    for command in ("ADD", "CHECK"):
        assert call(node, pod, command, SEVEN_EACH_WAY)[0] == 0
    assert arriving(node, pod, 1) == [7, 7]
    assert call(node, pod, "DEL") == (0, "")
    assert arriving(node, pod, 2) == [20, 20] and not list(lifecycle.PINS.glob("links/*"))


@host_only
def test_a_pod_on_macvlan_is_passed_through_unless_it_asks_for_a_rate(net):
    node = Node(net, "macvlan")
    net.veth(node.host)
    free, limited = node.container(), node.container(bandwidth(MBIT))
    for operation in ("add", "check", "del"):
        free.cni(operation)
    assert "not a veth" in limited.cni("add", status=1).stderr
    assert not lifecycle.RUN.exists()


@host_only
@pytest.mark.parametrize("propagation", ["slave", "private"])
def test_a_runtime_with_a_mount_namespace_of_its_own_keeps_one_zone(net, propagation):
    node = Node(net, "ptp", limiter=None)
    pods = [node.container().add() for _ in range(3)]
    clean = lifecycle.traces(node.host)
    restarted = ["unshare", "--mount", "--propagation", propagation, "lbctl"]
    for pod in pods[:2]:
        assert call(node, pod, "ADD", {"egressRate": MBIT}, program=restarted)[0] == 0
    node.lbctl(f"attach --zone containers --owner {OWNER}")
    assert call(node, pods[2], "ADD", {"egressRate": MBIT}, program=restarted)[0] == 0
    assert len(node.lbctl.as_user(OWNER).stats()["members"]) == len(own_rates(node)) == 3
    node.lbctl("detach --zone containers")
    assert lifecycle.traces(node.host) == clean and not list(lifecycle.SHARED_BPFFS.glob("lbctl*"))


@host_only
def test_status_is_not_ready_without_the_right_to_attach(net):
    node = Node(net, "ptp", limiter=None)
    pod = node.container().add()
    for without in (["setpriv", f"--reuid={OWNER}"], ["setpriv", "--bounding-set=-all"]):
        status, error = call(node, pod, "STATUS", {"cniVersion": "1.1.0"},
                             program=[*without, "lbctl"])
        assert (status, error["code"]) == (1, 50) and "root" in error["msg"]


@host_only
def test_any_rate_that_kubernetes_takes_starts_the_pod_with_the_nearest(net):
    node = Node(net, "ptp")
    pod = node.container(bandwidth(ingress=1000, egress=10**12))
    assert pod.cni("add").stderr.count("the nearest that lbctl can enforce") == 2
    pod.cni("check")
    assert own_rates(node) == ["set-rate dev 0.008mbit --name to-container",
                               "set-rate dev 400000mbit --name from-container"]


@host_only
def test_a_limit_sees_the_published_port_and_not_the_containers(net):
    """As the server's guide says. The rule is of the kind that Docker and portmap add."""
    node = Node(net, "ptp", limiter=None)
    pod, outside = node.container().add(), net.veth(node.host)
    node.host.run("nft -f -", input=f"""table ip nat {{ chain in {{
        type nat hook prerouting priority -100; tcp dport 8443 dnat to {pod.address}:443; }}; }}""")
    pod.host.ip(f"route add default via {GATEWAY}")
    listener = pod.host.socket()
    listener.bind(("", 443))
    listener.listen()
    outside.attach("set-rate total unlimited --syn --dport 443 --name inner")
    (line,) = [line for line in (lifecycle.ROOT / "docs/server.md").read_text().splitlines()
               if line.startswith("lbctl set-rate") and "8443" in line]
    node.host.run(line)
    with contextlib.closing(outside.peer.socket(socket.AF_INET)) as client:
        client.connect(("192.0.2.2", 8443))
    assert sorted((each["passed"]["packets"], "8443" in each["name"])
                  for each in node.lbctl.stats()["limits"]) == [(0, False), (1, True)]
