"""The scope `mac`. Rates of 1/h leak nothing while a test runs, so a bucket passes its burst."""
import re
from pathlib import Path

import pytest

from harness import pcap
from harness.frames import CLIENT_MAC, SERVER_MAC, ether, tcp, udp
from harness.zones import SLOW, zone_of
from test_events import Reader, of_kind

A, B, C = "02:00:5e:10:00:0a", "02:00:5e:10:00:0b", "02:00:5e:10:00:0c"
ADDRESSES = ["192.0.2.7", "2001:db8::7", "2001:db8::8", "2001:db8:1::9"]
host_only = pytest.mark.host_only


def sent_by(link, mac, count=30, **fields):
    return link.ingress.passed([ether(udp(**fields), src=mac)] * count)


def keys(lbctl, command="flows"):
    return sorted(each["mac"] for each in lbctl.json(command)[command])


@pytest.mark.datapath
def test_the_neighbour_is_the_source_on_ingress_and_the_destination_on_egress(tap, mode):
    tap.attach(f"set-rate mac {SLOW} 10", f"set-rate mac {SLOW} 7 --egress", mode=mode)
    assert [sent_by(tap, A, 4, src=address) for address in ADDRESSES] == [4, 4, 2, 0]
    assert tap.ingress.passed([ether(udp(), src=A, dst=C, vlans=[5, 6])]) == 0
    assert sent_by(tap, B) == 10
    assert [tap.egress.passed([ether(udp(dst=address), src=source, dst=A)] * 3)
            for address, source in zip(ADDRESSES, [SERVER_MAC, B, C, C])] == [3, 3, 1, 0]
    assert [mac for mac in keys(tap.lbctl) if mac != CLIENT_MAC] == [A, A, B]  # it gets ICMP errors


@host_only
def test_a_device_with_four_addresses_gets_one_rate(tap):
    tap.attach("set-rate mac 10mbit --egress --burst 1s")
    sent = tap.egress.traffic(*(udp(dst=address, size=1400) for address in ADDRESSES),
                              rate=4000, seconds=2).wait()
    passed, dropped = tap.lbctl.counts(unit="bytes")
    assert dropped and passed * 8 / (sent.seconds + 1) == pytest.approx(10e6, rel=0.05)


@pytest.mark.datapath
def test_a_customer_has_several_devices_a_label_and_a_boost(tap):
    tap.attach(f"set-rate mac {SLOW} 5", f"set-rate mac {SLOW} 40 --for {A},{B} --label ann")
    assert [sent_by(tap, mac) for mac in (A, B, C)] == [30, 10, 5]
    tap.lbctl(f"set-rate mac {SLOW} 50 --for {A},{B} --expire 1h")
    assert sent_by(tap, B) == 10
    assert tap.lbctl.json("usage ann")["customers"][0]["passed"]["packets"] == 50
    tap.lbctl(f"unset-rate mac --for {A},{B}")
    tap.lbctl(f"set-rate mac {SLOW} 8 --for {A},{B} --each")
    assert [sent_by(tap, mac) for mac in (A, B)] == [8, 8]


@pytest.mark.datapath
@pytest.mark.parametrize("scope, other, key", [
    ("mac+dport", {"dport": 1}, f"{A} * > *:9000"), ("dst+mac", {"dst": "192.0.2.9"},
                                                     f"{A} * > 192.0.2.2"),
    ("mac+src/24,48", {"src": "198.51.100.1"}, f"{A} 192.0.2.0/24")])
def test_it_mixes_with_other_fields(tap, scope, other, key):
    tap.attach(f"set-rate {scope} {SLOW} 5")
    assert [sent_by(tap, A), sent_by(tap, B), sent_by(tap, A, **other)] == [5, 5, 5]
    tap.lbctl(f"set-rate {scope} 2/h --burst 5")
    assert sent_by(tap, A) == 0
    assert key in tap.lbctl("flows").stdout


@host_only
def test_in_a_zone_a_device_has_one_rate_or_one_on_each_member(net):
    a, b = zone_of(net, "a", "b", policy=[f"set-rate mac {SLOW} 8", f"set-rate dev+mac {SLOW} 5"])
    assert [sent_by(a, A), sent_by(b, A), sent_by(a, B)] == [5, 3, 5]
    assert sorted((flow["dev"], flow["mac"]) for flow in a.lbctl.json(
        "flows --name dev+mac")["flows"]) == [("a", A), ("a", B), ("b", A)]


@host_only
def test_every_spelling_is_one_address_and_a_file_holds_it(tap):
    lbctl = tap.attach().lbctl
    lbctl("apply -", input="set-rate MAC 1mbit\r\n"
          "set-rate mac 2mbit --for 02-00-5E-10-00-0A,0200.5e10.000b,02:00:5E:10:00:0A\r\n")
    assert lbctl.policy() == f"set-rate mac 1mbit\nset-rate mac 2mbit --for {A},{B}\n"
    assert lbctl.json("show")["customers"][0]["prefixes"] == [A, B]
    assert not lbctl.json("apply -", input=lbctl("show").stdout)["changed"]


@host_only
@pytest.mark.parametrize("command, cause", [
    ("set-rate mac 5/s --for 192.0.2.1", "takes Ethernet addresses"),
    ("set-rate mac 5/s --for 02:00:5e:10:00", "write one such as"),
    (f"set-rate src 5/s --for {A}", "is an Ethernet address"),
    (f"ban {A}", f"set-rate mac RATE --for {A}"),
    ("set-rate src 5/s --name mac", "name Ethernet addresses"),
    ("set-rate mac+src+dst 5/s", "not with both"),
    (f"unban {B}", "is not banned")])
def test_refusals_name_the_cause(tap, command, cause):
    tap.attach("set-rate mac 9/s", "set-rate src 9/s", f"set-rate mac 8/s --for {A}")
    before = tap.lbctl.policy()
    assert cause in tap.lbctl(command, status=2).stderr
    assert tap.lbctl.policy() == before


@host_only
def test_a_device_without_ethernet_is_refused_alone_and_in_a_zone(net, tun):
    assert "tun0 has no Ethernet" in tun.attach().lbctl("set-rate mac 5/s", status=2).stderr
    (a,) = zone_of(net, "a", policy=["set-rate mac 5/s"])
    net.tun(a.host)
    assert "tun0 has no Ethernet" in a.lbctl("attach tun0 --zone z", status=2).stderr
    a.lbctl("set-rate mac 5/s --name mac --on a")
    a.lbctl("attach tun0 --zone z")
    assert "with --on" in a.lbctl("set-rate mac 5/s", status=2).stderr


@host_only
def test_bans_and_levels_outlast_another_table_and_a_restart(tap):
    tap.attach(f"set-rate mac {SLOW} 5 --ban 1h", f"set-rate mac {SLOW} 20 --for {B},{C}")
    assert [sent_by(tap, A), sent_by(tap, B, 12)] == [5, 12]
    for command in "attach eth0 --flows 2000", "detach eth0 --keep", "attach eth0":
        tap.lbctl(command)
    assert keys(tap.lbctl, "bans") == [A]
    assert [sent_by(tap, A), sent_by(tap, C)] == [0, 8]
    tap.lbctl(f"unban {A.upper()} {C}")
    assert [sent_by(tap, A, 3), sent_by(tap, B, 3)] == [3, 3]


@host_only
def test_events_name_the_device_that_was_banned(tap):
    reader = Reader(tap.attach(f"set-rate mac {SLOW} 5 --ban 1h").lbctl)
    sent_by(tap, A)
    assert [ban["mac"] for ban in of_kind("ban", reader.finish()[0])] == [A]


@host_only
def test_simulate_goes_by_the_addresses_in_the_capture(net):
    lbctl = net.host().lbctl
    records = [(0, ether(udp(src=address), src=A)) for address in ADDRESSES * 5]
    Path("/run/lan.pcap").write_bytes(pcap.classic(records + [(0, ether(udp(), src=B))] * 3))
    for options, loser, lost in ("", A, 15), ("--egress", SERVER_MAC, 18):
        report = lbctl(f"simulate mac {SLOW} 5 {options} --pcap /run/lan.pcap").stdout
        assert re.search(rf"^{loser} .* {lost} ", report, re.M), report
    Path("/run/raw.pcap").write_bytes(pcap.classic([(0, udp())], pcap.RAW_IP))
    assert "needs Ethernet" in lbctl("simulate mac 5/s --pcap /run/raw.pcap", status=2).stderr


@host_only
@pytest.mark.parametrize("scope, customer", [("mac", CLIENT_MAC), ("dev", "a")])
def test_the_ssh_guard_knows_a_customer_by_their_place_on_the_link(net, scope, customer):
    (a,) = zone_of(net, "a", policy=[f"set-rate {scope} unlimited"])
    over_ssh = {"SSH_CONNECTION": "192.0.2.1 50000 192.0.2.2 22"}
    stranger = A if scope == "mac" else "b"
    assert "SSH" not in a.lbctl(f"set-rate {scope} 0/s --for {stranger}", env=over_ssh).stdout
    assert "SSH" in a.lbctl(f"set-rate {scope} 0/s --for {customer}", env=over_ssh).stdout
    assert [a.ingress.passed([tcp(sport=50000, dport=port)]) for port in (22, 23)] == [1, 0]
