"""Clusters and anaphors, from records to Docs and back."""

import json

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import DocBin, Span

from relation_fusion import InputError, Relation, read_docs, read_records
from relation_fusion.data.conversion import convert_data
from relation_fusion.data.documents import make_docs, make_record, normalize_doc_labels, parse_docs
from relation_fusion.data.sources import create_docbin
from relation_fusion.formats.labels import LabelNormalizer
from relation_fusion.schema.clusters import ClusterMember, get_clusters, set_clusters
from relation_fusion.schema.record import Diagnostics, Mention, Record, RelationRecord

BLANK = spacy.blank("en")
STORY = {
    "text": "Mira Holt left. She founded Norvex. It hired her.",
    "spans": [
        {"start": 16, "end": 19, "label": "PERSON", "kb_id": "Q1", "anaphor": True},
        {"start": 0, "end": 9, "label": "PERSON", "kb_id": "Q1"},
        {"start": 36, "end": 38, "label": "ORG", "anaphor": True},
        {"start": 28, "end": 34, "label": "ORG"},
    ],
    "relations": [{"head": 0, "tail": 3, "label": "founded"}],
    "clusters": [[{"start": 0, "end": 9}, {"start": 16, "end": 19}, {"start": 45, "end": 48}]],
}


def write_story(directory, **changes):
    (path := directory / "story.jsonl").write_text(json.dumps(STORY | changes) + "\n")
    return path


def describe_clusters(doc):
    return [[(span.text, span.label_, span.kb_id_) for span, _ in cluster] for cluster in get_clusters(doc)]


@pytest.fixture
def story(tmp_path):
    return next(make_docs(read_records(write_story(tmp_path)), BLANK, Diagnostics()))


def test_conversion_keeps_anaphors_out_of_entities_and_is_lossless(tmp_path):
    summary = convert_data(write_story(tmp_path), tmp_path / "story.spacy", base="blank:en")
    assert summary[0].endswith("1 documents, 2 spans, 1 relations, 2 clusters")
    (doc,) = read_docs(tmp_path / "story.spacy")
    assert [entity.text for entity in doc.ents] == ["Mira Holt", "Norvex"] and "mentions" not in doc.spans
    assert describe_clusters(doc) == [
        [("Mira Holt", "PERSON", "Q1"), ("She", "PERSON", "Q1"), ("her", "", "")],
        [("It", "ORG", "")],
    ]
    assert [(r.head.text, r.head.kb_id_, r.label, r.tail.text) for r in doc._.relations] == [
        ("She", "Q1", "founded", "Norvex")
    ]
    convert_data(tmp_path / "story.spacy", tmp_path / "copy.jsonl", base="blank:en")
    assert json.loads((tmp_path / "copy.jsonl").read_text()) == STORY


@st.composite
def generate_record(draw):
    text = draw(st.text("ab .,\n", min_size=3, max_size=20))
    ends = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted).map(tuple)
    ranges = draw(st.lists(ends, min_size=1, max_size=6, unique=True))
    spans = [Mention(*r, draw(st.sampled_from("XY"))) for r in ranges[:4]]
    index = st.integers(0, len(spans) - 1)
    relations = draw(st.lists(st.builds(RelationRecord, index, index, st.sampled_from(["r", None])), max_size=3))
    cluster_ids = {member: draw(st.integers(0, 2)) for member in reversed(ranges)}
    clusters = [[member for member, cluster_id in cluster_ids.items() if cluster_id == i] for i in (1, 2)]
    return Record(
        text, spans, relations, clusters=[cluster for cluster in clusters if cluster], anaphors=draw(st.sets(index))
    )


@settings(max_examples=40)
@given(generate_record())
def test_any_record_with_clusters_survives_a_corpus_file(record):
    docbin = create_docbin()
    docbin.add(*make_docs([record], BLANK, Diagnostics()))
    (doc,) = DocBin().from_bytes(docbin.to_bytes()).get_docs(BLANK.vocab)
    assert make_record(doc, "") == record
    names = {(span.start_char, span.end_char) for span in (*doc.ents, *doc.spans.get("mentions", ()))}
    assert names == {span[:2] for index, span in enumerate(record.spans) if index not in record.anaphors}


def test_parsing_and_relabelling_keep_clusters_and_scores(story):
    set_clusters(story, [[ClusterMember(span, 0.5) for span, _ in cluster] for cluster in get_clusters(story)])
    labels = LabelNormalizer([make_record(story, "")], Diagnostics(), known_labels=["Person"])
    (doc,) = parse_docs([normalize_doc_labels(story, labels)], "", BLANK, Diagnostics())
    assert describe_clusters(doc)[0] == [("Mira Holt", "Person", "Q1"), ("She", "Person", "Q1"), ("her", "", "")]
    assert [score for cluster in get_clusters(doc) for _, score in cluster] == [0.5] * 4
    assert make_record(doc, "").anaphors == {0, 2}


def test_cluster_member_that_is_an_argument_but_no_entity_is_an_anaphor():
    doc = BLANK("Mira left. She founded Norvex.")
    doc.ents = [Span(doc, 0, 1, "PERSON"), Span(doc, 5, 6, "ORG")]
    doc.spans["coref_clusters_1"] = [doc[0:1], doc[3:4]]
    doc._.relations = [Relation(doc[3:4], "founded", doc.ents[1])]
    record = make_record(doc, "")
    assert record.spans == [Mention(0, 4, "PERSON"), Mention(23, 29, "ORG"), Mention(11, 14)]
    assert record.anaphors == {2}
    assert (record.relations, record.clusters) == ([(2, 1, "founded")], [[(0, 4), (11, 14)]])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"clusters": [[{"start": 0, "end": 99}]]}, "line 1, cluster 0: span 0-99 is not inside the text"),
        ({"clusters": [[{"start": 0, "end": 9}], []]}, "line 1, cluster 1: the cluster is empty"),
        ({"clusters": [[{"start": 0, "end": 9}]] * 2}, "line 1, cluster 1: span 0-9 is already in cluster 0"),
        ({"clusters": [[[0, 9]]]}, r"line 1, cluster 0: an item of the cluster is \[0, 9\]. Make it an object"),
        ({"clusters": [[{"start": 0}]]}, "line 1, cluster 0: a member has no 'end'"),
        ({"clusters": [[{"start": 0, "end": 9, "text": "She"}]]}, "line 1, cluster 0: span 0-9 covers 'Mira Holt'"),
        ({"spans": STORY["spans"] * 2}, "line 1: the anaphor 16-19 has the offsets of another span"),
        ({"spans": [{"start": 0, "end": 9, "anaphor": "yes"}]}, "line 1: 'anaphor' of an item of 'spans' is 'yes'"),
    ],
)
def test_invalid_clusters_are_reported_with_their_location(tmp_path, changes, message):
    with pytest.raises(InputError, match=f"story.jsonl, {message}"):
        list(read_records(write_story(tmp_path, **changes)))
