"""The `relation_fusion_entities` component: mentions from the span classifier of a joint `relation_fusion`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.pipeline import Pipe
from spacy.scorer import Scorer, get_ner_prf
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import filter_spans

from ..schema.errors import InputError
from ..schema.relations import get_mentions
from ..schema.supervision import get_evidence
from .base import batch_docs, get_source
from .joint import JointRelationFusion, SpanProbabilities
from .mentions import decode_mentions

PRESET_IOB_VALUES = (1, 3)
"""The values of `token.ent_iob` for a token that is inside an entity, starts one, or is blocked."""


class EntityRecognizer(Pipe):
    """Sets `doc.ents`, and the span group that `source` reads, if any. Entities that are already set are kept.

    source: the name of the `relation_fusion` component that has the weights
    evidence: the name of a recognizer, normally disabled, whose entities are a feature
    keep_evidence: also keep its entities whose labels the model does not have
    skip_plain_sentences: look for no mentions in the sentences of `find_plain_tokens`
    """

    def __init__(
        self,
        nlp: Language,
        name: str,
        *,
        source: str,
        evidence: str | None,
        keep_evidence: bool,
        threshold: float,
        skip_plain_sentences: bool,
    ) -> None:
        if not 0 < threshold <= 1:
            raise InputError(f"The threshold of '{name}' must be above 0 and at most 1; it is {threshold}.")
        self.nlp, self.name, self.source_name, self.evidence_name = nlp, name, source, evidence
        self.keep_evidence, self.threshold, self.skip_plain_sentences = keep_evidence, threshold, skip_plain_sentences

    @property
    def source(self) -> JointRelationFusion:
        return get_source(self.nlp, self.name, self.source_name, JointRelationFusion)

    @property
    def labels(self) -> tuple[str, ...]:
        components = dict[str | None, Any](self.nlp.components)
        kept = getattr(components.get(self.evidence_name), "labels", ()) if self.keep_evidence else ()
        return tuple(dict.fromkeys([*getattr(components.get(self.source_name), "entity_labels", ()), *kept]))

    def __call__(self, doc: Doc) -> Doc:
        self.annotate([doc])
        return doc

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        for docs in batch_docs(stream, batch_size):
            try:
                self.annotate(docs)
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)  # type: ignore[call-arg, arg-type]
            else:
                yield from docs

    def annotate(self, docs: Sequence[Doc]) -> SpanProbabilities:
        """Set the mentions of `docs`, and return the probabilities of all their spans."""
        source, preset = self.source, [_get_preset_spans(doc) for doc in docs]
        if self.evidence_name is None:
            evidence = [get_evidence(doc) for doc in docs]
        else:
            recognizer = get_source(self.nlp, self.name, self.evidence_name, Pipe)
            evidence = [doc.ents for doc in recognizer.pipe(docs)]
        scores = source.predict_spans(docs, evidence, skip_plain_sentences=self.skip_plain_sentences)
        labels, spans_key = source.entity_labels, source.spans_key
        for doc, fixed, entities, probabilities in zip(docs, preset, evidence, scores, strict=True):
            options: dict[str, Any] = {"threshold": self.threshold, "allow_nesting": spans_key is not None}
            mentions = decode_mentions(doc, *probabilities, labels, fixed=fixed, **options)
            outer = filter_spans(_remove_overlapping(mentions, fixed))
            if self.keep_evidence:
                outer += _remove_overlapping([span for span in entities if span.label_ not in labels], [*fixed, *outer])
            doc.set_ents([*outer, *(s for s in fixed if s.label)], blocked=[s for s in fixed if not s.label])
            if spans_key is not None:
                existing = doc.spans.get(spans_key, ())
                doc.spans[spans_key] = list({(s.start, s.end): s for s in (*mentions, *doc.ents, *existing)}.values())
        return scores

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        if (spans_key := self.source.spans_key) is None:
            return get_ner_prf(examples)
        return Scorer.score_spans(
            examples, "ents", getter=lambda doc, _: get_mentions(doc, spans_key), allow_overlap=True
        )


def _get_preset_spans(doc: Doc) -> list[Span]:
    """Return the entities of `doc`, and an unlabelled span for each blocked token."""
    iob, types = doc.to_array(["ENT_IOB", "ENT_TYPE"]).reshape(-1, 2).T
    blocked = np.flatnonzero(np.isin(iob, PRESET_IOB_VALUES) & (types == 0)).tolist()
    return [*doc.ents, *(doc[index : index + 1] for index in blocked)]


def _remove_overlapping(spans: Iterable[Span], others: Iterable[Span]) -> list[Span]:
    covered = {index for span in others for index in range(span.start, span.end)}
    return [span for span in spans if covered.isdisjoint(range(span.start, span.end))]
