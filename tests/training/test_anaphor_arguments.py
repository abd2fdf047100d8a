"""Training and evaluation of the joint model on relations whose arguments are anaphors."""

from itertools import product

import pytest
import spacy

from relation_fusion.cli import app
from relation_fusion.data.conversion import write_jsonl
from relation_fusion.evaluation import reasons
from relation_fusion.evaluation.scoring import score_pipeline
from relation_fusion.schema.relations import get_annotations
from relation_fusion.training.teacher import Teacher
from stories import create_story, create_story_doc
from toy import FIRMS, PEOPLE

FOUNDED = "[{0}|PERSON|a] left. [She|~PERSON|a] founded [{1}|ORG|].", (1, "founded", 2)
VISITED = ("[{0}|PERSON|a] left. [She|~PERSON|a] visited [{1}|ORG|].",)
REPORTED = "[{0}|PERSON|a] said [she|~PERSON|a] founded [{1}|ORG|].", (1, "founded", 2)


def write_stories(path, names):
    stories = product((FOUNDED, VISITED, REPORTED), names)
    write_jsonl((create_story(markup.format(*pair), *relations) for (markup, *relations), pair in stories), path)
    return path


@pytest.fixture(scope="module")
def directory(encoder, tmp_path_factory):
    directory, tok2vec = tmp_path_factory.mktemp("anaphors"), "--set=components.relation_fusion.model.tok2vec"
    train = write_stories(directory / "train.jsonl", list(product(PEOPLE[:4], FIRMS[:3]))[1:])
    dev = write_stories(directory / "dev.jsonl", [(PEOPLE[0], FIRMS[0])])
    options = [f"--dev={dev}", f"--output={directory}/model", "--base=blank:en", f"--encoder={encoder}", "--epochs=12"]
    options += [f"{tok2vec}.rate_scale=1.0", f"{tok2vec}.train_embeddings=true"]
    app(["train", str(train), *options, "--set=training.optimizer.learn_rate=0.004"], standalone_mode=False)
    return directory


def test_gold_clusters_make_anaphors_candidates(directory):
    evaluation = score_pipeline(str(directory / "model"), directory / "dev.jsonl")
    predicted = {(pair.head, pair.label, pair.tail) for pair in evaluation.pairs if evaluation.is_predicted(pair)}
    assert predicted == {("She", "founded", "Norvex"), ("Mira", "founded", "Norvex")}
    assert (evaluation.metrics["gold"], evaluation.metrics["f1"]) == (2, 1.0)


def test_anaphor_is_not_learned_as_an_entity(directory):
    nlp = spacy.load(directory / "model")
    assert nlp.get_pipe("relation_fusion").entity_labels == ("ORG", "PERSON")
    assert [entity.text for entity in nlp("Mira left. She founded Norvex.").ents] == ["Mira", "Norvex"]


def test_unlinked_anaphor_is_diagnosed_in_raw_text(directory):
    evaluation = score_pipeline(str(directory / "model"), directory / "dev.jsonl", entities="predicted")
    assert [(error.reason, error.detail) for error in evaluation.get_errors()] == [(reasons.ANAPHOR_NOT_LINKED, "she")]


def test_teacher_labels_the_mention_that_stands_for_an_anaphor(directory):
    nlp = spacy.load(directory / "model")
    teacher = Teacher(nlp, nlp.get_pipe("relation_fusion"))
    doc = create_story_doc(REPORTED[0].format("Mira", "Norvex"), REPORTED[1])
    (labelled,) = teacher.add_relations([doc], ["founded"])
    relations = [(r.head.text, r.label) for r in get_annotations(labelled) if r.score > 0.5]
    assert relations == [("Mira", "founded"), ("she", None)]


def test_teacher_gives_an_anaphor_no_entity_target(directory):
    nlp = spacy.load(directory / "model")
    teacher = Teacher(nlp, nlp.get_pipe("relation_fusion"))
    (doc,) = teacher.add_entities([create_story_doc("Mira said she founded [Norvex|~ORG|].")], ["PERSON", "ORG"])
    assert [doc.text[start:end] for start, end, _, score in doc._.entity_scores if score > 0.5] == ["Mira"]
