"""A pretrained transformer that runs any range of its layers over packed sequences."""

from dataclasses import replace
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn

from .attention import AttentionOptions, AttentionPattern, QueryTokenAttention
from .families import FAMILIES, get_first_position
from .layout import PackedLayout

PACKED_ATTENTION = "relation_fusion_packed"


def compute_packed_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    pattern: AttentionPattern,
    scaling: float,
    sliding_window: int | None = None,
    **unused: Any,
) -> tuple[Tensor, None]:
    """Return (1, items, heads, head width) for `query`, `key` and `value` (1, heads, items, head width)."""
    query, key, value = (tensor[0].transpose(0, 1) for tensor in (query, key, value))
    return pattern.attend(query, key, value, AttentionOptions(scaling, sliding_window))[None], None


def _register_attention() -> None:
    from transformers import AttentionInterface  # The import takes seconds, and ATFE does not need it.

    AttentionInterface.register(PACKED_ATTENTION, compute_packed_attention)


class Backbone(nn.Module):
    """Wraps the Hugging Face model `transformer`, whose family must be in `FAMILIES`."""

    def __init__(self, transformer: Any) -> None:
        super().__init__()
        _register_attention()
        self.transformer = transformer
        config = transformer.config
        config._attn_implementation = PACKED_ATTENTION
        self.family = FAMILIES[config.model_type]
        self.width: int = config.hidden_size
        self.head_count: int = config.num_attention_heads
        self.layer_count: int = config.num_hidden_layers
        self.first_position = get_first_position(config.to_dict())
        transformer.pooler = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        _register_attention()  # A spawned process unpickles the module without calling `__init__`.
        super().__setstate__(state)

    @property
    def piece_embeddings(self) -> nn.Embedding:
        return self.transformer.get_input_embeddings()

    def embed(self, vectors: Tensor, layout: PackedLayout) -> Tensor:
        """Return the (pieces, width) input of the first layer, for rows `vectors` like `piece_embeddings`."""
        positions = {} if self.family.is_rotary else {"position_ids": layout.positions[None] + self.first_position}
        states = self.transformer.embeddings(input_ids=None, inputs_embeds=vectors[None], **positions)[0]
        projection = getattr(self.transformer, "embeddings_project", None)  # ELECTRA-small has narrow embeddings.
        return states if projection is None else projection(states)

    def run_layers(self, states: Tensor, pattern: AttentionPattern, start: int = 0, end: int | None = None) -> Tensor:
        """Return `states` (items, width) after the layers from `start` to `end`."""
        for layer in list(attrgetter(self.family.layers)(self.transformer))[start:end]:
            states = self.family.run_layer(self.transformer, layer, states, pattern)
        return states

    def run_query_layer(self, index: int, text: Tensor, queries: Tensor, pattern: QueryTokenAttention) -> Tensor:
        """Return `queries` (query tokens, width) after layer `index`, whose input for the pieces is `text`."""
        if self.family.projections is None:
            return self.run_layers(torch.cat([text, queries]), pattern, index, index + 1)[text.shape[0] :]
        layer = attrgetter(self.family.layers)(self.transformer)[index]
        projections = attrgetter(*self.family.projections)(layer)
        keys, values = (project(text).unflatten(1, (self.head_count, -1)) for project in projections)
        return self.run_layers(queries, replace(pattern, text=(keys, values)), index, index + 1)

    def apply_final_norm(self, states: Tensor) -> Tensor:
        return self.transformer.final_norm(states) if self.family.is_rotary else states
