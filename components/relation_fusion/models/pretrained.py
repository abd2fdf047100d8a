"""A pretrained transformer and its tokenizer: loading them by name, and rebuilding them offline from a `Spec`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError

from ..features.tokenizer import PieceTokenizer
from ..layers.backbone import Backbone
from ..layers.families import FAMILIES, get_max_length, is_supported
from ..schema.errors import InputError
from .shim import Spec

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MIN_CASED_SHARE = 0.05
"""A vocabulary is cased if more than this share of its ordinary pieces contain an upper-case letter."""


@dataclass(frozen=True)
class PretrainedEncoder:
    """The settings of a transformer. `transformers` takes seconds to import, so the methods import it."""

    name: str
    rate_scale: float | None
    train_embeddings: bool
    layers: int | None = field(default=None, kw_only=True)
    """Keep only this many of the pretrained layers, evenly spaced."""

    def get_rate_scale(self, backbone: Backbone) -> float:
        """Return `rate_scale`, or by default a value that decreases with the width of `backbone`."""
        return 0.15 * min(384 / backbone.width, 1) ** 1.5 if self.rate_scale is None else self.rate_scale

    def load_tokenizer(self) -> Any:
        """Return the Hugging Face tokenizer. Raise `InputError` if the encoder is unsupported or incomplete."""
        from transformers import AutoConfig, AutoTokenizer

        try:
            config = AutoConfig.from_pretrained(self.name)
        except (OSError, ValueError) as error:
            raise InputError(
                f"The encoder '{self.name}' could not be fetched. Give the name of a model on the Hugging Face "
                f"hub, or a directory that contains one. {error}"
            ) from None
        if not is_supported(config):
            families = ", ".join(FAMILIES).replace("deberta-v2", "deberta-v3")
            raise InputError(
                f"The encoder '{self.name}' is a {config.model_type} model. Choose one of {families}, or use it "
                "through a shared `transformer` component."
            )
        hint = "Add its tokenizer files, as `tokenizer.save_pretrained(directory)` writes them."
        try:
            tokenizer = AutoTokenizer.from_pretrained(self.name)
        except (OSError, ValueError, ImportError) as error:
            raise InputError(f"The tokenizer of the encoder '{self.name}' cannot be loaded. {hint} {error}") from None
        # Without its files, transformers builds a tokenizer that has only the special tokens.
        if len(tokenizer) < config.vocab_size / 2:
            raise InputError(
                f"The encoder '{self.name}' has {config.vocab_size:,} wordpieces, but its tokenizer has only "
                f"{len(tokenizer):,}. {hint}"
            )
        # Without a tokenizer_config.json, as in SpanBERT, do_lower_case defaults to true.
        if getattr(tokenizer, "do_lower_case", False) and _is_cased(tokenizer):
            return AutoTokenizer.from_pretrained(self.name, do_lower_case=False)
        return tokenizer

    def load_backbone(self) -> tuple[Spec, Backbone]:
        """Return the spec for `build_backbone` and `build_tokenizer`, and the backbone with pretrained weights."""
        from transformers import AutoModel

        tokenizer = self.load_tokenizer()
        try:
            with suppress_loading_output():  # A `.bin` checkpoint goes through PyTorch's weights-only unpickler.
                transformer, report = AutoModel.from_pretrained(
                    self.name, dtype=torch.float32, weights_only=True, output_loading_info=True
                )
        except (OSError, UnpicklingError, SafetensorError) as error:
            raise InputError(
                f"The weights of the encoder '{self.name}' are missing or corrupt, or contain objects other than "
                f"tensors ({type(error).__name__}). Fetch it again, or choose another."
            ) from error
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
            raise InputError(
                f"The encoder '{self.name}' lacks {len(missing)} of its weights, such as {missing[0]}. "
                "Fetch it again, or choose another."
            )
        transformer.config.name_or_path = ""
        spec = {
            "tokenizer": tokenizer.backend_tokenizer.to_str(),
            "frame": [[tokenizer.cls_token_id], [tokenizer.sep_token_id]],
        }
        return self.adopt_transformer(spec, transformer)

    def adopt_transformer(self, spec: Spec, transformer: Any) -> tuple[Spec, Backbone]:
        """Reduce the Hugging Face `transformer` to `layers`. Return `spec` with its config, and its backbone."""
        if self.layers is not None:
            _keep_layers(transformer, self.layers)
        config = transformer.config.to_json_string(use_diff=False)
        return spec | {"config": config}, self._wrap_transformer(transformer)

    def build_backbone(self, spec: Spec) -> Backbone:
        """Return the backbone of `spec` with uninitialized weights."""
        from transformers import AutoConfig, AutoModel
        from transformers.initialization import no_init_weights

        config = AutoConfig.for_model(**json.loads(spec["config"]))
        with no_init_weights():
            return self._wrap_transformer(AutoModel.from_config(config, dtype=torch.float32))

    def _wrap_transformer(self, transformer: Any) -> Backbone:
        backbone = Backbone(transformer)
        backbone.piece_embeddings.requires_grad_(self.train_embeddings)
        return backbone


def build_tokenizer(spec: Spec) -> PieceTokenizer:
    return PieceTokenizer(spec["tokenizer"], spec["frame"], get_max_length(json.loads(spec["config"])))


def _keep_layers(transformer: Any, count: int) -> None:
    config, layers = transformer.config, transformer.get_submodule(FAMILIES[transformer.config.model_type].layers)
    if not 1 <= count <= len(layers):
        raise InputError(f"layers must be from 1 to {len(layers)}, the layer count of the encoder; it is {count}.")
    kept = [index * len(layers) // count for index in range(count)]
    for index in sorted(set(range(len(layers))).difference(kept), reverse=True):
        del layers[index]
    if getattr(config, "layer_types", None):
        config.layer_types = [config.layer_types[index] for index in kept]
    config.num_hidden_layers = count


def _is_cased(tokenizer: Any) -> bool:
    pieces = [piece for piece in tokenizer.get_vocab() if not piece.startswith(("[", "<"))]
    return sum(piece != piece.lower() for piece in pieces) > MIN_CASED_SHARE * len(pieces)


@contextmanager
def suppress_loading_output() -> Iterator[None]:
    """Hide the progress bar, and the report on the task heads that an encoder does not use."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda make, args, options: make(*args, **{**options, "disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
