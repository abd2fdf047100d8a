"""Encodings, compression, archives and binary tables, for annotations, facts and texts alike."""

import gzip
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from format_samples import (
    FACT,
    NATIVE_RECORD,
    SAMPLES,
    TEXT,
    create_workbook,
    get_triples,
    read_annotations,
    write_file,
    write_zip,
)
from relation_fusion.distant.triples import read_triples
from relation_fusion.formats.texts import ReaderOptions, read_texts
from relation_fusion.io import compression
from relation_fusion.io.files import InputFile
from relation_fusion.io.text import read_text
from relation_fusion.schema.errors import InputError
from relation_fusion.schema.record import Diagnostics

HEADER, ROW = ["text", "head", "label", "tail"], ["Søren Müller’s café opened in 1999", "Søren Müller", "in", "1999"]
CSV = f"{','.join(HEADER)}\r\n{','.join(ROW)}\r\n"


def write_table(directory, name):
    path = directory / name
    if name.endswith(".xlsx"):
        create_workbook(Facts=[["Our data"], [], HEADER, [*ROW[:3], 1999]]).save(path)
    elif name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist([dict(zip(HEADER, [*ROW[:3], 1999], strict=True))]), path)
    elif name.endswith(".gz"):
        write_file(path, gzip.compress(write_table(directory, path.stem).read_bytes()))
    elif name.endswith(".zip"):
        write_zip(path, {f"data/{path.stem}": write_table(directory, path.stem).read_bytes(), "__MACOSX/a.csv": "x"})
    else:
        write_file(path, CSV.encode(path.stem))
    return path


@pytest.mark.parametrize("suffix", ["", ".gz", ".zip"])
@pytest.mark.parametrize("name", ["utf-8.csv", "windows-1252.csv", "utf-16.csv", "a.xlsx", "a.parquet"])
def test_every_container_yields_same_annotations_facts_and_texts(tmp_path, name, suffix):
    path, text_diagnostics = write_table(tmp_path, name + suffix), Diagnostics()
    [record], diagnostics = read_annotations(path)
    [triple] = read_triples(path)
    assert get_triples(record) == [(triple.head.name, triple.label, triple.tail.name)] == [tuple(ROW[1:])]
    assert [item.text for item in read_texts(path, text_diagnostics, ReaderOptions())] == ROW[:1]
    expected = [f"files decoded as {name[:-4]}"] if name in ("windows-1252.csv", "utf-16.csv") else []
    for counts in (diagnostics, text_diagnostics):
        assert [reason.lower() for reason in counts if "decoded" in reason] == expected


@given(st.text())
def test_valid_utf8_is_read_as_utf8(tmp_path_factory, text):
    path = write_file(tmp_path_factory.getbasetemp() / "utf8.txt", f"a{text}")
    assert read_text(InputFile(path, path.name)) == f"a{text}"


def test_encoding_is_detected_after_long_ascii_prefix(tmp_path):
    text = "Plain text.\n" * 30_000 + "José García lives in São Paulo.\n"
    assert read_text(InputFile(write_file(tmp_path / "a", text.encode("cp1252")), "a")) == text


def test_given_encoding_overrides_detection(tmp_path):
    path = write_table(tmp_path, "mac-roman.csv")
    assert read_annotations(path, encoding="mac-roman")[0][0].text == ROW[0]
    assert next(read_texts(path, Diagnostics(), ReaderOptions(encoding="mac-roman"))).text == ROW[0]
    for encoding, message in {"utf-8": "line 2: this is not utf-8", "hex": "There is no encoding 'hex'"}.items():
        with pytest.raises(InputError, match=message):
            read_annotations(path, encoding=encoding)


def test_archive_is_read_as_directory_without_writing_files(tmp_path):
    (tmp_path / "in").mkdir()
    path = write_zip(tmp_path / "in/a.zip", {"../b.ann": SAMPLES["brat"], "../b.txt": TEXT, "/c.csv": SAMPLES["csv"]})
    records, _ = read_annotations(path)
    assert [record.location for record in records] == ["a.zip/../b.ann", "a.zip//c.csv, line 2"]
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


def test_decompression_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "MAX_DECOMPRESSED_SIZE", 1000)
    content = SAMPLES["jsonl"].encode() + b"\n" * 100_000
    archives = [write_zip(tmp_path / name, {"a.jsonl": content}) for name in ("a.zip", "a.xlsx")]
    for path in (write_file(tmp_path / "a.gz", gzip.compress(content)), *archives):
        with pytest.raises(InputError, match="decompresses to more than"):
            read_annotations(path)
    with pytest.raises(InputError, match="not compressed with Deflate"):
        read_annotations(write_zip(tmp_path / "a.zip", {"a.jsonl": "{}"}, zipfile.ZIP_BZIP2))


@pytest.mark.parametrize("name", ["utf-8.csv.gz", "utf-8.csv.zip", "a.xlsx", "a.parquet"])
def test_truncated_container_is_an_input_error(tmp_path, name):
    path = write_table(tmp_path, name)
    with pytest.raises(InputError, match=f"{name}: cannot be"):
        read_annotations(write_file(path, path.read_bytes()[:-30]))


def test_workbook_has_merged_cells_and_names_skipped_sheets(tmp_path):
    rows = [HEADER, [TEXT, *FACT], [None, "Norvex", "hired", "Mira Holt"]]
    workbook = create_workbook(Notes=[["About"]], A=rows, Old=rows, B=rows[:2])
    workbook["A"].merge_cells("A2:A3")
    workbook["Old"].sheet_state = "hidden"
    workbook.save(tmp_path / "a.xlsx")
    [record], diagnostics = read_annotations(tmp_path / "a.xlsx")
    assert get_triples(record) == [FACT, ("Norvex", "hired", "Mira Holt"), FACT]
    assert [reason.split()[2] for reason in diagnostics] == ["a.xlsx/Notes", "a.xlsx/Old"]


def test_parquet_may_hold_a_json_format(tmp_path):
    pq.write_table(pa.Table.from_pylist([NATIVE_RECORD]), tmp_path / "a.parquet")
    assert get_triples(read_annotations(tmp_path / "a.parquet")[0][0]) == [FACT]
