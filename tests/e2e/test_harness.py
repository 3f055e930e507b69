"""The other tests' counts mean something only if a bare link loses nothing and adds nothing."""
import pytest

from harness import sandbox
from harness.capture import Sink
from harness.frames import CLIENT, SERVER, fragments, udp
from harness.host import let_pass
from harness.traffic import CROWD

pytestmark = pytest.mark.host_only


@pytest.mark.parametrize("kind", ["veth", "tap", "tun"])
def test_a_bare_link_carries_every_packet(net, kind, family):
    link = getattr(net, kind)()
    assert link.egress.passed([udp(SERVER[family], "2001:db8:1::1" if family == 6
                                   else "198.51.100.1")] * 100) == 100
    assert link.ingress.passed([udp(CLIENT[family])] * 100) == 100


@pytest.mark.parametrize("kind", ["veth", "tap", "tun"])
def test_what_a_host_says_on_a_new_link_is_not_counted(net, kind):
    capture = getattr(net, kind)().egress.capture()
    let_pass(1.5, "the kernel reports its multicast groups")
    assert capture.count() == 0


def test_generated_flows_differ_and_have_right_checksums(tap, family):
    sink = Sink(tap.host)
    capture = tap.ingress.capture()
    sent = tap.ingress.traffic(udp(CROWD[family]), count=100, flows=100, addresses=30).wait()
    assert (sent.count, sent.refused, capture.count()) == (100, 0, 100)
    sources = {sender[:2] for _, sender in sink.datagrams()}
    assert (len(sources), len({address for address, _ in sources})) == (100, 30)


def test_paced_traffic_takes_its_time(tap):
    assert tap.ingress.traffic(udp(), count=21, rate=100).wait().seconds >= 0.2


def test_built_fragments_reassemble(tap, family):
    sink = Sink(tap.host)
    tap.ingress.send(fragments(udp(family=family, payload=b"x" * 4000)))
    assert [payload for payload, _ in sink.datagrams()] == [b"x" * 4000]


@pytest.mark.parametrize("folder", [sandbox.STATE, sandbox.POLICIES], ids=str)
def test_each_test_has_empty_folders_of_its_own(folder):
    for _ in range(2):
        with sandbox.fresh_machine():
            assert folder.is_mount() and not list(folder.iterdir())
            (folder / "left behind").touch()
