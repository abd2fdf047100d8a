import re

import numpy as np
import pytest
import spacy
from spacy.tokens import Doc
from spacy.training import Example

from relation_fusion import Relation
from relation_fusion.aggregation.scores import apply_calibration
from relation_fusion.pipeline.calibration import choose_threshold, compute_calibration_error, fit_calibration
from relation_fusion.pipeline.scorers import compute_average_precision, score_semeval
from toy import get_shared_path

VOCAB = spacy.blank("en").vocab


def create_semeval_doc(*predictions):
    doc = Doc(VOCAB, ["one", "two"])
    relations = []
    for label, score in predictions:
        if match := re.fullmatch(r"(.+)\(e(\d),e\d\)", label):
            head, tail = (doc[:1], doc[1:]) if match[2] == "1" else (doc[1:], doc[:1])
            relations.append(Relation(head, match[1], tail, score))
    doc._.relations = relations
    return doc


@pytest.mark.parametrize(("case", "official"), [(1, 64.09), (2, 6.35), (3, 11.11), (5, 44.44)])
def test_semeval_macro_f1_is_the_official_scorers(case, official):
    directory = get_shared_path("data/semeval/scorer-cases")
    key, proposed = (
        dict(line.split() for line in (directory / f"{name}{case}.txt").read_text().splitlines() if line.strip())
        for name in ("answer_key", "proposed_answer")
    )
    examples = [Example(create_semeval_doc((proposed.get(id, ""), 1)), create_semeval_doc((key[id], 1))) for id in key]
    assert round(100 * score_semeval(examples)["rel_macro_f"], 2) == official


def test_semeval_counts_only_the_best_prediction_and_its_direction():
    predictions = create_semeval_doc(("A(e1,e2)", 0.6), ("A(e2,e1)", 0.9))
    scores = score_semeval(
        [Example(predictions, create_semeval_doc((gold, 1))) for gold in ("A(e2,e1)", "A(e1,e2)", "B(e1,e2)")]
    )
    assert scores["rel_per_type"]["A"] == pytest.approx({"p": 1 / 3, "r": 1 / 2, "f": 0.4})
    assert scores["rel_macro_f"] == pytest.approx(0.2)


def test_average_precision_counts_what_was_never_ranked():
    assert compute_average_precision([True, False, True], gold_count=4) == pytest.approx((1 + 2 / 3) / 4)


def test_calibration_undoes_overconfidence():
    generator = np.random.default_rng(0)
    probabilities = generator.uniform(size=20000)
    is_correct, scores = (
        (generator.uniform(size=20000) < probabilities).astype(float),
        apply_calibration(probabilities, [4, 2]),
    )
    calibration = fit_calibration(scores, is_correct)
    assert calibration == pytest.approx([0.25, -0.5], abs=0.04)
    assert (
        compute_calibration_error(apply_calibration(scores, calibration), is_correct)
        < 0.015
        < 0.15
        < compute_calibration_error(scores, is_correct)
    )


def test_threshold_falls_between_correct_and_incorrect_scores():
    assert 0.6 < choose_threshold(np.array([0.95, 0.9, 0.6, 0.55]), np.array([1, 1, 0, 0]), gold_count=2) < 0.9
    assert choose_threshold(np.array([0.99, 0.01]), np.array([1, 0]), gold_count=1) == 0.5
