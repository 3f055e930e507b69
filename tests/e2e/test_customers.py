"""--for. Rates of 1/h leak nothing while a test runs, so a bucket passes exactly its burst."""
import pytest

from harness.frames import udp

pytestmark = [pytest.mark.datapath, pytest.mark.reuses_tap]


def through(path, **ends):
    return path.passed([udp(**ends)] * 50)


def test_a_customers_prefixes_share_one_bucket_across_families(tap, mode):
    tap.attach("set-rate src 1/h",
               "set-rate src 1/h --burst 70 --for 198.51.100.0/24,2001:db8:7::/48", mode=mode)
    assert through(tap.ingress, src="198.51.100.1") == 50
    assert through(tap.ingress, src="2001:db8:7:1::1") == 20
    assert through(tap.ingress, src="198.51.100.2") == 0
    assert through(tap.ingress, src="203.0.113.1") == 10


def test_each_keeps_the_scopes_own_buckets(tap):
    tap.attach("set-rate src 1/h", "set-rate src 1/h --burst 20 --for 198.51.100.0/24 --each")
    assert [through(tap.ingress, src=f"198.51.100.{host}") for host in (1, 2, 1)] == [20, 20, 0]


def test_the_rest_of_the_scope_still_parts_a_customers_buckets(tap):
    tap.attach("set-rate src+dport 1/h", "set-rate src+dport 1/h --burst 20 --for 198.51.100.0/24")
    assert through(tap.ingress, src="198.51.100.1", dport=1) == 20
    assert through(tap.ingress, src="198.51.100.2", dport=1) == 0
    assert through(tap.ingress, src="198.51.100.2", dport=2) == 20


def test_the_longest_prefix_wins(tap):
    tap.attach("set-rate src 1/h", "set-rate src unlimited --for 198.51.100.7",
               "set-rate src 0/s --for 198.51.100.0/24",
               "set-rate src 1/h --burst 3 --for 198.51.100.0/25")
    assert [through(tap.ingress, src=f"198.51.100.{host}") for host in (7, 8, 200)] == [50, 3, 0]
    tap.lbctl("unset-rate src --for 198.51.100.0/24")
    assert through(tap.ingress, src="198.51.100.200") == 10


def test_a_scope_without_a_source_goes_by_the_destination(tap):
    tap.attach("set-rate dst unlimited --egress",
               "set-rate dst 1KB/s --egress --burst 1KB --for 198.51.100.7")
    assert 1 <= through(tap.egress, dst="198.51.100.7", size=1000) <= 3
    assert through(tap.egress, src="198.51.100.7", size=1000) == 50


def test_customers_outlive_a_change_of_their_limit_but_not_its_removal(tap):
    tap.attach("set-rate src 1/h", "set-rate src 1/h --burst 20 --for 198.51.100.7")
    assert through(tap.ingress, src="198.51.100.7") == 20
    tap.lbctl("set-rate src 2/h")
    assert through(tap.ingress, src="198.51.100.7") == 0
    assert "entries in packets" in tap.lbctl("set-rate src 1mbit", status=2).stderr
    tap.lbctl("unset-rate src")
    tap.lbctl("set-rate src 1/h")
    assert tap.lbctl.policy() == "set-rate src 1/h\n"
    assert through(tap.ingress, src="198.51.100.7") == 10


def test_a_customer_who_lost_a_prefix_keeps_their_level_across_apply(tap):
    tap.attach("set-rate src 1/h",
               "set-rate src 1/h --burst 20 --for 198.51.100.1,198.51.100.2,198.51.100.3",
               "unset-rate src --for 198.51.100.3")
    assert through(tap.ingress, src="198.51.100.1") == 20
    tap.lbctl("apply -", input=tap.lbctl.policy())
    assert through(tap.ingress, src="198.51.100.2") == 0
    assert through(tap.ingress, src="198.51.100.3") == 10


@pytest.mark.fq
def test_delay_goes_by_the_bursts_that_customers_have_now(tap):
    tap.attach("set-rate src 100/s", "set-rate src 100/s --burst 500 --for 198.51.100.7",
               "set-rate src 100/s --burst 100 --for 198.51.100.8", options="--shape --queue 100")
    assert "500 packets" in tap.lbctl("set-rate src 100/s --delay", status=2).stderr
    tap.lbctl("set-rate src 100/s --burst 50 --for 198.51.100.7")
    tap.lbctl("set-rate src 100/s --delay")


def test_each_of_many_customers_has_their_own_burst(tap):
    addresses = [f"198.18.{number >> 8}.{number & 255}" for number in range(5000)]
    tap.attach().lbctl("apply -", input="set-rate src 0/s\n" + "".join(
        f"set-rate src 1/h --burst {1 + number % 40} --for {address}\n"
        for number, address in enumerate(addresses)))
    for number in range(0, 5000, 97):
        assert through(tap.ingress, src=addresses[number]) == 1 + number % 40
