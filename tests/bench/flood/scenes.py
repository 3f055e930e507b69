"""Real clients of nginx and nsd under forged floods, with no calm beforehand."""
import time
from dataclasses import dataclass, field

from harness.lifecycle import tc_programs
from harness.network import fresh_network
from harness.site import Site, recipe, share_served, start_nginx, start_nsd

import queues
from queues import FLOODS_CPU

FLOOD_RATE = 50_000
LEAD = 1.5  # seconds of flood before the first client, so that it has begun to repeat itself

SYNPROXY = """table inet proxy {
    chain before { type filter hook prerouting priority raw
        tcp dport 443 tcp flags syn notrack
    }
    chain input { type filter hook input priority filter
        tcp dport 443 ct state invalid,untracked synproxy mss 1460 wscale 7 timestamp sack-perm
        ct state invalid drop
    }
}"""
NFT_LIMIT = """table netdev limits { chain ingress { type filter hook ingress device eth0 priority 0
    tcp dport 443 tcp flags syn limit rate over 5000/second burst 1250 packets drop
}; }"""


@dataclass
class Scene:
    rate: int = FLOOD_RATE  # None for as fast as one CPU sends
    layout: str = "direct"
    family: int = 4
    alive: bool = False
    in_one_name: bool = False
    recipe: str = "SYN flood"
    flood: dict = field(default_factory=dict)
    shares_queue: bool = False
    clients: tuple = (600, 200)  # how many, and how many a second

    @property
    def is_dns(self):
        return self.recipe == "DNS server"


def add_synproxy(host):
    host.run("nft -f -", input=SYNPROXY)
    host.sysctl("netfilter/nf_conntrack_tcp_loose", 0)


def defend(site, contender, title="SYN flood"):
    if contender in ("xdp", "tc"):
        site.protect(recipe(title).replace("dport 22", "dport 443"), contender)
    elif contender == "synproxy":
        add_synproxy(site.server)
    elif contender == "nftables":
        site.server.run("nft -f -", input=NFT_LIMIT)


def map_bytes(link):
    program = link.host.json(f"bpftool --json prog show id {tc_programs(link, 'egress')[0]}")
    return sum(link.host.json(f"bpftool --json map show id {number}")["bytes_memlock"]
               for number in program["map_ids"])


@dataclass
class Result:
    served: float
    slow_wait: float  # that 99% of the clients do not exceed
    flood_rate: float
    lost_in_queue: float
    load: float = None  # what the `total` passed, over what its rate and burst allow
    map_growth: int = None


def play(scene, contender):
    with fresh_network() as network:
        site = Site(network, scene.layout, scene.family, scene.alive)
        (start_nsd if scene.is_dns else start_nginx)(site.server)
        if not scene.rate and not scene.shares_queue:
            queues.one_for_the_flood(site.link)
        defend(site, contender, scene.recipe)
        if scene.shares_queue:
            queues.one_for_all(site.link)
        is_lbctl = contender in ("xdp", "tc")
        before = is_lbctl and map_bytes(site.link)
        source, start = site.new_source() if scene.in_one_name else None, time.monotonic()
        flood = site.flood(scene.rate, 53 if scene.is_dns else 443, source, dns=scene.is_dns,
                           cpu=FLOODS_CPU, realtime=bool(scene.rate), **scene.flood)
        time.sleep(LEAD)
        visits = site.visits(site.resolve if scene.is_dns else site.fetch, *scene.clients, source)
        sent = flood.stop() if flood.running() else flood.wait()
        result = Result(share_served(visits),
                        sorted(visit.wait for visit in visits)[len(visits) * 99 // 100 - 1],
                        sent.count / sent.seconds, queues.share_lost(site.link))
        if is_lbctl and not scene.in_one_name:
            allowed = 1250 + 5000 * (time.monotonic() - start)
            result.load = site.link.lbctl.counts("https")[0] / allowed
            result.map_growth = map_bytes(site.link) - before
        return result


def timeline(contender, lead, seconds):
    """The share of clients that are served at once, in each half second around a flood's start."""
    with fresh_network() as network:
        site = Site(network)
        start_nginx(site.server)
        defend(site, contender)
        site.flood(FLOOD_RATE, start=time.monotonic() + lead, cpu=FLOODS_CPU, realtime=True)
        visits = site.visits(site.fetch, 200 * (lead + seconds), 200)
        return [share_served(visits[at:at + 100]) for at in range(0, len(visits), 100)]
