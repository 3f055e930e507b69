"""Real servers behind a link, their real clients, and floods that forge both."""
import ipaddress
import itertools
import platform
import random
import re
import socket
import struct
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import frames
from .frames import SERVER, SYN
from .host import sleep_until, wait_until
from .sandbox import EMULATED, ROOT

REAL = {4: ipaddress.ip_network("100.64.0.0/10"), 6: ipaddress.ip_network("2001:db8:2000::/36")}
FORGED = {4: ipaddress.ip_network("11.0.0.0/8"), 6: ipaddress.ip_network("2001:db8:1000::/36")}
BACKEND = {4: "10.1.0.2", 6: "2001:db8:b::2"}
SOCKET_FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}
IP_FREEBIND = 15
FIRST_TRY = 5 if EMULATED else 0.9  # seconds; a SYN that is lost is sent again after one

HAS_COOKIES = tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (6, 9)
LINUX_OPTIONS = struct.pack("!BBHBBBBIIBBBB", 2, 4, 1460, 4, 2, 8, 10, 12345, 0, 1, 3, 3, 7)
NAME, ITS_ADDRESS = "www.example", "192.0.2.80"

STRICT_FIREWALL = """table inet strict { chain input { type filter hook input priority 0
    ct state invalid drop
    ct state new tcp flags != syn drop
}; }"""


def recipe(title):
    """The policy that the manual prints under that heading."""
    page = (ROOT / "docs/recipes.md").read_text()
    return re.search(rf"^## {title}\n.*?```conf\n(.*?)```", page, re.S | re.M)[1]


def nth_source(network, number):
    """Each is in a network of its own: a /24, or a /48."""
    return str(network[(number << (8 if network.version == 4 else 80)) + 1])


def query(name=NAME, ident=7, flags=0x100, opt=b""):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return struct.pack("!6H", ident, flags, 1, 0, 0, bool(opt)) + labels + b"\0\0\1\0\1" + opt


def folder_for(host):
    return Path(host.cleanup.enter_context(tempfile.TemporaryDirectory()))


def await_listener(host, port):
    wait_until(lambda: f":{port} " in host.run("ss -lnt").stdout)


def start_nginx(host, reply="real", tls=False):
    folder, ssl = folder_for(host), "ssl" * tls
    if tls:
        host.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                 f"-subj /CN=example -keyout {folder}/key -out {folder}/certificate")
    (folder / "nginx.conf").write_text(f"""daemon off; master_process off; pid {folder}/pid;
        events {{ worker_connections 1000; }}
        http {{ access_log off; server {{ listen 443 {ssl}; listen [::]:443 {ssl};
            {"ssl_certificate certificate; ssl_certificate_key key;" * tls}
            return 200 {reply}; }} }}""")
    host.spawn(f"nginx -e {folder}/log -p {folder} -c nginx.conf")
    await_listener(host, 443)


def start_nsd(host):
    folder = folder_for(host)
    (folder / "zone").write_text("$ORIGIN example.\n@ 60 SOA ns root 1 60 60 60 60\n@ 60 NS ns\n"
                                 f"* 60 A {ITS_ADDRESS}\n")
    (folder / "nsd.conf").write_text(
        f'server:\n zonesdir: {folder}\n username: ""\n pidfile: ""\n database: ""\n xfrdfile: ""\n'
        f' zonelistfile: ""\n xfrdir: {folder}\n logfile: log\n rrl-ratelimit: 0\n'
        "remote-control:\n control-enable: no\nzone:\n name: example\n zonefile: zone\n")
    host.spawn(f"nsd -d -c {folder}/nsd.conf")
    await_listener(host, 53)


@dataclass
class Visit:
    served: bool = False
    wait: float = float("inf")  # seconds until it was connected, or had its DNS answer


class Site:
    """lbctl's place is `link`. The layout says what else lies between clients and server:

    direct      nothing
    firewall    the server's own, which drops a connection whose SYN it has not seen
    dnat        the host passes port 443 on to a container, and listens on it too, as Docker does
    router      the host forwards to the server
    nat         clients are behind a NAT, and the host has the firewall
    random-nat  the same, with a NAT that picks a new port for each try

    If the forged addresses are `alive`, a real kernel replies for them.
    """

    def __init__(self, net, layout="direct", family=4, alive=False):
        self.link, self.family, self._net = net.veth(), family, net
        self.server, self.clients, self.address = self.link.host, self.link.peer, SERVER[family]
        self._sources = (nth_source(REAL[family], number % 4000) for number in itertools.count(1))
        # Without this, a veth has nowhere to take what XDP sends back.
        self.link.peer.run("ethtool -K eth0 gro on")
        self.link.peer.ip(f"route add local {FORGED[family]} dev lo" if alive
                          else f"route add blackhole {FORGED[family]}")
        if layout in ("firewall", "nat", "random-nat"):
            self.server.run("nft -f -", input=STRICT_FIREWALL)
        if layout in ("dnat", "router"):
            self._add_backend(layout)
        if layout in ("nat", "random-nat"):
            self._add_nat("fully-random" * (layout == "random-nat"))
        self.clients.ip(f"route add local {REAL[family]} dev lo")

    def host_behind(self, router):
        host = self._net.host()
        # A router cannot look for a neighbour while its own link-local address is being tested.
        for each in (router, host):
            each.sysctl("ipv6/conf/default/accept_dad", 0)
        router.ip(f"link add inner type veth peer name inner netns {host.name}")
        for each, last in ((router, 1), (host, 2)):
            each.ip("link set inner up", f"address add 10.1.0.{last}/24 dev inner",
                    f"address add 2001:db8:b::{last}/64 dev inner nodad")
        host.ip("route add default via 10.1.0.1", "route add default via 2001:db8:b::1")
        router.sysctl("ipv4/ip_forward", 1)
        router.sysctl("ipv6/conf/all/forwarding", 1)
        return host

    def _add_backend(self, layout):
        front, self.server = self.server, self.host_behind(self.server)
        start_nginx(front, reply="wrong")
        if layout == "router":
            self.address = BACKEND[self.family]
            return
        front.run("nft -f -", input=f"""table {self._nft_family} docker {{ chain before {{
            type nat hook prerouting priority -100
            iif eth0 tcp dport 443 dnat to {BACKEND[self.family]}
        }}; }}""")

    def _add_nat(self, flags):
        """The clients' addresses are kept, so that each still has a bucket of its own."""
        self.clients = self.host_behind(self.link.peer)
        self.link.peer.ip(f"route add {REAL[self.family]} via {BACKEND[self.family]}")
        self.link.peer.run("nft -f -", input=f"""table {self._nft_family} home {{
            chain after {{ type nat hook postrouting priority 100
                oif eth0 meta l4proto tcp snat to {self._nft_family} saddr : 32768-60999 {flags}
            }}
            chain through {{ type filter hook forward priority 0; ct state invalid drop; }}
        }}""")

    @property
    def _nft_family(self):
        return "ip" if self.family == 4 else "ip6"

    def protect(self, policy, mode="tc"):
        self.link.attach(mode=mode).lbctl("apply -", input=policy)
        return self.link.lbctl

    def new_source(self):
        return next(self._sources)

    def socket(self, source, kind=socket.SOCK_STREAM):
        with self.clients.entered():
            client = socket.socket(SOCKET_FAMILIES[self.family], kind)
        client.setsockopt(socket.IPPROTO_IP, IP_FREEBIND, 1)
        client.settimeout(FIRST_TRY)
        client.bind((source, 0))
        return client

    def fetch(self, source, port=443):
        visit = Visit()
        with self.socket(source) as client:
            start = time.monotonic()
            try:
                client.connect((self.address, port))
                visit.wait = time.monotonic() - start
                client.sendall(b"GET / HTTP/1.0\r\n\r\n")
                visit.served = client.recv(1000).endswith(b"real")
            except OSError:
                pass
        return visit

    def resolve(self, source):
        """Asks once, and again over TCP if the answer is truncated."""
        start, question = time.monotonic(), query()
        try:
            with self.socket(source, socket.SOCK_DGRAM) as client:
                client.sendto(question, (self.address, 53))
                answer = client.recv(2000)
            if answer[2] & 2:
                with self.socket(source) as client:
                    client.connect((self.address, 53))
                    client.sendall(struct.pack("!H", len(question)) + question)
                    answer = client.recv(2000)
        except OSError:
            return Visit()
        return Visit(socket.inet_aton(ITS_ADDRESS) in answer, time.monotonic() - start)

    def visits(self, visit, count, rate, source=None):
        """Evenly spaced calls of fetch() or resolve(), each from a new source by default."""
        start, pending = time.monotonic(), []
        with ThreadPoolExecutor(200) as pool:
            for number in range(count):
                sleep_until(start + number / rate)
                pending.append(pool.submit(visit, source or self.new_source()))
        return [each.result() for each in pending]

    def flood(self, rate, port=443, source=None, **options):
        return flood(self.link.ingress, self.address, rate, port, source,
                     ttl=64 if self.clients is self.link.peer else 63, **options)


def flood(path, address, rate, port=443, source=None, repeats=False, dns=False, ttl=64, **options):
    """SYNs with Linux's headers, or DNS queries. Each is from a new address, or else from a new
    port of `source`. If it `repeats`, each comes again every second."""
    chance, family = random.Random(port), ipaddress.ip_address(address).version

    def forged(number):
        ends = (source or str(FORGED[family][(number << (13 if family == 4 else 77)) + 1]),
                address, 1024 if source else chance.randint(32768, 60999), port)
        if dns:
            return frames.udp(*ends, payload=query(ident=number))
        return frames.tcp(*ends, flags=SYN, window={4: 64240, 6: 64800}[family], ttl=ttl,
                          seq=chance.getrandbits(32), tcp_options=LINUX_OPTIONS)

    flows = rate if repeats else 60_001 if source else (1 << 22) - 1
    return path.traffic(*map(forged, range(100)), rate=rate, flows=flows,
                        addresses=1 if source else flows, **options)


def share_served(visits):
    return sum(visit.served for visit in visits) / len(visits)
