"""Score a pipeline's coreference from raw text, on GAP and on GUM."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import typer
from spacy.scorer import PRFScore
from spacy.tokens import Span
from spacy.training import Example

from relation_fusion.coreference.lexicon import PRONOUNS
from relation_fusion.data.sources import load_docs
from relation_fusion.pipeline.loading import load_pipeline
from relation_fusion.schema.clusters import get_clusters


def overlaps(span: Span, other: Span) -> bool:
    return span.start_char < other.end_char and other.start_char < span.end_char


def score_gap(examples: Iterable[Example]) -> PRFScore:
    """Return GAP's metric: each of the two names is predicted if it overlaps a name in the pronoun's cluster."""
    score = PRFScore()
    for example in examples:
        gold = [[member.span for member in cluster] for cluster in get_clusters(example.reference)]
        pronoun, gold_cluster = next((span, cluster) for cluster in gold for span in cluster if not span.label)
        predicted = [[member.span for member in cluster] for cluster in get_clusters(example.predicted)]
        linked = next(
            (cluster for cluster in predicted if any(s.start_char == pronoun.start_char for s in cluster)), []
        )
        for name in (span for cluster in gold for span in cluster if span.label):
            is_gold, is_predicted = name in gold_cluster, any(overlaps(name, span) for span in linked)
            score += PRFScore(tp=is_gold and is_predicted, fp=is_predicted > is_gold, fn=is_gold > is_predicted)
    return score


def score_pronoun_links(examples: Iterable[Example]) -> PRFScore:
    """Score the links from singular third-person pronouns to the longest entity of their cluster."""
    score = PRFScore()
    for example in examples:
        doc, correct_count, gold_count = example.predicted, 0, 0
        names_by_pronoun: dict[int, list[Span]] = {}
        for cluster in get_clusters(example.reference):
            names = [
                name
                for name in example.reference.ents
                if any(s.root in name or name.root == s.root for s, _ in cluster)
            ]
            pronouns = [span for span, _ in cluster if span.text.lower() in PRONOUNS]
            names_by_pronoun |= {span.start_char: names for span in pronouns}
            gold_count += len(pronouns) if names else 0
        entity_bounds = {(span.start, span.end) for span in doc.ents}
        for cluster in get_clusters(doc):
            if names := [span for span, _ in cluster if (span.start, span.end) in entity_bounds]:
                name = max(names, key=lambda span: len(span.text))
                for pronoun in (span for span, _ in cluster if span.text.lower() in PRONOUNS):
                    is_correct = any(overlaps(name, other) for other in names_by_pronoun.get(pronoun.start_char, ()))
                    correct_count += is_correct
                    score.fp += not is_correct
        score += PRFScore(tp=correct_count, fn=gold_count - correct_count)
    return score


def main(pipeline: str, gap: Path, gum: Path) -> None:
    nlp = load_pipeline(pipeline)
    for title, path, compute_score in (("GAP", gap, score_gap), ("GUM, pronouns to names", gum, score_pronoun_links)):
        gold = list(load_docs(path, nlp, Counter()))
        predicted = nlp.pipe((doc.text for doc in gold), disable=["relation_fusion", "atfe_bag"])
        score = compute_score(map(Example, predicted, gold))
        print(
            f"{title}: precision {score.precision:.3f} ({score.tp} of {score.tp + score.fp}), "
            f"recall {score.recall:.3f}, F1 {score.fscore:.3f}"
        )


if __name__ == "__main__":
    typer.run(main)
