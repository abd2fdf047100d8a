"""A check for models that listen to a shared tok2vec or transformer."""

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.vocab import Vocab
from thinc.api import Model

from ..schema.errors import InputError


class UpstreamCheck:
    """Verifies that a listener reads the encoder that it was trained with.

    A listener that is sourced into another pipeline takes whatever vectors that one leaves on the Doc, or
    zeros. So the first Doc from each pipeline is encoded again by the original upstream, and the results are compared.
    """

    def __init__(self, nlp: Language, model: Model) -> None:
        self.model = model
        self.training_nlp = nlp if self._get_listeners() else None
        self.verified_vocab: Vocab | None = None

    def _get_listeners(self) -> list[Model]:
        return [node for node in self.model.walk() if hasattr(node, "upstream_name")]

    def __call__(self, doc: Doc, name: str) -> None:
        if self.training_nlp is None or doc.vocab is self.verified_vocab:
            return
        listeners = self._get_listeners()
        for upstream_name, upstream in self.training_nlp.components:
            if any(node in listeners for node in getattr(upstream, "listeners", ())):
                tok2vec = self.model.get_ref("tok2vec")
                actual, expected = (tok2vec.ops.to_numpy(tok2vec.predict([d])[0]) for d in (doc, upstream(doc.copy())))
                if actual.shape != expected.shape or np.linalg.norm(actual - expected) > 0.05 * np.linalg.norm(
                    expected
                ):
                    raise InputError(
                        f"'{name}' shares the encoder '{upstream_name}' of the pipeline that it was trained in, "
                        "but this Doc was read by another encoder or by none. Source that component too, just "
                        f"before '{name}', or first call source.replace_listeners('{upstream_name}', '{name}', "
                        "['model.tok2vec']) to give it a copy."
                    )
        self.verified_vocab = doc.vocab
