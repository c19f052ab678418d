"""What a flush makes of its events before Spark sees them."""

import json
from random import Random

import msgspec
import pytest

from catalog_store.capture.model import tables
from catalog_store.capture.model.events import Event, Mode
from catalog_store.capture.model.ordering import rank
from catalog_store.capture.model.records import Part
from catalog_store.capture.rows.column_builder import ColumnLayout, TooManyCellsError
from catalog_store.capture.rows.flush_events import FlushEvents
from catalog_store.capture.rows.mirror import Action, Mirror
from catalog_store.model.type_parser import parse_type
from catalog_store.model.types import Column
from tests.capture.histories import as_tuples, history, model, split

OWN = tables.OWN_COLUMNS[Mode.MIRROR]


def inferred(name, spelled):
    return Column(name, parse_type(spelled, field=name), doc=tables.INFERRED)


def lay_out(rows, columns=(), declared=None, **layout):
    """`rows` are JSON texts."""
    events = [Event(n, "INSERT", "t", n, after=msgspec.Raw(row.encode())) for n, row in enumerate(rows)]
    flush_events = FlushEvents([Part(1, "a", 0, 0, declared or {}, events)])
    return Mirror(flush_events, ColumnLayout(columns, OWN, **layout)).builder, flush_events.refused


def values(*texts):
    return [f'{{"v": {text}}}' for text in texts]


def test_an_unreadable_row_far_into_a_flush_is_the_only_one_refused():
    rows = values(*range(2_500))
    rows[2_100] = "[]"
    builder, refused = lay_out(rows)
    assert list(refused) == [2_100]
    assert builder.arrays["v"].to_pylist() == [None if n == 2_100 else n for n in range(2_500)]


class Remembered:
    """A table of lists by source and row id, and what its flushes remember."""

    def __init__(self):
        self.memories = []
        self.table = {}

    def highest_forgotten(self, source, epoch):
        return None

    def stored_sizes(self, rows, places):
        names = zip(rows["c4"].to_pylist(), rows["c5"].to_pylist(), strict=True)
        return {at: () for at, name in enumerate(names) if name in self.table}

    def sequences_of(self, names):
        return {name: self.table[name][6] for name in names if name in self.table}

    def keys_beyond(self, source, ranked):
        return [m.keys for m in self.memories if m.source == source and rank(m.epoch, m.highest) > ranked]


def name_of(part):
    return part.source, part.events[0].row_id


@pytest.mark.parametrize("seed", range(200))
def test_events_in_any_order_and_any_flushes_fold_to_the_model(seed):
    random, past, waiting = Random(seed), Remembered(), []
    table = past.table
    histories = {source: history(random, 80, range(4)) for source in "ab"}
    parts = [
        Part(0, source, 0, 0, {}, [msgspec.json.decode(json.dumps(event), type=Event)])
        for source, events in histories.items()
        for event in events
    ]
    # From nearly in order to wholly shuffled.
    spread = random.choice((2, 10, 1000))
    parts = [
        part for _, part in sorted(enumerate(parts), key=lambda item: random.gauss(item[0] % 80, spread))
    ]
    given = {"id": "int64", "region": "string", "score": "int64", "notes": "string"}
    columns = (*(inferred(*item) for item in given.items()), *OWN)
    for some in split(parts, random.choice((1, 3, 20))):
        whole = {name_of(part) for part in some if not part.events[0].unchanged}
        some = [*(part for part in waiting if name_of(part) in whole), *some]
        flush_events = FlushEvents(some)
        changes = Mirror(flush_events, ColumnLayout(columns, OWN)).changes(columns, past, {})
        assert len(flush_events.awaited_rows()) == len(flush_events.refused)
        waiting = [part for part in waiting if name_of(part) not in whole] + [
            some[at] for at in flush_events.refused
        ]
        past.memories += changes.memories
        for *cells, action, kept, _ in (row.values() for row in changes.rows.to_pylist()):
            name = cells[4], cells[5]
            old = table.get(name, [None] * len(cells))
            if action == Action.DELETE:
                table.pop(name, None)
            elif action == Action.UPSERT or name in table:
                table[name] = [
                    old[place] if place in (kept or ()) else cell for place, cell in enumerate(cells)
                ]
    names = [column.name for column in columns]
    assert as_tuples(dict(zip(names, row, strict=True)) for row in table.values()) == model(histories)
    assert waiting == []


@pytest.mark.parametrize(
    ("texts", "expected", "cells"),
    [
        (["10", "null"], "int64", ["10", "None"]),
        (["10", "10.5", "0.30000000000000004"], "float64", ["10.0", "10.5", "0.30000000000000004"]),
        (["18446744073709551617"], "decimal(38,0)", ["18446744073709551617"]),
        (["9007199254740993", "0.5"], "decimal(38,1)", ["9007199254740993.0", "0.5"]),
        (["0.12345678901234567890123"], "decimal(38,23)", ["0.12345678901234567890123"]),
        (["1e400", "1"], "string", ["1e400", "1"]),
        (["1" * 40], "string", ["1" * 40]),
        (["true", "1"], "string", ["true", "1"]),
        (['"007"', "7"], "string", ["007", "7"]),
        (['"2026-01-01"'], "string", ["2026-01-01"]),
        (['{"a": [1.10, 1e2]}', '"text"'], "string", ['{"a":[1.10,1e2]}', "text"]),
        (["false"], "boolean", ["False"]),
    ],
)
def test_a_new_column_gets_the_first_type_that_loses_nothing(texts, expected, cells):
    builder, refused = lay_out(values(*texts))
    assert [str(column.type) for column in builder.schema_delta.added] == [expected]
    assert (list(map(str, builder.arrays["v"].to_pylist())), refused) == (cells, {})


@pytest.mark.parametrize(
    ("old", "text", "declared", "expected"),
    [
        ("int64", "10.0", None, None),
        ("int64", '"10"', None, ["string"]),
        (
            "int32",
            "4294967296",
            None,
            ["int64", "decimal(38,0)", "decimal(38,9)", "decimal(38,18)", "string"],
        ),
        ("float64", "9007199254740993", None, ["decimal(38,0)", "decimal(38,9)", "decimal(38,18)", "string"]),
        ("decimal(38,9)", "0.0000000001", None, ["decimal(38,10)", "decimal(38,18)", "string"]),
        ("boolean", "1", "int32", ["string"]),
        ("int32", "1", "int64", ["int64"]),
        ("decimal(9,2)", '"1.25"', "decimal(9,2)", None),
        ("float64", '"NaN"', "float64", None),
        ("date", '"2026-01-01T10:00:00"', "timestamp", ["timestamp", "string"]),
        ("date", '"2026-01-01"', "string", ["string"]),
        ("binary", "1", None, []),
    ],
)
def test_a_column_that_cannot_hold_a_value_lists_the_types_that_could(old, text, declared, expected):
    builder, _ = lay_out(values(text), [inferred("v", old)], declared and {"v": declared})
    wider = builder.schema_delta.outgrown.get("v")
    assert (wider and list(map(str, wider))) == expected


@pytest.mark.parametrize(
    ("texts", "expected"),
    [(['"9.9906"', '"11"'], "decimal(38,4)"), ([f'"{10**40}"'], "string"), (["null"], "string")],
)
def test_a_number_of_any_scale_is_a_decimal_where_one_holds_it(texts, expected):
    builder, _ = lay_out(values(*texts), declared={"v": "numeric"})
    [column] = builder.schema_delta.added
    assert (str(column.type), column.doc == tables.UNTYPED) == (expected, texts == ["null"])


def test_a_row_with_a_name_that_no_column_can_have_is_refused_and_adds_nothing():
    rows = [
        '{"_sequence": 1, "x": 1}',
        '{"": 1}',
        '{"_file": 1}',
        '{"a\\u0000": 1}',
        '{"v": 1, "V": 2}',
        '{"V": 3}',
    ]
    builder, refused = lay_out([*rows, f'{{"v": {"[" * 101}{"]" * 101}}}', "[]"])
    assert {index: column for index, (_, column) in refused.items()} == {
        0: "_sequence",
        1: "",
        2: "_file",
        3: "a\0",
        4: "V",
        6: "v",
        7: None,
    }
    assert {name: array[5].as_py() for name, array in builder.arrays.items()} == {"v": "3"}


def test_columns_stop_being_added_at_a_thousand():
    builder, refused = lay_out([f'{{"c{n}": 1}}' for n in range(999)])
    assert (len(builder.schema_delta.added) + len(OWN), sorted(refused)) == (1000, [997, 998])


def test_sparse_rows_are_refused_before_they_take_a_cell_in_every_column():
    rows = [f'{{"c{n}": 1}}' for n in range(10)]
    assert len(lay_out(rows, max_cells=100)[0].arrays) == 10
    with pytest.raises(TooManyCellsError):
        lay_out(rows, max_cells=99)
