"""Full disks, kills and corrupt files: earlier outputs stay intact, and the error is clear."""

import json
import os
import resource
import shutil
import signal
import sys
import zlib
from contextlib import contextmanager
from pathlib import Path

import pytest
import spacy
import srsly
from spacy.language import Language
from spacy.tokens import DocBin

from relation_fusion import InputError, read_docs
from relation_fusion.cli import app, main
from relation_fusion.data import conversion
from relation_fusion.data.documents import make_docs
from relation_fusion.io import compression
from relation_fusion.io.outputs import create_staging_directory, replace_directory
from relation_fusion.pipeline.loading import load_pipeline
from relation_fusion.schema.record import Diagnostics, Mention, Record
from toy import create_ruler_pipeline, generate_records, get_triples

COMMANDS = {
    "convert": "convert toy.jsonl out/toy.jsonl",
    "distant": "distant facts.csv toy.jsonl out/bags --base ruler",
    "evaluate": "evaluate trained toy.jsonl --output out/scores",
    "train": "train toy.jsonl --output out/model --base ruler --encoder encoder --set training.max_steps=1 "
    "--set components.relation_fusion.model.tok2vec.forked_layers=1",
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, saved, encoder):
    directory = tmp_path_factory.mktemp("inputs")
    srsly.write_jsonl(directory / "toy.jsonl", generate_records(40))
    first = next(generate_records(1))["text"].rstrip(".").split()
    (directory / "facts.csv").write_text(f"head,label,tail\n{','.join(first)}\n")
    create_ruler_pipeline().to_disk(directory / "ruler")
    shutil.copytree(saved, directory / "trained")
    shutil.copytree(encoder, directory / "encoder")
    return directory


@pytest.fixture(autouse=True)
def work(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))


def run_command(command):
    app(command.split(), standalone_mode=False)


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in Path(directory).rglob("*")}


@contextmanager
def limit_file_size(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def run_in_child(task):
    """The exit status of a forked process."""
    if not (pid := os.fork()):
        try:
            task()
        except SystemExit as end:
            os._exit(end.code)
        finally:
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@pytest.mark.parametrize(
    ("command", "size_limit"), [("convert", 500), ("distant", 100), ("evaluate", 6000), ("train", 100_000)]
)
def test_full_disk_preserves_the_earlier_output(command, size_limit, capsys):
    run_command(COMMANDS[command])
    earlier = read_tree("out")
    srsly.write_jsonl("toy.jsonl", generate_records(30))
    with pytest.raises(OSError, match=r"out/.* cannot be written.*Free disk space"), limit_file_size(size_limit):
        run_command(COMMANDS[command])
    assert read_tree("out") == earlier
    output = capsys.readouterr()
    assert "Aborting" not in output.out and "Loading weights" not in output.err


def test_full_disk_preserves_a_components_earlier_files():
    earlier, pipe = read_tree("trained"), spacy.load("trained").get_pipe("relation_fusion")
    pipe.cfg["calibration"] = [2.0, 1.0]
    with pytest.raises(OSError, match="too large"), limit_file_size(10_000):
        pipe.to_disk("trained/relation_fusion", exclude=["vocab"])
    assert read_tree("trained") == earlier


@pytest.mark.parametrize(
    ("name", "status", "leftover_count"), [("SIGINT", 130, 0), ("SIGTERM", 130, 0), ("SIGKILL", -9, 1)]
)
def test_signal_preserves_the_earlier_output_and_temporary_files_do_not_accumulate(
    name, status, leftover_count, monkeypatch
):
    run_command(COMMANDS["convert"])
    earlier = read_tree("out")

    def run_until_signal():
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
        monkeypatch.setattr(conversion, "to_json", lambda _: signal.raise_signal(signal.Signals[name]))
        monkeypatch.setattr(sys, "argv", ["relation-fusion", *COMMANDS["convert"].split()])
        main()

    assert [run_in_child(run_until_signal), run_in_child(run_until_signal)] == [status, status]
    assert earlier.items() <= read_tree("out").items() and len([*Path("out").iterdir()]) == 1 + leftover_count
    run_command(COMMANDS["convert"])
    assert read_tree("out") == earlier


def test_directory_that_a_killed_run_renamed_is_restored(monkeypatch):
    earlier, move = read_tree("trained"), Path.replace

    def replace_until_killed():
        monkeypatch.setattr(Path, "replace", lambda *paths: (move(*paths), signal.raise_signal(signal.SIGKILL)))
        with create_staging_directory(Path("trained")) as scratch:
            replace_directory(Path("trained"), scratch)

    assert run_in_child(replace_until_killed) == -9 and not Path("trained").exists()
    with create_staging_directory(Path("trained")):
        assert read_tree("trained") == earlier


def test_second_writer_is_refused_and_does_not_affect_the_first():
    with create_staging_directory(Path("out/toy.jsonl")) as scratch:
        with pytest.raises(InputError, match="Another command is writing"):
            run_command(COMMANDS["convert"])
        assert scratch.is_dir()


@pytest.mark.parametrize("name", ["metrics.json", "errors.jsonl", "report.html"])
def test_evaluate_preserves_another_tools_files(name):
    Path(name).write_text('{"precision": 1}')
    with pytest.raises(InputError, match=f"{name} was not written by"):
        run_command("evaluate trained toy.jsonl --output .")
    assert Path(name).read_text() == '{"precision": 1}'


@pytest.mark.parametrize("command", ["train ../toy.jsonl --output .", "distant ../facts.csv ../toy.jsonl ."])
def test_working_directory_is_not_replaced(command, monkeypatch):
    Path("empty").mkdir()
    monkeypatch.chdir("empty")
    with pytest.raises(InputError, match="Name a directory inside it"):
        run_command(command)


def test_flipped_bit_or_a_missing_file_never_loads():
    pipe = spacy.load("trained").get_pipe("relation_fusion")
    for file in map(Path, ("trained/relation_fusion/cfg", "trained/relation_fusion/model")):
        original = file.read_bytes()
        for index in (0, original.index(b"PERSON"), len(original) // 2, len(original) - 3):
            file.write_bytes(original[:index] + bytes([original[index] ^ 1]) + original[index + 1 :])
            with pytest.raises(InputError, match="relation_fusion is corrupt"):
                pipe.from_disk(file.parent, exclude=["vocab"])
        file.unlink()
        with pytest.raises(InputError, match="corrupt or incomplete"):
            pipe.from_disk(file.parent, exclude=["vocab"])
        file.write_bytes(original)
    data = bytearray(pipe.to_bytes(exclude=["vocab"]))
    pipe.from_bytes(bytes(data))
    data[-100] ^= 1
    with pytest.raises(InputError, match="is corrupt"):
        pipe.from_bytes(bytes(data))


def test_cfg_may_be_reformatted_and_edited_without_its_checksum():
    file = Path("trained/relation_fusion/cfg")
    cfg = json.loads(file.read_text())
    file.write_text(json.dumps(cfg, indent=4, sort_keys=True), newline="\r\n")
    assert get_triples(spacy.load("trained")("Mira founded Norvex.")) == [("Mira", "founded", "Norvex")]
    del cfg["checksum"]
    file.write_text(json.dumps(cfg).replace("founded", "started"))
    assert get_triples(spacy.load("trained")("Mira founded Norvex.")) == [("Mira", "started", "Norvex")]


@pytest.mark.parametrize("name", ["config.cfg", "meta.json", "tokenizer", "vocab/strings.json"])
def test_truncated_spacy_file_gives_a_one_line_error(name):
    os.truncate(f"ruler/{name}", 40)
    with pytest.raises(InputError, match=r"^'ruler' cannot be loaded .* install it again\.$"):
        load_pipeline("ruler")


def test_corpus_that_decompresses_beyond_the_limit_is_refused_before_spacy_reads_it(monkeypatch):
    run_command("convert toy.jsonl toy.spacy --base blank:en")
    monkeypatch.setattr(compression, "MAX_DECOMPRESSED_SIZE", 1000)
    assert len(list(read_docs("toy.spacy"))) == 40
    monkeypatch.setattr(DocBin, "from_bytes", None)
    Path("toy.spacy").write_bytes(zlib.compress(bytes(1_000_000)))
    with pytest.raises(InputError, match=r"toy\.spacy decompresses to more than"):
        list(read_docs("toy.spacy"))


@pytest.mark.parametrize("content", [b"", b"text", zlib.compress(b"\x01"), DocBin().to_bytes()[:-3]])
def test_corrupt_corpus_is_refused(content):
    Path("toy.spacy").write_bytes(content)
    with pytest.raises(InputError, match=r"toy\.spacy is corrupt"):
        list(read_docs("toy.spacy"))


def test_pipeline_among_the_data_is_skipped_and_files_beside_a_corpus_are_counted():
    shutil.copytree("trained", "data/model")
    shutil.copy("toy.jsonl", "data")
    assert conversion.convert_data(Path("data"), Path("a.spacy"), base="blank:en") == [
        "a.spacy: 40 documents, 94 spans, 35 relations"
    ]
    shutil.copy("a.spacy", "data")
    assert conversion.convert_data(Path("data"), Path("b.jsonl"), base="blank:en")[1:] == [
        "  1 file skipped: a.spacy (converted from the other files, which are read instead)"
    ]


def test_long_documents_are_parsed_one_at_a_time(monkeypatch):
    batches, pipe = [], Language.pipe

    def record_batch_size(nlp, docs, **options):
        docs = list(docs)
        batches.append(len(docs))
        return pipe(nlp, docs, **options)

    monkeypatch.setattr(Language, "pipe", record_batch_size)
    assert len(list(make_docs([Record("word " * 6000, [], [])] * 3, spacy.blank("en"), Diagnostics()))) == 3
    assert max(batches) == 1


def test_long_run_of_punctuation_reaches_the_tokenizer_in_parts(monkeypatch):
    base, text, sizes = spacy.blank("en"), f"Mira {'=' * 3000} Norvex.", []
    monkeypatch.setattr(base, "make_doc", lambda part: sizes.append(len(part)) or base.tokenizer(part))
    (doc,) = make_docs([Record(text, [Mention(0, 4), Mention(3006, 3012)], [])], base, Diagnostics())
    assert (doc.text, [span.text for span in doc.ents]) == (text, ["Mira", "Norvex"]) and max(sizes) < 100
