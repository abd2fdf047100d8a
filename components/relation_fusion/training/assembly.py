"""Putting trained components into the base pipeline."""

import logging
from collections.abc import Iterable
from typing import Any

from spacy.language import Language

from ..pipeline.base import PairPipe
from ..pipeline.coreference import CoreferenceResolver
from ..pipeline.entity_recognizer import EntityRecognizer
from ..pipeline.shared_bag import SharedAtfeBag
from ..schema.errors import InputError
from .configs import RULE_SETTINGS, get_pretrained_encoder
from .options import TrainingOptions
from .recipe import EVIDENCE_COMPONENT, Recipe, has_fusion_bag

logger = logging.getLogger(__name__)

COREFERENCE_COMPONENT = "relation_fusion_coref"


def remove_trained_components(nlp: Language, options: TrainingOptions) -> str | None:
    """Remove the components of `nlp` that have the labels to replace. Return the name of a reusable transformer."""
    components: dict[str, Any] = dict(nlp.components)
    if options.main_component == "atfe_bag":
        if "atfe_bag" in components:
            nlp.remove_pipe("atfe_bag")
        return None
    if has_fusion_bag(nlp):
        nlp.remove_pipe("atfe_bag")
    for name, pipe in components.items():
        if isinstance(pipe, CoreferenceResolver) and pipe.is_trainable:
            logger.info("The head of '%s' was trained on the earlier model's states, so the rules replace it.", name)
            nlp.replace_pipe(name, COREFERENCE_COMPONENT, config={"threshold": pipe.threshold})
        if isinstance(pipe, EntityRecognizer):
            nlp.remove_pipe(name)
            if pipe.evidence_name is not None:
                nlp.enable_pipe(pipe.evidence_name)
                nlp.rename_pipe(pipe.evidence_name, name)
    if "relation_fusion" not in components:
        return None
    nlp.remove_pipe("relation_fusion")
    encoder = get_pretrained_encoder(components["relation_fusion"])
    return encoder.name if encoder else None


def require_bag_labels(nlp: Language, data_labels: Iterable[str], options: TrainingOptions) -> None:
    """Raise `InputError` if a head in the position of the `atfe_bag` of `nlp` would lack some of its labels."""
    components: dict[str, Any] = dict(nlp.components)
    bag_labels, labels = (set(getattr(components.get(name), "labels", ())) for name in ("atfe_bag", "relation_fusion"))
    if not options.replace_labels and (lost_labels := sorted(bag_labels.difference(labels, data_labels))):
        raise InputError(
            f"--component both would discard the labels {', '.join(lost_labels)} of 'atfe_bag' in --base "
            f"{options.base}. Train one component at a time, or give --replace-labels."
        )


def attach_components(
    nlp: Language, trained: Language, recipe: Recipe, options: TrainingOptions, *, keep_evidence: bool
) -> None:
    """Copy the components of `trained` into `nlp`, replacing those with the same names."""
    for name, pipe in trained.components:
        # `source=` would compare the two pipelines' word vectors, which fails for floret vectors.
        config = trained.config.interpolate()["components"][name]
        if isinstance(pipe, SharedAtfeBag):
            attach_bag_head(nlp)
        elif not isinstance(pipe, EntityRecognizer):
            data = pipe.to_bytes(exclude=["vocab"])  # type: ignore[attr-defined]
            _put_component(nlp, name, config, precedes_readers=name == "ner").from_bytes(data, exclude=["vocab"])
        elif recipe.evidence and not recipe.continued:
            nlp.rename_pipe(recipe.evidence, EVIDENCE_COMPONENT)
            nlp.disable_pipe(EVIDENCE_COMPONENT)
            config.update(evidence=EVIDENCE_COMPONENT, keep_evidence=keep_evidence or config["keep_evidence"])
            nlp.add_pipe(config.pop("factory"), name, config=config, after=EVIDENCE_COMPONENT)
        elif not recipe.continued:
            _put_component(nlp, name, config, precedes_readers=True)
        else:
            _apply_recognizer_settings(nlp, name, config, options)


def _apply_recognizer_settings(nlp: Language, name: str, config: dict[str, Any], options: TrainingOptions) -> None:
    for key in ("threshold", "keep_evidence", "skip_plain_sentences"):
        # The new data may have mentions in lower case, so the base's `skip_plain_sentences` is not inherited.
        if key == "skip_plain_sentences" or f"components.{name}.{key}" in options.settings:
            nlp.get_pipe_config(name)[key] = config[key]
            setattr(nlp.get_pipe(name), key, config[key])


def attach_bag_head(nlp: Language) -> None:
    """Make `atfe_bag` a head with the candidate rules of `relation_fusion`. An existing one passes on its own state."""
    source: Any = nlp.get_pipe("relation_fusion")
    previous: Any = dict(nlp.components).get("atfe_bag", source)
    config = {key: nlp.config.interpolate()["components"]["relation_fusion"][key] for key in RULE_SETTINGS}
    config |= {"factory": "atfe_bag", "model": {"@architectures": "relation_fusion.SharedBag.v1"}}
    config |= {"threshold": previous.threshold, "max_evidence": previous.max_evidence}
    if previous is not source:
        config["resolver"] = nlp.config.interpolate()["components"]["atfe_bag"]["resolver"]
    head = _put_component(nlp, "atfe_bag", config, precedes_readers=False)
    head.cfg.update(
        {key: previous.cfg[key] for key in ("calibration", "label_shifts", "aliases") if key in previous.cfg}
    )


def attach_coreference(nlp: Language, architecture: str = "relation_fusion.CorefRules.v1") -> CoreferenceResolver:
    """Return a new `relation_fusion_coref` before the pair components. An existing one passes on its threshold."""
    config: dict[str, Any] = {"factory": COREFERENCE_COMPONENT, "model": {"@architectures": architecture}}
    if previous := dict[str, Any](nlp.components).get(COREFERENCE_COMPONENT):
        config["threshold"] = previous.threshold
    return _put_component(nlp, COREFERENCE_COMPONENT, config, precedes_readers=True)


def _put_component(nlp: Language, name: str, config: dict[str, Any], *, precedes_readers: bool) -> Any:
    """Add a component in the position of the one that it replaces, or else before whatever reads its output."""
    names = nlp.component_names
    reader_classes = (PairPipe, CoreferenceResolver) if precedes_readers else ()
    readers = [other for other in names if isinstance(nlp.get_pipe(other), reader_classes)]
    before = next(iter(names[names.index(name) + 1 :] if name in names else readers), None)
    if name in names:
        nlp.remove_pipe(name)
    return nlp.add_pipe(config.pop("factory"), name, config=config, before=before)
