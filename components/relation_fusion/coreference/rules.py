"""The syntactic rules: a weight for each feature of a link, by the class of its anaphor."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from .links import ANAPHOR_CLASSES, FEATURE_NAMES

RuleWeights = Mapping[str, Mapping[str, float]]

WEIGHTS_PATH = Path(__file__).with_name("rule_weights.json")
"""`scripts/fit_coreference_rules.py` writes this file."""


def load_rule_weights() -> RuleWeights:
    return json.loads(WEIGHTS_PATH.read_bytes())


def to_weight_matrix(weights: RuleWeights) -> np.ndarray:
    """Return `weights` as a (classes, features) array. A feature that they lack has the weight 0."""
    return np.array(
        [[weights[name].get(feature, 0) for feature in FEATURE_NAMES] for name in ANAPHOR_CLASSES], "float32"
    )
