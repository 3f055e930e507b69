"""What scripts rely on: changes that can be repeated, their JSON, and apply's other forms."""
import random
from pathlib import Path

import pytest

from harness import bpf
from harness.frames import udp
from harness.host import OWNER
from harness.lifecycle import pins

pytestmark = [pytest.mark.host_only, pytest.mark.reuses_tap]

LINES = ["allow --proto tcp --dport 22", "allow --from 203.0.113.0/24",
         "set-rate flow 5/s --ban 1h", "set-rate dst 10mbit --egress", "set-rate src 1/h",
         "set-rate dst 20mbit --egress --for 198.18.0.0/24 --each",
         "set-rate src 2/h --burst 20 --for 198.51.100.0/24,2001:db8:7::/48"]
POLICY = "\n".join(LINES) + "\n"
SSH = {"SSH_CONNECTION": "198.51.101.1 50000 192.0.2.2 2222"}


@pytest.fixture
def lbctl(tap):
    owner = tap.attach(options=f"--owner {OWNER}").lbctl.as_user(OWNER)
    owner("apply -", input=POLICY)
    return owner


def stored():
    """Every byte of the maps that hold the policy."""
    return [bpf.values(pins() / name) for name in ("lb_control", "lb_policy", "lb_pages")]


def test_a_change_that_changes_nothing_writes_nothing(lbctl):
    before = stored()
    for command in [*LINES, "unset-rate total --if-exists", "unallow --dport 9 --if-exists",
                    "unallow --from 10.0.0.0/8 --if-exists", "unset-rate no --for ::1 --if-exists",
                    "unset-rate src --for 10.0.0.1 --if-exists"]:
        assert lbctl(command).stdout == "eth0: unchanged\n", command
        assert lbctl.json(command)["changed"] is False
    reordered = "\r\n".join([*LINES[4::-1], "# customers", *LINES[:4:-1]])
    assert lbctl("apply -", input=reordered).stdout == (
        "eth0: unchanged: 3 limits, 3 --for prefixes, 2 allows\n")
    assert stored() == before


@pytest.mark.parametrize("old, new", [
    ("dport 22", "dport 23"), ("203.0.113.0/24", "203.0.113.0/25"), ("--ban 1h", "--ban 2h"),
    ("allow --from", "allow --ingress --from"), ("20mbit", "21mbit"), (" --each", ""),
    ("--burst 20", "--burst 21"), ("2001:db8:7::", "2001:db8:8::"),
    (",2001", "\nset-rate src 2/h --burst 20 --for 2001")])
def test_the_smallest_difference_is_a_change(lbctl, old, new):
    shown = lbctl.policy()
    assert lbctl.json("apply -", input=POLICY.replace(old, new))["changed"] is True
    assert lbctl.policy() != shown


def test_customers_who_swap_limits_are_a_change(lbctl):
    limits = "set-rate src 1/s --name a\nset-rate src 1/s --name b\n"
    customers = "set-rate src 2/s --name {} --for ::1\nset-rate src 2/s --name {} --for ::2\n"
    lbctl("apply -", input=limits + customers.format("a", "b"))
    assert lbctl.json("apply -", input=limits + customers.format("b", "a"))["changed"] is True


def test_if_exists_removes_what_there_is(lbctl):
    for command in ["unallow --from 10.0.0.0/8,203.0.113.0/24",
                    "unset-rate dst:egress --for 10.0.0.1,198.18.0.0/24"]:
        lbctl(command, status=2)
        printed = lbctl(f"{command} --if-exists").stdout
        assert command.split(",")[1] in printed and "10.0.0" not in printed
    assert lbctl.json("unset-rate FLOW --if-exists")["changed"] is True
    assert not any(word in lbctl.policy() for word in ("203.0.113", "198.18", "flow"))
    lbctl("unset-rate src --for nonsense --if-exists", status=2)


def test_commands_that_write_print_one_document(tap):
    outcome = {"schema": 1, "interface": "eth0", "changed": True}
    lbctl = tap.lbctl
    assert lbctl.json("attach eth0 --mode tc --flows 1000") == {
        **outcome, "was_attached": False, "mode": "tc", "flows": 1000, "shaped": False}
    assert lbctl.json("set-rate src 5/s --syn") == {**outcome, "limit": "src:tcp:syn"}
    assert lbctl.json("unset-rate src:tcp:syn") == {**outcome, "limit": "src:tcp:syn"}
    assert lbctl.json("allow --dport 9") == lbctl.json("unallow --dport 9") == outcome
    contents = {"limits": 3, "for_prefixes": 3, "allows": 2}
    assert lbctl.json("apply --check -", input=POLICY) == {"schema": 1, **contents}
    assert lbctl.json("apply -", input=POLICY) == {**outcome, **contents}
    guard = lbctl.json("set-rate total 1/s", env=SSH)["ssh_guard"]
    assert guard["limit"] == "total" and guard["allow"] in lbctl.policy().splitlines()


def test_a_diff_is_what_apply_then_does_to_show(lbctl):
    chance = random.Random(1)
    for _ in range(8):
        policy = "\n".join(line.replace("2/h", chance.choice(["2/h", "3/h"])) for line in LINES
                           if line in LINES[3:5] or chance.random() < 0.6)
        before, maps = lbctl.policy().splitlines(), stored()
        diff = lbctl.json("apply --diff -", input=policy, env=SSH)
        text = lbctl("apply --diff -", input=policy, env=SSH).stdout.splitlines()
        assert stored() == maps
        changed = lbctl.json("apply -", input=policy, env=SSH)["changed"]
        after = lbctl.policy().splitlines()
        assert diff["removed"] == [line for line in before if line not in after]
        assert diff["added"] == [line for line in after if line not in before]
        assert (diff["would_change"], diff["changed"]) == (changed, False)
        assert text[:-1] == [f"- {line}" for line in diff["removed"]] + [
            f"+ {line}" for line in diff["added"]]
    assert lbctl("apply --diff -", input="\n".join(after)).stdout.startswith("eth0: unchanged")
    assert "--shape" in lbctl("apply --diff -", input="set-rate dst 1/s --delay", status=2).stderr


def test_several_files_are_read_as_one(lbctl):
    shown = lbctl.policy()
    paths = [f"/run/{number:02}.conf" for number in range(20)]
    for path, line in zip(paths, LINES + [""] * 20):
        Path(path).write_text("\ufeff" + line)
    lbctl("apply /dev/null --force")
    lbctl(["apply", *paths])
    assert lbctl.policy() == shown
    Path(paths[0]).write_text("")
    Path(paths[9]).write_text("\nset-rate flow\n")
    assert f"start with {paths[9]}:2" in lbctl(["apply", *paths], status=2).stderr
    assert "/run/none" in lbctl(["apply", paths[0], "/run/none"], status=2).stderr
    assert lbctl.policy() == shown


def test_a_bad_file_shows_twenty_errors_and_counts_the_rest(net):
    def errors(count):
        return net.host().lbctl("apply --check -", input="set-rate flow x\n" * count,
                                status=2).stderr.splitlines()

    *first, rest, summary = errors(1000)
    assert [line.split(":")[2] for line in first] == [str(number) for number in range(1, 21)]
    assert rest == "lbctl: and 980 more bad lines" and "1000 bad lines" in summary
    assert len(errors(20)) == 21


@pytest.mark.parametrize("line", ["192.0.2.1", "2001:db8::/32", "192.0.2.0/24 ; SBL1",
                                  "192.0.2.1\t7", "192.0.2.1-192.0.2.9"])
def test_a_list_of_addresses_is_pointed_to_set_list(net, line):
    lbctl = net.host().lbctl
    result = lbctl("apply --check -", input="; a list\r\n" + f"{line}\r\n" * 30, status=2)
    assert "lbctl set-list NAME FILE" in result.stderr.splitlines()[-1]
    assert "set-list NAME" not in lbctl("apply --check -", input="dead\n", status=2).stderr


def test_stats_check_fails_on_a_warning_and_not_on_drops(tap):
    tap.attach("set-rate flow 0/s", mode="tc")
    assert tap.ingress.passed([udp()]) == 0
    assert tap.lbctl("stats --check").stdout == tap.lbctl("stats").stdout
    tap.lbctl("set-rate total 5/s --shared web")
    assert "no lease" in tap.lbctl("stats --check", status=1).stderr
    tap.lbctl("unset-rate total")
    tap.host.run("tc filter del dev eth0 ingress")
    tap.lbctl("stats")
    assert "ingress hook is gone" in tap.lbctl("stats --check", status=1).stderr
    assert tap.lbctl.json("stats --check", status=1)["interfaces"][0]["warnings"]
    tap.lbctl("stats --check --watch", status=2)
