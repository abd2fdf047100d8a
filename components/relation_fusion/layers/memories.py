"""The entity-type and dependency memories: equations 9 to 13 of the fusion paper, and the structure memory."""

import torch
from torch import Tensor, nn

from ..features.structure import CODE_COUNT, COLUMN_COUNT

STRUCTURE_GAIN = 3


class TypeMemory(nn.Module):
    """The two mentions' type vectors, each weighted per dimension by attention over its context."""

    def __init__(self, width: int, type_count: int, *, attention: bool, scaled: bool) -> None:
        super().__init__()
        # Unscaled, as in the paper, the softmax saturates on a few dimensions.
        self.scale = width**-0.5 if scaled else 1.0
        self.values = nn.Embedding(type_count, width)
        nn.init.normal_(self.values.weight, std=0.1)
        self.keys = nn.Linear(width, width, bias=False) if attention else None
        self.output = nn.Linear(2 * width, width, bias=False)

    def forward(self, types: Tensor, entities: Tensor, features: Tensor) -> Tensor:
        """types: (pairs, 2); entities: (pairs, 2, width); features, returns: (pairs, width)"""
        return self.output(self.compute_weighted_values(types, entities, features).flatten(1))

    def compute_weighted_values(self, types: Tensor, entities: Tensor, features: Tensor) -> Tensor:
        """returns: (pairs, 2, width)"""
        values = self.values(types)
        if self.keys is None:
            return values
        # A softmax over the dimensions would shrink the values by the width, so they are rescaled.
        return values * (self.keys(entities) * features[:, None] * self.scale).softmax(-1) * values.shape[-1]


class DependencyMemory(nn.Module):
    """For each mention, the sum of the vectors of its words' dependency labels."""

    def __init__(self, width: int, label_count: int) -> None:
        super().__init__()
        self.values = nn.Parameter(torch.randn(label_count, width) * 0.1)
        self.output = nn.Linear(2 * width, width, bias=False)

    def forward(self, counts: Tensor) -> Tensor:
        """counts: (pairs, 2, labels); returns (pairs, width)"""
        return self.output((counts.float() @ self.values).flatten(1))


class StructureMemory(nn.Module):
    """An embedding of a pair's structural features, which is added to its two mention vectors."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.values = nn.Parameter(torch.zeros(COLUMN_COUNT * CODE_COUNT, 2 * width))

    def forward(self, codes: Tensor) -> Tensor:
        """codes: (pairs, columns); returns (pairs, 2, width)"""
        return STRUCTURE_GAIN * nn.functional.embedding_bag(codes, self.values, mode="sum").unflatten(1, (2, -1))
