"""Detection of the mentions in a document, and their linking to the entities of the knowledge base."""

from bisect import bisect_left
from collections.abc import Iterator

from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from ..aggregation.entities import resolve_entities
from ..aggregation.spelling import normalize_name
from ..coreference.lexicon import PERSON_TYPES
from ..schema.record import Diagnostics
from .knowledge_base import KnowledgeBase


class MentionMatcher:
    def __init__(self, kb: KnowledgeBase, diagnostics: Diagnostics) -> None:
        self.kb = kb
        self.diagnostics = diagnostics
        self.names = sorted(kb.ids_by_name)

    def find_mentions(self, doc: Doc, sentence_starts: set[int]) -> list[Span]:
        """Return the entities of `doc` and the matches of the table's names, in text order. The longest overlap wins.

        A mention has no label unless the base pipeline found it, and no `kb_id` if its name is ambiguous.
        """
        entity_ranges = {(span.start, span.end) for span in doc.ents}
        token_texts = {token.text for token in doc}
        matches = [span for span in self._find_occurrences(doc) if (span.start, span.end) not in entity_ranges]
        names = [span for span in matches if self._is_proper_name(span, sentence_starts, token_texts)]
        self.diagnostics["matches of common words, such as 'us' for 'US', skipped"] += len(matches) - len(names)
        mentions = filter_spans([*doc.ents, *names])
        linked = [
            Span(doc, span.start, span.end, span.label, kb_id=id)
            for span, id in zip(mentions, self._link_mentions(mentions), strict=True)
        ]
        self.diagnostics["mentions of ambiguous names, excluded from pairs"] += sum(not span.kb_id for span in linked)
        return [span for span in linked if span.label or span.kb_id]

    def _find_occurrences(self, doc: Doc) -> Iterator[Span]:
        """Yield the spans of `doc` that match a name. Prefix search makes this independent of a name's tokenization."""
        text = doc.text
        for first in doc:
            # `normalize_name` drops an article and a possessive, but only the base's entities may include them.
            if first.is_space or first.lower_ == "the":
                continue
            previous = ""
            for last in doc[first.i :]:
                name = normalize_name(text[first.idx : last.idx + len(last)])
                index = bisect_left(self.names, name)
                if index == len(self.names) or not self.names[index].startswith(name) or last.text.count("\n") > 1:
                    break
                if self.names[index] == name != previous:
                    yield doc[first.i : last.i + 1]
                previous = name

    def _is_proper_name(self, span: Span, sentence_starts: set[int], token_texts: set[str]) -> bool:
        """Return whether `span`, which the base pipeline did not label, is a name. Case is the only evidence."""
        text = span.text
        if len(span) == 1 and span[0].is_stop:
            return len(text) > 1 and text.isupper()
        if normalize_name(text) in self.kb.lowercase_names:
            return True
        if text.istitle() and len(span) == 1 and span.start in sentence_starts:
            return text.lower() not in token_texts  # A sentence's first word is always capitalized.
        return not text.islower()

    def _get_candidate_ids(self, span: Span) -> set[str]:
        if span.kb_id_ in self.kb.types:  # The base has an entity linker, which used the context.
            return {span.kb_id_}
        if len(span) == 1 and span[0].is_lower and (span[0].is_stop or span[0].like_num):
            # The base labels "second" and "three" as numbers, which must not match the names "Second" and "Three".
            return self.kb.ids_by_name[span.text] if span.text in self.kb.lowercase_names else set()
        return self.kb.ids_by_name.get(normalize_name(span.text), set())

    def _link_mentions(self, mentions: list[Span]) -> list[str]:
        candidates = [self._get_candidate_ids(span) for span in mentions]
        linked = [
            Span(span.doc, span.start, span.end, span.label, kb_id=min(ids) if len(ids) == 1 else "")
            for span, ids in zip(mentions, candidates, strict=True)
        ]
        entities = resolve_entities(linked, [self._get_resolution_type(span) for span in linked], {})
        # Only a full name in the same document disambiguates a short name.
        return [
            entity.id if len(ids) < 2 or entity.id in ids else ""
            for entity, ids in zip(entities, candidates, strict=True)
        ]

    def _get_resolution_type(self, span: Span) -> str:
        """Return the type within which `span` is resolved. The table's person type may differ from the base's."""
        types = [span.label_, *self.kb.types.get(span.kb_id_, ())]
        return "PERSON" if any(name.casefold() in PERSON_TYPES for name in types) else span.label_
