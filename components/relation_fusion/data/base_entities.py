"""The base pipeline's entities on gold Docs: as evidence for the joint recognizer, and as types for untyped data."""

from collections.abc import Iterable, Iterator
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc, Span

from ..pipeline.base import batch_docs
from ..schema.clusters import get_clusters, set_clusters
from ..schema.record import UNTYPED
from ..schema.relations import MENTIONS, get_annotations, set_relations
from ..schema.supervision import EVIDENCE
from .anaphors import find_anaphors, get_range
from .corpus import create_parsed_example

BATCH_SIZE = 128


def run_components(nlp: Language, names: Iterable[str], docs: list[Doc]) -> list[Doc]:
    """Return `docs` after the components `names` of `nlp`, enabled or not, and the encoders that they listen to."""
    pipes: list[Any] = [nlp.get_pipe(name) for name in names]
    if any(hasattr(node, "upstream_name") for pipe in pipes if hasattr(pipe, "model") for node in pipe.model.walk()):
        pipes[:0] = [pipe for _, pipe in nlp.pipeline if hasattr(pipe, "listeners")]
    for pipe in pipes:
        docs = list(pipe.pipe(docs)) if hasattr(pipe, "pipe") else list(map(pipe, docs))
    return docs


def _find_entities(docs: Iterable[Doc], base: Language, names: list[str]) -> Iterator[tuple[Doc, list[Span]]]:
    for batch in batch_docs(docs, BATCH_SIZE):
        predicted = run_components(base, names, [create_parsed_example(doc).predicted for doc in batch])
        for doc, result in zip(batch, predicted, strict=True):
            yield doc, [Span(doc, span.start, span.end, span.label_) for span in result.ents]


def add_evidence(docs: Iterable[Doc], base: Language, name: str) -> Iterator[Doc]:
    """Yield `docs` with the entities of the component `name` of `base` in the span group `EVIDENCE`."""
    for doc, entities in _find_entities(docs, base, [name]):
        doc.spans[EVIDENCE] = entities
        yield doc


def assign_base_types(docs: Iterable[Doc], base: Language, *, min_share: float = 0.0) -> Iterator[Doc]:
    """Yield `docs`, in which each untyped mention has the type of the entity of `base` that it overlaps most.

    An untyped anaphor has the type of its longest name.

    min_share: change nothing if `base` finds a smaller share of the untyped mentions in the first batch that has any
    """
    names = [name for name in base.pipe_names if "doc.ents" in base.get_pipe_meta(name).assigns]
    for batch in batch_docs(docs, BATCH_SIZE):
        untyped = [doc for doc in batch if names and any(span.label_ == UNTYPED for span in doc.ents)]
        results = list(_find_entities(untyped, base, names))
        is_found = [
            any(entity.start < span.end and span.start < entity.end for entity in entities)
            for doc, entities in (results if min_share else ())
            for span in doc.ents
            if span.label_ == UNTYPED
        ]
        if sum(is_found) < min_share * len(is_found):
            names, results = [], []
        for doc, entities in results:
            _set_types(doc, entities)
            min_share = 0.0
        yield from batch


def _set_types(doc: Doc, entities: list[Span]) -> None:
    token_labels = {index: entity.label_ for entity in entities for index in range(entity.start, entity.end)}
    anaphors = find_anaphors(doc)

    def retype(span: Span) -> Span:
        if span.label_ == UNTYPED and (anaphor := anaphors.get(get_range(span))):
            name = max(anaphor.names, key=lambda name: len(name.text), default=None)
            return Span(doc, span.start, span.end, retype(name).label_ if name else UNTYPED, kb_id=span.kb_id_)
        labels = [token_labels[index] for index in range(span.start, span.end) if index in token_labels]
        label = max(labels, key=labels.count) if labels and span.label_ == UNTYPED else span.label_
        return Span(doc, span.start, span.end, label, kb_id=span.kb_id_)

    relations = [r._replace(head=retype(r.head), tail=retype(r.tail)) for r in get_annotations(doc)]
    doc.ents = list(map(retype, doc.ents))
    if MENTIONS in doc.spans:
        doc.spans[MENTIONS] = list(map(retype, doc.spans[MENTIONS]))
    set_clusters(doc, [[member._replace(span=retype(member.span)) for member in c] for c in get_clusters(doc)])
    set_relations(doc, relations)
