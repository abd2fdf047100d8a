"""`atfe_bag` as a head over the pair logits of a `relation_fusion` component. It has no weights of its own."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from spacy.language import Language
from spacy.training import Example
from thinc.api import Model, Optimizer

from ..candidates.pairs import CandidatePairs
from ..io.docbins import read_docs
from ..layers.joint import SharedEncoder
from ..models.shim import get_shim
from .atfe_bag import AtfeBag
from .base import get_source
from .relation_fusion import RelationFusion

MAX_CHUNK_ROWS = 4096


class SharedAtfeBag(AtfeBag):
    """A sentence's attention score for a label is its logit for that label."""

    def __init__(self, nlp: Language, model: Model, name: str, **options: Any) -> None:
        super().__init__(nlp, model, name, **options)
        self.nlp = nlp
        self.cfg["calibration"] = [1.0, 0.0]

    @property
    def source(self) -> RelationFusion:
        return get_source(self.nlp, self.name, self.model.attrs["source"], RelationFusion)

    @property
    def schema(self) -> dict[str, Any]:
        return self.source.cfg

    @property
    def labels(self) -> tuple[str, ...]:
        # spaCy reads the labels of every component for the pipeline's meta, even while it is loading.
        return self.source.labels if self.model.attrs["source"] in self.nlp.component_names else ()

    @property
    def multi_label(self) -> bool:
        # Labels that exclude each other in a sentence need not do so across sentences.
        return self.source.multi_label or self.schema.get("multi_label_facts", True)

    @property
    def pair_model(self) -> Model:
        return self.source.model

    def add_label(self, label: str) -> int:
        return self.source.add_label(label)

    def initialize(  # type: ignore[override]
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        aliases: dict[str, str] | None = None,
        corpus: str | None = None,
        continue_from: str | None = None,
    ) -> None:
        """With `continue_from`, initialize the frozen source from that pipeline, with the labels of `corpus` too."""
        self.add_aliases(aliases or {})
        if continue_from is not None:
            examples = (
                (lambda: (Example(doc, doc) for doc in read_docs(corpus, self.vocab))) if corpus else get_examples
            )
            self.source.initialize(examples, continue_from=continue_from)
        self.require_trained()

    def _convert_logits(self, logits: torch.Tensor) -> torch.Tensor:
        """Return the rows of a bag model for the `logits` of the source. A sentence keeps its probabilities."""
        margins = logits[:, 1:] - logits[:, :1]
        if self.multi_label and not self.source.multi_label:
            is_own = torch.eye(logits.shape[1], dtype=torch.bool)[1:]
            margins = logits[:, 1:] - logits[:, None].masked_fill(is_own, -torch.inf).logsumexp(2)
        return torch.cat([torch.zeros_like(logits[:, :1]), margins, margins], dim=1)

    def compute_outputs(self, documents: Sequence[CandidatePairs]) -> np.ndarray:
        chunks = torch.from_numpy(self.source.recall_outputs(documents)).split(MAX_CHUNK_ROWS)
        return torch.cat(list(map(self._convert_logits, chunks))).numpy()

    def compute_loss(
        self, documents: Sequence[CandidatePairs], outputs: torch.Tensor, targets: np.ndarray
    ) -> torch.Tensor:
        is_converted = outputs.shape[1] > 1 + len(self.labels)  # `update` passes the logits of the source.
        return super().compute_loss(documents, outputs if is_converted else self._convert_logits(outputs), targets)

    def backpropagate(self, examples: Sequence[Example], drop: float) -> float:
        return super().backpropagate(examples, drop) if self.model.attrs["train_source"] else 0.0

    def finish_update(self, sgd: Optimizer) -> None:
        if self.model.attrs["train_source"]:
            # The bag loss has no entity term, so it must not change the states that the recognizer reads.
            encoder = get_shim(self.pair_model).network.features.encoder
            if isinstance(encoder, SharedEncoder):
                encoder.backbone.zero_grad()
                encoder.shapes.zero_grad()
            self.source.finish_update(sgd)
