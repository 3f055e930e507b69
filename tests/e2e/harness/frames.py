"""Builds packets and frames, with right lengths and checksums."""
import socket
import struct

CLIENT_MAC, SERVER_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"
CLIENT = {4: "192.0.2.1", 6: "2001:db8::1"}
SERVER = {4: "192.0.2.2", 6: "2001:db8::2"}

IPV4, ARP, IPV6, DOT1Q, DOT1AD = 0x0800, 0x0806, 0x86DD, 0x8100, 0x88A8
MPLS, PPPOE, LLDP = 0x8847, 0x8864, 0x88CC
LLC = 4  # what Linux calls the type of a frame that has a length in its place
HOP_BY_HOP, ICMP, TCP, UDP, ROUTING, FRAGMENT, ICMPV6, DESTINATION = 0, 1, 6, 17, 43, 44, 58, 60
FIN, SYN, RST, ACK = 0x01, 0x02, 0x04, 0x10
ETHERNET_HEADER = 14


class Packet(bytes):
    """An IP packet. A link adds its own Ethernet header to these, and sends other bytes as is."""


def version(packet):
    return packet[0] >> 4


def address(text):
    return socket.inet_pton(socket.AF_INET6 if ":" in text else socket.AF_INET, text)


def checksum(data):
    """Zero for data that holds its own right checksum."""
    return -int.from_bytes(data + b"\0" * (len(data) % 2), "big") % 0xFFFF


def _with_checksum(data, at, covered=b""):
    return data[:at] + struct.pack("!H", checksum(covered + data) or 0xFFFF) + data[at + 2:]


def _ends(src, dst, family):
    if ":" in (src or dst or ""):
        family = 6
    return src or CLIENT[family], dst or SERVER[family]


def ip(proto, payload, src=None, dst=None, family=4, tos=0, ttl=64, options=b"", extensions=(),
       ident=0, fragment=0):
    """`options`, `ident` and `fragment` are IPv4's. `extensions` lists IPv6 header types."""
    src, dst = map(address, _ends(src, dst, family))
    if len(src) == 4:
        length = 20 + len(options)
        header = struct.pack("!BBHHHBBH", 0x40 | length // 4, tos, length + len(payload), ident,
                             fragment, ttl, proto, 0) + src + dst + options
        return Packet(_with_checksum(header, 10) + payload)
    for extension in reversed(extensions):
        payload, proto = bytes([proto]) + bytes(7) + payload, extension
    header = struct.pack("!IHBB", 6 << 28 | tos << 20, len(payload), proto, ttl)
    return Packet(header + src + dst + payload)


def _transport(proto, segment, checksum_at, src, dst, family=4, **fields):
    src, dst = _ends(src, dst, family)
    pseudo = address(src) + address(dst) + struct.pack("!HH", proto, len(segment))
    segment = _with_checksum(segment, checksum_at, b"" if proto == ICMP else pseudo)
    return ip(proto, segment, src, dst, **fields)


def _padded(payload, size, header, src, dst, fields):
    """Pads the payload so that the plain Ethernet frame is `size` bytes, by default 64 or more."""
    ip_header = 40 if ":" in _ends(src, dst, fields.get("family", 4))[0] else 20
    if payload and size is None:
        return payload
    return payload.ljust((size or 64) - ETHERNET_HEADER - ip_header - header, b"\0")


def udp(src=None, dst=None, sport=1000, dport=9000, payload=b"", size=None, **fields):
    payload = _padded(payload, size, 8, src, dst, fields)
    header = struct.pack("!HHHH", sport, dport, 8 + len(payload), 0)
    return _transport(UDP, header + payload, 6, src, dst, **fields)


def tcp(src=None, dst=None, sport=1000, dport=9000, flags=ACK, payload=b"", size=None, window=65535,
        seq=1, ack=1, tcp_options=b"", **fields):
    length = 20 + len(tcp_options)
    payload = _padded(payload, size, length, src, dst, fields)
    header = struct.pack("!HHIIBBHHH", sport, dport, seq, ack, length << 2, flags, window, 0, 0)
    return _transport(TCP, header + tcp_options + payload, 16, src, dst, **fields)


def icmp(src=None, dst=None, kind=None, body=bytes(20), code=0, **fields):
    """An echo request, unless `kind` gives another type."""
    proto, echo = (ICMPV6, 128) if ":" in _ends(src, dst, fields.get("family", 4))[0] else (ICMP, 8)
    message = struct.pack("!BBH", echo if kind is None else kind, code, 0) + body
    return _transport(proto, message, 2, src, dst, **fields)


def from_source(packet, src):
    """A copy of a plain IPv4 TCP or UDP packet, with another source and right checksums."""
    proto, segment = packet[9], packet[20:int.from_bytes(packet[2:4], "big")]
    at = {TCP: 16, UDP: 6}[proto]
    return _transport(proto, segment[:at] + bytes(2) + segment[at + 2:], at, src,
                      socket.inet_ntoa(packet[16:20]), tos=packet[1], ttl=packet[8])


def fragments(packet, size=1232, ident=1):
    """Splits a packet without options or extensions into pieces of `size` payload bytes."""
    if version(packet) == 4:
        proto, payload, ends = packet[9], packet[20:], (packet[12:16], packet[16:20])
        src, dst = map(socket.inet_ntoa, ends)
    else:
        proto, payload, ends = packet[6], packet[40:], (packet[8:24], packet[24:40])
        src, dst = (socket.inet_ntop(socket.AF_INET6, end) for end in ends)
    pieces = []
    for at in range(0, len(payload), size):
        piece, more = payload[at:at + size], at + size < len(payload)
        if version(packet) == 4:
            pieces.append(ip(proto, piece, src, dst, ident=ident, fragment=more << 13 | at // 8))
        else:
            header = struct.pack("!BBHI", proto, 0, at | more, ident)
            pieces.append(ip(FRAGMENT, header + piece, src, dst))
    return pieces


def ether(payload, ethertype=None, vlans=(), mpls=(), pppoe=False, snap=None,
          src=CLIENT_MAC, dst=SERVER_MAC):
    """`vlans` lists tags, outermost first, each an ID or (type, ID). `mpls` lists labels.
    `snap` is the vendor's number in an LLC/SNAP header."""
    ethertype = ethertype or (IPV6 if version(payload) == 6 else IPV4)
    if pppoe:
        protocol = 0x57 if ethertype == IPV6 else 0x21
        payload = struct.pack("!BBHHH", 0x11, 0, 1, len(payload) + 2, protocol) + payload
        ethertype = PPPOE
    for depth, label in enumerate(reversed(mpls)):
        payload, ethertype = struct.pack("!I", label << 12 | (depth == 0) << 8 | 64) + payload, MPLS
    if snap is not None:
        payload = struct.pack("!HIH", 0xAAAA, 3 << 24 | snap, ethertype) + payload
        ethertype = len(payload)
    tags = [tag if isinstance(tag, tuple) else (DOT1Q, tag) for tag in vlans]
    return (bytes.fromhex((dst + src).replace(":", ""))
            + b"".join(struct.pack("!HH", *tag) for tag in tags)
            + struct.pack("!H", ethertype) + payload)
