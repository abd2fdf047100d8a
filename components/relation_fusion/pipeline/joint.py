"""`relation_fusion` with the joint model, whose span classifier is trained in the same updates."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..aggregation.scores import find_admitted_labels
from ..candidates.pairs import CandidatePairs
from ..candidates.targets import align_targets
from ..layers.joint import MAX_SPAN_LENGTH
from ..layers.losses import compute_pair_loss
from ..models.joint import SpanScores, score_pairs, score_spans
from ..models.shim import Spec, get_shim
from ..schema.relations import get_mentions
from ..schema.supervision import get_evidence
from .mentions import create_span_targets, decode_mentions
from .relation_fusion import RelationFusion
from .statistics import CorpusStatistics

MIN_SPAN_LENGTH = 8
SPAN_LENGTH_QUANTILE = 0.998
EVIDENCE_DROPOUT = 0.2
"""The share of training Docs whose evidence is hidden, so that the recognizer also finds what the base misses."""
PREDICTED_MENTION_SHARE = 0.5
"""The share of training Docs in which the recognizer's errors replace or join the gold mentions."""
PREDICTED_MENTION_THRESHOLD, MAX_FALSE_MENTION_COUNT = 0.3, 4

SpanProbabilities = list[tuple[np.ndarray, np.ndarray]]
"""For each Doc, the (spans, 2) token bounds and the (spans, 1 + labels) probabilities."""


class JointRelationFusion(RelationFusion):
    @property
    def entity_labels(self) -> tuple[str, ...]:
        return tuple(get_shim(self.model).cfg.get("entities", {}).get("labels", ()))

    def create_spec(self, statistics: CorpusStatistics) -> Spec:
        lengths = list(statistics.mention_lengths.elements())
        entities = {
            "labels": sorted(statistics.entity_labels),
            "evidence_labels": sorted(statistics.evidence_labels),
            "max_length": int(np.clip(np.quantile(lengths, SPAN_LENGTH_QUANTILE), MIN_SPAN_LENGTH, MAX_SPAN_LENGTH)),
        }
        return super().create_spec(statistics) | {"entities": entities}

    def predict_spans(
        self, docs: Sequence[Doc], evidence: Sequence[Sequence[Span]], *, skip_plain_sentences: bool
    ) -> SpanProbabilities:
        """Return the span probabilities of `docs`, and keep the encoder states for the next call of `predict`."""
        self.require_trained()
        shim = get_shim(self.model)
        scores = score_spans(shim, docs, evidence, is_train=False, skip_plain_sentences=skip_plain_sentences)
        shim.backend.state_cache.update(scores.states)
        return _split_probabilities(scores)

    def backpropagate(self, examples: Sequence[Example], drop: float) -> float:
        shim, docs = get_shim(self.model), [example.reference for example in examples]
        shim.network.dropout.p = drop
        evidence = [() if np.random.random() < EVIDENCE_DROPOUT else get_evidence(doc) for doc in docs]
        spans = score_spans(shim, docs, evidence, is_train=True)
        span_targets = [
            create_span_targets(doc, get_mentions(doc, self.spans_key), bounds, self.entity_labels)
            for doc, bounds in zip(docs, spans.bounds, strict=True)
        ]
        targets = spans.logits.new_tensor(np.concatenate(span_targets))
        loss = compute_pair_loss(spans.logits, targets, ~targets.isnan(), multi_label=False)
        documents = [
            self._remove_unannotated_pairs(self._add_predicted_mentions(pairs, *probabilities))
            for pairs, probabilities in zip(self.get_update_pairs(examples), _split_probabilities(spans), strict=True)
        ]
        pair_targets: Any = [pairs.targets for pairs in documents]
        logits = score_pairs(shim, documents, spans.states, is_train=True)
        loss = (loss + self.compute_loss(documents, logits, np.concatenate(pair_targets))) / len(examples)
        loss.backward()
        return loss.item()

    def _remove_unannotated_pairs(self, pairs: CandidatePairs) -> CandidatePairs:
        """Return `pairs` without those whose types admit none of the labels that their Doc is annotated for."""
        if pairs.doc._.annotated_labels is None or pairs.targets is None:
            return pairs
        type_pairs = [(pairs.types[head], pairs.types[tail]) for head, tail in pairs.indices.tolist()]
        is_kept = (find_admitted_labels(type_pairs, self.get_fact_settings()) & ~np.isnan(pairs.targets)).any(axis=1)
        return replace(pairs, indices=pairs.indices[is_kept], targets=pairs.targets[is_kept])

    def _add_predicted_mentions(
        self, gold: CandidatePairs, bounds: np.ndarray, probabilities: np.ndarray
    ) -> CandidatePairs:
        """Return `gold`, or at random its like with some of the recognizer's false mentions."""
        doc, allow_nesting = gold.doc, self.spans_key is not None
        is_complete = doc._.relations_complete and doc._.annotated_entity_labels is None
        if not is_complete or doc._.entity_scores or np.random.random() >= PREDICTED_MENTION_SHARE:
            return gold
        predicted = decode_mentions(
            doc,
            bounds,
            probabilities,
            self.entity_labels,
            threshold=PREDICTED_MENTION_THRESHOLD,
            allow_nesting=allow_nesting,
        )
        errors = _subtract_spans(predicted, gold.mentions)[:MAX_FALSE_MENTION_COUNT]
        if not errors:
            return gold

        def is_replaced(span: Span) -> bool:
            if allow_nesting:
                return any((span.start, span.end) == (error.start, error.end) for error in errors)
            return any(span.start < error.end and error.start < span.end for error in errors)

        mentions = sorted([*errors, *(s for s in gold.mentions if not is_replaced(s))], key=lambda s: (s.start, s.end))
        pairs = self.get_candidate_rules().find_pairs(doc, mentions)
        return replace(pairs, targets=align_targets(pairs, gold, self.labels))


def _subtract_spans(spans: Iterable[Span], others: Iterable[Span]) -> list[Span]:
    keys = {(span.start, span.end, span.label) for span in others}
    return [span for span in spans if (span.start, span.end, span.label) not in keys]


@torch.no_grad()
def _split_probabilities(scores: SpanScores) -> SpanProbabilities:
    offsets = np.cumsum([len(bounds) for bounds in scores.bounds[:-1]], dtype=np.int64)
    return list(zip(scores.bounds, np.split(scores.logits.softmax(1).cpu().numpy(), offsets), strict=False))
