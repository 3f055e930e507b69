"""The commands in the README and the manual really run. test_policy_docs has the other pages."""
import re
import subprocess

import pytest

from harness.frames import udp
from harness.host import wait_until
from harness.sandbox import ROOT
from harness.traffic import CROWD
from test_policy_docs import PAGES

pytestmark = pytest.mark.reuses_tap

# These install, build or configure Redis. test_packaging and test_sync do the same in safety.
CHANGES_THE_MACHINE = re.compile(r"\b(apt-get|make|systemctl|redis-cli) ")
RUNS_UNTIL_STOPPED = re.compile(r"lbctl (sync |events|.* --watch| *metrics --listen)")
REDIS = "192.0.2.10"
# Each block of these pages builds on those before it.
GUIDES = ("server", "isp")
TESTED_ELSEWHERE = (*PAGES, *GUIDES, "containers", "zones")


def blocks(language):
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for number, block in enumerate(re.findall(f"```{language}\n(.*?)```", page.read_text(),
                                                  re.S)):
            if page.stem not in TESTED_ELSEWHERE and not CHANGES_THE_MACHINE.search(block):
                yield pytest.param(
                    block, id=f"{page.stem}-{language}-{number}",
                    marks=pytest.mark.fq if "--shape" in block else pytest.mark.host_only)


def commands_of(block):
    return re.findall(r"^\$ (.*)", block, re.M) or block.replace("\\\n", "").splitlines()


def run(host, command):
    command = command.replace("lbctl protect", "lbctl protect --learn 1s")
    shell = ["bash", "-o", "pipefail", "-c", command.removeprefix("sudo ")]
    if not RUNS_UNTIL_STOPPED.match(command):
        result = host.run(shell, cwd="/run", env={"LC_ALL": "C.UTF-8"})
        assert "warning" not in result.stderr
        return result.stdout
    process = host.spawn(shell, stderr=subprocess.STDOUT)
    first_line = process.stdout.readline()
    process.terminate()
    assert process.wait() == 0, first_line + process.stdout.read()
    return first_line


@pytest.mark.parametrize("block", [*blocks("sh"), *blocks("console")])
def test_an_example(tap, block):
    tap.attach("set-rate flow 5/s --name earlier", options="--flows 1000")
    if "--sport 123" in block:
        tap.ingress.traffic(udp(CROWD[4], sport=123, size=482, ttl=52), rate=5000, flows=50_000)
    elif re.search("monitor|tcpdump", block):
        tap.ingress.traffic(udp(), rate=100_000, count=5_000_000,
                            flows=1 if "monitor" in block else 50_000)
    if REDIS in block:
        tap.host.ip(f"address add {REDIS}/32 dev lo")
        tap.host.spawn(f"redis-server --bind {REDIS} --protected-mode no --dir /run")
        wait_until(lambda: ":6379" in tap.host.run("ss -ltn").stdout)
    for command in commands_of(block):
        printed = run(tap.host, command)
    if block.startswith("$ lbctl simulate"):
        assert printed == block.partition("\n")[2]


@pytest.mark.host_only
@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_runs_in_order_and_its_changes_print_what_it_shows(tap, guide):
    page = (ROOT / f"docs/{guide}.md").read_text()
    for language, block in re.findall("```(sh|console)\n(.*?)```", page, re.S):
        for command in [] if CHANGES_THE_MACHINE.search(block) else commands_of(block):
            printed = run(tap.host, command)
            if language == "console" and "set-rate" in command:
                assert f"$ {command}\n{printed}" in block
    assert tap.lbctl.stats()["limits"]
