"""ATFE and the bag rule against their equations."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.nn.functional import conv1d

from batches import create_batch
from relation_fusion.aggregation.bags import compute_bag_scores, merge_aggregates, to_partial_aggregates
from relation_fusion.aggregation.scores import FactSettings
from relation_fusion.layers.atfe import ATFEFeatures
from relation_fusion.layers.pair_network import PairNetwork
from relation_fusion.layers.words import WordEmbedding

LENGTHS = [3, 9]
SPANS = [[(0, 1), (2, 3)], [(5, 7), (1, 2)]]


def create_layer_and_batch(variant):
    torch.manual_seed(0)
    layer = ATFEFeatures(WordEmbedding(50, key_count=0, vector_count=0, vector_width=0), variant).eval()
    table = torch.randint(-(10**15), 10**15, (12, 4))
    table[[1, 6]] = table[9].clone()  # A word of the second head recurs, in its own row and in the other.
    return layer, create_batch(table.split(LENGTHS), [1, 1], spans=SPANS), table


def convolve(states, layer, dilation):
    kernel = layer.kernel.weight.unflatten(1, (3, -1)).transpose(1, 2)
    return conv1d(states.T, kernel, layer.kernel.bias, padding=dilation, dilation=dilation).T


def encode_sentence(layer, variant, table, spans):
    """With PyTorch's own BiLSTM and convolutions, and no padding at all."""
    words, forms = layer.words(table), table[:, 1].tolist()
    matches = torch.tensor([[form in forms[start:end] for start, end in spans] for form in forms])
    indices = [
        [121 * role + 60 + min(index - start, 0) + max(index - end + 1, 0) for role, (start, end) in enumerate(spans)]
        for index in range(len(words))
    ]
    states, outputs = torch.cat([words, layer.positions(torch.tensor(indices)).flatten(1), matches], dim=1), []
    if variant in ("atfe", "bilstm"):
        lstm = torch.nn.LSTM(62, 60, bidirectional=True)
        reverse = {f"{name}_reverse": weight for name, weight in layer.lstm.backwards.state_dict().items()}
        lstm.load_state_dict(layer.lstm.forwards.state_dict() | reverse)
        outputs.append(states := lstm(states)[0])
    if variant in ("atfe", "dilated"):
        outputs.append(convolve(convolve(states, layer.dilated[0], 1).relu(), layer.dilated[1], 2).relu())
    states = layer.output(torch.cat(outputs, dim=1)) if outputs else convolve(states, layer.output, 1)
    first, second = sorted(end for _, end in spans)
    segments = [states[:first], states[first:second], states[second:]]
    return torch.cat([segment.amax(0) if len(segment) else torch.zeros(230) for segment in segments]).tanh()


@pytest.mark.parametrize("variant", ["atfe", "bilstm", "dilated", "pcnn"])
@torch.no_grad()
def test_batch_gives_what_each_sentence_gives_alone(variant):
    layer, batch, table = create_layer_and_batch(variant)
    sentences = table.split(LENGTHS)
    expected = [encode_sentence(layer, variant, words, spans) for words, spans in zip(sentences, SPANS, strict=True)]
    assert_allclose(layer(batch)[0], torch.stack(expected), atol=1e-5)


@pytest.mark.parametrize("attention", ["distance", "distance_as_printed", "per_relation", "mean"])
@torch.no_grad()
def test_merged_outputs_are_the_classifier_on_the_attended_bag_vector(attention):
    layer, batch, table = create_layer_and_batch("atfe")
    network = PairNetwork(layer, 3, attention).eval()
    sentences, words = layer(batch)[0], layer.words(table)
    if attention == "per_relation":
        scores = sentences * network.diagonal.normal_() @ network.classifier.weight[1:].T
    elif attention == "mean":
        scores = torch.zeros(2, 1)
    else:
        relation = network.projection(torch.stack([words[0] - words[2], words[8:10].mean(0) - words[4]]))  # 4
        scores = (sentences - relation).square().sum(1, keepdim=True).sqrt() * (
            -1 if attention == "distance" else 1
        )  # 3
    expected = network.classifier(scores.softmax(0).T @ sentences).softmax(1)[:, 1:]  # 5, 2, 6, 7
    rows = network(batch).numpy()
    aggregates = to_partial_aggregates(rows, [1, 1], FactSettings(["a", "b"], [], False, [1, 0], 0, 0))
    logits = merge_aggregates([aggregates], np.array([0, 0])).logits
    assert_allclose(
        compute_bag_scores(logits, multi_label=False)[0],
        expected[0] if len(expected) == 1 else expected.diag(),
        atol=1e-5,
    )
