"""Devices that are not plain Ethernet with native XDP."""
import pytest

from harness.capture import Sink
from harness.frames import CLIENT, SERVER, udp


@pytest.mark.parametrize("mode, chosen", [("auto", "tc"), ("xdp-generic", "xdp-generic")])
def test_a_tun_device_is_limited_in_both_directions_and_families(tun, mode, chosen):
    Sink(tun.host)
    tun.attach("set-rate flow 1/hour --dport 9000 --name in",
               "set-rate flow 1/hour --burst 4 --dport 9000 --egress --name out", mode=mode)
    assert tun.lbctl.stats()["mode"] == chosen
    for family in (4, 6):
        for sport in (1000, 1001):
            assert tun.ingress.passed([udp(family=family, sport=sport)] * 30) == 10
        assert tun.egress.passed([udp(SERVER[family], CLIENT[family])] * 30) == 4
        assert tun.ingress.passed([udp(family=family, dport=9001)] * 30) == 30


def test_auto_falls_back_to_tc_and_says_why(tap):
    tap.host.ip("link add br0 type bridge", "link set eth0 master br0", "link set br0 up")
    said = tap.lbctl("attach br0")
    assert "XDP" in said.stdout + said.stderr and "libbpf" not in said.stderr
    assert tap.lbctl.stats()["mode"] == "tc"


def test_auto_takes_native_xdp_where_there_is_one(tap):
    assert tap.attach().lbctl.stats()["mode"] == "xdp"
    assert tap.host.json("ip -json link show eth0")[0]["xdp"]["mode"] == 1


@pytest.mark.parametrize("mode", ["auto", pytest.param("tc", marks=pytest.mark.host_only)])
def test_jumbo_frames_are_limited_and_counted_whole(net, mode):
    veth = net.veth(options="mtu 9000").attach("set-rate flow 1/hour", mode=mode)
    Sink(veth.host)
    assert veth.ingress.passed([udp(size=9014)] * 15) == 10
    assert veth.lbctl.counts(unit="bytes") == (10 * 9014, 5 * 9014)
