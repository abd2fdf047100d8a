"""`check`, `train` and `evaluate`, as a user runs them."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import spacy
import srsly
from spacy.vectors import Vectors
from typer.testing import CliRunner

from relation_fusion import InputError
from relation_fusion.cli import app
from relation_fusion.pipeline.relation_fusion import RelationFusion
from relation_fusion.training import configs
from relation_fusion.training.configs import CONFIGS
from relation_fusion.training.options import TrainingOptions
from relation_fusion.training.preparation import prepare_data
from relation_fusion.training.recipe import choose_recipe
from relation_fusion.training.schedule import set_schedule
from toy import PATTERNS, PEOPLE, create_ruler_pipeline, generate_records, get_triples, needs_english

TEXT, EXPECTED = "Brill employs Lena.", [("Lena", "works_for", "Brill")]


def run_command(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    srsly.write_jsonl(directory / "toy.jsonl", generate_records(150))
    create_ruler_pipeline().to_disk(directory / "ruler")
    return directory


@pytest.fixture(scope="module")
def encoder_options(encoder):
    values = {"forked_layers": 2, "rate_scale": 1.0, "train_embeddings": "true"}
    settings = [f"--set=components.relation_fusion.model.tok2vec.{name}={value}" for name, value in values.items()]
    return ["--encoder", encoder, *settings, "--set=training.optimizer.learn_rate.initial_rate=0.003"]


@pytest.fixture(scope="module")
def model(data, encoder_options):
    log = run_command(
        "train",
        data / "toy.jsonl",
        "--output",
        data / "model",
        "--base",
        data / "ruler",
        "--symmetric",
        "spouse_of",
        "--epochs",
        10,
        *encoder_options,
    )
    return data / "model", log


def test_train_gives_a_calibrated_pipeline_for_raw_text(model):
    directory, log = model
    nlp = spacy.load(directory)
    assert (nlp.pipe_names, get_triples(nlp(TEXT))) == (["entity_ruler", "relation_fusion"], EXPECTED)
    assert "held out" in log and "Calibration error" in log
    pipe = nlp.get_pipe("relation_fusion")
    assert pipe.cfg["calibration"] != [1, 0]
    assert (
        pipe.threshold
        == srsly.read_json(directory / "training/relation_fusion.metrics.json")["gold_entities"]["threshold"]
    )
    assert spacy.util.load_config(directory / "training/relation_fusion.cfg")["training"]["max_steps"] >= 150


def test_bag_model_is_added_to_a_trained_pipeline(model, data, tmp_path):
    run_command(
        "train",
        data / "toy.jsonl",
        "--output",
        tmp_path / "both",
        "--base",
        model[0],
        "--component",
        "atfe_bag",
        "--encoder",
        "fusion",
        "--epochs",
        1,
    )
    doc = spacy.load(tmp_path / "both")(TEXT)
    assert [(fact.head.name, fact.label, fact.tail.name) for fact in doc._.facts] == get_triples(doc) == EXPECTED
    run_command("evaluate", tmp_path / "both", data / "toy.jsonl", "--component", "atfe_bag", "--output", tmp_path)
    assert srsly.read_json(tmp_path / "metrics.json")["auc"] > 0.8


def test_entity_recognizer_is_trained_for_types_that_the_base_lacks(data, encoder_options, tmp_path):
    run_command(
        "train", data / "toy.jsonl", "--output", tmp_path, "--base", "blank:en", "--epochs", 6, *encoder_options
    )
    nlp = spacy.load(tmp_path)
    assert (nlp.pipe_names, get_triples(nlp(TEXT))) == (["ner", "relation_fusion"], EXPECTED)
    assert srsly.read_json(tmp_path / "training/relation_fusion.metrics.json")["recogniser"]["f1"] > 0.8


@needs_english
def test_base_recognizer_is_replaced_and_retraining_keeps_added_files(encoder_options, tmp_path):
    rows = [
        {**row, "spans": [{**span, "label": f"MY_{span['label']}"} for span in row["spans"]]}
        for row in generate_records(16)
    ]
    srsly.write_jsonl(tmp_path / "own.jsonl", rows)
    directory, short_options = tmp_path / "model", ["--epochs", 1, "--set=training.max_steps=3", *encoder_options]
    run_command("train", tmp_path / "own.jsonl", "--output", directory, *short_options)
    for added in ("notes.txt", "training/scores.txt"):
        (directory / added).write_text("mine")
    run_command("train", tmp_path / "own.jsonl", "--output", directory, "--base", directory, *short_options)
    nlp = spacy.load(directory)
    assert nlp.pipe_names[-2:] == ["ner", "relation_fusion"] and "MY_ORG" in nlp.get_pipe("ner").labels
    assert (directory / "notes.txt").read_text() == (directory / "training/scores.txt").read_text() == "mine"
    assert spacy.util.load_config(directory / "training/relation_fusion.cfg")["training"]["eval_frequency"] == 3


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--set=training.max_step=3", "no such value"),
        ("--set=threshold=0.7", "no such value"),
        ("--set=components.relation_fusion.treshold=0.7", "treshold"),
        ("--set=components.relation_fusion.model.fusion=sum", "fusion"),
        ("--base=blank:english", "neither an installed pipeline"),
        ("--encoder=/no/such/directory", "could not be fetched"),
    ],
)
def test_invalid_option_is_refused_before_the_data_is_read(option, message, tmp_path):
    (tmp_path / "broken.jsonl").write_text("{")
    with pytest.raises(InputError, match=message):
        run_command("train", tmp_path / "broken.jsonl", "--output", tmp_path / "model", "--base=blank:en", option)


def test_nested_mentions_get_a_span_recognizer(encoder_options, tmp_path):
    spans = [{"start": 0, "end": 15, "label": "ORG"}, {"start": 0, "end": 4, "label": "GPE"}]
    rows = [
        {"text": f"Oslo University grew {n}.", "spans": spans, "relations": [{"head": 0, "tail": 1, "label": "in"}]}
        for n in range(16)
    ]
    srsly.write_jsonl(tmp_path / "nested.jsonl", rows)
    run_command(
        "train",
        tmp_path / "nested.jsonl",
        "--output",
        tmp_path / "model",
        "--base",
        "blank:en",
        "--epochs",
        30,
        *encoder_options,
    )
    nlp = spacy.load(tmp_path / "model")
    assert get_triples(nlp("Oslo University grew 99.")) == [("Oslo University", "in", "Oslo")]
    assert [get_triples(doc) for doc in nlp.pipe(["", " \n", ""])] == [[], [], []]


def test_interrupted_run_keeps_its_best_model_and_preserves_a_finished_one(model, data, encoder_options, monkeypatch):
    calls, update = iter(range(1000)), RelationFusion.update

    def update_until_interrupted(*args, **kwargs):
        if next(calls) == 130:
            raise KeyboardInterrupt
        return update(*args, **kwargs)

    monkeypatch.setattr(RelationFusion, "update", update_until_interrupted)
    earlier = (model[0] / "relation_fusion/model").read_bytes()
    run_command(
        "train",
        data / "toy.jsonl",
        "--output",
        model[0],
        "--base",
        data / "ruler",
        "--epochs",
        12,
        *encoder_options,
        code=130,
    )
    assert get_triples(spacy.load(data / "model-interrupted-1")(TEXT)) == EXPECTED
    assert (model[0] / "relation_fusion/model").read_bytes() == earlier


def test_recognizer_can_be_left_out(data, tmp_path):
    options = ["--component=atfe_bag", "--encoder=atfe", "--base=blank:en", "--no-ner", "--set=training.max_steps=1"]
    run_command("train", data / "toy.jsonl", "--output", tmp_path, *options)
    assert spacy.load(tmp_path).pipe_names == ["atfe_bag"]


def test_train_refuses_a_directory_that_it_did_not_write(data, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="was not made by"):
        run_command("train", data / "toy.jsonl", "--output", tmp_path)
    assert (tmp_path / "thesis.txt").read_text() == "mine"


def test_evaluate_counts_what_the_recognizer_missed(model, tmp_path):
    offsets = [(0, 4, "PERSON"), (13, 19, "ORG"), (21, 25, "PERSON"), (34, 39, "ORG")]
    spans = [{"start": start, "end": end, "label": label} for start, end, label in offsets]
    relations = [{"head": head, "tail": head + 1, "label": "founded"} for head in (0, 2)]
    srsly.write_jsonl(
        tmp_path / "test.jsonl",
        [{"id": "d", "text": "Mira founded Norvex. Omar founded Brill.", "spans": spans, "relations": relations}],
    )
    nlp = spacy.load(model[0])
    nlp.get_pipe("entity_ruler").clear()
    nlp.get_pipe("entity_ruler").add_patterns([pattern for pattern in PATTERNS if pattern["pattern"] != "Omar"])
    nlp.to_disk(tmp_path / "model")
    for entities, recall in (("gold", 1), ("predicted", 0.5)):
        run_command(
            "evaluate",
            tmp_path / "model",
            tmp_path / "test.jsonl",
            "--entities",
            entities,
            "--output",
            tmp_path / "out",
        )
        metrics = srsly.read_json(tmp_path / "out/metrics.json")
        assert (metrics["precision"], metrics["recall"]) == (1, recall)
    (error,) = srsly.read_jsonl(tmp_path / "out/errors.jsonl")
    assert (error["kind"], error["doc_id"], error["sentence"], error["tail_span"]) == (
        "missed",
        "d",
        "Omar founded Brill.",
        [13, 18],
    )
    assert "an entity was not found" in (tmp_path / "out/report.html").read_text()


def test_check_names_each_problem(data, tmp_path):
    first, *others = generate_records(6)
    spans = [{"start": 0, "end": 4, "label": "ALIEN"}, {"start": 11, "end": 17, "label": "ORG"}]
    cross_sentence = {"text": "Mira left. Norvex closed.", "spans": spans, "relations": first["relations"]}
    srsly.write_jsonl(tmp_path / "a.jsonl", [first, {**first, "relations": []}, cross_sentence, *others])
    srsly.write_jsonl(tmp_path / "b.jsonl", others[:2])
    report = run_command("check", tmp_path / "a.jsonl", "--dev", tmp_path / "b.jsonl", "--base", data / "ruler")
    for expected in (
        f"Example: {first['text']}",
        "3  PERSON -founded-> ORG",
        "1 of the 6 gold relations are outside the candidate rules: 1 because the mentions are in different sentences",
        "in t0: founded, no relation",
        "2 development documents overlap",
        "never produces the entity types ALIEN",
    ):
        assert expected in report
    assert "outside" not in run_command("check", tmp_path / "a.jsonl", "--sentences", 2, "--base", data / "ruler")
    srsly.write_jsonl(tmp_path / "a.jsonl", [cross_sentence] * 3)
    with pytest.raises(InputError, match="3 of the 3 gold relations"):
        run_command("train", tmp_path / "a.jsonl", "--output", tmp_path / "model", "--base", data / "ruler")


@pytest.mark.parametrize(("examples", "least", "most"), [(100, 15, 30), (100_000, 2, 3)])
def test_schedule_fits_the_data_and_ends_on_an_evaluation(examples, least, most):
    config = spacy.util.load_config(CONFIGS / "fusion.cfg")
    set_schedule(config, example_count=examples, unit_count=examples, epochs=None)
    training = config["training"]
    assert least <= training["max_steps"] * training["batcher"]["size"] / examples <= most
    assert training["max_steps"] % training["eval_frequency"] == 0


def test_bad_input_gives_the_error_and_a_summary_without_a_traceback(tmp_path):
    (tmp_path / "bad.jsonl").write_text('{"text": "Hi", "spans": [], "relations": []}\n{"text": \n')
    command = [sys.executable, "-m", "relation_fusion", "convert", tmp_path / "bad.jsonl", tmp_path / "out.jsonl"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 2)
    assert "bad.jsonl, line 2" in done.stderr


def test_preset_chooses_the_encoder_and_its_scores_go_on_the_card(data, encoder, tmp_path, monkeypatch):
    monkeypatch.setitem(configs.PRESETS, "accurate", encoder)
    arguments = ["train", data / "toy.jsonl", "--output", tmp_path, "--base", data / "ruler", "--preset", "accurate"]
    assert "A preset chooses" in run_command(*arguments, "--encoder", encoder, code=2)
    run_command(*arguments, "--epochs", 0.5, "--set", "components.relation_fusion.model.tok2vec.forked_layers=1")
    nlp = spacy.load(tmp_path)
    assert nlp.get_pipe_config("relation_fusion")["model"]["tok2vec"]["name"] == encoder
    scored = srsly.read_json(tmp_path / "training/relation_fusion.metrics.json")["gold_entities"]
    assert nlp.meta["performance"]["relation_fusion_dev_gold_entities_recall"] == scored["recall"]


@pytest.mark.parametrize(
    ("settings", "size", "steps", "frequency"),
    [
        (["batcher.size=16"], 16, 15, 15),
        (["batcher.size=16", "eval_frequency=1000"], 16, 15, 15),
        (["batcher.size=16", "max_epochs=2"], 16, 3, 3),
        (["max_steps=10", "eval_frequency=6", "batcher.size=2"], 2, 10, 5),
    ],
)
def test_settings_are_applied_once_and_training_ends_on_an_evaluation(
    settings, size, steps, frequency, data, encoder_options, tmp_path
):
    srsly.write_jsonl(source := tmp_path / "toy.jsonl", generate_records(24))
    options = ["--dev", source, "--base", data / "ruler", "--epochs", 10, *(f"--set=training.{s}" for s in settings)]
    log = run_command("train", source, "--output", tmp_path / "model", *options, *encoder_options)
    training = spacy.util.load_config(tmp_path / "model/training/relation_fusion.cfg")["training"]
    assert (training["batcher"]["size"], training["max_steps"], training["eval_frequency"]) == (size, steps, frequency)
    assert f"step {steps} of {steps}" in log


def test_dangling_symlink_in_the_output_directory_is_kept(model, data, encoder_options, tmp_path):
    output = shutil.copytree(model[0], tmp_path / "model")
    (output / "latest").symlink_to("missing")
    run_command(
        "train", data / "toy.jsonl", "--output", output, "--base", data / "ruler", "--epochs", 0.1, *encoder_options
    )
    assert (output / "latest").readlink().name == "missing"
    assert (output / "relation_fusion/model").read_bytes() != (model[0] / "relation_fusion/model").read_bytes()


@pytest.mark.parametrize("component", ["relation_fusion", "atfe_bag"])
def test_base_with_floret_vectors_is_accepted(component, data, encoder_options, tmp_path):
    base = create_ruler_pipeline()
    table = np.random.default_rng(0).normal(size=(20, 4)).astype("float32")
    base.vocab.vectors = Vectors(strings=base.vocab.strings, data=table, mode="floret", minn=2, maxn=3, name="floret")
    base.to_disk(tmp_path / "base")
    options = [
        "--component",
        component,
        "--epochs",
        0.1,
        *(encoder_options if component == "relation_fusion" else ["--encoder=atfe"]),
    ]
    run_command("train", data / "toy.jsonl", "--output", tmp_path / "model", "--base", tmp_path / "base", *options)
    assert spacy.load(tmp_path / "model")("Mira")[0].vector.tolist() == base("Mira")[0].vector.tolist()


@pytest.mark.parametrize("command", ["convert {data} s3://bucket/a.spacy", "train {data} --output s3://bucket/run"])
def test_url_is_refused_as_an_output(command, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"s3://bucket/\S+ is a URL"):
        run_command(*command.format(data=data / "toy.jsonl").split())
    assert not list(tmp_path.iterdir())


def test_untyped_arguments_take_the_types_of_the_base_and_keep_its_recognizer(data, encoder_options, tmp_path):
    rows = [{**row, "spans": [{**span, "label": "ENTITY"} for span in row["spans"]]} for row in generate_records(24)]
    rows[0]["text"] = "Xxxx" + rows[0]["text"][4:]  # A name that the base does not find.
    srsly.write_jsonl(source := tmp_path / "untyped.jsonl", rows)
    run_command(
        "train",
        source,
        "--dev",
        source,
        "--output",
        tmp_path / "model",
        "--base",
        data / "ruler",
        "--epochs",
        0.1,
        *encoder_options,
    )
    nlp = spacy.load(tmp_path / "model")
    assert nlp.pipe_names == ["entity_ruler", "relation_fusion"]
    assert ["PERSON", "ORG"] in nlp.get_pipe("relation_fusion").cfg["type_pairs"]
    run_command("evaluate", tmp_path / "model", source, "--output", tmp_path / "scores")
    assert srsly.read_json(tmp_path / "scores/metrics.json")["never_asked"] == 0


@pytest.mark.parametrize(("has_vectors", "expected"), [(False, "fusion"), (True, "atfe")])
def test_default_bag_encoder_depends_on_the_word_vectors_of_the_base(has_vectors, expected):
    base, options = spacy.blank("en"), TrainingOptions("atfe_bag")
    if has_vectors:
        base.vocab.set_vector("a", np.ones(2, dtype="float32"))
    config = configs.create_component_config(options, base, choose_recipe(options, base))
    assert configs.create_untrained_pipe(config).model.name == expected


def test_encoder_with_masks_gets_a_separate_recognizer(data, encoder_options, tmp_path):
    masks = "--set=components.relation_fusion.model.tok2vec.markers=masks"
    run_command(
        "train",
        data / "toy.jsonl",
        "--output",
        tmp_path,
        "--base",
        "blank:en",
        "--epochs",
        0.1,
        masks,
        *encoder_options,
    )
    assert spacy.load(tmp_path).get_pipe_meta("ner").factory == "relation_fusion_ner"


def test_untyped_role_that_the_base_never_finds_needs_a_recognizer(data, tmp_path):
    rows = [f"{name} takes aspirin.,{name},takes,aspirin" for name in PEOPLE]
    (source := tmp_path / "facts.csv").write_text("\n".join(["text,head,relation,tail", *rows]))
    options = TrainingOptions(base=str(data / "ruler"))
    report = prepare_data(source, None, tmp_path, spacy.load(options.base), options, split=False).report
    assert (list(report.statistics.type_pairs), report.needs_ner) == ([("PERSON", "ENTITY")], True)
