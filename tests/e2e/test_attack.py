"""top, why and the filters, and the manual's page on attacks from start to end."""
import json
import random
import re
import socket
import time
from pathlib import Path

import pytest
from pytest import approx

from harness import frames, pcap
from harness.frames import SYN, icmp, tcp, udp
from harness.host import OWNER, let_pass, wait_until
from harness.lifecycle import pins
from harness.sandbox import ROOT
from harness.site import await_listener, folder_for
from harness.traffic import CROWD

pytestmark = pytest.mark.host_only

PAGE = (ROOT / "docs/attack.md").read_text()
STEPS = {int(number): [line for block in re.findall(r"```sh\n(.*?)```", text, re.S)
                       for line in block.splitlines()]
         for number, text in re.findall(r"^## (\d)\. (.*?)(?=^## |\Z)", PAGE, re.M | re.S)}


def real_traffic(chance):
    """A web, DNS and NTP client's mix, which has some of each flood's protocol and ports."""
    def one():
        ends = {"src": f"198.51.100.{chance.randrange(250)}", "ttl": chance.randint(45, 120),
                "sport": chance.randint(32768, 60999)}
        return chance.choice([
            lambda: tcp(**ends, dport=443, size=chance.choice([66, 66, 583, 1514])),
            lambda: tcp(**ends, dport=443, size=chance.randint(66, 1514)),
            lambda: tcp(**ends, dport=443, flags=SYN, size=74),
            lambda: udp(**ends, dport=53, size=chance.randint(70, 110)),
            lambda: udp(**ends | {"sport": 123}, dport=123, size=90)])()
    return [one() for _ in range(1000)]


def anywhere(chance):
    return {"src": CROWD[4], "ttl": chance.randint(40, 250)}


FLOODS = {
    "reflection": ("sport", 123, 0.2, lambda chance: udp(
        **anywhere(chance), sport=123, dport=chance.randint(1024, 65535), size=482)),
    "syn": ("tcp-flags", "syn", 0.2, lambda chance: tcp(
        **anywhere(chance), sport=chance.randint(1024, 65535), dport=443, flags=SYN, size=54)),
    "length": ("length", 1028, 0, lambda chance: udp(
        **anywhere(chance), sport=chance.randint(1024, 65535), dport=chance.randint(1024, 65535),
        size=1042)),
}


@pytest.mark.parametrize("flood", FLOODS)
def test_the_page_stops_a_flood_and_spares_the_rest(tap, flood):
    field, value, share_of_real, make = FLOODS[flood]
    chance = random.Random(flood)
    real, forged = real_traffic(chance), [make(chance) for _ in range(1000)]
    lbctl = tap.attach(options=f"--owner {OWNER}").lbctl.as_user(OWNER)

    def follow(step, replacing=("", "")):
        for line in STEPS[step]:
            lbctl(line.replace(*replacing).removeprefix("lbctl "))

    senders = [tap.ingress.traffic(*real, rate=4000),
               tap.ingress.traffic(*forged, rate=16000, flows=1 << 17)]
    start = time.monotonic()
    seen = lbctl.json(f"top --by {field}")
    assert time.monotonic() - start < 2
    suggested = re.search(r"lbctl (set-rate .*) --dry-run", lbctl("top").stdout)[1]
    follow(1)
    on_the_page = STEPS[2][0].removeprefix("lbctl ").removesuffix(" --dry-run")
    follow(2, (on_the_page, suggested))
    follow(3, (on_the_page, suggested))
    wait_until(lambda: lbctl.counts("flood")[1] > 1000)
    assert lbctl.json("top")["suggestion"]["share"] == approx(0.8, abs=0.05)
    sent = [sender.stop() for sender in senders]

    flood_share = sent[1].count / sent[1].seconds / sum(each.count / each.seconds for each in sent)
    expected = flood_share + share_of_real * (1 - flood_share)
    print(f"{suggested}: top gave {seen['top'][0]['share']:.3f} for {expected:.3f}")
    assert seen["top"][0][field.replace("-", "_")] == value
    assert seen["top"][0]["share"] == approx(expected, abs=0.05)
    lbctl(re.sub(r"\d+/s", "0/s", suggested, count=1))
    assert tap.ingress.passed(forged) <= 10 and tap.ingress.passed(real) > 990
    follow(5)
    assert tap.ingress.passed(forged) == 1000


def test_top_groups_and_filters_in_both_directions_and_sees_banned_sources(tap, mode):
    tap.attach("ban 198.18.0.0/15", mode=mode)
    tap.ingress.traffic(udp(CROWD[4], dport=53), flows=512, rate=2000)
    tap.ingress.traffic(icmp("2001:db8:5:6::1"), rate=1000)
    tap.egress.traffic(tcp(dport=25), rate=500)
    rows = tap.lbctl.json("top --by src/24,48,dport --time 500ms")["top"]
    assert {(row["src"], row["dport"]) for row in rows} == {
        ("198.18.0.0/24", 53), ("198.18.1.0/24", 53), ("2001:db8:5::/48", None)}
    assert [row["share"] for row in rows] == approx([1 / 3] * 3, abs=0.05)
    (row,) = tap.lbctl.json("top --by proto --not-proto udp --time 500ms")["top"]
    assert row["proto"] == "icmpv6" and row["packets_per_second"] == approx(1000, rel=0.2)
    (row,) = tap.lbctl.json("top --by dport --egress --proto tcp --time 200ms")["top"]
    assert row["dport"] == 25
    assert tap.lbctl("top --watch --count 2 --time 100ms --json").stdout.count('"time"') == 2
    assert "none of src" in tap.lbctl("top --by port", status=2).stderr


def test_top_takes_few_samples_of_a_flood_and_none_once_it_is_killed(tap):
    def samples_written():
        (entry,) = tap.host.json("bpftool --json map dump pinned " + str(pins() / "lb_top"))
        return entry["value"][64:72]

    flood = tap.attach().ingress.traffic(udp(), seconds=20)
    seen = tap.lbctl.json("top")
    assert seen["samples"] < 10_000 and seen["packets_per_second"] > 50_000
    earlier, killed = samples_written(), tap.lbctl.spawn("top --watch")
    wait_until(lambda: samples_written() != earlier)
    killed.kill()
    let_pass(1.2, "what it asked for lapses")
    before = samples_written()
    let_pass(0.2, "the flood would leave samples")
    assert samples_written() == before and flood.running()


def test_top_reads_a_capture_and_suggests_nothing_for_a_mix(net):
    packets = real_traffic(random.Random(1))
    for extra, has_suggestion in [([udp(sport=1900, size=400)] * 3000, True), ([], False)]:
        Path("/run/capture").write_bytes(pcap.classic(
            [(1 + nth / 1000, frames.ether(packet)) for nth, packet in enumerate(packets + extra)]))
        seen = net.host().lbctl.json("top --pcap /run/capture --by sport")
        assert seen["samples"] == len(packets + extra)
        assert ("--sport 1900" in seen.get("suggestion", {}).get("command", "")) == has_suggestion
        assert (seen["top"][0]["share"] == 0.75) == has_suggestion


POLICY = """set-rate src 1/hour --burst 2 --proto tcp --dport 443 --ban 10min --name https
set-rate src 1/hour --burst 4 --proto udp --dport 53 --name dns
set-rate dst 1/hour --burst 8 --egress --proto udp --name down
set-rate dst 1/hour --burst 16 --name down --for 198.51.100.7,2001:db8:7::/48
set-rate total 0/s --from @bad --name listed
allow --from 198.51.100.128/25
"""


@pytest.fixture
def busy(tap):
    tap.attach().lbctl("set-list bad -", input="203.0.113.0/24\n")
    tap.lbctl("apply -", input=POLICY)
    tap.ingress.send([tcp("198.51.100.7", dport=443, flags=SYN)] * 5
                     + [udp(f"198.51.100.{host}", dport=53) for host in (7, 7, 7, 8, 8)])
    tap.egress.send([udp(dst="2001:db8:7::1")] * 4)
    return tap


def test_why_tells_what_applies_to_an_address(busy):
    busy.lbctl("ban 198.51.100.0/24 --expire 1h")
    said = busy.lbctl("why 198.51.100.7").stdout
    for sentence in ["198.51.100.0/24 is banned for another 59min",
                     "is banned for another 9min", "It has dropped 3 packets", "is 75% full",
                     "198.51.100.7 has its own rate of 1/h", "is 25% full"]:
        assert sentence in said
    assert "listed" not in said and "198.51.100.8" not in said
    assert "but the allow wins" in busy.lbctl("why 198.51.100.200").stdout
    listed = busy.lbctl.json("why 203.0.113.9")
    assert listed["lists"] == ["bad"] and "listed" in [each["name"] for each in listed["limits"]]
    busy.lbctl("apply /dev/null --force")
    assert "drops none" in busy.lbctl("why 192.0.2.9").stdout


def test_flows_and_monitor_take_a_match_and_a_name(busy):
    def flows(arguments):
        return sorted((flow["limit"], flow.get("src"))
                      for flow in busy.lbctl.json(f"flows {arguments}")["flows"])

    assert flows("--name dns") == [("dns", "198.51.100.7"), ("dns", "198.51.100.8")]
    assert flows("--from 198.51.100.7") == [("dns", "198.51.100.7"), ("https", "198.51.100.7")]
    assert flows("--ingress --dport 443") == [("https", "198.51.100.7")]
    assert flows("--egress") == [("down", None)] and flows("--from @bad") == []
    assert "no list named" in busy.lbctl("flows --from @bda", status=2).stderr
    assert "no limit named" in busy.lbctl("flows --name dsn", status=2).stderr
    busy.ingress.traffic(udp("203.0.113.1"), tcp("198.51.100.7", dport=443, flags=SYN), rate=500)
    for arguments, limit in [("--name https", "https"), ("--from @bad", "listed")]:
        lines = busy.lbctl(f"monitor --json --count 10 {arguments}").stdout.splitlines()
        assert {json.loads(line)["limit"] for line in lines} == {limit}


def test_why_shows_a_bucket_that_the_address_shares(tap):
    tap.attach("set-rate total 1/hour --burst 2", "set-rate src/24 1/hour --burst 4")
    tap.ingress.send([udp("198.51.100.8")] * 3)
    said = tap.lbctl("why 198.51.100.7").stdout
    assert "bucket of 198.51.100.0/24 is 50% full" in said and "It has dropped 1 packet." in said


def test_the_lines_for_other_tools_cap_connections_close_them_and_limit_requests(veth):
    def block(language):
        return re.findall(f"```{language}\n(.*?)```", PAGE, re.S)[-1]

    def connect():
        client = veth.peer.socket()
        client.settimeout(10)
        client.setsockopt(socket.SOL_IP, socket.IP_TRANSPARENT, 1)
        client.bind(("198.51.100.7", 0))
        return client if client.connect_ex((frames.SERVER[4], 443)) == 0 else None

    def status(client):
        client.sendall(b"HEAD /nginx.conf HTTP/1.1\r\nHost: example\r\n\r\n")
        return int(client.recv(1000).split()[1])

    folder = folder_for(veth.host)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; "
        f"{block('nginx')} server {{ listen 443; root {folder}; }} }}")
    veth.host.spawn(f"nginx -e {folder}/log -p {folder} -c nginx.conf")
    await_listener(veth.host, 443)
    veth.host.run("nft -f -", input=block("nft"))
    veth.peer.ip("route add local 198.51.100.7 dev lo")
    clients = [connect() for _ in range(101)]
    assert all(clients[:100]) and not clients[100]
    statuses = [status(clients[0]) for _ in range(500)]
    assert set(statuses[:40]) == {200} and 503 in statuses
    veth.host.run(block("sh").removeprefix("sudo "))
    assert "198.51.100.7" not in veth.host.run("ss -tn").stdout
