"""Reading raw texts."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from format_samples import write_file
from relation_fusion import InputError
from relation_fusion.data.batches import SourceDocument, split_document
from relation_fusion.formats.markup import VisibleText
from relation_fusion.formats.text_ids import qualify_id
from relation_fusion.formats.text_rows import TextColumns
from relation_fusion.formats.texts import ReaderOptions, ReadError, read_texts
from relation_fusion.schema.record import Diagnostics, Mention

TEXTS = [("007", ' Mira; "Omar",\n\nand Zoë. '), ("b", " Lena")]


def read_items(path, **options):
    items = read_texts(path, Diagnostics(), ReaderOptions(**options))
    return [item.reason if isinstance(item, ReadError) else (item.id, item.text) for item in items]


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.CSV", ";"), ("a.tsv", "\t")])
def test_spreadsheet_texts_and_ids_are_unchanged(tmp_path, name, delimiter):
    with (tmp_path / name).open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([["Our news"], [], ["Doc ID", "Text"], *TEXTS, ["", ""]])
    assert read_items(tmp_path / name) == TEXTS


def test_quotes_do_not_merge_rows_of_unquoted_tsv(tmp_path):
    texts = [("1", '"We will win.'), ("2", 'It is sure."'), ("3", "She left.")]
    (tmp_path / "a.tsv").write_text("".join(f"{id}\t{text}\n" for id, text in [("id", "text"), *texts]))
    assert read_items(tmp_path / "a.tsv") == texts


def test_quoted_tsv_cells_may_contain_tabs(tmp_path):
    texts = [("1", "Name\tBorn\tCity\tFirm\nMira\t1970\tOslo\tNorvex"), ("2", 'She said "no".\nHe left.')]
    with (tmp_path / "a.tsv").open("w", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([("id", "text"), *texts])
    assert read_items(tmp_path / "a.tsv") == texts


def test_custom_columns_are_read_and_missing_column_is_rejected(tmp_path):
    pq.write_table(pa.table({"n": [1.0, None, 3], "body": ["a", "b", None]}), path := tmp_path / "a.parquet")
    assert read_items(path, columns=TextColumns("body", "n")) == [
        (1, "a"),
        (None, "b"),
        "a.parquet, row 3: 'text' of the record is null. Make it a string.",
    ]
    with pytest.raises(InputError, match=r"a.parquet: there is no 'key' among \['n', 'body'\].*--id-column"):
        read_items(path, columns=TextColumns("body", "key"))


def test_invalid_line_does_not_affect_other_lines(tmp_path):
    invalid_lines = [
        b'{"text": "cut',
        b'{"text": "caf\xe9"}',
        b'{"body": "x"}',
        b"7",
        rb'{"text": "\ud83d"}',
        b'{"text": 1,',
    ]
    invalid_lines += [b"[INFO] done", b'["a", "b"]', b"["]
    valid_line = json.dumps({"id": 1, "text": "finé"}, ensure_ascii=False).encode()
    (path := tmp_path / "a.jsonl").write_bytes(
        valid_line + b"".join(b"\r\n%b\r\n%b" % (line, valid_line) for line in invalid_lines)
    )
    actual = read_items(path)
    assert actual[::2] == [(1, "finé")] * 10
    assert [reason.split(":")[0] for reason in actual[1::2]] == [f"a.jsonl, line {n}" for n in range(2, 20, 2)]
    assert "not UTF-8" in actual[3]


def test_directory_is_read_in_order_despite_invalid_files(tmp_path):
    (tmp_path / "b").mkdir()
    files = {
        "a.txt": "\ufeffone\r\ntwo".encode(),
        "b/a.txt": b"caf\xc3\xa9\ncaf\xe9",
        "b/c.csv": b'id, text\n1, "x, y"\n2, x, y\n',
        "b/d.parquet": b"nothing",
        "b/e.spacy": b"nothing",
        "logo.png": b"",
        ".hidden.txt": b"",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    actual = [item if isinstance(item, tuple) else item[:31] for item in read_items(tmp_path)]
    assert actual == [
        ("a", "one\ntwo"),
        "b/a.txt, line 2: this is not UT",
        ("1", "x, y"),
        "b/c.csv, line 3: the row has 3 ",
        "b/d.parquet: cannot be read as ",
        "b/e.spacy is corrupt, or is not",
    ]


@pytest.mark.parametrize(
    ("text", "mentions", "expected"),
    [
        ("Aa.\r\n\r\nBb. Cc\ndd ee", None, ["Aa.\r\n\r\n", "Bb. Cc\ndd ee"]),
        ("Aa bb. Cc\ndd ee ff", None, ["Aa bb. ", "Cc\ndd ee ff"]),
        ("aa bb Mira Holt cc", [Mention(6, 15)], ["aa bb ", "Mira Holt cc"]),
        ("a" * 20, None, ["a" * 14, "a" * 6]),
    ],
)
def test_long_text_is_split_at_best_boundary(text, mentions, expected):
    actual = list(split_document(SourceDocument("", b"", "", text, mentions), 14))
    assert [(chunk.start, chunk.text) for chunk in actual] == [(0, expected[0]), (len(expected[0]), expected[1])]


@pytest.mark.parametrize("content", ["id,kind,body\n1,text,a\n2,b,c\n", ",kind,body\n0,text,a\n", "body\na\ntext\nb\n"])
def test_data_row_is_not_taken_for_header(tmp_path, content):
    with pytest.raises(InputError, match=r"found no header with 'text'.*--text-column"):
        read_items(write_file(tmp_path / "a.csv", content))


def test_single_column_may_have_title_and_unquoted_commas(tmp_path):
    path = write_file(tmp_path / "a.csv", 'Our news\n\ntext\nAl, Bo\n"Cy, ""Di"""\n')
    assert read_items(path) == [(None, "Al, Bo"), (None, 'Cy, "Di"')]


def test_documents_of_one_name_have_distinct_ids_and_no_markup(tmp_path):
    for name, content in {"a.html": "<b>x</b>", "a.md": "*x*", "a.txt": "x"}.items():
        write_file(tmp_path / name, content)
    actual = [(id, VisibleText(text).text) for id, text in read_items(tmp_path)]
    assert actual == [("a.html", "x"), ("a.md", "x"), ("a", "x")]


def test_row_ids_are_unique_and_stable_when_directory_gains_files(tmp_path):
    documents = {}

    def register_documents():
        ids = []
        for record in read_texts(tmp_path, Diagnostics(), ReaderOptions()):
            ids.append(qualify_id(record.id, record.text.encode(), record.location, documents.get))
            documents.setdefault(ids[-1], (record.text.encode(), record.location))
        return ids

    write_file(tmp_path / "jan.csv", "id,text\n1,a\n2,b\n")
    assert register_documents() == ["1", "2"]
    write_file(tmp_path / "feb.csv", "id,text\n1,c\n2,b\n3,d\n3,conflict\n")
    assert register_documents() == register_documents() == ["feb.csv:1", "2", "3", "3", "1", "2"]


def test_run_inside_a_directory_of_texts_is_not_read(tmp_path):
    (tmp_path / "run" / "shards").mkdir(parents=True)
    (tmp_path / "run" / "run.json").write_text("{}")
    (tmp_path / "run" / "rejects.jsonl").write_text('{"reason": "empty"}')
    (tmp_path / "a.txt").write_text("Mira")
    assert read_items(tmp_path) == [("a", "Mira")]
