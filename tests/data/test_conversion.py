"""Records to Docs and back, and the division of a corpus."""

from dataclasses import replace

import pytest
import spacy
import srsly
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import DocBin

from relation_fusion import InputError, read_docs
from relation_fusion.candidates.sentences import get_sentence_boundaries
from relation_fusion.data.conversion import convert_data
from relation_fusion.data.corpus import split_doc
from relation_fusion.data.documents import make_docs, make_record
from relation_fusion.data.sources import create_docbin, load_docs
from relation_fusion.data.splits import split_off_dev
from relation_fusion.schema.record import Diagnostics, Mention, Record, RelationRecord
from toy import create_example, create_ruler_pipeline, generate_records, needs_english

BLANK = spacy.blank("en")


@st.composite
def generate_record(draw):
    text = draw(st.text("ab .,\n\t🙂é", min_size=2, max_size=30))
    ends = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    mention = st.builds(lambda e, *rest: Mention(*e, *rest), ends, st.sampled_from("XY"), st.sampled_from([None, "Q1"]))
    spans = draw(st.lists(mention, min_size=1, max_size=5))
    index = st.integers(0, len(spans) - 1)
    links = draw(st.lists(st.builds(RelationRecord, index, index, st.sampled_from(["r", "s", None])), max_size=4))
    return Record(text, spans, links, draw(st.sampled_from([None, 7, "a"])), draw(st.booleans()))


@given(generate_record())
def test_any_record_survives_a_corpus_file(record):
    docbin = create_docbin()
    docbin.add(*make_docs([record], BLANK, Diagnostics()))
    (doc,) = DocBin().from_bytes(docbin.to_bytes()).get_docs(BLANK.vocab)
    assert make_record(doc, "") == record
    stated = [(record.spans[head][:2], record.spans[tail][:2]) for head, tail, label in record.relations if label]
    assert sorted(((h.start_char, h.end_char), (t.start_char, t.end_char)) for h, _, t, _ in doc._.relations) == sorted(
        stated
    )


@given(st.lists(generate_record(), min_size=1, max_size=4), st.integers(1, 20))
def test_splitting_a_document_keeps_its_text_and_relations(parts, max_tokens):
    whole = Record("", [], [])
    for part in parts:
        at, first = len(whole.text), len(whole.spans)
        whole.text += part.text + " ! Next "
        whole.spans += [span._replace(start=span.start + at, end=span.end + at) for span in part.spans]
        whole.relations += [RelationRecord(head + first, tail + first, label) for head, tail, label in part.relations]
    (doc,) = make_docs([whole], BLANK, Diagnostics())
    cut = list(split_doc(doc, max_tokens))
    assert "".join(part.text for part in cut) == doc.text
    assert [(h.text, r, t.text) for part in cut for h, r, t, _ in part._.relations] == [
        (h.text, r, t.text) for h, r, t, _ in doc._.relations
    ]
    kept = [(span.text, span.kb_id_) for part in cut for span in part.spans.get("mentions", part.ents)]
    assert sorted(kept) == sorted((whole.text[start:end], kb_id or "") for start, end, _, kb_id in whole.spans)


def test_long_document_is_split_between_sentences():
    (doc,) = make_docs([Record("One two. Three four. Five six. Seven.", [], [])], BLANK, Diagnostics())
    assert [part.text for part in split_doc(doc, 6)] == ["One two. Three four. ", "Five six. Seven."]


def test_json_lines_to_spacy_and_back_is_lossless(tmp_path):
    rows = [*generate_records(6)]
    rows[1] |= {
        "complete": False,
        "sentences": [0],
        "meta": {"tags": ["a", 1]},
        "relations": rows[1]["relations"][::-1],
    }
    rows[2]["spans"][0]["kb_id"] = "Q5"
    srsly.write_jsonl(tmp_path / "in.jsonl", rows)
    convert_data(tmp_path / "in.jsonl", tmp_path / "c.spacy", base="blank:en")
    convert_data(tmp_path / "c.spacy", tmp_path / "out.jsonl", base="blank:en")
    assert list(srsly.read_jsonl(tmp_path / "out.jsonl")) == rows


def test_word_is_split_to_keep_a_span_and_negatives_are_counted(tmp_path):
    spans = [{"start": 0, "end": 4, "label": "PERSON"}, {"start": 13, "end": 19, "label": "ORG"}]
    row = {"text": "Mira founded NorvexAS.", "spans": spans, "relations": [{"head": 0, "tail": 1, "label": "No-rel"}]}
    srsly.write_jsonl(tmp_path / "in.jsonl", [row])
    summary = "\n".join(convert_data(tmp_path / "in.jsonl", tmp_path / "c.spacy", base="blank:en"))
    assert [token.text for token in next(read_docs(tmp_path / "c.spacy"))] == ["Mira", "founded", "Norvex", "AS", "."]
    assert "0 relations, 1 known negatives" in summary and "'No-rel'" in summary and "inside a token" in summary


@needs_english
def test_parser_keeps_to_the_sentences_of_the_source():
    record = Record("Mira left. Norvex closed.", [], [])
    free, kept = make_docs([record, replace(record, sentences=[0])], spacy.load("en_core_web_sm"), Diagnostics())
    assert (get_sentence_boundaries(free).tolist(), get_sentence_boundaries(kept).tolist()) == ([0, 3, 6], [0, 6])
    assert kept[0].dep_ == "nsubj"


def test_failed_conversion_preserves_the_earlier_output_and_no_temporary_files(tmp_path):
    source, output = tmp_path / "in.jsonl", tmp_path / "out.spacy"
    srsly.write_jsonl(
        source, [*generate_records(3), {"text": "Hi", "spans": [{"start": 0, "end": 9, "label": "X"}], "relations": []}]
    )
    output.write_text("earlier")
    with pytest.raises(InputError, match=r"in\.jsonl, line 4"):
        convert_data(source, output, base="blank:en", overwrite=True)
    with pytest.raises(InputError, match="overwrite the input"):
        convert_data(source, source, base="blank:en")
    assert (output.read_text(), sorted(tmp_path.iterdir())) == ("earlier", [source, output])


def test_copies_of_a_text_and_sentences_of_a_bag_are_held_out_together():
    bags = [
        Record(
            f"a b {n}",
            [Mention(0, 1, "X", f"H{n % 40}"), Mention(2, 3, "X", "T")],
            [RelationRecord(0, 1, "r")],
            n % 40,
            False,
        )
        for n in range(120)
    ]
    copies = [Record(f"text {n % 40}", [], [], 40 + n % 40) for n in range(120)]
    sides = {(doc._.doc_id, side) for doc, side in split_off_dev(make_docs(bags + copies, BLANK, Diagnostics()), 10)}
    assert (len(sides), sum(side for _, side in sides)) == (80, 8)


@pytest.mark.parametrize("stating", [(0, 5), (1, 3), (11, 19)])
def test_two_documents_with_relations_are_enough_to_hold_one_out(stating):
    nlp = create_ruler_pipeline()
    docs = [create_example(nlp, f"Mira met Norvex {n}.", [(0, "met", 1)] * (n in stating)).reference for n in range(20)]
    assert sorted(is_dev for doc, is_dev in split_off_dev(docs, 8) if doc._.relations) == [False, True]


@needs_english
def test_parsing_a_corpus_keeps_its_own_span_groups(tmp_path):
    doc = BLANK("Oslo University grew.")
    doc.spans["sc"] = [doc.char_span(0, 15, "ORG", "Q1"), doc.char_span(0, 4, "GPE")]
    DocBin(docs=[doc], store_user_data=True).to_disk(tmp_path / "own.spacy")
    (parsed,) = load_docs(tmp_path / "own.spacy", spacy.load("en_core_web_sm"), Diagnostics())
    spans = [(span.text, span.label_, span.kb_id_) for span in parsed.spans["sc"]]
    assert parsed.has_annotation("DEP") and spans == [("Oslo University", "ORG", "Q1"), ("Oslo", "GPE", "")]


def test_inclusive_ends_are_refused(tmp_path):
    rows = [
        {**row, "spans": [{**span, "end": span["end"] - 1} for span in row["spans"]]} for row in generate_records(12)
    ]
    srsly.write_jsonl(tmp_path / "in.jsonl", rows)
    with pytest.raises(InputError, match=r"in\.jsonl.*one letter short.*add 1"):
        convert_data(tmp_path / "in.jsonl", tmp_path / "c.spacy", base="blank:en")


def test_convert_replaces_only_its_own_unchanged_output(tmp_path):
    source, output = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    for count in (3, 2):
        srsly.write_jsonl(source, generate_records(count))
        convert_data(source, output, base="blank:en")
    output.write_text(edited := output.read_text().replace("founded", "started"))
    with pytest.raises(InputError, match=r"out\.jsonl was not written by.*--overwrite"):
        convert_data(source, output, base="blank:en")
    assert output.read_text() == edited
    convert_data(source, output, base="blank:en", overwrite=True)
    assert list(srsly.read_jsonl(output)) == list(generate_records(2))
