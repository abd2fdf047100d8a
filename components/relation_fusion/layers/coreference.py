"""The coreference head: a correction to the score that the rules give to a link."""

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from .layout import Batch

HIDDEN_WIDTH, STATE_WIDTH = 96, 24


class LinkScorer(nn.Module):
    """Scores a link from its syntactic features and from the encoder states of its two expressions."""

    def __init__(self, class_count: int, feature_count: int, encoder_width: int) -> None:
        super().__init__()
        self.rule_weights = nn.Parameter(torch.zeros(class_count, feature_count))
        self.states = nn.Sequential(
            nn.LayerNorm(encoder_width), nn.Dropout(0.4), nn.Linear(encoder_width, 2 * STATE_WIDTH)
        )
        self.hidden = nn.Sequential(
            nn.Linear(class_count + feature_count + 3 * STATE_WIDTH, HIDDEN_WIDTH), nn.GELU(), nn.Dropout(0.3)
        )
        self.output = nn.Linear(HIDDEN_WIDTH, 1, bias=False)
        nn.init.zeros_(self.output.weight)

    def forward(self, batch: Batch) -> Tensor:
        """Return the (links,) logits. `batch["states"]` is (expressions, encoder width)."""
        features, classes = batch["features"], batch["classes"]
        as_anaphor, as_antecedent = self.states(batch["states"]).tanh().chunk(2, dim=1)
        anaphors, antecedents = as_anaphor[batch["roots"][:, 0]], as_antecedent[batch["roots"][:, 1]]
        inputs = [one_hot(classes, len(self.rule_weights)), features, anaphors, antecedents, anaphors * antecedents]
        correction = self.output(self.hidden(torch.cat(inputs, dim=1)))[:, 0]
        return (features * self.rule_weights[classes]).sum(1) + correction
