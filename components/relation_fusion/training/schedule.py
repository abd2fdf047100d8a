"""The batch size, the number of steps and the learning rate of a training run."""

import math
from collections.abc import Collection, Iterable

from thinc.api import Config, constant, warmup_linear

from ..schema.errors import InputError

MAX_EVALUATION_COUNT = 8


def make_schedule(initial_rate: float, warmup_steps: int, total_steps: int | str) -> Iterable[float]:
    """Return Thinc's `warmup_linear`, or a constant rate if `total_steps` is an uninterpolated variable.

    `nlp.initialize` and `nlp.resume_training`, and so `spacy debug data`, create an optimizer without
    interpolating the config.
    """
    if isinstance(total_steps, str):
        return constant(initial_rate)
    return warmup_linear(initial_rate, warmup_steps, total_steps)


def get_default_epochs(unit_count: int) -> float:
    """Return about 21 for 100 sentences or bags, 10 for 1,000 and 2 for 100,000."""
    return min(max(100 / unit_count ** (1 / 3), 2), 30)


def set_schedule(
    config: Config, *, example_count: int, unit_count: int, epochs: float | None, fixed: Collection[str] = ()
) -> None:
    """Fit the batch size, steps and warm-up of `config` to a corpus.

    example_count, unit_count: its Examples, and the sentences or bags in them that have training pairs
    fixed: the dotted names of the values that the user has set
    """
    training = config["training"]
    batcher, learn_rate = training["batcher"], training["optimizer"]["learn_rate"]
    for name, value in (("batcher.size", batcher["size"]), ("eval_frequency", training["eval_frequency"])):
        if not isinstance(value, int) or value < 1:
            raise InputError(f"--set training.{name} must be an integer of 1 or more; it is {value!r}.")
    if "training.batcher.size" not in fixed:
        batcher["size"] = max(round(batcher["size"] * (1 if unit_count < 4000 else 2) * example_count / unit_count), 1)
    if training.get("max_epochs", 0) > 0:  # spaCy would stop at that epoch without an evaluation.
        epochs, training["max_epochs"] = training["max_epochs"], 0
    steps = math.ceil((epochs or get_default_epochs(unit_count)) * example_count / batcher["size"])
    steps = ("training.max_steps" in fixed and training["max_steps"]) or max(steps, 1 if epochs else 100)
    evaluation_count = min(MAX_EVALUATION_COUNT, max(steps // 25, 1))
    if "training.eval_frequency" in fixed:
        evaluation_count = math.ceil(steps / training["eval_frequency"])
    # spaCy saves a model only when it evaluates, so the last step must be an evaluation.
    training["eval_frequency"] = math.ceil(steps / evaluation_count)
    training["max_steps"] = math.ceil(steps / training["eval_frequency"]) * training["eval_frequency"]
    if "training.optimizer.learn_rate.warmup_steps" not in fixed:
        learn_rate["warmup_steps"] = math.ceil(0.06 * steps)
