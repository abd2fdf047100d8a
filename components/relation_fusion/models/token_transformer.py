"""A tok2vec layer over a pretrained transformer, with the backend and the optimizer of the relation model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from spacy.tokens import Doc
from thinc.api import Model, xp2torch
from thinc.types import Floats2d
from torch import nn

from ..backends.devices import Precision
from ..features.tokens import TokenFeaturizer, TokenPieceSource
from ..layers.backbone import Backbone
from ..layers.token_network import TokenNetwork
from .pair_model import to_thinc
from .pretrained import DEFAULT_ENCODER, PretrainedEncoder, build_tokenizer
from .shim import NetworkShim, Spec, get_shim

TokenModel = Model[list[Doc], list[Floats2d]]


@dataclass(frozen=True)
class TokenNetworkFactory:
    transformer: PretrainedEncoder
    width: int
    precision: Precision
    piece_budget: int | None = None

    def build_network(self, spec: Spec, backbone: Backbone | None = None) -> TokenNetwork:
        backbone = backbone or self.transformer.build_backbone(spec)
        return TokenNetwork(backbone, width=self.width)

    def build_featurizer(self, spec: Spec) -> TokenFeaturizer:
        return TokenFeaturizer(TokenPieceSource(build_tokenizer(spec)))

    def get_rate_scales(self, network: TokenNetwork) -> Sequence[tuple[nn.Module, float]]:
        return [(network, self.transformer.get_rate_scale(network.backbone)), (network.output, 1.0)]


def _forward(model: TokenModel, docs: list[Doc], is_train: bool) -> tuple[list[Floats2d], Callable]:
    shim = get_shim(model)
    outputs = shim.run(docs, model.get_dim("nO"), is_train=is_train)

    def backprop(d_vectors: list[Floats2d]) -> list[Doc]:
        if len(outputs):
            outputs.backward(xp2torch(model.ops.xp.concatenate(d_vectors), device=shim.device))
        return []

    vectors, offsets = to_thinc(model, outputs), np.cumsum([0, *map(len, docs)]).tolist()
    return [vectors[start:end] for start, end in pairwise(offsets)], backprop


def _initialize(model: TokenModel, X: Any = None, Y: Any = None) -> None:
    shim = get_shim(model)
    spec, backbone = shim.factory.transformer.load_backbone()
    shim.set_network(spec, shim.factory.build_network(spec, backbone))


def build_token_transformer(
    name: str = DEFAULT_ENCODER,
    width: int = 128,
    precision: Precision = "auto",
    rate_scale: float | None = None,
    train_embeddings: bool = False,
) -> TokenModel:
    """Return a layer that gives token vectors from the transformer `name`, and is trained with its component."""
    shim = NetworkShim(TokenNetworkFactory(PretrainedEncoder(name, rate_scale, train_embeddings), width, precision))
    return Model("token_transformer", _forward, init=_initialize, dims={"nO": width}, shims=[shim])
