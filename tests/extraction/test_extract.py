"""`extract`, from texts to tables, including its error handling."""

import json
import multiprocessing
import os
import re
import resource
import shutil
import signal
import sys
from pathlib import Path

import pytest
import spacy
import torch
from filelock import FileLock
from spacy.language import Language
from spacy.tokens import DocBin, Span
from typer.testing import CliRunner

from extracting import (
    assert_same_facts,
    make_toy_texts,
    read_facts,
    read_parquet_files,
    read_rejects,
    read_rows,
    write_texts,
)
from relation_fusion import InputError
from relation_fusion.aggregation.facts import compute_default_id
from relation_fusion.cli import app
from relation_fusion.data import batches
from relation_fusion.extraction import cluster, extractor, limits
from relation_fusion.extraction import run as extraction
from relation_fusion.extraction.manifest import read_manifest
from relation_fusion.extraction.run import Executor, extract_corpus
from relation_fusion.extraction.store import open_store
from relation_fusion.extraction.tables import TABLES, open_tables
from relation_fusion.pipeline.relation_fusion import RelationFusion

TEXTS = make_toy_texts(20)
INJECTED_ERRORS, USER_COMPONENT_CALLS = {}, []
CPU_ALLOCATOR_MESSAGE = "DefaultCPUAllocator: can't allocate memory: you tried to allocate 4096 bytes."
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="requires fork")


@pytest.fixture(scope="module", autouse=True)
def small_batches():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BATCH_TEXTS", 2)
        yield


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_texts(tmp_path_factory.mktemp("corpus") / "texts.jsonl", TEXTS)


@pytest.fixture(scope="module")
def reference_run(model, corpus, tmp_path_factory, small_batches):
    """Return an uninterrupted run of `corpus`."""
    extract_corpus(model, corpus, run := tmp_path_factory.mktemp("whole"))
    return run


@pytest.fixture
def run(tmp_path):
    return tmp_path / "it's [a] run*"


@pytest.fixture
def processed_texts(monkeypatch):
    """Return a list that collects the texts that reach `RelationFusion.predict`."""
    texts, predict = [], RelationFusion.predict

    def record_and_predict(pipe, docs):
        texts.extend(doc.text for doc in docs)
        return predict(pipe, docs)

    monkeypatch.setattr(RelationFusion, "predict", record_and_predict)
    return texts


@Language.component("faulty_user_component")
def raise_injected_error(doc):
    USER_COMPONENT_CALLS.append(doc.text)
    if doc.text in INJECTED_ERRORS:
        raise INJECTED_ERRORS[doc.text]
    return None if doc.text == "Dropped." else doc


@pytest.fixture
def faulty_model(model, tmp_path):
    """Return a pipeline whose first component raises the exception that `INJECTED_ERRORS` has for a text."""
    nlp = spacy.load(model)
    nlp.add_pipe("faulty_user_component", first=True)
    nlp.to_disk(tmp_path / "faulty")
    yield tmp_path / "faulty"
    INJECTED_ERRORS.clear()
    USER_COMPONENT_CALLS.clear()


def read_relation_offsets(run):
    keys = "doc_id", "head_start", "head_end", "label", "tail_start", "tail_end"
    return [tuple(row[key] for key in keys) for row in read_rows(run, "relations")]


def test_tables_match_in_memory_pipeline(model, reference_run):
    nlp = spacy.load(model)
    docs = list(zip(nlp.pipe(TEXTS.values(), batch_size=2), TEXTS, strict=True))
    facts = nlp.get_pipe("atfe_bag").aggregate(docs)
    assert len(facts) > 20
    # A score depends slightly on its batch, so duplicates of a sentence can differ.
    assert_same_facts(sorted(read_facts(reference_run)), sorted(facts), 0.02)
    assert read_relation_offsets(reference_run) == [
        (id, head.start_char, head.end_char, label, tail.start_char, tail.end_char)
        for doc, id in docs
        for head, label, tail, _ in doc._.relations
    ]
    with open_tables(reference_run) as database:
        assert {name: database.table(name).to_arrow_table().schema for name in TABLES} == TABLES


@pytest.mark.parametrize(("excluded", "relation_count"), [("atfe_bag", 1), ("relation_fusion", 0)])
def test_extract_with_single_component(model, tmp_path, run, excluded, relation_count):
    spacy.load(model, exclude=[excluded]).to_disk(tmp_path / "one")
    (tmp_path / "a.txt").write_text("Omar met Ines. Mira founded Norvex.")
    extract_corpus(tmp_path / "one", tmp_path / "a.txt", run)
    ((head, label, tail, _, evidence),) = read_facts(run)
    assert (head.id, label, tail.name) == ("PERSON:mira", "founded", "Norvex")
    assert evidence == [("a", "Mira founded Norvex.", 15, (15, 19), (28, 34), pytest.approx(1), 1.0, None, None)]
    assert len(read_rows(run, "relations")) == relation_count


def test_chunks_of_long_text_form_one_document(model, tmp_path, run, processed_texts, monkeypatch):
    nlp = spacy.load(model)
    nlp.get_pipe("entity_ruler").add_patterns([{"label": "PERSON", "pattern": "Mira Holt"}])
    nlp.to_disk(tmp_path / "model")
    monkeypatch.setattr(extractor, "CHUNK_CHARACTERS", 50)
    monkeypatch.setattr(extractor, "MAX_STRINGS", 0)
    text = "Mira Holt slept. 😀\n\n" + "Omar met Ines. Mira founded Norvex.\n\n" * 3
    extract_corpus(tmp_path / "model", write_texts(tmp_path / "a.jsonl", {"a": text}), run)
    assert "".join(processed_texts) == text and len(processed_texts) == 4
    assert read_relation_offsets(run) == [
        ("a", start, start + 4, "founded", start + 13, start + 19) for start in (35, 72, 109)
    ]
    assert [(row["head_id"], row["sentences"]) for row in read_rows(run, "facts")] == [("PERSON:mira holt", 1)]


@pytest.mark.parametrize(("label", "pattern"), [("ORG", "Zed"), ("PERSON", "Mira Holt")], ids=["added", "replaced"])
def test_later_component_may_change_entities(model, tmp_path, run, label, pattern):
    nlp = spacy.load(model, config={"components.atfe_bag.threshold": 0})
    ruler = nlp.add_pipe("entity_ruler", "late", config={"overwrite_ents": True})
    ruler.add_patterns([{"label": label, "pattern": pattern}])
    nlp.to_disk(tmp_path / "model")
    doc = nlp("Zed slept. Mira Holt founded Norvex.")
    extract_corpus(tmp_path / "model", write_texts(tmp_path / "a.jsonl", {"a": doc.text}), run)
    assert read_relation_offsets(run) == [("a", 11, 15, "founded", 29, 35)]
    assert_same_facts(read_facts(run), nlp.get_pipe("atfe_bag").aggregate([(doc, "a")]), 0.02)


def test_docbin_entities_are_used_unless_disabled(model, tmp_path, run):
    doc = spacy.blank("en")("Mira founded Norvex. Brill employs Lena.")
    doc.ents, doc._.doc_id = [Span(doc, 0, 1, "PERSON", kb_id="Q1"), Span(doc, 2, 3, "ORG")], 7
    DocBin(docs=[doc], store_user_data=True).to_disk(tmp_path / "a.spacy")
    extract_corpus(model, tmp_path / "a.spacy", run)
    extract_corpus(model, tmp_path / "a.spacy", tmp_path / "predicted", use_gold_entities=False)
    assert [(row["doc_id"], row["head_id"]) for row in read_rows(run, "relations")] == [("7", "Q1")]
    assert [row["head_id"] for row in read_rows(tmp_path / "predicted", "relations")] == ["PERSON:mira", "PERSON:lena"]


def test_docbin_span_group_is_used_with_spans_key(model, tmp_path, run):
    settings = {"components.relation_fusion.spans_key": "sc"}
    spacy.load(model, exclude=["atfe_bag", "entity_ruler"], config=settings).to_disk(tmp_path / "model")
    doc = spacy.blank("en")("Mira founded Norvex.")
    doc.spans["sc"] = [Span(doc, 0, 1, "PERSON"), Span(doc, 2, 3, "ORG")]
    DocBin(docs=[doc]).to_disk(tmp_path / "a.spacy")
    extract_corpus(tmp_path / "model", tmp_path / "a.spacy", run)
    assert read_relation_offsets(run) == [(compute_default_id(doc.text), 0, 4, "founded", 13, 19)]


def test_incremental_run_processes_only_new_documents(model, reference_run, corpus, tmp_path, processed_texts):
    (directory := tmp_path / "texts").mkdir()
    write_texts(directory / "texts.jsonl", list(TEXTS.items())[:12])
    extract_corpus(model, directory, run := directory / "run")
    processed_texts.clear()
    shutil.copy(corpus, directory)
    summary = extract_corpus(shutil.copytree(model, tmp_path / "moved"), directory, run)
    assert processed_texts == list(TEXTS.values())[12:]
    assert "8 added" in summary.lines[0] and "12 already in the run, 0 rejected" in summary.lines[0]
    assert "stale" not in "".join(summary.lines)
    assert all(read_rows(run, name) == read_rows(reference_run, name) for name in TABLES)


def test_rejects_are_logged_set_exit_code_and_are_retried(faulty_model, tmp_path, run):
    first, other, failing_text = "Mira founded Norvex.", "Brill employs Lena.", "Omar founded Elko."
    path = write_texts(tmp_path / "a.jsonl", [(1, first), ("1", first), (1, other), (2, None), (3, failing_text)])
    INJECTED_ERRORS[failing_text] = ZeroDivisionError("oh")
    result = CliRunner().invoke(app, ["extract", str(faulty_model), str(path), str(run)])
    assert result.exit_code == 3 and "3 rejected" in result.output
    assert [(row["id"], row["reason"][:40]) for row in read_rejects(run)] == [
        ("1", "a.jsonl, line 3: the id '1' belongs to a"),
        ("2", "a.jsonl, line 4: 'text' of the record is"),
        ("3", "a.jsonl, line 5: ZeroDivisionError: oh"),
    ]
    INJECTED_ERRORS.clear()
    assert extract_corpus(faulty_model, write_texts(path, {1: other, 3: failing_text}), run).rejected_count == 1
    assert [row["sentence"] for row in read_rows(run, "relations")] == [first, failing_text]


def test_long_sentence_is_truncated_around_mentions(model, tmp_path, run):
    spacy.load(model, config={"components.atfe_bag.threshold": 0}).to_disk(tmp_path / "model")
    text = "so " * 500 + "Mira founded Norvex" + " so" * 500
    extract_corpus(tmp_path / "model", write_texts(tmp_path / "a.jsonl", {"a": text}), run)
    assert read_facts(run)[0].evidence[0][1:5] == (text[1300:1719], 1300, (1500, 1504), (1513, 1519))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Mira, Norvex; " * 200, r"sentence that begins 'Mira, Norvex.* [\d,]+ candidate pairs; the limit is 10,000"),
        (("Mira, Norvex, " * 30 + "\n\n") * 70, r"chunk .* candidate pairs; the limit is 100,000\. Remove"),
        *(
            (separator.join(["Mira Holt"] * 10_001), r"list of 10,001 names; the limit is 10,000\. Remove")
            for separator in (", ", "; ", "\n", "\n- ")
        ),
    ],
    ids=["sentence", "chunk", "commas", "semicolons", "lines", "bullets"],
)
def test_list_of_names_is_rejected_before_inference(model, processed_texts, text, reason):
    documents = [batches.SourceDocument(id, b"", "", text, None) for id, text in [("a", "Mira slept."), ("b", text)]]
    (failure,) = extractor.Extractor(spacy.load(model))(documents)["failures"].to_pylist()
    assert failure["doc_id"] == "b" and re.search(reason, failure["reason"])
    assert processed_texts == ["Mira slept."]


@pytest.mark.parametrize(
    "line", ["However, Mira, who lives in Oslo, slept.", "Norvex Buys A Stake In Brill Industries", "米拉创立了公司。"]
)
def test_long_prose_is_not_taken_for_list_of_names(line):
    limits.require_prose(f"{line}\n" * 20_000)


def test_summary_counts_pairs_skipped_for_distance_and_type(model, tmp_path, run):
    settings = {"@misc": "relation_fusion.sentence_pairs.v1", "max_distance": 2}
    nlp = spacy.load(model, exclude=["atfe_bag"], config={"components.relation_fusion.candidates": settings})
    nlp.get_pipe("relation_fusion").cfg["type_pairs"] = [["PERSON", "ORG"]]
    nlp.to_disk(tmp_path / "model")
    text = "Mira founded Norvex and much later met Omar. Ines slept."
    texts = write_texts(tmp_path / "a.jsonl", {"a": text, "b": "Mira, Norvex; " * 10_000, "c": text})
    lines = extract_corpus(tmp_path / "model", texts, run).lines
    assert lines[1].startswith("  8 mention pairs skipped by relation_fusion: too far apart")
    assert lines[2].startswith("  2 mention pairs skipped by relation_fusion: no label admits")


@linux_only
@pytest.mark.parametrize(
    ("name", "workers", "stored_count"), [("000002/names.parquet", 2, 10), ("facts.parquet", None, 20)]
)
def test_killed_run_resumes_to_same_result(model, corpus, reference_run, run, name, workers, stored_count):
    def kill_before_rename():
        def kill_on_rename(event, arguments):
            if event == "os.rename" and Path(arguments[1]).match(name):
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(kill_on_rename)
        extract_corpus(model, corpus, run, executor=Executor(workers))

    (process := multiprocessing.get_context("fork").Process(target=kill_before_rename)).start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    with pytest.raises(InputError, match="is unfinished"), open_tables(run):
        pass
    (lock_path,) = run.glob(".shards.*/lock")
    FileLock(lock_path, timeout=10).acquire().lock.release()  # Wait for the orphaned workers to exit.
    assert f" {stored_count} already in the run" in extract_corpus(model, corpus, run).lines[0]
    assert read_parquet_files(run) == read_parquet_files(reference_run)


def test_spawned_workers_load_the_model_and_give_the_same_tables(model, corpus, reference_run, run, monkeypatch):
    monkeypatch.setattr("relation_fusion.extraction.workers.CAN_FORK", False)
    extract_corpus(model, corpus, run, executor=Executor(2))
    assert read_parquet_files(run) == read_parquet_files(reference_run)


@linux_only
def test_run_resumes_after_disk_full(model, corpus, reference_run, run):
    size_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, size_limits[1]))
    try:
        with pytest.raises(InputError, match=r"stopped early .* run the command again"):
            extract_corpus(model, corpus, run)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, size_limits)
    extract_corpus(model, corpus, run, executor=Executor(worker_count=2))
    assert read_parquet_files(run) == read_parquet_files(reference_run)


@linux_only
def test_killed_worker_stops_run_with_hint(model, corpus, run, monkeypatch):
    monkeypatch.setattr(extractor.Extractor, "__call__", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(InputError, match="A worker was killed"):
        extract_corpus(model, corpus, run, executor=Executor(worker_count=2))


@pytest.mark.parametrize("change", ["threshold", "weights", "patterns"])
def test_changed_model_is_refused(model, corpus, tmp_path, change):
    nlp = spacy.load(model, config={"components.atfe_bag.threshold": 0.6} if change == "threshold" else {})
    if change == "weights":
        next(nlp.get_pipe("relation_fusion").model.shims[0].network.parameters()).data += 0.01
    if change == "patterns":
        nlp.get_pipe("entity_ruler").add_patterns([{"label": "ORG", "pattern": "Zed"}])
    spacy.load(model).to_disk(tmp_path / "model")
    extract_corpus(tmp_path / "model", write_texts(tmp_path / "a.jsonl", {"a": ""}), tmp_path / "run")
    nlp.to_disk(tmp_path / "model")
    with pytest.raises(InputError, match="made with another model"):
        extract_corpus(tmp_path / "model", corpus, tmp_path / "run")


def test_concurrent_writer_is_refused(model, corpus, reference_run):
    with (
        open_store(reference_run, read_manifest(reference_run)),
        pytest.raises(InputError, match="Another command is writing"),
    ):
        extract_corpus(model, corpus, reference_run)


def test_unrelated_files_are_not_overwritten(model, corpus, tmp_path):
    (tmp_path / "facts.parquet").write_text("unrelated")
    for run, message in [(tmp_path, "is not a run"), (corpus, "overwrite"), (corpus.parent, "overwrite")]:
        with pytest.raises(InputError, match=message):
            extract_corpus(model, corpus, run)
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        extract_corpus(model, tmp_path / "facts.parquet", tmp_path / "run")
    assert list(tmp_path.iterdir()) == [tmp_path / "facts.parquet"]


def test_corrupt_table_is_rebuilt_and_other_corruption_is_reported(model, corpus, reference_run, run):
    shutil.copytree(reference_run, run)
    (run / "facts.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"facts.parquet is corrupt"), open_tables(run):
        pass
    extract_corpus(model, corpus, run)
    assert read_parquet_files(run) == read_parquet_files(reference_run)
    manifest = json.loads((run / "run.json").read_text())
    for corrupt_run, message in [
        (lambda: (run / "shards/000001/documents.parquet").write_text(""), "documents.parquet is corrupt"),
        (lambda: shutil.rmtree(run / "shards/000003"), "000003.* is missing"),
        (lambda: (run / "run.json").write_text(json.dumps({**manifest, "format": 99})), "Upgrade relation-fusion"),
        (lambda: (run / "run.json").write_text("{"), "run.json is corrupt"),
    ]:
        corrupt_run()
        with pytest.raises(InputError, match=message):
            extract_corpus(model, corpus, run)


def test_ray_requires_running_cluster_and_installed_package(model, corpus, run, monkeypatch):
    monkeypatch.setattr(extraction, "map_on_cluster", None)
    with pytest.raises(InputError, match="address of a running cluster"):
        extract_corpus(model, corpus, run, executor=Executor(ray_address="local"))
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with pytest.raises(InputError, match="RAY_ADDRESS=local would start a cluster"):
        extract_corpus(model, corpus, run, executor=Executor(ray_address="auto"))
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'ray\[data\]'"):
        extract_corpus(model, corpus, run, executor=Executor(ray_address="auto"))


@pytest.mark.parametrize("index", [0, 1], ids=["input", "run"])
def test_unsupported_url_is_refused(model, corpus, tmp_path, monkeypatch, index):
    monkeypatch.chdir(tmp_path)
    locations = [str(corpus), "run"]
    locations[index] = "webdav://localhost/data"
    with pytest.raises(InputError, match="webdav://localhost/data is a URL"):
        CliRunner().invoke(app, ["extract", str(model), *locations], catch_exceptions=False)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", [".shards.relation-fusion", ".run.json.relation-fusion", ".extract-scratch"])
def test_staging_directory_of_killed_command_is_removed(model, corpus, run, name):
    (run / name / "work").mkdir(parents=True)
    extract_corpus(model, corpus, run)
    assert list(run.glob(".*")) == []


@pytest.mark.parametrize(("batch_size", "expected_count"), [(1, 1), (16, 2)])
def test_no_document_runs_more_than_twice(faulty_model, tmp_path, run, monkeypatch, batch_size, expected_count):
    monkeypatch.setattr(batches, "BATCH_TEXTS", batch_size)
    texts = {str(index): f"Mira founded Norvex in {1990 + index}." for index in range(16)}
    INJECTED_ERRORS[texts["15"]] = KeyError("user bug")
    extract_corpus(faulty_model, write_texts(tmp_path / "a.jsonl", texts), run)
    assert {USER_COMPONENT_CALLS.count(text) for text in texts.values()} == {expected_count}
    assert [row["id"] for row in read_rejects(run)] == ["15"]
    assert [row["doc_id"] for row in read_rows(run, "documents")] == list(texts)[:15]


def test_document_that_component_drops_is_rejected(faulty_model, tmp_path, run):
    extract_corpus(faulty_model, write_texts(tmp_path / "a.jsonl", {"a": "Dropped.", "b": "Kept."}), run)
    (reject,) = read_rejects(run)
    assert reject["id"] == "a" and "'faulty_user_component' returned no Doc" in reject["reason"]


def test_tokenizer_error_rejects_document(model):
    nlp = spacy.load(model)
    tokenizer = nlp.tokenizer
    nlp.tokenizer = lambda text: tokenizer(text.encode("ascii").decode())
    documents = [batches.SourceDocument(text, b"", "a.jsonl", text, None) for text in ("é", "e")]
    tables = extractor.Extractor(nlp)(documents)
    assert (tables["failures"]["doc_id"].to_pylist(), tables["documents"]["doc_id"].to_pylist()) == (["é"], ["e"])


def wrap_error(error):
    wrapper = ValueError("the component failed")
    wrapper.__context__ = error
    return wrapper


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        torch.OutOfMemoryError("tried to allocate 2 GiB"),
        torch.AcceleratorError("device-side assert triggered"),
        RuntimeError(CPU_ALLOCATOR_MESSAGE),
        RuntimeError("CUDA error: an illegal memory access was encountered"),
        type("CUDARuntimeError", (RuntimeError,), {"__module__": "cupy_backends.cuda.api.runtime"})(),
        wrap_error(MemoryError()),
    ],
    ids=lambda error: type(error).__name__,
)
def test_resource_error_stops_run_resumably(faulty_model, corpus, reference_run, run, error):
    INJECTED_ERRORS[TEXTS["s0d12"]] = error
    with pytest.raises(type(error), match=r"stopped in the batch at texts\.jsonl, line 13"):
        extract_corpus(faulty_model, corpus, run)
    INJECTED_ERRORS.clear()
    assert "10 already in the run, 0 rejected" in extract_corpus(faulty_model, corpus, run).lines[0]
    assert read_parquet_files(run) == read_parquet_files(reference_run)


@pytest.mark.parametrize("worker_count", [None, pytest.param(2, marks=linux_only)])
@pytest.mark.parametrize(
    ("owner", "name"),
    [(RelationFusion, "predict"), (torch.nn.Module, "__call__"), (extractor, "get_pair_contexts")],
    ids=["component", "library call in component", "extractor"],
)
def test_own_bug_stops_run_resumably(model, corpus, reference_run, run, monkeypatch, owner, name, worker_count):
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            extract_corpus(model, corpus, run, executor=Executor(worker_count))
    extract_corpus(model, corpus, run)
    assert read_parquet_files(run) == read_parquet_files(reference_run)


def test_input_error_in_own_component_rejects_document(model, corpus, run, monkeypatch):
    predict = RelationFusion.predict

    def predict_or_refuse(pipe, docs):
        if any(doc.text == TEXTS["s0d3"] for doc in docs):
            raise InputError("too many pairs")
        return predict(pipe, docs)

    monkeypatch.setattr(RelationFusion, "predict", predict_or_refuse)
    extract_corpus(model, corpus, run)
    assert read_rejects(run) == [{"id": "s0d3", "reason": "texts.jsonl, line 4: too many pairs"}]
