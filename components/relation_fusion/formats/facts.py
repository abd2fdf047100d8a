"""Relations between entities, converted to relations between their mentions."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product

from ..schema.record import Diagnostics, Record, RelationRecord
from .builder import require_relation_count
from .names import find_nearest_pair
from .offsets import Range

EntityMentions = dict[int, dict[Range, int]]
"""By sentence index, the character range of each mention and its index in the record's spans."""

_SENTENCE_END = re.compile(r"\n|[.!?][)\"”]?\s+(?=[A-Z(\"“])")
_CONCEPT_SEPARATOR = re.compile("[|,;]")


def pair_mentions(head: EntityMentions, tail: EntityMentions, diagnostics: Diagnostics) -> Iterator[tuple[int, int]]:
    """Yield the span indices of all mentions of `head` and `tail` that share a sentence, or else of the nearest two."""
    shared_sentences = sorted(head.keys() & tail.keys())
    for sentence in shared_sentences:
        yield from product(head[sentence].values(), tail[sentence].values())
    if not shared_sentences:
        diagnostics["facts whose entities share no sentence, assigned to their nearest mentions"] += 1
        heads, tails = ({span: i for spans in e.values() for span, i in spans.items()} for e in (head, tail))
        head_span, tail_span = find_nearest_pair(list(heads), list(tails))
        yield heads[head_span], tails[tail_span]


def parse_concept_id(value: str) -> str | None:
    """Return the concept id of a biomedical mention, or None if it has none."""
    return None if value.strip() in ("", "-", "-1", "None") else value.strip()


def add_concept_facts(record: Record, facts: Iterable[tuple[str, str | None, str]], diagnostics: Diagnostics) -> None:
    """Add `facts`, each a head's concept id, a label and a tail's concept id, to `record` as relations.

    The formats that use concept ids have no sentences, so these are estimated from the punctuation.
    """
    sentence_starts = [match.end() for match in _SENTENCE_END.finditer(record.text)]
    entities: dict[str, EntityMentions] = defaultdict(lambda: defaultdict(dict))
    for index, (start, end, _, kb_id) in enumerate(record.spans):
        # A composite mention, such as "renal and hepatic failure", has several ids.
        for concept_id in {kb_id, *_CONCEPT_SEPARATOR.split(kb_id)} if kb_id else ():
            entities[concept_id][bisect_right(sentence_starts, start)][start, end] = index
    for head_id, label, tail_id in facts:
        # PubTator 3 writes the type before the id: "Disease|MESH:D001249".
        head, tail = (entities.get(id) or entities.get(id.partition("|")[2]) for id in (head_id, tail_id))
        if not (head and tail):
            diagnostics["facts about an entity with no mention, skipped"] += 1
            continue
        for head_index, tail_index in pair_mentions(head, tail, diagnostics):
            if head_index != tail_index:
                record.relations.append(RelationRecord(head_index, tail_index, label))
                require_relation_count(len(record.relations), record.location)
