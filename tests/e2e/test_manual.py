"""Help, the man pages and the completion agree with the command table."""
import re
import shlex
import subprocess

import pytest

from harness.sandbox import BINARY, ROOT

pytestmark = pytest.mark.host_only

COMMAND_PAGE = (ROOT / "packaging/man/lbctl.8.scd").read_text()
POLICY_PAGE = (ROOT / "packaging/man/lbctl.conf.5.scd").read_text()
COMPLETE = """source /usr/share/bash-completion/bash_completion; source "$1"
COMP_LINE=$2 COMP_POINT=${#2}; shift 2; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_lbctl lbctl; printf '%s\\n' "${COMPREPLY[@]}"
"""


def help_text(*command):
    return subprocess.check_output([BINARY, "help", *command], text=True)


def commands():
    return re.findall(r"^  ([a-z][a-z-]*) ", help_text().split("Example:")[0], re.M)


def options(*command):
    """Each option, and whether it takes a value."""
    return {name: bool(value) for name, value in
            re.findall(r"^  (--[a-z-]+) (\S*)", help_text(*command), re.M)}


def mentioned(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def section(page, title):
    return re.search(rf"^#+ {title}\b(?!-).*?(?=^#+ |\Z)", page, re.M | re.S)[0]


def examples(page):
    return re.findall(r"^```\n(.*?)^```", page, re.M | re.S)


def completions(host, line):
    """What Tab offers at the end of a line, which is split as readline splits it."""
    words = re.findall(r"[:=]|[^\s:=]+", line) + [""] * line.endswith(" ")
    return set(host.run(["bash", "-c", COMPLETE, "bash", ROOT / "packaging/completion.bash", line,
                         *words]).stdout.split())


def test_the_man_page_has_every_command_in_the_order_of_help():
    assert len(commands()) > 10
    assert re.findall(r"^## (\S+)", COMMAND_PAGE, re.M) == commands()


def test_help_groups_commands_by_task_and_options_by_subject():
    def groups(*command):
        return {title: re.findall(r"^  (\S+)", rows, re.M) for title, rows in
                re.findall(r"^([A-Z][a-z ]+):\n((?:  .*\n)*)", help_text(*command), re.M)}

    assert groups()["Block addresses"][:3] == ["ban", "unban", "bans"]
    assert groups("set-rate")["Customers"] == ["--for", "--each", "--label"]
    assert list(groups("set-rate"))[:2] == ["Example", "Common options"]
    assert "--burst" in groups("set-rate")["Common options"]
    for command in commands():
        assert all(groups(command).values()), command
        listed = [row for rows in groups(command).values() for row in rows if row.startswith("--")]
        assert len(listed) == len(set(listed)), command


def test_the_version_is_the_same_in_json(net):
    lbctl = net.host().lbctl
    assert lbctl.json("version") == {"schema": 1, "version": lbctl("version").stdout.split()[1]}


def test_the_man_pages_have_every_option_under_its_command_and_no_other():
    everywhere = mentioned(section(COMMAND_PAGE, "OPTIONS"))
    for command in commands():
        text = section(COMMAND_PAGE, command)
        if command in ("set-rate", "allow", "unallow", "simulate", "top", "flows", "monitor"):
            text += POLICY_PAGE
        assert set(options(command)) <= mentioned(text) | everywhere, command
    known = {option for command in commands() for option in options(command)} | set(options())
    assert mentioned(COMMAND_PAGE + POLICY_PAGE) == known


def test_the_examples_of_the_man_pages_run(tap):
    script = "".join(examples(COMMAND_PAGE))
    assert script.count("\n") > 5
    result = tap.host.run(["bash", "-ec", 'sudo() { "$@"; }\n' + script], cwd="/run")
    assert "warning" not in result.stderr
    tap.attach()
    for policy in [*examples(POLICY_PAGE), (ROOT / "packaging/example.conf").read_text()]:
        assert not tap.lbctl("apply -", input=policy).stderr
        assert tap.lbctl.stats()["limits"]


def test_every_rate_that_the_man_page_spells_is_accepted(net):
    rates = re.findall(r"^\t(\d.*)", section(POLICY_PAGE, "RATES").split("Special")[0], re.M)
    lines = [f"set-rate flow {rate} --name r{number}" for number, rate in
             enumerate(re.findall(r"\d[^\s,]+", " ".join(rates)))]
    assert len(lines) > 10
    net.host().lbctl("apply --check -", input="\n".join(lines))


def test_completion_knows_every_command_and_option(net):
    host = net.host()
    assert completions(host, "lbctl ") == set(commands())
    takes_value = {}
    for command in commands():
        assert completions(host, f"lbctl {command} --") == set(options(command))
        takes_value.update(options(command))
    flags = " ".join(re.findall(r'flags\+?="(.*?)"',
                                (ROOT / "packaging/completion.bash").read_text(), re.S))
    assert set(flags.split()) == {name for name in takes_value if not takes_value[name]} | {
        "--version"}


def test_completion_knows_interfaces_limits_and_choices(net):
    host = net.host()
    net.tap(host).attach("set-rate src 5/s --syn --dport 443", "set-rate flow 5/s")
    net.tap(host, "eth1").attach("set-rate total 5/s", "set-parent link 9/s",
                                 "set-parent site 5/s --under link")
    host.lbctl("set-rate src 9/s --syn --dport 443 --for 192.0.2.7 --label alice --dev eth0")
    host.lbctl("attach --zone zone1 --flows 1000")
    host.lbctl("set-list bad - --dev eth1", input="192.0.2.1\n")
    for line, offered in [
        ("lbctl attach e", "eth0 eth1"),
        ("lbctl stats --dev ", "lo eth0 eth1 zone1"),
        ("lbctl attach eth0 l", "lo"),
        ("lbctl detach --zone ", "zone1"),
        ("lbctl --verbose attach --flows 5 l", "lo"),
        ("lbctl attach eth0 --mode x", "xdp xdp-generic"),
        ("lbctl attach eth0 --mode=t", "tc"),
        ("lbctl unset-rate ", "flow total src:tcp:syn:dport=443"),
        ("lbctl unset-rate --dev eth1 ", "total"),
        ("lbctl unset-rate src:tc", "tcp:syn:dport=443"),
        ("lbctl unset-rate src:tcp:syn:dport=4", "443"),
        ("lbctl set-rate src 5/s --under ", "link site"),
        ("lbctl unset-parent s", "site"),
        ("lbctl unset-list --dev eth1 ", "bad"),
        ("lbctl usage al", "alice"),
        ("lbctl top --by t", "ttl tcp-flags"),
        ("lbctl set-rate f", "flow"),
        ("lbctl set-rate flow 5/s --burst ", ""),
        ("lbctl stats --netns h", host.name),
    ]:
        assert completions(host, line) == set(offered.split()), line


def test_completion_does_not_run_what_is_in_a_name(net):
    host = net.host()
    host.run(["ip", "link", "add", "e$(id)", "type", "veth"])
    assert [shlex.split(word) for word in completions(host, "lbctl attach e")] == [["e$(id)"]]
