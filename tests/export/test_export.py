"""`export`, with each format read back by an independent library."""

import errno
import json
import re
import signal
import threading
from urllib.parse import unquote
from xml.etree import ElementTree

import duckdb
import networkx
import pyarrow.csv
import pyarrow.parquet
import pytest
import rdflib
from rdflib import RDF, RDFS
from typer.testing import CliRunner

from relation_fusion import Entity, Evidence, Fact, InputError
from relation_fusion.cli import app
from relation_fusion.export import selection, viewer
from runs import FACTS, MIRA, NORVEX, OMAR, OSLO, SPECIAL_FACTS, SPECIAL_TEXTS, make_evidence, run_export, write_run

SUFFIXES = [".jsonl", ".csv", ".neo4j", ".graphml", ".nt", ".ttl", ".html", ".cypher", ".graphrag"]
TERM = rdflib.Namespace("urn:relation-fusion:term/")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("run"), FACTS + SPECIAL_FACTS)


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def read_csv(path):
    return pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True))


def read_directory(directory):
    return {path.relative_to(directory): path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def test_jsonl_round_trips_facts(run, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "FETCH_SIZE", 3)  # One fact's evidence then spans two fetches.
    path = run_export(run, tmp_path / "facts.jsonl")
    rows = duckdb.read_json(str(path)).to_arrow_table().to_pylist()
    assert rows == read_jsonl(path)
    for row, fact in zip(rows, FACTS + SPECIAL_FACTS, strict=True):
        evidence = [Evidence(**e | {"head": tuple(e["head"]), "tail": tuple(e["tail"])}) for e in row["evidence"]]
        assert Fact(Entity(**row["head"]), row["label"], Entity(**row["tail"]), row["score"], evidence) == fact
    assert [(row["sentences"], row["documents"]) for row in rows[:3]] == [(2, 2), (2, 1), (1, 1)]


def test_csv_has_one_row_per_fact(run, tmp_path):
    path = run_export(run, tmp_path / "facts.CSV")
    rows = read_csv(path).to_pylist()
    assert path.read_bytes().startswith(b"\xef\xbb\xbfhead_id,head_name,head_type,label,")
    assert list(rows[0].values()) == [*MIRA, "founded", *NORVEX, 0.9, 2, 2, 0, "a", "Mira Holt founded Norvex.", None]
    escaped = {"=1+1": "'=1+1", "a;=1+1": "a;'=1+1", "'); DROP TABLE facts; --": "'); DROP TABLE facts;' --"}
    assert [row["head_name"] for row in rows[len(FACTS) :]] == [escaped.get(text, text) for text in SPECIAL_TEXTS]


def test_csv_escapes_formulas_for_every_delimiter(tmp_path):
    texts = ["=1", "+1", "-1", "@A", " =1", "\t=1", "\r=1", "＝1", "a;=1", 'a;"=1', "a\t=1", "a\n=1", "a\r\n@A"]
    run = write_run(
        tmp_path / "run", [Fact(Entity(t, t, t), t, Entity(t, t, t), 0.5, [make_evidence(t, t)]) for t in texts]
    )
    path = run_export(run, tmp_path / "facts.csv")
    cells = [cell for row in read_csv(path).to_pylist() for cell in row.values() if isinstance(cell, str)]
    cells += re.split("[;\t\r\n]", path.read_bytes().decode())
    assert [cell for cell in cells if cell.lstrip(' \t\r\n"').startswith(tuple("=+-@＝"))] == []


def test_neo4j_preserves_text(run, tmp_path):
    directory = run_export(run, tmp_path / "graph", "--format", "neo4j")
    nodes = {row["id:ID"]: row for row in read_csv(directory / "nodes.csv").to_pylist()}
    assert sorted(nodes) == sorted([MIRA.id, NORVEX.id, OSLO.id, OMAR.id, *SPECIAL_TEXTS])
    assert all(nodes[text]["name"] == nodes[text]["type"] == text for text in SPECIAL_TEXTS)
    assert (nodes["Q42"][":LABEL"], nodes["a;b"][":LABEL"]) == ("Entity;PERSON", "Entity;a_b")
    rows = read_csv(directory / "relationships.csv").to_pylist()
    assert [(row[":START_ID"], row[":TYPE"], row[":END_ID"], row["score:double"]) for row in rows] == [
        (fact.head.id, fact.label, fact.tail.id, fact.score) for fact in FACTS + SPECIAL_FACTS
    ]
    assert [row["sentence:string"] for row in rows[len(FACTS) :]] == SPECIAL_TEXTS
    assert [item["doc_id"] for item in json.loads(rows[0]["evidence"])] == ["a", "b"]


def test_graphml_is_a_directed_multigraph(run, tmp_path):
    graph = networkx.read_graphml(run_export(run, tmp_path / "graph.graphml"))
    assert graph.is_directed() and (len(graph), graph.size()) == (4 + len(SPECIAL_FACTS), len(FACTS + SPECIAL_FACTS))
    assert all(re.fullmatch(r"[\w:.-]+", node) for node in graph)
    assert graph.nodes["Q42"] == {
        "entity_id": "Q42",
        "name": "Mira Holt",
        "type": "PERSON",
        "label": "Mira Holt",
        "aliases": "[]",
    }
    edges = [(edge["label"], edge["score"], edge["documents"]) for *_, edge in graph.out_edges("Q42", data=True)]
    assert edges == [("founded", 0.9, 2), ("works_for", 0.8, 1)]
    special_edges = sorted(graph.edges(data=True), key=lambda edge: edge[2]["fact_id"])[len(FACTS) :]
    assert [(graph.nodes[head]["name"], edge["label"], edge["sentence"]) for head, _, edge in special_edges] == [
        (re.sub("[\x00\x07]", "\ufffd", text),) * 3 for text in SPECIAL_TEXTS
    ]


def test_graphml_edges_have_a_kind_and_weight_for_gephi(run, tmp_path):
    path = run_export(run, tmp_path / "graph.graphml")
    kinds = [edge.get("label") for edge in ElementTree.parse(path).iterfind(".//{*}edge")]
    assert kinds == [re.sub("[\x00\x07]", "\ufffd", fact.label) for fact in FACTS + SPECIAL_FACTS]
    assert networkx.read_graphml(path).degree("Q42", weight="weight") == pytest.approx(0.9 + 0.8)


def test_rdf_keeps_ids_labels_and_types_that_are_iris(tmp_path):
    iris = ["http://www.wikidata.org/entity/Q42", "https://example.org/Rhône–Alpes_(a%20b)#c", "urn:isbn:0451450523"]
    others = ["ORG:norvex", "org:norvex", "http://example.org/a b", "http://example.org/a><b", "http://example.org/5%"]
    facts = [Fact(Entity(id, "A", id), id, NORVEX, 0.5, []) for id in iris + others]
    graph = rdflib.Graph().parse(run_export(write_run(tmp_path / "run", facts), tmp_path / "graph.nt"))
    nodes = {str(id): node for node, id in graph.subject_objects(TERM.id)}
    for iri in map(rdflib.URIRef, iris):
        assert (iri, iri, nodes[NORVEX.id]) in graph and (iri, RDF.type, iri) in graph
    assert [unquote(str(nodes[id])) for id in others] == [f"urn:relation-fusion:entity/{id}" for id in others]


@pytest.mark.parametrize("suffix", [".nt", ".ttl"])
def test_rdf_has_a_distinct_valid_iri_for_each_id(run, tmp_path, suffix):
    graph = rdflib.Graph().parse(run_export(run, tmp_path / f"graph{suffix}", "--base-iri", "https://example.org/kg/"))
    base = rdflib.Namespace("https://example.org/kg/")
    nodes = {str(id): node for node, id in graph.subject_objects(TERM.id)}
    assert len(set(nodes.values())) == 4 + len(SPECIAL_FACTS)
    for text in SPECIAL_TEXTS:
        segment = nodes[text].removeprefix(base["entity/"])
        assert re.fullmatch(r"([\w.~:-]|%[0-9A-F]{2})+", segment, re.ASCII) and segment.strip(".")
        assert unquote(segment) == str(graph.value(nodes[text], RDFS.label)) == text
    assert (base["entity/Q42"], base["relation/founded"], base["entity/ORG:norvex%20systems"]) in graph
    assert graph.value(base["entity/Q42"], RDF.type) == base["type/PERSON"]
    assert len(set(graph.subjects(RDF.type, RDF.Statement))) == len(FACTS + SPECIAL_FACTS)
    statement = base["fact/Q42/founded/ORG:norvex%20systems"]
    assert (graph.value(statement, RDF.subject), graph.value(statement, TERM.score).value) == (nodes["Q42"], 0.9)
    terms = TERM.doc_id, TERM.weight, TERM.tail_start
    evidence = [[graph.value(node, term).value for term in terms] for node in graph.objects(statement, TERM.evidence)]
    assert sorted(evidence) == [["a", 0.75, 118], ["b", 0.25, 118]]


@pytest.mark.parametrize(
    ("options", "expected_ids"),
    [
        (["--min-score", "0.7"], [0, 1, 2]),
        (["--label", "founded", "--label", "based_in"], [0, 2, 3]),
        (["--label", "'); DROP TABLE facts; --"], [15]),
        (["--min-sentences", "2"], [0, 1]),
        (["--min-documents", "2"], [0]),
        (["--top", "2", "--label", "founded", "--label", "based_in"], [0, 2]),
    ],
)
def test_filters_select_facts(run, tmp_path, options, expected_ids):
    assert [row["fact_id"] for row in read_jsonl(run_export(run, tmp_path / "facts.jsonl", *options))] == expected_ids


def test_entities_without_selected_facts_are_omitted(run, tmp_path):
    graph = networkx.read_graphml(run_export(run, tmp_path / "graph.graphml", "--label", "based_in"))
    assert [name for _, name in graph.nodes(data="name")] == ["Oslo", "Norvex Systems"]


def test_empty_run_exports_empty_outputs(tmp_path):
    run = write_run(tmp_path / "run", [])
    assert read_jsonl(run_export(run, tmp_path / "a.jsonl")) == []
    assert read_csv(run_export(run, tmp_path / "a.csv")).num_rows == 0
    assert len(networkx.read_graphml(run_export(run, tmp_path / "a.graphml"))) == 0
    assert len(pyarrow.parquet.read_table(run_export(run, tmp_path / "a.graphrag") / "entities.parquet")) == 0


def test_output_is_independent_of_table_row_order(run, tmp_path):
    shuffled = write_run(tmp_path / "copy" / run.name, FACTS + SPECIAL_FACTS)
    for path in shuffled.glob("*.parquet"):
        pyarrow.parquet.write_table(pyarrow.parquet.read_table(path)[::-1], path)
    for suffix in SUFFIXES:
        run_export(run, tmp_path / "first" / f"graph{suffix}")
        run_export(shuffled, tmp_path / "second" / f"graph{suffix}")
    assert read_directory(tmp_path / "first") == read_directory(tmp_path / "second")


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("suffix", [".jsonl", ".neo4j", ".graphrag"])
def test_failed_export_preserves_existing_output(run, tmp_path, monkeypatch, suffix, failure):
    output = run_export(run, tmp_path / f"graph{suffix}", "--top", "1")
    before, iter_facts = read_directory(tmp_path), selection.FactSelection.iter_facts

    def iter_facts_and_fail(self):
        yield from iter_facts(self)
        raise failure

    monkeypatch.setattr(selection.FactSelection, "iter_facts", iter_facts_and_fail)
    assert CliRunner().invoke(app, ["export", str(run), str(output)]).exit_code != 0
    assert read_directory(tmp_path) == before


def test_sigint_during_query_exits_without_traceback(run, tmp_path, monkeypatch):
    def run_slow_query(self):
        self.database.execute("SET threads = 1")  # With more, DuckDB may notice only when the query ends.
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        return self._iter_rows("SELECT sum(hash(i)) FROM range(3000000000) AS numbers(i)")

    monkeypatch.setattr(selection.FactSelection, "iter_facts", run_slow_query)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores SIGINT.
    try:
        assert CliRunner().invoke(app, ["export", str(run), str(tmp_path / "a.csv")]).exit_code == 130
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert read_directory(tmp_path) == {}


def test_neo4j_replaces_only_its_own_files(run, tmp_path, monkeypatch):
    directory = run_export(run, tmp_path / "graph.neo4j")
    (directory / "notes.txt").write_text("user notes")
    run_export(run, directory, "--top", "1")
    assert (read_csv(directory / "nodes.csv").num_rows, (directory / "notes.txt").read_text()) == (2, "user notes")
    (directory / "README.txt").write_text("My own graph")
    before = read_directory(tmp_path)
    with pytest.raises(InputError, match=r"README\.txt was not written by"):
        run_export(run, directory)
    with pytest.raises(InputError, match="is a file"):
        run_export(run, directory / "notes.txt", "--format", "neo4j")
    with pytest.raises(InputError, match="is a directory"):
        run_export(run, directory, "--format", "csv")
    monkeypatch.chdir(directory)
    with pytest.raises(InputError, match="contains the working directory"):
        run_export(run, ".", "--format", "neo4j")
    assert read_directory(tmp_path) == before


def test_output_inside_run_is_refused(run, tmp_path):
    before = read_directory(run)
    (tmp_path / "link").symlink_to(run)
    for output in (run, run.parent, run / "facts.parquet", run / "new", tmp_path / "link" / "run.json"):
        for format in ("jsonl", "neo4j"):
            with pytest.raises(InputError, match=r"overwrite the input|inside the run"):
                run_export(run, output, "--format", format, "--overwrite")
    assert read_directory(run) == before


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.csv", ["--label", "Founded"], "'Founded' is not a label of this run.*'based_in'.*'founded'.*'works_for'"),
        ("a.xlsx", [], r"a\.xlsx has an unknown suffix.*\.graphml"),
        ("a.csv", ["--format", "xlsx"], "one of jsonl, csv, neo4j, graphml, rdf, html"),
        ("a.nt", ["--base-iri", "https://example.org/a> <b/"], "absolute IRI"),
        ("a.nt", ["--base-iri", "https://example.org"], "ends in /"),
        ("a.csv", ["--base-iri", "https://example.org/"], "is for RDF"),
    ],
)
def test_invalid_options_give_hint_and_write_nothing(run, tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        run_export(run, tmp_path / name, *options)
    assert read_directory(tmp_path) == {}


def test_table_with_corrupt_pages_is_reported(tmp_path):
    table = write_run(tmp_path / "run", FACTS) / "evidence.parquet"
    table.write_bytes(b"PAR1" + b"\xff" * 100 + table.read_bytes()[104:])
    with pytest.raises(InputError, match=r"evidence\.parquet is corrupt.*copy the run again"):
        run_export(table.parent, tmp_path / "a.csv")
    assert not (tmp_path / "a.csv").exists()


def test_directory_without_manifest_is_refused(tmp_path):
    (tmp_path / "texts").mkdir()
    with pytest.raises(InputError, match="is not a run"):
        run_export(tmp_path / "texts", tmp_path / "a.csv")


@pytest.mark.parametrize(("limit", "value"), [("MAX_FACTS", 3), ("MAX_CHARACTERS", 1000)])
def test_viewer_over_limit_is_refused(run, tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(viewer, limit, value)
    with pytest.raises(InputError, match=f"up to {value:,} .*--top"):
        run_export(run, tmp_path / "a.html")
    assert read_directory(tmp_path) == {}
    run_export(run, tmp_path / "a.html", "--top", "3")


@pytest.mark.parametrize("suffix", [suffix for suffix in SUFFIXES if suffix not in (".neo4j", ".graphrag")])
def test_unrelated_file_is_replaced_only_with_overwrite(run, tmp_path, suffix):
    corpus, content = tmp_path / f"corpus{suffix}", '{"text": "Mira Holt founded Norvex."}\n'
    corpus.write_text(content)
    with pytest.raises(InputError, match=r"was not written by `relation-fusion export`.*--overwrite"):
        run_export(run, corpus)
    assert corpus.read_text() == content
    assert (
        run_export(run, corpus, "--overwrite").read_bytes() == run_export(run, tmp_path / f"new{suffix}").read_bytes()
    )


@pytest.mark.parametrize("file_name", ["a.jsonl", "a.neo4j/relationships.csv", "a.graphrag/entities.parquet"])
def test_earlier_export_is_replaced_unless_edited(run, tmp_path, file_name):
    output, path = run_export(run, tmp_path / file_name.split("/")[0], "--top", "1"), tmp_path / file_name
    first_content = path.read_bytes()
    run_export(run, output)
    assert len(path.read_bytes()) > len(first_content)
    path.write_text("edited")
    with pytest.raises(InputError, match="has changed since"):
        run_export(run, output)
    assert path.read_text() == "edited"
    run_export(run, output, "--top", "1", "--overwrite")
    assert path.read_bytes() == first_content


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_neo4j_refuses_unrelated_directory(run, tmp_path, options):
    (tmp_path / "notes.txt").write_text("user notes")
    with pytest.raises(InputError, match="not an earlier Neo4j export"):
        run_export(run, tmp_path, "--format", "neo4j", *options)
    assert list(tmp_path.iterdir()) == [tmp_path / "notes.txt"]


@pytest.mark.parametrize("suffix", [".csv", ".neo4j"])
def test_url_is_refused_as_output(run, tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="is a URL"):
        run_export(run, f"webdav://localhost/graph{suffix}")
    assert read_directory(tmp_path) == {}


def test_sql_bug_is_not_reported_as_corrupt_table(run, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "_FACTS", "SELECT typo FROM facts")
    with pytest.raises(duckdb.BinderException):
        run_export(run, tmp_path / "a.csv")
