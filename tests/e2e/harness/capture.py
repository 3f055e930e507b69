"""Counts and collects unicast frames on the far side of lbctl's hooks."""
import contextlib
import ctypes
import errno
import socket
import struct
from collections import namedtuple

ETH_P_ALL, ETH_P_IP, ETH_P_IPV6 = 3, 0x800, 0x86DD
SHORTEST_MLD_REPORT = 76
SOL_PACKET, PACKET_STATISTICS = 263, 6
SO_ATTACH_FILTER, SO_SNDBUFFORCE, SO_RCVBUFFORCE, SO_TIMESTAMPNS = 26, 32, 33, 35
BUFFER_BYTES = 32 << 20

Arrival = namedtuple("Arrival", "time frame")


def _keep_only(sock, packet_types):
    load_packet_type, jump_if_equal, give = (0x20, 0, 0, 0xFFFFF004), 0x15, 0x06
    tests = [(jump_if_equal, len(packet_types) - at, 0, kind)
             for at, kind in enumerate(packet_types)]
    _filter(sock, [*_leave_out_mld(), load_packet_type, *tests, (give, 0, 0, 0),
                   (give, 0, 0, 1 << 20)])


def _leave_out_mld():
    """A host reports its multicast groups to ff02::16 at any time in a link's first seconds."""
    load, load_size, jump_if_equal, jump_if_above, give = 0x20, 0x80, 0x15, 0x25, 0x06
    protocol, destination = 0xFFFFF000, 0xFFF00000 + 24
    return [(load, 0, 0, protocol), (jump_if_equal, 0, 7, ETH_P_IPV6),
            (load_size, 0, 0, 0), (jump_if_above, 0, 5, SHORTEST_MLD_REPORT - 1),
            (load, 0, 0, destination), (jump_if_equal, 0, 3, 0xFF020000),
            (load, 0, 0, destination + 12), (jump_if_equal, 0, 1, 0x16), (give, 0, 0, 0)]


def _filter(sock, program):
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    sock.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER,
                    struct.pack("HP", len(program), ctypes.addressof(code)))


class Capture:
    """A packet socket bound to one EtherType gets frames after XDP and TC ingress have passed them.
    One bound to ETH_P_ALL gets outgoing frames after TC egress and the qdisc."""

    def __init__(self, host, dev, ethertypes):
        self._sockets = [self._listen(host, dev, ethertype) for ethertype in ethertypes]

    @staticmethod
    def _listen(host, dev, ethertype):
        sock = host.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        _keep_only(sock, [socket.PACKET_OUTGOING] if ethertype == ETH_P_ALL
                   else [socket.PACKET_HOST, socket.PACKET_OTHERHOST])
        sock.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, BUFFER_BYTES)
        sock.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        sock.setblocking(False)
        sock.bind((dev, ethertype))
        return sock

    def close(self):
        for sock in self._sockets:
            sock.close()

    def count(self):
        """Frames since the last call. It is exact even when they overflow the buffer."""
        return sum(struct.unpack("II", sock.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8))[0]
                   for sock in self._sockets)

    def arrivals(self):
        """Frames since the last call (50,000 at least fit), with the kernel's time in seconds."""
        return sorted(arrival for sock in self._sockets for arrival in self._drain(sock))

    @staticmethod
    def _drain(sock):
        while True:
            try:
                frame, ((_, _, stamp),), _, _ = sock.recvmsg(1 << 17, 64)
            except BlockingIOError:
                return
            except OSError as error:
                if error.errno == errno.ENETDOWN:  # said once, after the link has been down
                    continue
                raise
            seconds, nanoseconds = struct.unpack("qq", stamp)
            yield Arrival(seconds + nanoseconds / 1e9, frame)


class SourceCounter:
    """Counts the IPv4 packets of one source and size that TC ingress has passed, on a device with
    no link header. It reads none of them, which an emulated kernel could not keep up with."""

    def __init__(self, host, dev, source, size):
        load_source, load_size, jump_if_equal, give = (0x20, 0, 0, 12), (0x80, 0, 0, 0), 0x15, 0x06
        self._socket, self._count = host.socket(socket.AF_PACKET, socket.SOCK_RAW, 0), 0
        _filter(self._socket, [
            load_source, (jump_if_equal, 0, 3, int.from_bytes(socket.inet_aton(source), "big")),
            load_size, (jump_if_equal, 0, 1, size), (give, 0, 0, 1), (give, 0, 0, 0)])
        self._socket.bind((dev, ETH_P_IP))

    def total(self):
        self._count += struct.unpack("I4x", self._socket.getsockopt(SOL_PACKET, PACKET_STATISTICS,
                                                                    8))[0]
        return self._count


class Sink:
    """A UDP socket for both families. While it is open, its port sends no ICMP errors back."""

    def __init__(self, host, port=9000):
        self._socket = host.socket(socket.AF_INET6, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, BUFFER_BYTES)
        self._socket.setblocking(False)
        self._socket.bind(("::", port))

    def datagrams(self):
        """(payload, sender) of each datagram since the last call."""
        found = []
        with contextlib.suppress(BlockingIOError):
            while True:
                found.append(self._socket.recvfrom(1 << 16))
        return found
