"""Which files of a corpus are read, and how their labels and `.spacy` files are read."""

import logging
import unicodedata

import pytest
import spacy
from spacy.tokens import Doc, DocBin, Span

from format_samples import MIRA, NATIVE_RECORD, NORVEX, SAMPLES, WEBANNO_HEADER, format_json_lines, write_file
from relation_fusion import InputError, Relation, read_docs
from relation_fusion.data.conversion import convert_data
from relation_fusion.data.sources import find_corpus_files, load_docs
from relation_fusion.data.splits import find_splits
from relation_fusion.formats.options import AnnotationOptions
from relation_fusion.io.json_stream import read_objects
from relation_fusion.schema.record import Diagnostics
from relation_fusion.training.configs import TrainingOptions
from relation_fusion.training.preparation import prepare_data
from toy import needs_english

BLANK = spacy.blank("en")
OPTIONS = AnnotationOptions()


def make_row(label, *, text=NATIVE_RECORD["text"], person="PERSON", **relation):
    relations = [{"head": 0, "tail": 1, "label": label} | relation]
    return {"text": text, "spans": [MIRA | {"label": person}, NORVEX], "relations": relations}


def create_doc(label="founded", score=1.0):
    words = ["Mira", "founded", "Norvex", "It", "grew"]
    doc = Doc(BLANK.vocab, words, sent_starts=[True, False, True, False, False])
    doc.ents = head, tail = [Span(doc, 0, 1, "person"), Span(doc, 2, 3, "ORG")]
    doc._.relations = [Relation(head, label, tail, score)] if label else []
    return doc


def write_docbin(path, *docs):
    DocBin(docs=docs, store_user_data=True).to_disk(path)
    return path


def get_labels(docs):
    return [(relation.head.label_, relation.label) for doc in docs for relation in doc._.relations]


@pytest.mark.parametrize(
    ("names", "train", "dev"),
    [
        ("batch2 train", "batch2 train", ""),
        ("blood-test dev-notes notice train-stations", "blood-test dev-notes notice train-stations", ""),
        ("c_dev c_test c_train more", "c_train more", "c_dev"),
        ("test/b train/a val/c", "train/a", "val/c"),
        ("test-0-of-1 train-0-of-2 train-1-of-2", "train-0-of-2 train-1-of-2", ""),
    ],
)
def test_split_needs_matching_training_file_and_is_named(tmp_path, names, train, dev):
    for name in names.split():
        write_file(tmp_path / f"{name}.txt", SAMPLES["csv"])
    splits = find_splits(find_corpus_files(tmp_path, diagnostics := Diagnostics(), OPTIONS), None, diagnostics)
    assert [" ".join(source.file.stem for source in split) for split in splits] == [train, dev]
    named = {name for name in names.split() if f" {name}.txt" in " ".join(diagnostics)}
    assert named == set(names.split()) - set(train.split())


def test_label_variants_are_merged_across_training_and_development_data(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("relation_fusion"), "propagate", True)
    variants = ["Créé", " créé", unicodedata.normalize("NFD", "créé"), "créé", "créé"]
    write_file(tmp_path / "data/a.jsonl", format_json_lines(*map(make_row, variants)))
    dev = write_docbin(tmp_path / "data/b.spacy", create_doc("CRÉÉ"))
    with caplog.at_level(logging.INFO, "relation_fusion"):
        prepared = prepare_data(
            tmp_path / "data", dev, tmp_path, BLANK, TrainingOptions(encoder="pcnn", component="atfe_bag"), split=False
        )
    assert get_labels(read_docs(prepared.train)) == [("PERSON", "créé")] * 5
    assert get_labels(read_docs(prepared.dev)) == [("PERSON", "créé")]
    assert "1 relations labelled 'CRÉÉ', read as 'créé'" in caplog.text


def test_known_labels_set_the_spelling(tmp_path):
    path = write_file(tmp_path / "a.jsonl", make_row("Founded", person="Person"))
    docs = load_docs(path, BLANK, Diagnostics(), known_labels=["founded", "PERSON"])
    assert get_labels(docs) == [("PERSON", "founded")]


def test_data_without_relations_is_reported_with_cause(tmp_path):
    content = WEBANNO_HEADER.partition("#T_RL")[0] + "\n#Text=Al\n1-1\t0-2\tAl\t*\tPER\n"
    with pytest.raises(InputError, match=r"(?s)has no relation to train on.*export has no relation layer"):
        prepare_data(write_file(tmp_path / "a.tsv", content), None, tmp_path, BLANK, TrainingOptions(), split=True)


def test_converted_corpus_never_hides_its_source(tmp_path):
    source = write_file(tmp_path / "a.jsonl", make_row("stale"))
    convert_data(source, tmp_path / "renamed.spacy", base="blank:en")
    write_docbin(tmp_path / "a.spacy", create_doc("stale"))
    write_docbin(tmp_path / "other.spacy", create_doc("independent"))
    write_file(source, make_row("edited"))
    docs = list(load_docs(tmp_path, BLANK, diagnostics := Diagnostics()))
    assert [label for _, label in get_labels(docs)] == ["edited", "independent"]
    assert [reason.split()[2] for reason in diagnostics if "skipped" in reason] == ["a.spacy", "renamed.spacy"]


@pytest.mark.parametrize("output", ["b.spacy", "b.jsonl"])
def test_format_and_patch_are_refused_for_corpus(tmp_path, output):
    path = write_docbin(tmp_path / "a.spacy", create_doc())
    with pytest.raises(InputError, match="is a spaCy corpus, not brat"):
        convert_data(path, tmp_path / output, base="blank:en", format="brat")
    with pytest.raises(InputError, match="a patch corrects TACRED, but this file is spacy"):
        convert_data(path, tmp_path / output, base="blank:en", patch=write_file(tmp_path / "patch", {"a": "b"}))


@needs_english
def test_parsing_keeps_sentences_and_scores(tmp_path):
    path = write_docbin(tmp_path / "a.spacy", create_doc(score=0.25))
    [doc] = load_docs(path, spacy.load("en_core_web_sm"), Diagnostics())
    assert doc.has_annotation("DEP") and [sentence.start for sentence in doc.sents] == [0, 2]
    assert [relation.score for relation in doc._.relations] == [0.25]


def test_score_survives_conversion_and_is_omitted_when_one(tmp_path):
    rows = [make_row("founded", score=0.3), make_row("founded", score=0), make_row("founded", score=1)]
    convert_data(write_file(tmp_path / "a.jsonl", format_json_lines(*rows)), tmp_path / "b.spacy", base="blank:en")
    assert [doc._.relations[0].score for doc in read_docs(tmp_path / "b.spacy")] == [0.3, 0, 1]
    convert_data(tmp_path / "b.spacy", tmp_path / "c.jsonl", base="blank:en")
    assert [item.data for item in read_objects(tmp_path / "c.jsonl")] == [*rows[:2], make_row("founded")]


def test_tutorial_corpus_yields_relations(tmp_path):
    docs = [create_doc(None), create_doc(None)]
    docs[0].user_data["._.", "rel", None, None] = {(0, 2): {"owns": 0.0, "founded": 1.0}, (2, 0): {"founded": 0.0}}
    docs[1].user_data["._.", "rel", None, None] = {(0, 1): {"founded": 1.0}}
    with pytest.raises(InputError, match=r"document 2: doc._.rel relates the tokens \(0, 1\)"):
        list(read_docs(path := write_docbin(tmp_path / "a.spacy", *docs)))
    [doc] = load_docs(path, BLANK, Diagnostics(), AnnotationOptions(skip_invalid=True))
    assert [(head.text, label, tail.text) for head, label, tail, _ in doc._.relations] == [
        ("Mira", "founded", "Norvex")
    ]


def test_text_that_is_too_long_is_skipped_on_request(tmp_path, monkeypatch):
    monkeypatch.setattr(BLANK, "max_length", 30)
    path = write_file(tmp_path / "a", format_json_lines(make_row("a", text=NATIVE_RECORD["text"] * 2), make_row("b")))
    assert get_labels(load_docs(path, BLANK, Diagnostics(), AnnotationOptions(skip_invalid=True))) == [("PERSON", "b")]
