"""Counts of the knowledge base's entities in the texts, by the type that the base pipeline predicts."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from spacy.tokens import Span

from ..schema.record import UNTYPED
from .knowledge_base import KnowledgeBase


class MentionStatistics:
    def __init__(self, kb: KnowledgeBase) -> None:
        self.kb = kb
        self.text_count = 0
        self.entity_types: dict[str, Counter[str]] = defaultdict(Counter)
        """The counts of the base pipeline's types for every mentioned entity."""

    def add_text(self, mentions: Iterable[Span]) -> None:
        self.text_count += 1
        for span in mentions:
            if span.kb_id_ in self.kb.types:
                self.entity_types[span.kb_id_].update(filter(None, [span.label_]))

    def infer_types(self) -> dict[str, str]:
        """Return, by entity id, the type for the mentions that the base pipeline missed.

        A type that only the table uses would leak the positives. So the table's PER is mapped to the base's most
        common type for the other PER entities.
        """
        declared = {id: _get_most_common(self.kb.types[id]) for id in self.entity_types}
        base_types: dict[str, Counter[str]] = defaultdict(Counter)
        for id, types in self.entity_types.items():
            if declared[id] and types:
                base_types[declared[id]][_get_most_common(types)] += 1
        return {
            id: _get_most_common(types) or _get_most_common(base_types[declared[id]]) or declared[id] or UNTYPED
            for id, types in self.entity_types.items()
        }


def _get_most_common(counts: Counter[str]) -> str:
    """Return the most common key of `counts`. Ties are broken alphabetically, independently of the input order."""
    return min(counts, key=lambda name: (-counts[name], name), default="")
