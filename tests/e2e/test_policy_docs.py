"""The examples in the manual's pages on policies really run."""
import re

import pytest

from harness.frames import udp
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
