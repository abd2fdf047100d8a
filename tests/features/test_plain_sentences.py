"""Which sentences the span classifier may skip."""

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from relation_fusion.features.plain_sentences import find_plain_tokens

NLP = spacy.blank("en")
CONTEXT = "We met Mira. "


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("It rained, and I left.", True),
        ("The office was closed.", True),
        ("Norvex was closed.", False),
        ("It bought Norvex.", False),
        ("It bought eBay.", False),
        ("It left the US.", False),
        ("He thanked May.", False),
        ("US troops left.", False),
        ("It built the 737.", False),
        ("It sells the a380.", False),
        ("It bought 腾讯.", False),
        ("the firm hired mira holt.", False),
    ],
)
def test_sentence_is_plain_only_without_a_sign_of_a_name(sentence, expected):
    doc = NLP(CONTEXT + sentence)
    assert find_plain_tokens(doc, []).tolist() == [False] * 4 + [expected] * (len(doc) - 4)


def test_sentence_with_an_evidence_entity_is_not_plain():
    doc = NLP(CONTEXT + "It opened last year.")
    assert find_plain_tokens(doc, []).any() and not find_plain_tokens(doc, [doc[6:8]]).any()


@pytest.mark.parametrize("text", ["", " ", "The firm hired mira holt. She founded norvex."])
def test_doc_without_a_capitalized_name_has_no_plain_sentence(text):
    assert not find_plain_tokens(NLP(text), []).any()


@given(st.lists(st.sampled_from(["The", "firm", "Norvex", "I", ".", ". ", "\n\n", "“", "7"]), max_size=30))
def test_name_is_never_in_a_plain_sentence(words):
    doc = NLP(" ".join(words))
    assert not any(
        is_plain and token.text in ("Norvex", "7")
        for token, is_plain in zip(doc, find_plain_tokens(doc, []), strict=True)
    )
