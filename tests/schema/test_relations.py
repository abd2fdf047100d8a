"""Relations keep their mentions through spaCy's own operations."""

import json

import numpy as np
import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.pipeline.functions import merge_entities
from spacy.tokens import Doc, DocBin, Span

from relation_fusion import InputError, Relation

VOCAB = spacy.blank("en").vocab


@st.composite
def generate_docs(draw):
    names = draw(st.lists(st.integers(1, 3), min_size=2, max_size=5))
    words = [word for number, size in enumerate(names) for word in [*[f"N🙂{number}"] * size, "and"]]
    doc = Doc(VOCAB, words, draw(st.lists(st.booleans(), min_size=len(words), max_size=len(words))))
    starts = [sum(names[:number]) + number for number in range(len(names))]
    doc.ents = [Span(doc, start, start + size, "ORG") for start, size in zip(starts, names, strict=True)]
    pairs = draw(st.lists(st.permutations(doc.ents), max_size=4))
    doc._.relations = [Relation(head, f"r{index}", tail, 0.25) for index, (head, tail, *_) in enumerate(pairs)]
    return doc, {(head.text, f"r{index}", tail.text, "ORG", 0.25) for index, (head, tail, *_) in enumerate(pairs)}


def get_relation_tuples(doc):
    return {(head.text, label, tail.text, tail.label_, score) for head, label, tail, score in doc._.relations}


OPERATIONS = {
    "docbin": lambda doc: next(
        DocBin().from_bytes(DocBin(docs=[doc], store_user_data=True).to_bytes()).get_docs(VOCAB)
    ),
    "bytes": lambda doc: Doc(VOCAB).from_bytes(doc.to_bytes()),
    "json": lambda doc: Doc(VOCAB).from_json(doc.to_json(underscore=["relation_links"])),
    "from_docs": lambda doc: Doc.from_docs([Doc(VOCAB, ["Before", "it"]), doc]),
    "as_doc": lambda doc: doc[:].as_doc(copy_user_data=True),
    "copy": Doc.copy,
    "merge_entities": merge_entities,
}


@pytest.mark.parametrize("operation", OPERATIONS)
@given(generate_docs())
def test_relations_name_the_same_mentions_afterwards(operation, case):
    doc, expected = case
    assert get_relation_tuples(OPERATIONS[operation](doc)) == expected


@given(generate_docs(), st.data())
def test_slice_keeps_just_the_relations_inside_it(case, data):
    doc, _ = case
    start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(doc))] * 2)))
    inside = [
        r for r in doc._.relations if start <= min(r.head.start, r.tail.start) and max(r.head.end, r.tail.end) <= end
    ]
    if start < end:
        assert {r.label for r in doc[start:end].as_doc(copy_user_data=True)._.relations} == {r.label for r in inside}


def test_relation_has_the_ids_that_a_linker_set_later():
    doc = Doc(VOCAB, ["Mira", "founded", "Norvex"], ents=["B-PERSON", "O", "B-ORG"])
    doc._.relations = [Relation(doc.ents[0], "founded", doc.ents[1])]
    doc[2].ent_kb_id_ = "Q1"
    assert doc._.relations[0].tail.kb_id_ == "Q1"


def test_relation_to_dict_is_json_with_character_offsets():
    doc = Doc(VOCAB, ["🙂", "Mira", "founded", "Norvex"])
    relation = Relation(Span(doc, 1, 2, "PERSON", kb_id="Q42"), "founded", Span(doc, 3, 4, "ORG"), np.float32(0.5))
    assert json.loads(json.dumps(relation.to_dict())) == {
        "head": {"text": "Mira", "start": 2, "end": 6, "label": "PERSON", "kb_id": "Q42"},
        "label": "founded",
        "tail": {"text": "Norvex", "start": 15, "end": 21, "label": "ORG", "kb_id": None},
        "score": 0.5,
    }


def test_spans_of_another_doc_are_refused():
    doc, other = Doc(VOCAB, ["a", "b"]), Doc(VOCAB, ["a", "b"])
    with pytest.raises(InputError, match="must be spans of the Doc"):
        doc._.relations = [Relation(doc[:1], "r", other[1:])]
