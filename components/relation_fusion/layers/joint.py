"""The joint model: one transformer pass without markers, read by a span classifier and by the fusion head."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from ..features.tokens import SHAPE_COUNT
from .attention import PackedSelfAttention
from .backbone import Backbone
from .context import PairContext
from .forks import MentionFork, compute_rms
from .layout import Batch, PackedLayout
from .memories import StructureMemory
from .pair_network import PairNetwork
from .token_network import embed_shaped_pieces

SPAN_WIDTH = 192
MAX_SPAN_LENGTH = 24
EVIDENCE_GAIN = 4.0
"""The initial logit of an entity label for a span to which the base pipeline gave that label."""


class SharedEncoder(nn.Module):
    """A transformer whose states do not depend on the mentions. Their types enter through the query tokens."""

    def __init__(self, backbone: Backbone, *, type_count: int, forked_layers: int) -> None:
        super().__init__()
        self.backbone, self.width = backbone, backbone.width
        self.shared_layer_count = backbone.layer_count - forked_layers
        self.shapes = nn.Embedding(SHAPE_COUNT, backbone.piece_embeddings.embedding_dim)
        nn.init.zeros_(self.shapes.weight)
        self.fork = MentionFork(self.width, layer_count=forked_layers, head_count=backbone.head_count)
        self.types = nn.Parameter(torch.randn(type_count, self.width) * 0.2)
        self.structure = StructureMemory(self.width)

    def encode(self, batch: Batch) -> Tensor:
        """Return (pieces, forked layers + 1, width): the input of each forked layer, then the final states."""
        backbone, windows = self.backbone, PackedLayout(batch, "window")
        vectors = embed_shaped_pieces(batch["pieces"], backbone, self.shapes)
        pattern = PackedSelfAttention(windows)
        states = [backbone.run_layers(backbone.embed(vectors, windows), pattern, end=self.shared_layer_count)]
        for index in range(self.shared_layer_count, backbone.layer_count):
            states.append(backbone.run_layers(states[-1], pattern, index, index + 1))
        return torch.stack([*states[:-1], backbone.apply_final_norm(states[-1])], dim=1)

    def forward(self, batch: Batch) -> PairContext:
        """`batch["states"]`, if it is present, is the result of `encode` for the same pieces."""
        *layer_inputs, final = (batch["states"] if "states" in batch else self.encode(batch)).unbind(1)
        queries, patterns = self.fork(layer_inputs[0], batch)
        embeddings = self.types[batch["types"]]
        if batch["structural_features"].shape[1]:
            embeddings = embeddings + self.structure(batch["structural_features"])
        queries = (queries + compute_rms(queries) * embeddings).flatten(0, 1)
        for index, (text, pattern) in enumerate(zip(layer_inputs, patterns, strict=True), self.shared_layer_count):
            queries = self.backbone.run_query_layer(index, text, queries, pattern)
        return PairContext(final, batch, self.backbone.apply_final_norm(queries).unflatten(0, (-1, 2)))


class SpanClassifier(nn.Module):
    """Scores a span from its first, last and mean piece, the two adjacent pieces, its length and its evidence."""

    def __init__(self, width: int, labels: Sequence[str], evidence_labels: Sequence[str]) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.1)
        self.projection = nn.Linear(width, 5 * SPAN_WIDTH)
        self.lengths = nn.Parameter(torch.randn(MAX_SPAN_LENGTH + 1, SPAN_WIDTH) * 0.1)
        self.start_evidence, self.end_evidence = (
            nn.Parameter(torch.zeros(2 + 2 * len(evidence_labels), SPAN_WIDTH)) for _ in range(2)
        )
        same_labels = torch.tensor([[own == other for own in labels] for other in (None, *evidence_labels)])
        self.exact_evidence = nn.Parameter(pad(same_labels.float(), (1, 0)))
        self.output = nn.Linear(SPAN_WIDTH, 1 + len(labels))
        nn.init.constant_(self.output.bias[1:], -4)  # Few spans are mentions.

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        """Return the (spans, 1 + labels) logits for `states` (pieces, width)."""
        first, last, inner, before, after = self.projection(self.dropout(states)).float().chunk(5, dim=1)
        (starts, ends), (exact, at_start, at_end) = batch["span_bounds"].unbind(1), batch["span_evidence"].unbind(1)
        # Centering keeps the running sums small, so that their differences stay precise.
        center = inner.detach().mean(0)
        sums = pad((inner - center).cumsum(0), (0, 0, 1, 0))
        hidden = (sums.index_select(0, ends) - sums.index_select(0, starts)) / (ends - starts)[:, None] + center
        for table, indices in (
            (first + before.roll(1, 0), starts),
            (last.roll(1, 0) + after, ends),
            (self.lengths, batch["span_lengths"].clamp(max=MAX_SPAN_LENGTH)),
            (self.start_evidence, at_start),
            (self.end_evidence, at_end),
        ):
            hidden = hidden + table.index_select(0, indices)
        with torch.autocast(states.device.type, enabled=False):
            return self.output(gelu(hidden)) + EVIDENCE_GAIN * self.exact_evidence.index_select(0, exact)


class JointNetwork(PairNetwork):
    """A `PairNetwork` over a `SharedEncoder`, which also classifies spans."""

    def __init__(self, features: nn.Module, class_count: int, spans: SpanClassifier) -> None:
        super().__init__(features, class_count, None)
        self.spans = spans

    def encode_windows(self, batch: Batch) -> Tensor:
        return self.features.encoder.encode(batch)

    def score_spans(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the span logits, and the states that `forward` can reuse, for a batch of `collate_span_windows`."""
        states = self.encode_windows(batch)
        return self.spans(states[:, -1], batch), states
