"""Which models `train` trains, given the options, the base pipeline and the data."""

from dataclasses import dataclass
from typing import Any, Literal

from spacy.language import Language

from ..data.validation import ValidationReport
from ..models.shim import get_shim
from ..pipeline.atfe_bag import AtfeBag
from ..pipeline.entity_recognizer import EntityRecognizer
from ..pipeline.joint import JointRelationFusion
from ..pipeline.shared_bag import SharedAtfeBag
from ..schema.errors import InputError
from .options import TrainingOptions

ATFE_VARIANTS = ("atfe", "pcnn", "bilstm", "dilated")
MIN_ATFE_DOCUMENT_COUNT = 50_000
"""ATFE learns its word vectors from a corpus of this size, on which a transformer takes many hours on a CPU."""
EVIDENCE_COMPONENT = "base_ner"
PRETRAINED_SETTINGS = ("tok2vec.name", "tok2vec.layers")
"""These settings are read only when pretrained weights are loaded."""


@dataclass(frozen=True)
class Recipe:
    model: Literal["marked", "joint", "atfe", "bag_transformer", "bag_head"]
    """The last is `atfe_bag` as a head that trains the base's `relation_fusion`."""
    is_nested: bool = False
    continued: str | None = None
    """The component of the base whose weights and labels training starts from."""
    has_tagger: bool = False
    """Whether a recognizer with its own encoder is trained first."""
    evidence: str | None = None
    """The recognizer of the base whose entities the joint model takes as a feature."""


def has_fusion_bag(nlp: Language) -> bool:
    """Return whether `nlp` has an `atfe_bag` that is a head over its `relation_fusion`, or a copy of it."""
    pipe, source = (dict[str, Any](nlp.components).get(name) for name in ("atfe_bag", "relation_fusion"))
    if not isinstance(pipe, AtfeBag) or source is None:
        return False
    return isinstance(pipe, SharedAtfeBag) or (pipe.model.name == "fusion" and set(pipe.labels) <= set(source.labels))


def choose_recipe(
    options: TrainingOptions, base: Language, report: ValidationReport | None = None, *, is_nested: bool = False
) -> Recipe:
    """Return the recipe. Without the `report` on the data, it is the one for data that needs no recognizer."""
    components: dict[str, Any] = {} if options.replace_labels else dict(base.components)
    needs_ner = options.train_ner
    if needs_ner is None:
        needs_ner = is_nested or (report is not None and report.needs_ner)
    if options.main_component == "atfe_bag":
        return _choose_bag_recipe(options, base, components, report, needs_ner=needs_ner, is_nested=is_nested)
    if (trained := components.get("relation_fusion")) is not None:
        _require_same_encoder(options, trained)
        is_joint = isinstance(trained, JointRelationFusion)
        if options.train_ner and not is_joint:
            raise InputError(
                f"--ner cannot add a recognizer to the marked encoder of --base {options.base}. Leave it out, or give "
                "--replace-labels to train the joint model anew."
            )
        recognizers = [pipe for pipe in components.values() if isinstance(pipe, EntityRecognizer)]
        evidence = recognizers[0].evidence_name if recognizers else None
        return Recipe(
            "joint" if is_joint else "marked", trained.spans_key is not None, "relation_fusion", False, evidence
        )
    if not needs_ner or any(name.endswith(("tok2vec.fork", "tok2vec.markers")) for name in options.settings):
        return Recipe("marked", is_nested and not needs_ner, has_tagger=needs_ner)
    has_ner = base.has_pipe("ner") and base.get_pipe_meta("ner").factory == "ner"
    use_evidence = has_ner and options.settings.get("components.ner.evidence", True) is not None
    return Recipe("joint", is_nested, evidence="ner" if use_evidence else None)


def _choose_bag_recipe(
    options: TrainingOptions,
    base: Language,
    components: dict[str, Any],
    report: ValidationReport | None,
    *,
    needs_ner: bool,
    is_nested: bool,
) -> Recipe:
    encoder, bag = options.encoder, components.get("atfe_bag")
    if encoder is None and any(name.endswith((".vectors", ".variant", ".word_width")) for name in options.settings):
        encoder = "atfe"
    if "relation_fusion" in components and encoder in (None, "fusion") and (bag is None or has_fusion_bag(base)):
        return Recipe("bag_head", components["relation_fusion"].spans_key is not None, "relation_fusion")
    if bag is not None and not isinstance(bag, SharedAtfeBag):
        _require_same_encoder(options, bag)
        return Recipe("atfe" if bag.model.name == "atfe" else "bag_transformer", bag.spans_key is not None, "atfe_bag")
    is_large = report is not None and report.statistics.document_count >= MIN_ATFE_DOCUMENT_COUNT
    is_atfe = encoder in ATFE_VARIANTS or (encoder is None and (base.vocab.vectors.n_keys > 0 or is_large))
    return Recipe("atfe" if is_atfe else "bag_transformer", is_nested and not needs_ner, has_tagger=needs_ner)


def _require_same_encoder(options: TrainingOptions, trained: Any) -> None:
    factory = get_shim(trained.model).factory
    name = getattr(getattr(factory, "transformer", None), "name", None) or getattr(factory, "variant", "tok2vec")
    for setting in options.settings:
        if setting.endswith(PRETRAINED_SETTINGS):
            raise InputError(
                f"--set {setting} cannot change the trained '{trained.name}' of --base {options.base}. Leave it out, "
                "or train anew and give that pipeline as --teacher."
            )
    if options.encoder not in (None, name, trained.model.name):
        raise InputError(
            f"'{trained.name}' in --base {options.base} has the encoder {name}, and training continues from its "
            f"weights. Leave out --encoder and --preset, or give --replace-labels to train {options.encoder} anew."
        )
