"""The viewer: a run's facts as one self-contained HTML page."""

from collections import defaultdict
from itertools import count
from typing import Any, TextIO

from ..io.templates import generate_page, serialize_page_data
from ..schema.errors import InputError
from ..schema.facts import Evidence
from .selection import FactSelection

MAX_FACTS = 100_000
MAX_CHARACTERS = 200_000_000  # A browser's maximum string length is a little over twice this.
SCRIPTS = [f"viewer-{name}.js" for name in ("data", "state", "list", "overview", "graph", "evidence", "events")]


def write_viewer(selection: FactSelection, file: TextIO, *, title: str) -> None:
    hint = "Select fewer with --top, --min-score, --min-sentences or --label, or export to another format."
    if selection.fact_count > MAX_FACTS:
        raise InputError(f"A page holds up to {MAX_FACTS:,} facts, not {selection.fact_count:,}. {hint}")
    data = _serialize_graph(selection)
    if len(data) > MAX_CHARACTERS:
        raise InputError(f"A page holds up to {MAX_CHARACTERS:,} characters, not {len(data):,}. {hint}")
    file.writelines(generate_page("viewer", scripts=SCRIPTS, data=data, title=title))


def _serialize_graph(selection: FactSelection) -> str:
    """Return `selection` as the page's data. Facts index the entities, labels and sentences."""
    entities = [(*entity, aliases) for entity, aliases in selection.iter_entities()]
    entity_indices = {entity_id: index for index, (entity_id, *_) in enumerate(entities)}
    labels: dict[str, int] = defaultdict(count().__next__)
    sentences: dict[tuple[str | int, str], int] = defaultdict(count().__next__)

    def serialize_evidence(evidence: Evidence) -> list[Any]:
        """Return the sentence, weight and four offsets, and then a sentence and four offsets for each antecedent."""
        doc_id, sentence, start, head, tail, weight = evidence[:6]
        row: list[Any] = [sentences[doc_id, sentence], round(weight, 2), *(offset - start for offset in (*head, *tail))]
        antecedents: dict[tuple[int, str], list[int]] = defaultdict(lambda: [0] * 4)
        for role, item in evidence.get_antecedents().items():
            offsets = [item.start - item.sentence_start, item.end - item.sentence_start]
            antecedents[item.sentence_start, item.sentence][slice(2) if role == "head" else slice(2, 4)] = offsets
        return row + [[sentences[doc_id, text], *offsets] for (_, text), offsets in sorted(antecedents.items())]

    facts = []
    for fact in selection.iter_facts():
        evidence = list(map(serialize_evidence, fact.evidence))
        triple = entity_indices[fact.head.id], labels[fact.label], entity_indices[fact.tail.id]
        # The page filters by the score that it displays.
        facts.append((*triple, round(fact.score, 2), fact.sentences, fact.documents, evidence))
    data = {"entities": entities, "labels": list(labels), "sentences": list(sentences), "facts": facts}
    return serialize_page_data(data)
