"""The scored pairs of an evaluation, and its errors."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from . import reasons


@dataclass(frozen=True, slots=True)
class ScoredPair:
    """A (head, tail) pair with one label that is gold, was scored by the model, or both."""

    pair_key: Hashable  # Equal for all labels of the same head and tail.
    label: str
    gold: bool
    score: float  # 0 if the pair was not scored, or scored below `LOWEST_SCORE`.
    head: str
    tail: str
    doc_id: str | int | None = None
    sentence: str = ""  # For a fact, its highest-ranked evidence, or else a gold sentence.
    head_span: tuple[int, int] = (0, 0)  # Character offsets in `sentence`.
    tail_span: tuple[int, int] = (0, 0)
    skip_reason: str = ""  # Why a gold pair was not a candidate: a constant of `reasons`.
    skip_detail: str = ""  # The mention or the entity types that `skip_reason` refers to.
    spurious_entity: str = ""  # The head or the tail, if the gold data does not have it.
    is_label_known: bool = True


class PredictionError(NamedTuple):
    """A false negative or a false positive, with its cell in the confusion matrix. None stands for no relation."""

    pair: ScoredPair
    gold_label: str | None
    predicted_label: str | None
    reason: str
    detail: str

    @property
    def kind(self) -> str:
        return "missed" if self.pair.gold else "false"

    @property
    def cause(self) -> str:
        return reasons.ADVICE_BY_REASON[self.reason].cause


@dataclass
class Evaluation:
    """Scored pairs in descending order of score, and their metrics at `threshold`."""

    pairs: list[ScoredPair]
    threshold: float
    metrics: dict[str, Any] = field(default_factory=dict)
    type_features: tuple[list[str], np.ndarray] | None = None

    def is_predicted(self, pair: ScoredPair) -> bool:
        return pair.score > 0 and pair.score >= self.threshold

    def get_errors(self) -> list[PredictionError]:
        """Return the false positives and false negatives by descending score error, with non-candidates last."""
        pairs_by_key = defaultdict(list)
        for pair in self.pairs:
            if pair.gold != self.is_predicted(pair):
                pairs_by_key[pair.pair_key].append(pair)
        errors = (error for pairs in pairs_by_key.values() for error in _match_errors(pairs))
        return sorted(
            errors, key=lambda error: (bool(error.pair.skip_reason), -abs(error.pair.gold - error.pair.score))
        )


def _match_errors(pairs: list[ScoredPair]) -> Iterator[PredictionError]:
    """Yield the errors of one head and tail. False negatives are matched one to one with false positives."""
    for match in zip_longest((pair for pair in pairs if pair.gold), (pair for pair in pairs if not pair.gold)):
        gold_label, predicted_label = (pair.label if pair else None for pair in match)
        for pair in filter(None, match):
            yield PredictionError(pair, gold_label, predicted_label, *_get_reason(pair, gold_label, predicted_label))


def _get_reason(pair: ScoredPair, gold_label: str | None, predicted_label: str | None) -> tuple[str, str]:
    """Return the reason for the error `pair`, and its detail."""
    if pair.skip_reason:
        return pair.skip_reason, pair.skip_detail
    if pair.spurious_entity:
        return reasons.SPURIOUS_ENTITY, pair.spurious_entity
    if not pair.is_label_known:
        return reasons.UNKNOWN_LABEL, pair.label
    if gold_label is not None and predicted_label is not None:
        return reasons.WRONG_LABEL, f"{predicted_label} instead of {gold_label}"
    return reasons.BELOW_THRESHOLD if pair.gold else reasons.SPURIOUS_RELATION, pair.label


def get_scores_and_targets(pairs: Iterable[ScoredPair]) -> tuple[np.ndarray, np.ndarray]:
    """Return the nonzero scores of `pairs`, and their targets: 1 for a gold pair, otherwise 0."""
    scores, targets = np.array([(pair.score, pair.gold) for pair in pairs if pair.score]).reshape(-1, 2).T
    return scores, targets
