"""The accuracy cost of int8, and how much a score depends on its batch."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import spacy
from spacy.tokens import Doc

from relation_fusion import read_docs
from relation_fusion.aggregation.scores import compute_probabilities
from relation_fusion.evaluation.metrics import evaluate_examples, predict_examples

from .throughput import RELATION_COMPONENTS, load_with_precision, read_articles


def compute_batch_difference(pipe: Any, docs: Sequence[Doc]) -> float:
    """Return the largest difference in a probability between predicting `docs` in one batch and one at a time."""
    batched, single = (
        compute_probabilities(np.concatenate([logits for _, logits in outputs]), multi_label=pipe.cfg["multi_label"])
        for outputs in (pipe.predict(docs), [pipe.predict([doc])[0] for doc in docs])
    )
    return np.abs(batched - single).max()


def measure_accuracy(cases: Sequence[tuple[Path, Path, str]]) -> None:
    """Print the score in float32 and at the default precision for each (model, corpus, metric key) of `cases`."""
    print("\n| Model | Data | Float32 | Default | Largest batch difference |\n" + "|---" * 5 + "|")
    for model, corpus, metric in cases:
        scores = []
        for precision in ("float32", "auto"):
            nlp = load_with_precision(model, precision)
            pipe: Any = nlp.get_pipe("relation_fusion")
            docs = list(read_docs(corpus, nlp.vocab))
            scores.append(
                100 * evaluate_examples(pipe, predict_examples(nlp, pipe, docs, gold_entities=True)).metrics[metric]
            )
        print(
            f"| {model} | {corpus} | {scores[0]:.2f} | {scores[1]:.2f} | {compute_batch_difference(pipe, docs):.1e} |"
        )


def measure_batch_dependence(model: Path, news: Path, sentence_count: int = 100) -> None:
    """Print the batch difference of `model` on the first `sentence_count` sentences of `news` with a candidate."""
    nlp = spacy.load(model, disable=["atfe_bag"])
    pipe: Any = nlp.get_pipe("relation_fusion")
    articles = nlp.pipe(read_articles(news), disable=RELATION_COMPONENTS, batch_size=1)
    sentences = (nlp(sentence.text, disable=RELATION_COMPONENTS) for article in articles for sentence in article.sents)
    docs = list(islice((doc for doc in sentences if len(pipe.find_pairs(doc))), sentence_count))
    print(f"\n{model}: {len(docs)} sentences of {news}\n\n| Precision | Largest batch difference |\n|---|---|")
    for precision in ("float32", "auto"):
        pipe = load_with_precision(model, precision).get_pipe("relation_fusion")
        print(f"| {precision} | {compute_batch_difference(pipe, docs):.1e} |")
