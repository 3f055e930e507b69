"""The examples in the manual's pages on policies really run."""
import re

import pytest

from harness.sandbox import ROOT

PAGES = {name: (ROOT / f"docs/{name}.md").read_text()
         for name in ("policy", "recipes", "migrating")}


def blocks(language):
    return [pytest.param(block, id=f"{name}-{number}",
                         marks=pytest.mark.fq if "--shape" in block else pytest.mark.host_only)
            for name, page in PAGES.items()
            for number, block in enumerate(re.findall(f"```{language}\n(.*?)```", page, re.S))]


def spans(row):
    return re.findall("`(.*?)`", row)


@pytest.mark.parametrize("commands", blocks("sh"))
def test_commands(tap, commands):
    tap.attach().host.run(["sh", "-ec", commands.replace("sudo ", "")], cwd="/run")


@pytest.mark.parametrize("policy", blocks("conf"))
def test_policy_files(tap, policy):
    assert tap.attach().lbctl("apply -", input=policy).stderr == ""


@pytest.mark.host_only
def test_translated_rules(tap):
    cells = re.findall(r"^\| `.* \| (`.*) \|$", PAGES["migrating"], re.M)
    assert len(cells) > 15
    for cell in cells:
        tap.lbctl("apply --check -", input="\n".join(spans(cell)))


@pytest.mark.host_only
def test_spellings_of_rates(tap):
    rates = spans(re.search(r"\| rate \| spellings.*?\n\n", PAGES["policy"], re.S)[0])
    assert len(rates) > 15
    tap.lbctl("apply --check -", input="".join(f"set-rate src {rate} --name n{number}\n"
                                               for number, rate in enumerate(rates)))
