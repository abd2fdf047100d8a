"""UIMA CAS JSON, as INCEpTION exports it: one document per file. dkpro-cassis parses it."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ..io.fields import Fields
from ..io.files import InputFile
from ..io.text import read_text
from ..schema.errors import InputError
from ..schema.record import Diagnostics, Record
from .builder import RecordBuilder, count_skipped
from .layers import IDENTIFIER, Features, LayerLabels, count_missing_relation_layer, is_grammar_layer
from .offsets import RawSpan

_SENTENCE = "de.tudarmstadt.ukp.dkpro.core.api.segmentation.type.Sentence"
_INTERNAL_LAYERS = ("uima.", "de.tudarmstadt.ukp.clarin.webanno.api.type.", "de.tudarmstadt.ukp.inception.")


def matches_format(item: Fields) -> bool:
    return "%FEATURE_STRUCTURES" in item


def read_file(file: InputFile, diagnostics: Diagnostics, label_features: Sequence[str] = ()) -> Iterator[Record]:
    text, layers = _load_layers(file)
    builder = RecordBuilder(text, file.name, diagnostics)
    relation_layers = {name for name in layers if _is_relation(layers[name][0]) and not is_grammar_layer(name)}
    argument_ids = {id(end) for name in relation_layers for r in layers[name] for end in (r.Governor, r.Dependent)}
    has_slots = False
    for name, annotations in layers.items():
        if is_grammar_layer(name):
            annotations = [annotation for annotation in annotations if id(annotation) in argument_ids]
            count_skipped(diagnostics, "in grammar layers", entries=len(layers[name]) - len(annotations))
        feature_values = list(map(_get_features, annotations))
        labels = LayerLabels(name, feature_values, label_features, file.name)
        for annotation, features in zip(annotations, feature_values, strict=True):
            label, negated = labels.get_label(features), labels.is_negated(features)
            if name in relation_layers:
                builder.add_relation(id(annotation.Governor), id(annotation.Dependent), label, negated=negated)
                continue
            span = RawSpan(annotation.begin, annotation.end, text[annotation.begin : annotation.end])
            builder.add_span(id(annotation), span, label, features.get(IDENTIFIER))
            if hasattr(annotation, "next") and hasattr(annotation, "referenceType"):  # A link of a chain.
                builder.add_cluster([id(annotation), id(annotation.next)])
            for link in _get_links(annotation):
                has_slots = True
                diagnostics["links in slot features, kept as relations from their span"] += 1
                builder.add_relation(id(annotation), id(link.target), link.role, negated=negated)
    if not (relation_layers or has_slots):
        count_missing_relation_layer(diagnostics)
    record = builder.build_record(file.stem)
    record.sentences = sorted({sentence.begin for sentence in layers.get(_SENTENCE, ())}) or None
    yield record


def _load_layers(file: InputFile) -> tuple[str, dict[str, list[Any]]]:
    """Return the text of `file`, and its annotations by type, with offsets in characters."""
    try:
        from cassis import load_cas_from_json
    except ModuleNotFoundError as error:
        if error.name != "cassis":
            raise
        raise InputError(f"{file.name} is UIMA CAS JSON. To read it, pip install 'relation-fusion[uima]'.") from None
    content = read_text(file)
    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.filterwarnings("error", "Not mapping")  # An offset that is outside the text or inside a character.
            cas = load_cas_from_json(content)
            annotations = cas.select("uima.tcas.Annotation")
    except MemoryError:
        raise
    except Exception as error:  # cassis does not validate its input. None of our code runs in this block.
        raise InputError(
            f"{file.name}: cannot be read as UIMA CAS JSON ({type(error).__name__}: {error}). "
            "Export it again, with its type system."
        ) from None
    if not isinstance(cas.sofa_string, str):
        raise InputError(f"{file.name}: the CAS has no text in its initial view. Export the annotated document.")
    layers = defaultdict(list)
    for annotation in annotations:
        if not annotation.type.name.startswith(_INTERNAL_LAYERS):
            annotation.begin, annotation.end = annotation.begin or 0, annotation.end or 0  # UIMA omits a default value.
            layers[annotation.type.name].append(annotation)
    return cas.sofa_string, layers


def _is_relation(annotation: Any) -> bool:
    return hasattr(annotation, "Governor") and hasattr(annotation, "Dependent")


def _get_values(annotation: Any) -> dict[str, Any]:
    return {feature.name.rstrip("_"): getattr(annotation, feature.name) for feature in annotation.type.all_features}


def _get_features(annotation: Any) -> Features:
    """Return the string and boolean features of `annotation`, as the TSV format writes them."""
    values = {name: value for name, value in _get_values(annotation).items() if isinstance(value, str | bool) and value}
    return {name: "true" if value is True else value for name, value in values.items()}


def _get_links(annotation: Any) -> list[Any]:
    elements = (item for value in _get_values(annotation).values() for item in getattr(value, "elements", None) or ())
    return [item for item in elements if hasattr(item, "role") and hasattr(item, "target")]
