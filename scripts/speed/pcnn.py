"""A PCNN with attention, with OpenNRE's dimensions, that pads every sentence to 128 words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from spacy.util import minibatch
from torch import Tensor, nn

MAX_LENGTH, WORD_WIDTH, POSITION_WIDTH, FILTER_COUNT = 128, 50, 5, 230
BAGS_PER_BATCH = 32


class PairInstance(NamedTuple):
    pair: tuple[str, str]
    words: list[str]
    head: int
    tail: int


class PaddedPCNN(nn.Module):
    """The weights are untrained, which does not affect the speed."""

    def __init__(self, instances: Sequence[PairInstance], label_count: int) -> None:
        super().__init__()
        vocabulary = {word.lower() for instance in instances for word in instance.words}
        self.word_ids = {word: index for index, word in enumerate(vocabulary, 1)}
        self.words = nn.Embedding(1 + len(self.word_ids), WORD_WIDTH)
        self.head_positions, self.tail_positions = (nn.Embedding(2 * MAX_LENGTH, POSITION_WIDTH) for _ in range(2))
        self.convolution = nn.Conv1d(WORD_WIDTH + 2 * POSITION_WIDTH, FILTER_COUNT, 3, padding=1)
        self.classifier = nn.Linear(3 * FILTER_COUNT, 1 + label_count)

    def featurize_instance(self, instance: PairInstance) -> list[list[int]]:
        """Return (4, MAX_LENGTH): word ids, positions relative to the head and to the tail, and segment ids."""
        words = [self.word_ids[word.lower()] for word in instance.words[:MAX_LENGTH]]
        padding = [0] * (MAX_LENGTH - len(words))
        head, tail = min(instance.head, MAX_LENGTH), min(instance.tail, MAX_LENGTH)
        return [
            words + padding,
            [position - head + MAX_LENGTH for position in range(MAX_LENGTH)],
            [position - tail + MAX_LENGTH for position in range(MAX_LENGTH)],
            [1 + (position > head) + (position > tail) for position in range(len(words))] + padding,
        ]

    def encode_instances(self, instances: Sequence[PairInstance]) -> Tensor:
        features = torch.tensor([self.featurize_instance(instance) for instance in instances])
        words, head_positions, tail_positions, segment_ids = features.unbind(1)
        vectors = torch.cat(
            [self.words(words), self.head_positions(head_positions), self.tail_positions(tail_positions)], dim=2
        )
        states = self.convolution(vectors.transpose(1, 2))
        max_pooled = [(states - 100 * (segment_ids != segment_id)[:, None]).amax(2) for segment_id in (1, 2, 3)]
        return torch.cat(max_pooled, dim=1).relu()

    @torch.inference_mode()
    def forward(self, instances: Sequence[PairInstance]) -> dict[tuple[str, str], list[float]]:
        """Return the label scores of each entity pair in `instances`."""
        bags, scores = defaultdict(list), {}
        for instance in instances:
            bags[instance.pair].append(instance)
        for batch in minibatch(bags.items(), BAGS_PER_BATCH):
            sentences = self.encode_instances([instance for _, bag in batch for instance in bag])
            for (pair, _), vectors in zip(batch, sentences.split([len(bag) for _, bag in batch]), strict=True):
                pooled = (vectors @ self.classifier.weight.T).softmax(0).T @ vectors
                scores[pair] = self.classifier(pooled).softmax(1).diagonal().tolist()
        return scores
