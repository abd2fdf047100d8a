"""spaCy's components with PyTorch's matrix products."""

import numpy as np
import pytest
import spacy
from numpy.testing import assert_allclose
from thinc.api import NumpyOps

from relation_fusion.backends.spacy_ops import TorchProductOps
from relation_fusion.pipeline.loading import load_pipeline
from toy import generate_sentences, needs_english


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("trans1", [False, True])
@pytest.mark.parametrize("trans2", [False, True])
def test_product_of_read_only_and_reversed_arrays_equals_that_of_thinc(trans1, trans2):
    x, y = np.random.default_rng(0).normal(size=(2, 5, 5)).astype(np.float32)
    x.flags.writeable, y, out = False, y[::-1], np.empty((5, 5), np.float32)
    expected = NumpyOps().gemm(x.copy(), y.copy(), trans1=trans1, trans2=trans2)
    assert_allclose(TorchProductOps().gemm(x, y, trans1=trans1, trans2=trans2), expected, atol=1e-5)
    assert TorchProductOps().gemm(x, y, out, trans1, trans2) is out
    assert_allclose(out, expected, atol=1e-5)


@needs_english
def test_base_pipeline_keeps_its_annotations():
    texts = ["", *(text for text, _ in generate_sentences(20))]
    stock, changed = spacy.load("en_core_web_sm"), load_pipeline("en_core_web_sm")
    assert type(stock.get_pipe("tok2vec").model.ops) is NumpyOps
    assert type(changed.get_pipe("tok2vec").model.ops) is TorchProductOps
    assert [doc.to_json() for doc in changed.pipe(texts)] == [doc.to_json() for doc in stock.pipe(texts)]
    assert changed("").to_json() == stock("").to_json()
