"""The parts of the manual and of the completion that follow from the code's tables. Each lies
between the comments "make reference: PART" and "end of PART". `make reference` runs this module."""
import functools
import json
import re
import subprocess
import textwrap

from .sandbox import BINARY, BUILD, ROOT

FILES = [*sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("packaging/man/*.scd")),
         ROOT / "packaging/completion.bash"]
MARKED = re.compile(r"(make reference: ([a-z' ]*[a-z]).*?\n).*?(^[^\n]*end of \2)", re.S | re.M)


@functools.cache
def rows():
    return json.loads(subprocess.check_output([BUILD / "tests/print_rows"]))


def code(*words):
    return ", ".join(f"`{word}`" for word in words if word)


def table(titles, lines):
    def line(cells):
        return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells) + "\n"

    return f"\n{line(titles)}{'|---' * len(titles)}|\n{''.join(map(line, lines))}\n"


def counter_table(of_limit, title, names, meaning):
    """Leaves out the counters that have no name in this report."""
    lines = [[names(row), *[code(row.get("only_with"))] * of_limit, meaning(row)]
             for row in rows()["counters"] if row["of_limit"] == of_limit and names(row)]
    return table([title, *["only with"] * of_limit, "meaning"], lines)


def json_table(of_limit):
    forms = {"tally": "a tally of {}", "by class": "{}, for each class"}
    return counter_table(of_limit, "key", lambda row: code(row["key"]),
                         lambda row: forms.get(row["kind"], "{}").format(row["manual"]))


def metric_table(of_limit):
    return counter_table(
        of_limit, "metric",
        lambda row: code(*(f"lbctl_{row[key]}" for key in row if key.endswith("metric"))),
        lambda row: row["manual"] + ", by `class`" * (row["kind"] == "by class"))


# A metric exists where its place in the JSON of stats does.
ONLY_WITH = {"/delay": "`--delay`", "/fair/flood": "a flood", "/fair": "`--drop fair`",
             "/seconds_left": "`--expire`, `--until`", "/shaping": "`--shape`",
             "/members": "a zone", "/held_bytes": "a deleted interface"}


def state_table(level, of_pool=False):
    """The metrics that are not rows of the counters."""
    def only_with(row):
        return next((words for path, words in ONLY_WITH.items() if row["path"].startswith(path)),
                    f"a rate in {row['unit']}" if "unit" in row else "")

    def labels(row):
        return f" By `{row['label']}`: {code(*row['variants'])}." if "label" in row else ""

    counters = {row[key] for row in rows()["counters"] for key in row if key.endswith("metric")}
    return table(["metric", "only with", "meaning"],
                 [[code(f"lbctl_{row['name']}"), only_with(row), row["help"] + labels(row)]
                  for row in rows()["described_metrics"]
                  if row["level"] == level and row["name"] not in counters
                  and row["path"].startswith("/pool") == of_pool])


def command_tables():
    def help_text(*command):
        return subprocess.check_output([BINARY, "help", *command], text=True)

    def usage(command):
        words = re.search("Usage: lbctl (.*?)\n\n", help_text(command), re.S)[1].split()
        return code(" ".join(words).replace("|", r"\|"))

    groups = re.findall(r"^(\w.*):\n((?:  [a-z].*\n)+)", help_text().split("Example:")[0], re.M)
    return "".join(f"\n## {title}\n" + table(["command", "does"], [
        [usage(command), summary] for command, summary in re.findall(r"  (\S+) +(.*)", lines)
    ])[:-1] for title, lines in groups) + "\n"


def simulate_table():
    return counter_table(False, "key", lambda row: code(row.get("simulate")),
                         lambda row: row["manual"])


def option_table():
    return table(["option", "matches"],
                 [[code(f"--{row['name']} {row.get('value', '')}".strip()), row["manual"]]
                  for row in rows()["options"]])


def option_keys():
    options = rows()["options"]
    numbers = code(*(row["key"] for row in options if row["is_number"]))
    flags = code(*(row["key"] for row in options if "value" not in row))
    return table(["key of `match`", "value"],
                 [[numbers, "a number"], [flags, "true"], ["any other", "a string"]])


def man_entry(row):
    """In scdoc, *this* is bold and _this_ is underlined."""
    value = re.sub("[A-Z]+", r"_\g<0>_", row.get("value", ""))
    text = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", row["manual"])
    text = re.sub("`(.*?)`", r"*\1*", re.sub("[_*]", r"\\\g<0>", text))
    lines = textwrap.wrap(f"{text[0].upper()}{text[1:]}.", 75, break_on_hyphens=False)
    return f"*--{row['name']}* {value}".strip() + "".join(f"\n\t{line}" for line in lines) + "\n\n"


def completion_flags():
    flags = "".join(f"--{row['name']} " for row in rows()["options"] if "value" not in row)
    return f'\tflags+="{flags}"\n'


PARTS = {
    "match options": option_table,
    "match keys": option_keys,
    "match entries": lambda: "".join(map(man_entry, rows()["options"])),
    "match flags": completion_flags,
    "a limit's keys": lambda: json_table(of_limit=True),
    "an interface's keys": lambda: json_table(of_limit=False),
    "a limit's metrics": lambda: metric_table(of_limit=True),
    "an interface's metrics": lambda: metric_table(of_limit=False),
    "a limit's state": lambda: state_table("limit"),
    "a pool's state": lambda: state_table("limit", of_pool=True),
    "a parent's state": lambda: state_table("parent"),
    "an interface's state": lambda: state_table("interface"),
    "commands": command_tables,
    "simulated counters": simulate_table,
}


def renewed(text):
    return MARKED.sub(lambda found: found[1] + PARTS[found[2]]() + found[3], text)


if __name__ == "__main__":
    for path in FILES:
        if (text := renewed(path.read_text())) != path.read_text():
            path.write_text(text)
            print("wrote", path.relative_to(ROOT))
