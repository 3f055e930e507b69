"""A host as `lbctl protect` finds it, its real traffic, and the floods that it has to stand."""
import random
import socket
from concurrent.futures import ThreadPoolExecutor

from . import frames
from .frames import ACK, CLIENT, RST, SERVER
from .host import let_pass, wait_until
from .site import (BACKEND, FIRST_TRY, FORGED, ITS_ADDRESS, Site, Visit, query, start_nginx,
                   start_nsd)

PUBLISHED = 8443  # the container's port 443. Nothing listens on it, as under Kubernetes.
FLOODS = ("syn", "syn at the container", "ack", "ack at the container", "rst", "closed udp",
          "reflection", "reflection at the name server", "ping")
REQUEST = b"GET / HTTP/1.1\r\nHost: example\r\n\r\n"


def add_container(site):
    """Returns a host behind the site's, which translates for it in both directions."""
    container = site.host_behind(site.server)
    site.server.run("nft -f -", input=f"""table inet docker {{
        chain before {{ type nat hook prerouting priority -100
            iif eth0 tcp dport {PUBLISHED} dnat ip to {BACKEND[4]}:443
            iif eth0 tcp dport {PUBLISHED} dnat ip6 to [{BACKEND[6]}]:443
            iif eth0 udp dport {PUBLISHED} dnat ip to {BACKEND[4]}:53
            iif eth0 udp dport {PUBLISHED} dnat ip6 to [{BACKEND[6]}]:53
        }}
        chain after {{ type nat hook postrouting priority 100; iif inner oif eth0 masquerade; }}
    }}""")
    return container


def is_served(connection):
    try:
        connection.sendall(REQUEST)
        return connection.recv(1000).endswith(b"real")
    except OSError:
        return False


def client_on(host, kind):
    with host.entered():
        client = socket.socket(socket.AF_INET, kind)
    client.settimeout(FIRST_TRY)
    return client


class Server(Site):
    """nginx and a name server, and nginx again in a container. The far end has both servers too,
    for the host's own lookups and downloads."""

    def __init__(self, net):
        super().__init__(net)
        self.container, self.lbctl = add_container(self), self.link.lbctl
        for host in (self.server, self.container, self.clients):
            start_nginx(host)
        for host in (self.server, self.clients):
            start_nsd(host)
        self.open = [self._connect(port) for port in (443, PUBLISHED)]

    def _connect(self, port):
        connection = self.clients.cleanup.enter_context(self.socket(self.new_source()))
        connection.settimeout(10 * FIRST_TRY)
        connection.connect((self.address, port))
        return connection

    def fetch_from_container(self, source):
        return self.fetch(source, PUBLISHED)

    @staticmethod
    def _look_up(host):
        with client_on(host, socket.SOCK_DGRAM) as client:
            try:
                client.sendto(query(), (CLIENT[4], 53))
                return Visit(socket.inet_aton(ITS_ADDRESS) in client.recv(2000))
            except OSError:
                return Visit()

    @staticmethod
    def _download(host):
        with client_on(host, socket.SOCK_STREAM) as client:
            return Visit(client.connect_ex((CLIENT[4], 443)) == 0 and is_served(client))

    def _keep_talking(self, connection, count, rate):
        visits = []
        for _ in range(count):
            let_pass(1 / rate, "the requests are paced")
            visits.append(Visit(is_served(connection)))
        return visits

    def served(self, count, rate):
        """How many of `count` tries succeed, for each kind of real traffic, all at once."""
        kinds = {"new clients": self.fetch, "the container's": self.fetch_from_container,
                 "queries": self.resolve,
                 "own lookups": lambda _: self._look_up(self.server),
                 "own downloads": lambda _: self._download(self.server),
                 "the container's lookups": lambda _: self._look_up(self.container),
                 "the container's downloads": lambda _: self._download(self.container)}
        sources = [self.new_source() for _ in range(count * len(kinds))]
        with ThreadPoolExecutor(len(kinds) + len(self.open)) as pool:
            pending = {name: pool.submit(self.visits, lambda _, visit=visit: visit(sources.pop()),
                                         count, rate, "each takes its own")
                       for name, visit in kinds.items()}
            for name, connection in zip(("open", "the container's open"), self.open):
                pending[name] = pool.submit(self._keep_talking, connection, count, rate)
        return {name: sum(visit.served for visit in visits.result())
                for name, visits in pending.items()}

    def start_flood(self, name, rate):
        chance = random.Random(name)
        port = PUBLISHED if name.endswith("container") else 443
        if name.startswith("syn"):
            return self.flood(rate, port)

        def forged():
            src, high = str(FORGED[4][chance.randrange(1, 1 << 23)]), chance.randint(1024, 60999)
            return {"ack": lambda: frames.tcp(src, SERVER[4], high, port, ACK),
                    "rst": lambda: frames.tcp(src, SERVER[4], high, port, RST),
                    "closed": lambda: frames.udp(src, SERVER[4], chance.randint(1024, 65535), high),
                    "reflection": lambda: frames.udp(src, SERVER[4], 53,
                                                     53 if "server" in name else high, size=400),
                    "ping": lambda: frames.icmp(src)}[name.split()[0]]()

        flows = {} if name == "ping" else {"flows": 1 << 22, "addresses": 1 << 22}
        return self.link.ingress.traffic(*(forged() for _ in range(500)), rate=rate, **flows)

    def _counts(self):
        """(packets that arrived, those that the limits dropped)"""
        stats = self.lbctl.stats()
        return (stats["received"]["packets"],
                sum(limit["dropped"]["packets"] for limit in stats["limits"]))

    def stand(self, name, flood_rate, count, rate):
        """Returns (the flood's rate, the share of all packets that was dropped, served()). The real
        packets count among those that got through, so the flood itself is cut by more."""
        before = self._counts()
        flood = self.start_flood(name, flood_rate)
        wait_until(lambda: self._counts()[1] > before[1] + flood_rate / 10)
        served = self.served(count, rate)
        sent = flood.stop()
        arrived, dropped = (now - then for now, then in zip(self._counts(), before))
        return sent.count / sent.seconds, dropped / arrived, served
