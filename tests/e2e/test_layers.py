"""The source keeps to the order of folders that docs/architecture.md gives."""
import graphlib
import re

import pytest

from harness.sandbox import ROOT

pytestmark = pytest.mark.host_only

ORDER = re.findall(r"^\| `([a-z/]+/|user/main\.c)` \|",
                   (ROOT / "docs/architecture.md").read_text(), re.M)
KERNEL_FOLDERS = ("user/netlink/", "user/state/", "user/store/", "user/upgrade/", "user/attach/",
                  "user/fleet/")
BARRED = {"user/util/": ("include/", "bpf/"), "user/pages/": ("bpf/",), "user/policy/": ("bpf/",),
          "user/advice/": ("bpf/",), "user/sim/": KERNEL_FOLDERS, "user/report/": KERNEL_FOLDERS}
# The writer of the prefix table must hash exactly as its reader does.
EXCEPTIONS = {("user/policy/prefixes/", "bpf/feature/prefix_hash.h")}


def resolve(name):
    """None for the header that the build generates."""
    places = [f"include/{name}", f"user/{name}", name]
    found = next((place for place in places if (ROOT / place).exists()), None)
    assert found or name.endswith(".skel.h"), f"{name} is not named from the top of its tree"
    return found


def includes():
    """Each source file with each of the project's headers that it includes."""
    pairs = [(str(path.relative_to(ROOT)), resolve(name))
             for top in ("include", "bpf", "user") for path in (ROOT / top).rglob("*.[ch]")
             for name in re.findall(r'^#include "(.+)"', path.read_text(), re.M)]
    assert len(pairs) > 100
    return [(source, header) for source, header in pairs if header]


def folder_of(path):
    folders = [folder for folder in ORDER if path.startswith(folder)]
    assert folders, f"the folder of {path} has no row in docs/architecture.md"
    return max(folders, key=len)


def is_barred(source, header):
    if (folder_of(source), header) in EXCEPTIONS or folder_of(header) == "include/rows/":
        return False
    return any(source.startswith(top) and header.startswith(barred)
               for top, barred in BARRED.items())


def test_a_folder_includes_only_from_those_before_it():
    assert [(source, header) for source, header in includes()
            if ORDER.index(folder_of(header)) > ORDER.index(folder_of(source))
            or is_barred(source, header)] == []


def test_no_includes_form_a_circle():
    """A header and its .c file count as one."""
    graph = graphlib.TopologicalSorter()
    for source, header in includes():
        if source[:-2] != header[:-2]:
            graph.add(source[:-2], header[:-2])
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        pytest.fail("a circle: " + " <- ".join(error.args[1]))


def test_no_message_is_searched_and_stderr_is_never_assigned():
    forbidden = re.compile(r"\b(str(str|chr|n?cmp)|sscanf)\(error_(message|cause)|\bstderr *=[^=]")
    assert [path for path in (ROOT / "user").rglob("*.c")
            if forbidden.search(path.read_text())] == []
