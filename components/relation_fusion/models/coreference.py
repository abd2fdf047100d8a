"""The architectures of `relation_fusion_coref`. Both map candidate links to one logit each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from thinc.api import Model, torch2xp, xp2torch
from torch import Tensor, nn

from ..backends.devices import Precision
from ..coreference.links import ANAPHOR_CLASSES, FEATURE_NAMES, CandidateLinks
from ..coreference.rules import load_rule_weights, to_weight_matrix
from ..features.links import collate_links
from ..layers.coreference import LinkScorer
from .shim import NetworkShim, Spec, get_shim


class LinkInputs(NamedTuple):
    links: CandidateLinks
    states: Tensor | None
    """(expressions, width): the encoder state at the root of each expression, if the model reads it."""


def build_coreference_rules() -> Model:
    """Return the model of the syntactic rules. It needs no training, and its weights are saved with a pipeline."""
    return Model("coreference_rules", _apply_rules, attrs={"weights": load_rule_weights(), "source": None})


def _apply_rules(model: Model, documents: Sequence[LinkInputs], is_train: bool) -> tuple[Any, Callable]:
    batch = collate_links([inputs.links for inputs in documents])
    logits = (batch["features"] * to_weight_matrix(model.attrs["weights"])[batch["classes"]]).sum(1)
    return model.ops.asarray1f(logits), lambda d_logits: []


@dataclass(frozen=True)
class LinkScorerFactory:
    precision: Precision = "float32"
    piece_budget: int | None = None

    def build_network(self, spec: Spec) -> LinkScorer:
        return LinkScorer(len(ANAPHOR_CLASSES), len(spec["features"]), spec["width"])

    def build_featurizer(self, spec: Spec) -> Any:
        return collate_links

    def get_rate_scales(self, network: Any) -> Sequence[tuple[nn.Module, float]]:
        return ()


def build_coreference_head(weights_from: str = "relation_fusion") -> Model:
    """Return a trainable head over the encoder states of the joint model `weights_from`, which it does not change."""
    shims: Any = [NetworkShim(LinkScorerFactory())]
    return Model("coreference_head", _apply_head, attrs={"source": weights_from}, shims=shims)


def initialize_head(model: Model, encoder_width: int) -> None:
    """Give `model` a network whose logits are those of the rules."""
    shim, spec = get_shim(model), {"features": list(FEATURE_NAMES), "width": encoder_width}
    network = shim.factory.build_network(spec)
    network.rule_weights.data = torch.from_numpy(to_weight_matrix(load_rule_weights()))
    shim.set_network(spec, network)


def _apply_head(model: Model, documents: Sequence[LinkInputs], is_train: bool) -> tuple[Any, Callable]:
    shim, states = get_shim(model), [inputs.states for inputs in documents if inputs.states is not None]
    batch = shim.featurizer([inputs.links for inputs in documents]) | {"states": torch.cat(states)}
    (logits,) = shim.backend.run([batch], is_train=is_train)

    def backprop(d_logits: Any) -> list[Any]:
        logits.backward(xp2torch(d_logits, device=shim.device))
        return []

    return torch2xp(logits.detach(), ops=model.ops), backprop
