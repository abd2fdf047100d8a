"""The `relation_fusion_coref` component: links from pronouns, descriptions and short names to named mentions."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from spacy.language import Language
from spacy.scorer import PRFScore
from spacy.tokens import Doc
from spacy.training import Example, validate_examples
from thinc.api import Model, Optimizer

from ..coreference.clustering import decode_clusters
from ..coreference.links import CandidateLinks, find_links
from ..coreference.targets import count_link_outcomes, find_gold_entities
from ..features.links import create_chain_targets
from ..layers.losses import compute_chain_loss
from ..models.coreference import LinkInputs, initialize_head
from ..models.joint import get_token_states
from ..models.shim import get_shim
from ..schema.clusters import get_cluster_keys, set_clusters
from ..schema.errors import InputError
from .base import batch_docs, get_source
from .joint import JointRelationFusion
from .serialization import FORMAT_VERSION, VersionedPipe

LinkLogits = list[tuple[CandidateLinks, np.ndarray]]
"""For each Doc, its candidate links and the logit of each."""


class CoreferenceResolver(VersionedPipe):
    """Sets `doc.spans["coref_clusters_N"]`. A Doc that already has clusters keeps them."""

    def __init__(self, nlp: Language, model: Model, name: str, *, threshold: float) -> None:
        if not 0 < threshold <= 1:
            raise InputError(f"The threshold of '{name}' must be above 0 and at most 1; it is {threshold}.")
        self.nlp, self.vocab, self.model, self.name, self.threshold = nlp, nlp.vocab, model, name, threshold
        self.cfg = {"format": FORMAT_VERSION, "labels": []}

    @property
    def is_trainable(self) -> bool:
        return self.model.attrs["source"] is not None

    def _get_encoder_shim(self) -> Any:
        source = get_source(self.nlp, self.name, self.model.attrs["source"], JointRelationFusion)
        source.require_trained()
        return get_shim(source.model)

    def initialize(self, get_examples: Callable[[], Iterable[Example]], *, nlp: Language | None = None) -> None:
        if self.is_trainable:
            initialize_head(self.model, self._get_encoder_shim().network.features.encoder.width)

    def create_inputs(self, doc: Doc) -> LinkInputs:
        """Return what the model reads of `doc`. It does not depend on the model's weights."""
        if not all(map(doc.has_annotation, ("ENT_IOB", "DEP"))) and not all(token.is_space for token in doc):
            raise InputError(f"'{self.name}' needs doc.ents and a parse. Put `ner` and `parser` before it.")
        links = find_links(doc, doc.ents)
        if not (self.is_trainable and len(links)):
            return LinkInputs(links, None)
        roots = [expression.root for expression in links.expressions]
        return LinkInputs(links, get_token_states(self._get_encoder_shim(), doc, roots))

    def predict(self, docs: Iterable[Doc]) -> LinkLogits:
        return self.predict_links([self.create_inputs(doc) for doc in docs])

    def predict_links(self, documents: Sequence[LinkInputs]) -> LinkLogits:
        if self.is_trainable and get_shim(self.model).network is None:
            raise InputError(f"'{self.name}' has not been trained. Train it with `train --component {self.name}`.")
        nonempty = [inputs for inputs in documents if len(inputs.links)]
        return _split_logits(
            documents, self.model.ops.to_numpy(self.model.predict(nonempty)) if nonempty else np.empty(0)
        )

    def set_annotations(self, docs: Iterable[Doc], scores: LinkLogits) -> None:
        for doc, (links, logits) in zip(docs, scores, strict=True):
            if not get_cluster_keys(doc):
                set_clusters(doc, decode_clusters(links, logits, self.threshold))

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        for docs in batch_docs(stream, batch_size):
            yield from super().pipe(docs, batch_size=len(docs))

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Learn from the clusters of the reference Docs. The predicted Docs must have entities and a parse."""
        losses, examples = {} if losses is None else losses, list(examples)
        validate_examples(examples, "CoreferenceResolver.update")
        loss = self.backpropagate(examples, [self.create_inputs(example.predicted) for example in examples])
        losses[self.name] = losses.get(self.name, 0.0) + loss
        if sgd not in (None, False):
            self.finish_update(sgd)
        return losses

    def backpropagate(self, examples: Sequence[Example], documents: Sequence[LinkInputs]) -> float:
        """Accumulate the gradients of the loss on `examples`, whose inputs are `documents`, and return the loss."""
        if not (nonempty := [inputs for inputs in documents if len(inputs.links)]):
            return 0.0
        logits, backprop = self.model.begin_update(nonempty)
        loss, d_logits = self.get_loss(examples, _split_logits(documents, self.model.ops.to_numpy(logits)))
        backprop(d_logits)
        return loss

    def get_loss(self, examples: Iterable[Example], scores: LinkLogits) -> tuple[float, Any]:
        """Return the summed loss of `scores`, as `predict` returns them, and its gradient for all their logits."""
        logits = torch.tensor(np.concatenate([rows for _, rows in scores]), requires_grad=True)
        with torch.enable_grad():
            loss = logits[:0].sum()
            for example, (links, _), rows in zip(
                examples, scores, logits.split([len(s[0]) for s in scores]), strict=True
            ):
                if len(links):
                    targets = create_chain_targets(links, find_gold_entities(links, example.reference))
                    loss = loss + compute_chain_loss(rows, *map(torch.from_numpy, targets))
        gradient: Any = torch.autograd.grad(loss, logits)[0].numpy()
        return loss.item(), self.model.ops.asarray1f(gradient)

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        """Return precision, recall and F1 of the links from annotated anaphors to names."""
        counts = sum(
            (count_link_outcomes(example.predicted, example.reference) for example in examples), Counter[str]()
        )
        if not counts["gold"]:
            return dict.fromkeys(("coref_p", "coref_r", "coref_f"))
        correct = counts["correct"]
        scores = PRFScore(tp=correct, fp=counts["predicted"] - correct, fn=counts["gold"] - correct)
        return {f"coref_{key}": value for key, value in scores.to_dict().items()}


def _split_logits(documents: Sequence[LinkInputs], logits: np.ndarray) -> LinkLogits:
    ends = np.cumsum([len(inputs.links) for inputs in documents], dtype=np.int64)
    return [(links, logits[end - len(links) : end]) for (links, _), end in zip(documents, ends, strict=True)]
