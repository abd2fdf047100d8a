"""Finished runs, built from facts without a model, and their export."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from typer.testing import CliRunner

from relation_fusion import Entity, Evidence, Fact
from relation_fusion.aggregation.scores import FactSettings
from relation_fusion.cli import app
from relation_fusion.extraction.manifest import Manifest, write_manifest
from relation_fusion.extraction.tables import TABLES
from relation_fusion.schema.facts import AntecedentSentence

MIRA, NORVEX = Entity("Q42", "Mira Holt", "PERSON"), Entity("ORG:norvex systems", "Norvex Systems", "ORG")
OSLO, OMAR = Entity("GPE:oslo", "Oslo", "GPE"), Entity("PERSON:omar", "Omar", "PERSON")
SPECIAL_TEXTS = [
    *("=1+1", "<script>alert(1)</script>", 'say "hi", \\"', "two\nlines\r\nor\rthree", "a;b", "a;=1+1", " padded "),
    *("nul\x00bell\x07", "\x85\u2028\u2029", "]]>&amp;", "😀 שלום", "'); DROP TABLE facts; --", "ends\\"),
    *("a`b", "a%60b", "a\\u0060b", "a\\u0022b"),
    *("a b", "a%20b", "a_20_b", "a/b#c?", ".", "..", "%2E"),
]


def make_evidence(doc_id, sentence="Mira Holt founded Norvex.", weight=0.5):
    return Evidence(doc_id, sentence, 100, (100, 109), (118, 124), weight)


FACTS = [
    Fact(
        MIRA,
        "founded",
        NORVEX,
        0.9,
        [make_evidence("a", weight=0.75), make_evidence("b", "Mira Holt started Norvex.", 0.25)],
    ),
    Fact(MIRA, "works_for", NORVEX, 0.8, [make_evidence("a"), make_evidence("a", "Mira Holt manages Norvex.")]),
    Fact(NORVEX, "based_in", OSLO, 0.7, [make_evidence("c")]),
    Fact(OMAR, "founded", NORVEX, 0.6, []),
]
# The same text in every string field.
SPECIAL_FACTS = [
    Fact(Entity(text, text, text), text, NORVEX, 0.5, [make_evidence(text, text)]) for text in SPECIAL_TEXTS
]


LINKED_EVIDENCE = Evidence(
    "a",
    "She founded it.",
    40,
    (40, 43),
    (52, 54),
    1.0,
    0.72,
    AntecedentSentence("Then Mira Holt spoke.", 18, 23, 32),
    AntecedentSentence("Norvex is young.", 1, 1, 7),
)
LINKED_FACT = Fact(MIRA, "founded", NORVEX, 0.7, [LINKED_EVIDENCE])


def run_export(run, output, *options):
    result = CliRunner().invoke(app, ["export", str(run), str(output), *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return output


def write_run(directory, facts: list[Fact], aliases=None) -> Path:
    """Write a run with `facts`, in order, and return `directory`. Each evidence item is also a relation."""
    rows = {name: [] for name in TABLES}
    entities = {entity.id: entity for fact in facts for entity in (fact.head, fact.tail)}.values()
    rows["entities"] = [(*entity, (aliases or {}).get(entity.id, [])) for entity in sorted(entities)]
    for fact_id, (head, label, tail, score, evidence) in enumerate(facts):
        counts = len(evidence), len({item.doc_id for item in evidence})
        rows["facts"].append((fact_id, *head, label, *tail, score, *counts))
        for rank, (doc_id, sentence, start, head_span, tail_span, weight, *links) in enumerate(evidence):
            rows["evidence"].append(
                (fact_id, rank, str(doc_id), sentence, start, *head_span, *tail_span, weight, *links)
            )
            triple = *head, *head_span, label, *tail, *tail_span
            rows["relations"].append((str(doc_id), *triple, score, sentence, start, *links))
    directory = Path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    for name, schema in TABLES.items():
        table = pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows[name]], schema)
        pq.write_table(table, directory / f"{name}.parquet")
    settings = FactSettings(sorted({fact.label for fact in facts}), [], False, [1, 0], 0.5, 5)
    write_manifest(directory, Manifest(model="synthetic", rules=settings, finished=True))
    return directory
