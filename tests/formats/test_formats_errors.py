"""Every reader lists its invalid records, or skips them."""

import pytest
from typer.testing import CliRunner

from format_samples import FACT, JSON_SAMPLES, NATIVE_RECORD, SAMPLES, get_triples, read_annotations, write_file
from relation_fusion.cli import app
from relation_fusion.formats import jsonl
from relation_fusion.schema.errors import InputError

INVALID_RECORDS = dict.fromkeys(JSON_SAMPLES.keys() - {"uima", "bioc"}, '{"text": 7}\n{"cut\n') | {
    "bioc": '{"passages": [{"text": "a"}]}\n{"cut\n',
    "csv": "a b,x,b,r\na b,a\n",
    "lin": "a\nb\n",
    "pubtator": "2|t|a\n2\t0\t9\ta\tX\n3\tb\n",
    "semeval": '2\t"<e1>a</e1> b"\nr\n3\t"<e1>a</e1> <e2>b</e2>"\n',
}


@pytest.mark.parametrize("format", sorted(INVALID_RECORDS))
def test_invalid_records_are_listed_or_skipped(tmp_path, format):
    last_record = SAMPLES[format].replace("Norvex .", "Norvex !")
    path = write_file(tmp_path / "a", SAMPLES[format] + INVALID_RECORDS[format] + last_record)
    with pytest.raises(InputError, match=r"\Aa, line \d.*\na, line \d.*\n2 invalid, \d valid. Give --skip-invalid"):
        read_annotations(path)
    records, diagnostics = read_annotations(path, skip_invalid=True)
    assert [get_triples(record)[0] for record in records] == [FACT, FACT]
    assert diagnostics["invalid records or files, skipped"] == 2


def test_listing_is_bounded_and_spans_files(tmp_path):
    write_file(tmp_path / "a.ann", "T1\tX 0 1\n")
    write_file(tmp_path / "b.jsonl", SAMPLES["jsonl"] + "7\n" * 30)
    with pytest.raises(InputError) as error:
        read_annotations(tmp_path)
    lines = str(error.value).splitlines()
    assert (lines[0][:16], lines[19][:16], lines[20]) == ("a.txt: not found", "b.jsonl, line 20", "... and 11 more.")


def test_truncated_array_is_reported_when_skipped(tmp_path):
    records, diagnostics = read_annotations(write_file(tmp_path / "a", f"[{SAMPLES['jsonl']}, {{"), skip_invalid=True)
    assert len(records) == 1 and "The rest of the file was not read" in "".join(diagnostics)


@pytest.mark.parametrize(
    ("span", "message"),
    [
        ({"start": 15, "end": 21, "text": "Norvex"}, "which occurs at 18-24. Correct"),
        ({"start": 3, "end": 4, "text": "Norvex"}, "which occurs at 18-24. Offsets count characters, not tokens"),
        ({"start": 90, "end": 95, "text": "Kelda"}, "exceeds the 26 characters, .* which does not occur"),
    ],
)
def test_wrong_offsets_are_reported_with_occurrences_of_quote(tmp_path, span, message):
    with pytest.raises(InputError, match=message):
        read_annotations(write_file(tmp_path / "a", {"text": NATIVE_RECORD["text"], "spans": [span]}))


@pytest.mark.parametrize("score", [1.5, -0.1, "0.5", True, float("nan")])
def test_score_must_be_a_probability(tmp_path, score):
    record = NATIVE_RECORD | {"relations": [NATIVE_RECORD["relations"][0] | {"score": score}]}
    with pytest.raises(InputError, match="Make it a number from 0 to 1"):
        read_annotations(write_file(tmp_path / "a", record))


def test_programming_error_is_not_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonl, "resolve_offsets", lambda *arguments: int("a bug"))
    with pytest.raises(ValueError, match="invalid literal"):
        read_annotations(write_file(tmp_path / "a", NATIVE_RECORD), skip_invalid=True)


@pytest.mark.parametrize(
    "command", ["convert {url} b.jsonl", "check a --dev {url}", "distant {url} a out", "distant a {url} out"]
)
def test_url_input_is_refused_as_a_url(tmp_path, monkeypatch, command):
    monkeypatch.chdir(write_file(tmp_path / "a", NATIVE_RECORD).parent)
    with pytest.raises(InputError, match="webdav://localhost/a is a URL"):
        CliRunner().invoke(app, command.format(url="webdav://localhost/a").split(), catch_exceptions=False)
