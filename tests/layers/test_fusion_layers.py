"""Each layer against the paper's equations, worked out pair by pair with plain loops."""

from dataclasses import fields

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from batches import create_batch
from relation_fusion.layers.context import PairContext
from relation_fusion.layers.fusion import FusionFeatures, FusionOptions

WIDTH = 4
LENGTHS = [3, 6]
# Each pair's sentence, and its head and tail.
PAIRS = [(0, (2, 3), (0, 1)), (1, (0, 2), (4, 5)), (1, (4, 5), (2, 6))]
TYPES = [(1, 2), (2, 0), (1, 1)]
CODES = [(0, 20), (3, 20), (0, 18)]
WORD_LABELS = [([0, 1], [2]), ([2], [1, 1, 2, 0]), ([0], [1])]


class FixedEncoder(torch.nn.Module):
    width = WIDTH

    def __init__(self):
        super().__init__()
        self.states = torch.randn(sum(LENGTHS), WIDTH)

    def forward(self, batch):
        return PairContext(self.states, batch)


def softmax(values):
    return np.exp(values) / np.exp(values).sum()


def attend(states, query):
    return softmax(states @ query / np.sqrt(WIDTH)) @ states


def convolve(states, weight, bias, size):
    """An ordinary convolution with zero padding, at every piece."""
    padded = np.vstack([np.zeros(((size - 1) // 2, WIDTH)), states, np.zeros((size // 2, WIDTH))])
    return np.array([weight @ padded[start : start + size].ravel() + bias for start in range(len(states))])


def compute_reference_features(weights, options, states, spans, types, word_labels, links):
    entities = [states[start:end].max(0) for start, end in spans]  # 2
    if options.links:
        entities = entities + 3 * weights["links.values"][list(links)].sum(0).reshape(2, WIDTH)
    max_pooled = states.max(0)  # 3
    mentions = [attend(states, entity) for entity in entities] if options.mention_attention else entities  # 4
    levels = []
    if options.sentence_attention:
        levels.append(
            attend(states, weights["sms.sentence_query.weight"] @ np.concatenate([*entities, max_pooled]))
        )  # 7
    if options.mention_attention:
        levels += mentions
    for index in range(3 * options.segment_attention):
        kernel = (weights[f"sms.segments.{index}.kernel.{name}"] for name in ("weight", "bias"))
        query = weights["sms.segment_query.weight"] @ np.concatenate(mentions)
        levels.append(attend(convolve(states, *kernel, size=index + 1), query))  # 5, 6
    original = np.maximum(weights["sms.output.weight"] @ np.concatenate(levels), 0) if levels else max_pooled  # 8
    memories = []
    if options.type_memory:
        values = [weights["types.values.weight"][index] for index in types]
        if options.type_attention:
            scale = np.sqrt(WIDTH) if options.links else 1
            shares = [softmax((weights["types.keys.weight"] @ entity) * original / scale) for entity in entities]  # 9
            values = [WIDTH * share * value for share, value in zip(shares, values, strict=True)]  # 10
        memories.append(weights["types.output.weight"] @ np.concatenate(values))  # 11
    if options.dependency_memory:
        sums = [sum(weights["dependencies.values"][label] for label in words) for words in word_labels]  # 12
        memories.append(weights["dependencies.output.weight"] @ np.concatenate(sums))  # 13
    if options.fusion == "gate":
        gates = [weights[f"gates.{i}.weight"] @ m + weights[f"gates.{i}.bias"] for i, m in enumerate(memories)]
        memories = [original / (1 + np.exp(-gate)) for gate in gates]  # 15, 16
    return np.concatenate([*([original] if levels else []), *memories, *entities])  # 14, 17


SWITCHES = [field.name for field in fields(FusionOptions) if field.name != "fusion"]


@pytest.mark.parametrize("fusion", ["concat", "gate"])
@pytest.mark.parametrize("disabled", [[], *([name] for name in SWITCHES), SWITCHES[:3], SWITCHES], ids="+".join)
def test_features_follow_the_equations_with_any_part_disabled(disabled, fusion):
    torch.manual_seed(1)
    options = FusionOptions(**dict.fromkeys(disabled, False), fusion=fusion)
    layer = FusionFeatures(FixedEncoder(), options, type_count=3, dependency_count=3)
    for weight in layer.parameters():
        torch.nn.init.normal_(weight, std=0.6)
    counts = [[np.bincount(words, minlength=3).tolist() for words in pair] for pair in WORD_LABELS]
    pair_features = {"types": TYPES, "dependencies": counts, "structural_features": CODES}
    spans = [pair[1:] for pair in PAIRS]
    features, _ = layer(create_batch([np.arange(n) for n in LENGTHS], [1, 2], spans=spans, **pair_features))
    weights = {name: weight.numpy() for name, weight in layer.state_dict().items()}
    sentences = np.split(layer.encoder.states.numpy(), [LENGTHS[0]])
    expected = [
        compute_reference_features(weights, options, sentences[sentence], ends, types, labels, links)
        for (sentence, *ends), types, labels, links in zip(PAIRS, TYPES, WORD_LABELS, CODES, strict=True)
    ]
    assert features.shape[1] == layer.width
    assert_allclose(features.detach(), expected, atol=1e-4)
