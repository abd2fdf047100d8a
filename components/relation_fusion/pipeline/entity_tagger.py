"""An entity recognizer that tags each token as outside an entity, or as beginning or continuing one of some type.

Over a transformer, spaCy's transition-based `ner` needs far more steps than a few hundred sentences give.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.scorer import get_ner_prf
from spacy.tokens import Doc, Span
from spacy.training import Example, validate_get_examples
from thinc.api import Model

from ..schema.errors import InputError
from .serialization import FORMAT_VERSION, VersionedPipe

INSIDE, BEGINS = 1, 3
"""Values of `token.ent_iob`."""


def decode_entities(probabilities: np.ndarray, is_blocked: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """Yield the start, end and type index of each entity. Its tokens vote on the type after the boundaries are set.

    probabilities: (tokens, 1 + 2 * types), for outside, each beginning and each continuation
    is_blocked: (tokens,), those that no entity may contain
    """
    by_type = probabilities[:, 1:].reshape(-1, 2, probabilities.shape[1] // 2)
    begins, continues = by_type.sum(axis=2).T
    is_inside = (probabilities[:, 0] < 0.5) & ~is_blocked
    continues_previous = np.zeros(len(is_inside) + 1, dtype=bool)
    continues_previous[1:-1] = is_inside[1:] & is_inside[:-1] & (continues > begins)[1:]
    for start, last in zip(
        np.flatnonzero(is_inside & ~continues_previous[:-1]),
        np.flatnonzero(is_inside & ~continues_previous[1:]),
        strict=True,
    ):
        yield int(start), int(last) + 1, int(by_type[start : last + 1].sum(axis=(0, 1)).argmax())


class EntityTagger(VersionedPipe):
    """Sets `doc.ents`, and keeps the existing entities."""

    def __init__(self, nlp: Language, model: Model, name: str) -> None:
        self.vocab, self.model, self.name, self.scorer = nlp.vocab, model, name, get_ner_prf
        self.cfg: dict[str, Any] = {"format": FORMAT_VERSION, "labels": []}

    def initialize(self, get_examples: Callable[[], Iterable[Example]], *, nlp: Language | None = None) -> None:
        validate_get_examples(get_examples, "EntityTagger.initialize")
        self.cfg["labels"] = sorted({span.label_ for example in get_examples() for span in example.reference.ents})
        self._require_labels()
        sample = [example.predicted for example in islice(get_examples(), 1)]
        self.model.initialize(X=sample, Y=[self.model.ops.alloc2f(1, 1 + 2 * len(self.labels))])

    def get_loss(self, examples: Iterable[Example], scores: Sequence[Any]) -> tuple[float, list[Any]]:
        label_count = len(self.labels)
        columns = {"O": 0} | {
            f"{move}-{label}": 1 + index + label_count * (move in "IL")
            for index, label in enumerate(self.labels)
            for move in "BILU"
        }
        loss, gradients = 0.0, []
        for example, probabilities in zip(examples, scores, strict=True):
            # Mask whitespace, and tokens whose gold tag is missing or misaligned.
            gold = np.array([columns.get(tag, -1) for tag in example.get_aligned_ner()], dtype=np.int64)
            gold[example.predicted.to_array("IS_SPACE") > 0] = -1
            gradient = (self.model.ops.to_numpy(probabilities) - np.eye(1 + 2 * label_count)[gold]) * (gold >= 0)[
                :, None
            ]
            loss += float((gradient**2).sum())
            gradients.append(self.model.ops.asarray2f(gradient, dtype="float32"))
        return loss, gradients

    def predict(self, docs: Iterable[Doc]) -> list[Any]:
        if not self.labels:
            raise InputError(
                f"'{self.name}' has not been trained. Train it with `spacy train`, or source a trained one."
            )
        docs = list(docs)
        return self.model.predict(docs) if any(map(len, docs)) else docs

    def set_annotations(self, docs: Iterable[Doc], scores: Sequence[Any]) -> None:
        for doc, probabilities in zip(docs, scores, strict=True):
            if not len(doc):
                continue
            # Whitespace is skipped, so an entity can contain a line break but cannot start or end with one.
            words = np.flatnonzero(doc.to_array("IS_SPACE") == 0)
            is_taken = np.isin(doc.to_array("ENT_IOB"), (INSIDE, BEGINS))
            decoded = decode_entities(self.model.ops.to_numpy(probabilities)[words], is_taken[words])
            spans = [
                Span(doc, int(words[start]), int(words[end - 1]) + 1, self.labels[type]) for start, end, type in decoded
            ]
            blocked = [doc[index : index + 1] for index in np.flatnonzero(is_taken & (doc.to_array("ENT_TYPE") == 0))]
            doc.set_ents(
                [*doc.ents, *(span for span in spans if not is_taken[span.start : span.end].any())], blocked=blocked
            )
