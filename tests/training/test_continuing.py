"""`train` with a trained base, with a teacher, and after an interruption."""

import random
import shutil
from pathlib import Path

import pytest
import spacy
import srsly
from hypothesis import given
from hypothesis import strategies as st

from relation_fusion import InputError, read_docs
from relation_fusion.backends.spacy_ops import TorchProductOps
from relation_fusion.cli import app
from relation_fusion.models.shim import get_shim
from relation_fusion.pipeline.base import PairPipe
from relation_fusion.schema.record import Mention, Record
from relation_fusion.training import configs, loop, rehearsal, train
from relation_fusion.training.augmentation import swap_names
from relation_fusion.training.teacher import Teacher
from toy import FIRMS, PEOPLE, create_example, create_ruler_pipeline, generate_records, get_triples, needs_english

OLD_TEXT, OLD_TRIPLES = "Brill employs Lena.", [("Lena", "works_for", "Brill")]
TOK2VEC = "--set=components.relation_fusion.model.tok2vec"
FAST = [f"{TOK2VEC}.rate_scale=1.0", f"{TOK2VEC}.train_embeddings=true", "--set=training.optimizer.learn_rate=0.004"]


def run_train(data, output, *options):
    return app(["train", str(data), f"--output={output}", *map(str, options)], standalone_mode=False)


def create_record(head, verb, tail, label, tail_type="ORG"):
    text = f"{head} {verb} {tail}."
    spans = [
        {"start": 0, "end": len(head), "label": "ORG"},
        {"start": len(text) - len(tail) - 1, "end": len(text) - 1, "label": tail_type},
    ]
    return {"text": text, "spans": spans, "relations": [{"head": 0, "tail": 1, "label": label}] * bool(label)}


@pytest.fixture(autouse=True)
def short_rehearsal(monkeypatch):
    monkeypatch.setattr(rehearsal, "SENTENCE_COUNT", 20)


@pytest.fixture(scope="module")
def directory(encoder, tmp_path_factory):
    directory = tmp_path_factory.mktemp("continuing")
    srsly.write_jsonl(directory / "old.jsonl", generate_records(120))
    new = [
        create_record(a, "met", b, "sued")
        for a, b in zip(FIRMS * 2, FIRMS[1:] + FIRMS[:1] + FIRMS[2:] + FIRMS[:2], strict=True)
    ]
    # These state an old label without annotating it.
    new += [create_record(firm, "employs", name, None, "PERSON") for firm, name in zip(FIRMS, PEOPLE, strict=True)]
    srsly.write_jsonl(directory / "new.jsonl", new)
    run_train(
        directory / "old.jsonl",
        directory / "base",
        "--base=blank:en",
        "--component=both",
        f"--encoder={encoder}",
        "--epochs=10",
        *FAST,
    )
    return directory


def test_continued_training_adds_a_label_and_keeps_the_old_ones_in_relations_and_facts(directory, tmp_path):
    run_train(
        directory / "new.jsonl",
        tmp_path,
        f"--base={directory}/base",
        "--epochs=8",
        "--set=training.optimizer.learn_rate=0.002",
        "--set=components.ner.threshold=0.45",
    )
    base, nlp = spacy.load(directory / "base"), spacy.load(tmp_path)
    doc, expected = nlp(f"{OLD_TEXT} Norvex met Altair."), [*OLD_TRIPLES, ("Norvex", "sued", "Altair")]
    assert get_triples(doc) == expected == sorted((f.head.name, f.label, f.tail.name) for f in doc._.facts)
    assert nlp.pipe_names == base.pipe_names == ["ner", "relation_fusion", "atfe_bag"]
    assert nlp.get_pipe("atfe_bag").labels == (*base.get_pipe("relation_fusion").labels, "sued")
    assert nlp.get_pipe("ner").threshold == 0.45
    assert str(directory) not in (tmp_path / "training/relation_fusion.cfg").read_text()


def test_rehearsal_keeps_an_old_label_that_the_new_data_has_too(directory, monkeypatch, tmp_path):
    srsly.write_jsonl(tmp_path / "train.jsonl", [{"text": OLD_TEXT}] * rehearsal.SENTENCE_COUNT)
    monkeypatch.setattr(rehearsal, "files", lambda _: tmp_path)
    nlp = spacy.load(directory / "base")
    gold = create_example(create_ruler_pipeline(), "Mira joined Norvex.", [(0, "works_for", 1)]).reference
    doc = next(rehearsal.label_general_text(Teacher(nlp, nlp.get_pipe("relation_fusion")), [gold]))
    assert [(r.head.text, r.label, r.tail.text) for r in doc._.relations if r.score > 0.5] == OLD_TRIPLES


def test_standalone_bag_with_other_labels_is_never_discarded(directory, encoder, tmp_path):
    options = ["--base=blank:en", "--no-ner", f"--encoder={encoder}", "--epochs=0.1"]
    options.append("--set=components.atfe_bag.model.encoder.tok2vec.forked_layers=1")
    run_train(directory / "new.jsonl", tmp_path / "bag", "--component=atfe_bag", *options)
    nlp = spacy.load(directory / "base", exclude=["atfe_bag"])
    nlp.add_pipe("atfe_bag", source=spacy.load(tmp_path / "bag"))
    nlp.to_disk(tmp_path / "base")
    options = [f"--base={tmp_path}/base", "--epochs=0.1"]
    with pytest.raises(InputError, match="would discard the labels sued"):
        run_train(directory / "old.jsonl", tmp_path / "model", "--component=both", *options)
    run_train(directory / "old.jsonl", tmp_path / "model", *options)
    assert spacy.load(tmp_path / "model").get_pipe("atfe_bag").labels == ("sued",)


def test_bags_add_a_label_through_the_head_without_changing_the_encoder(directory, tmp_path):
    options = ["--component=atfe_bag", "--epochs=25", "--set=training.optimizer.learn_rate=0.004"]
    run_train(directory / "new.jsonl", tmp_path, f"--base={directory}/base", *options)
    pipelines = spacy.load(directory / "base"), spacy.load(tmp_path)
    old, new = (get_shim(p.get_pipe("relation_fusion").model).network.features.encoder.backbone for p in pipelines)
    assert all(a.equal(b) for a, b in zip(old.parameters(), new.parameters(), strict=True))
    doc = pipelines[1](f"{OLD_TEXT} Norvex met Altair.")
    assert {fact.label for fact in doc._.facts} == {"works_for", "sued"}


def test_replace_labels_keeps_only_the_encoder(directory, tmp_path):
    options = ["--replace-labels", "--epochs=0.1", f"{TOK2VEC}.rate_scale=0"]
    run_train(directory / "new.jsonl", tmp_path, f"--base={directory}/base", *options)
    pipelines = spacy.load(directory / "base"), spacy.load(tmp_path)
    old, new = (get_shim(p.get_pipe("relation_fusion").model).network.features.encoder.backbone for p in pipelines)
    assert all(a.equal(b) for a, b in zip(old.parameters(), new.parameters(), strict=True))
    assert pipelines[1].get_pipe("atfe_bag").labels == pipelines[1].get_pipe("relation_fusion").labels == ("sued",)


def test_replace_labels_can_keep_fewer_of_the_trained_layers(directory, tmp_path):
    options = ["--replace-labels", "--epochs=0.1", f"{TOK2VEC}.rate_scale=0", f"{TOK2VEC}.layers=1"]
    run_train(directory / "new.jsonl", tmp_path, f"--base={directory}/base", *options)
    pipelines = spacy.load(directory / "base"), spacy.load(tmp_path)
    old, new = (get_shim(p.get_pipe("relation_fusion").model).network.features.encoder.backbone for p in pipelines)
    old_weights = old.state_dict()
    assert (old.layer_count, new.layer_count) == (2, 1)
    assert all(weight.equal(old_weights[name]) for name, weight in new.state_dict().items())


def test_continued_training_does_not_inherit_the_skipping_of_plain_sentences(directory, tmp_path):
    setting = "--set=components.ner.skip_plain_sentences=true"
    run_train(directory / "old.jsonl", tmp_path / "first", f"--base={directory}/base", "--epochs=0.1", setting)
    run_train(directory / "old.jsonl", tmp_path / "second", f"--base={tmp_path}/first", "--epochs=0.1")
    assert [spacy.load(tmp_path / name).get_pipe("ner").skip_plain_sentences for name in ("first", "second")] == [
        True,
        False,
    ]


def test_marked_pipeline_of_an_earlier_release_continues_with_new_labels_and_types(directory, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "saved/format-1-links.zip", tmp_path)
    srsly.write_jsonl(tmp_path / "new.jsonl", [create_record(firm, "met", "Oslo", "sued", "GPE") for firm in FIRMS])
    run_train(tmp_path / "new.jsonl", tmp_path / "model", f"--base={tmp_path}/pipeline", "--epochs=0.1")
    base, nlp = spacy.load(tmp_path / "pipeline"), spacy.load(tmp_path / "model")
    assert nlp.get_pipe("relation_fusion").labels == (*base.get_pipe("relation_fusion").labels, "sued")
    assert get_triples(nlp(OLD_TEXT)) == get_triples(base(OLD_TEXT)) == OLD_TRIPLES
    with pytest.raises(InputError, match="--ner cannot add a recognizer"):
        run_train(tmp_path / "new.jsonl", tmp_path / "other", f"--base={tmp_path}/pipeline", "--ner")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--base={0}/base", "--preset=accurate"], "give --replace-labels"),
        (["--base={0}/base", f"{TOK2VEC}.layers=1"], "cannot change the trained"),
        (["--base=blank:en", "--texts={0}/old.jsonl"], "--texts needs a model"),
        (["--base=blank:en", "--teacher={0}/base", "--encoder={1}"], "none of which is in the data"),
    ],
)
def test_contradictory_options_are_refused(options, message, directory, encoder, tmp_path):
    with pytest.raises(InputError, match=message):
        run_train(
            directory / "new.jsonl", tmp_path / "model", *(option.format(directory, encoder) for option in options)
        )
    assert not list(tmp_path.iterdir())


def test_one_layer_student_learns_from_the_teacher_what_its_gold_data_lacks(directory, encoder, tmp_path):
    # The gold data never says "employs", and has works_for only with another verb.
    gold = [
        {**row, "text": row["text"].replace("employs", "visited")}
        for row in generate_records(12)
        if "visited" not in row["text"]
    ]
    srsly.write_jsonl(tmp_path / "gold.jsonl", gold)
    options = [f"--teacher={directory}/base", f"--texts={directory}/old.jsonl", f"{TOK2VEC}.layers=1", "--epochs=8"]
    run_train(
        tmp_path / "gold.jsonl",
        tmp_path / "model",
        "--base=blank:en",
        f"--encoder={encoder}",
        f"--dev={directory}/old.jsonl",
        *options,
        *FAST,
    )
    nlp = spacy.load(tmp_path / "model")
    assert get_triples(nlp(OLD_TEXT)) == OLD_TRIPLES
    assert get_shim(nlp.get_pipe("relation_fusion").model).network.features.encoder.backbone.layer_count == 1


def test_teacher_adds_its_probabilities_only_for_the_given_labels_and_annotated_pairs(directory):
    nlp, ruler = spacy.load(directory / "base"), create_ruler_pipeline()
    docs = [create_example(ruler, "Mira and Omar founded Norvex.", [(0, None, 2)]).reference for _ in range(3)]
    docs[1]._.relations_complete = False
    teacher = Teacher(nlp, nlp.get_pipe("relation_fusion"))
    list(teacher.add_relations(docs[:2], ["founded"])), list(teacher.add_relations(docs[2:], ["works_for"]))
    heads = [[r.head.text for r in doc._.relations if 0.5 < r.score < 1] for doc in docs]
    assert heads == [["Mira", "Omar"], ["Mira"], []]


def test_teacher_keeps_the_gold_label_of_a_pair_that_it_does_not_score(directory):
    nlp = spacy.load(directory / "base")
    doc = create_example(create_ruler_pipeline(), "Mira left. So did Norvex.", [(0, "founded", 1)]).reference
    doc = next(Teacher(nlp, nlp.get_pipe("relation_fusion")).add_relations([doc], ["founded"]))
    assert [(r.label, r.score) for r in doc._.relations] == [("founded", 1.0)]


def test_interrupted_distillation_resumes_to_the_same_weights_and_runs_its_teacher_once(
    directory, encoder, tmp_path, monkeypatch
):
    monkeypatch.setitem(configs.PRESETS, "accurate", encoder)
    options = ["--base=blank:en", "--preset=distilled", f"--encoder={encoder}", "--epochs=1"]
    run_train(directory / "new.jsonl", tmp_path / "whole", *options)
    update, calls = PairPipe.update, []

    def update_until_interrupted(*args, **kwargs):
        calls.append(None)
        if len(calls) == 8:  # The teacher takes three updates.
            raise KeyboardInterrupt
        return update(*args, **kwargs)

    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL", 0)
    monkeypatch.setattr(PairPipe, "update", update_until_interrupted)
    assert run_train(directory / "new.jsonl", tmp_path / "parts", *options) == 130
    assert any(
        0 < r.score < 1 for doc in read_docs(tmp_path / ".parts.checkpoint/teacher.spacy") for r in doc._.relations
    )
    monkeypatch.setattr(Teacher, "add_relations", None)
    run_train(directory / "new.jsonl", tmp_path / "parts", *options)
    whole, parts = ((tmp_path / name / "relation_fusion/model").read_bytes() for name in ("whole", "parts"))
    steps = spacy.util.load_config(tmp_path / "parts/training/relation_fusion.cfg")["training"]["max_steps"]
    assert (whole == parts, len(calls)) == (True, 3 + 1 + steps + 1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["parts", "whole"]


@needs_english
def test_base_recognizer_becomes_evidence_and_keeps_its_other_labels(encoder, directory, tmp_path):
    run_train(directory / "old.jsonl", tmp_path / "model", "--ner", f"--encoder={encoder}", "--epochs=0.1")
    nlp = spacy.load(tmp_path / "model")
    assert (nlp.pipe_names[-2:], nlp.disabled) == (["ner", "relation_fusion"], ["senter", "base_ner"])
    assert isinstance(nlp.get_pipe("base_ner").model.ops, TorchProductOps)
    assert ("$3 million", "MONEY") in [(span.text, span.label_) for span in nlp("It cost $3 million.").ents]
    teacher = Teacher(nlp, nlp.get_pipe("relation_fusion"))
    doc = next(teacher.label_texts([nlp.make_doc("It cost $3 million.")], ["founded"], max_tokens=0))
    assert "MONEY" not in {span.label_ for span in doc.ents}
    train.remove_trained_components(nlp, train.TrainingOptions())
    assert nlp.pipe_names == spacy.load("en_core_web_sm").pipe_names


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(1, 4)), max_size=5, unique=True), st.integers(0, 99))
def test_swapping_names_changes_only_mentions_that_overlap_no_other(layout, seed):
    text, spans = "abcdefghijklmnop", [Mention(start, start + length, "X") for start, length in layout]
    swapped = swap_names(Record(text, spans, []), {"X": ["1", "222222"]}, random.Random(seed))
    restored = swapped.text
    for old, new in sorted(zip(spans, swapped.spans, strict=True), reverse=True):
        name = swapped.text[new.start : new.end]
        if name != text[old.start : old.end]:
            assert name in ("1", "222222") and sum(s.start < old.end and old.start < s.end for s in spans) == 1
            restored = restored[: new.start] + text[old.start : old.end] + restored[new.end :]
    assert restored == text


def test_rehearsal_sentence_is_no_negative_for_a_label_whose_words_it_shares(directory, monkeypatch):
    monkeypatch.setattr(rehearsal, "SENTENCE_COUNT", 60)
    nlp = spacy.load(directory / "base")
    nlp.get_pipe("ner").threshold = 1.0
    gold = create_example(create_ruler_pipeline(), "Mira is the founder of Norvex.", [(0, "started", 1)]).reference
    docs = list(rehearsal.label_general_text(Teacher(nlp, nlp.get_pipe("relation_fusion")), [gold]))
    is_masked = [doc._.unannotated_labels == ["started"] for doc in docs]
    assert is_masked == ["found" in doc.text.lower() for doc in docs] and 0 < sum(is_masked) < 60
