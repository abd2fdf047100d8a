"""Entity resolution across documents."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relation_fusion import Entity
from relation_fusion.aggregation.entities import NameVotes, format_entity_id
from relation_fusion.aggregation.name_resolver import make_name_resolver, resolve_names
from relation_fusion.aggregation.resolution import AliasRule, find_unmatched_rules, merge_entities


def make_name(text, votes=1, alias="", kb_id=""):
    entity_type, name = text.split(":")
    return NameVotes(kb_id or format_entity_id(entity_type, name), name, entity_type, alias, votes)


def resolve(*names, resolver=resolve_names, rules=()):
    """Return the final entity of each of `names`, which are `NameVotes` or texts such as "ORG:Norvex"."""
    names = [make_name(name) if isinstance(name, str) else name for name in names]
    entities = merge_entities(names, resolver, rules).entities
    return [entities[name.id] for name in names]


IEA = make_name("ORG:International Energy Agency", alias="IEA")
MERGED = [
    (["GPE:Britain", make_name("GPE:UK", 9), "LOC:U.K.", "GPE:United Kingdom"], "GPE:united kingdom", "United Kingdom"),
    ([make_name("GPE:Spanish", 3), "GPE:Spain"], "GPE:spain", "Spain"),
    ([make_name("ORG:Siemens", 2), "ORG:Siemens AG", "ORG:Siemens A.G."], "ORG:siemens", "Siemens"),
    (["ORG:Norvex, Inc.", "ORG:Norvex Incorporated"], "ORG:norvex", "Norvex Incorporated"),
    ([IEA, make_name("ORG:IEA", 9)], "ORG:international energy agency", "International Energy Agency"),
    ([make_name("ORG:IKEA", 2), "ORG:Ikea"], "ORG:ikea", "IKEA"),
    ([make_name("ORG:McDonald's", 2), "ORG:McDonald"], "ORG:mcdonald", "McDonald's"),
    ([make_name("ORG:Virtopsy", 4), "PERSON:Virtopsy", "GPE:Virtopsy"], "ORG:virtopsy", "Virtopsy"),
    ([make_name("LOC:Africa", 8), make_name("GPE:Africa", 6)], "LOC:africa", "Africa"),
    ([make_name("ORG:Norvex", 2, kb_id="Q1"), make_name("GPE:Norvex AG", kb_id="Q1")], "Q1", "Norvex"),
]
DISTINCT = [
    ["GPE:Britain", "NORP:British", "GPE:England", "GPE:Scotland"],
    ["GPE:Canada", "GPE:CA", "GPE:Congo", "GPE:Republic of the Congo", "GPE:Congolese"],
    ["GPE:Jordan", "PERSON:Jordan", "GPE:United States", "LOC:America"],
    ["ORG:Merck", "ORG:Merck KGaA", "ORG:Merck & Co."],
    ["ORG:Virginia Company", "ORG:Virginia", "PERSON:Ann", "PERSON:Ann Da"],
    [IEA, make_name("ORG:Institute of Economic Affairs", alias="IEA"), "ORG:IEA"],
    [IEA, "PERSON:IEA", "ORG:Global Energy Agency", "ORG:GEA"],
    [make_name("PERSON:John Smith", alias="Smith"), "PERSON:Smith"],
    [make_name("GPE:Washington", 99), "PERSON:Washington"],
    [make_name("ORG:Ford", 99), "PERSON:Ford", "PERSON:Henry Ford"],
    [make_name("ORG:Amazon", 99), make_name("LOC:Amazon", 4), make_name("ORG:Mayfair", 2), "GPE:Mayfair"],
    [make_name("CARDINAL:1984", 9), "DATE:1984"],
    [make_name("GPE:UK", kb_id="Q1"), make_name("GPE:Britain", kb_id="Q2"), "GPE:United Kingdom"],
]


@pytest.mark.parametrize(("names", "id", "display_name"), MERGED, ids=[id for _, id, _ in MERGED])
def test_forms_of_a_name_are_one_entity(names, id, display_name):
    assert {entity[:2] for entity in resolve(*names)} == {(id, display_name)}


@pytest.mark.parametrize("names", DISTINCT)
def test_names_with_a_second_reading_stay_apart(names):
    assert len({entity.id for entity in resolve(*names)}) == len(names)


def test_settings_select_the_rules():
    names = "NORP:British", "GPE:UK", "ORG:Siemens", "ORG:Siemens AG"
    entities = resolve(*names, resolver=make_name_resolver(legal_forms=False, demonym_types=["NORP"]))
    assert [entity.id for entity in entities] == [*["GPE:united kingdom"] * 2, "ORG:siemens", "ORG:siemens ag"]


def test_aliases_are_the_other_forms():
    names = [IEA, *map(make_name, ["ORG:IEA", "GPE:UK", "GPE:United Kingdom", "GPE:UNITED KINGDOM", "GPE:Oslo"])]
    assert merge_entities(names, resolve_names).aliases == {IEA.id: ["IEA"], "GPE:united kingdom": ["UK"]}


def test_alias_rules_override_types_and_names_but_not_kb_ids():
    rules = [
        AliasRule("big blue", "IBM"),
        AliasRule("Washington", "Q23", "PERSON"),
        AliasRule("Altair", "Altair Group"),
        AliasRule("Brill", "IBM"),
    ]
    george, brill = make_name("PERSON:George Washington", kb_id="Q23"), make_name("ORG:Brill", kb_id="Q5")
    names = make_name("LOC:Big Blue", 9), "ORG:IBM", "PERSON:Washington", george, "GPE:Washington", "ORG:Altair", brill
    assert resolve(*names, rules=rules) == [
        *[Entity("ORG:ibm", "IBM", "ORG")] * 2,
        *[Entity("Q23", "George Washington", "PERSON")] * 2,
        Entity("GPE:washington", "Washington", "GPE"),
        Entity("ORG:altair group", "Altair Group", "ORG"),
        Entity("Q5", "Brill", "ORG"),
    ]


ALL_NAMES = [name for names in (*(case[0] for case in MERGED), *DISTINCT) for name in names]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(ALL_NAMES), max_size=80), st.integers(0, 99))
def test_order_changes_nothing_and_an_id_has_one_entity(sample, seed):
    names = [make_name(name) if isinstance(name, str) else name for name in sample]
    rules = [AliasRule("Merck", "Siemens"), AliasRule("Scotland", "Britain")]
    expected = merge_entities(names, resolve_names, rules)
    assert merge_entities(random.Random(seed).sample(names, len(names)), resolve_names, rules[::-1]) == expected
    assert expected.entities.keys() >= {name.id for name in names}
    assert len(set(expected.entities.values())) == len({entity.id for entity in expected.entities.values()})


def test_rules_that_match_no_name_are_found():
    rules = [AliasRule("the NVX", "Norvex", "org"), AliasRule("NVX", "Norvex", "GPE"), AliasRule("Brill", "Norvex")]
    assert find_unmatched_rules([NameVotes("ORG:nvx", "NVX", "ORG", "", 1)], rules) == rules[1:]


def test_ordinary_words_are_not_taken_for_a_country_or_a_legal_form():
    pairs = [("GPE", "Holland"), ("GPE", "Netherlands"), ("ORG", "Bath"), ("ORG", "Bath Spa")]
    names = [NameVotes(format_entity_id(type, name), name, type, "", 1) for type, name in pairs]
    assert len(set(merge_entities(names, resolve_names).entities.values())) == 4
