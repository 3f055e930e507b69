"""`lbctl protect`: floods and a crowd against a protected host, and what it costs a packet.

Usage: protect.py [floods] [crowd] [cost]
"""
import os
import re
import socket
import statistics
import sys

from harness import sandbox
from harness.frames import CLIENT, SERVER, tcp, udp
from harness.network import fresh_network
from harness.protected import FLOODS, Server
from harness.site import query, share_served
from harness.traffic import CROWD

FLOOD_RATE, TRIES, TRIES_A_SECOND = 50_000, 100, 25
CALM_CLIENTS, CALM_QUERIES = 40, 600
ROUNDS, FRAMES = 15, 20_000
CHAIN = "table inet filter { chain input { type filter hook input priority 0; %s; }; }"
TCP_REPAIR, TCP_REPAIR_QUEUE, TCP_QUEUE_SEQ, TCP_QUEUES = 19, 20, 21, (1, 2)


def floods(network):
    server = Server(network)
    server.link.attach("protect --learn 2s", mode="xdp")
    calm = server.served(TRIES, TRIES_A_SECOND)
    print("| flood | packets a second | dropped | real tries that succeed | the worst kind |")
    print(f"|---|--:|--:|--:|--:|\n| none | | | {sum(calm.values())} of {TRIES * len(calm)} | "
          f"{min(calm.values())} of {TRIES} |")
    for name in FLOODS:
        rate, dropped, served = server.stand(name, FLOOD_RATE, TRIES, TRIES_A_SECOND)
        print(f"| {name} | {rate:,.0f} | {dropped:.1%} | {sum(served.values())} | "
              f"{min(served.values())} |", flush=True)


def crowd(network):
    def queries(rate, sources):
        return server.link.ingress.traffic(udp(CROWD[4], dport=53, payload=query()), rate=rate,
                                           flows=sources)

    server = Server(network)
    server.link.attach()
    calm, learning = queries(CALM_QUERIES, 100), server.lbctl.spawn("protect --learn 4s")
    server.visits(server.fetch, 4 * CALM_CLIENTS, CALM_CLIENTS)
    printed = learning.communicate()[0].replace("\n# ", " ")
    calm.stop()
    clients, asking = (10 * int(re.search(rf"{start}.*?peak\D+(\d+)/s", printed)[1])
                       for start in ("New TCP", "UDP port 53"))
    many = queries(asking, 1000)
    visits = server.visits(server.fetch, 4 * clients, clients)
    sent = many.stop()
    dropped = sum(limit["dropped"]["packets"] for limit in server.lbctl.stats()["limits"])
    print(f"A crowd of {clients} connections and {sent.count / sent.seconds:.0f} queries a second: "
          f"{share_served(visits):.1%} served, and {dropped} packets dropped")


def open_connection(tap):
    """Makes the connection that frames.tcp() belongs to. Its ACK then draws no reply."""
    connection = tap.host.socket()
    connection.setsockopt(socket.IPPROTO_TCP, TCP_REPAIR, 1)
    for queue in TCP_QUEUES:
        connection.setsockopt(socket.IPPROTO_TCP, TCP_REPAIR_QUEUE, queue)
        connection.setsockopt(socket.IPPROTO_TCP, TCP_QUEUE_SEQ, 1)
    connection.bind((SERVER[4], 443))
    connection.connect((CLIENT[4], 1000))
    connection.setsockopt(socket.IPPROTO_TCP, TCP_REPAIR, 0)


def with_lbctl(mode, bare):
    def set_up(real, twin):
        real.attach("protect --learn 1s", mode=mode)
        for command in bare:
            twin.host.run(command)
    return set_up


def with_nftables(real, twin):
    real.host.run("nft -f -", input=CHAIN % "policy drop; ct state established,related accept")
    twin.host.run("nft -f -", input=CHAIN % "policy accept")


def cost(network):
    """Each contender takes turns with a twin that has a bare verdict in the same hook."""
    bare, pairs = sandbox.BUILD / "tests/bare.bpf.o", {}
    for name, set_up in {
            "XDP": with_lbctl("xdp", [f"ip link set eth0 xdpdrv object {bare} program xdp_pass"]),
            "TC": with_lbctl("tc", ["tc qdisc add dev eth0 clsact",
                                    "tc filter add dev eth0 ingress "
                                    f"bpf direct-action object {bare} program tc_pass"]),
            "nftables' ct state": with_nftables}.items():
        pairs[name] = network.tap(), network.tap()
        set_up(*pairs[name])
        for tap in pairs[name]:
            open_connection(tap)
    rounds = {name: [] for name in pairs}
    for _ in range(ROUNDS):
        for name, (real, twin) in pairs.items():
            run = real.ingress.traffic(tcp(dport=443, size=54), count=FRAMES, twin=twin.ingress,
                                       cpu=max(os.sched_getaffinity(0)), realtime=True).wait()
            rounds[name].append((run.cpu_ns - run.twin_cpu_ns) / run.count)
    for name, (real, _) in pairs.items():
        counters = real.host.snmp()
        assert counters["TcpInSegs"] == ROUNDS * FRAMES and not counters["TcpOutRsts"], name
        low, median, high = statistics.quantiles(rounds[name])
        print(f"{name} adds {median:.0f} ± {(high - low) / 2:.0f} ns to a packet of a connection")


if __name__ == "__main__":
    sandbox.isolate()
    for part in (floods, crowd, cost):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with fresh_network() as each:
                part(each)
