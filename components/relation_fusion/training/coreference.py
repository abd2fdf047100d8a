"""Training the head of `relation_fusion_coref` on a pipeline whose other weights stay as they are."""

import logging
import random
from collections.abc import Sequence
from math import ceil
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import fix_random_seed, minibatch
from thinc.api import Adam

from ..data.sources import load_docs
from ..io.outputs import create_staging_directory
from ..models.coreference import LinkInputs
from ..pipeline.base import PairPipe, batch_docs
from ..pipeline.coreference import CoreferenceResolver
from ..pipeline.joint import JointRelationFusion
from ..pipeline.loading import activate_gpu, load_pipeline
from ..schema.clusters import get_cluster_keys, set_clusters
from ..schema.errors import InputError
from ..schema.record import Diagnostics
from .assembly import COREFERENCE_COMPONENT, attach_coreference
from .destination import publish_pipeline, require_destination
from .finishing import save_pipeline
from .options import TrainingOptions

logger = logging.getLogger(__name__)

DEFAULT_EPOCHS, BATCH_SIZE, LEARN_RATE, WEIGHT_DECAY = 10, 32, 1e-3, 0.1
HELD_OUT_INTERVAL = 10

PreparedExample = tuple[Example, LinkInputs]


def train_coreference(data: Path, dev: Path | None, output: Path, options: TrainingOptions) -> None:
    """Write the pipeline `options.base` to `output`, with a coreference head that is trained on `data`."""
    _validate_options(options)
    require_destination(output, [data, dev], overwrite=options.overwrite)
    activate_gpu(options.gpu_id)
    nlp = load_pipeline(options.base)
    if not isinstance(dict(nlp.components).get("relation_fusion"), JointRelationFusion):
        raise InputError(
            f"The coreference head reads the encoder of a joint model, and --base {options.base} has none. Give a "
            "pipeline that `train --ner` wrote, such as en_relations_starter."
        )
    train_docs = _load_clustered_docs(data, nlp, options)
    if dev is not None:
        dev_docs = _load_clustered_docs(dev, nlp, options)
    else:
        dev_docs = train_docs[1::HELD_OUT_INTERVAL]
        del train_docs[1::HELD_OUT_INTERVAL]
    fix_random_seed(options.settings.get("system.seed", 0))
    pipe = attach_coreference(nlp, "relation_fusion.CorefHead.v1")
    pipe.initialize(list)
    with create_staging_directory(output.resolve()) as directory:
        logger.info("Encoding %s documents", f"{len(train_docs) + len(dev_docs):,}")
        dev_examples = _prepare_examples(dev_docs, nlp, pipe)
        epochs = ceil(options.epochs or DEFAULT_EPOCHS)
        scores = _run_epochs(pipe, _prepare_examples(train_docs, nlp, pipe), dev_examples, epochs)
        metrics = {"predicted_entities": {key: scores[f"coref_{key[0]}"] for key in ("precision", "recall", "f1")}}
        save_pipeline(nlp, directory / "pipeline", options, {}, metrics)
        publish_pipeline(directory / "pipeline", output.resolve(), is_finished=True)
    logger.info("Saved the pipeline in %s", output)


def _validate_options(options: TrainingOptions) -> None:
    unused = {
        "--encoder or --preset": options.encoder or options.teacher_encoder,
        "--teacher or --texts": options.teacher or options.texts,
        "--replace-labels": options.replace_labels,
        "--symmetric": options.symmetric,
        "--sentences": options.sentences != 1,
        "--ner": options.train_ner,
        "--set, except for system.seed,": options.settings.keys() - {"system.seed"},
    }
    for name, value in unused.items():
        if value:
            raise InputError(f"{name} does not apply to --component {COREFERENCE_COMPONENT}. Leave it out.")


def _load_clustered_docs(path: Path, nlp: Language, options: TrainingOptions) -> list[Doc]:
    diagnostics = Diagnostics()
    docs = [doc for doc in load_docs(path, nlp, diagnostics, options.annotations) if get_cluster_keys(doc)]
    if not docs:
        raise InputError(f"{path} has no coreference cluster. Give data with `clusters`, such as GUM or GAP.")
    for reason, count in diagnostics.items():
        logger.info("  %s %s", f"{count:,}", reason)
    return docs


def _prepare_examples(gold_docs: Sequence[Doc], nlp: Language, pipe: CoreferenceResolver) -> list[PreparedExample]:
    """Return examples with the pipeline's own entities and parse. The encoder runs once, for all the epochs."""
    disabled = [name for name, other in nlp.pipeline if other is pipe or isinstance(other, PairPipe)]
    return [
        (Example(doc, gold), pipe.create_inputs(doc))
        for batch in batch_docs(gold_docs, 256)
        for doc, gold in zip(list(nlp.pipe([gold.text for gold in batch], disable=disabled)), batch, strict=True)
    ]


def _score_examples(pipe: CoreferenceResolver, prepared: Sequence[PreparedExample]) -> dict[str, Any]:
    docs = [example.predicted for example, _ in prepared]
    for doc in docs:
        set_clusters(doc, ())
    pipe.set_annotations(docs, pipe.predict_links([inputs for _, inputs in prepared]))
    return pipe.score(example for example, _ in prepared)


def _run_epochs(
    pipe: CoreferenceResolver, train: list[PreparedExample], dev: list[PreparedExample], epochs: int
) -> dict[str, Any]:
    """Leave `pipe` with the weights of its best epoch on `dev`, and return their scores. It starts as the rules."""
    optimizer = Adam(LEARN_RATE, L2=WEIGHT_DECAY)
    best_scores, best_weights = _score_examples(pipe, dev), pipe.model.to_bytes()
    if best_scores["coref_f"] is None:
        raise InputError("The development data links no pronoun or description to a name. Give --dev that does.")
    logger.info("The rules: development F1 %.3f", best_scores["coref_f"])
    for epoch in range(1, epochs + 1):
        random.shuffle(train)
        for batch in minibatch(train, BATCH_SIZE):
            pipe.backpropagate([example for example, _ in batch], [inputs for _, inputs in batch])
            pipe.finish_update(optimizer)
        scores = _score_examples(pipe, dev)
        logger.info("epoch %d of %d, development F1 %.3f", epoch, epochs, scores["coref_f"])
        if scores["coref_f"] > best_scores["coref_f"]:
            best_scores, best_weights = scores, pipe.model.to_bytes()
    pipe.model.from_bytes(best_weights)
    return best_scores
