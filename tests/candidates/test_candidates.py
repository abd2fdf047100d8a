from itertools import permutations

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, Span

from relation_fusion import InputError
from relation_fusion.candidates.pairs import CandidateRules, make_sentence_pairs
from relation_fusion.candidates.sentences import get_sentence_boundaries

VOCAB = spacy.blank("en").vocab


def find_pairs(doc, type_pairs=None, **settings):
    pairs = CandidateRules(make_sentence_pairs(**settings), "sc", {}, (), type_pairs).find_pairs(doc)
    return [(pairs.mentions[head], pairs.mentions[tail]) for head, tail in pairs.indices]


def test_nested_mentions_are_distinct_candidates():
    doc = Doc(VOCAB, ["Mira", "left", "Oslo", "University"])
    doc.spans["sc"] = [
        Span(doc, 2, 4, "ORG"),
        Span(doc, 2, 3, "GPE"),
        Span(doc, 0, 1, "PERSON"),
        Span(doc, 2, 3, "GPE"),
    ]
    pairs = find_pairs(doc, [["PERSON", "ORG"], ["PERSON", "GPE"], ["ORG", "GPE"]])
    assert [(head.text, tail.text) for head, tail in pairs] == [
        ("Mira", "Oslo"),
        ("Mira", "Oslo University"),
        ("Oslo University", "Oslo"),
    ]


@given(
    st.sets(st.tuples(st.integers(0, 5), st.integers(0, 2), st.integers(1, 2))), st.integers(1, 3), st.integers(0, 12)
)
def test_pairs_are_those_that_brute_force_finds(positions, sentences, max_distance):
    doc = Doc(VOCAB, ["a", "b", "c", "d", "."] * 6)
    doc.spans["sc"] = spans = [
        Span(doc, 5 * line + offset, 5 * line + offset + size, "X") for line, offset, size in positions
    ]
    expected = [
        (a, b)
        for a, b in permutations(spans, 2)
        if abs(a.start // 5 - b.start // 5) < sentences and max(a.start - b.end, b.start - a.end) <= max_distance
    ]
    assert sorted(find_pairs(doc, sentences=sentences, max_distance=max_distance)) == sorted(expected)


@pytest.mark.parametrize(
    ("before", "splits"),
    [
        ("left .", True),
        ('left ! "', True),
        ("Title \n", True),
        ("in 1999.", True),
        ("Norvex Inc.", True),
        ("met Sen.", False),
        ("met J.", False),
        ("said ,", False),
    ],
)
def test_parsers_boundary_counts_only_after_terminal_punctuation(before, splits):
    words = [*before.split(" "), "Mira", "came"]
    doc = Doc(VOCAB, words, heads=[*[0] * (len(words) - 2), *[len(words) - 1] * 2], deps=["dep"] * len(words))
    assert len(list(doc.sents)) == 2
    assert len(get_sentence_boundaries(doc)) == 2 + splits


def test_boundaries_that_no_parser_set_are_trusted():
    assert get_sentence_boundaries(Doc(VOCAB, ["Mira", "left", "Omar"], sent_starts=[True, False, True])).tolist() == [
        0,
        2,
        3,
    ]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Mira left\n\nthen came", 2),
        ("Mira, of Norvex\r\nOmar, of Brill", 2),
        ("founded by\nMira", 1),
        ("Mira\nleft", 1),
    ],
)
def test_paragraphs_and_the_lines_of_a_list_are_sentences_but_wrapped_lines_are_not(text, count):
    assert len(get_sentence_boundaries(spacy.blank("en")(text))) == 1 + count


def test_too_many_pairs_are_refused_before_they_are_made():
    doc = Doc(VOCAB, ["a"] * 4000)
    doc.spans["sc"] = [Span(doc, start, start + 1, "X") for start in range(4000)]
    with pytest.raises(InputError, match="15,996,000 candidate pairs; the limit"):
        find_pairs(doc, max_distance=4000)
