"""The joint model: one encoder pass for the recognizer, `relation_fusion` and the `atfe_bag` head."""

import pickle

import numpy as np
import pytest
import spacy
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from spacy.cli.train import train
from spacy.tokens import Doc, DocBin, Span
from spacy.vocab import Vocab

from relation_fusion import InputError
from relation_fusion.backends.cache import HandoffCache
from relation_fusion.backends.runner import to_tensors
from relation_fusion.features.spans import SpanFeaturizer, collate_span_windows
from relation_fusion.layers.joint import EVIDENCE_GAIN, SharedEncoder
from relation_fusion.models.shim import get_shim
from relation_fusion.pipeline.mentions import create_span_targets, decode_mentions
from relation_fusion.training.configs import CONFIGS
from toy import create_example, create_ruler_pipeline, generate_sentences, get_outputs, get_triples

TEXT = "Mira and Omar founded Norvex. It rained. Brill employs Lena."
EXPECTED = [("Mira", "founded", "Norvex"), ("Omar", "founded", "Norvex"), ("Lena", "works_for", "Brill")]


@pytest.fixture(scope="module")
def directory(encoder, tmp_path_factory):
    """The result of one `spacy train` run of the shipped config."""
    directory, ruler = tmp_path_factory.mktemp("joint"), create_ruler_pipeline()
    docs = [
        create_example(ruler, *sentence).reference for sentence in [*generate_sentences(96), *[("It rained.", [])] * 8]
    ]
    DocBin(docs=docs, store_user_data=True).to_disk(directory / "toy.spacy")
    settings = dict.fromkeys(("paths.train", "paths.dev"), str(directory / "toy.spacy"))
    settings |= {
        f"components.relation_fusion.model.tok2vec.{name}": value
        for name, value in {"name": encoder, "rate_scale": 1.0, "train_embeddings": True}.items()
    }
    settings |= {
        "training.max_steps": 150,
        "training.eval_frequency": 150,
        "training.optimizer.learn_rate.warmup_steps": 5,
    }
    settings |= {
        "training.optimizer.learn_rate.initial_rate": 0.004,
        "components.relation_fusion.model.precision": "float32",
    }
    train(CONFIGS / "joint.cfg", directory, overrides=settings)
    return directory / "model-best"


@pytest.fixture(scope="module")
def joint(directory):
    return spacy.load(directory)


def get_fact_triples(doc):
    return sorted((fact.head.name, fact.label, fact.tail.name) for fact in doc._.facts)


def test_entities_relations_and_facts_come_from_one_pass_over_each_sentence(joint, monkeypatch):
    window_counts, pair_counts = [], []
    encode, forward = SharedEncoder.encode, SharedEncoder.forward
    monkeypatch.setattr(
        SharedEncoder, "encode", lambda e, b: window_counts.append(len(b["window_starts"])) or encode(e, b)
    )
    monkeypatch.setattr(SharedEncoder, "forward", lambda e, b: pair_counts.append(len(b["spans"])) or forward(e, b))
    doc = joint(TEXT)
    assert get_triples(doc) == EXPECTED and get_fact_triples(doc) == sorted(EXPECTED)
    assert (sum(window_counts), sum(pair_counts)) == (3, len(joint.get_pipe("relation_fusion").find_pairs(doc)))


def test_skipping_plain_sentences_encodes_only_the_others(directory, monkeypatch):
    nlp = spacy.load(directory, config={"components.ner.skip_plain_sentences": True})
    window_counts, encode = [], SharedEncoder.encode
    monkeypatch.setattr(
        SharedEncoder, "encode", lambda e, b: window_counts.append(len(b["window_starts"])) or encode(e, b)
    )
    assert (get_triples(nlp(TEXT)), sum(window_counts)) == (EXPECTED, 2)


def test_only_relation_fusion_saves_weights(directory):
    sizes = {path.parent.name: path.stat().st_size for path in directory.glob("*/model")}
    assert sizes.pop("relation_fusion") > 100_000 and sum(sizes.values()) < 1000


def test_reused_states_give_the_outputs_of_a_second_pass(joint):
    doc = joint.get_pipe("ner")(joint.make_doc(TEXT))
    reused, recomputed = (get_outputs(joint, [doc])[0] for _ in range(2))
    assert_allclose(reused, recomputed, atol=1e-5)


def test_results_do_not_depend_on_the_batch_or_the_process(joint):
    texts = ["", " \n", TEXT, "Rain.", "Kofi visited Elko and " * 40 + "Ravi founded Dunmo.", TEXT]
    for text, doc in zip(texts, pickle.loads(pickle.dumps(joint)).pipe(texts, batch_size=4), strict=True):
        alone = joint(text)
        assert [span.text for span in doc.ents] == [span.text for span in alone.ents] and get_triples(
            doc
        ) == get_triples(alone)
        assert [r.score for r in doc._.relations] == pytest.approx([r.score for r in alone._.relations], abs=1e-4)
    assert joint(texts[4]).ents[-1].text == "Dunmo"


def test_entities_and_blocked_tokens_that_a_user_set_are_kept(joint):
    doc = joint.make_doc("Mira and Omar founded Norvex.")
    doc.set_ents([Span(doc, 3, 5, "MINE", kb_id="Q1")], blocked=[doc[:1]], default="unmodified")
    doc = joint.get_pipe("ner")(doc)
    assert [(s.text, s.label_, s.kb_id_) for s in doc.ents] == [
        ("Omar", "PERSON", ""),
        ("founded Norvex", "MINE", "Q1"),
    ]


def test_relation_fusion_works_alone_behind_another_recognizer(joint, tmp_path):
    nlp = create_ruler_pipeline()
    nlp.add_pipe("relation_fusion", source=joint)
    nlp.to_disk(tmp_path)
    assert get_triples(spacy.load(tmp_path)(TEXT)) == EXPECTED


@pytest.mark.parametrize("name", ["ner", "atfe_bag"])
def test_head_that_is_saved_without_its_weights_names_the_component_to_source(name, directory, tmp_path):
    nlp = create_ruler_pipeline()
    nlp.add_pipe(name, source=spacy.load(directory))
    assert len(nlp(TEXT).ents) == 5
    nlp.to_disk(tmp_path)
    with pytest.raises(InputError, match=r"Source it too, with nlp.add_pipe\('relation_fusion'"):
        spacy.load(tmp_path)(TEXT)


def test_facts_do_not_need_relation_fusion_to_be_enabled(joint):
    assert get_fact_triples(joint(TEXT, disable=["relation_fusion"])) == sorted(EXPECTED)


def test_fact_of_one_sentence_has_the_score_of_its_relation(joint):
    doc = joint("Mira founded Norvex.")
    assert doc._.facts[0].score == pytest.approx(doc._.relations[0].score, abs=1e-5)


def test_added_label_keeps_the_old_scores_and_reaches_the_facts_after_updates(directory):
    nlp, ruler = spacy.load(directory), create_ruler_pipeline()
    before = [relation.score for relation in nlp(TEXT)._.relations]
    assert nlp.get_pipe("relation_fusion").add_label("sued") == 1
    assert [relation.score for relation in nlp(TEXT)._.relations] == pytest.approx(before, abs=1e-3)
    # No earlier label joins two organizations, so the type filter has to change too.
    examples = [
        create_example(ruler, "Brill met Elko.", [(0, "sued", 1)]),
        create_example(ruler, TEXT, [(0, "founded", 2), (1, "founded", 2), (4, "works_for", 3)]),
    ]
    optimizer = nlp.resume_training()
    optimizer.learn_rate = 0.002
    for _ in range(25):
        nlp.update(examples, sgd=optimizer)
    assert get_fact_triples(nlp("Brill met Elko.")) == [("Brill", "sued", "Elko")]


@torch.no_grad()
def test_span_logits_follow_their_definition(joint):
    shim, doc = get_shim(joint.get_pipe("relation_fusion").model), joint.make_doc("Zed\nfounded Norvex")
    (window,) = SpanFeaturizer(shim.featurizer.piece_source, 2, []).create_windows([doc], [[]])
    assert window.token_bounds.tolist() == [[0, 1], [0, 3], [2, 3], [2, 4], [3, 4]]
    logits, states = shim.network.eval().score_spans(to_tensors(collate_span_windows([window]), torch.device("cpu")))
    head = shim.network.spans
    first, last, inner, before, after = head.projection(states[:, -1]).chunk(5, dim=1)
    for row, ((start, end), length) in enumerate(
        zip(window.piece_bounds, np.diff(window.token_bounds)[:, 0], strict=True)
    ):
        hidden = first[start] + last[end - 1] + inner[start:end].mean(0) + before[start - 1] + after[end]
        hidden += head.lengths[length] + head.start_evidence[0] + head.end_evidence[0]
        expected = head.output(torch.nn.functional.gelu(hidden)) + EVIDENCE_GAIN * head.exact_evidence[0]
        assert_allclose(logits[row], expected, atol=1e-4)


def test_evidence_codes_distinguish_exact_matches_from_overlaps(joint):
    source, doc = (
        get_shim(joint.get_pipe("relation_fusion").model).featurizer.piece_source,
        joint.make_doc("Mira Holt left"),
    )
    (window,) = SpanFeaturizer(source, 2, ["ORG", "PERSON"]).create_windows([doc], [[Span(doc, 0, 2, "PERSON")]])
    codes = dict(zip(map(tuple, window.token_bounds.tolist()), window.evidence.tolist(), strict=True))
    assert codes == {(0, 1): [0, 5, 4], (0, 2): [2, 5, 5], (1, 2): [0, 4, 5], (1, 3): [0, 4, 0], (2, 3): [0, 0, 0]}


def test_span_targets_are_soft_where_scored_and_masked_where_unannotated():
    doc = Doc(Vocab(), ["a", "b"])
    doc._.entity_scores, doc._.unannotated_labels = [(2, 3, "X", 0.6)], ["Z"]
    targets = create_span_targets(
        doc, [Span(doc, 0, 1, "Y"), Span(doc, 1, 2, "X")], np.array([[0, 1], [0, 2], [1, 2]]), "XYZ"
    )
    assert_allclose(targets, [[0, 1, np.nan], [0, 0, np.nan], [0.6, 0, np.nan]])


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(1, 4)), unique=True), st.booleans(), st.integers(0, 99))
def test_decoded_mentions_never_conflict_and_a_dropped_one_conflicts_with_a_better_one(layout, allow_nesting, seed):
    doc, bounds = Doc(Vocab(), ["a"] * 10), np.array([(s, s + n) for s, n in layout]).reshape(-1, 2)
    scores = dict(zip(map(tuple, bounds.tolist()), np.random.default_rng(seed).uniform(size=len(bounds)), strict=True))
    probabilities = np.array([[1 - score, score] for score in scores.values()]).reshape(-1, 2)
    kept = [
        (s.start, s.end)
        for s in decode_mentions(doc, bounds, probabilities, "X", threshold=0.3, allow_nesting=allow_nesting)
    ]

    def is_conflict(one, other):
        one, other = set(range(*one)), set(range(*other))
        return one != other and bool(one & other) and not (allow_nesting and (one < other or other < one))

    for span, score in scores.items():
        assert (span in kept) == (score >= 0.3 and not any(is_conflict(span, k) and scores[k] > score for k in kept))


def test_cache_evicts_the_oldest_values_beyond_its_capacity():
    cache = HandoffCache(5)
    cache.update({"a": "12", "b": "34"})
    cache.update({"b": "3", "c": "456"})
    assert [cache.pop(key) for key in "abcc"] == [None, "3", "456", None]


def test_labels_that_are_exclusive_in_a_sentence_can_both_be_facts(joint):
    assert not joint.get_pipe("relation_fusion").multi_label
    expected = [("Mira", "founded", "Norvex"), ("Mira", "works_for", "Norvex")]
    assert get_fact_triples(joint("Mira founded Norvex. Norvex employs Mira.")) == expected
