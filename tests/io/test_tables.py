"""One header reader: annotations, facts and raw texts are read from the same table alike."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from format_samples import FACT, TEXT, get_triples, read_annotations, write_file
from relation_fusion.distant.triples import read_triples
from relation_fusion.formats.text_rows import TextColumns
from relation_fusion.io import parquet
from relation_fusion.io.tables import read_rows
from relation_fusion.schema.errors import InputError

HEADERS = [
    ("text", "head", "label", "tail"),
    ("Sentence", "Subject", "Predicate", "Object"),
    (" TEXT ", "Entity 1", "Relation-Type", "entity_2"),
    ("text", "subj_name", "property", "obj_name"),
    ("text", "source", "rel", "target"),
]
LAYOUTS = {
    "plain": "{header}\n{row}\n",
    "title": "sep=;\nMy data\n\n{header}\n\n{row}\n",
    "concatenated": "\ufeff{header}\r\n\ufeff{header}\r\n{row}\r\n",
}


def read_text_rows(path, **columns):
    return [row.data for row in read_rows(path, TextColumns(**columns).make_schema())]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|", ", "])
@pytest.mark.parametrize("headings", HEADERS)
def test_all_readers_accept_the_same_header(tmp_path, headings, delimiter, layout):
    content = LAYOUTS[layout].format(header=delimiter.join(headings), row=delimiter.join([TEXT, *FACT]))
    path = write_file(tmp_path / "a.csv", content)
    assert [get_triples(record) for record in read_annotations(path)[0]] == [[FACT]]
    assert [(triple.head.name, triple.label, triple.tail.name) for triple in read_triples(path)] == [FACT]
    assert read_text_rows(path) == [{"text": TEXT}]


def test_source_columns_are_ignored_beside_subject(tmp_path):
    path = write_file(tmp_path / "a.csv", "subject,predicate,object,source,source_id\nAl,met,Bo,a report,7\n")
    assert read_triples(path)[0].head == ("Al", "", "")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("_id,doc_id,text\n1,2,a\n", {"text": "a", "id": "2"}),
        ("_id,ID,text\n1,2,a\n", {"text": "a", "id": "2"}),
        ("Text,text,sentence\na,b,c\n", {"text": "b"}),
        ("title,text\na,Text\n", {"text": "Text"}),
    ],
)
def test_preferred_heading_is_selected(tmp_path, content, expected):
    assert read_text_rows(write_file(tmp_path / "a.csv", content)) == [expected]


def test_duplicate_heading_is_an_error(tmp_path):
    with pytest.raises(InputError, match=r"line 1: several columns could be the 'text': \['Text', 'TEXT'\]"):
        read_text_rows(write_file(tmp_path / "a.csv", "Text,TEXT\na,b\n"))


def test_programming_error_is_not_reported_as_corrupt_parquet(tmp_path, monkeypatch):
    def fail(*arguments):
        raise pa.ArrowTypeError("a bug")

    pq.write_table(pa.table({"text": ["a"]}), tmp_path / "a.parquet")
    monkeypatch.setattr(parquet, "Fields", fail)
    with pytest.raises(TypeError, match="a bug"):
        read_text_rows(tmp_path / "a.parquet")
