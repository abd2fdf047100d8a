"""The ATFE paper's sentence encoder, its two ablations, and the PCNN that it is compared with."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from .layout import Batch, PackedLayout, pool_mentions
from .words import WordEmbedding

Variant = Literal["atfe", "bilstm", "dilated", "pcnn"]

# Table I of the paper.
POSITION_WIDTH, LSTM_WIDTH, DILATED_WIDTHS, OUTPUT_WIDTH = 5, 60, (230, 60), 230
MAX_DISTANCE = 60


class BiLSTM(nn.Module):
    """Two LSTMs, the second over each row reversed. `PackedSequence` would disable the fused CPU kernel."""

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.forwards, self.backwards = (nn.LSTM(input_width, width, batch_first=True) for _ in range(2))

    def forward(self, words: Tensor, layout: PackedLayout) -> Tensor:
        """words: (words, input width); returns (words, 2 * width)"""
        reversed_indices = layout.starts[layout.rows] + layout.lengths[layout.rows] - 1 - layout.positions
        forward = layout.pack(self.forwards(layout.pad(words))[0])
        backward = layout.pack(self.backwards(layout.pad(words.index_select(0, reversed_indices)))[0])
        return torch.cat([forward, backward.index_select(0, reversed_indices)], dim=1)


class Convolution(nn.Module):
    """A kernel of 3 over packed rows, with zeros beyond each row's ends."""

    def __init__(self, input_width: int, width: int, *, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.kernel = nn.Linear(3 * input_width, width)

    def forward(self, words: Tensor, layout: PackedLayout) -> Tensor:
        """words: (words, input width); returns (words, width)"""
        taps = torch.arange(-1, 2, device=words.device) * self.dilation
        indices = layout.positions[:, None] + taps
        inside = (indices >= 0) & (indices < layout.lengths[layout.rows, None])
        # The row after the last word holds the zeros.
        source_indices = torch.where(inside, layout.starts[layout.rows, None] + indices, words.shape[0])
        return self.kernel(
            nn.functional.pad(words, (0, 0, 0, 1)).index_select(0, source_indices.flatten()).view(words.shape[0], -1)
        )


def compute_piecewise_max(states: Tensor, layout: PackedLayout, spans: Tensor) -> Tensor:
    """Equation 1: pool up to the end of the first mention, of the second, and of the row. An empty segment gives 0.

    states: (words, width); spans: (rows, 2, 2); returns (rows, 3 * width)
    """
    starts = layout.starts[:, None] + nn.functional.pad(spans[..., 1].sort(dim=1).values, (1, 0))
    words = torch.arange(states.shape[0], device=states.device)
    return embedding_bag(words, states.float(), starts.flatten(), mode="max").view(spans.shape[0], -1)


def compute_mention_match_features(words: Tensor, inside: Tensor, layout: PackedLayout) -> Tensor:
    """Return whether each word also occurs in the head, and in the tail. A name often recurs unmarked.

    words: (words,) hashes; inside: (words, 2), true in each mention; returns (words, 2)
    """
    padded, inside = layout.pad(words), layout.pad(inside) & layout.mask[..., None]
    return layout.pack((padded[:, :, None] == padded[:, None]).float() @ inside.float()).clamp(max=1)


class ATFEFeatures(nn.Module):
    """Encodes one row of words for each pair."""

    def __init__(self, words: WordEmbedding, variant: Variant) -> None:
        super().__init__()
        self.words = words
        self.positions = nn.Embedding(2 * (2 * MAX_DISTANCE + 1), POSITION_WIDTH)
        with torch.no_grad():  # One dimension starts as the distance itself, which random vectors would hide.
            self.positions.weight.mul_(0.1)[:, 0] = (
                (torch.arange(-MAX_DISTANCE, MAX_DISTANCE + 1) / 10).tanh().repeat(2)
            )
            self.positions.weight[MAX_DISTANCE :: 2 * MAX_DISTANCE + 1, 1] = 2
        width = words.width + 2 * POSITION_WIDTH + 2
        self.lstm = BiLSTM(width, LSTM_WIDTH) if variant in ("atfe", "bilstm") else None
        self.dilated = nn.ModuleList()
        if variant in ("atfe", "dilated"):
            self.dilated.append(Convolution(2 * LSTM_WIDTH if self.lstm else width, DILATED_WIDTHS[0], dilation=1))
            self.dilated.append(Convolution(*DILATED_WIDTHS, dilation=2))
        joined_width = 2 * LSTM_WIDTH * bool(self.lstm) + DILATED_WIDTHS[1] * bool(self.dilated)
        self.output = (
            nn.Linear(joined_width, OUTPUT_WIDTH) if joined_width else Convolution(width, OUTPUT_WIDTH, dilation=1)
        )
        self.width, self.entity_width = 3 * OUTPUT_WIDTH, words.width

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """returns: features (pairs, self.width) and the mentions' mean word vectors (pairs, 2, entity width)"""
        layout, attributes = PackedLayout(batch, "window"), batch["pieces"]
        words = self.words(attributes)
        start, end = batch["spans"][layout.rows].unbind(-1)
        distances = layout.positions[:, None] - layout.positions[:, None].clamp(start, end - 1)
        indices = distances.clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE
        indices[:, 1] += 2 * MAX_DISTANCE + 1
        states = torch.cat(
            [
                words,
                self.positions(indices).flatten(1),
                compute_mention_match_features(attributes[:, 1], distances == 0, layout),
            ],
            dim=1,
        )
        features = compute_piecewise_max(self.encode(states, layout), layout, batch["spans"]).tanh()
        return features, pool_mentions(words, batch, "mean")

    def encode(self, states: Tensor, layout: PackedLayout) -> Tensor:
        """states: (words, input width); returns (words, OUTPUT_WIDTH)"""
        if isinstance(self.output, Convolution):
            return self.output(states, layout)
        outputs = []
        if self.lstm is not None:
            states = self.lstm(states, layout)
            outputs.append(states)
        for convolution in self.dilated:
            states = convolution(states, layout).relu_()
        return self.output(torch.cat([*outputs, states] if self.dilated else outputs, dim=1))
