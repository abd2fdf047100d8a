"""The layers and features of INCEpTION and WebAnno, which their TSV and CAS formats share."""

import re
from collections.abc import Iterable, Mapping, Sequence

from ..schema.errors import InputError
from ..schema.record import Diagnostics
from .labels import is_negation

IDENTIFIER = "identifier"
"""The feature that links a span to a knowledge base."""

_GRAMMAR_LAYER = re.compile(r"dkpro\.core\.api\.(lexmorph|metadata|segmentation|syntax)\.")
_NUMBER = re.compile(r"-?\d[\d.E-]*")

Features = Mapping[str, str]
"""The features of one annotation that have a value."""


def is_grammar_layer(name: str) -> bool:
    return bool(_GRAMMAR_LAYER.search(name))


def count_missing_relation_layer(diagnostics: Diagnostics) -> None:
    diagnostics["files whose export has no relation layer"] += 1


class LayerLabels:
    """The labels of a layer's annotations: the values of one string feature, or else the name of the layer."""

    def __init__(
        self, layer: str, feature_values: Iterable[Features], label_features: Sequence[str], location: str
    ) -> None:
        """`feature_values` are the features of every annotation. Raise `InputError` if several could be the label."""
        self.layer = layer.rpartition(".")[2]
        values = {item for features in feature_values for item in features.items() if item[1] not in ("true", "false")}
        names = {name for name, _ in values}
        candidates = (
            names.intersection(label_features)
            or {name for name in names if name.lower() in ("label", "type", "value")}
            or {name for name, value in values if not (_NUMBER.fullmatch(value) or is_negation(name, "negated"))}
            - {IDENTIFIER}
            or names - {IDENTIFIER}
        )
        if len(candidates) > 1:
            raise InputError(
                f"{location}: the label of the layer {self.layer} could be {' or '.join(sorted(candidates))}. "
                f"Choose one with --label-feature, as in `relation-fusion convert --label-feature {min(candidates)}`."
            )
        self.feature = next(iter(candidates), None)

    def get_label(self, features: Features) -> str | None:
        return features.get(self.feature) if self.feature else self.layer

    def is_negated(self, features: Features) -> bool:
        return any(is_negation(name, value) for name, value in features.items() if name != self.feature)
