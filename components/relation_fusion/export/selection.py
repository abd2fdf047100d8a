"""The facts of a run that pass the filters, as streams or tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..extraction.manifest import read_manifest
from ..extraction.tables import open_tables
from ..schema.errors import InputError
from ..schema.facts import AntecedentSentence, Entity, Evidence, Fact

FETCH_SIZE = 2048
FLAT_COLUMNS = {
    "score": "double",
    "sentences": "long",
    "documents": "long",
    "fact_id": "long",
    "doc_id": "string",
    "sentence": "string",
    "antecedents": "string",
}
"""A fact's columns in formats without nesting, with the type names that Neo4j and GraphML share."""

_SELECT_IDS = """
CREATE TEMPORARY TABLE selected AS
SELECT fact_id FROM facts
WHERE round(score, 6) >= $min_score AND sentences >= $min_sentences AND documents >= $min_documents
    AND (len($labels::VARCHAR[]) = 0 OR list_contains($labels::VARCHAR[], label))
ORDER BY fact_id LIMIT $top
"""
_ENTITIES = """
SELECT id, name, type, aliases FROM entities
WHERE id IN (SELECT unnest([head_id, tail_id]) FROM facts SEMI JOIN selected USING (fact_id))
ORDER BY id
"""
_FACT_TABLE = """
SELECT fact_id, head_id, head_name, head_type, label, tail_id, tail_name, tail_type,
    round(score, 6) AS score, sentences, documents
FROM facts SEMI JOIN selected USING (fact_id)
"""
_EVIDENCE_TABLE = """
SELECT fact_id, rank, doc_id, sentence, sentence_start, head_start, head_end, tail_start, tail_end,
    round(weight, 6) AS weight, round(link_score, 6) AS link_score, head_antecedent, tail_antecedent
FROM evidence SEMI JOIN selected USING (fact_id)
"""
_FACTS = f"FROM ({_FACT_TABLE}) LEFT JOIN ({_EVIDENCE_TABLE}) USING (fact_id) ORDER BY fact_id, rank"


@dataclass(frozen=True)
class FactFilters:
    min_score: float = 0
    labels: Sequence[str] = ()  # An empty sequence selects every label.
    min_sentences: int = 0
    min_documents: int = 0
    top: int | None = None  # The maximum fact count, applied after the other filters.

    def validate(self, known_labels: Sequence[str], source: str) -> None:
        """Raise `InputError` if a filter is invalid. `known_labels` are the labels of `source`, such as "run"."""
        if not 0 <= self.min_score <= 1:
            raise InputError(f"min_score must be from 0 to 1; it is {self.min_score}.")
        if self.top is not None and self.top < 1:
            raise InputError(f"top must be 1 or more; it is {self.top}.")
        if isinstance(self.labels, str):
            raise InputError(f"labels must be a list; it is {self.labels!r}. Write labels=[{self.labels!r}].")
        if unknown_labels := [label for label in self.labels if label not in known_labels]:
            raise InputError(
                f"{unknown_labels[0]!r} is not a label of this {source}. "
                f"Choose from {', '.join(map(repr, sorted(known_labels))) or 'none: it has no labels'}."
            )


class RankedFact(NamedTuple):
    fact_id: int
    head: Entity
    label: str
    tail: Entity
    score: float
    sentences: int
    documents: int
    evidence: list[Evidence]

    def to_dict(self) -> dict[str, Any]:
        """Return `Fact.to_dict` with `fact_id` and the counts."""
        return self._asdict() | Fact(self.head, self.label, self.tail, self.score, self.evidence).to_dict()

    def get_flat_values(self) -> list[Any]:
        """Return the values of `FLAT_COLUMNS`, with the top-ranked sentence."""
        best = self.evidence[0] if self.evidence else None
        citation = (best.doc_id, best.sentence, best.join_antecedents()) if best else ("", "", "")
        return [self.score, self.sentences, self.documents, self.fact_id, *citation]


class FactSelection:
    """The iterators share one connection, so exhaust one before starting the next."""

    def __init__(self, database: DuckDBPyConnection, filters: FactFilters, known_labels: Sequence[str]) -> None:
        filters.validate(known_labels, "run")
        self.database = database
        database.execute(_SELECT_IDS, {**vars(filters), "labels": list(filters.labels)})
        counts = database.execute("SELECT (SELECT count(*) FROM selected), (SELECT count(*) FROM facts)")
        ((self.fact_count, self.total_count),) = counts.fetchall()

    def iter_entities(self) -> Iterator[tuple[Entity, list[str]]]:
        """Yield the entities of the selected facts with their aliases, ordered by id."""
        return ((Entity(*entity), aliases) for *entity, aliases in self._iter_rows(_ENTITIES))

    def iter_facts(self) -> Iterator[RankedFact]:
        """Yield the selected facts in descending order of score."""
        for fact, rows in groupby(self._iter_rows(_FACTS), key=itemgetter(slice(11))):
            evidence = [_create_evidence(*row[12:]) for row in rows if row[11] is not None]
            yield RankedFact._make((fact[0], Entity(*fact[1:4]), fact[4], Entity(*fact[5:8]), *fact[8:], evidence))

    def read_tables(self) -> dict[str, pa.Table]:
        """Return the selected rows of the tables `facts`, `entities` and `evidence`."""
        queries = {
            "facts": f"{_FACT_TABLE} ORDER BY fact_id",
            "entities": _ENTITIES,
            "evidence": f"{_EVIDENCE_TABLE} ORDER BY fact_id, rank",
        }
        return {name: self.database.sql(query).to_arrow_table() for name, query in queries.items()}

    def _iter_rows(self, query: str) -> Iterator[tuple[Any, ...]]:
        result = self.database.execute(query)
        while rows := result.fetchmany(FETCH_SIZE):
            yield from rows


def _create_evidence(doc_id: str, sentence: str, start: int, *columns: Any) -> Evidence:
    head_start, head_end, tail_start, tail_end, weight, link_score, *structs = columns
    antecedents = (struct and AntecedentSentence(**struct) for struct in structs)
    offsets = (head_start, head_end), (tail_start, tail_end)
    return Evidence(doc_id, sentence, start, *offsets, weight, link_score, *antecedents)


@contextmanager
def open_selection(run: Path, filters: FactFilters) -> Iterator[FactSelection]:
    """Yield the facts of the local directory `run` that pass `filters`."""
    with open_tables(run) as database:
        yield FactSelection(database, filters, read_manifest(run).rules.labels)
