"""The last steps of `train`: calibration, development scores, the card and the saved files."""

import logging
import shutil
from pathlib import Path
from typing import Any

import srsly
from spacy.language import Language
from spacy.tokens import Doc
from thinc.api import Config

from ..backends.spacy_ops import CALLBACK_NAME
from ..evaluation.metrics import evaluate_examples, format_metrics, predict_examples
from ..pipeline.loading import get_entity_labels
from ..pipeline.privacy import copy_without_text_strings
from ..pipeline.shared_bag import SharedAtfeBag
from .destination import RECORD_DIRECTORY, is_trained_pipeline
from .options import TrainingOptions
from .recipe import Recipe

logger = logging.getLogger(__name__)


def calibrate_and_evaluate(nlp: Language, docs: list[Doc], options: TrainingOptions, recipe: Recipe) -> dict[str, Any]:
    """Calibrate the trained components on the development `docs`, and return the scores of the main one on them."""
    has_head = isinstance(dict(nlp.components).get("atfe_bag"), SharedAtfeBag)
    metrics: dict[str, Any] = {}
    for name in ("relation_fusion", "atfe_bag") if has_head else (options.main_component,):
        pipe: Any = nlp.get_pipe(name)
        # The other labels of the recognizer need no warning, because the training data has none of them.
        pipe.type_map = dict.fromkeys(sorted(get_entity_labels(nlp).difference(pipe.schema["types"]))) | pipe.type_map
        nlp.get_pipe_config(name).update(type_map=pipe.type_map)
        if any(doc._.unannotated_labels for doc in docs):
            continue  # One calibration serves all the labels, and these Docs have only some of them.
        examples = predict_examples(nlp, pipe, docs, gold_entities=recipe.model != "joint")
        errors = pipe.calibrate(examples, nlp=None if f"components.{name}.threshold" in options.settings else nlp)
        logger.info("Calibration error of %s on the development data: %.3f before, %.3f after", name, *errors.values())
        logger.info("Threshold: %s", pipe.threshold)
        metrics |= errors if name == options.main_component else {}
    pipe = nlp.get_pipe(options.main_component)
    for entities in ("gold",) if options.train_ner is False else ("gold", "predicted"):
        examples = predict_examples(nlp, pipe, docs, gold_entities=entities == "gold")
        metrics[f"{entities}_entities"] = scores = evaluate_examples(pipe, examples).metrics
        logger.info("Development data, %s entities: %s", entities, format_metrics(scores))
    return metrics


def save_pipeline(
    nlp: Language, directory: Path, options: TrainingOptions, configs: dict[str, Config], metrics: dict[str, Any]
) -> None:
    """Write `nlp` to `directory` with its card, and with the `configs` and `metrics` of its training."""
    base, records = Path(options.base), directory / RECORD_DIRECTORY
    _update_card(nlp.meta, options, metrics)
    settings = nlp.config["nlp"]
    settings["after_pipeline_creation"] = settings["after_pipeline_creation"] or {"@callbacks": CALLBACK_NAME}
    copy_without_text_strings(nlp).to_disk(directory)
    records.mkdir()
    for name in nlp.component_names if is_trained_pipeline(base) else ():
        for path in (base / RECORD_DIRECTORY / f"{name}{suffix}" for suffix in (".cfg", ".metrics.json")):
            if path.is_file():
                shutil.copy(path, records)
    for name, config in configs.items():
        config.to_disk(records / f"{name}.cfg", interpolate=False)
    srsly.write_json(records / f"{options.main_component}.metrics.json", metrics)


def _update_card(meta: dict[str, Any], options: TrainingOptions, metrics: dict[str, Any]) -> None:
    """Replace the base pipeline's description and scores. It becomes a source, and its license stays."""
    performance = {}
    if is_trained_pipeline(Path(options.base)):
        performance = {
            key: score
            for key, score in meta["performance"].items()
            if not key.startswith(f"{options.main_component}_dev")
        }
    elif meta["license"]:
        source = {key: meta[key] for key in ("url", "license", "author")}
        meta["sources"] = [
            {"name": f"{meta['lang']}_{meta['name']} {meta['version']}", **source},
            *meta.get("sources", []),
        ]
    performance |= {
        f"{options.main_component}_dev_{entities}_{measure}": metrics[entities][measure]
        for entities in ("gold_entities", "predicted_entities")
        for measure in ("precision", "recall", "f1")
        if entities in metrics
    }
    meta.update(description="", author="", email="", url="", name="relations", version="0.1.0", performance=performance)
