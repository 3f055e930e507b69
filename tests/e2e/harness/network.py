"""Links to put under test: a veth pair, a tap or a tun, each with a way in and a way out."""
import contextlib
import errno
import fcntl
import os
import socket
import struct
import time
from functools import cached_property

from . import frames
from .capture import ETH_P_ALL, SO_SNDBUFFORCE, Capture
from .frames import CLIENT, CLIENT_MAC, IPV4, IPV6, SERVER, SERVER_MAC, Packet
from .host import PATIENCE, Host, sleep_until
from .sandbox import fresh_machine
from .traffic import Traffic

TUNSETIFF, IFF_TUN, IFF_TAP, IFF_MULTI_QUEUE, IFF_NO_PI = 0x400454CA, 0x1, 0x2, 0x100, 0x1000
MARKER = 0x88B5  # an EtherType for local experiments


class Path:
    """One direction of a link: frames go in before lbctl's hook and are counted after it."""

    def __init__(self, host, descriptor, listen, macs):
        self._host, self.descriptor, self._listen, self._macs = host, descriptor, listen, macs

    def _framed(self, packet):
        if isinstance(packet, Packet) and self._macs:
            return frames.ether(packet, src=self._macs[0], dst=self._macs[1])
        return packet

    def capture(self, *ethertypes):
        """Starts to collect what gets through: IP, unless EtherTypes are given."""
        return self._listen(ethertypes or (IPV4, IPV6))

    def send(self, packets):
        for frame in [self._framed(packet) for packet in packets]:
            try:
                os.write(self.descriptor, frame)
            except OSError as error:
                if error.errno != errno.ENOBUFS:  # dropped on the way out
                    raise

    def settle(self):
        """Returns once all that was sent has been judged. A tap or tun judges within write()."""

    @cached_property
    def _counter(self):
        return self.capture()

    def passed(self, packets, capture=None):
        """Sends packets back to back, and returns how many got through."""
        capture = capture or self._counter
        capture.count()
        self.send(packets)
        self.settle()
        return capture.count()

    def play(self, packet, schedule, report=lambda count, through: None):
        """Sends a burst at each (second, count), and returns how many of each got through."""
        self.passed([])
        start, through = time.monotonic(), []
        for second, count in schedule:
            sleep_until(start + second)
            through.append(self.passed([packet] * count))
            report(count, through[-1])
        return through

    def traffic(self, *packets, **options):
        """Starts the traffic generator. See Traffic for the options."""
        ip_at = frames.ETHERNET_HEADER if self._macs else 0
        return Traffic(self._host, self.descriptor, [*map(self._framed, packets)], ip_at, **options)


class VethPath(Path):
    def __init__(self, sender, receiver, macs):
        sock = packet_socket(*sender)
        super().__init__(sender[0], sock.fileno(), lambda types: Capture(*receiver, types), macs)
        self._markers = packet_socket(*receiver, MARKER)
        self._markers.settimeout(PATIENCE / 100)

    def settle(self):
        """Waits for a non-IP frame sent behind the rest. lbctl counts that frame as exempt. A
        queue that is full can lose it, and it is then sent again."""
        marker = frames.ether(os.urandom(50), MARKER)
        for _ in range(10):
            self.send([marker])
            with contextlib.suppress(TimeoutError):
                while self._markers.recv(len(marker)) != marker:
                    pass
                return
        raise AssertionError("the link does not carry non-IP frames")


def packet_socket(host, dev, ethertype=0):
    sock = host.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    sock.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, 16 << 20)  # for frames that wait in fq
    sock.bind((dev, ethertype))
    return sock


def open_tun(host, dev, flags=IFF_TUN | IFF_NO_PI):
    with host.entered():
        queue = host.cleanup.enter_context(open("/dev/net/tun", "r+b", buffering=0))
        fcntl.ioctl(queue, TUNSETIFF, struct.pack("16sH22x", dev.encode(), flags))
    return queue


def _configure(host, dev, mac, own, other_mac, other):
    """Addresses, and default routes through the other end, with no ARP or DAD to disturb counts."""
    commands = [f"link set dev {dev} addrgenmode none" + (f" address {mac}" if mac else ""),
                f"link set dev {dev} up",
                f"address add {own[4]}/24 dev {dev}", f"address add {own[6]}/64 dev {dev} nodad"]
    for gateway in other.values():
        if mac:
            commands.append(f"neighbour add {gateway} lladdr {other_mac} dev {dev}")
        commands.append(f"route append default via {gateway} dev {dev}")
    host.ip(*commands)


class Link:
    """The device `dev` on `host`, which has the SERVER addresses. The far end is CLIENT."""

    def __init__(self, host, dev):
        self.host, self.dev, self.lbctl = host, dev, host.lbctl

    def attach(self, *commands, mode="auto", options=""):
        """Attaches lbctl, then runs each of the further lbctl commands."""
        self._attach(f"--mode {mode} {options}")
        for command in commands:
            self.lbctl(f"{command} --dev {self.dev}")
        return self

    def ends(self, direction):
        """(sending host, receiving host, the receiver's addresses) of a link that has a `peer`."""
        return ((self.peer, self.host, SERVER) if direction == "ingress"
                else (self.host, self.peer, CLIENT))

    def _attach(self, arguments):
        self.lbctl(f"attach {self.dev} {arguments}")


class Veth(Link):
    def __init__(self, host, dev, peer, options):
        super().__init__(host, dev)
        self.peer = peer
        host.ip(f"link add {dev} {options} type veth peer name {dev} {options} netns {peer.name}")
        _configure(host, dev, SERVER_MAC, SERVER, CLIENT_MAC, CLIENT)
        _configure(peer, dev, CLIENT_MAC, CLIENT, SERVER_MAC, SERVER)

    def set_offloads(self, state):
        """Turns super-packets "on" or "off", at both ends."""
        for host in (self.host, self.peer):
            host.run(f"ethtool -K {self.dev} tso {state} gso {state} gro {state} "
                     f"tx-udp-segmentation {state}")

    @cached_property
    def ingress(self):
        return VethPath((self.peer, self.dev), (self.host, self.dev), (CLIENT_MAC, SERVER_MAC))

    @cached_property
    def egress(self):
        return VethPath((self.host, self.dev), (self.peer, self.dev), (SERVER_MAC, CLIENT_MAC))


class Tap(Link):
    """A tap, or a tun if not `ethernet`. `queues` has a way in for each queue."""

    def __init__(self, host, dev, ethernet, queues):
        super().__init__(host, dev)
        self.macs = (CLIENT_MAC, SERVER_MAC) if ethernet else ()
        flags = IFF_NO_PI | (IFF_TAP if ethernet else IFF_TUN) | IFF_MULTI_QUEUE * (queues > 1)
        self.queues = [self._open_queue(flags) for _ in range(queues)]
        self.ingress = self.queues[0]
        _configure(host, dev, SERVER_MAC if ethernet else None, SERVER, CLIENT_MAC, CLIENT)

    def _open_queue(self, flags):
        queue = open_tun(self.host, self.dev, flags)
        os.set_blocking(queue.fileno(), False)  # or else the driver runs XDP on an skb
        return self._way_in(queue.fileno())

    def _way_in(self, descriptor):
        return Path(self.host, descriptor, lambda types: Capture(self.host, self.dev, types),
                    self.macs)

    @cached_property
    def egress(self):
        return Path(self.host, packet_socket(self.host, self.dev).fileno(),
                    lambda _: Capture(self.host, self.dev, [ETH_P_ALL]), self.macs[::-1])


class Network(contextlib.ExitStack):
    """Makes hosts and links. Closing it ends their processes and closes their sockets."""

    def __init__(self):
        super().__init__()
        self._hosts = 0

    def host(self, name=None):
        self._hosts += 1
        return Host(name or f"host{self._hosts}", self)

    def veth(self, host=None, dev="eth0", peer=None, options=""):
        """`options` are those of `ip link add`, for both ends."""
        return Veth(host or self.host(), dev, peer or self.host(), options)

    def tap(self, host=None, dev="eth0", queues=1):
        return Tap(host or self.host(), dev, True, queues)

    def tun(self, host=None, dev="tun0"):
        return Tap(host or self.host(), dev, False, 1)


@contextlib.contextmanager
def fresh_network():
    with fresh_machine(), Network() as network:
        yield network
