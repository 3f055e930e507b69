"""The parts of the manual and of the completion that follow from include/rows/. Each lies between
the comments "make reference: PART" and "end of PART". `make reference` runs this module."""
import functools
import json
import re
import subprocess
import textwrap

from .sandbox import BUILD, ROOT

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
    "simulated counters": simulate_table,
}


def renewed(text):
    return MARKED.sub(lambda found: found[1] + PARTS[found[2]]() + found[3], text)


if __name__ == "__main__":
    for path in FILES:
        if (text := renewed(path.read_text())) != path.read_text():
            path.write_text(text)
            print("wrote", path.relative_to(ROOT))
