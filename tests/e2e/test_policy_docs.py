"""The examples in the manual's pages on policies really run."""
import re

import pytest

from harness.frames import ether, udp
from harness.sandbox import ROOT

pytestmark = pytest.mark.reuses_tap

PAGES = {name: (ROOT / f"docs/{name}.md").read_text()
         for name in ("policy", "recipes", "migrating")}
ALL_PAGES = {page.stem: page.read_text() for page in sorted(ROOT.glob("docs/*.md"))}


def blocks(language, pages=PAGES):
    return [pytest.param(block, id=f"{name}-{number}",
                         marks=pytest.mark.fq if "--shape" in block else pytest.mark.host_only)
            for name, page in pages.items()
            for number, block in enumerate(re.findall(f"```{language}\n(.*?)```", page, re.S))]


def spans(row):
    return re.findall("`(.*?)`", row)


@pytest.mark.parametrize("commands", blocks("sh"))
def test_commands(tap, commands):
    tap.attach("set-rate total 1/s --proto gre --name earlier")
    result = tap.host.run(["sh", "-ec", commands.replace("sudo ", "")], cwd="/run")
    assert "warning" not in result.stderr


@pytest.mark.parametrize("policy", blocks("conf", ALL_PAGES))
def test_policy_files(tap, policy):
    """One with --delay is only checked, since the running kernel may have no fq."""
    command = "apply --check -" if "--delay" in policy else "apply -"
    assert tap.attach().lbctl(command, input=policy).stderr == ""


@pytest.mark.host_only
def test_the_suspended_account_can_neither_download_nor_upload(tap):
    recipe = re.search(r"## An ISP.*?```conf\n(.*?)```", PAGES["recipes"], re.S)[1]
    tap.attach().lbctl("apply -", input=recipe.replace("--delay", ""))
    for address, passes in [("203.0.113.66", 0), ("203.0.113.67", 1)]:
        assert tap.ingress.passed([udp(src=address)]) == passes
        assert tap.egress.passed([udp(dst=address)]) == passes


def recipe(title, language="conf"):
    """Without --delay, since the running kernel may have no fq."""
    found = re.search(f"## {title}.*?```{language}\n(.*?)```", PAGES["recipes"], re.S)
    return found[1].replace("--delay", "")


@pytest.mark.host_only
def test_the_home_router_leaves_alone_what_reaches_a_server_by_the_public_address(tap):
    tap.attach().lbctl("apply -", input=recipe("A home router"))
    for far_end, counted in ("203.0.113.5", 0), ("192.168.1.9", 0), ("198.51.100.1", 1):
        tap.ingress.send([udp("192.168.1.7", far_end)])
        tap.egress.send([udp(far_end, "192.168.1.7")])
        assert tap.lbctl.counts("up") == tap.lbctl.counts("down") == (counted, 0)


@pytest.mark.host_only
def test_the_night_schedule_cuts_off_only_the_children_and_only_from_the_internet(tap):
    def passed(mac, far_end):
        return (tap.ingress.passed([ether(udp("192.168.1.7", far_end), src=mac)])
                + tap.egress.passed([ether(udp(far_end, "192.168.1.7"), dst=mac)]))

    tap.attach().lbctl("apply -", input=recipe("A home router") + recipe("A night", "text"))
    for job in recipe("A night", "crontab").splitlines():
        tap.host.run(job.split(maxsplit=5)[5])
    child, parent = "02:00:5e:10:00:02", "02:00:5e:10:00:03"
    assert [passed(child, "198.51.100.1"), passed(child, "192.168.1.1"),
            passed(parent, "198.51.100.1")] == [0, 2, 2]
    tap.lbctl("unset-rate down --label kids --boost")
    assert passed(child, "198.51.100.1") == 1


@pytest.mark.host_only
def test_links_lead_to_pages_and_headings():
    def anchors(page):
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
                for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)}

    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            assert not anchor or anchor in anchors(target), (page, path, anchor)


@pytest.mark.host_only
def test_translated_rules(tap):
    cells = re.findall(r"^\| `.* \| (`.*) \|$", PAGES["migrating"], re.M)
    assert len(cells) > 15
    for cell in cells:
        warnings = tap.lbctl("apply --check -", input="\n".join(spans(cell))).stderr
        assert not warnings or "holds no limits" in warnings


@pytest.mark.host_only
def test_spellings_of_rates(tap):
    rates = spans(re.search(r"\| rate \| spellings.*?\n\n", PAGES["policy"], re.S)[0])
    assert len(rates) > 15
    tap.lbctl("apply --check -", input="".join(f"set-rate src {rate} --name n{number}\n"
                                               for number, rate in enumerate(rates)))
