"""JSON Lines, arrays and multi-line objects, compared with the `json` module."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from format_samples import write_file
from relation_fusion.io import json_stream, text
from relation_fusion.io.json_stream import read_objects, read_objects_or_errors
from relation_fusion.schema.errors import InputError

ITEMS = [{"a": 1, "b": [{"c": None}]}, {"a": 2.5}]
FIRST, SECOND = map(json.dumps, ITEMS)
STRING_FRAGMENTS = ["\ud83d", "\ude00", "😀", "é", "\\", "ud83d", '"', '": NaN', ",", "a", "\ufeff", "\n"]
strings = st.lists(st.sampled_from(STRING_FRAGMENTS), max_size=6).map("".join)


def read_values(path):
    return [item.data for item in read_objects(path)]


@pytest.mark.parametrize(
    "content",
    [
        f"{FIRST}\n\ufeff{SECOND}\n",
        f"{FIRST}{SECOND}",
        f"[{FIRST}]\n\ufeff[{SECOND}]\n",
        f"[{FIRST}] [] {SECOND}",
        "\n".join(json.dumps(item, indent=2) for item in ITEMS),
        FIRST.replace(", ", ",\n ") + SECOND,
    ],
    ids=["lines", "one line", "arrays", "array and object", "indented objects", "wrapped object"],
)
def test_concatenated_files_yield_every_object(tmp_path, content):
    assert read_values(write_file(tmp_path / "a", content)) == ITEMS


@given(st.lists(st.dictionaries(strings, strings, max_size=3), max_size=3), st.integers(1, 40))
def test_array_strings_match_json_module_at_any_chunk_size(tmp_path_factory, items, chunk_size):
    path = write_file(tmp_path_factory.getbasetemp() / "strings.json", items)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_CHUNK_SIZE", chunk_size)
        assert read_values(path) == json.loads(path.read_text())


@pytest.mark.parametrize("chunk_size", [3, 1000])
def test_non_finite_value_in_array_is_null(tmp_path, monkeypatch, chunk_size):
    monkeypatch.setattr(json_stream, "_CHUNK_SIZE", chunk_size)
    path = write_file(tmp_path / "a", [{"id": float("nan"), "price ($)": -float("inf"), "text": ": NaN"}])
    assert read_values(path) == [{"id": None, "price ($)": None, "text": ": NaN"}]


@pytest.mark.parametrize(
    ("second_record", "message"),
    [
        (b'{"a":\n tru}', "a, line 4: not valid JSON in record 2"),
        (b'{"a": 1} {"a": 2}', "a, line 3: not valid JSON after record 2"),
        (b'{"a": ' + b"9" * 5000 + b"}", "a, line 3: not valid JSON in record 2 (integer overflow)"),
        (b'{"a": "caf\xe9"},\n{"a": "caf\xc3\xa9"}', "a, line 3: this is not UTF-8"),
        (b"[7]", "a, line 3, record 2: the record is [7]"),
        (b'{"a": ' + b"[" * 100_000, "a, line 3, record 2: values are nested more than 100"),
    ],
    ids=["syntax", "comma", "integer", "encoding", "type", "depth"],
)
def test_array_error_has_location_and_follows_valid_records(tmp_path, second_record, message):
    items = read_objects(write_file(tmp_path / "a", b'[\n{"a": 1},\n%b\n]' % second_record))
    assert next(items).data == {"a": 1}
    with pytest.raises(InputError, match=re.escape(message)):
        list(items)


@pytest.mark.parametrize("padding", range(3))
def test_array_error_reason_is_readable_beside_non_ascii_text(tmp_path, padding):
    path = write_file(tmp_path / "a", f'[{{"a": "{"中" * 30}",{" " * padding}?}}]')
    with pytest.raises(InputError, match=re.escape("in record 1 (invalid char in json text). Fix")):
        read_values(path)


@pytest.mark.parametrize("value", ["x" * 5000, "x," * 2500, [0] * 2500], ids=["string", "commas", "list"])
def test_length_limit_applies_to_each_array_record(tmp_path, monkeypatch, value):
    monkeypatch.setattr(text, "MAX_RECORD_LENGTH", 1000)
    monkeypatch.setattr(json_stream, "_CHUNK_SIZE", 100)
    assert len(read_values(write_file(tmp_path / "a", ITEMS * 500))) == 1000
    with pytest.raises(InputError, match=r"a, line 1, record 3: a record is longer than 1,000"):
        read_values(write_file(tmp_path / "a", [*ITEMS, {"a": 1, "b": value}]))


def test_reading_continues_after_truncated_first_line_and_oversized_line(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_RECORD_LENGTH", 1000)
    path = write_file(tmp_path / "a", f'{{"a": [1,\n{{"a": "{"x" * 5000}"}}\n{SECOND}\n')
    truncated, oversized, valid = read_objects_or_errors(path)
    assert str(truncated).startswith("a, line 1: not valid JSON")
    assert str(oversized).startswith("a, line 2: a record is longer")
    assert (valid.data, valid.location) == (ITEMS[1], "a, line 3")
