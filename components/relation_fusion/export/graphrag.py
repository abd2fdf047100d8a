"""The Parquet tables for GraphRAG's bring-your-own-graph workflow."""

import html
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import batched
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5

import pyarrow as pa
import pyarrow.parquet as pq

from ..extraction.tables import FLOAT, INTEGER, TEXT, make_schema
from ..schema.facts import Entity
from .directory import write_directory
from .jsonl import to_json
from .selection import FactSelection, RankedFact

MAX_DESCRIPTION_FACTS = 5
ROW_GROUP_SIZE = 16_384
_IDS, _ID_LIST = make_schema(human_readable_id=INTEGER, id=TEXT), pa.list_(TEXT)
_ELEMENT = make_schema(_IDS, description=TEXT, text_unit_ids=_ID_LIST)
SCHEMAS = {
    "entities.parquet": make_schema(_ELEMENT, title=TEXT, type=TEXT, frequency=INTEGER, degree=INTEGER),
    "relationships.parquet": make_schema(_ELEMENT, source=TEXT, target=TEXT, weight=FLOAT, combined_degree=INTEGER),
    "text_units.parquet": make_schema(
        _IDS, text=TEXT, n_tokens=INTEGER, document_id=TEXT, entity_ids=_ID_LIST, relationship_ids=_ID_LIST
    ),
}

_Row = tuple[Any, ...]


def write_graphrag(selection: FactSelection, directory: Path, *, overwrite: bool) -> None:
    """Write `selection` to `directory`, as `write_directory` does."""
    with write_directory(directory, list(SCHEMAS), format_name="GraphRAG", overwrite=overwrite) as staged:
        graph = _FactGraph(selection)
        tables = graph.iter_entity_rows(), graph.iter_relationship_rows(), graph.iter_text_unit_rows()
        for (name, schema), rows in zip(SCHEMAS.items(), tables, strict=True):
            with pq.ParquetWriter(staged / name, schema) as writer:
                for batch in batched(((index, *row) for index, row in enumerate(rows)), ROW_GROUP_SIZE):
                    writer.write_table(pa.table(list(zip(*batch, strict=True)), schema))


class _FactGraph:
    """The facts of each entity, pair and sentence. The rows have the columns of `SCHEMAS` after the first."""

    def __init__(self, selection: FactSelection) -> None:
        self.entities = dict(selection.iter_entities())
        self.titles = _create_titles(self.entities)
        self.by_entity: dict[str, list[RankedFact]] = defaultdict(list)
        # As in GraphRAG's own tables, an ordered pair has one relationship.
        self.by_pair: dict[tuple[str, str], list[RankedFact]] = defaultdict(list)
        self.by_sentence: dict[_Row, list[RankedFact]] = defaultdict(list)
        for fact in selection.iter_facts():
            self.by_entity[fact.head.id].append(fact)
            self.by_entity[fact.tail.id].append(fact)
            self.by_pair[fact.head.id, fact.tail.id].append(fact)
            for key in _iter_sentence_keys(fact):
                self.by_sentence[key].append(fact)
        self.degrees = Counter(id for pair in set(map(frozenset, self.by_pair)) for id in pair)
        self.get_id = cache(_compute_id)

    def iter_entity_rows(self) -> Iterator[_Row]:
        for (id, name, type), aliases in self.entities.items():
            facts = self.by_entity[id]
            other_names = f", also called {', '.join(aliases)}" if aliases else ""
            description = " ".join(
                [f"{name} ({type}){other_names}.", *map(_describe_fact, facts[:MAX_DESCRIPTION_FACTS])]
            )
            unit_ids = self._get_text_unit_ids(facts)
            yield self.get_id(id), description, unit_ids, self.titles[id], type, len(unit_ids), self.degrees[id]

    def iter_relationship_rows(self) -> Iterator[_Row]:
        for (head, tail), facts in self.by_pair.items():
            element = self.get_id(head, tail), " ".join(map(_describe_fact, facts)), self._get_text_unit_ids(facts)
            weight = round(sum(fact.score for fact in facts), 6)
            yield *element, self.titles[head], self.titles[tail], weight, self.degrees[head] + self.degrees[tail]

    def iter_text_unit_rows(self) -> Iterator[_Row]:
        for key, facts in self.by_sentence.items():
            (doc_id, sentence, _), pairs = key, dict.fromkeys((fact.head.id, fact.tail.id) for fact in facts)
            entity_ids = [self.get_id(id) for id in dict.fromkeys(id for pair in pairs for id in pair)]
            relationship_ids = [self.get_id(*pair) for pair in pairs]
            yield self.get_id(*key), sentence, len(sentence.split()), doc_id, entity_ids, relationship_ids

    def _get_text_unit_ids(self, facts: Sequence[RankedFact]) -> list[str]:
        return list(dict.fromkeys(self.get_id(*key) for fact in facts for key in _iter_sentence_keys(fact)))


def _iter_sentence_keys(fact: RankedFact) -> Iterator[_Row]:
    """Yield the document id, text and offset of each sentence that states `fact` or names one of its entities."""
    for evidence in fact.evidence:
        yield evidence[:3]
        yield from ((evidence.doc_id, *antecedent[:2]) for antecedent in evidence.get_antecedents().values())


def _create_titles(entities: Iterable[Entity]) -> Mapping[str, str]:
    """Return a distinct title for each entity id. GraphRAG joins relationships to entities by title."""
    entity_ids: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for id, name, _ in entities:
        # GraphRAG's clustering normalizes titles in this way, and then omits each entity whose title has changed.
        while name != (normalized := html.unescape(name).upper().strip()):
            name = normalized
        title = name
        while not title or title in entity_ids:
            counts[name] += 1
            title = f"{name} ({counts[name] + 1})".strip()
        entity_ids[title] = id
    return {id: title for title, id in entity_ids.items()}


def _describe_fact(fact: RankedFact) -> str:
    return f"{fact.head.name} {fact.label.replace('_', ' ')} {fact.tail.name}."


def _compute_id(*key: str | int) -> str:
    return str(uuid5(NAMESPACE_URL, to_json(key)))
