"""The list of types is kept by hand, so it is held against the actions that the source names."""

import re
from pathlib import Path

from catalog_store.events.model import VERBS

SOURCES = [Path(__file__).parents[2] / name for name in ("catalog_store", "engine")]
# Reads and browsers' tokens are only counted, and the last is a field of Debezium's.
NO_EVENTS = {"table.read", "view.read", "token.create", "source.table"}


def test_each_action_in_the_source_can_be_selected_and_no_other():
    source = "".join(file.read_text() for folder in SOURCES for file in folder.rglob("*.py"))
    named = set(re.findall(rf'(?<!field=)"((?:{"|".join(VERBS)})\.[a-z_]+)"', source))
    of_both = re.findall(r'f"\{(?:tabular\.)?kind\}\.([a-z_]+)"', source)
    named |= {f"{kind}.{verb}" for kind in ("table", "view") for verb in of_both}
    assert named - NO_EVENTS == {f"{one}.{verb}" for one, verbs in VERBS.items() for verb in verbs.split()}
