"""Writes the packet fuzzer's first inputs into a directory."""
import sys
from pathlib import Path

from harness import frames
from harness.site import LINUX_OPTIONS, query

BARE, ETHERNET, SUPER_PACKET = b"\x00\x00", b"\x01\x00", b"\x31\xaf"


def packets():
    for family in (4, 6):
        yield frames.udp(family=family)
        yield frames.tcp(family=family, flags=frames.SYN, tos=2)
        yield frames.tcp(family=family, flags=frames.SYN, tcp_options=LINUX_OPTIONS)
        yield frames.udp(family=family, dport=53, payload=query(opt=b"\0\0\x29" + bytes(8)))
        yield frames.icmp(family=family)
        yield from frames.fragments(frames.udp(family=family, size=120), size=48)
    yield frames.udp(options=bytes(8))
    yield frames.tcp(family=6, extensions=(0, 60, 43, 44, 51))
    yield frames.icmp(family=6, kind=135, ttl=255)
    yield frames.icmp("fe80::1", "ff02::16", kind=143, ttl=1, extensions=(0,))


def seeds():
    for packet in packets():
        yield BARE + packet
        yield SUPER_PACKET + frames.ether(packet)
        for wrapping in ({}, {"vlans": [7]}, {"vlans": [7] * 8}, {"mpls": [1, 2]}, {"pppoe": True}):
            yield ETHERNET + frames.ether(packet, **wrapping)


directory = Path(sys.argv[1])
directory.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds()):
    (directory / str(number)).write_bytes(seed)
