"""A game's players, whose UDP can prove nothing, under a flood from forged sources."""
import collections
import itertools
import random
import select
import socket
import struct
import sys
import time
from dataclasses import dataclass

from harness import frames
from harness.frames import SERVER
from harness.network import fresh_network
from harness.site import FORGED, REAL, Site

from queues import FLOODS_CPU

PORT, PACKETS_A_PLAYER, SECONDS_A_VISIT = 27015, 30, 5
RATE, REAL_RATE, FLOOD_RATE = 5000, 1250, 100_000
CALM_SECONDS, FLOOD_SECONDS = 10, 4
IP_PKTINFO = 8

ECHO = f"""import socket
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("", {PORT}))
while True:
    server.sendto(*server.recvfrom(2000))
"""


@dataclass
class Sent:
    regular: bool
    second: float
    answered: bool = False


class Players:
    """Regulars send four fifths of the packets. Each of the others stays for five seconds."""

    def __init__(self, host, seed):
        self._random = random.Random(seed)
        self._new = map(self._player, self._random.sample(range(REAL[4].num_addresses), 10_000))
        self._regulars = list(itertools.islice(self._new, int(0.8 * REAL_RATE / PACKETS_A_PLAYER)))
        self._visitors = collections.defaultdict(lambda: next(self._new))
        self._sockets = [host.socket(socket.AF_INET, socket.SOCK_DGRAM) for _ in range(64)]

    def _player(self, number):
        """An address, and a TTL as it would be after some hops."""
        first = self._random.choice([64, 64, 64, 128, 128, 255])
        return str(REAL[4][number]), first - round(self._random.triangular(4, 24))

    def _pick(self, regular):
        if regular:
            return self._random.choice(self._regulars)
        seats = REAL_RATE // 5 // PACKETS_A_PLAYER
        seat = self._random.randrange(seats)
        return self._visitors[seat, int(time.monotonic() / SECONDS_A_VISIT + seat / seats)]

    def _send(self, number, second):
        sent = Sent(self._random.random() < 0.8, second)
        address, ttl = self._pick(sent.regular)
        self._sockets[socket.inet_aton(address)[3] % 64].sendmsg(
            [struct.pack("I", number) + bytes(self._random.randint(40, 80))],
            [(socket.IPPROTO_IP, IP_PKTINFO, struct.pack("I4s4x", 0, socket.inet_aton(address))),
             (socket.IPPROTO_IP, socket.IP_TTL, struct.pack("i", ttl))], 0, (SERVER[4], PORT))
        return sent

    def play(self, seconds):
        sent, start, due = [], time.monotonic(), 0
        while (now := time.monotonic() - start) < seconds + 0.3:
            while due <= min(now, seconds):
                sent.append(self._send(len(sent), now))
                due += self._random.expovariate(REAL_RATE)
            for ready in select.select(self._sockets, [], [], 0.001)[0]:
                (number,) = struct.unpack_from("I", ready.recv(2000))
                if number < len(sent):
                    sent[number].answered = True
        return sent


def forged(headers, overheard, chance):
    source = str(FORGED[4][0])
    if headers == "copied":
        return [frames.from_source(packet, source) for packet in chance.sample(overheard, 1000)]
    looks = [(chance.randint(30, 255), chance.randint(64, 564))
             for _ in range(1000 if headers == "random" else 1)]
    return [frames.udp(source, sport=chance.randint(1024, 65535), dport=PORT, ttl=ttl, size=size)
            for ttl, size in itertools.islice(itertools.cycle(looks), 1000)]


def share(packets):
    answered = [each.answered for each in packets]
    return f"{sum(answered) / len(answered):.1%}"


def rows(drop, seed):
    """`drop` is the limit's policy, or None for no limiter."""
    with fresh_network() as network:
        site, chance = Site(network), random.Random(seed)
        site.server.spawn([sys.executable, "-c", ECHO])
        if drop:
            site.protect(f"set-rate src 200/s --proto udp --dport {PORT}\n"
                         f"set-rate total {RATE}/s --proto udp --dport {PORT} --drop {drop}\n",
                         "xdp")
        players, capture = Players(site.clients, seed), site.link.ingress.capture()
        players.play(CALM_SECONDS if drop == "fair" else 2)
        overheard = [each.frame[frames.ETHERNET_HEADER:] for each in capture.arrivals()]
        capture.close()
        for number, headers in enumerate(("fixed", "random", "copied")):
            flood = site.link.ingress.traffic(
                *forged(headers, overheard, chance), rate=FLOOD_RATE, flows=1 << 24,
                addresses=1 << 24, skip=number << 22, cpu=FLOODS_CPU, realtime=True)
            sent = players.play(FLOOD_SECONDS)
            flood.stop()
            yield [drop or "no limiter", headers, share(each for each in sent if each.regular),
                   share(each for each in sent if not each.regular and each.second >= 1),
                   share(sent)]
