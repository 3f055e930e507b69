"""Real clients under forged floods, with the manual's recipes and no calm beforehand.
`make bench-flood` has the same scenes with more clients and faster floods."""
import re
import socket
import struct
import threading
import time

import pytest

from harness import bpf, frames
from harness.frames import SERVER, SYN
from harness.host import CPUS, OWNER, on_cpu, sleep_until, wait_until
from harness.sandbox import EMULATED
from harness.site import (HAS_COOKIES, ITS_ADDRESS, LINUX_OPTIONS, NAME, Site, await_listener,
                          folder_for, recipe, share_served, start_nginx, start_nsd)
from harness.transfer import LongLink

host_only = pytest.mark.host_only
needs_cookies = pytest.mark.skipif(not HAS_COOKIES, reason="cookies need Linux 6.9")

RATE = 20 if EMULATED else 200
FLOOD = 10 * RATE if EMULATED else 50 * RATE
SMALL_RECIPE = recipe("SYN flood").replace("5000/s", f"{RATE}/s --burst 100")
# All but the first SYN must be proved.
ALWAYS_ASKS = "set-rate total 1/hour --burst 100 --syn --drop fair --name all\n"
IPPROTO_MPTCP = 262


def until_answering(lbctl, name):
    wait_until(lambda: lbctl.limit(name)["answered"] > 20)


def answers_seen(lbctl):
    return set(re.findall(r"answer (\w+)", lbctl("monitor --count 20").stdout))


def fill_half(site, port=443):
    site.flood(1000, port, count=50).wait()
    site.link.ingress.settle()


def clients_get_through(site, mode, answer, **flood):
    start_nginx(site.server)
    lbctl = site.protect(SMALL_RECIPE, mode)
    start = time.monotonic()
    # The flood must take all the room for which no proof is needed. So it never pauses, and shares
    # the clients' CPU, since another may see that room a tick sooner.
    forged = site.flood(FLOOD, realtime=True, cpu=CPUS[0], **flood)
    until_answering(lbctl, "https")
    wait_until(lambda: answers_seen(lbctl) == {answer})
    if flood.get("repeats"):
        sleep_until(start + 1.2)  # by when the forged SYNs are repeats
    with on_cpu(CPUS[0]):
        visits = site.visits(site.fetch, 20, RATE / 4)
    forged.stop()
    limit = lbctl.limit("https")
    assert share_served(visits) == 1
    assert limit["proved"] >= 10
    assert limit["passed"]["packets"] <= RATE * (time.monotonic() - start) + 100


@pytest.mark.datapath
@pytest.mark.parametrize("mode, family", [("xdp", 4), ("tc", 6)])
def test_new_clients_get_through_a_flood_that_looks_like_them(net, mode, family):
    clients_get_through(Site(net, family=family), mode, "cookie" if HAS_COOKIES else "challenge")


@host_only
@needs_cookies
@pytest.mark.parametrize("mode, family", [("xdp", 6), ("xdp-generic", 4), ("tc", 4)])
def test_cookies_hold_if_the_forged_addresses_reply_and_the_flood_repeats(net, mode, family):
    clients_get_through(Site(net, family=family, alive=True), mode, "cookie", repeats=True)


@host_only
@pytest.mark.parametrize("layout, mode, family, alive", [
    ("dnat", "xdp", 4, False), ("router", "tc", 6, False), ("firewall", "xdp", 6, True),
    ("nat", "tc", 4, False), ("random-nat", "xdp", 4, False)])
def test_a_challenge_does_where_a_cookie_would_not(net, layout, mode, family, alive):
    clients_get_through(Site(net, layout, family, alive), mode, "challenge", repeats=alive)


@host_only
@pytest.mark.parametrize("layout", ["direct", "dnat"])
def test_a_customer_gets_through_a_flood_in_their_name_and_is_still_held_to_the_rate(net, layout):
    site = Site(net, layout)
    start_nginx(site.server)
    lbctl, customer = site.protect(recipe("SYN flood")), site.new_source()
    forged = site.flood(1000, source=customer)
    until_answering(lbctl, "each")
    assert share_served(site.visits(site.fetch, 20, 40, customer)) == 1
    forged.stop()
    before, start = lbctl.counts("each")[0], time.monotonic()
    served = sum(visit.served for visit in site.visits(site.fetch, 150, 1000, customer))
    assert 5 <= served <= lbctl.counts("each")[0] - before <= 60 + 20 * (time.monotonic() - start)
    assert served < 100


@host_only
@pytest.mark.parametrize("layout, mode", [("direct", "xdp"), ("direct", "tc"), ("firewall", "tc")])
def test_only_a_real_source_is_banned(net, layout, mode):
    site = Site(net, layout)
    start_nginx(site.server)
    lbctl = site.protect(recipe("Password guessing").replace("dport 22", "dport 443"), mode)
    person, guesser = site.new_source(), site.new_source()
    site.flood(200, source=person, count=40).wait()
    if layout == "direct" and HAS_COOKIES:
        site.link.ingress.send([frames.tcp(person, dport=443, flags=SYN)] * 40)
    assert site.fetch(person).served and lbctl.limit()["bans"] == 0
    assert [site.fetch(guesser).served for _ in range(11)] == [True] * 10 + [False]
    assert [ban["src"] for ban in lbctl.json("bans")["bans"]] == [guesser]


@host_only
def test_a_limit_that_counts_dropped_syns_asks_too(net):
    site = Site(net)
    start_nginx(site.server)
    lbctl = site.protect(
        "set-rate src 1/hour --burst 2 --syn\n"
        "set-rate src 1/hour --burst 8 --syn --ban 1h --count-dropped --name hard\n")
    site.flood(1000, source=site.new_source(), count=40).wait()
    assert lbctl.limit("hard")["bans"] == 0
    site.visits(site.fetch, 12, 200, site.new_source())
    assert lbctl.limit("hard")["bans"] == 1


def tcp_info(connection):
    raw = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 160)
    options, scales, mss, least_rtt = struct.unpack_from("5xBB9xI128xI", raw)
    return {"options": options & 7, "its_scale": scales & 15, "own_scale": scales >> 4, "mss": mss,
            "least_rtt": least_rtt / 1e6}


def connect(site, listener, mss=0):
    client = site.link.host.cleanup.enter_context(site.socket(site.new_source()))
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, mss)
    client.connect((site.address, 443))
    return client, site.link.host.cleanup.enter_context(listener.accept()[0])


def listen(host, protocol=0, backlog=500):
    listener = host.socket(socket.AF_INET6, socket.SOCK_STREAM, protocol)
    listener.settimeout(5)
    listener.bind(("::", 443))
    listener.listen(backlog)
    return listener


@needs_cookies
@pytest.mark.tcx
@pytest.mark.parametrize("family, end, off, mss", [
    (4, None, None, 1337), (6, "clients", "timestamps", 0), (4, "server", "timestamps", 1400),
    (4, "server", "sack", 0), (6, "server", "window_scaling", 0)])
def test_a_connection_from_a_cookie_is_like_any_other(net, family, end, off, mss):
    site = Site(net, family=family)
    if end:
        getattr(site, end).sysctl(f"ipv4/tcp_{off}", 0)
    listener, lbctl = listen(site.server), site.protect(ALWAYS_ASKS)
    usual = connect(site, listener, mss)
    fill_half(site)
    proved = connect(site, listener, mss)
    assert lbctl.limit()["proved"] == 1 and site.server.snmp()["TcpPassiveOpens"] == 2
    for one, other in zip(usual, proved):
        assert tcp_info(one) | {"least_rtt": 0} == tcp_info(other) | {"least_rtt": 0}
    for sender, receiver in (proved, proved[::-1]):
        data = bytes(range(256)) * 4000
        threading.Thread(target=sender.sendall, args=[data]).start()
        receiver.settimeout(None)
        assert receiver.recv(len(data), socket.MSG_WAITALL) == data


@host_only
@needs_cookies
def test_a_cookie_costs_no_round_trip_and_tells_the_server_how_long_one_is(net):
    link = LongLink(net, 0.1)
    listener = listen(link.host)
    link.attach().lbctl("apply -", input=ALWAYS_ASKS)
    link.ingress.send(frames.tcp("192.0.2.9", sport=port, dport=443, flags=SYN,
                                 tcp_options=LINUX_OPTIONS) for port in range(1000, 1050))
    client = link.peer.socket()
    client.connect((SERVER[4], 443))
    with listener.accept()[0] as accepted:
        assert link.lbctl.limit()["proved"] == 1 and link.peer.snmp()["TcpOutRsts"] == 0
        assert tcp_info(accepted)["least_rtt"] >= 0.099


@host_only
@needs_cookies
@pytest.mark.parametrize("obstacle", ["mptcp", "no-syncookies", "packet-socket", "time-wait",
                                      "no-listener"])
def test_no_cookie_is_sent_that_the_kernel_would_not_take(net, obstacle):
    site = Site(net)
    site.server.sysctl("ipv4/tcp_syncookies", int(obstacle != "no-syncookies"))
    if obstacle == "packet-socket":
        site.link.ingress.capture()
    listener = listen(site.server, IPPROTO_MPTCP if obstacle == "mptcp" else 0)
    lbctl = site.protect(ALWAYS_ASKS)
    client, accepted = connect(site, listener)
    ends = client.getsockname()
    accepted.close()
    assert client.recv(1) == b""
    client.close()
    fill_half(site)
    lbctl("set-rate total 1/hour --burst 70 --syn --drop fair --name all")
    with site.link.peer.socket() as again:
        again.settimeout(0.9)
        again.bind(ends if obstacle == "time-wait" else (ends[0], 0))
        if obstacle == "no-listener":
            listener.close()
            pytest.raises(ConnectionRefusedError, again.connect, (site.address, 443))
        else:
            again.connect((site.address, 443))
            listener.accept()[0].close()
    assert lbctl.limit()["proved"] == 1


@host_only
def test_an_answer_opens_no_port_that_the_firewall_has_closed(net):
    site = Site(net)
    outsider, listener = site.new_source(), listen(site.server)
    site.server.run("nft -f -", input=f"""table ip old {{ chain input {{
        type filter hook input priority 0; ip saddr {outsider} tcp flags syn drop; }}; }}""")
    site.protect(ALWAYS_ASKS)
    fill_half(site)
    with site.socket(outsider) as client:
        client.settimeout(0.3)
        pytest.raises(TimeoutError, client.connect, (site.address, 443))
    connect(site, listener)


@host_only
@needs_cookies
def test_a_cookie_waits_for_room_in_the_listeners_queue(net):
    site = Site(net, alive=True)
    listener = listen(site.server, backlog=1)
    site.protect(ALWAYS_ASKS)
    fill_half(site)
    clients = [net.enter_context(site.socket(site.new_source())) for _ in range(3)]
    for client in clients:
        client.connect((site.address, 443))
        client.send(b"!")
    assert [net.enter_context(listener.accept()[0]).recv(1) for _ in clients] == [b"!"] * 3


@needs_cookies
@pytest.mark.tcx
@pytest.mark.parametrize("options", ["", "--zone web", f"--owner {OWNER}"])
def test_packets_meet_the_programs_for_cookies_only_where_those_may_be_needed(net, options):
    """An owner could not attach them later."""
    site, has_owner = Site(net), "owner" in options
    listener = listen(site.server)
    site.link.attach("set-rate src 1000/s", options=options)
    lbctl = site.link.lbctl.as_user(OWNER) if has_owner else site.link.lbctl

    def has_programs():
        return [any(map(bpf.is_for_cookies, bpf.tcx_programs(site.link, way, with_cookies=True)))
                for way in ("ingress", "egress")]

    for policy, asks in (("set-rate src 900/s", False), (ALWAYS_ASKS, True),
                         ("set-rate src 800/s", False), (ALWAYS_ASKS, True)):
        lbctl("apply -", input=policy)
        assert has_programs() == [asks or has_owner] * 2
    fill_half(site)
    connect(site, listener)
    assert site.clients.snmp()["TcpOutRsts"] == 0
    assert lbctl.limit()["proved"] == 1
    lbctl("apply -", input="set-rate src 700/s")
    assert has_programs() == [True, True], "a cookie may still be on its way"


@needs_cookies
@pytest.mark.tcx
def test_each_member_of_a_zone_has_cookies_and_keeps_no_program(net):
    site = Site(net)
    other = net.tap(site.server, "eth1")
    listener = listen(site.server)
    for dev in ("eth1", "eth0", "eth0"):
        site.server.lbctl(f"attach {dev} --zone web")
    site.server.lbctl("apply -", input=ALWAYS_ASKS)
    fill_half(site)
    connect(site, listener)
    assert site.clients.snmp()["TcpOutRsts"] == 0
    assert site.server.lbctl.limit()["proved"] == 1
    site.server.lbctl("detach --zone web")
    assert not [program for link in (site.link, other) for way in ("ingress", "egress")
                for program in bpf.tcx_programs(link, way, with_cookies=True)]


@host_only
def test_tls_and_ssh_work_through_a_flood(net):
    site = Site(net)
    folder = folder_for(site.server)
    start_nginx(site.server, tls=True)
    site.server.run(f"ssh-keygen -q -t ed25519 -N '' -f {folder}/key")
    site.server.run("mkdir -p /run/sshd")
    site.server.spawn(f"/usr/sbin/sshd -D -f /dev/null -h {folder}/key -o PidFile=none "
                      f"-o AuthorizedKeysFile={folder}/key.pub -o StrictModes=no -o UsePAM=yes")
    await_listener(site.server, 22)
    lbctl = site.protect(ALWAYS_ASKS.replace("--syn", "--syn --dport 443")
                         + recipe("Password guessing"), "xdp")
    site.flood(FLOOD)
    site.flood(100, 22, frames.CLIENT[4])
    until_answering(lbctl, "ssh")
    page = site.clients.run(f"openssl s_client -quiet -connect {site.address}:443",
                            input="GET / HTTP/1.0\r\n\r\n", status=None)
    shell = site.clients.run(f"ssh -F none -i {folder}/key -o StrictHostKeyChecking=no "
                             f"-o UserKnownHostsFile=/dev/null root@{site.address} echo hello")
    assert page.stdout.endswith("real") and shell.stdout.endswith("hello\n")
    assert [limit["proved"] for limit in lbctl.stats()["limits"]] == [1, 1]


@host_only
@pytest.mark.parametrize("mode, family", [("xdp", 6), ("tc", 4)])
def test_dig_and_unbound_work_through_a_flood_in_their_name(net, mode, family):
    site = Site(net, family=family)
    folder, resolver = folder_for(site.clients), frames.CLIENT[family]
    start_nsd(site.server)
    (folder / "unbound.conf").write_text(
        f'server:\n username: ""\n chroot: ""\n pidfile: ""\n use-syslog: no\n directory: {folder}'
        '\n module-config: iterator\n interface: 127.0.0.1\n local-zone: example. nodefault\n'
        f"stub-zone:\n name: example\n stub-addr: {site.address}\n")
    site.clients.spawn(f"unbound -d -c {folder}/unbound.conf")
    await_listener(site.clients, 53)
    lbctl = site.protect(recipe("DNS server"), mode)
    site.flood(2000, 53, resolver, dns=True)
    site.flood(1000, 53, resolver)
    until_answering(lbctl, "query")
    for server in (site.address, "127.0.0.1"):
        names = " ".join(f"{number}.{NAME}" for number in range(5))
        assert site.clients.run(f"dig +short +tries=1 +time=1 @{server} {names}"
                                ).stdout.split() == [ITS_ADDRESS] * 5
    assert share_served(site.visits(site.resolve, 20, 100, resolver)) == 1
