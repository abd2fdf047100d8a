"""Fit the weights of the coreference rules, and write them into the package."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
import typer
from spacy.training import Example

from relation_fusion.coreference.links import ANAPHOR_CLASSES, FEATURE_NAMES, find_links
from relation_fusion.coreference.rules import WEIGHTS_PATH, RuleWeights
from relation_fusion.coreference.targets import find_gold_entities
from relation_fusion.data.sources import load_docs
from relation_fusion.features.links import create_chain_targets
from relation_fusion.layers.losses import compute_chain_loss
from relation_fusion.pipeline.loading import load_pipeline

SHARED_PENALTY, CLASS_PENALTY = 0.5, 2.0
"""L2 penalties on the weights that the anaphor classes share, and on each class's differences from them."""


def fit_weights(examples: Iterable[Example]) -> RuleWeights:
    documents = []
    for example in examples:
        if len(links := find_links(example.predicted, example.predicted.ents)):
            targets = create_chain_targets(links, find_gold_entities(links, example.reference))
            documents.append([torch.from_numpy(array) for array in (links.features, links.classes, *targets)])
    shared = torch.zeros(len(FEATURE_NAMES), requires_grad=True)
    differences = torch.zeros(len(ANAPHOR_CLASSES), len(FEATURE_NAMES), requires_grad=True)
    optimizer = torch.optim.LBFGS([shared, differences], max_iter=60, line_search_fn="strong_wolfe")

    def compute_objective() -> torch.Tensor:
        optimizer.zero_grad()
        loss = SHARED_PENALTY * shared.square().sum() + CLASS_PENALTY * differences.square().sum()
        weights = shared + differences
        for features, classes, *targets in documents:
            loss = loss + compute_chain_loss((features * weights[classes]).sum(1), *targets)
        loss.backward()
        return loss

    optimizer.step(compute_objective)
    rows: Sequence[list[float]] = (shared + differences).tolist()
    return {
        name: {feature: round(weight, 2) for feature, weight in zip(FEATURE_NAMES, row, strict=True)}
        for name, row in zip(ANAPHOR_CLASSES, rows, strict=True)
    }


def main(pipeline: str, corpora: list[Path]) -> None:
    """PIPELINE provides the entities and the parse of CORPORA, which have gold clusters."""
    nlp = load_pipeline(pipeline)
    gold = [doc for path in corpora for doc in load_docs(path, nlp, Counter())]
    predicted = nlp.pipe((doc.text for doc in gold), disable=["relation_fusion_coref", "relation_fusion", "atfe_bag"])
    WEIGHTS_PATH.write_text(json.dumps(fit_weights(map(Example, predicted, gold)), indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
