"""Check training and prediction on a GPU against the CPU. Run it in the project directory."""

import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import spacy
import srsly
import torch
import typer
from speed.baselines import make_encoder_timer
from speed.latency import time_python
from speed.throughput import BenchmarkOptions, make_pipe_timer
from speed.timing import compare_timings, compute_ratios, format_median_range

from relation_fusion import read_docs
from relation_fusion.aggregation.scores import compute_probabilities
from relation_fusion.backends.devices import choose_precision
from relation_fusion.extraction.tables import open_tables
from relation_fusion.pipeline.base import PairPipe
from relation_fusion.pipeline.entity_tagger import EntityTagger
from relation_fusion.pipeline.loading import activate_gpu
from relation_fusion.schema.errors import require_choice
from relation_fusion.training.loop import get_shims

PARTS = ("workflow", "configs", "scores", "speed", "workers")
MAX_SCORE_DIFFERENCE = 0.02
MIN_SPEEDUP = 5
WORKER_COUNT, TEXT_COPY_COUNT = 4, 100

type CheckResult = tuple[bool, str]
"""Whether the check passed, and what it measured."""


def run_spacy(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "spacy", *map(str, arguments)], check=True)


def check_workflow(gpu_id: int) -> CheckResult:
    run_spacy("project", "run", "all", ".", "--force", "--vars.gpu", gpu_id)
    return True, "built and installed the starter"


def check_config(config: Path, train: Path, dev: Path, step_count: int, gpu_id: int) -> CheckResult:
    """Train `config` for `step_count` steps on the device, and compare the scores of the result."""
    with TemporaryDirectory() as directory:
        paths = "--output", directory, "--paths.train", train, "--paths.dev", dev
        steps = "--training.max_steps", step_count, "--training.eval_frequency", step_count
        run_spacy("train", config, "--gpu-id", gpu_id, *paths, *steps)
        return check_scores(Path(directory, "model-last"), dev, gpu_id)


def check_scores(model: Path, corpus: Path, gpu_id: int) -> CheckResult:
    """Compare the probabilities of `model` on the device with the CPU's in float32. Only float32 must agree."""
    expected = predict_probabilities(model, corpus, -1, use_float32=True)
    exact, default = (
        np.abs(predict_probabilities(model, corpus, gpu_id, use_float32=use_float32) - expected).max()
        for use_float32 in (True, False)
    )
    summary = f"{expected.size:,} scores differ by at most {exact:.1e}, and {default:.1e} at the default precision"
    return bool(exact <= MAX_SCORE_DIFFERENCE), summary


def load_on_device(model: Path, gpu_id: int) -> spacy.Language:
    spacy.require_cpu()
    activate_gpu(gpu_id)
    return spacy.load(model)


def predict_probabilities(model: Path, corpus: Path, gpu_id: int, *, use_float32: bool) -> np.ndarray:
    """Return all probabilities of the pair components and the tagger of `model`, for the gold mentions of `corpus`."""
    nlp, arrays = load_on_device(model, gpu_id), list[np.ndarray]()
    for shim in get_shims(nlp) if use_float32 else ():
        shim.backend.precision = "float32"
    docs = list(read_docs(corpus, nlp.vocab))
    pipes: list[Any] = [pipe for _, pipe in nlp.pipeline]
    for pipe in pipes:
        if hasattr(pipe, "listeners"):
            docs = list(pipe.pipe(docs))
        elif isinstance(pipe, EntityTagger):
            arrays += map(pipe.model.ops.to_numpy, pipe.predict(docs))
        elif isinstance(pipe, PairPipe):
            logits = np.concatenate([rows for _, rows in pipe.predict(docs)])[:, : 1 + len(pipe.labels)]
            arrays.append(compute_probabilities(logits, multi_label=pipe.multi_label))
    return np.concatenate(arrays, axis=None)


def check_speed(model: Path, corpus: Path, options: BenchmarkOptions) -> CheckResult:
    """Time the `relation_fusion` of `model` against its bare encoder on one copy of the context for each pair."""
    nlp = load_on_device(model, options.gpu_id)
    pipe: Any = nlp.get_pipe("relation_fusion")
    docs, device_type = list(read_docs(corpus, nlp.vocab)), torch.device(options.device).type
    contexts = [pairs.doc[start:end] for pairs in map(pipe.find_pairs, docs) if pairs for start, end in pairs.contexts]
    use_bfloat16 = choose_precision("auto", device_type, is_train=False) == "bfloat16"
    autocast = torch.autocast(device_type, torch.bfloat16, enabled=use_bfloat16)
    with autocast:
        (baseline,) = make_encoder_timer(nlp, contexts, options.device).values()
    timers = {"relation_fusion": make_pipe_timer(nlp, pipe.name, docs), "Every pair encoded anew": autocast(baseline)}
    durations = compare_timings(f"Pairs of {corpus}", timers, item_count=len(contexts), round_count=options.round_count)
    speedups = compute_ratios(durations["Every pair encoded anew"], durations["relation_fusion"])
    summary = f"speedup {format_median_range(speedups)} with {len(contexts) / len(docs):.1f} pairs for each Doc"
    return median(speedups) >= MIN_SPEEDUP, f"{summary}; the target is {MIN_SPEEDUP}"


def check_workers(model: Path, corpus: Path, gpu_id: int) -> CheckResult:
    """Time `extract` with one process and with `WORKER_COUNT` on the device, and compare their fact counts."""
    text = " ".join(doc.text for doc in read_docs(corpus, spacy.blank("en").vocab))
    durations, counts = [], []
    with TemporaryDirectory() as directory:
        texts = Path(directory, "texts.jsonl")
        srsly.write_jsonl(texts, ({"id": index, "text": text} for index in range(TEXT_COPY_COUNT)))
        for worker_count in (1, WORKER_COUNT):
            run = Path(directory, f"run-{worker_count}")
            durations.append(
                time_python(
                    "-m", "relation_fusion", "extract", model, texts, run, "--workers", worker_count, "--gpu-id", gpu_id
                )
            )
            with open_tables(run) as database:
                counts.append(len(database.table("facts")))
    summary = f"1 and {WORKER_COUNT} workers take {durations[0]:.0f} and {durations[1]:.0f} s, for {counts} facts"
    return 0 < counts[0] == counts[1], summary


def run_checks(checks: Sequence[tuple[str, Callable[[], CheckResult]]]) -> bool:
    """Print the result of each of `checks`, and return whether all passed. An exception fails only its own check."""
    results = []
    for name, check in checks:
        try:
            results.append((name, *check()))
        except Exception as error:
            traceback.print_exc()
            results.append((name, False, type(error).__name__))
    print("\n| Check | Result | Measurement |\n|---|---|---|")
    for name, is_passed, summary in results:
        print(f"| {name} | {'passed' if is_passed else 'FAILED'} | {summary} |")
    return all(is_passed for _, is_passed, _ in results)


def main(
    gpu_id: Annotated[int, typer.Option(help="The GPU's index, or -1 to test this script on the CPU.")] = 0,
    only: Annotated[list[str] | None, typer.Option(help=f"One of {', '.join(PARTS)}. Repeatable.")] = None,
    config: Annotated[list[Path] | None, typer.Option(help="Repeatable; by default, all in configs/.")] = None,
    model: Path = Path("training/starter"),
    train: Path = Path("corpus/starter/train.spacy"),
    dev: Path = Path("corpus/starter/dev.spacy"),
    steps: Annotated[int, typer.Option(min=1)] = 20,
    rounds: Annotated[int, typer.Option(min=1)] = 3,
) -> None:
    """The part `workflow` writes the default model and corpora. The exit status is 1 if any check fails."""
    for name in only or ():
        require_choice("--only", name, PARTS)
    activate_gpu(gpu_id)
    configs = config or sorted(Path("configs").rglob("*.cfg"))
    if not configs:
        raise typer.BadParameter("configs/ has no .cfg file. Run this script in the project directory.")
    checks: dict[str, list[tuple[str, Callable[[], CheckResult]]]] = {
        "workflow": [("workflow all", partial(check_workflow, gpu_id))],
        "configs": [(str(path), partial(check_config, path, train, dev, steps, gpu_id)) for path in configs],
        "scores": [(f"scores of {model}", partial(check_scores, model, dev, gpu_id))],
        "speed": [(f"speed of {model}", partial(check_speed, model, dev, BenchmarkOptions(None, rounds, gpu_id)))],
        "workers": [(f"extract with {model}", partial(check_workers, model, dev, gpu_id))],
    }
    if not run_checks([check for name in PARTS if name in (only or PARTS) for check in checks[name]]):
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
