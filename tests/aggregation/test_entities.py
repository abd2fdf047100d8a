"""Entity resolution within a document."""

import re

import pytest
import spacy
from spacy.tokens import Span

from relation_fusion.aggregation.entities import count_votes, resolve_mentions
from relation_fusion.aggregation.mentions import create_mention_profile
from relation_fusion.aggregation.spelling import is_acronym
from relation_fusion.candidates.anaphors import Antecedent

NLP = spacy.blank("en")
MARKUP = re.compile(r"\[(.+?)\|(\w+)\|?(\w*)\]")


def resolve_text(markup, aliases=None, antecedents=None):
    """Resolve a text whose mentions are written as [name|type] or [name|type|kb_id]."""
    doc, spans = NLP(MARKUP.sub(r"\1", markup)), []
    for match in MARKUP.finditer(markup):
        start = len(MARKUP.sub(r"\1", markup[: match.start()]))
        tokens = doc.char_span(start, start + len(match[1]))
        spans.append(Span(doc, tokens.start, tokens.end, match[2], kb_id=match[3]))
    profiles = [create_mention_profile(span, span.label_) for span in spans]
    return resolve_mentions(profiles, aliases or {}, antecedents or {})


def resolve_ids(markup, **options):
    return [mention.entity.id for mention in resolve_text(markup, **options)]


def test_names_join_across_case_articles_possessives_and_aliases():
    text = "[The Norvex Group|ORG], [NORVEX Group 's|ORG], [NVX|ORG], [Norvex Group|GPE]"
    assert resolve_ids(text, aliases={"nvx": "Norvex Group"}) == [*["ORG:norvex group"] * 3, "GPE:norvex group"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[Mira Holt|PERSON|Q1] met [Holt|PERSON]", "Q1"),
        ("[Mira Holt|PERSON|Q1] met [Holt|PERSON|Q2]", "Q2"),
        ("[Mira Holt|PERSON] and [Jon Holt|PERSON] met [Holt|PERSON]", "PERSON:holt"),
        ("[Jon Holt Jr.|PERSON] met [Jon Holt|PERSON]", "PERSON:jon holt"),
        ("[New York|GPE] is not [York|GPE]", "GPE:york"),
        ("[Helen Carter|PERSON] spoke. Mr. [Carter|PERSON] left.", "PERSON:carter"),
        ("[Helen Carter|PERSON] spoke. Ms. [Carter|PERSON] left.", "PERSON:helen carter"),
        ("[Laura Bennett|PERSON] spoke. Her husband, Senator [Bennett|PERSON], left.", "PERSON:bennett"),
        ("[Helen Carter|PERSON] spoke. [Dr. Helen Carter|PERSON] left.", "PERSON:helen carter"),
        ("[John Smith|PERSON] met [Mrs. John Smith|PERSON].", "PERSON:mrs. john smith"),
        ("[Pedego's Don DiCostanza|PERSON] spoke. [DiCostanza|PERSON] left.", "PERSON:don dicostanza"),
        ("[The Global Energy Agency|ORG] (GEA) grew. The [G.E.A.|GPE] hired.", "ORG:global energy agency"),
        ("[GEA|ORG] ([Global Energy Agency|ORG]) grew. The [GEA|ORG] hired.", "ORG:global energy agency"),
        ("[Global Energy Agency (GEA|ORG]) grew. The [GEA|ORG] hired.", "ORG:global energy agency"),
        ("[Global Energy Agency|ORG] (GEA) met [Good Egg Authority|ORG] (GEA). [GEA|ORG] won.", "ORG:gea"),
        ("[Unilever Bank|ORG] (UK) is in the [UK|GPE].", "GPE:uk"),
    ],
)
def test_short_form_joins_only_an_unambiguous_full_name(text, expected):
    assert resolve_ids(text)[-1] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("He works for [McDonald's|ORG].", "McDonald's"),
        ("He met [Google's|ORG] founder.", "Google"),
        ("He met [Pedego's Don DiCostanza|PERSON].", "Don DiCostanza"),
        ("He met [Moody's Investors Service|ORG].", "Moody's Investors Service"),
        ("He lives in [the United Kingdom|GPE].", "United Kingdom"),
        ("[The UK|GPE] voted.", "UK"),
        ("[The Hague|GPE] voted.", "The Hague"),
    ],
)
def test_name_keeps_only_its_own_words(text, expected):
    assert resolve_text(text)[0].entity.name == expected


@pytest.mark.parametrize(
    ("acronym", "name", "expected"),
    [
        ("DWP", "the Department for Work and Pensions", True),
        ("IBM", "International Business Machines Corp.", True),
        ("BBM", "BlackBerry Messenger", True),
        ("CRF", "conditional random field", True),
        ("AAPL", "Apple Inc", False),
        ("Paris", "Paris Saint-Germain", False),
    ],
)
def test_acronym_has_the_initials_of_its_name(acronym, name, expected):
    assert is_acronym(acronym, name) == expected


def test_anaphor_gets_the_entity_of_its_name_and_casts_no_vote():
    text = "[Mira Holt|PERSON] spoke. [Holt|PERSON] left. [The founder|PERSON] and [Mimi|PERSON] returned."
    links = {0: Antecedent(1, 0.9, False), 2: Antecedent(1, 0.8, True), 3: Antecedent(1, 0.6, False)}
    mentions = resolve_text(text, antecedents=links)
    assert {mention.entity.name for mention in mentions} == {"Mira Holt"}
    assert [mention[2:] for mention in mentions] == [(1, None), (1, None), (0.8, 1), (0.6, None)]
    assert [name[3:] for name in count_votes(mentions)] == [("", 1), ("Holt", 1), ("Mimi", 1)]


def test_kb_ids_win_over_a_link_and_spread_through_it():
    link = {1: Antecedent(0, 0.9, False)}
    assert resolve_ids("[Norvex|ORG|Q1] and [Altair|ORG|Q2]", antecedents=link) == ["Q1", "Q2"]
    assert resolve_ids("[Norvex|ORG] and [Altair|ORG|Q2]", antecedents=link) == ["Q2", "Q2"]


def test_pronoun_that_is_an_entity_is_never_a_name():
    mentions = resolve_text("[Mira|PERSON|Q1] said [she|PERSON|Q1] met [him|PERSON] in the [US|GPE].")
    assert [(mention.is_named, mention.antecedent_index) for mention in mentions] == [
        (True, None),
        (True, 0),
        (False, None),
        (True, None),
    ]
    assert [(name.name, name.alias) for name in count_votes(mentions)] == [("US", ""), ("Mira", "")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mr. [Smith|PERSON] met Mrs. [Smith|PERSON]", ["smith", "mrs. smith"]),
        ("[John Smith|PERSON] met Mrs. [John Smith|PERSON]", ["john smith", "mrs. john smith"]),
        ("[Mary Smith|PERSON] left. Mrs. [Mary Smith|PERSON] sang", ["mary smith", "mary smith"]),
        ("Prince [Harry|PERSON] met [Harry Kane|PERSON]", ["prince harry", "harry kane"]),
        ("Prince [Harry|PERSON] left. [Harry|PERSON] sang", ["prince harry", "prince harry"]),
    ],
)
def test_title_tells_namesakes_apart(text, expected):
    assert resolve_ids(text) == [f"PERSON:{name}" for name in expected]


def test_alias_overrides_a_link_between_names():
    options = {"aliases": {"norvex": "Norvex AG"}, "antecedents": {1: Antecedent(0, 1.0, False)}}
    assert resolve_ids("[Norvex Systems|ORG], [Norvex|ORG]", **options) == ["ORG:norvex systems", "ORG:norvex ag"]
