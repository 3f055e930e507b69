"""A customer is known by their label, and a command changes only what it names."""
import random
import re

import pytest

from harness.frames import udp
from harness.sandbox import ROOT
from harness.zones import SLOW

pytestmark = [pytest.mark.host_only, pytest.mark.reuses_tap]

BOTH = "198.51.100.7,2001:db8:7::/48"
BOB = f"--name down --burst 2MB --for {BOTH} --under north --min 5mbit --label bob"
SITE = ["set-parent uplink 1gbit", "set-parent north 40mbit --under uplink",
        "set-rate dst 1mbit --egress --name down --under uplink", f"set-rate dst 30mbit {BOB}"]


@pytest.fixture
def lbctl(tap):
    tap.attach().lbctl("apply -", input="\n".join(SITE))
    return tap.lbctl


def customers(lbctl):
    return [line for line in lbctl.policy().splitlines() if "--for" in line]


@pytest.mark.parametrize("who", ["--label bob", f"--for {BOTH}"])
def test_a_change_of_plan_keeps_the_rest_and_prints_the_line_as_it_was(lbctl, who):
    said = lbctl(f"set-rate dst 50mbit --name down {who}").stdout
    assert customers(lbctl) == [f"set-rate dst 50mbit {BOB}"]
    assert f"  it was: {SITE[-1]}\n" in said and "shares the rate of north" in said
    assert lbctl.json(f"set-rate dst 50mbit --name down {who} --under uplink")["was"] == [
        f"set-rate dst 50mbit {BOB}"]
    assert customers(lbctl) == [f"set-rate dst 50mbit {BOB}".replace("north", "uplink")]
    assert lbctl(f"set-rate dst 50mbit --name down {who}").stdout == "eth0: unchanged\n"


def test_after_a_change_of_plan_the_site_still_holds_and_billing_goes_on(tap, lbctl):
    lbctl(f"set-rate dst 100mbit --name down --for {BOTH}")
    sent = tap.egress.traffic(udp(dst="198.51.100.7", size=1400), rate=10_000, seconds=2).wait()
    passed, _ = lbctl.counts(unit="bytes")
    assert 0 < passed < 40e6 / 8 * (sent.seconds + 0.5) + 2e6
    assert [row["passed"]["bytes"] for row in lbctl.json("usage")["customers"]] == [passed]


def test_a_suspension_stops_both_families_and_loses_nothing(tap, lbctl):
    lbctl("set-rate dst 0/s --name down --label bob")
    assert tap.egress.passed([udp(dst="198.51.100.7"), udp(dst="2001:db8:7::1")]) == 0
    assert customers(lbctl) == [f"set-rate dst 0/s {BOB}"]
    assert not lbctl.json("apply -", input=lbctl("show").stdout)["changed"]
    lbctl("set-rate dst 30mbit --name down --label bob")
    assert customers(lbctl) == SITE[-1:]


@pytest.mark.parametrize("extra", ["", "--expire 1h", "--label bob"])
def test_a_part_of_a_customer_is_refused_with_both_readings(lbctl, extra):
    said = lbctl(f"set-rate dst 0/s --name down --for 198.51.100.7 {extra}", status=2).stderr
    assert all(part in said for part in ["leaves out 2001:db8:7::/48", "--force", "--label 'bob'"])
    assert customers(lbctl) == SITE[-1:]


def test_both_readings_work(lbctl):
    lbctl(f"set-rate dst 9mbit --name down --for {BOTH} --replace")
    assert customers(lbctl) == [f"set-rate dst 9mbit --name down --for {BOTH}"]
    part = "set-rate dst 0/s --name down --for 198.51.100.7"
    assert f"give --for {BOTH}\n" in lbctl(part, status=2).stderr
    assert f"it was: set-rate dst 9mbit --name down --for {BOTH}" in lbctl(f"{part} --force").stdout
    assert customers(lbctl) == [part, "set-rate dst 9mbit --name down --for 2001:db8:7::/48"]


def test_a_customer_gains_an_address_and_loses_one(lbctl):
    lbctl(f"set-rate dst 30mbit --name down --for {BOTH},198.51.100.9")
    assert ".7,198.51.100.9," in lbctl("unset-rate down --for 198.51.100.7").stdout
    assert customers(lbctl) == [SITE[-1].replace(".7,", ".9,")]


def test_a_line_in_a_file_still_says_everything(lbctl):
    plain = f"set-rate dst 50mbit --name down --for {BOTH}"
    lbctl("apply -", input="\n".join([*SITE, plain]))
    assert customers(lbctl) == [plain]
    assert "needs --for in a file" in lbctl("apply -", status=2, input="\n".join(
        [*SITE, "set-rate dst 50mbit --name down --label bob"])).stderr


def test_a_boost_begins_and_ends_by_label(lbctl):
    lbctl("set-rate dst 35mbit --name down --label bob --until 2099-01-01T00:00:00Z")
    boost = f"set-rate dst 35mbit --name down --for {BOTH} --until 2099-01-01T00:00:00Z"
    assert customers(lbctl) == [SITE[-1], boost]
    assert "lbctl unset-rate down --label 'bob' --boost" in lbctl(
        "set-rate dst 20mbit --name down --label bob").stderr
    assert lbctl.json("unset-rate down --label bob --boost")["was"] == [boost]
    assert customers(lbctl) == [f"set-rate dst 20mbit {BOB}"]
    assert "has no boost" in lbctl("unset-rate down --label bob --boost", status=2).stderr


def test_a_second_line_for_a_label_is_refused_and_a_further_address_is_not(lbctl):
    plan = "set-rate dst 30mbit --name down --label bob --for"
    assert lbctl(f"{plan} {BOTH},198.51.100.20").stderr == ""
    said = lbctl(f"{plan} 198.51.100.21", status=2).stderr
    assert "--force" in said and said.endswith("2001:db8:7::/48,198.51.100.21\n")
    assert lbctl(f"{plan} {BOTH},198.51.100.20,198.51.100.21").stderr == ""
    assert len(customers(lbctl)) == 1


@pytest.mark.parametrize("who", ["--label bob", f"--for {BOTH}"])
def test_a_suspension_ends_the_customers_boosts_and_no_others(tap, lbctl, who):
    neighbour = "set-rate dst 7mbit --name down --for 2001:db8:7:9::/64"
    for command in [neighbour, f"{neighbour} --expire 1h",
                    "set-rate dst 35mbit --name down --label bob --expire 1h",
                    "set-rate dst 36mbit --name down --for 2001:db8:7:1::/64 --expire 1h"]:
        lbctl(command)
    said = lbctl(f"set-rate dst 0/s --name down {who}")
    assert (said.stdout.count("it was"), said.stderr) == (3, "")
    assert tap.egress.passed([udp(dst=address) for address in [
        "198.51.100.7", "2001:db8:7::1", "2001:db8:7:1::1"]]) == 0
    assert [line.startswith(neighbour) for line in customers(lbctl)] == [True, False, True]


def test_a_customer_who_is_removed_leaves_no_boost_within_their_prefix(lbctl):
    lbctl("set-rate dst 36mbit --name down --for 2001:db8:7:1::/64 --expire 1h")
    lbctl("unset-rate down --label bob")
    assert customers(lbctl) == []


def test_a_boost_covers_an_address_that_its_customer_gains(tap, lbctl):
    lbctl("set-rate dst 0/s --name down --label bob --expire 1h")
    lbctl(f"set-rate dst 30mbit --name down --for {BOTH},198.51.100.9")
    assert tap.egress.passed([udp(dst="198.51.100.9"), udp(dst="198.51.100.7")]) == 0
    lbctl("unset-rate down --label bob --boost")
    assert tap.egress.passed([udp(dst="198.51.100.9")]) == 1


def test_all_lines_of_a_label_change_and_go_together(lbctl):
    pool = "--name down --for 203.0.113.0/24 --each --label bob"
    other = "set-rate dst 7mbit --name down --for 198.51.100.8 --label ann"
    for command in f"set-rate dst 8mbit {pool} --force", other:
        lbctl(command)
    assert "1 more line" in lbctl("set-rate dst 20mbit --name down --label bob").stdout
    assert sorted(customers(lbctl)) == sorted(
        [other, f"set-rate dst 20mbit {pool}", f"set-rate dst 20mbit {BOB}"])
    lbctl("set-rate dst 25mbit --name down --label bob --expire 1h")
    assert len(lbctl.json("unset-rate down --label bob")["was"]) == 4
    assert customers(lbctl) == [other]
    assert not lbctl.json("unset-rate down --label bob --if-exists")["changed"]


@pytest.mark.parametrize("command, cause", [
    ("set-rate dst 9mbit --name down --label Bob", "no customer with the label 'Bob'"),
    ("unset-rate down --label eve", "no customer with the label 'eve'"),
    ("set-rate dst 9mbit --name up --label bob", "no limit named 'up'"),
    ("set-rate src 9mbit --name down --label bob", "has the scope dst"),
    ("set-rate dst 9mbit --name down --label bob --delay", "on the limit itself"),
    ("set-rate dst 2mbit --name down --label bob", "--min 5mbit must be"),
    (f"set-rate dst 9mbit --name down --for {BOTH},198.51.100.8", "differ in --burst"),
    ("unset-rate down --label bob --for 198.51.100.7", "--for"),
    ("set-rate dst 9mbit --egress --name down --replace", "--for"),
    ("why eve", "nor a label or an interface")])
def test_refusals_name_the_cause_and_change_nothing(lbctl, command, cause):
    lbctl("set-rate dst 7mbit --name down --for 198.51.100.8")
    before = lbctl.policy()
    assert cause in lbctl(command, status=2).stderr
    assert lbctl.policy() == before


def test_labels_are_found_as_the_table_grows_and_as_prefixes_change_hands(tap):
    chance, lbctl = random.Random(1), tap.attach().lbctl
    owners = {f"10.0.{n >> 8}.{n & 255}": f"c{n % 300 if n > 40 else 'many'}" for n in range(900)}
    lbctl("apply -", input="set-rate src 1/s\n" + "".join(
        f"set-rate src 2/s --for {address} --label {label}\n" for address, label in owners.items()))
    for step in range(24):
        label = chance.choice(["cmany", "c7", "c8"])
        given = (chance.sample(sorted(owners), 3) if step % 4 else
                 [f"10.1.{step}.{n}" for n in range(120)])
        lbctl(f"set-rate src 2/s --each --for {','.join(given)} --label "
              + (taker := label if step % 4 else f"new{step}"))
        owners.update(dict.fromkeys(given, taker))
        for wanted in label, owners[chance.choice(sorted(owners))]:
            was = lbctl.json(f"set-rate src {3 + step}/s --label {wanted}").get("was")
            assert was is None or {re.search(r"--for (\S+)", line)[1] for line in was} == {
                address for address in owners if owners[address] == wanted}


def test_the_labels_of_a_release_are_found_after_an_upgrade(tap):
    old = tap.lbctl.released()
    old("attach eth0")
    old("apply -", input="\n".join(SITE))
    tap.lbctl("attach eth0")
    assert not tap.lbctl.json("apply -", input="\n".join(SITE))["changed"]
    tap.lbctl("set-rate dst 50mbit --name down --label bob")
    assert customers(tap.lbctl) == [f"set-rate dst 50mbit {BOB}"]


def test_why_explains_a_label_in_every_limit(tap):
    label = "Zoë & co"
    lbctl = tap.attach(
        f"set-rate src {SLOW} 5 --name up", f"set-rate dst {SLOW} 5 --egress --name down",
        f"set-rate src {SLOW} 9 --name up --for {BOTH} --label '{label}'",
        f"set-rate dst 0/s --name down --for {BOTH} --label '{label}'", "ban 2001:db8:6::/47").lbctl
    tap.ingress.send([udp("198.51.100.7")] * 12 + [udp("198.51.100.8")] * 12)
    found = lbctl.json(["why", label])
    assert (found["label"], sorted(found["lines"])) == (label, sorted(customers(lbctl)))
    assert [ban["src"] for ban in found["bans"]] == ["2001:db8:6::/47"]
    assert sorted((limit["name"], limit["rate"], [bucket["dropped"]["packets"] for bucket in
                                                  limit["buckets"]])
                  for limit in found["limits"]) == [("down", "0/s", []), ("up", "1/h", [3])]
    said = lbctl(["why", label], env={"LC_ALL": "C.UTF-8"}).stdout
    assert said.startswith(f"{label} on eth0:\n  It has the line: set-rate")


def test_why_says_that_an_address_has_no_plan(lbctl):
    lbctl("set-rate src 1mbit --name up")
    assert "no rate of their own here get the limit's 1mbit" in lbctl("why bob").stdout


def test_a_suspension_promises_no_drop_policy(lbctl):
    lbctl("set-rate dst 1mbit --egress --name down --under uplink --drop early")
    assert "drop policy" in lbctl("set-rate dst 9mbit --name down --label bob").stdout
    assert "drop policy" not in lbctl("set-rate dst 0/s --name down --label bob").stdout


def test_a_suspension_says_when_its_limit_lapses(lbctl):
    lbctl("set-rate src 1mbit --name up --expire 1h")
    assert "lapses at" in lbctl("set-rate src 0/s --name up --for 198.51.100.7").stdout


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_a_label_is_the_same_metric_in_every_locale(lbctl, locale):
    lbctl("set-rate dst 9mbit --name down --for 198.51.100.9 --label Zoë",
          env={"LC_ALL": "C.UTF-8"})
    assert 'label="Zoë"' in lbctl("metrics --customers", env={"LC_ALL": locale}).stdout


def test_the_commands_in_the_guides_table_run_in_order(tap):
    page = (ROOT / "docs/isp.md").read_text()
    tap.attach(*re.findall(r"^lbctl (set-.*)", page.partition("## Keep latency low")[0], re.M))
    commands = re.findall(r"^\| .* \| `lbctl (.*)` \|$", page, re.M)
    assert len(commands) > 4
    commands += re.findall(r"^lbctl (.*--label bob.*)", page.partition("## Suspend")[2], re.M)
    for command in commands:
        assert tap.lbctl(command).stderr == ""
    assert all("bob" not in line for line in customers(tap.lbctl))
