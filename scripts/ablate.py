"""The ablation in Table VI of the fusion paper: train its twelve variants and the default with several seeds."""

from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer
from experiments import run_experiment
from spacy.util import load_config

from relation_fusion.schema.errors import require_choice

# O: the three attentions. T: type memory. D: dependency memory. G: gates. att: the type memory's attention.
# The last variant is the default model, which adds `links` and is not in the paper.
PUBLISHED_SCORES = {
    "plain": 87.9,
    "O": 88.4,
    "T": 88.2,
    "D": 88.5,
    "O+D": 88.6,
    "O+T": 88.6,
    "T+D": 88.7,
    "O+T+att": 88.6,
    "O+T+D": 89.2,
    "O+T+D+att": 89.4,
    "O+T+D+G": 89.0,
    "O+T+D+G+att": 89.2,
    "O+T+D+att+links": "",
}


def get_overrides(variant: str) -> dict[str, Any]:
    """Return the config overrides for `variant`, a key of `PUBLISHED_SCORES`."""
    features = variant.split("+")
    model = {
        **{f"{level}_attention": "O" in features for level in ("mention", "segment", "sentence")},
        "type_memory": "T" in features,
        "type_attention": "att" in features,
        "dependency_memory": "D" in features,
        "links": "links" in features,
        "fusion": "gate" if "G" in features else "concat",
    }
    return {f"components.relation_fusion.model.{name}": value for name, value in model.items()}


def main(
    config: Path,
    corpus: Path,
    training: Path,
    output: Path,
    metric: Annotated[str, typer.Option(help="The key of metrics.json to report.")] = "f1",
    seeds: int = 2,
    only: Annotated[list[str] | None, typer.Option(help="Run only this variant. Repeatable.")] = None,
    encoder: str | None = None,
    gpu_id: int = -1,
) -> None:
    """Write each run's metrics and table.md to OUTPUT. Each run's checkpoints replace the previous ones in TRAINING.

    CORPUS is a directory with train.spacy, dev.spacy and test.spacy.
    """
    lines = ["| Model | Seeds | Mean | Range | Published, SemEval |", "|---" * 5 + "|"]
    overrides = {"components.relation_fusion.model.tok2vec.name": encoder} if encoder else {}
    for variant in only or PUBLISHED_SCORES:
        require_choice("--only", variant, tuple(PUBLISHED_SCORES))
        scores = []
        for seed in range(seeds):
            run_config = load_config(config, overrides={**overrides, **get_overrides(variant), "system.seed": seed})
            metrics = run_experiment(run_config, corpus, training, output / f"{variant}-{seed}.json", gpu_id=gpu_id)
            scores.append(100 * metrics[metric])
        score_range = f"{min(scores):.1f} to {max(scores):.1f}"
        lines.append(f"| {variant} | {seeds} | {fmean(scores):.1f} | {score_range} | {PUBLISHED_SCORES[variant]} |")
    (output / "table.md").write_text("\n".join([*lines, ""]), encoding="utf-8")
    print(*lines, sep="\n")


if __name__ == "__main__":
    typer.run(main)
