"""Forks: the two ways in which the top layers of an encoder are conditioned on a pair."""

import torch
from torch import Tensor, nn

from .attention import QueryTokenAttention
from .layout import Batch, PackedLayout, pool_mentions

DISTANCE_BOUNDS = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
INSIDE_BUCKET = len(DISTANCE_BOUNDS)
BUCKET_COUNT = 2 * INSIDE_BUCKET + 1
# Adam moves a weight by about the learning rate in each step, which is too slow for a raw attention score.
BIAS_GAIN = 10


class DistanceBuckets(nn.Module):
    """The signed distance of a piece from a mention, in buckets that widen with the distance."""

    bounds: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("bounds", torch.tensor(DISTANCE_BOUNDS), persistent=False)

    def forward(self, positions: Tensor, start: Tensor, end: Tensor) -> Tensor:
        distance = positions - positions.clamp(start, end - 1)
        return INSIDE_BUCKET + distance.sign() * torch.bucketize(distance.abs(), self.bounds)


def compute_rms(states: Tensor) -> Tensor:
    """The magnitude of states differs a hundredfold between encoders, so embeddings that are added are scaled by it."""
    return states.detach().float().square().mean(-1, keepdim=True).sqrt()


class SentenceFork(nn.Module):
    """Copies a window for each head, and adds to each piece an embedding of its distance from that head."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.buckets = DistanceBuckets()
        self.distances = nn.Embedding(BUCKET_COUNT, width)
        nn.init.normal_(self.distances.weight, std=0.02)
        nn.init.normal_(self.distances.weight[INSIDE_BUCKET], std=0.5)

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        """Return (pieces of the forks, width) for `states` (pieces of the windows, width)."""
        forks = PackedLayout(batch, "fork")
        distances = self.distances(self.buckets(forks.positions, *batch["fork_heads"][forks.rows].unbind(1)))
        indices = batch["window_starts"][batch["fork_windows"]][forks.rows] + forks.positions
        return torch.addcmul(states.index_select(0, indices), compute_rms(states)[indices], distances)


class MentionFork(nn.Module):
    """Copies only the two mentions of a pair, as query tokens that attend to the shared text in the top layers.

    The text is independent of the pair, so each attention head learns a bias for the position of a piece: its
    distance from the head, its distance from the tail, and its side of each.
    """

    def __init__(self, width: int, *, layer_count: int, head_count: int) -> None:
        super().__init__()
        self.buckets = DistanceBuckets()
        self.roles = nn.Parameter(torch.randn(2, width) * 0.3)
        self.gaps = nn.Embedding(BUCKET_COUNT, 2 * width)
        nn.init.normal_(self.gaps.weight, std=0.02)
        self.biases = nn.Parameter(torch.zeros(layer_count, 2 * BUCKET_COUNT + 9, 2 * head_count))

    def forward(self, states: Tensor, batch: Batch) -> tuple[Tensor, list[QueryTokenAttention]]:
        """Return the (pairs, 2, width) query tokens for `states` (pieces, width), and a pattern for each layer."""
        spans, forks, pairs = batch["spans"], PackedLayout(batch, "fork"), PackedLayout(batch, "pair")
        positions = torch.arange(forks.mask.shape[1], device=spans.device)
        to_head, to_tail = self.buckets(positions, spans[..., :1], spans[..., 1:]).unbind(1)
        sides = 3 * (to_head - INSIDE_BUCKET).sign() + (to_tail - INSIDE_BUCKET).sign() + 4
        codes = torch.stack([to_head, BUCKET_COUNT + to_tail, 2 * BUCKET_COUNT + sides], dim=-1).flatten(0, 1)
        biases = (nn.functional.embedding_bag(codes, BIAS_GAIN * table, mode="sum") for table in self.biases)
        shape = (*to_head.shape, 2, self.biases.shape[2] // 2)
        patterns = [QueryTokenAttention(forks, pairs, spans[..., 0], bias.view(shape)) for bias in biases]
        gaps = self.gaps(to_head.gather(1, spans[:, 1, :1])[:, 0]).unflatten(1, (2, -1))
        queries = pool_mentions(states, batch, "mean")
        return queries + compute_rms(queries) * (self.roles + gaps), patterns
