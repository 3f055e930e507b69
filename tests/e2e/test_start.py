"""`attach --saved`, which the units run: a start never ends with less protection than the last."""
import re
from pathlib import Path

import pytest

from harness.frames import udp
from harness.host import OWNER, STRANGER, let_pass
from harness.lifecycle import passing
from harness.sandbox import POLICIES, STATE
from harness.units import SMALL, cut_power, restart, start, stop

FILE, DROP = POLICIES / "eth0.conf", POLICIES / "drop.txt"
GOOD = "set-list drop drop.txt\nset-rate total 0/s --from @drop --name drop\n"
A, B, C = (f"10.0.0.{host}" for host in (1, 2, 3))

pytestmark = pytest.mark.host_only


@pytest.fixture
def started(tap):
    DROP.write_text(A)
    FILE.write_text(GOOD)
    assert start(tap, f"--group {OWNER}") == ""
    return tap


def complaint(link):
    return link.lbctl.as_user(OWNER)("stats --check", status=1).stderr


@pytest.mark.parametrize("end", [stop, cut_power])
def test_bans_lists_usage_regulars_and_unsaved_limits_hold(started, end):
    lbctl = started.lbctl
    lbctl("set-list more -", input=B)
    for command in ("set-rate total 0/s --from @more", f"ban {C} --expire 1h",
                    "set-rate src 1/hour --burst 2 --ban 1h --name all",
                    "set-rate src 900/s --name all --for 192.0.2.1 --label alice",
                    "set-rate total 9000/s --drop fair --name fair"):
        lbctl(command)
    started.ingress.send([udp()] + [udp("10.0.0.4")] * 3)
    let_pass(2.8, "those who come again count as regulars")
    started.ingress.send([udp()])
    lbctl("save --refresh")
    end(started)
    assert start(started) == ""
    assert lbctl.json("usage")["customers"][0]["passed"]["packets"] == 2
    assert lbctl.limit("fair")["fair"]["regulars"] == 1 and not lbctl.stats()["saved"]
    assert passing(started, A, B, C, "10.0.0.4", "10.0.0.5") == ["10.0.0.5"]


@pytest.mark.parametrize("saving", [f"lbctl show | tee {FILE}", "lbctl save"])
def test_the_office_gets_in_after_a_reboot_even_without_the_state(tap, saving):
    tap.attach(options=SMALL)
    tap.lbctl("set-list office -", input=f"{A}\n{B}")
    tap.lbctl("set-list drop -", input=B)
    tap.lbctl("set-rate total 0/s --not-from @office")
    tap.lbctl("set-rate total 0/s --from @drop")
    tap.host.run(["sh", "-c", saving])
    tap.lbctl("detach eth0")
    assert start(tap) == "" and passing(tap, A, B, C) == [A]


@pytest.mark.parametrize("path, text, cause", [
    (DROP, "", "no entry"), (DROP, None, "No such file"), (DROP, "<html>", "drop.txt"),
    (DROP, "0.0.0.0/0", "all of IPv4"),
    (FILE, "", "is empty"), (FILE, None, "No such file"), (FILE, "# nothing\n", "is empty"),
    (FILE, GOOD + "set-rate src 5mbps\n", "eth0.conf:3"),
    (FILE, GOOD + "set-rate src 5mbit --delay\n", "--shape"),
    (FILE, "set-list office office.txt\nset-rate total 0/s --not-from @office\n", "office.txt")])
def test_the_last_good_policy_and_list_hold_until_the_file_is_mended(started, path, text, cause):
    good = path.read_text()
    path.unlink() if text is None else path.write_text(text)
    for _ in range(2):
        assert cause in restart(started, f"--group {OWNER}")
        assert passing(started, A, B) == [B] and "last good" in complaint(started)
    path.write_text(good)
    started.lbctl.as_user(OWNER)(f"apply {FILE}")
    started.lbctl("stats --check")
    assert restart(started) == ""


def test_a_file_that_was_cut_short_is_not_used(tap):
    customers = [f"set-rate src 5/s --for 10.1.{number}.0/24\n" for number in range(200)]
    FILE.write_text("".join(["set-rate src 1/s\n", "allow --proto tcp --dport 22\n", *customers]))
    start(tap)
    policy, shown = tap.lbctl.policy(), tap.lbctl("show").stdout
    for text, cause in [(shown[:shown.index(" --dport 22")], "cut short"),
                        ("".join(["set-rate src 1/s\n", *customers[:80]]), "120 of the 200")]:
        FILE.write_text(text)
        assert cause in restart(tap) and tap.lbctl.policy() == policy
        tap.lbctl("stats --check", status=1)
    tap.lbctl(f"apply {FILE} --force")
    assert restart(tap) == "" and tap.lbctl.policy().count("--for") == 80


def test_an_empty_policy_that_is_meant_holds(started):
    FILE.write_text("")
    started.lbctl(f"apply {FILE} --force")
    assert restart(started) == "" and passing(started, A) == [A]
    started.lbctl("stats --check")


@pytest.mark.parametrize("text", [None, "", "nonsense", GOOD])
def test_a_first_start_refuses_what_it_cannot_use(tap, text):
    if text is not None:
        FILE.write_text(text)
    assert str(POLICIES) in start(tap, status=2)
    assert "not attached" in tap.lbctl("stats", status=1).stderr and not [*STATE.iterdir()]


@pytest.mark.parametrize("is_stopped", [True, False])
def test_an_edited_file_wins_and_what_was_not_saved_is_kept(started, is_stopped):
    started.lbctl(f"set-rate total 0/s --from {B}")
    started.lbctl("ban 10.0.0.4")
    unsaved = started.lbctl.policy()
    FILE.write_text(GOOD + f"set-rate total 0/s --from {C}\n")
    started.lbctl("save --refresh")
    journal = restart(started) if is_stopped else start(started)
    assert passing(started, A, B, C, "10.0.0.4") == [B] and started.lbctl.stats()["saved"]
    FILE.write_text(GOOD)
    assert restart(started) == "" and passing(started, C) == [C]
    started.lbctl(["apply", re.search(r"kept as (\S+)", journal)[1]])
    assert started.lbctl.policy() == unsaved


def test_a_reloaded_file_does_not_count_as_edited(started):
    FILE.write_text(GOOD + f"set-rate total 0/s --from {B}\n")
    started.lbctl(f"apply {FILE}")
    started.lbctl(f"set-rate total 0/s --from {C}")
    assert restart(started) == "" and passing(started, A, B, C) == []


@pytest.mark.parametrize("edit", ["", "# edited\n"])
def test_a_list_comes_from_its_file_or_from_a_command_whichever_changed_it(started, edit):
    started.lbctl("set-list drop -", input=B)
    FILE.write_text(GOOD + edit)
    assert restart(started) == "" and passing(started, A, B, C) == [A, C]
    DROP.write_text(C)
    FILE.write_text(GOOD + 2 * edit)
    assert restart(started) == "" and passing(started, A, B, C) == [A, B]


@pytest.mark.parametrize("part", ["options", "policy", "lists", "bans"])
def test_a_damaged_part_is_made_up_from_the_file_and_reported_until_a_save(started, part):
    stop(started)
    (path,) = STATE.glob(f"*/eth0/state/{part}")
    path.write_bytes(path.read_bytes()[:-1])
    assert f"damaged-{part}" in start(started, f"--group {OWNER}")
    assert passing(started, A, B) == [B]
    assert restart(started, f"--group {OWNER}") == "" and "damaged" in complaint(started)
    started.lbctl("save")
    started.lbctl("stats --check")


def test_an_option_that_the_unit_no_longer_has_goes_and_one_set_by_hand_stays(tap):
    FILE.write_text("set-rate src 5/s\n")
    start(tap, f"--mode tc --owner {STRANGER}")
    tap.lbctl(f"attach eth0 --group {OWNER}")
    stop(tap)
    assert tap.lbctl.json("attach eth0 --saved")["flows"] == 262144
    assert tap.lbctl.as_user(OWNER).stats()["mode"] == "xdp"
    assert "permission denied" in tap.lbctl.as_user(STRANGER)("stats", status=1).stderr


@pytest.mark.parametrize("options, cause", [
    ("--shape --mode xdp", "--shape needs ingress on TC"),
    ("--owner left-the-firm", "there is no user"), ("--flow 2000", "unknown option '--flow'"),
    ("-xy --mode", "unknown option '-xy'"), ("--flows 2000", "given twice"),
    ("--burst 5", "does not take --burst"), ("shape", "shape"), ("--config x", "do not go")])
def test_options_that_cannot_work_give_way_to_the_former(started, options, cause):
    assert cause in restart(started, f"--group {OWNER} {options}")
    assert started.lbctl.stats()["table"]["flows"] == 1000
    assert passing(started, A, B) == [B] and "LBCTL_OPTIONS" in complaint(started)
    assert restart(started) == ""
    started.lbctl("stats --check")


def test_a_first_start_refuses_an_unknown_option(tap):
    FILE.write_text("set-rate src 5/s\n")
    assert "unknown option '--flow'" in start(tap, "--flow 2000", status=2)
    assert "not attached" in tap.lbctl("stats", status=1).stderr


@pytest.mark.parametrize("meanwhile", ["stats", "save", f"apply {FILE}"])
def test_an_owner_whom_the_unit_of_a_release_named_goes_at_the_first_restart(tap, meanwhile):
    FILE.write_text("set-rate src 5/s\n")
    tap.lbctl.released()(f"attach eth0 --config {FILE} {SMALL} --owner {STRANGER}")
    tap.lbctl("upgrade")
    tap.lbctl(meanwhile)
    tap.lbctl.as_user(STRANGER)("stats")
    assert restart(tap, f"--group {OWNER}") == ""
    assert "permission denied" in tap.lbctl.as_user(STRANGER)("stats", status=1).stderr


def test_the_file_holds_where_both_the_stored_policy_and_the_options_fail(started):
    stop(started)
    next(STATE.glob("*/eth0/state/policy")).write_bytes(b"")
    assert "options are not used" in start(started, "--shape --mode xdp")
    assert passing(started, A, B) == [B]


def test_the_rates_of_a_deleted_member_outlast_a_restart(net):
    host = net.host()
    Path(POLICIES, "vms.conf").write_text(
        "set-rate dev 1/hour --burst 5\nset-rate dev 1/hour --burst 9 --for vnet0 --label ann\n"
        "set-rate dev 1/hour --burst 7 --for vnet1,vnet2\n")
    host.lbctl(f"attach --zone vms --saved {SMALL} --mode tc")
    for number in range(3):
        net.tap(host, f"vnet{number}").lbctl(f"attach vnet{number} --zone vms")
    policy = host.lbctl.policy()
    host.lbctl("allow --proto tcp")
    host.ip("link delete vnet0", "link delete vnet1")
    host.lbctl("detach --keep --zone vms")
    assert host.lbctl(f"attach --zone vms --saved {SMALL}").stderr == ""
    assert host.lbctl.policy() == "allow --proto tcp\n" + policy
    assert [(each["name"], each["mode"]) for each in host.lbctl.stats()["members"]] == [
        ("vnet2", "xdp")]
    again = net.tap(host, "vnet0")
    host.lbctl("attach vnet0 --zone vms")
    assert again.ingress.passed([udp()] * 30) == 9
