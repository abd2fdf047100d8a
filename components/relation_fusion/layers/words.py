"""Word vectors that need no vocabulary."""

import torch
from torch import Tensor, nn

WORD_ROWS, SPELLING_ROWS = 50021, 4999
DROPOUT = 0.4


class WordEmbedding(nn.Module):
    """Learned rows for a word, its suffix and its shape, plus its pretrained vector if it has one.

    The rows are found by hashing, so unseen names still get distinct vectors.
    """

    hashes: Tensor
    rows: Tensor
    vectors: Tensor

    def __init__(self, width: int, *, key_count: int, vector_count: int, vector_width: int) -> None:
        super().__init__()
        self.width = width
        self.learned = nn.EmbeddingBag(WORD_ROWS + 2 * SPELLING_ROWS, width, mode="sum")
        nn.init.normal_(self.learned.weight, std=0.02)
        self.register_buffer("hashes", torch.zeros(key_count, dtype=torch.int64))
        self.register_buffer("rows", torch.zeros(key_count, dtype=torch.int32))
        self.register_buffer("vectors", torch.zeros(vector_count, vector_width, dtype=torch.float16))
        self.projection = nn.Linear(vector_width, width, bias=False) if key_count else None
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, attributes: Tensor) -> Tensor:
        """attributes: (words, 4), spaCy's hashes of ORTH, LOWER, SUFFIX and SHAPE; returns (words, width)"""
        _, lower, suffix, shape = attributes.unbind(1)
        row_indices = [
            lower % WORD_ROWS,
            WORD_ROWS + suffix % SPELLING_ROWS,
            WORD_ROWS + SPELLING_ROWS + shape % SPELLING_ROWS,
        ]
        words = self.learned(torch.stack(row_indices, dim=1))
        if self.projection is not None:
            # The word as written is looked up first, then in lower case.
            forms = attributes[:, :2].contiguous()
            indices = torch.searchsorted(self.hashes, forms).clamp(max=len(self.hashes) - 1)
            is_found = self.hashes[indices] == forms
            rows = self.rows[torch.where(is_found[:, 0], indices[:, 0], indices[:, 1])]
            words = words + self.projection(self.vectors.index_select(0, rows).float()) * is_found.any(1, keepdim=True)
        return self.dropout(words)
