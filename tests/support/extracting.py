"""Helpers for the tests of corpus runs."""

import json
import re
from pathlib import Path
from zipfile import ZipFile

import pyarrow.parquet as pq
import pytest
import spacy
from spacy.language import Language

from relation_fusion import Entity, Evidence, Fact
from relation_fusion.extraction.tables import TABLES
from relation_fusion.schema.clusters import ClusterMember, set_clusters
from relation_fusion.schema.facts import AntecedentSentence
from toy import generate_sentences

SAVED = Path(__file__).parents[1] / "saved"


def unpack_model(directory):
    """Unpack a tiny trained pipeline with both components into `directory`, and return its path."""
    ZipFile(SAVED / "format-1.zip").extractall(directory)
    return directory / "pipeline"


@Language.component("toy_coref")
def link_toy_anaphors(doc):
    """Link "She" to the previous person with probability 0.8, and "the company" to the previous firm with 0.5."""
    clusters = {}
    for pattern, label, score in (("She", "PERSON", 0.8), ("[Tt]he company", "ORG", 0.5)):
        for anaphor in (doc.char_span(*match.span()) for match in re.finditer(pattern, doc.text)):
            if names := [span for span in doc.ents if span.label_ == label and span.end <= anaphor.start]:
                clusters.setdefault(names[-1].start, [ClusterMember(names[-1])]).append(ClusterMember(anaphor, score))
    set_clusters(doc, clusters.values())
    return doc


def load_with_coreference(model, exclude=()):
    """Return the pipeline `model` with `toy_coref`. It accepts every label, because it was trained on no anaphor."""
    config = {"components": {name: {"threshold": 0.0} for name in ("relation_fusion", "atfe_bag")}}
    nlp = spacy.load(model, exclude=exclude, config=config)
    nlp.add_pipe("toy_coref", after="entity_ruler")
    return nlp


def make_toy_texts(count, seed=0):
    sentences = [text for text, _ in generate_sentences(3 * count, seed)]
    return {f"s{seed}d{index}": " ".join(sentences[3 * index : 3 * index + 3]) for index in range(count)}


def write_texts(path, texts):
    pairs = texts.items() if isinstance(texts, dict) else texts
    path.write_text("".join(json.dumps({"id": id, "text": text}) + "\n" for id, text in pairs))
    return path


def read_rows(run, name):
    return pq.read_table(run / f"{name}.parquet").to_pylist()


def read_rejects(run):
    return [json.loads(line) for line in (run / "rejects.jsonl").read_text().splitlines()]


def read_parquet_files(run):
    """Return the rows of every table and shard in `run`, by relative path."""
    return {str(path.relative_to(run)): pq.ParquetFile(path).read().to_pylist() for path in run.rglob("*.parquet")}


def read_facts(run):
    facts = []
    for index, row in enumerate(read_rows(run, "facts")):
        assert row["fact_id"] == index
        head, tail = (Entity(*(row[f"{role}_{field}"] for field in Entity._fields)) for role in ("head", "tail"))
        facts.append(Fact(head, row["label"], tail, row["score"], []))
    for fact_id, rank, doc_id, sentence, start, *columns in map(dict.values, read_rows(run, "evidence")):
        assert rank == len(facts[fact_id].evidence)
        head, tail, scores = tuple(columns[:2]), tuple(columns[2:4]), columns[4:6]
        antecedents = (struct and AntecedentSentence(**struct) for struct in columns[6:])
        facts[fact_id].evidence.append(Evidence(doc_id, sentence, start, head, tail, *scores, *antecedents))
    return facts


def approximate_rows(rows, **tolerance):
    return [{k: pytest.approx(v, **tolerance) if isinstance(v, float) else v for k, v in row.items()} for row in rows]


def assert_same_tables(actual_run, expected_run):
    """A score depends slightly on its batch. Every other value, and the order of the rows, must be equal."""
    for name in ("documents", *TABLES):
        assert read_rows(actual_run, name) == approximate_rows(read_rows(expected_run, name), abs=1e-4), name


def assert_same_facts(actual, expected, tolerance):
    def get_exact_fields(facts):
        return [(*fact[:3], [evidence._replace(weight=0) for evidence in fact.evidence]) for fact in facts]

    def get_float_fields(facts):
        return [value for fact in facts for value in (fact.score, *(evidence.weight for evidence in fact.evidence))]

    assert get_exact_fields(actual) == get_exact_fields(expected)
    assert get_float_fields(actual) == pytest.approx(get_float_fields(expected), abs=tolerance)
