"""A saved pipeline contains nothing of its training text but the labels."""

import numpy as np
import pytest
import spacy
import srsly
from spacy.cli.train import train

from relation_fusion.cli import app
from relation_fusion.pipeline.privacy import copy_without_text_strings
from relation_fusion.training.configs import CONFIGS
from toy import generate_records, needs_english

SECRET = "patient{}@clinic.example"


@pytest.fixture
def records(tmp_path):
    rows = [{**row, "text": f"{row['text']} {SECRET.format(n)}"} for n, row in enumerate(generate_records(16))]
    srsly.write_jsonl(tmp_path / "private.jsonl", rows)
    return tmp_path / "private.jsonl"


def find_leaking_files(directory):
    return [path for path in directory.rglob("*") if path.is_file() and b"clinic.example" in path.read_bytes()]


@needs_english
def test_train_saves_no_training_text_and_keeps_the_base_and_its_license(records, tmp_path):
    options = ["--component=atfe_bag", "--encoder=atfe", "--set=training.max_steps=1"]
    app(["train", str(records), f"--output={tmp_path}/model", *options], standalone_mode=False)
    assert find_leaking_files(tmp_path / "model") == []
    base, trained = spacy.load("en_core_web_sm"), spacy.load(tmp_path / "model")
    text = "Dr. Holt's firms didn't buy 3 mice in Oslo on Monday. They're cheaper elsewhere!"
    assert trained(text).to_json() == base(text).to_json()
    assert trained.meta["license"] == trained.meta["sources"][0]["license"] == "MIT"
    assert trained.meta["sources"][1:] == base.meta["sources"]


def test_spacy_train_saves_no_training_text(records, tmp_path):
    app(["convert", str(records), f"{tmp_path}/c.spacy", "--base=blank:en"], standalone_mode=False)
    paths = dict.fromkeys(("paths.train", "paths.dev"), f"{tmp_path}/c.spacy")
    train(CONFIGS / "atfe.cfg", tmp_path / "run", overrides=paths | {"training.max_steps": 1})
    assert (tmp_path / "run/model-best/vocab/strings.json").exists() and find_leaking_files(tmp_path / "run") == []


@pytest.mark.parametrize("path", sorted(CONFIGS.rglob("*.cfg")), ids=lambda path: path.name)
def test_every_shipped_config_removes_text_strings(path):
    callback = spacy.util.load_config(path)["training"]["before_to_disk"]
    assert callback == {"@callbacks": "relation_fusion.remove_text_strings.v1"}


def test_words_that_have_vectors_are_kept(tmp_path):
    nlp = spacy.blank("en")
    nlp.vocab.set_vector("apple", np.ones(3, dtype="float32"))
    nlp(SECRET)
    copy_without_text_strings(nlp).to_disk(tmp_path)
    assert srsly.read_json(tmp_path / "vocab/strings.json") == ["apple"]
    assert spacy.load(tmp_path)("apple").vector.tolist() == [1, 1, 1] and nlp.vocab.vectors.strings is nlp.vocab.strings
