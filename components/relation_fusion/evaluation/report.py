"""An evaluation as one HTML page that needs no network."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count

from ..io.templates import generate_page, serialize_page_data
from ..pipeline.calibration import MIN_CALIBRATION_SCORE, compute_reliability_bins
from .advice import group_errors
from .metrics import compute_precision_recall_curve
from .plots import plot_lines, plot_type_features
from .reasons import ADVICE_BY_REASON, CAUSE_TITLES
from .results import Evaluation, PredictionError, ScoredPair, get_scores_and_targets

MAX_MATRIX_LABELS = 100  # The size of the confusion matrix is quadratic in this.


def render_report(evaluation: Evaluation) -> str:
    """Return the HTML page for `evaluation`."""
    predicted = [pair for pair in evaluation.pairs if evaluation.is_predicted(pair)]
    gold, errors = [pair for pair in evaluation.pairs if pair.gold], evaluation.get_errors()
    label_counts = Counter(pair.label for pair in (*gold, *predicted))
    page = generate_page(
        "report",
        scripts=["report.js"],
        data=_serialize_errors(errors),
        metrics=evaluation.metrics,
        threshold=evaluation.threshold,
        error_groups=group_errors(errors),
        cause_titles=CAUSE_TITLES,
        cause_counts=Counter((error.pair.label, error.cause) for error in errors),
        precision_recall_plot=_plot_precision_recall(evaluation, predicted, len(gold)),
        reliability_plot=_plot_reliability(evaluation.pairs),
        type_plot=evaluation.type_features and plot_type_features(*evaluation.type_features),
        min_binned_score=MIN_CALIBRATION_SCORE,
        confusion_counts=_count_confusions(predicted, errors),
        matrix_labels=sorted(label for label, _ in label_counts.most_common(MAX_MATRIX_LABELS)),
        label_count=len(label_counts),
    )
    return "".join(page)


def _serialize_errors(errors: Sequence[PredictionError]) -> str:
    """Return the page's data. Errors index the reasons, and the sentences, which many of them share."""
    sentences: dict[tuple[str | int | None, str], int] = defaultdict(count().__next__)
    reason_indices = {reason: index for index, reason in enumerate(ADVICE_BY_REASON)}
    rows = []
    for pair, gold_label, predicted_label, reason, _ in errors:
        citation = sentences[pair.doc_id, pair.sentence], *pair.head_span, *pair.tail_span
        labels = gold_label or "", predicted_label or ""
        score = None if pair.skip_reason else round(pair.score, 3)
        rows.append(
            (pair.gold, *labels, reason_indices[reason], pair.skip_detail, score, pair.head, pair.tail, *citation)
        )
    reasons = [(reason, advice.cause) for reason, advice in ADVICE_BY_REASON.items()]
    data = {"causes": CAUSE_TITLES, "reasons": reasons, "sentences": list(sentences), "errors": rows}
    return serialize_page_data(data)


def _count_confusions(
    predicted: Sequence[ScoredPair], errors: Sequence[PredictionError]
) -> dict[str | None, Counter[str | None]]:
    """Return counts by gold label, then by predicted label. None stands for no relation.

    A false positive that is matched with a false negative is not counted again. Rows therefore sum to the gold
    counts, and columns to the predicted counts.
    """
    counts: dict[str | None, Counter[str | None]] = defaultdict(Counter)
    for pair in predicted:
        counts[pair.label][pair.label] += pair.gold
    for error in errors:
        counts[error.gold_label][error.predicted_label] += error.pair.gold or error.gold_label is None
    return counts


def _plot_precision_recall(evaluation: Evaluation, predicted: Sequence[ScoredPair], gold_count: int) -> str:
    if not (curve := compute_precision_recall_curve(evaluation.pairs)):
        return ""
    # Recomputed, because a custom scorer's precision and recall may lie off the curve.
    hit_count, text = sum(pair.gold for pair in predicted), f"threshold {evaluation.threshold:g}"
    labels = [(hit_count / max(gold_count, 1), hit_count / len(predicted), text)] if predicted else []
    return plot_lines({"Model": curve}, x_label="Recall", y_label="Precision", point_labels=labels)


def _plot_reliability(pairs: Sequence[ScoredPair]) -> str:
    if not (bins := compute_reliability_bins(*get_scores_and_targets(pairs))):
        return ""
    labels = [(mean_score, accuracy, f"{count:,}") for mean_score, accuracy, count in bins]
    series = {"Model": [(x, y) for x, y, _ in labels]}
    return plot_lines(series, x_label="Mean score", y_label="Accuracy", point_labels=labels, diagonal=True)
