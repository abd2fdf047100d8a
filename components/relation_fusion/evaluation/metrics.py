"""Metrics of a component's predictions on gold data."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from ..data.corpus import create_gold_entity_example
from ..pipeline.atfe_bag import AtfeBag
from ..pipeline.base import PairPipe
from ..pipeline.calibration import compute_calibration_error
from ..pipeline.scorers import LOWEST_SCORE, RelationKey, compute_average_precision, compute_prf_scores
from ..schema.errors import InputError
from ..schema.relations import get_relations, set_relations
from .advice import iter_warnings
from .anaphors import substitute_arguments
from .pairs import collect_scored_pairs
from .reasons import CAUSE_TITLES
from .results import Evaluation, ScoredPair, get_scores_and_targets

PRECISION_RANKS = (100, 200, 300)
TARGET_PRECISIONS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
METRIC_TITLES = {"precision": "precision", "recall": "recall", "f1": "F1", "macro_f1": "macro-F1", "auc": "AUC"}


def get_component(nlp: Language, name: str | None) -> PairPipe:
    """Return the relation component `name` of `nlp`, or the first one if `name` is None."""
    for pipe_name, pipe in nlp.pipeline:
        if isinstance(pipe, PairPipe) and name in (None, pipe_name):
            return pipe
    raise InputError(
        f"The pipeline has no {name or 'relation_fusion or atfe_bag'} component that extracts relations: "
        f"{nlp.pipe_names}. Check MODEL and --component."
    )


def predict_examples(nlp: Language, pipe: PairPipe, docs: Iterable[Doc], *, gold_entities: bool) -> list[Example]:
    """Return an Example for each gold Doc in `docs`, with the predictions of `pipe` down to `LOWEST_SCORE`.

    gold_entities: give `pipe` the gold mentions and clusters; otherwise the preceding components run on the raw text
    """
    upstream = nlp.pipeline[: nlp.pipe_names.index(pipe.name)]
    docs = (substitute_arguments(doc, pipe.get_candidate_rules()) for doc in docs)
    if gold_entities:
        examples = [create_gold_entity_example(doc) for doc in docs]
        enabled = [name for name, other in upstream if pipe.name in getattr(other, "listening_components", ())]
    else:
        examples = [Example(nlp.make_doc(doc.text), doc) for doc in docs]
        enabled = [name for name, other in upstream if not isinstance(other, PairPipe)]
    disabled = [name for name in nlp.pipe_names if name not in (*enabled, pipe.name)]
    threshold, pipe.threshold = pipe.threshold, LOWEST_SCORE
    try:
        predicted = nlp.pipe((example.predicted for example in examples), disable=disabled)
        return [Example(doc, example.reference) for doc, example in zip(predicted, examples, strict=True)]
    finally:
        pipe.threshold = threshold


def evaluate_examples(pipe: PairPipe, examples: Sequence[Example], *, labels: Sequence[str] = ()) -> Evaluation:
    """Return the evaluation of `examples`, from `predict_examples`, at `pipe.threshold` on `labels` or all labels."""
    pairs = collect_scored_pairs(pipe, examples, labels=labels)
    evaluation = Evaluation(pairs, pipe.threshold)
    gold = [RelationKey(pair.pair_key, pair.label, None) for pair in pairs if pair.gold]
    if not gold:
        hint = f" among {list(labels)}. Check --label." if labels else ". Evaluate on annotated data."
        raise InputError(f"The data has no gold relation to score against{hint}")
    predicted = [RelationKey(pair.pair_key, pair.label, None) for pair in pairs if evaluation.is_predicted(pair)]
    scores = compute_prf_scores([(gold, predicted)])
    if not labels and not isinstance(pipe, AtfeBag):
        # The component's scorer takes precedence, because SemEval's allows only one prediction per sentence.
        for doc in (example.predicted for example in examples):
            set_relations(doc, [relation for relation in get_relations(doc) if relation.score >= pipe.threshold])
        scores |= pipe.score(examples)
    hits, gold_counts = [pair.gold for pair in pairs if pair.score], Counter(key.label for key in gold)
    cause_counts = Counter(error.cause for error in evaluation.get_errors())
    evaluation.metrics = {
        "component": pipe.name,
        "documents": len(examples),
        "gold": len(gold),
        "threshold": pipe.threshold,
        "precision": scores["rel_micro_p"],
        "recall": scores["rel_micro_r"],
        "f1": scores["rel_micro_f"],
        "macro_f1": scores["rel_macro_f"],
        **({"typed_f1": scores["rel_typed_f"]} if "rel_typed_f" in scores else {}),
        "auc": compute_average_precision(hits, len(gold)),
        "precision_at": {str(rank): sum(hits[:rank]) / rank for rank in PRECISION_RANKS if rank <= len(hits)},
        "target_precision": find_operating_points(pairs),
        "calibration_error": compute_calibration_error(*get_scores_and_targets(pairs)),
        "never_asked": sum(bool(pair.skip_reason) for pair in pairs),
        "errors_by_cause": {cause: cause_counts[cause] for cause in CAUSE_TITLES},
        "per_label": {
            label: {"precision": prf["p"], "recall": prf["r"], "f1": prf["f"], "gold": gold_counts[label]}
            for label, prf in scores["rel_per_type"].items()
        },
        "warnings": list(iter_warnings(evaluation, pipe, examples)),
    }
    return evaluation


def compute_precision_recall_curve(pairs: Sequence[ScoredPair]) -> list[tuple[float, float]]:
    """Return (recall, precision) at each distinct score, descending. Recall includes the unscored gold `pairs`."""
    _, _, recall, precision = _sweep_thresholds(pairs)
    return list(zip(recall.tolist(), precision.tolist(), strict=True))


def find_operating_points(pairs: Sequence[ScoredPair]) -> dict[str, dict[str, float] | None]:
    """Return for each of `TARGET_PRECISIONS` the threshold with the highest recall, or None if none reaches it."""
    scores, counts, recall, precision = _sweep_thresholds(pairs)

    def find_point(target: float) -> dict[str, float] | None:
        if not len(indices := np.flatnonzero(precision >= target)):
            return None
        index = indices[recall[indices].argmax()]  # The first of equal recalls has the highest precision.
        score, next_score = float(scores[index]), scores[index + 1 :].max(initial=LOWEST_SCORE)
        # The shortest decimal that selects the same pairs, because a fixed number of digits could select others.
        decimals = (math.floor(score * 10**digits) / 10**digits for digits in range(2, 16))
        return {
            "threshold": next((decimal for decimal in decimals if next_score < decimal <= score), score),
            "precision": float(precision[index]),
            "recall": float(recall[index]),
            "predicted": int(counts[index]),
        }

    return {str(target): find_point(target) for target in TARGET_PRECISIONS}


def _sweep_thresholds(pairs: Sequence[ScoredPair]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct scores of `pairs`, descending, and the prediction count, recall and precision at each."""
    scores, targets = get_scores_and_targets(sorted(pairs, key=lambda pair: -pair.score))
    last_indices = np.flatnonzero(np.diff(scores, append=0))
    true_positives, counts = targets.cumsum()[last_indices], last_indices + 1
    recall = true_positives / max(sum(pair.gold for pair in pairs), 1)
    return scores[last_indices], counts, recall, true_positives / counts


def format_metrics(metrics: dict[str, Any]) -> str:
    """Return the main scores of `metrics` on one line, followed by one line per warning."""
    scores = ", ".join(f"{title} {metrics[key]:.3f}" for key, title in METRIC_TITLES.items())
    return "\n".join([scores, *metrics["warnings"]])
