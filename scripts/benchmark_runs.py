"""Measure corpus runs: their overhead, the speedup from a second worker, and the cost of aggregation."""

import json
import os
import random
import resource
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import spacy
import typer

from relation_fusion.aggregation.entities import NameVotes, format_entity_id
from relation_fusion.aggregation.name_resolver import resolve_names
from relation_fusion.aggregation.resolution import merge_entities
from relation_fusion.aggregation.scores import FactSettings
from relation_fusion.cli.extract import THREAD_SETTINGS
from relation_fusion.extraction.manifest import Manifest
from relation_fusion.extraction.shards import SCHEMAS, build_shard_tables
from relation_fusion.extraction.store import open_store
from relation_fusion.extraction.tables import open_tables

app = typer.Typer(add_completion=False)
Copies = Annotated[int, typer.Option(help="Read the texts this many times, under different ids.")]
SHARD_ROWS = 100_000
SENTENCE_MIDDLE = (
    " said on Monday, according to two people who had been told of the plan, that it would soon be working with "
)


def write_corpus(texts: Path, copies: int, directory: Path) -> tuple[Path, int]:
    """Return a JSON Lines file in `directory` with `copies` of each .txt file in `texts`, and its document count."""
    contents = [path.read_text(encoding="utf-8-sig") for path in sorted(texts.glob("*.txt"))] * copies
    corpus = directory / "corpus.jsonl"
    corpus.write_text("".join(json.dumps({"id": id, "text": text}) + "\n" for id, text in enumerate(contents)))
    return corpus, len(contents)


def time_process(*arguments: object) -> float:
    """Return the wall time in seconds of a single-threaded Python process with `arguments`."""
    start = perf_counter()
    environment = os.environ | dict.fromkeys(THREAD_SETTINGS, "1")
    subprocess.run([sys.executable, *map(str, arguments)], check=True, env=environment, stdout=subprocess.DEVNULL)
    return perf_counter() - start


@app.command("pipe", hidden=True)
def run_pipe(model: str, corpus: Path, batch_size: int) -> None:
    with corpus.open() as lines:
        for _ in spacy.load(model).pipe((json.loads(line)["text"] for line in lines), batch_size=batch_size):
            pass


@app.command("throughput")
def measure_throughput(model: str, texts: Path, copies: Copies = 5, batch_size: int = 16) -> None:
    """Time `nlp.pipe`, one worker and two workers on the .txt files in TEXTS, with startup and aggregation."""
    with TemporaryDirectory() as name:
        corpus, count = write_corpus(texts, copies, directory := Path(name))
        baseline = time_process(__file__, "pipe", model, corpus, batch_size)
        one_worker, two_workers = (
            time_process("-m", "relation_fusion", "extract", model, corpus, directory / workers, "--workers", workers)
            for workers in "12"
        )
    efficiency, speedup = baseline / one_worker, one_worker / two_workers
    print(f"nlp.pipe:    {count / baseline:.2f} documents/s ({baseline:.1f} s)")
    print(f"one worker:  {count / one_worker:.2f} documents/s ({one_worker:.1f} s), {efficiency:.1%} of nlp.pipe")
    print(f"two workers: {count / two_workers:.2f} documents/s ({two_workers:.1f} s), {speedup:.2f} times one worker")


def generate_scores(run: Path, manifest: Manifest, score_count: int) -> None:
    """Write `score_count` distinct sentences to `run`: a tenth for one pair, and five on average for each other."""
    generator, width = np.random.default_rng(0), 2 + len(manifest.rules.labels)

    def concatenate_strings(*parts: str | np.ndarray) -> pa.Array:
        texts = [part if isinstance(part, str) else pa.array(part).cast(pa.string()) for part in parts]
        return pc.binary_join_element_wise(*texts, "")

    with open_store(run, manifest) as store:
        for shard_start in range(0, score_count, SHARD_ROWS):
            rows = np.arange(shard_start, min(shard_start + SHARD_ROWS, score_count))
            pairs = np.where(rows % 10, generator.integers(1, score_count * 9 // 50, len(rows)), 0)
            heads, tails = pairs // 4, score_count + pairs % 100_003
            outputs = generator.normal(size=(len(rows), width)).astype(np.float32)
            outputs[np.arange(len(rows)), pairs % 3] += 5  # Two pairs in three have a fact.
            outputs[pairs == 0, 1] += 10
            columns = [
                concatenate_strings("ORG:firm ", heads),
                concatenate_strings("ORG:firm ", tails),
                concatenate_strings("document ", rows // 20),
            ]
            columns += [concatenate_strings("Firm ", heads, SENTENCE_MIDDLE, "Firm ", tails, " on project ", rows, ".")]
            columns += [rows % 20 * 200 + offset for offset in (0, 0, 10, 120, 130)]
            columns += [pa.FixedSizeListArray.from_arrays(outputs.ravel(), width)]
            columns += [np.ones(len(rows)), pa.nulls(len(rows)), pa.nulls(len(rows))]
            entity_ids = np.union1d(heads, tails)
            names = [
                concatenate_strings("ORG:firm ", entity_ids),
                concatenate_strings("Firm ", entity_ids),
                ["ORG"] * len(entity_ids),
                [""] * len(entity_ids),
                [1] * len(entity_ids),
                [""] * len(entity_ids),
            ]
            tables = {"sightings": pa.table(columns, SCHEMAS["sightings"]), "names": pa.table(names, SCHEMAS["names"])}
            store.add_shard([build_shard_tables({}) | tables])


def time_aggregation(run: Path, manifest: Manifest) -> tuple[float, int]:
    """Aggregate `run`. Return the duration in seconds and the peak memory of the process in bytes."""
    start = perf_counter()
    with open_store(run, manifest) as store:
        store.build_tables()
    return perf_counter() - start, get_peak_bytes()


def get_peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


@app.command("aggregation")
def measure_aggregation(scores: int = 10_000_000, labels: int = 10, max_memory_gb: float = 2) -> None:
    """Aggregate generated sentence scores in a subprocess, and fail if its peak memory exceeds --max-memory-gb."""
    manifest = Manifest(
        "generated", FactSettings([f"label {n}" for n in range(labels)], ["label 1"], False, [1, 0], 0.5, 5)
    )
    with TemporaryDirectory() as name, ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(generate_scores, run := Path(name), manifest, scores).result()
        seconds, peak_bytes = pool.submit(time_aggregation, run, manifest).result()
        with open_tables(run) as database:
            ((fact_count, max_bag_size),) = database.sql("SELECT count(*), max(sentences) FROM facts").fetchall()
    print(f"{scores:,} scores gave {fact_count:,} facts, the largest from {max_bag_size:,} sentences.")
    print(f"{seconds:.0f} s, peak memory {peak_bytes / 1e9:.2f} GB")
    raise typer.Exit(peak_bytes > max_memory_gb * 1e9)


def generate_names(name_count: int) -> list[NameVotes]:
    """Return `name_count` distinct names. Of every ten, three are merged: by legal form, by acronym and by type."""
    names = []
    for index in range(name_count // 10):
        letters = "".join(chr(ord("A") + index // 26**power % 26) for power in range(5))
        firm, agency = f"Firm {index}", " ".join(f"{letter}ord" for letter in letters)
        rows = [(firm, "ORG", "", 9), (f"{firm} Inc.", "ORG", "", 1), (firm, "PRODUCT", "", 1)]
        rows += [(agency, "ORG", letters, 2), (letters, "ORG", "", 1), (f"Town {index}", "GPE", "", 1)]
        rows += [(f"{first_name} Holt{index}", "PERSON", f"Holt{index}", 1) for first_name in ("Mira", "Jon")]
        rows += [(f"Product {index}", "PRODUCT", "", 1), (f"Group {index}", "ORG", "", 1)]
        names += [NameVotes(format_entity_id(row[1], row[0]), *row) for row in rows]
    random.Random(0).shuffle(names)
    return names


@app.command("resolution")
def measure_resolution(names: int = 1_000_000) -> None:
    """Resolve a tenth of --names generated names and then all of them, to show how the cost grows."""
    for name_count in (names // 10, names):
        generated, start = generate_names(name_count), process_time()
        entities = merge_entities(generated, resolve_names).entities
        seconds = process_time() - start
        print(f"{len(generated):,} names gave {len(set(entities.values())):,} entities in {seconds:.1f} CPU seconds")
    print(f"Peak memory {get_peak_bytes() / 1e9:.2f} GB")


if __name__ == "__main__":
    app()
