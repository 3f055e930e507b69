"""What a forged SYN costs the server, and what a cookie costs a long transfer."""
import statistics

from harness import frames, transfer
from harness.frames import SERVER, SYN
from harness.network import fresh_network
from harness.site import LINUX_OPTIONS, STRICT_FIREWALL, flood, recipe, start_nginx

from queues import FLOODS_CPU
from scenes import add_synproxy

ROUNDS, FRAMES = 9, 20_000


def lbctl(mode, firewall=False):
    def set_up(tap):
        if firewall:
            tap.host.run("nft -f -", input=STRICT_FIREWALL)
        tap.attach(mode=mode).lbctl("apply -", input=recipe("SYN flood"))
    return set_up


ANSWERERS = {
    "no limiter: the kernel's cookie": lambda tap: None,
    "synproxy": lambda tap: add_synproxy(tap.host),
    "lbctl in XDP: a cookie": lbctl("xdp"),
    "lbctl in XDP: a challenge": lbctl("xdp", firewall=True),
    "lbctl on TC: a cookie": lbctl("tc"),
}


def nanoseconds_a_syn():
    """Writing to a tap runs the whole path in the writer's CPU time, as far as the answer's place
    in the tap's queue. lbctl's figures include the SYNs that its limits let through."""
    with fresh_network() as network:
        taps = {name: network.tap() for name in ANSWERERS}
        for name, tap in taps.items():
            start_nginx(tap.host)
            ANSWERERS[name](tap)
        rounds = [{name: flood(tap.ingress, SERVER[4], None, count=FRAMES, skip=number * FRAMES,
                               cpu=FLOODS_CPU, realtime=True).wait().cpu_ns
                   for name, tap in taps.items()} for number in range(1 + ROUNDS)][1:]
    return {name: statistics.median(each[name] for each in rounds) / FRAMES for name in ANSWERERS}


def goodput(through_cookie, round_trip=0.05, seconds=3):
    """Bits a second of one upload."""
    with fresh_network() as network:
        link = transfer.LongLink(network, round_trip)
        link.attach("set-rate total 1/hour --burst 10 --syn --drop fair")
        with link.host.socket() as listener:
            listener.bind((SERVER[4], 5001))
            listener.listen()
            link.ingress.send(
                frames.tcp("192.0.2.9", sport=port, dport=5001, flags=SYN,
                           tcp_options=LINUX_OPTIONS)
                for port in range(1000, 1000 + 5 * through_cookie))
        upload = transfer.Transfer(link)
        transfer.run([upload], seconds)
        assert link.lbctl.limit()["proved"] == through_cookie
        return upload.goodput
