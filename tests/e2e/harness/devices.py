"""Every kind of device that the tests can make, each as a link between two whole network stacks."""
import functools
import os
from dataclasses import dataclass
from typing import Callable

from .frames import CLIENT, SERVER
from .host import wait_until
from .network import Link, fresh_network
from .sandbox import EMULATED
from .transfer import LongLink

DEV, BENEATH = "dev0", "under0"
# The addresses of the veth pair that a tunnel runs over: the host's, and then the peer's.
OUTER = {4: ("198.51.100.2", "198.51.100.1"), 6: ("2001:db8:ffff::2", "2001:db8:ffff::1")}
IPSEC_CIPHER = f"aead rfc4106(gcm(aes)) 0x{'11' * 20} 128"
# `VM_CARDS=1 tests/vm/run` gives the guest two network cards of each model, and names the models.
CARDS = os.environ.get("LBCTL_CARDS", "").split() if EMULATED else []


class Pair(Link):
    """The device is on both hosts. Unlike a Veth, it finds its neighbour by ARP and discovery."""

    def __init__(self, net):
        super().__init__(net.host(), DEV)
        self.peer = net.host()
        self.hosts = self.host, self.peer
        for host in self.hosts:
            host.sysctl("ipv6/conf/default/accept_dad", 0)
            host.sysctl("ipv4/conf/all/arp_ignore", 1)  # or a macvlan's parent answers for it

    def join(self, dev):
        self.host.ip(f"link add {dev} up type veth peer name {dev} netns {self.peer.name}")
        self.peer.ip(f"link set {dev} up")
        return self

    def address(self, dev=DEV):
        for host, own in zip(self.hosts, (SERVER, CLIENT)):
            host.ip(f"link set {dev} up", f"address add {own[4]}/24 dev {dev}",
                    f"address add {own[6]}/64 dev {dev} nodad")
        return self


def veth(net):
    return Pair(net).join(DEV).address()


def tun(net):
    return LongLink(net, round_trip=0)


def stacked(kind):
    def make(net):
        pair = Pair(net).join(BENEATH)
        for host in pair.hosts:
            host.ip(f"link add link {BENEATH} name {DEV} type {kind}")
        return pair.address()
    return make


def master(kind, name=DEV, member=BENEATH):
    def make(net):
        pair = Pair(net).join(member)
        for host in pair.hosts:
            host.ip(f"link add {name} type {kind}", f"link set {member} down",
                    f"link set {member} master {name}", f"link set {member} up")
        return pair.address(name)
    return make


def tunnel(kind, family=4, then=lambda host, local, remote, far: None):
    """`then` finishes one end. It gets the outer addresses, and the far end's inner ones."""
    def make(net):
        pair = Pair(net).join(BENEATH)
        for host, (local, remote) in zip(pair.hosts, (OUTER[family], OUTER[family][::-1])):
            host.ip(f"address add {local}/{'24' if family == 4 else '64 nodad'} dev {BENEATH}",
                    f"link add {DEV} mtu 1400 type {kind.format(local=local, remote=remote)}")
        pair.address()
        then(pair.host, *OUTER[family], CLIENT)
        then(pair.peer, *OUTER[family][::-1], SERVER)
        return pair
    return make


def name_the_far_end(host, local, remote, far):
    host.ip(*(f"neighbour replace {inner} lladdr {remote} dev {DEV}" for inner in far.values()))


def ipsec(selector):
    def then(host, local, remote, far):
        commands = []
        for direction, src, dst in (("out", local, remote), ("in", remote, local)):
            ends = f"src {src} dst {dst} proto esp"
            commands.append(f"xfrm state add {ends} spi 1 mode tunnel flag af-unspec {selector} "
                            + IPSEC_CIPHER)
            commands += [f"xfrm policy add src {everyone} dst {everyone} dir {direction} "
                         f"{selector} tmpl {ends} mode tunnel"
                         for everyone in ("0.0.0.0/0", "::/0")]
        host.ip(*commands)
    return then


def wireguard(net):
    pair = tunnel("wireguard")(net)
    keys = [host.run("wg genkey").stdout for host in pair.hosts]
    for host, own, other, remote in zip(pair.hosts, keys, keys[::-1], OUTER[4][::-1]):
        public = host.run("wg pubkey", input=other).stdout.strip()
        host.run(f"wg set {DEV} listen-port 51820 private-key /dev/stdin peer {public} "
                 f"endpoint {remote}:51820 allowed-ips 0.0.0.0/0,::/0", input=own)
    return pair


def card_address(model, end):
    return f"52:54:00:00:{CARDS.index(model):02}:{end:02}"


def _lend_card(host, mac):
    """Moves a card out of the guest's first namespace, until the test ends."""
    def first(command):
        return f"nsenter --net=/proc/1/ns/net ip {command}"

    def give_back():
        host.lbctl(f"detach {DEV}", status=None)
        host.ip(f"link set {DEV} down nomaster mtu 1500", f"link set {DEV} netns 1 name {name}")

    host.run("modprobe --all virtio_net e1000e vmxnet3")
    (name,) = [card["ifname"] for card in host.json(first("-json link"))
               if card.get("address") == mac]
    host.run(first(f"link set {name} netns {host.name} name {DEV}"))
    host.cleanup.callback(give_back)


def card(model):
    def make(net):
        pair = Pair(net)
        for end, host in enumerate(pair.hosts):
            _lend_card(host, card_address(model, end))
        pair.address()
        wait_for_carrier(pair)
        return pair
    return make


def wait_for_carrier(pair):
    for host in pair.hosts:
        wait_until(lambda: "state UP" in host.ip(f"link show {DEV}"))


@dataclass(frozen=True)
class Kind:
    make: Callable
    driver: str  # its type for `ip link add`, or a model of CARDS
    families: tuple = (4, 6)


ENDS = "local {local} remote {remote}"
# By their names in docs/devices.md.
KINDS = {
    "veth": Kind(veth, "veth"),
    "bridge": Kind(master("bridge"), "bridge"),
    "bridge port": Kind(master("bridge", name="br0", member=DEV), "bridge"),
    "bond": Kind(master("bond mode active-backup"), "bond"),
    "VLAN": Kind(stacked("vlan id 7"), "vlan"),
    "macvlan": Kind(stacked("macvlan mode bridge"), "macvlan"),
    "ipvlan": Kind(stacked("ipvlan mode l2"), "ipvlan"),
    "VXLAN": Kind(tunnel(f"vxlan id 7 dstport 4789 {ENDS}"), "vxlan"),
    "Geneve": Kind(tunnel("geneve id 7 remote {remote}"), "geneve"),
    "gretap": Kind(tunnel(f"gretap {ENDS}"), "gretap"),
    "GRE": Kind(tunnel(f"gre {ENDS}"), "gre"),
    "multipoint GRE": Kind(tunnel("gre local {local} key 7", then=name_the_far_end), "gre"),
    "ip6gre": Kind(tunnel(f"ip6gre {ENDS} encaplimit none", 6), "ip6gre"),
    "IPIP": Kind(tunnel(f"ipip {ENDS}"), "ipip", families=(4,)),
    "sit": Kind(tunnel(f"sit mode any {ENDS}"), "sit"),
    "ip6tnl": Kind(tunnel(f"ip6tnl mode any {ENDS} encaplimit none", 6), "ip6tnl"),
    "WireGuard": Kind(wireguard, "wireguard"),
    "xfrm": Kind(tunnel(f"xfrm dev {BENEATH} if_id 7", then=ipsec("if_id 7")), "xfrm"),
    "vti": Kind(tunnel(f"vti {ENDS} key 7", then=ipsec("mark 7")), "vti"),
    "vti6": Kind(tunnel(f"vti6 {ENDS} key 7", 6, then=ipsec("mark 7")), "vti6"),
    "tun": Kind(tun, "veth"),
    "virtio-net": Kind(card("virtio"), "virtio"),
    "virtio-net without offloads": Kind(card("plain-virtio"), "plain-virtio"),
    "e1000e": Kind(card("e1000e"), "e1000e"),
    "vmxnet3": Kind(card("vmxnet3"), "vmxnet3"),
}


@functools.cache
def can_make(name):
    driver = KINDS[name].driver
    if CARDS:
        return True
    with fresh_network() as net:
        answer = net.host().run(f"ip link add {DEV} type {driver}", status=None)
    return "Unknown device type" not in answer.stderr
