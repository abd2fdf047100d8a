"""The ATFE paper's comparison: train each model with several seeds, then write one table and one plot."""

from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import spacy
import typer
from experiments import run_experiment

from relation_fusion.evaluation.plots import plot_lines
from relation_fusion.training.configs import create_component_config
from relation_fusion.training.options import TrainingOptions
from relation_fusion.training.recipe import choose_recipe

# (sentence encoder, bag attention). None stands for the fusion encoder.
MODELS = {
    "ATFE": ("atfe", "distance"),
    "ATFE, printed sign": ("atfe", "distance_as_printed"),
    "BiLSTM only": ("bilstm", "distance"),
    "Dilated only": ("dilated", "distance"),
    "PCNN with attention": ("pcnn", "per_relation"),
    "Fusion encoder": (None, "per_relation"),
}


def format_row(name: str, runs: list[dict[str, Any]]) -> str:
    """Return the Markdown table row for the model `name`, averaged over the metrics in `runs`."""
    aucs = [run["auc"] for run in runs]
    means = [
        fmean(run["f1"] for run in runs),
        *(fmean(run["precision_at"][rank] for run in runs) for rank in runs[0]["precision_at"]),
    ]
    auc_range = f"{min(aucs):.3f} to {max(aucs):.3f}"
    cells = [name, len(runs), f"{fmean(aucs):.3f}", auc_range, *(f"{mean:.3f}" for mean in means)]
    return f"| {' | '.join(map(str, cells))} |"


def main(
    corpus: Path,
    training: Path,
    output: Path,
    vectors: Annotated[str, typer.Option()],
    encoder: Annotated[str, typer.Option()],
    seeds: int = 3,
    only: Annotated[list[str] | None, typer.Option(help="Run only this model. Repeatable.")] = None,
    gpu_id: int = -1,
) -> None:
    """CORPUS is a directory with train.spacy, dev.spacy and test.spacy. The fusion encoder runs with one seed."""
    results: dict[str, list[dict[str, Any]]] = {}
    for name in only or MODELS:
        variant, attention = MODELS[name]
        for seed in range(seeds if variant else 1):
            settings = {
                "system.seed": seed,
                "components.atfe_bag.candidates.max_distance": 1000,  # A row of GIDS can be a paragraph.
                "components.atfe_bag.model.attention": attention,
            }
            if variant:
                settings["components.atfe_bag.model.encoder.vectors"] = vectors
            else:
                settings |= {"training.max_steps": 700, "training.eval_frequency": 350}
            key = f"{variant or 'fusion'}-{attention}-{seed}"
            options = TrainingOptions("atfe_bag", variant or encoder, settings=settings)
            base = spacy.blank("en")
            config = create_component_config(options, base, choose_recipe(options, base))
            metrics = run_experiment(config, corpus, training / key, output / f"{key}.json", gpu_id=gpu_id)
            results.setdefault(name, []).append(metrics)
    header = ["| Model | Seeds | AUC | Range | F1 | P@100 | P@200 | P@300 |", "|---" * 8 + "|"]
    table = "\n".join([*header, *(format_row(name, runs) for name, runs in results.items())])
    (output / "table.md").write_text(table + "\n", encoding="utf-8")
    curves = {name: runs[0]["curve"] for name, runs in results.items()}
    plot = plot_lines(curves, x_label="Recall", y_label="Precision", y_range=(0.5, 1))
    (output / "curves.svg").write_text(plot, encoding="utf-8")
    print(table)


if __name__ == "__main__":
    typer.run(main)
