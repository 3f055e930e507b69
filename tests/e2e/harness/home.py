"""A server 20 ms from a router, a device behind that, and the traffic that the device gets."""
import contextlib
import itertools
import socket
import struct
import threading
import time

from . import frames, transfer
from .capture import SO_RCVBUFFORCE, SO_TIMESTAMPNS
from .host import sleep_until

ROUND_TRIP = 0.020
ROUTER, DEVICE = "203.0.113.1", "203.0.113.2"
FLOOD_PORT = 9000
FULL_FRAME = 1514


class Home:
    """Data enters the router by one of its DEVICES and leaves by the other, and so can be shaped on
    ingress or on egress. It is forwarded, so no queue holds its socket back."""
    DEVICES = {"ingress": "eth0", "egress": "lan"}

    def __init__(self, net):
        self.line = transfer.LongLink(net, ROUND_TRIP)
        self.router, self.peer, self.host = self.line.host, self.line.peer, net.host()
        self.router.ip(f"link add lan up type veth peer name lan netns {self.host.name}",
                       f"address add {ROUTER}/24 dev lan")
        self.router.sysctl("ipv4/ip_forward", 1)
        self.host.ip("link set lan up", f"address add {DEVICE}/24 dev lan",
                     f"route add default via {ROUTER}")
        self.peer.ip(f"route add {DEVICE} dev eth0")
        self.peer.sysctl("ipv4/tcp_no_metrics_save", 1)
        self.host.socket(socket.AF_INET, socket.SOCK_DGRAM).bind(("", FLOOD_PORT))
        self.ports = itertools.count(5001)

    def download(self, algorithm):
        return transfer.Transfer(self, port=next(self.ports), destination=DEVICE,
                                 algorithm=algorithm)

    def flood(self, rate, seconds):
        """One UDP flow of so many bits a second."""
        packet = frames.udp(dst=DEVICE, dport=FLOOD_PORT, size=FULL_FRAME)
        return self.line.ingress.traffic(packet, rate=rate / 8 / len(packet), seconds=seconds)


class Call:
    """Video at a steady rate in bits a second, which sends what is due every 10 ms. It enters at
    the router, so its delays are the router's alone. The figures are there once it has ended."""
    PACKET, TICK = 1200, 0.010
    MOST_LATE = 0.050
    STAMP = struct.Struct("qd")

    def __init__(self, home, rate):
        self._path, self._gap = home.line.ingress, self.PACKET * 8 / rate
        self._socket = home.host.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
        self._socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        self._socket.settimeout(0.3)  # longer than a queue of the default burst
        port = next(home.ports)
        self._socket.bind(("", port))
        packet = frames.udp(dst=DEVICE, dport=port, size=self.PACKET)
        self._head = packet[:26] + bytes(2) + packet[28:-self.STAMP.size]  # with no checksum
        self._thread, self._ended = threading.Thread(target=self._send), False
        self._sent = self._first = 0

    def _send(self):
        start = time.monotonic()
        for tick in itertools.takewhile(lambda _: not self._ended, itertools.count(1)):
            sleep_until(start + tick * self.TICK)
            # When an emulator stands still, sending all that is overdue would make the call a
            # burst. An encoder skips those frames, and so does this.
            if (late := time.monotonic() - start - tick * self.TICK) > self.MOST_LATE:
                start += late
            while self._sent * self._gap < tick * self.TICK:
                self._path.send([self._head + self.STAMP.pack(self._sent, time.time())])
                self._sent += 1

    def listen(self):
        """The figures leave out what was sent before this."""
        self._first = self._sent

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ended = True
        self._thread.join()
        numbers, self.delays = [], []
        with contextlib.suppress(TimeoutError):
            while True:
                data, ((_, _, stamp),), _, _ = self._socket.recvmsg(self.PACKET, 64)
                number, sent = self.STAMP.unpack(data[-self.STAMP.size:])
                seconds, nanoseconds = struct.unpack("qq", stamp)
                if number >= self._first:
                    numbers.append(number)
                    self.delays.append(seconds + nanoseconds / 1e9 - sent)
        self.loss = 1 - len(numbers) / (self._sent - self._first)
        self.reordered = sum(later < earlier for earlier, later in zip(numbers, numbers[1:]))
