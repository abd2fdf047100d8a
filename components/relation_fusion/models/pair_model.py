"""The Thinc model behind every pair architecture: it maps candidate pairs to one row of outputs each."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

import numpy as np
import torch
from thinc.api import Model, torch2xp, xp2torch
from thinc.types import Floats2d

from ..candidates.pairs import CandidatePairs
from ..layers.pair_network import PairNetwork
from ..schema.errors import InputError
from .joint import score_pairs
from .shim import NetworkShim, Spec, get_shim

PairModel = Model[Sequence[CandidatePairs], Floats2d]

JOINT_MODEL = "joint_fusion"
MIN_WINDOW_SIZE = 16


def build_pair_model(name: str, factory: Any, tok2vec: Model | None = None) -> PairModel:
    """Return the model for a `NetworkFactory` that also has `window_size` and `initialize_network`."""
    if factory.window_size < MIN_WINDOW_SIZE:
        raise InputError(f"window must be at least {MIN_WINDOW_SIZE} pieces; it is {factory.window_size}.")
    return Model(
        name,
        _forward,
        init=_initialize,
        dims={"nO": None},
        attrs={"dropout_rate": 0.0, "reads_parse": False},
        layers=[] if tok2vec is None else [tok2vec],
        refs={} if tok2vec is None else {"tok2vec": tok2vec},
        shims=[NetworkShim(factory)],
    )


def _initialize(model: PairModel, X: Iterable[CandidatePairs], Y: Floats2d) -> None:
    """`X` has every entity type and dependency label of the data. `Y` has the width of the logits."""
    initialize_model(model, {"outputs": Y.shape[1]}, list(X))


def initialize_model(
    model: PairModel, spec: Spec, documents: Sequence[CandidatePairs], source: PairModel | None = None
) -> None:
    """Give `model` a new network for `spec` and `documents`, with the transformer of `source` if that is given."""
    for tok2vec in model.layers:
        docs = [pairs.embedded_doc for pairs in documents[:10]]
        spec["width"] = tok2vec.initialize(X=docs).predict(docs[:1])[0].shape[1]
    set_network(model, *get_shim(model).factory.initialize_network(spec, documents, source and get_shim(source)))


def set_network(model: PairModel, spec: Spec, network: PairNetwork) -> None:
    get_shim(model).set_network(spec, network)
    model.set_dim("nO", network.output_width, force=True)
    model.attrs["reads_parse"] = bool(spec.get("dependencies"))


def compute_fingerprint(model: PairModel) -> int:
    """Return a number that changes with every update of `model`."""
    return zlib.crc32(get_shim(model).network.classifier.bias.detach().cpu().numpy().tobytes())


def to_thinc(model: Model, tensor: torch.Tensor) -> Floats2d:
    return cast(Floats2d, torch2xp(tensor.detach(), ops=model.ops))


def embed_tokens(
    model: PairModel, documents: Sequence[CandidatePairs], is_train: bool
) -> tuple[dict[str, torch.Tensor], Callable[[], None]]:
    """Return the batch entries that the tok2vec layer of `model` adds, if it has one, and their backward pass."""
    if not model.layers:
        return {}, lambda: None
    # A listener must get exactly the batch of its upstream component, including Docs without pairs.
    docs = [pairs.embedded_doc for pairs in documents]
    arrays, backprop_arrays = model.layers[0](docs, is_train)
    stacked = model.ops.xp.concatenate([array for array in arrays if len(array)])
    vectors = xp2torch(stacked, is_train, get_shim(model).device)

    def backprop() -> None:
        gradient = to_thinc(model, torch.zeros_like(vectors) if vectors.grad is None else vectors.grad)
        backprop_arrays(model.ops.xp.split(gradient, np.cumsum([len(doc) for doc in docs[:-1]]).tolist()))

    return {"token_vectors": vectors}, backprop


def _forward(model: PairModel, documents: Sequence[CandidatePairs], is_train: bool) -> tuple[Floats2d, Callable]:
    shim = get_shim(model)
    token_inputs, backprop_tokens = embed_tokens(model, documents, is_train)
    shim.network.dropout.p = model.attrs["dropout_rate"]
    if model.name == JOINT_MODEL:
        outputs = score_pairs(shim, documents, {} if is_train else None, is_train=is_train)
    else:
        outputs = shim.run(documents, model.get_dim("nO"), is_train=is_train, **token_inputs)

    def backprop(d_outputs: Floats2d) -> list[Any]:
        if len(outputs):
            outputs.backward(xp2torch(d_outputs, device=shim.device))
        backprop_tokens()
        return []

    return to_thinc(model, outputs), backprop
