"""Containers' networks, made by Debian's CNI plugins through libcni."""
import functools
import json
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest

from .host import wait_until
from .lifecycle import built
from .sandbox import INSTALLED

PLUGINS = f"/usr/lib/cni:{INSTALLED.parent}"
NETWORKS = Path("/run/net.d")
GATEWAY = "10.88.0.1"
MBIT = 1_000_000
KUBERNETES_BURST = 2**32 - 1  # bits, as containerd sends it


@functools.cache
def client():
    return built("tests/cni_client")


def bandwidth(ingress=0, egress=0):
    """The capability, in bits a second, with the keys and the bursts that containerd gives it."""
    return {"bandwidth": {"IngressRate": ingress, "IngressBurst": ingress and KUBERNETES_BURST,
                          "EgressRate": egress, "EgressBurst": egress and KUBERNETES_BURST}}


def own_rates(node):
    """The --for lines of the zone, without the veths' names."""
    lines = node.lbctl.policy().splitlines()
    return sorted(re.sub(r" --for \S+", "", line) for line in lines if "--for" in line)


def call(node, container, command="ADD", settings=None, text=None, program="lbctl", **variables):
    """Calls the plugin as a runtime would, and returns (exit status, what it printed)."""
    config = {"cniVersion": "1.0.0", "name": "net", "type": "lbctl",
              "prevResult": container.result, **(settings or {})}
    environment = {"CNI_COMMAND": command, "CNI_CONTAINERID": "c1", "CNI_NETNS": container.netns,
                   "CNI_IFNAME": "eth0", **variables}
    ended = node.host.run(program, input=json.dumps(config) if text is None else text,
                          env=environment, status=None)
    return ended.returncode, ended.stdout and json.loads(ended.stdout)


def delivered(sender, receiver, address, ports, count):
    """Sends datagrams from one socket to each port, and returns how many arrived at each."""
    sending, arrived = sender.socket(socket.AF_INET, socket.SOCK_DGRAM), []
    for port in ports:
        listening = receiver.socket(socket.AF_INET, socket.SOCK_DGRAM)
        listening.bind((address, port))
        listening.settimeout(0.1)
        for _ in range(count):
            sending.sendto(b"x", (address, port))
        arrived.append(0)
        with pytest.raises(TimeoutError):
            while listening.recv(1):
                arrived[-1] += 1
    return arrived


class Node:
    """A host with one network: `first` makes the veths, and `limiter` is chained after it."""

    def __init__(self, net, first="bridge", limiter="lbctl", version="1.0.0", **settings):
        self.net, self.host = net, net.host()
        self.lbctl = self.host.lbctl
        ipam = {"type": "host-local", "subnet": "10.88.0.0/16",
                "dataDir": f"/run/ipam/{self.host.name}"}
        chain = [{"type": first, "isGateway": True, "ipam": ipam}]
        if limiter:
            chain.append({"type": limiter, "capabilities": {"bandwidth": True}, **settings})
        NETWORKS.mkdir(exist_ok=True)
        (NETWORKS / f"{self.host.name}.conflist").write_text(
            json.dumps({"cniVersion": version, "name": self.host.name, "plugins": chain}))

    def container(self, capabilities=None):
        return Container(self, capabilities or {})

    def members(self, zone="containers"):
        return [member["name"] for member in self.lbctl.stats(zone)["members"]]


class Container:
    def __init__(self, node, capabilities):
        self._node, self._capabilities = node, capabilities
        self.host = node.net.host()
        self.netns = f"/run/netns/{self.host.name}"

    def _command(self, operation, **variables):
        return {"command": [client(), operation, self._node.host.name, self.netns],
                "env": {"NETCONFPATH": str(NETWORKS), "CNI_PATH": PLUGINS,
                        "CAP_ARGS": json.dumps(self._capabilities), **variables}}

    def cni(self, operation, status=0, **variables):
        return self._node.host.run(**self._command(operation, **variables), status=status)

    def start_cni(self, operation):
        return self._node.host.spawn(**self._command(operation))

    def add(self, **variables):
        self.result = json.loads(self.cni("add", **variables).stdout)
        self.address = self.result["ips"][0]["address"].split("/")[0]
        (self.veth,) = [each["name"] for each in self.result["interfaces"]
                        if each["name"].startswith("veth")]
        return self

    def destroy(self):
        """Returns once the kernel has removed the namespace, and the veth with it."""
        self.host.close()
        subprocess.run(["umount", self.netns], check=True)
        os.unlink(self.netns)
        wait_until(lambda: self.veth not in self._node.host.ip("link show"))

    def start_iperf(self, direction, seconds, options=""):
        """Ingress is towards the container. Pass the result to goodput()."""
        self.host.spawn("iperf3 --server --one-off")
        wait_until(lambda: self.host.run("ss -Hltn").stdout)
        return self._node.host.spawn(
            f"iperf3 --client {self.address} --time {seconds} --congestion cubic --json {options}"
            + " --reverse" * (direction == "egress"))


def goodput(iperf):
    """Bits of payload a second."""
    return json.loads(iperf.communicate()[0])["end"]["sum_received"]["bits_per_second"]
