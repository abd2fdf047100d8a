"""Why a component did not score a gold relation."""

from functools import cached_property
from itertools import chain
from typing import NamedTuple

from spacy.tokens import Doc, Span

from ..data.anaphors import find_anaphors
from ..pipeline.base import PairPipe
from ..schema.clusters import CLUSTER_KEY
from ..schema.relations import Relation, get_mentions
from . import reasons

Offsets = tuple[int, int]


class Diagnosis(NamedTuple):
    reason: str = ""  # A constant of `reasons`, or empty for a pair that was scored.
    detail: str = ""


def get_offsets(span: Span) -> Offsets:
    return span.start_char, span.end_char


class SkipDiagnoser:
    """Compares gold relations with the mentions and the candidate pairs of one predicted Doc."""

    def __init__(self, pipe: PairPipe, doc: Doc) -> None:
        self._doc, self._rules, self._known_types = doc, pipe.get_candidate_rules(), pipe.cfg["types"]

    @cached_property
    def _mentions(self) -> dict[Offsets, Span]:
        # Of several mentions with the same offsets, one that `type_map` does not ignore takes precedence.
        spans = chain(get_mentions(self._doc, self._rules.spans_key), self._rules.find_mentions(self._doc).mentions)
        return {get_offsets(span): span for span in spans}

    @cached_property
    def _candidates(self) -> set[tuple[Offsets, Offsets]]:
        return set(self._rules.find_pairs(self._doc).get_offsets())

    @cached_property
    def _candidates_of_any_type(self) -> set[tuple[Offsets, Offsets]]:
        return set(self._rules._replace(type_pairs=None).find_pairs(self._doc).get_offsets())

    def diagnose_relation(self, relation: Relation) -> Diagnosis:
        """Return why the mentions of `relation` are not a candidate pair, with an empty reason if they are one."""
        gold_spans, type_pairs = (relation.head, relation.tail), self._rules.type_pairs or ()
        for span in gold_spans:
            if get_offsets(span) not in self._mentions:
                if get_offsets(span) in find_anaphors(span.doc):
                    return Diagnosis(reasons.ANAPHOR_NOT_LINKED, span.text.lower())
                groups = (group for key, group in self._doc.spans.items() if not CLUSTER_KEY.fullmatch(key))
                is_found = get_offsets(span) in map(get_offsets, chain(self._doc.ents, *groups))
                return Diagnosis(reasons.ENTITY_NOT_READ if is_found else reasons.ENTITY_NOT_FOUND, span.label_)
        offsets = get_offsets(relation.head), get_offsets(relation.tail)
        orders = {offsets, offsets[::-1]} if relation.label in self._rules.symmetric else {offsets}
        if orders & self._candidates:
            return Diagnosis()
        spans = [self._mentions[offset] for offset in offsets]
        types = list(map(self._map_type, spans))
        if None not in types and not orders & self._candidates_of_any_type:
            return Diagnosis(reasons.OUTSIDE_RULES)
        for span, name in zip(spans, types, strict=True):
            if name is None or (type_pairs and name not in self._known_types):
                return Diagnosis(reasons.UNKNOWN_TYPE, span.label_)
        gold_types = list(map(self._map_type, gold_spans))
        if any(list(pair) == gold_types for pair in type_pairs) and (diagnosis := self._compare_types(relation)):
            return diagnosis
        return Diagnosis(reasons.UNKNOWN_TYPE_PAIR, " → ".join(map(str, types)))

    def diagnose_fact(self, relation: Relation) -> Diagnosis:
        """Return why `relation` added no sentence to the bag of its gold entities."""
        diagnosis = self.diagnose_relation(relation)
        return diagnosis if diagnosis.reason else self._compare_types(relation) or Diagnosis(reasons.WRONG_ENTITY_ID)

    def _compare_types(self, relation: Relation) -> Diagnosis | None:
        for expected in (relation.head, relation.tail):
            actual = self._mentions[get_offsets(expected)]
            if self._map_type(actual) != self._map_type(expected):
                return Diagnosis(reasons.WRONG_TYPE, f"{actual.label_} instead of {expected.label_ or 'no type'}")
        return None

    def _map_type(self, span: Span) -> str | None:
        return self._rules.type_map.get(span.label_, span.label_)
