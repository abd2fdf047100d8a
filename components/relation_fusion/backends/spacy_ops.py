"""Matrix products in PyTorch for spaCy's own components."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from spacy.language import Language
from thinc.api import Model, NumpyOps

CALLBACK_NAME = "relation_fusion.torch_products.v1"


class TorchProductOps(NumpyOps):
    """`NumpyOps` whose `gemm` uses PyTorch's kernels and thread count. Thinc's BLIS is slower on some x86 CPUs."""

    def gemm(self, x: Any, y: Any, out: Any = None, trans1: bool = False, trans2: bool = False) -> Any:
        # Loaded weights are read-only, and `torch.from_numpy` warns about such arrays.
        left, right = (torch.from_dlpack(np.ascontiguousarray(array)) for array in (x, y))
        product = torch.mm(left.T if trans1 else left, right.T if trans2 else right).numpy()
        if out is None:
            return product
        out[...] = product
        return out


def use_torch_products(nlp: Language) -> Language:
    """Return `nlp`, with `TorchProductOps` in each layer that has Thinc's default CPU backend."""
    ops = TorchProductOps()
    for _, component in nlp.components:
        if isinstance(model := getattr(component, "model", None), Model):
            for layer in model.walk():
                if type(layer.ops) is NumpyOps:
                    layer.ops = ops
    return nlp


def make_product_callback() -> Callable[[Language], Language]:
    """Return the callback for `[nlp.after_pipeline_creation]`."""
    return use_torch_products
