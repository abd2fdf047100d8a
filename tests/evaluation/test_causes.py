"""The causes of errors and the warnings, for both components. The model's outputs are fixed."""

import numpy as np
import pytest
from spacy.tokens import Span

from relation_fusion import Relation
from relation_fusion.evaluation import reasons
from relation_fusion.evaluation.metrics import evaluate_examples, format_metrics, predict_examples
from toy import create_example, create_fusion_config, create_ruler_pipeline, generate_sentences

FOUNDED = [(0, "founded", 1)]


@pytest.fixture(scope="module", params=["relation_fusion", "atfe_bag"])
def pipeline(request, encoder):
    nlp = create_ruler_pipeline()
    nlp.add_pipe("sentencizer")
    model = {"model": create_fusion_config(encoder)} if request.param == "relation_fusion" else {}
    pipe = nlp.add_pipe(request.param, config={"symmetric": ["spouse_of"], **model})
    pipe.initialize(lambda: [create_example(nlp, *sentence) for sentence in generate_sentences(6)], nlp=nlp)
    return nlp


def make_doc(nlp, text, entity_types, relations=()):
    """Return a Doc in which each word that is a key of `entity_types` is a mention."""
    doc = nlp.get_pipe("sentencizer")(nlp.make_doc(text))
    doc.ents = [
        Span(doc, token.i, token.i + 1, entity_types[token.text]) for token in doc if token.text in entity_types
    ]
    doc._.relations = [Relation(doc.ents[head], label, doc.ents[tail]) for head, label, tail in relations]
    return doc


@pytest.fixture
def evaluate(pipeline, monkeypatch):
    """Return a function that evaluates gold Docs. `get_label` maps the text of a Doc to the label of all its pairs."""
    pipe = pipeline.pipeline[-1][1]

    def evaluate(docs, get_label=lambda text: None, gold_entities=False):
        def predict_rows(pairs):
            rows = np.zeros((len(pairs), pipe.model.get_dim("nO")), dtype=np.float32)
            rows[:, [None, *pipe.labels].index(get_label(pairs.doc.text))] = 20
            return pairs, rows

        monkeypatch.setattr(pipe, "predict", lambda docs: [predict_rows(pipe.find_pairs(doc)) for doc in docs])
        return evaluate_examples(pipe, predict_examples(pipeline, pipe, docs, gold_entities=gold_entities))

    return evaluate


@pytest.mark.parametrize(
    "text, entity_types, gold_entities, cause, reason, detail",
    [
        ("Zed founded Elko.", "PERSON ORG", False, "entity_missed", reasons.ENTITY_NOT_FOUND, "PERSON"),
        ("Mira founded Elko.", "Peop ORG", True, "entity_missed", reasons.UNKNOWN_TYPE, "Peop"),
        ("Brill founded Elko.", "PERSON ORG", False, "entity_missed", reasons.WRONG_TYPE, "ORG instead of PERSON"),
        ("Brill founded Elko.", "ORG ORG", False, "pair_not_scored", reasons.UNKNOWN_TYPE_PAIR, "ORG → ORG"),
        ("Mira won. Elko lost.", "PERSON ORG", False, "pair_not_scored", reasons.OUTSIDE_RULES, ""),
    ],
)
def test_unscored_relation_is_blamed_on_its_cause_and_not_on_training(
    pipeline, evaluate, text, entity_types, gold_entities, cause, reason, detail
):
    names = [word.strip(".") for word in text.split() if word.istitle()]
    doc = make_doc(pipeline, text, dict(zip(names, entity_types.split(), strict=True)), FOUNDED)
    evaluation = evaluate([doc], gold_entities=gold_entities)
    (error,) = evaluation.get_errors()
    assert (error.cause, error.reason, error.detail, error.pair.sentence) == (cause, reason, detail, text)
    assert (evaluation.metrics["never_asked"], evaluation.metrics["errors_by_cause"][cause]) == (1, 1)
    _, warning = format_metrics(evaluation.metrics).splitlines()
    assert warning.startswith(f"1 of the 1 gold relations were never scored: {reason}")
    assert detail in warning and "epochs" not in warning


def test_nested_gold_mention_asks_for_spans_key(pipeline, evaluate):
    doc = make_doc(pipeline, "Mira founded Elko Labs.", {"Mira": "PERSON", "Elko": "ORG"})
    doc.spans["mentions"] = [*doc.ents, Span(doc, 2, 4, "ORG")]
    doc._.relations = [Relation(doc.ents[0], "founded", doc.spans["mentions"][2])]
    (warning,) = evaluate([doc], gold_entities=True).metrics["warnings"]
    assert reasons.ENTITY_NOT_READ in warning and "spans_key" in warning


def test_fact_is_scored_if_any_of_its_sentences_is(pipeline, evaluate):
    texts = ["Mira won. Elko lost.", "Mira founded Elko."]
    evaluation = evaluate([make_doc(pipeline, text, {"Mira": "PERSON", "Elko": "ORG"}, FOUNDED) for text in texts])
    expected = [reasons.BELOW_THRESHOLD] + [reasons.OUTSIDE_RULES] * ("relation_fusion" in pipeline.pipe_names)
    assert [error.reason for error in evaluation.get_errors()] == expected
    assert "(NA) for every pair" in evaluation.metrics["warnings"][-1]


@pytest.mark.parametrize("gold_entities", [True, False])
def test_missed_relation_with_knowledge_base_ids_has_its_sentence(pipeline, evaluate, gold_entities):
    doc = make_doc(pipeline, "Mira founded Elko.", {})
    doc.ents = [Span(doc, 0, 1, "PERSON", kb_id="Q1"), Span(doc, 2, 3, "ORG", kb_id="Q2")]
    doc._.relations = [Relation(doc.ents[0], "founded", doc.ents[1])]
    (error,) = evaluate([doc], gold_entities=gold_entities).get_errors()
    assert (error.reason, error.pair.sentence, error.pair.tail_span) == (reasons.BELOW_THRESHOLD, doc.text, (13, 17))


def test_scored_errors_distinguish_model_from_spurious_entity(pipeline, evaluate):
    docs = [
        make_doc(pipeline, "Mira joined Elko.", {"Mira": "PERSON", "Elko": "ORG"}, [(0, "works_for", 1)]),
        make_doc(pipeline, "Omar sued Brill.", {"Omar": "PERSON", "Brill": "ORG"}, [(0, "sued", 1)]),
        make_doc(pipeline, "Lena visited Corda.", {"Lena": "PERSON"}),
    ]
    errors = evaluate(docs, lambda text: None if "sued" in text else "founded").get_errors()
    assert sorted((error.pair.head, error.kind, error.reason, error.detail) for error in errors) == [
        ("Lena", "false", reasons.SPURIOUS_ENTITY, "Corda"),
        ("Mira", "false", reasons.WRONG_LABEL, "founded instead of works_for"),
        ("Mira", "missed", reasons.WRONG_LABEL, "founded instead of works_for"),
        ("Omar", "missed", reasons.UNKNOWN_LABEL, "sued"),
    ]


@pytest.mark.parametrize(
    "gold_labels, predicted_labels, expected",
    [
        (["founded", None], ["founded", "founded"], "founded, for 2 of the 2 pairs, although 1 of them have another"),
        (["founded", "works_for", None], ["founded", "founded", None], "also has works_for, which it never predicts"),
        (["founded", None], ["founded", None], None),
        (["founded", "founded"], ["founded", "founded"], None),
        (["founded", "works_for"], ["founded", "works_for"], None),
    ],
)
def test_single_label_warning_needs_other_labels_or_negatives(
    pipeline, evaluate, gold_labels, predicted_labels, expected
):
    names = ["Mira", "Omar", "Lena"][: len(gold_labels)]
    docs = [
        make_doc(pipeline, f"{name} and Elko.", {name: "PERSON", "Elko": "ORG"}, [(0, label, 1)])
        for name, label in zip(names, gold_labels, strict=True)
    ]
    warnings = evaluate(docs, lambda text: predicted_labels[names.index(text[:4])]).metrics["warnings"]
    assert [expected in warning for warning in warnings] == ([True] if expected else [])
