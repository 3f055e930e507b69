"""include/ and user/upgrade/ agree with the layouts that tests/released/ records."""
import re

import pytest

from harness import layout
from harness.sandbox import ROOT

pytestmark = pytest.mark.host_only

# What the readers in user/upgrade/ take from a former layout with today's declarations.
READ_SINCE = {
    1: "lb_config lb_lease lb_spills",
    2: "lb_prefix_page lb_prefix_index lb_lists lb_tree_page lb_tree lb_catalog_parent",
}
CONSTANTS_SINCE = {
    1: r"LB_(WAYS|MOST_NEAR_SETS|SETS_PER_PAGE|TOTAL_SETS|WORD_|SCALE_|DEPTH_|HISTORY_|IPV[46]"
       r"|MAGIC|MODE_|NOBODY|HASH_KEYS|SHARE_CELLS|CELLS)|hash of key",
    2: r"LB_(PART_|PREFIX_|SECTION_|TREE_|MEMBER|KEY_OF_MEMBER|AGE|SOURCE_SETS|SLOT"
       r"|SPILL)|hash of prefix",
}
# What has another name since layout 1, and the same place and meaning.
RENAMED = {"lb_label": "lb_tag", "lb_bucket.label": "lb_bucket.tag",
           "LB_WORD_TRIAL": "LB_WORD_DRY_RUN"}


def in_today_s_words(text):
    for old, new in RENAMED.items():
        text = text.replace(old, new)
    return text


def left_in_place(number):
    """The values of the maps that an upgrade from that layout goes on using."""
    rows = (ROOT / "include/lb_maps.h").read_text().replace("\\\n", "")
    return {value for value, since in re.findall(r"MAP\([^()]*struct (\w+)[^()]*, +(\d+)\)", rows)
            if int(since) <= number}


def with_all_inside(structures, facts):
    inside = {fact.rpartition(" of ")[2] for name, fact in facts.items()
              if name.partition(".")[0] in structures} & facts.keys()
    return structures if inside <= structures else with_all_inside(structures | inside, facts)


@pytest.fixture(scope="module")
def current():
    return layout.current()


def test_a_layout_that_has_a_record_is_the_recorded_one(current):
    """The layout that is being worked on has none until it is released."""
    number = int(current["LB_LAYOUT_VERSION"])
    assert layout.last_recorded() in (number - 1, number)
    if layout.last_recorded() == number:
        changes = layout.differences(layout.recorded(number), current)
        assert not changes, layout.REMEDY + changes


@pytest.mark.parametrize("number", READ_SINCE)
def test_what_an_upgrade_takes_over_is_unchanged(current, number):
    """A new constant does no harm, and a new field does, except at the end of lb_about."""
    released = {in_today_s_words(name): in_today_s_words(fact)
                for name, fact in layout.recorded(number).items()}
    earlier = range(1, number + 1)
    assert "lb_set" in left_in_place(number)
    structures = with_all_inside(
        left_in_place(number).union(*(READ_SINCE[each].split() for each in earlier)), released)
    constants = re.compile("|".join([r"lb_about\.", r"lb_control\.(generation|idle_serial)",
                                     *(CONSTANTS_SINCE[each] for each in earlier)]))
    before, now = ({name: fact for name, fact in facts.items()
                    if name.partition(".")[0] in structures
                    or name in released and constants.match(name)}
                   for facts in (released, current))
    assert len(before) > 80
    changes = layout.differences(before, now)
    assert not changes, (f"The upgrade from layout {number} takes these as they are in the kernel. "
                         "Undo the change, or have user/upgrade/ convert them." + changes)
