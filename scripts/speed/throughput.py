"""The throughput of the components and their baselines."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.training import loop
from spacy.training.initialize import init_nlp

from relation_fusion import read_docs
from relation_fusion.pipeline.base import batch_docs
from relation_fusion.pipeline.loading import DEFAULT_BASE

from .baselines import make_encoder_timer, start_flair_worker
from .pcnn import PaddedPCNN, PairInstance
from .timing import (
    TargetRow,
    Timer,
    compare_timings,
    compute_ratios,
    consume_iterator,
    make_warm_timer,
    print_overhead,
    time_call,
)

RELATION_COMPONENTS = ["relation_fusion", "atfe_bag"]


@dataclass
class BenchmarkOptions:
    flair_python: Path | None
    round_count: int
    gpu_id: int

    @property
    def device(self) -> str:
        return "cpu" if self.gpu_id < 0 else f"cuda:{self.gpu_id}"


def load_with_precision(model: Path, precision: str) -> Language:
    return spacy.load(model, config={"components.relation_fusion.model.precision": precision})


def read_articles(directory: Path) -> list[str]:
    return [path.read_text(encoding="utf-8-sig") for path in sorted(directory.glob("*.txt"))]


def make_pipe_timer(nlp: Language, name: str, docs: Sequence[Doc]) -> Timer:
    pipe: Any = nlp.get_pipe(name)
    return make_warm_timer(lambda: consume_iterator(pipe.pipe(docs, batch_size=nlp.batch_size)))


def measure_prediction(options: BenchmarkOptions, model: Path, corpus: Path) -> None:
    """Time `model` on `corpus` against itself in float32, the bare encoder and Flair."""
    nlp = spacy.load(model)
    float32_nlp = load_with_precision(model, "float32")
    docs = list(read_docs(corpus, nlp.vocab))
    timer = make_pipe_timer(nlp, "relation_fusion", docs)
    timers = {"relation_fusion": timer, "The same in float32": make_pipe_timer(float32_nlp, "relation_fusion", docs)}
    with start_flair_worker(options.flair_python, nlp, docs, ["predict"], options.device) as flair_timers:
        timers |= make_encoder_timer(nlp, docs, options.device) | flair_timers
        compare_timings(
            f"{model}: sentences of {corpus}", timers, item_count=len(docs), round_count=options.round_count
        )
    print_overhead(timer)


def measure_training(options: BenchmarkOptions, model: Path, corpus: Path) -> None:
    """Time one epoch of `spacy train` on `corpus` against Flair, excluding encoder loading and evaluation."""
    nlp = spacy.load(model)
    docs = list(read_docs(corpus, nlp.vocab))
    with (
        TemporaryDirectory() as directory,
        start_flair_worker(options.flair_python, nlp, docs, ["train"], options.device) as flair_timers,
    ):
        config = nlp.config.copy()
        config["paths"].update(train=str(corpus), dev=f"{directory}/dev.spacy")
        config["training"]["max_epochs"] = 1
        DocBin(docs=docs[:1], store_user_data=True).to_disk(config["paths"]["dev"])

        def time_epoch() -> float:
            untrained = init_nlp(config, use_gpu=options.gpu_id)
            return time_call(partial(loop.train, untrained, use_gpu=options.gpu_id, stdout=io.StringIO()))

        timers = {"relation_fusion": time_epoch, **flair_timers}
        compare_timings(
            f"{model}: an epoch, in sentences of {corpus}",
            timers,
            item_count=len(docs),
            round_count=options.round_count,
        )
        print_overhead(time_epoch)


def measure_components(options: BenchmarkOptions, model: Path, news: Path) -> None:
    """Time `nlp.pipe` of `model` on `news` against its base pipeline, and then each component's share."""
    pipelines, texts = {DEFAULT_BASE: spacy.load(DEFAULT_BASE), str(model): spacy.load(model)}, read_articles(news)
    timers: dict[str, Timer] = {
        name: partial(time_call, lambda nlp=nlp: consume_iterator(nlp.pipe(texts))) for name, nlp in pipelines.items()
    }
    nlp = pipelines[str(model)]
    token_count = sum(len(nlp.make_doc(text)) for text in texts)
    consume_iterator(nlp.pipe(texts[:2]))  # The warm-up.
    compare_timings(f"{model}: tokens of {news}", timers, item_count=token_count, round_count=options.round_count)
    durations = dict.fromkeys(nlp.pipe_names, 0.0)
    for docs in batch_docs(map(nlp.make_doc, texts), len(texts)):
        for name in nlp.pipe_names:
            durations[name] += time_call(consume_iterator, nlp.pipe(docs, disable=set(nlp.pipe_names) - {name}))
    print("\n| Component | Seconds | Share |\n|---|---|---|")
    for name, duration in durations.items():
        print(f"| {name} | {duration:.2f} | {duration / sum(durations.values()):.0%} |")


def measure_aggregation(options: BenchmarkOptions, model: Path, corpus: Path) -> list[TargetRow]:
    """Time the `atfe_bag` of `model` on `corpus` against a padded PCNN."""
    nlp = spacy.load(model)
    pipe: Any = nlp.get_pipe("atfe_bag")
    docs, instances = list(read_docs(corpus, nlp.vocab)), []
    for pairs in map(pipe.find_pairs, docs):
        for indices, (start, end) in zip(pairs.indices, pairs.contexts, strict=True):
            head, tail = (pairs.mentions[index] for index in indices)
            words = [word.text for word in pairs.doc[start:end]]
            instances.append(PairInstance((head.text, tail.text), words, head.start - start, tail.start - start))

    def aggregate_docs() -> None:
        for doc in docs:
            doc._.bag_sightings = None  # Otherwise the previous round's cached scores are reused.
        pipe.aggregate(docs)

    timers = {
        "atfe_bag": make_warm_timer(aggregate_docs),
        "Padded PCNN": make_warm_timer(partial(PaddedPCNN(instances, len(pipe.labels)), instances)),
    }
    durations = compare_timings(
        f"{model}: pairs of {corpus}", timers, item_count=len(instances), round_count=options.round_count
    )
    speedups = compute_ratios(durations["Padded PCNN"], durations["atfe_bag"])
    return [TargetRow("ATFE: speedup over the padded PCNN", speedups, "At least 2")]
