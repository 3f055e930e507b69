"""What follows from the rows of include/rows/ is current, and stored counters keep their places."""
import pytest

from harness import layout, reference
from harness.sandbox import ROOT

pytestmark = pytest.mark.host_only


def test_the_manual_and_the_completion_are_those_that_the_rows_give():
    texts = {path: path.read_text() for path in reference.FILES}
    parts = [found[2] for text in texts.values() for found in reference.MARKED.finditer(text)]
    assert sorted(parts) == sorted(reference.PARTS)
    for path, text in texts.items():
        assert text == reference.renewed(text), f"{path.relative_to(ROOT)}: run `make reference`"


def test_counters_are_only_appended():
    now = layout.declared_in([ROOT / "include/lb_counters.h"])
    assert (now["lb_limit_counters"], now["lb_interface_counters"]) == ("208 bytes", "256 bytes")
    released = {name: fact for name, fact in layout.recorded(layout.last_recorded()).items()
                if name.startswith(("lb_limit_counters.", "lb_interface_counters."))
                and not name.endswith(".spare")}
    assert len(released) >= 17
    assert {name: now.get(name) for name in released} == released
