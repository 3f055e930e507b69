"""The maps' layout as facts, one a line: structures, their fields, constants and a few hashes.
tests/released/ has a record of each released one. `make record-layout` runs this module."""
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from .sandbox import ROOT

REMEDY = ("This layout is released, and users have it in their kernels. Undo the change, or raise "
          "LB_LAYOUT_VERSION and teach user/upgrade/ the step.")
RECORDS = ROOT / "tests/released"
FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", "-w", f"-I{ROOT}", f"-I{ROOT}/include", f"-I{ROOT}/user"]


def _output(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def _facts(text):
    return dict(line.split(": ", 1) for line in text.splitlines() if not line.startswith("#"))


def _printed_by(source):
    with tempfile.TemporaryDirectory() as folder:
        _output("cc", *FLAGS, "-O1", "-xc", "-", "-o", f"{folder}/print", input=source)
        return _facts(_output(f"{folder}/print"))


def _btf_of(source):
    """Its types by id, as the BPF compiler lays them out."""
    system_headers = "/usr/include/" + _output("cc", "-print-multiarch").strip()
    with tempfile.NamedTemporaryFile() as compiled:
        _output("clang", *FLAGS, "-target", "bpf", "-idirafter", system_headers, "-g", "-c", "-xc",
                "-", "-o", compiled.name, input=source)
        dump = _output(shutil.which("bpftool") or "/usr/sbin/bpftool", "--json", "btf", "dump",
                       "file", compiled.name)
    return {each["id"]: each for each in json.loads(dump)["types"]}


def _size(types, kind):
    if kind["kind"] == "PTR":
        return 8
    return kind["size"] if "size" in kind else (
        kind.get("nr_elems", 1) * _size(types, types[kind["type_id"]]))


def _element(types, kind):
    return kind["name"] if kind["name"] != "(anon)" or "type_id" not in kind else (
        _element(types, types[kind["type_id"]]))


def _fields(types, structure, name, start=0):
    """The fields of a nameless structure or union count as those of the one around it."""
    for member in structure["members"]:
        kind, bit = types[member["type_id"]], start + member["bits_offset"]
        field = name if member["name"] == "(anon)" else f"{name}.{member['name']}"
        if "members" in kind and kind["name"] == "(anon)":
            yield from _fields(types, kind, field, bit)
        elif member.get("bitfield_size"):
            yield field, f"at {bit // 8} bit {bit % 8}, {member['bitfield_size']} bits"
        else:
            yield field, f"at {bit // 8}, {_size(types, kind)} bytes, of {_element(types, kind)}"


def declared_in(headers):
    """The structures, enums and numeric macros of some headers."""
    text = "".join(header.read_text() for header in headers)
    includes = "".join(f'#include "{header}"\n' for header in headers)
    declared = re.findall(r"^(struct|union|enum) (?:__attribute__\S+ )?(\w+) \{", text, re.M)
    types = _btf_of(includes + "".join(f"{kind} {name} *a_{name};\n" for kind, name in declared))
    by_name, facts = {each["name"]: each for each in types.values()}, {}
    for _, name in sorted(declared, key=lambda each: each[1]):
        if "members" in by_name[name]:
            facts[name] = f"{by_name[name]['size']} bytes"
            facts.update(_fields(types, by_name[name], name))
    enums = " ".join(re.findall(r"^enum\b[^{;]*\{(.*?)^\}", re.sub(r"(?s)/\*.*?\*/", "", text),
                                re.M | re.S))
    constants = {*re.findall(r'^#define (\w+) +[^"\s]', text, re.M),
                 *re.findall(r"^\s*([A-Z]\w+)\b(?!\()", enums, re.M)}
    return facts | _printed_by(includes + "#include <stdio.h>\nint main(void) {" + "".join(
        f'printf("{name}: %llu\\n", (unsigned long long)({name}));' for name in sorted(constants))
        + "}")


def current():
    return (declared_in(sorted((ROOT / "include").glob("*.h")))
            | _printed_by((RECORDS / "hashes.c").read_text()))


def path_of(number):
    return Path(RECORDS, f"layout-{number}.txt")


def recorded(number):
    return _facts(path_of(number).read_text())


def differences(before, now):
    return "".join(f"\n  {name}: {before.get(name, 'absent')} -> {now.get(name, 'absent')}"
                   for name in before | now if before.get(name) != now.get(name))


def last_recorded():
    return max(int(path.stem.partition("-")[2]) for path in RECORDS.glob("layout-*.txt"))


def record():
    facts = current()
    number = facts["LB_LAYOUT_VERSION"]
    if path_of(number).exists():
        raise SystemExit(f"{path_of(number)} is there already, and a record is final.")
    path_of(number).write_text("# Written by `make record-layout` for a release, and so final.\n"
                               + "".join(f"{name}: {fact}\n" for name, fact in facts.items()))


if __name__ == "__main__":
    record()
