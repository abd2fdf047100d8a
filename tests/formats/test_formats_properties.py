"""Offsets and round trips on generated data, and a short fuzz of every reader."""

import contextlib
import json
import random
from itertools import product

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from format_samples import (
    JSON_SAMPLES,
    NATIVE_RECORD,
    SAMPLES,
    format_json_lines,
    get_span_texts,
    make_region,
    read_annotations,
    write_file,
    write_sample,
)
from mutations import mutate_bytes
from relation_fusion.distant.triples import read_triples
from relation_fusion.formats import Mention, Record, RelationRecord
from relation_fusion.formats.jsonl import to_json
from relation_fusion.formats.names import find_nearest_pair
from relation_fusion.schema.errors import InputError

ALL_SAMPLES = [sample.encode() for sample in SAMPLES.values()]
seeded = settings(
    derandomize=True, max_examples=50, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
token_lists = st.lists(st.text("abé中😀𝒳", min_size=1, max_size=4), min_size=1, max_size=8)


def make_json_record(text, *ranges):
    return {"text": text, "spans": [{"start": start, "end": end} for start, end in ranges], "relations": []}


def test_token_indices_are_rejected_with_location_and_unit(tmp_path):
    path = write_file(
        tmp_path / "train.jsonl",
        format_json_lines(NATIVE_RECORD, make_json_record(NATIVE_RECORD["text"], (0, 2), (3, 4))),
    )
    with pytest.raises(InputError, match=r"train\.jsonl, line 2: .*characters, not tokens"):
        read_annotations(path)


@pytest.mark.parametrize(
    ("text", "ranges", "expected"),
    [
        ("Smadphosphorylation binds Id1", [(0, 4), (26, 29)], ["Smad", "Id1"]),
        ("NaCl is a salt that we eat", [(0, 2), (2, 4)], ["Na", "Cl"]),
        ("马云创立了阿里巴巴", [(0, 2), (5, 9)], ["马云", "阿里巴巴"]),
    ],
)
def test_offsets_inside_words_are_kept(tmp_path, text, ranges, expected):
    assert (
        get_span_texts(read_annotations(write_file(tmp_path / "a", make_json_record(text, *ranges)))[0][0]) == expected
    )


def test_quote_validates_offsets(tmp_path):
    item = {"text": NATIVE_RECORD["text"], "spans": [{"start": 1, "end": 3, "text": "ir"}]}
    [record], diagnostics = read_annotations(write_file(tmp_path / "a", item))
    assert (get_span_texts(record), diagnostics) == (["ir"], {"spans with the key 'text', kept without it": 1})
    item["spans"][0]["text"] = "Holt founded"
    with pytest.raises(InputError, match="span 1-3 covers 'ir', but its text is 'Holt founded'"):
        read_annotations(write_file(tmp_path / "a", item))


@seeded
@given(token_lists)
def test_utf16_offsets_are_converted(tmp_path, tokens):
    def count_utf16_units(text):
        return len(text.encode("utf-16-le")) // 2

    ends = [count_utf16_units(" ".join(tokens[: n + 1])) for n in range(len(tokens))]
    results = [make_region(n, ends[n] - count_utf16_units(token), ends[n], token) for n, token in enumerate(tokens)]
    task = {"data": {"text": " ".join(tokens)}, "annotations": [{"result": results}]}
    assert get_span_texts(read_annotations(write_file(tmp_path / "a", task))[0][0]) == tokens


@seeded
@given(token_lists, st.data())
def test_token_ranges_cover_their_tokens(tmp_path, tokens, data):
    start = data.draw(st.integers(0, len(tokens) - 1))
    end = data.draw(st.integers(start + 1, len(tokens)))
    item = {"tokens": tokens, "entities": [{"type": "X", "start": start, "end": end}]}
    assert get_span_texts(read_annotations(write_file(tmp_path / "a", item))[0][0]) == [" ".join(tokens[start:end])]


ranges = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 5)).map(lambda p: (p[0], sum(p))), min_size=1)


@seeded
@given(ranges, ranges)
def test_nearest_pair_has_minimum_gap(heads, tails):
    def compute_gap(head, tail):
        return max(tail[0] - head[1], head[0] - tail[1])

    if gaps := [compute_gap(*pair) for pair in product(heads, tails) if compute_gap(*pair) >= 0]:
        assert compute_gap(*find_nearest_pair(heads, tails)) == min(gaps)


@seeded
@given(
    st.builds(
        Record,
        st.text().map(lambda text: f"Al met Bo {text}"),
        st.just([Mention(0, 2, "P", "Q1"), Mention(7, 9), Mention(7, 9)]),
        st.lists(st.builds(RelationRecord, st.integers(0, 2), st.integers(0, 2), st.sampled_from(["met", None]))),
        st.none() | st.text() | st.integers(0, 9),
        st.booleans(),
        st.sampled_from([None, [], [0], [0, 7]]),
        st.dictionaries(st.sampled_from(["meta", "source"]), st.none() | st.lists(st.text())),
    )
)
def test_record_round_trip_is_lossless(tmp_path, record):
    assert read_annotations(write_file(tmp_path / "a", json.dumps(to_json(record), ensure_ascii=False)))[0] == [record]


def test_defaults_are_not_written(tmp_path):
    assert to_json(read_annotations(write_file(tmp_path / "a", NATIVE_RECORD))[0][0]) == NATIVE_RECORD


def generate_corruptions(value):
    """Yield every copy of the JSON `value` in which one part is missing or replaced."""
    yield from (None, True, -1, 99, 1.5, "", "\ud800", [], [[]], {}, [{}])
    if isinstance(value, dict):
        for key in value:
            yield {k: v for k, v in value.items() if k != key}
            yield from (value | {key: part} for part in generate_corruptions(value[key]))
    elif isinstance(value, list):
        for n, item in enumerate(value):
            yield from ([*value[:n], part, *value[n + 1 :]] for part in generate_corruptions(item))


@contextlib.contextmanager
def allow_located_error(path):
    try:
        yield
    except InputError as error:
        assert str(error).startswith(path.name)


def assert_valid_or_rejected(path, format):
    with allow_located_error(path):
        for record in read_annotations(path, format=format)[0]:
            assert all(get_span_texts(record))
            json.dumps(to_json(record), ensure_ascii=False).encode()


@pytest.mark.parametrize("format", JSON_SAMPLES)
def test_corrupt_json_is_read_or_rejected(tmp_path, format):
    for n, item in enumerate(generate_corruptions(JSON_SAMPLES[format])):
        if format != "uima" or n % 8 == 0:  # cassis builds a type system for each file.
            assert_valid_or_rejected(write_file(tmp_path / str(n), json.dumps(item)), format if n % 4 else None)


@pytest.mark.parametrize("format", SAMPLES)
def test_corrupt_bytes_are_read_or_rejected(tmp_path, format):
    generator = random.Random(0)
    for n in range(100):
        content = mutate_bytes(SAMPLES[format].encode(), ALL_SAMPLES, generator)
        assert_valid_or_rejected(write_sample(tmp_path, format, content), format if n % 2 else None)


@pytest.mark.parametrize(
    "sample",
    [b'head,label,tail,head_id\nMira,founded,"Norvex",Q1\n', b'{"head": "Mira", "label": "born", "tail": 1990}'],
)
def test_corrupt_triples_are_read_or_rejected(tmp_path, sample):
    generator = random.Random(0)
    for _ in range(200):
        with allow_located_error(path := write_file(tmp_path / "facts", mutate_bytes(sample, ALL_SAMPLES, generator))):
            assert all(triple.head.name and triple.tail.name for triple in read_triples(path))
