"""lbctl flows, on real traffic."""
import pytest

from harness.frames import CLIENT, SERVER, udp
from harness.host import OWNER, wait_until
from harness.traffic import CROWD

pytestmark = pytest.mark.reuses_tap
host_only = pytest.mark.host_only


def flows(link, options=""):
    return link.lbctl.json(f"flows {options}")["flows"]


@pytest.mark.parametrize("family", [pytest.param(4, marks=host_only), 6])
def test_a_flow_is_shown_with_its_level_and_drops(tap, family):
    tap.attach("set-rate flow 1/day --burst 10", options=f"--owner {OWNER}")
    tap.ingress.send([udp(family=family, size=100)] * 63)
    assert tap.lbctl.as_user(OWNER).json("flows") == {
        "schema": 1, "found": 1, "unnamed": 0, "flows": [{
            "interface": "eth0", "limit": "flow", "src": CLIENT[family], "dst": SERVER[family],
            "proto": "udp", "sport": 1000, "dport": 9000, "level": pytest.approx(10, abs=0.01),
            "unit": "packets", "fill": pytest.approx(1, abs=0.01), "dropped": {"packets": 53},
            "banned": False}]}


@host_only
def test_bans_come_first_then_drops_then_fill(tap):
    tap.attach("set-rate src 1/h --burst 10 --dport 1 --name plain",
               "set-rate src 1/h --burst 10 --dport 2 --name strict --ban 1h")
    for host, port, count in [(1, 1, 3), (2, 1, 30), (3, 2, 11), (4, 1, 8), (5, 1, 500)]:
        tap.ingress.send([udp(f"198.51.100.{host}", dport=port)] * count)
    found = flows(tap)
    assert [(each["src"][-1], each["dropped"]["packets"]) for each in found] == [
        ("3", 1), ("5", 490), ("2", 20), ("4", 0), ("1", 0)]
    assert found[0]["banned"] and 3500 < found[0]["ban_seconds_left"] <= 3600
    summary, _, _, first, second = tap.lbctl("flows --top 2").stdout.splitlines()
    assert summary == "flows: the worst 2 of 5"
    assert first.split()[:6] == ["198.51.100.3", "strict", "10.0", "100%", "1", "banned"]
    assert second.split() == ["198.51.100.5", "plain", "10.0", "100%", "490"]


@host_only
def test_each_scope_shows_its_own_fields(tap):
    tap.attach("set-rate src/24,48+dport 1/h --name nets", "set-rate total 1/h")
    tap.ingress.send([udp("198.51.100.7"), udp("2001:db8:7:7::7")])
    keys = {(each["limit"], *(each.get(field) for field in ("src", "dst", "dport")))
            for each in flows(tap)}
    assert keys == {("nets", "198.51.100.0/24", None, 9000), ("total", None, None, None),
                    ("nets", "2001:db8:7::/48", None, 9000)}


@host_only
def test_a_customer_is_measured_by_their_own_rate(tap):
    tap.attach("set-rate src 1/h --burst 10", "set-rate src 1/min --burst 200 --for 203.0.113.0/24")
    tap.ingress.send([udp("203.0.113.9")] * 100)
    (customer,) = flows(tap)
    assert customer["src"] == "203.0.113.0/24"
    assert customer["level"] == pytest.approx(100, abs=1)
    assert customer["fill"] == pytest.approx(0.5, abs=0.005)


@host_only
@pytest.mark.parametrize("rate", ["1/h --burst 10", "unlimited"])
def test_a_banned_customer_is_shown_with_their_own_burst(tap, rate):
    tap.attach(f"set-rate src {rate} --ban 1h",
               "set-rate src 1/h --burst 37 --for 203.0.113.0/24,2001:db8:7::/48")
    tap.ingress.send([udp("2001:db8:7::9")] * 50)
    (customer,) = flows(tap)
    assert (customer["banned"], customer["level"], customer["fill"]) == (True, 37, 1)


@host_only
@pytest.mark.parametrize("rate", ["unlimited", "0/s"])
def test_a_customer_is_shown_in_their_own_unit(tap, rate):
    tap.attach(f"set-rate src {rate}", "set-rate src 8kbit --burst 1MB --for 203.0.113.1",
               "set-rate src 1/h --for 203.0.113.0/24 --each")
    tap.ingress.send([udp("203.0.113.1", size=1000)] * 100 + [udp("203.0.113.2")] * 5)
    assert {each["src"]: each["unit"] for each in flows(tap)} == {
        "203.0.113.1": "bytes", "203.0.113.2": "packets"}
    assert [row.split()[2][-1] for row in tap.lbctl("flows").stdout.splitlines()[3:]] == ["0", "B"]


@host_only
def test_a_dry_run_shows_whom_it_would_drop(tap):
    tap.attach("set-rate src 1/h --burst 10 --dry-run").ingress.send([udp()] * 25)
    (flow,) = flows(tap)
    assert (flow["dropped"], flow["would_drop"]) == ({"packets": 0}, {"packets": 15})
    assert "(15)" in tap.lbctl("flows").stdout


@host_only
def test_an_offender_stays_listed_once_its_bucket_is_empty(tap):
    tap.attach("set-rate src 10/s --burst 2")
    tap.ingress.send([udp()] * 200 + [udp("198.51.100.1")] * 2)
    wait_until(lambda: tap.lbctl.stats()["table"]["active"] == 0)
    (flow,) = flows(tap)
    assert (flow["src"], flow["level"]) == (CLIENT[4], 0) and flow["idle_seconds"] > 0
    assert flow["dropped"]["packets"] == tap.lbctl.counts()[1]


@host_only
def test_a_changed_rate_shows_before_the_next_packet(tap):
    tap.attach("set-rate src 1/h --burst 10").ingress.send([udp()] * 25)
    tap.lbctl("set-rate src 1/min --burst 20")
    assert flows(tap)[0]["fill"] == pytest.approx(0.5, abs=0.03)
    tap.lbctl("set-rate src 1000/s --burst 20")
    wait_until(lambda: flows(tap)[0]["level"] == 0)


@host_only
def test_flows_of_a_removed_limit_are_gone(tap):
    tap.attach("set-rate src 1/h --burst 1").ingress.send([udp()] * 5)
    tap.lbctl("unset-rate src")
    assert tap.lbctl("flows").stdout == "flows: 0\n"


@host_only
def test_a_table_has_twenty_and_json_has_all(tap):
    tap.attach("set-rate flow 1/h").ingress.traffic(udp(CROWD[4]), count=3000, flows=3000).wait()
    assert len({each["src"] for each in flows(tap)}) == 3000
    assert tap.lbctl("flows").stdout.count("udp ") == 20
    assert tap.lbctl("flows --top all").stdout.count("udp ") == 3000


@host_only
def test_the_worst_of_several_interfaces_are_merged(net, tap):
    other = net.tap(tap.host, dev="eth1")
    for link, count in ((tap, 15), (other, 30)):
        link.attach("set-rate src 1/h").ingress.send([udp()] * count)
    assert [each["interface"] for each in flows(tap)] == ["eth1", "eth0"]
    assert [each["interface"] for each in flows(tap, "--dev eth0")] == ["eth0"]
    assert "eth1" in tap.lbctl("flows --top 1").stdout
