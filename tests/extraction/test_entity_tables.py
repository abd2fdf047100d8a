"""Coreference and entity resolution from texts to facts: in a run, in memory and in the integrations."""

import shutil

import pytest
import spacy
from spacy.tokens import DocBin
from typer.testing import CliRunner

from extracting import assert_same_facts, load_with_coreference, read_facts, read_rows, write_texts
from relation_fusion import Entity, InputError
from relation_fusion.aggregation.resolution import AliasRule
from relation_fusion.cli import app
from relation_fusion.export.selection import FactFilters
from relation_fusion.extraction import extractor
from relation_fusion.extraction.alias_file import read_alias_rules
from relation_fusion.extraction.run import extract_corpus
from relation_fusion.integrations.document_facts import DocumentFactExtractor
from relation_fusion.schema.clusters import get_clusters, set_clusters

TEXTS = {
    "a": "Norvex AG grew. The company employs Omar. Mira spoke. She founded Norvex.",
    "b": "She founded Norvex. Mira founded the Global Energy Agency (GEA).",
    "c": "GEA employs Mira. Norvex AG founded Norvex.",
}
PATTERNS = [{"label": "ORG", "pattern": name} for name in ("Norvex AG", "Global Energy Agency", "GEA")]


def load_pipeline(model, exclude=()):
    nlp = load_with_coreference(model, exclude)
    nlp.get_pipe("entity_ruler").add_patterns(PATTERNS)
    return nlp


@pytest.fixture(scope="module")
def pipeline(model):
    return load_pipeline(model)


def find_fact(facts, head, tail):
    return next(fact for fact in facts if (fact.head.name, fact.tail.id) == (head, tail))


def test_run_equals_aggregate_and_has_only_named_entities(pipeline, tmp_path):
    pipeline.to_disk(tmp_path / "model")
    extract_corpus(tmp_path / "model", write_texts(tmp_path / "texts.jsonl", TEXTS), run := tmp_path / "run")
    docs = pipeline.pipe([(text, doc_id) for doc_id, text in reversed(TEXTS.items())], as_tuples=True)
    assert_same_facts(facts := read_facts(run), pipeline.get_pipe("atfe_bag").aggregate(docs), 1e-4)
    assert [tuple(row.values()) for row in read_rows(run, "entities")] == [
        ("ORG:global energy agency", "Global Energy Agency", "ORG", ["GEA"]),
        ("ORG:norvex", "Norvex", "ORG", ["Norvex AG"]),
        ("PERSON:mira", "Mira", "PERSON", []),
        ("PERSON:omar", "Omar", "PERSON", []),
    ]
    (evidence,) = find_fact(facts, "Omar", "ORG:norvex").evidence
    assert (evidence.sentence, *evidence[6:]) == ("The company employs Omar.", 0.5, None, ("Norvex AG grew.", 0, 0, 9))
    anaphors = {(row["tail_text"], row["tail_id"]) for row in read_rows(run, "relations") if row["tail_antecedent"]}
    assert ("The company", "ORG:norvex") in anaphors


@pytest.mark.parametrize("excluded", ["relation_fusion", "atfe_bag"])
def test_antecedent_offsets_count_from_the_start_of_a_chunked_document(model, tmp_path, monkeypatch, excluded):
    monkeypatch.setattr(extractor, "CHUNK_CHARACTERS", 40)
    text, nlp = "Norvex AG employs Kofi and Lena.\n\nMira spoke. She founded Norvex.", load_pipeline(model, [excluded])
    nlp.to_disk(tmp_path / "model")
    extract_corpus(tmp_path / "model", write_texts(tmp_path / "texts.jsonl", {"a": text}), tmp_path / "run")
    (facts,) = DocumentFactExtractor(nlp, FactFilters()).iter_facts([("a", text)])
    assert_same_facts(facts, read_facts(tmp_path / "run"), 1e-4)
    assert find_fact(facts, "Mira", "ORG:norvex").evidence[0][6:] == (0.8, ("Mira spoke.", 34, 34, 38), None)


def test_stored_doc_has_the_link_score_and_follows_later_changes(pipeline):
    stored = DocBin(docs=[pipeline("Mira spoke. She founded Norvex.")], store_user_data=True).to_bytes()
    (doc,) = DocBin().from_bytes(stored).get_docs(pipeline.vocab)
    uncertain = find_fact(doc._.facts, "Mira", "ORG:norvex")
    assert uncertain.evidence[0].head_antecedent == ("Mira spoke.", 0, 0, 4)
    set_clusters(doc, [[member._replace(score=1.0) for member in cluster] for cluster in get_clusters(doc)])
    certain = find_fact(pipeline.get_pipe("atfe_bag").aggregate([doc]), "Mira", "ORG:norvex")
    assert uncertain.score == pytest.approx(0.8 * certain.score)


def test_doc_of_an_earlier_release_gives_facts_without_the_model(pipeline, monkeypatch):
    doc, pipe = pipeline("Mira founded Norvex. Norvex AG employs Mira."), pipeline.get_pipe("atfe_bag")
    expected = doc._.facts
    doc._.bag_sightings = {key: doc._.bag_sightings[key] for key in ("model", "rules", "mentions", "rows")}
    del doc._.bag_sightings["rules"]["signatures"]
    monkeypatch.setattr(type(pipe), "predict", None)
    assert len(expected[0].evidence) == 2
    assert doc._.facts == pipe.aggregate([doc]) == expected


@spacy.registry.misc("test.one_firm.v1")
def make_one_firm_resolver(name: str):
    return lambda names: {item.id: Entity("firm", name, "ORG") for item in names if item.type == "ORG"}


def test_aliases_and_resolver_change_a_finished_run_without_the_model(model, tmp_path, monkeypatch):
    texts = write_texts(tmp_path / "texts.jsonl", {"a": "Mira founded Norvex.", "b": "Omar and Mira founded Altair."})
    extract_corpus(model, texts, run := tmp_path / "run")
    monkeypatch.setattr(extractor.Extractor, "__call__", None)

    def get_firms():
        return [(row["tail_name"], row["documents"]) for row in read_rows(run, "facts") if row["head_name"] == "Mira"]

    (aliases := tmp_path / "aliases.csv").write_text("alias,name\nALTAIR,Norvex\n")
    CliRunner().invoke(app, ["extract", *map(str, (model, texts, run, "--aliases", aliases))], catch_exceptions=False)
    assert get_firms() == [("Norvex", 2)]
    assert {row["tail_id"] for row in read_rows(run, "relations")} == {"ORG:norvex"}
    (run / "facts.parquet").unlink()
    extract_corpus(model, texts, run)
    assert get_firms() == [("Norvex", 2)]
    aliases.write_text("alias,name\n")
    extract_corpus(model, texts, run, aliases=aliases)
    assert sorted(get_firms()) == [("Altair", 1), ("Norvex", 1)]

    config = spacy.util.load_config(model / "config.cfg")
    config["components"]["atfe_bag"]["resolver"] = {"@misc": "test.one_firm.v1", "name": "Firm"}
    config.to_disk(shutil.copytree(model, tmp_path / "custom") / "config.cfg")
    extract_corpus(tmp_path / "custom", texts, run)
    assert get_firms() == [("Firm", 2)]
    assert spacy.load(tmp_path / "custom")("Mira founded Norvex.")._.facts[0].tail.name == "Firm"


def test_alias_file_may_restrict_a_rule_to_a_type(tmp_path):
    (path := tmp_path / "aliases.tsv").write_text("Alias\tName\tType\nWashington\tQ23\tPERSON\nikea\tIKEA\t\n")
    assert read_alias_rules(path) == [AliasRule("Washington", "Q23", "PERSON"), AliasRule("ikea", "IKEA")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("from,to\nA,B\n", r"aliases\.csv: found no header with 'alias', 'name'.*Name the columns"),
        ("alias,name\nA,B\nC,\n", r"aliases\.csv, line 3: the row has no name\. Fill it in"),
        ("alias,name\nA,B\na,C\n", r"line 3: the alias 'a' has the name 'C', but 'B' at .*line 2\. Remove one row"),
        ("alias,name\nA,B\nB,A\n", r"line 2: the name 'B' is itself an alias of 'A' at .*line 3\. Give both"),
    ],
)
def test_invalid_alias_file_is_located_before_the_run_is_created(tmp_path, content, message):
    (path := tmp_path / "aliases.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        extract_corpus("model", tmp_path / "texts.jsonl", tmp_path / "run", aliases=path)
    assert not (tmp_path / "run").exists()
