"""A training log with the remaining time, in a terminal or in a file."""

import sys
from collections.abc import Callable
from datetime import timedelta
from time import monotonic
from typing import IO, Any

from spacy.language import Language

MAX_LOG_INTERVAL = 30


def make_progress_logger() -> Callable[..., tuple[Callable, Callable]]:
    """Print a line after every evaluation, and at least every half minute."""

    def set_up_logger(nlp: Language, stdout: IO = sys.stdout, stderr: IO = sys.stderr) -> tuple[Callable, Callable]:
        step_count = nlp.config.interpolate()["training"]["max_steps"]
        step, last_step, last_time = -1, 0, monotonic()

        def log_step(info: dict[str, Any] | None) -> None:
            nonlocal step, last_step, last_time
            step, now = step + 1, monotonic()
            if step == 0:  # The first step includes reading the data.
                last_time = now
            elif info is not None or now - last_time >= MAX_LOG_INTERVAL:
                line = f"step {step}"
                if step_count:
                    remaining = timedelta(seconds=round((now - last_time) / (step - last_step) * (step_count - step)))
                    line += f" of {step_count}, {remaining} left"
                if info is not None:
                    line += f", loss {sum(info['losses'].values()):.1f}, development score {info['score']:.3f}"
                print(line, file=stdout, flush=True)
                last_step, last_time = step, now

        return log_step, lambda: None

    return set_up_logger
