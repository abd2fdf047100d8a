"""Warnings about an evaluation, and the fixes for its errors."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spacy.training import Example

from ..pipeline.base import PairPipe
from .pairs import find_candidate_keys
from .reasons import ADVICE_BY_REASON, UNKNOWN_LABEL, UNKNOWN_TYPE
from .results import Evaluation, PredictionError

MIN_SKIPPED_FRACTION = 0.05  # Of the gold relations, for a warning about one reason.
MIN_SCORED_GOLD_COUNT = 20  # With fewer, and fewer than half, the absence of predictions is not blamed on training.
CONSTANT_FRACTION = 0.9  # A label that is predicted for this fraction of the pairs counts as predicted for all.
MAX_DETAILS = 4


class ErrorGroup(NamedTuple):
    """The errors with one reason."""

    reason: str
    error_count: int
    details: str  # The most frequent details with their counts, such as "ORG: 12; GPE: 3".
    fix: str


def group_errors(errors: Sequence[PredictionError]) -> list[ErrorGroup]:
    """Return a group for each reason of `errors`, largest first."""
    details_by_reason: dict[str, Counter[str]] = defaultdict(Counter)
    for error in errors:
        details_by_reason[error.reason][error.detail] += 1
    groups = []
    for reason, counts in details_by_reason.items():
        details = [f"{detail}: {count:,}" for detail, count in counts.most_common(MAX_DETAILS) if detail]
        details += ["…"] * (len(counts) > MAX_DETAILS)
        groups.append(ErrorGroup(reason, counts.total(), "; ".join(details), ADVICE_BY_REASON[reason].fix))
    return sorted(groups, key=lambda group: -group.error_count)


def iter_warnings(evaluation: Evaluation, pipe: PairPipe, examples: Sequence[Example]) -> Iterator[str]:
    """Yield a message for each problem that makes the scores of `evaluation` on `examples` much lower."""
    gold = [pair for pair in evaluation.pairs if pair.gold]
    for group in group_errors([error for error in evaluation.get_errors() if error.pair.skip_reason]):
        if group.error_count >= MIN_SKIPPED_FRACTION * len(gold):
            details = f" ({group.details})" if group.details else ""
            known_types = f" The model knows {', '.join(pipe.cfg['types'])}." if group.reason == UNKNOWN_TYPE else ""
            share = f"{group.error_count:,} of the {len(gold):,} gold relations"
            yield f"{share} were never scored: {group.reason}{details}.{known_types} {group.fix}"
    if unknown_labels := sorted({pair.label for pair in gold if not pair.is_label_known}):
        yield (
            f"The model was not trained on the labels {', '.join(unknown_labels)}, so they count as false negatives. "
            + ADVICE_BY_REASON[UNKNOWN_LABEL].fix
        )
    scored_gold = Counter(pair.label for pair in gold if pair.is_label_known and not pair.skip_reason)
    if any(map(evaluation.is_predicted, evaluation.pairs)):
        yield from _iter_single_label_warning(evaluation, pipe, examples, scored_gold)
    elif scored_gold.total() >= min(len(gold) / 2, MIN_SCORED_GOLD_COUNT):
        yield (
            f"The model predicts 'no relation' (NA) for every pair at threshold={evaluation.threshold}, although it "
            f"scored {scored_gold.total():,} of the {len(gold):,} gold relations. Lower the threshold, or train it "
            "for more epochs or on more positive examples."
        )


def _iter_single_label_warning(
    evaluation: Evaluation, pipe: PairPipe, examples: Sequence[Example], scored_gold: Counter[str]
) -> Iterator[str]:
    """Yield a warning if one label is predicted for nearly every pair, or is the only one of several to be."""
    predicted = [pair for pair in evaluation.pairs if evaluation.is_predicted(pair)]
    ((label, count),) = Counter(pair.label for pair in predicted).most_common(1)
    keys = [key for key, is_annotated in find_candidate_keys(pipe, examples).items() if is_annotated]
    pair_count = len(set(map(frozenset, keys))) if label in pipe.symmetric else len(keys)
    negative_count = pair_count - scored_gold[label]
    false_count = sum(pair.label == label and not pair.gold for pair in predicted)
    other_labels = ", ".join(sorted(scored_gold.keys() - {label}))
    if negative_count > 0 and false_count >= CONSTANT_FRACTION * negative_count:
        problem = f"{negative_count:,} of them have another label or none"
    elif other_labels and count == len(predicted):
        problem = f"the data also has {other_labels}, which it never predicts"
    else:
        return
    yield (
        f"The model predicts one label, {label}, for {count:,} of the {pair_count:,} pairs, although {problem}. "
        "Train it for more epochs, on more examples of each label and of no relation, or with a pretrained --encoder."
    )
