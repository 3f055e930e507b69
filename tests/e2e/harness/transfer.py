"""One TCP flow over a path with a round trip, watched through TCP_INFO."""
import contextlib
import socket
import statistics
import struct
import time
from collections import namedtuple

from .capture import SO_RCVBUFFORCE, SO_SNDBUFFORCE, Capture
from .frames import CLIENT, SERVER
from .host import let_pass
from .network import Link, Path, open_tun
from .sandbox import BUILD

BUFFER_BYTES = 2 << 20
TICK = 0.05
ADDRESS_FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}

Progress = namedtuple("Progress", "time rtt retransmits acknowledged reordered")


class LongLink(Link):
    """Two tun devices joined by delay lines. Unlike a veth, it carries single segments, and parts
    them from their socket, so a sender learns of a queue only as it would across a network."""

    def __init__(self, net, round_trip):
        super().__init__(net.host(), "eth0")
        self.peer = net.host()
        ends = [self._open_end(self.host, SERVER), self._open_end(self.peer, CLIENT)]
        self.ingress = Path(self.host, ends[0].fileno(),
                            lambda types: Capture(self.host, self.dev, types), ())
        for way_in, way_out in (ends, reversed(ends)):
            self.host.spawn([BUILD / "tests/delay_line", int(round_trip / 2 * 1e9)], stdin=way_in,
                            stdout=way_out)

    def _open_end(self, host, own):
        end = open_tun(host, self.dev)
        host.ip(f"link set {self.dev} addrgenmode none txqueuelen 10000", f"link set {self.dev} up",
                f"address add {own[4]}/24 dev {self.dev}",
                f"address add {own[6]}/64 dev {self.dev} nodad")
        return end


class Transfer:
    """From the link's peer to its host, as fast as TCP goes, for as long as run() drives it."""

    def __init__(self, link, ecn=False, family=4, port=5001, source=None, destination=None,
                 algorithm="cubic"):
        destination = destination or SERVER[family]
        kind = ADDRESS_FAMILIES[family]
        link.peer.sysctl("ipv4/tcp_ecn", int(ecn))
        listener = link.host.socket(kind)
        listener.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 4 * BUFFER_BYTES)
        listener.bind((destination, port))
        listener.listen()
        self._sender = link.peer.socket(kind)
        self._sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, algorithm.encode())
        self._sender.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, BUFFER_BYTES)
        self._sender.bind((source or CLIENT[family], 0))
        self._sender.connect((destination, port))
        self._receiver = link.host.cleanup.enter_context(listener.accept()[0])
        # Below this mark the kernel acknowledges at once, however seldom the data is read.
        self._receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, BUFFER_BYTES)
        self._buffer = bytearray(BUFFER_BYTES)
        self.history = []

    def advance(self):
        info = self._sender.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 224)
        rtt, *counts = struct.unpack("68xI28xI16xQ92xI", info)
        self.history.append(Progress(time.monotonic(), rtt / 1e6, *counts))
        with contextlib.suppress(BlockingIOError):
            self._sender.send(self._buffer, socket.MSG_DONTWAIT)
        with contextlib.suppress(BlockingIOError):
            self._receiver.recv_into(self._buffer, 0, socket.MSG_DONTWAIT | socket.MSG_TRUNC)

    def close(self):
        """At once, with what is still unsent."""
        self._sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._sender.close()

    @property
    def goodput(self):
        """Bits of payload a second."""
        first, last = self.history[0], self.history[-1]
        return 8 * (last.acknowledged - first.acknowledged) / (last.time - first.time)

    @property
    def retransmits(self):
        return self.history[-1].retransmits

    @property
    def reordered(self):
        """How often the sender has seen that."""
        return self.history[-1].reordered

    @property
    def median_rtt(self):
        return statistics.median(progress.rtt for progress in self.history)


def run(transfers, seconds, each_tick=lambda: None):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for transfer in transfers:
            transfer.advance()
        each_tick()
        let_pass(TICK, "the transfers go on between samples")
