"""Initializing a pair model from a trained one, with more labels and entity types."""

from collections.abc import Iterable, Sequence

import torch

from ..schema.errors import InputError
from .pair_model import PairModel, set_network
from .shim import Spec, get_shim

NEW_LABEL_MARGIN = -6.0
"""The initial logit of an added label, relative to "no relation"."""


def append_new(existing: Sequence[str], names: Iterable[str]) -> list[str]:
    """Return `existing`, followed by the other `names` in sorted order. The index of an existing name is unchanged."""
    return [*existing, *sorted(set(names).difference(existing))]


@torch.no_grad()
def extend_model(
    model: PairModel,
    trained: PairModel,
    *,
    label_count: int,
    types: Iterable[str] = (),
    entity_labels: Iterable[str] = (),
) -> None:
    """Give `model` the weights of `trained`, which may be the same model, with rows for the added labels and types."""
    factory, source = get_shim(model).factory, get_shim(trained)
    spec: Spec = source.cfg | {"outputs": 1 + label_count}
    if "types" in spec:
        spec["types"] = append_new(spec["types"], types)
    if "entities" in spec:
        spec["entities"] = spec["entities"] | {"labels": append_new(spec["entities"]["labels"], entity_labels)}
    network, weights = factory.build_network(spec), source.network.state_dict()
    if network.state_dict().keys() != weights.keys():
        raise InputError("To continue training, the model settings must be those of the trained component.")
    for name, weight in network.state_dict().items():
        if name.endswith("markers.weight"):  # An added type starts with the markers of the unknown type.
            weight.copy_(weights[name][:2].repeat(len(weight) // 2, 1))
        weight[tuple(map(slice, weights[name].shape))] = weights[name]
    old_count = source.cfg["outputs"]
    network.classifier.weight[old_count:] = network.classifier.weight[0]
    network.classifier.bias[old_count:] = network.classifier.bias[0] + NEW_LABEL_MARGIN
    if model is not trained:
        for layer, trained_layer in zip(model.layers, trained.layers, strict=True):
            layer.from_bytes(trained_layer.to_bytes())
    set_network(model, spec, network)
