"""set-list, unset-list, lists, and @LIST in a match."""
import ipaddress
import random
from pathlib import Path

import pytest

from harness import bpf, frames, pcap
from harness.faults import TRACE, each_fault, steps_of, traced
from harness.frames import udp
from harness.host import OWNER
from harness.lifecycle import passing, pins

pytestmark = pytest.mark.reuses_tap
host_only = pytest.mark.host_only

BLOCK = "set-rate total 0/s --from @bad --name block"
# Made-up entries, in the shapes of three published lists.
PUBLISHED = {
    "spamhaus": "; Spamhaus DROP List 2030/01/31\n; Expires: Fri, 01 Feb 2030\n"
                "198.51.100.0/25 ; SBL000001\n198.51.100.64/26 ; SBL000002\n"
                "2001:db8:bad::/48 ; SBL000003\n",
    "firehol": "#\n# firehol_level1\n#\n# Entries : 2 subnets\n#\n198.51.100.0/26\n"
               "198.51.100.64-198.51.100.127\n2001:db8:bad::/48",
    "ipsum": ("# IPsum Threat Intelligence Feed\n# IP\tnumber of (black)lists\n#\n"
              + "".join(f"198.51.100.{host}\t{3 + host % 7}\n" for host in reversed(range(128)))
              + "2001:DB8:BAD::/48\t3\n"),
}
INSIDE = ["198.51.100.0", "198.51.100.70", "198.51.100.127", "2001:db8:bad:ffff::1"]
OUTSIDE = ["198.51.99.255", "198.51.100.128", "2001:db8:bae::"]


def saved_again(text):
    return "\ufeff" + "\r\n\r\n".join(f"\t{line} \t" for line in text.splitlines())


@host_only
@pytest.mark.parametrize("name", PUBLISHED)
def test_lists_load_as_published_and_as_saved_again(tap, name):
    lbctl = tap.attach(options=f"--owner {OWNER}").lbctl.as_user(OWNER)
    assert lbctl("set-list bad -", input=PUBLISHED[name]).stderr == ""
    lbctl(BLOCK)
    assert passing(tap, *INSIDE, *OUTSIDE) == OUTSIDE
    assert lbctl("lists bad").stdout == "198.51.100.0/25\n2001:db8:bad::/48\n"
    assert "unchanged" in lbctl("set-list bad -", input=saved_again(PUBLISHED[name])).stdout


@host_only
def test_a_bad_list_keeps_the_old_one_and_host_bits_draw_one_warning(tap):
    tap.attach(BLOCK).lbctl("set-list bad -", input=PUBLISHED["firehol"])
    for text, cause in [("192.0.2.1\n<html>\n", ":2: '<html>' is not"), ("# none\n", "no entry"),
                        ("192.0.2.9-192.0.2.1\n", "ends before"), ("10.0.0.0/33", "0 to 32"),
                        ("192.0.2.1-2001:db8::1\n", "one end in"), ("192.0.2.1-\n", "has no end"),
                        ("192.0.2.1 - 192.0.2.300\n", "not an")]:
        assert cause in tap.lbctl("set-list bad -", input=text, status=2).stderr
    assert "ASCII" in tap.lbctl("set-list a/b -", input="192.0.2.1", status=2).stderr
    assert passing(tap, *INSIDE, *OUTSIDE) == OUTSIDE
    loaded = tap.lbctl("set-list bad -", input="10.1.2.3/8\n11.1.2.3/8 - a remark\n"
                       "::ffff:12.0.0.1\n13.0.0.1 - 13.0.0.9\n255.255.255.255#2030-01-05\n"
                       "::ffff:0:0/96;SBL-1\n")
    assert loaded.stderr.count("host bits of 2 prefixes") == 1
    assert tap.lbctl.json("lists bad")["addresses"] == [
        "10.0.0.0/7", "12.0.0.1", "13.0.0.1-13.0.0.9", "255.255.255.255", "::ffff:0.0.0.0/96"]


def any_entry(chance, family):
    base, bits = {4: (0xC6120000, 32), 6: (0x20010DB8 << 96, 128)}[family]
    size = chance.choice([0, 0, 0, 2, 6])
    return ipaddress.ip_network((base + (chance.randrange(1 << 16) >> size << size), bits - size))


@pytest.mark.datapath
@pytest.mark.parametrize("mode", ["xdp", "tc"])
def test_lists_in_every_place_agree_with_a_model(tap, mode, family):
    chance = random.Random(family)
    tap.attach(mode=mode)
    members = {}
    for name in ("a", "b", "gone", "c", "a"):
        entries = [any_entry(chance, family) for _ in range(2000)]
        members[name] = {address for entry in entries for address in entry}
        tap.lbctl(f"set-list {name} -", input="\n".join(map(str, entries)))
    tap.lbctl("unset-list gone")
    a, b, c = (members[name] for name in "abc")
    tap.lbctl("apply -", input="set-rate total 0/s --from @a --not-from @b\n"
              "set-rate total 0/s --to @b --not-to @gone\nset-rate total 0/s --from @gone\n"
              "set-rate total 0/s --egress\nallow --from @c\n")
    ends = [[any_entry(chance, family)[0] for _ in "sd"] for _ in range(300)]
    for way, passes in [
            ("ingress", lambda src, dst: src in c or not (src in a and src not in b or dst in b)),
            ("egress", lambda src, dst: dst in c)]:
        for verdict in (True, False):
            packets = [udp(*map(str, each)) for each in ends if passes(*each) == verdict]
            assert len(packets) > 20
            assert getattr(tap, way).passed(packets) == len(packets) * verdict


@host_only
def test_a_packet_that_cannot_be_read_is_in_every_list_for_a_limit_and_in_none_for_an_allow(tap):
    cut = frames.ether(udp()[:12], frames.IPV4)
    tap.attach().lbctl("set-list all -", input="0.0.0.0/0\n")
    for policy in ("set-rate total 0/s --not-from @all", "set-rate total 0/s\nallow --from @all"):
        tap.lbctl("apply -", input=policy)
        assert (tap.ingress.passed([cut]), tap.ingress.passed([udp()])) == (0, 1)


def many(first, count=3000):
    return "".join(f"{ipaddress.ip_address(first + 2 * n)}\n" for n in range(count))


def pages(tap):
    with bpf.opened("bpf_obj_get", bytes(pins() / "lb_pages")) as descriptor:
        return len(list(bpf.keys_of(descriptor)))


@host_only
def test_there_is_no_gap_while_a_list_is_replaced_and_no_page_is_left_behind(tap):
    tap.attach().lbctl("set-list bad -", input=many(10 << 24) + "10.128.0.0")
    tap.lbctl(BLOCK)
    capture, before = tap.ingress.capture(), pages(tap)
    flood = tap.ingress.traffic(udp("10.128.0.0"), rate=50_000)
    for turn in range(20):
        tap.lbctl("set-list bad -", input=many((10 + turn % 2 << 24) + turn) + "10.128.0.0")
    assert flood.stop().count > 1000 and capture.count() == 0
    assert pages(tap) == before > 10
    tap.lbctl("unset-list bad")
    assert pages(tap) == 0


@host_only
@each_fault
def test_an_interrupted_set_list_leaves_the_old_list_or_the_new(tap, fault):
    Path("/run/new").write_text(many(11 << 24))
    tap.attach().lbctl("set-list bad -", input=many(10 << 24))
    tap.lbctl(BLOCK)
    for step in steps_of(tap, "set-list bad /run/new", fault):
        tap.lbctl("set-list bad -", input=many(10 << 24))
        before = pages(tap)
        traced(tap, "set-list bad /run/new", "-e", step[0])
        assert passing(tap, "10.0.0.0", "10.0.20.0", "11.0.0.0", "11.0.20.0") in (
            ["10.0.0.0", "10.0.20.0"], ["11.0.0.0", "11.0.20.0"])
        tap.lbctl("set-list bad -", input=many(12 << 24))
        assert pages(tap) == before


def failing_at(tap, command, call):
    """Runs the command, and returns strace's words to fail each such call for lack of memory."""
    assert traced(tap, command).returncode == 0
    calls = [line for line in TRACE.read_text().splitlines() if line.startswith("bpf(")]
    return [f"inject=bpf:error=ENOMEM:when={nth}"
            for nth, line in enumerate(calls, 1) if call in line]


@host_only
def test_a_page_that_cannot_be_read_for_now_is_not_taken_for_damage(tap):
    Path("/run/other").write_text("11.0.0.1\n")
    tap.attach().lbctl("set-list bad -", input=many(10 << 24, 400))
    tap.lbctl(BLOCK)
    tap.lbctl(["ban", *many(12 << 24, 400).split()])
    failures = 0
    for command, undo in (("set-list other /run/other", "unset-list other"),
                          ("ban 12.0.0.1", "unban 12.0.0.1")):
        for injection in failing_at(tap, command, "MAP_LOOKUP_ELEM"):
            tap.lbctl(f"{undo} --if-exists")
            result = traced(tap, command, "-e", injection)
            assert "damaged" not in result.stderr
            assert passing(tap, "10.0.0.0", "10.0.3.0", "12.0.0.0", "12.0.3.0") == []
            failures += result.returncode == 1 and "Cannot allocate memory" in result.stderr
    assert failures >= 6


@host_only
def test_pages_that_a_killed_writer_left_are_freed_although_listing_them_failed(tap):
    Path("/run/new").write_text(many(11 << 24, 400))
    tap.attach()
    last_write = failing_at(tap, "set-list bad /run/new", "MAP_UPDATE_ELEM")[2]
    tap.lbctl("unset-list bad")
    kill = ("set-list bad /run/new", "-e", last_write.replace("error=ENOMEM", "signal=KILL"))
    traced(tap, *kill)
    listing = failing_at(tap, "set-rate flow 5/s", "GET_NEXT_KEY")[0]
    traced(tap, *kill)
    assert pages(tap) > 0
    assert "Cannot allocate memory" in traced(tap, "set-rate flow 6/s", "-e", listing).stderr
    tap.lbctl("set-rate flow 7/s")
    assert pages(tap) == 0


@host_only
def test_tidying_up_after_a_killed_writer_leaves_the_others_pages_alone(tap):
    customers = many(13 << 24, 1000).split()
    tap.attach().lbctl("apply -", input=f"{BLOCK}\nset-rate src unlimited\n" + "".join(
        f"set-rate src 0/s --for {customer}\n" for customer in customers))
    tap.lbctl("set-list bad -", input=many(10 << 24))
    tap.lbctl(["ban", *many(12 << 24, 1000).split()])
    for command in ("set-rate flow 100{}/s", "ban 12.0.0.1{}1"):
        write = failing_at(tap, command.format(0), "MAP_UPDATE_ELEM")[0]
        traced(tap, command.format(1), "-e", write.replace("error=ENOMEM", "signal=KILL"))
        tap.lbctl(command.format(2))
        assert passing(tap, *customers[::50], "10.0.20.0", "12.0.5.0", "9.0.0.0") == ["9.0.0.0"]


@host_only
def test_lists_lie_beside_the_policy_and_a_missing_one_draws_a_warning(net, tmp_path):
    tap = net.tap().attach()
    assert "@bad is not loaded" in tap.lbctl(BLOCK).stderr
    assert "@bad is not loaded" in tap.lbctl("stats --check", status=1).stdout
    (tmp_path / "bad.txt").write_text(PUBLISHED["spamhaus"])
    (tmp_path / "policy").write_text(f"set-list bad bad.txt\n{BLOCK}\n")
    assert "+ set-list bad" in tap.lbctl(f"apply --diff {tmp_path}/policy").stdout
    tap.lbctl(f"apply {tmp_path}/policy")
    assert "unchanged" in tap.lbctl(f"apply {tmp_path}/policy").stdout
    shown = tap.lbctl("show").stdout
    assert "set-list bad - --as-of" in shown
    tap.lbctl("apply -", input="set-rate flow 5/s\n")
    tap.lbctl("apply -", input=shown)
    tap.lbctl("attach eth0 --flows 5000")
    tap.lbctl("stats --check")
    tap.host.ip("link delete eth0")
    tap = net.tap(tap.host).attach()
    assert passing(tap, *INSIDE, *OUTSIDE) == OUTSIDE
    (entry,) = tap.lbctl.json("lists")["lists"]
    assert (entry["name"], entry["entries"], entry["in_policy"]) == ("bad", 3, True)

    Path("/run/capture").write_bytes(pcap.classic(
        [(1, frames.ether(udp(source))) for source in INSIDE + OUTSIDE]))
    (limit,) = tap.lbctl.json(f"simulate --config {tmp_path}/policy --pcap /run/capture")["limits"]
    assert limit["dropped"]["packets"] == len(INSIDE)


@host_only
def test_a_list_that_would_hold_this_ssh_connection_adds_an_allow(tap):
    over_ssh = {"env": {"SSH_CONNECTION": "198.51.100.7 50000 192.0.2.2 22"}}
    tap.attach().lbctl("set-list bad -", input="203.0.113.0/24\n")
    assert "SSH" not in tap.lbctl("apply -", input=BLOCK, **over_ssh).stdout
    assert "SSH" in tap.lbctl("set-list bad -", input="198.51.100.0/24\n", **over_ssh).stdout
    assert tap.ingress.passed([frames.tcp("198.51.100.7", dport=22), udp("198.51.100.7")]) == 1


@host_only
def test_the_stated_limits_are_refused(tap):
    def refused_by_apply_and_its_rehearsals(policy, cause):
        for command in ("apply -", "apply --diff -", "apply --check --dev eth0 -"):
            assert cause in tap.lbctl(command, input=policy, status=2).stderr

    Path("/run/two").write_text("::1\n::2\n")
    tap.attach()
    for number in range(32):
        tap.lbctl(f"set-list n{number} -", input="192.0.2.1\n")
    assert "32 lists" in tap.lbctl("set-list more -", input="192.0.2.1\n", status=2).stderr
    refused_by_apply_and_its_rehearsals("set-list more /run/two", "32 lists")
    tap.lbctl("set-list n0 -", input="192.0.2.1\n" * (1_000_000 - 31))
    refused_by_apply_and_its_rehearsals("set-list n1 /run/two", "1,000,000")
    for command in ("set-list n1 -", "ban 192.0.2.9"):
        assert "1,000,000" in tap.lbctl(command, input="::1\n::2\n", status=2).stderr


@host_only
def test_a_file_whose_own_lists_cannot_fit_fails_the_check(net):
    Path("/run/two").write_text("::1\n::2\n")
    Path("/run/many").write_text("192.0.2.1\n" * 999_999)
    lbctl = net.host().lbctl
    for policy, cause in [("".join(f"set-list n{nth} /run/two\n" for nth in range(33)), "32 lists"),
                          ("set-list a /run/two\nset-list b /run/many\n", "1,000,000")]:
        error = lbctl("apply --check -", input=policy, status=2).stderr
        assert cause in error and "unset-list" not in error


@host_only
@pytest.mark.parametrize("command", ["apply -", "apply --diff -", "apply --check --dev eth0 -"])
def test_a_list_that_is_misspelt_or_loaded_twice_draws_a_warning(tap, command):
    Path("/run/two").write_text("::1\n::2\n")
    lbctl = tap.attach(options="--flows 1000").lbctl
    assert lbctl(command, input=f"set-list bad /run/two\n{BLOCK}").stderr == ""
    assert "@bda is not loaded" in lbctl(
        command, input="set-list bad /run/two\nset-rate total 0/s --from @bda").stderr
    assert "<stdin>:2: warning: this replaces the earlier list 'bad'" in lbctl(
        command, input=f"set-list bad /run/two\nset-list bad /run/two\n{BLOCK}").stderr
