"""Measure the speed of the components and their baselines. Run it on an otherwise idle machine."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import torch
import typer
from speed import corpora, latency, quantization, scaling, targets, throughput
from speed.timing import TargetRow, format_median_range

from relation_fusion.pipeline.loading import activate_gpu
from relation_fusion.schema.errors import require_choice

STARTER, STARTER_DATA = Path("training/starter"), Path("corpus/train.jsonl")
CONLL04_MINILM, CONLL04_BERT = Path("training/conll04/model-best"), Path("training/conll04-bert/model-best")
CONLL04_JOINT = Path("training/conll04-raw")
CONLL04_TRAIN, CONLL04_DEV, CONLL04_TEST = (Path(f"corpus/conll04/{name}.spacy") for name in ("train", "dev", "test"))
SEMEVAL_MINILM, SEMEVAL_DEV = Path("training/semeval/model-best"), Path("corpus/semeval/dev.spacy")
GIDS_ATFE, GIDS_TEST = Path("training/gids-atfe"), Path("corpus/gids/test.spacy")
NYT10_TRAIN, NYT10_TEST = Path("corpus/nyt10/train.spacy"), Path("corpus/nyt10/test.spacy")


def main(
    news: Annotated[Path, typer.Argument(help="A directory of articles in .txt files.", exists=True)],
    flair: Annotated[Path | None, typer.Option(help="The interpreter of an environment that has Flair.")] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="A measurement to run. Repeatable; by default, those with a target.")
    ] = None,
    pipeline: Annotated[
        list[Path] | None, typer.Option(help="A pipeline for news. Repeatable; by default, the starter.")
    ] = None,
    conll04_model: Annotated[
        list[Path] | None,
        typer.Option(help="A model of CoNLL04. Repeatable; by default, the marked and the joint one."),
    ] = None,
    conll04_test: Path = CONLL04_TEST,
    atfe_model: Path = GIDS_ATFE,
    gids_test: Path = GIDS_TEST,
    bag_corpus: Annotated[
        list[Path] | None, typer.Option(help="A corpus to repeat for `preparation`. Repeatable; by default, NYT10.")
    ] = None,
    sentences: Annotated[int, typer.Option(min=1, help="The size of that repeated corpus.")] = 500_000,
    rounds: Annotated[int, typer.Option(min=1)] = 3,
    gpu_id: int = -1,
) -> None:
    """The default models and corpora are those that the workflow `speed` writes to training/ and corpus/."""
    options = throughput.BenchmarkOptions(flair, rounds, gpu_id)
    pipelines, conll04_models = pipeline or [STARTER], conll04_model or [CONLL04_MINILM, CONLL04_JOINT]
    with_target: dict[str, Callable[[], list[TargetRow]]] = {
        "conll04": lambda: targets.measure_conll04(options, conll04_models, conll04_test),
        "extract": lambda: targets.measure_extraction(options, pipelines, news),
        "bags": lambda: throughput.measure_aggregation(options, atfe_model, gids_test),
        "sentence": lambda: targets.measure_sentence(options, pipelines),
        "preparation": lambda: corpora.measure_preparation(bag_corpus or [NYT10_TRAIN, NYT10_TEST], sentences),
        "scaling": lambda: scaling.measure_time(options, pipelines[0], news),
    }
    measurements: dict[str, Callable[[], list[TargetRow] | None]] = {
        **with_target,
        "minilm": lambda: throughput.measure_prediction(options, CONLL04_MINILM, conll04_test),
        "bert": lambda: throughput.measure_prediction(options, CONLL04_BERT, conll04_test),
        "quantization": lambda: quantization.measure_accuracy(
            [
                (CONLL04_MINILM, CONLL04_DEV, "f1"),
                (CONLL04_BERT, CONLL04_DEV, "f1"),
                (SEMEVAL_MINILM, SEMEVAL_DEV, "macro_f1"),
            ]
        ),
        "batch": lambda: quantization.measure_batch_dependence(pipelines[0], news),
        "training": lambda: throughput.measure_training(options, CONLL04_MINILM, CONLL04_TRAIN),
        "components": lambda: throughput.measure_components(options, pipelines[0], news),
        "memory": lambda: scaling.measure_memory(pipelines[0], news),
        "startup": lambda: latency.measure_startup(options, pipelines[0]),
        "commands": lambda: latency.measure_commands(pipelines[0], STARTER_DATA, news),
    }
    for name in only or ():
        require_choice("--only", name, tuple(measurements))
    activate_gpu(gpu_id)
    capability = torch.backends.cpu.get_cpu_capability()
    print(f"{options.device}, {capability}, {torch.get_num_threads()} threads; median and range of {rounds} rounds")
    if rows := [row for name in only or with_target for row in measurements[name]() or ()]:
        print("\n| Measure | Result | Target |\n|---|---|---|")
        for title, values, target in rows:
            print(f"| {title} | {format_median_range(values)} | {target} |")


if __name__ == "__main__":
    typer.run(main)
