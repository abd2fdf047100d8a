"""Training runs whose results are cached by config, so that an interrupted comparison can resume."""

from pathlib import Path
from typing import Any

import srsly
from spacy.cli.train import train
from thinc.api import Config

from relation_fusion.evaluation.metrics import compute_precision_recall_curve
from relation_fusion.evaluation.scoring import score_pipeline
from relation_fusion.io.outputs import write_atomically


def run_experiment(config: Config, corpus: Path, training: Path, result_path: Path, *, gpu_id: int) -> dict[str, Any]:
    """Return the test metrics of `config`, from `result_path` if that was written for the same config.

    corpus: a directory with train.spacy, dev.spacy (for the checkpoint and the threshold) and test.spacy
    training: the directory for the checkpoints
    """
    config = config.merge({"paths": {split: str(corpus / f"{split}.spacy") for split in ("train", "dev")}})
    config_text = config.to_str(interpolate=False)
    if not result_path.exists() or srsly.read_json(result_path).get("config") != config_text:
        training.mkdir(parents=True, exist_ok=True)
        (training / "config.cfg").write_text(config_text, encoding="utf-8")
        train(training / "config.cfg", training, use_gpu=gpu_id)
        model = str(training / "model-best")
        evaluation = score_pipeline(model, corpus / "test.spacy", dev=corpus / "dev.spacy", gpu_id=gpu_id)
        curve = compute_precision_recall_curve(evaluation.pairs)
        with write_atomically(result_path) as staged:
            srsly.write_json(staged, {**evaluation.metrics, "curve": curve, "config": config_text})
    return srsly.read_json(result_path)
