"""Every export has the aliases of an entity, and the sentences that name the entities of a pronoun's fact."""

import json

import networkx
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import rdflib
from rdflib import SKOS

from relation_fusion import open_run
from runs import LINKED_EVIDENCE, LINKED_FACT, MIRA, run_export, write_run

ALIASES = ["Holt", "M; H"]
ANTECEDENTS = "Norvex is young. Then Mira Holt spoke."
TERM = rdflib.Namespace("urn:relation-fusion:term/")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("run"), [LINKED_FACT], {MIRA.id: ALIASES})


def test_open_run_returns_links_and_aliases(run):
    tables = open_run(run)
    assert next(tables.iter_facts()).evidence == [LINKED_EVIDENCE]
    assert tables.to_networkx().nodes[MIRA.id]["aliases"] == ALIASES


def test_property_graphs_have_links_and_aliases(run, tmp_path):
    graph = networkx.read_graphml(run_export(run, tmp_path / "graph.graphml"))
    assert json.loads(graph.nodes[MIRA.id]["aliases"]) == ALIASES
    assert [text for *_, text in graph.edges(data="antecedents")] == [ANTECEDENTS]
    nodes = pyarrow.csv.read_csv(run_export(run, tmp_path / "graph.neo4j") / "nodes.csv")
    assert nodes["aliases:string[]"].to_pylist() == ["", "Holt;M_ H"]
    assert 'aliases: ["Holt","M; H"]' in run_export(run, tmp_path / "graph.cypher").read_text()


def test_rdf_has_links_and_aliases(run, tmp_path):
    graph = rdflib.Graph().parse(run_export(run, tmp_path / "graph.nt"))
    assert sorted(map(str, graph.objects(None, SKOS.altLabel))) == ALIASES
    (node,) = graph.objects(None, TERM.head_antecedent)
    assert [graph.value(node, TERM[name]).toPython() for name in ("sentence", "start")] == ["Then Mira Holt spoke.", 23]


def test_graphrag_has_a_text_unit_for_each_antecedent(run, tmp_path):
    directory = run_export(run, tmp_path / "graph.graphrag")
    texts = pq.read_table(directory / "text_units.parquet")["text"].to_pylist()
    assert texts == ["She founded it.", "Then Mira Holt spoke.", "Norvex is young."]
    description = pq.read_table(directory / "entities.parquet")["description"][1].as_py()
    assert description.startswith("Mira Holt (PERSON), also called Holt, M; H.")
