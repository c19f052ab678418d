from datetime import UTC, datetime
from decimal import Decimal

import pytest

from catalog_store.model import exact_json, limits, types
from catalog_store.model.errors import InvalidInputError, TooLargeError
from catalog_store.model.type_parser import parse_type
from catalog_store.model.types import Column, StructType
from catalog_store.rows import spool
from catalog_store.rows.values import convert_value

ACCEPTED = [
    ('"9223372036854775807"', "int64", 2**63 - 1),
    ("3.0", "int32", 3),
    ("12345678901234567890.12", "decimal(22,2)", Decimal("12345678901234567890.12")),
    ('"-Infinity"', "float32", float("-inf")),
    ('"AP8="', "binary", b"\0\xff"),
    ('"123E4567E89B12D3A456426614174000"', "uuid", "123e4567-e89b-12d3-a456-426614174000"),
    ('"2012-01-31T09:30:00.5+01:00"', "timestamptz", datetime(2012, 1, 31, 8, 30, 0, 500_000, UTC)),
    (
        '{"a": [1.10, 123456789012345678901234567890]}',
        "variant",
        '{"a":[1.10,123456789012345678901234567890]}',
    ),
    ("-" + "9" * 38, "variant", "-" + "9" * 38),
    ("0." + "1" * 38, "variant", "0." + "1" * 38),
    ("0." + "1" * 30 + "0" * 20, "variant", "0." + "1" * 30),
    ("1.2345678901234567890123e5", "variant", "123456.78901234567890123"),
    (f"[1.5E+300,{10**40}]", "variant", f"[1.5E+300,{10**40}]"),
    ('"text"', "variant", '"text"'),
    ("null", "variant", None),
    ("[" * 100 + "]" * 100, "variant", "[" * 100 + "]" * 100),
    ('{"1": [2]}', "map<int32,variant>", [(1, "[2]")]),
    ('{"A": 1}', "struct<a:int32,b:string>", {"a": 1, "b": None}),
]
REFUSED = [
    ("1.5", "int64", "1.5 is not a whole number"),
    ("true", "int64", "true is not a number"),
    (str(2**63), "int64", "9223372036854775808 is out of range"),
    ("0.125", "decimal(5,2)", "0.125 has more decimal places"),
    ("1.5", "string", "1.5 is not text"),
    ("1700000000", "timestamptz", "1700000000 is not a date or time"),
    ('"0001-01-01T00:00:00+01:00"', "timestamptz", "outside the years 1 to 9999"),
    ('"a"', "binary", "'a' is not base64"),
    ("[" * 101 + "]" * 101, "variant", "deeper than 100"),
    ('{"a": [' + "9" * 39 + "]}", "variant", "would be rounded in a variant"),
    ("0.0" + "1" * 38, "variant", "would be rounded in a variant"),
    ("1.2345678901234567890123e60", "variant", "would be rounded in a variant"),
    (str(2**130), "variant", "would be rounded in a variant"),
    ("1e-400", "variant", "would be rounded in a variant"),
    ('{"1": 1, "01": 2}', "map<int32,int32>", "'01' is a key twice"),
    ('{"z": 1}', "struct<a:int32>", "'z' is not a field"),
    ('[{"a": 1}, {"a": "x"}]', "list<struct<a:int32>>", "'c.1.a': 'x' is not a number"),
]


@pytest.mark.parametrize(("text", "spelled", "value"), ACCEPTED)
def test_uploads_and_single_values_convert_alike(ndjson, text, spelled, value):
    assert ndjson.load(f'{{"c": {text}}}', {"c": spelled}) == [(value,)]
    assert convert_value(Column("c", parse_type(spelled)), exact_json.loads(text)) == value


@pytest.mark.parametrize(("text", "spelled", "words"), REFUSED)
def test_uploads_and_single_values_are_refused_alike(ndjson, text, spelled, words):
    error = ndjson.refusal(f'{{}}\n\n{{"c": {text}}}', {"c": spelled})
    assert (error.field, error.details) == ("c", {"row": 3})
    assert words in error.message
    with pytest.raises(InvalidInputError, match=words):
        convert_value(Column("c", parse_type(spelled)), exact_json.loads(text))


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ('{"c": "\\ud800"}', "surrogate"),
        ('{"c": {"\\ud800": 1}}', "surrogate"),
        ('{"\\ud800": 1}', "merge_schema=true"),
        ('{"c": 1, "c": 2}', "twice"),
        ('{"c": 1, "C": 2}', "twice"),
        ('{"c": NaN}', "not a number that a variant can hold"),
        ('{"c": ' + "[" * 5000, "deeper"),
        ('{"c": ' + "9" * 5000 + "}", "thousands of digits"),
        ('{"c": }', "not valid JSON"),
        ("[1]", "as an object"),
    ],
    ids=range(10),
)
def test_a_malformed_row_is_refused_by_number(ndjson, json_array, row, words):
    for uploads, body in ((ndjson, f"{{}}\n{row}\n"), (json_array, f"[{{}},\n\n{row}]")):
        error = uploads.refusal(body, {"c": "variant"})
        assert error.details["row"] == 2
        assert words.encode() in exact_json.dumps(error.to_record())


def test_exact_json_gives_back_the_numbers_that_it_read():
    text = b'{"a":[9223372036854775807,-9223372036854775809,0.10],"b":{"c":100000000000000000000000000000}}'
    assert exact_json.dumps(exact_json.loads(text)) == text


@pytest.mark.parametrize(
    "text",
    ["NaN", "[1e999]", "9" * 400, "1e-" + "9" * 20, '["\\ud800"]', '"\ud800"', "[" * 5000],
    ids=range(7),
)
def test_exact_json_refuses_what_could_not_be_stored(text):
    with pytest.raises(InvalidInputError, match="The JSON is not valid"):
        exact_json.loads(text)


@pytest.mark.parametrize("body", ['{"c": 1}', '[{"c": 1}', '[{"c": 1},]', '[{"c": 1}] []', '[{"c": 1} {}]'])
def test_only_one_whole_array_is_accepted(json_array, body):
    assert "row" in json_array.refusal(body, {"c": "int32"}).details


@pytest.mark.parametrize("block_bytes", [3, 5, 11])
def test_an_array_may_be_cut_anywhere(json_array, monkeypatch, block_bytes):
    monkeypatch.setattr(spool, "BLOCK_BYTES", block_bytes)
    body = '\ufeff [ {"s": "],\\"é\\ud83d\\ude00 and a long tail"} ,\n{"f": -Infinity}, {"f": 12.5e1} ] '
    assert json_array.load(body) == [('],"é😀 and a long tail', None), (None, float("-inf")), (None, 125.0)]


def test_an_array_yields_batches_before_its_end_is_read(json_array):
    with json_array.open("[" + f'{{"s": "{"x" * 1000}"}},' * 3000 + "broken") as upload:
        batches = upload.batches([Column("s", types.STRING)])
        assert len(next(batches)) == 1040
        with pytest.raises(InvalidInputError, match="Row 3001"):
            list(batches)


def test_a_row_over_the_limit_is_too_large(ndjson, json_array):
    row = '{"s": "' + "x" * limits.MAX_ROW_BYTES + '"}'
    assert ndjson.refusal(f"{{}}\n{row}", {"s": "string"}, TooLargeError).details == {"row": 2}
    assert json_array.refusal(f"[{{}},{row}]", {"s": "string"}, TooLargeError).details == {"row": 2}


def test_an_omitted_key_gets_the_default_and_null_stays_null(ndjson):
    columns = [Column("n", types.INT32, default=7)]
    assert ndjson.load('{"n": 1}\n{}\n{"N": null}', columns) == [(1,), (7,), (None,)]


def test_a_required_field_may_be_missing_only_with_its_struct(ndjson):
    columns = [Column("s", StructType((Column("a", types.INT32, nullable=False),)))]
    assert ndjson.load('{"s": null}', columns) == [(None,)]
    assert ndjson.refusal('{"s": {}}', columns).message.startswith(
        "Line 1, column 's.a': null is not allowed"
    )


@pytest.mark.parametrize(
    ("values", "spelled"),
    [
        (["null", "10"], "int64"),
        (["10", "10.5"], "float64"),
        (["1", str(2**64)], "decimal(38,0)"),
        (["0.12345678901234567890123"], "decimal(38,23)"),
        ([str(10**40)], "variant"),
        (['"007"', '"7"'], "string"),
        (['"2012-01-31T10:00:00Z"'], "timestamptz"),
        (['"2012-01-31"', '"2012-01-32"'], "string"),
        (["1", '"1"'], "variant"),
        (["1", "true"], "variant"),
        (["[1]"], "variant"),
        (["null"], "string"),
    ],
)
def test_inference_loses_no_value(ndjson, values, spelled):
    body = "".join(f'{{"id": 1, "c": {value}}}\n' for value in values)
    assert ndjson.infer(body, {"id": "int32"}) == {"c": spelled}
    assert len(ndjson.load(body)) == len(values)
