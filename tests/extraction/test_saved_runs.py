"""A run saved by a released version can be opened, resumed and extended, and has its recorded tables."""

import json
from zipfile import ZipFile

import pytest

from extracting import SAVED, approximate_rows, read_rows, unpack_model, write_texts
from relation_fusion import open_run
from relation_fusion.extraction.run import extract_corpus
from relation_fusion.extraction.tables import open_tables


def assert_recorded_tables(sample):
    with open_tables(sample / "run") as database:
        for name, expected in json.loads((sample / "answers.json").read_text()).items():
            actual = database.table(name).select(*expected[0]).to_arrow_table().to_pylist()
            assert actual == approximate_rows(expected)


@pytest.mark.parametrize("path", sorted(SAVED.glob("runs/*.zip")), ids=lambda path: path.stem)
def test_saved_run_opens_resumes_and_extends(path, tmp_path):
    model = unpack_model(tmp_path / "model")
    ZipFile(path).extractall(tmp_path)
    assert_recorded_tables(tmp_path)
    for table in (tmp_path / "run").glob("*.parquet"):
        table.unlink()
    assert "0 added" in extract_corpus(model, tmp_path / "texts.jsonl", tmp_path / "run").lines[0]
    assert_recorded_tables(tmp_path)
    extract_corpus(model, write_texts(tmp_path / "more.jsonl", {"new": "Ravi founded Elko."}), tmp_path / "run")
    with open_tables(tmp_path / "run") as database:
        assert {("Mira",), ("Ravi",)} <= set(database.sql("SELECT head_name FROM facts").fetchall())


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_earlier_run_exports_and_takes_aliases(name, tmp_path):
    ZipFile(SAVED / f"runs/{name}.zip").extractall(tmp_path)
    run = tmp_path / "run"
    fact = next(fact for fact in open_run(run).iter_facts() if fact.tail.name == "Brill")
    assert fact.evidence[0][6:] == (1.0, None, None)
    (aliases := tmp_path / "aliases.csv").write_text("alias,name\nBrill,Norvex\n")
    assert " 0 added" in extract_corpus(unpack_model(tmp_path), tmp_path / "texts.jsonl", run, aliases=aliases).lines[0]
    assert [(row["name"], row["aliases"]) for row in read_rows(run, "entities") if row["type"] == "ORG"] == [
        ("Norvex", ["Brill"])
    ]


@pytest.mark.parametrize(("name", "added_count"), [("format-1", 2), ("format-2", 0), ("format-3", 0)])
def test_saved_run_syncs(name, added_count, tmp_path):
    model = unpack_model(tmp_path / "model")
    ZipFile(SAVED / f"runs/{name}.zip").extractall(tmp_path)
    (texts := tmp_path / "texts.jsonl").write_text("".join(texts.read_text().splitlines(keepends=True)[1:]))
    assert f" {added_count} added" in extract_corpus(model, texts, tmp_path / "run", sync=True).lines[0]
    assert [row["doc_id"] for row in read_rows(tmp_path / "run", "documents")] == ["b", "c"]
    assert "Omar" not in {row["name"] for row in read_rows(tmp_path / "run", "entities")}


def test_unfinished_format_1_run_keeps_its_shards(tmp_path):
    ZipFile(SAVED / "runs/format-1.zip").extractall(tmp_path)
    manifest = json.loads((path := tmp_path / "run/run.json").read_text())
    path.write_text(json.dumps({**manifest, "shards": 0, "finished": False}))
    assert (
        " 0 added" in extract_corpus(unpack_model(tmp_path / "model"), tmp_path / "texts.jsonl", path.parent).lines[0]
    )
    assert_recorded_tables(tmp_path)
