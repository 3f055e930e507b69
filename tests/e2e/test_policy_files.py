"""Files that are an accident are refused, and what `show` prints comes back whole."""
import subprocess
from pathlib import Path

import pytest

from harness.frames import udp
from harness.lifecycle import passing

pytestmark = [pytest.mark.host_only, pytest.mark.reuses_tap]

FILE, OTHER = Path("/run/eth0.conf"), Path("/run/other.conf")
OFFICE, BRANCH, STRANGER = "198.51.100.7", "198.18.0.7", "203.0.113.9"
ONLY_THE_OFFICE = "set-rate total 0/s --not-from @office"
WAYS = ["apply {}", "apply --diff {}", "apply --check {} --dev eth0", "attach eth0 --config {}"]


def export(numbers, name="plans", form="10.{0}.{1}.1"):
    return f"set-rate dst 1mbit --name {name}\n" + "".join(
        f"set-rate dst 2mbit --name {name} --for {form.format(number >> 8, number & 255)}\n"
        for number in numbers)


@pytest.fixture
def office(tap):
    tap.attach("allow --proto tcp --dport 22").lbctl("set-list office -", input="198.51.100.0/24")
    tap.lbctl(ONLY_THE_OFFICE)
    FILE.write_text(tap.lbctl("show").stdout)
    return tap


@pytest.mark.parametrize("way", WAYS)
def test_an_empty_file_needs_force(office, way):
    before = office.lbctl.policy()
    for text in ("", "\r\n \t\r\n", "\ufeff# only a comment\n"):
        OTHER.write_text(text)
        assert "--force" in office.lbctl(way.format(OTHER), status=2).stderr
    assert office.lbctl.policy() == before
    office.lbctl(way.format(OTHER) + " --force")


def test_one_of_several_files_may_have_only_comments_but_not_be_empty(office):
    OTHER.write_text("")
    assert f"{OTHER} is empty" in office.lbctl(f"apply {FILE} {OTHER}", status=2).stderr
    OTHER.write_text("# No extras today.\n")
    office.lbctl(f"apply {FILE} {OTHER}")


def test_an_empty_policy_goes_from_show_to_apply_but_replaces_no_other(tap):
    shown = tap.attach().lbctl("show").stdout
    tap.lbctl("apply -", input=shown)
    tap.lbctl("set-rate src 5/s")
    assert "--force" in tap.lbctl("apply -", input=shown, status=2).stderr


@pytest.mark.parametrize("way", WAYS)
def test_an_export_that_lost_most_customers_needs_force(tap, way):
    tap.attach().lbctl("apply -", input=export(range(8000)))
    FILE.write_text(export(range(3500)))
    assert "4500 of the 8000" in tap.lbctl(way.format(FILE), status=2).stderr
    assert tap.lbctl.policy().count("--for") == 8000
    tap.lbctl(way.format(FILE) + " --force")


BOTH_FAMILIES = "10.{0}.{1}.1,2001:db8:{0}:{1}::/64"


@pytest.mark.parametrize("before, after, status", [
    (export(range(100)), export(range(50)), 0),
    (export(range(100)), export(range(49)), 2),
    (export(range(99)), export([]), 0),
    (export(range(100)), export(range(100, 200)), 2),
    (export(range(100)), export(range(100), "renamed"), 0),
    (export(range(99), form=BOTH_FAMILIES), export([]), 0),
    (export(range(100), form=BOTH_FAMILIES), export(range(100)), 0),
    (export(range(100)) + export(range(100), "up"), export(range(90)), 2),
], ids=["half", "more", "few", "others", "renamed", "two-prefixes", "one-family", "two-limits"])
def test_which_customers_count_as_removed(tap, before, after, status):
    tap.attach().lbctl("apply -", input=before)
    tap.lbctl("apply -", input=after, status=status)


def test_a_file_from_show_is_refused_wherever_it_is_cut(office):
    """All but the last newline, without which nothing is missing."""
    office.lbctl("ban 192.0.2.99")
    whole = office.lbctl("show").stdout
    for length in range(len(whole) - 1):
        OTHER.write_text(whole[:length])
        office.lbctl(f"apply {FILE} {OTHER}", status=2)
        if length:
            office.lbctl("apply -", input=whole[:length] + whole, status=2)
    cut = whole[:whole.index(" --dport 22")]
    for text in (cut, cut + "\nset-rate src 5/s\n"):
        assert "cut short" in office.lbctl("apply - --force", input=text, status=2).stderr
    assert office.lbctl("show").stdout == whole


def test_a_file_from_show_can_be_edited_added_to_and_joined(office):
    shown, extra = FILE.read_text(), "set-rate src 5/s\n"
    office.lbctl(extra)
    wanted = office.lbctl.policy()
    for text in (shown + extra, extra + shown, shown.replace("allow", extra + "allow"),
                 "\ufeff" + (shown + extra).replace(" ", "\t").replace("\n", " \r\n"),
                 (extra + shown).rstrip(), shown + office.lbctl("show").stdout,
                 "".join(shown.splitlines(keepends=True)[1:-1]) + extra):
        office.lbctl(f"apply {FILE}")
        office.lbctl("apply -", input=text)
        assert office.lbctl.policy() == wanted


def test_what_show_prints_brings_its_lists_back(office):
    office.lbctl("detach eth0")
    assert not office.lbctl(f"attach eth0 --config {FILE}").stderr
    assert passing(office, OFFICE, STRANGER) == [OFFICE]
    assert office.lbctl("show").stdout == FILE.read_text()


def test_what_show_prints_can_be_pasted_into_a_shell(office):
    office.lbctl("detach eth0")
    office.attach().host.run(["bash", "-e"], input="shopt -s expand_aliases\n" + "".join(
        f"alias {word}='lbctl {word}'\n" for word in ("set-list", "set-rate", "allow"))
        + FILE.read_text())
    assert office.lbctl("show").stdout == FILE.read_text()


def test_a_reload_does_not_undo_a_refresh_of_a_list_or_bring_back_a_ban(office):
    office.lbctl(f"ban {BRANCH}")
    FILE.write_text(office.lbctl("show").stdout)
    office.lbctl(f"unban {BRANCH}")
    office.lbctl("set-list office -", input=BRANCH)
    assert "'office' stays" in office.lbctl(f"apply {FILE}").stderr
    office.lbctl(f"attach eth0 --config {FILE}")
    assert passing(office, OFFICE, BRANCH) == [BRANCH]

    office.lbctl("apply -", input=f"set-list office - << 'EOF'\n{OFFICE}\nEOF\n{ONLY_THE_OFFICE}")
    assert passing(office, OFFICE, BRANCH) == [OFFICE]


def test_the_entries_of_a_list_can_be_edited_in_the_file(office):
    for added in (BRANCH, STRANGER):
        office.lbctl("apply -", input=FILE.read_text().replace("\nEND", f"\n{added}\nEND"))
        assert passing(office, OFFICE, BRANCH, STRANGER) == [OFFICE, added]
    bad = FILE.read_text().replace("\nEND", "\n300.0.0.1\nEND")
    assert "<stdin>:4: '300.0.0.1'" in office.lbctl("apply -", input=bad, status=2).stderr
    assert "'END'" in office.lbctl("apply -", input="set-list a - <<END\n::1\n", status=2).stderr


@pytest.mark.parametrize("command", ["stats", "show", "ban 192.0.2.99", "allow --dport 1"])
@pytest.mark.parametrize("ending", ["set-rate src 0/s", "set-rate src 0/s --for 198.51.100.7"])
def test_after_a_step_of_the_clock_the_next_command_puts_the_end_right(tap, ending, command):
    """Only lbctl sees the step, and the clock that packets go by runs on."""
    tap.attach(*["set-rate src unlimited"] * ("--for" in ending))
    until = subprocess.check_output(["date", "-Is", "-d", "1 hour"], text=True).strip()
    tap.lbctl(f"{ending} --until {until}")
    assert tap.ingress.passed([udp(OFFICE)]) == 0
    tap.lbctl.under("faketime", "--exclude-monotonic", "2 hours")(command)
    assert tap.ingress.passed([udp(OFFICE)]) == 1
    tap.lbctl(command)
    assert tap.ingress.passed([udp(OFFICE)]) == 0
