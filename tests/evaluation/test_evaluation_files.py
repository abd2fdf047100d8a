"""The output files of `evaluate`, and which existing files it replaces."""

import pytest
import srsly

from relation_fusion import InputError
from relation_fusion.evaluation.files import OUTPUT_NAMES, require_replaceable_outputs, write_evaluation
from relation_fusion.evaluation.results import Evaluation, ScoredPair


@pytest.fixture
def output_directory(tmp_path):
    pair = ScoredPair(0, "met", True, 0.0, "Ada", "Bo", "d", "Ada met Bo", (0, 3), (8, 10), "an entity was not found")
    keys = ("documents", "gold", "precision", "recall", "f1", "macro_f1", "auc", "calibration_error")
    metrics = {**dict.fromkeys(keys, 0), "component": "relation_fusion", "per_label": {}, "warnings": []}
    write_evaluation(Evaluation([pair], 0.5, metrics), tmp_path)
    return tmp_path


def test_errors_file_has_documented_keys(output_directory):
    assert list(srsly.read_jsonl(output_directory / "errors.jsonl")) == [
        {
            "kind": "missed",
            "label": "met",
            "score": 0.0,
            "head": "Ada",
            "tail": "Bo",
            "doc_id": "d",
            "sentence": "Ada met Bo",
            "head_span": [0, 3],
            "tail_span": [8, 10],
            "unasked": "an entity was not found",
            "cause": "entity_missed",
            "reason": "an entity was not found",
            "detail": "",
        }
    ]


@pytest.mark.parametrize("name", OUTPUT_NAMES)
def test_modified_output_requires_overwrite(output_directory, name):
    require_replaceable_outputs(output_directory, [])
    with (output_directory / name).open("a") as file:
        file.write("\n")
    with pytest.raises(InputError, match=f"{name} was not written by.*--overwrite"):
        require_replaceable_outputs(output_directory, [])
    require_replaceable_outputs(output_directory, [], overwrite=True)


def test_overwrite_never_replaces_an_input(output_directory):
    with pytest.raises(InputError, match="would overwrite the input"):
        require_replaceable_outputs(output_directory, [output_directory / "errors.jsonl"], overwrite=True)


def test_output_must_be_a_directory(output_directory):
    with pytest.raises(InputError, match="is a file"):
        require_replaceable_outputs(output_directory / "metrics.json", [], overwrite=True)
