"""`open_run`: a run's facts as tables and as a graph."""

import subprocess
import sys

import pytest

from extracting import read_rows
from relation_fusion import Fact, InputError, open_run
from runs import FACTS, MIRA, NORVEX, OMAR, OSLO, write_run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("run"), FACTS)


def test_unfiltered_tables_equal_the_parquet_files(run):
    tables = open_run(str(run))
    for name in ("facts", "entities", "evidence"):
        assert getattr(tables, name).to_pylist() == read_rows(run, name)
    assert tables.facts.to_pandas().score.tolist() == [0.9, 0.8, 0.7, 0.6]


@pytest.mark.parametrize(
    ("filters", "fact_ids", "evidence_fact_ids", "entities"),
    [
        ({"min_score": 0.8}, [0, 1], [0, 0, 1, 1], [NORVEX, MIRA]),
        ({"labels": ["based_in"]}, [2], [2], [OSLO, NORVEX]),
        ({"min_sentences": 2}, [0, 1], [0, 0, 1, 1], [NORVEX, MIRA]),
        ({"min_documents": 2}, [0], [0, 0], [NORVEX, MIRA]),
        ({"labels": ["founded"], "top": 2}, [0, 3], [0, 0], [NORVEX, OMAR, MIRA]),
        ({"top": 1}, [0], [0, 0], [NORVEX, MIRA]),
        ({"min_score": 1}, [], [], []),
    ],
)
def test_filters_apply_to_every_table(run, filters, fact_ids, evidence_fact_ids, entities):
    tables = open_run(run, **filters)
    assert tables.facts["fact_id"].to_pylist() == fact_ids
    assert tables.evidence["fact_id"].to_pylist() == evidence_fact_ids
    assert tables.entities["id"].to_pylist() == [entity.id for entity in entities]
    assert [Fact(*fact[1:5], fact.evidence) for fact in tables.iter_facts()] == [FACTS[index] for index in fact_ids]


def test_graph_has_an_edge_for_each_fact_after_the_run_changes(tmp_path):
    tables = open_run(write_run(tmp_path, FACTS))
    write_run(tmp_path, [])
    graph = tables.to_networkx()
    assert sorted(graph.edges(keys=True, data="weight")) == sorted(
        (fact.head.id, fact.tail.id, fact.label, fact.score) for fact in FACTS
    )
    assert graph.nodes["Q42"] == {"name": "Mira Holt", "type": "PERSON", "aliases": []}
    edge = graph.edges["Q42", NORVEX.id, "founded"]
    assert [item["doc_id"] for item in edge.pop("evidence")] == ["a", "b"]
    assert edge == {"fact_id": 0, "label": "founded", "score": 0.9, "weight": 0.9, "sentences": 2, "documents": 2}


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"labels": "founded"}, r"labels=\['founded'\]"),
        ({"labels": ["Founded"]}, "'Founded' is not a label of this run"),
        ({"min_score": 80}, "min_score must be from 0 to 1; it is 80"),
        ({"top": -1}, "top must be 1 or more; it is -1"),
    ],
)
def test_invalid_filter_is_refused(run, filters, message):
    with pytest.raises(InputError, match=message):
        open_run(run, **filters)


def test_package_import_loads_no_dependency():
    code = "import sys, relation_fusion; print({'duckdb', 'networkx', 'pyarrow', 'spacy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
