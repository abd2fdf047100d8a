"""The output files of `relation-fusion evaluate`."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ..io.outputs import write_atomically
from ..io.provenance import require_replaceable
from ..schema.errors import InputError
from .report import render_report
from .results import Evaluation, PredictionError

OUTPUT_NAMES = ("metrics.json", "errors.jsonl", "report.html")
ERROR_FIELDS = ("label", "score", "head", "tail", "doc_id", "sentence", "head_span", "tail_span")


def require_replaceable_outputs(directory: Path, inputs: Sequence[Path | None], *, overwrite: bool = False) -> None:
    """Raise `InputError` if writing to `directory` would replace one of `inputs`, or a file that is not an unchanged
    output of `evaluate`. `overwrite` allows the latter."""
    if directory.is_file():
        raise InputError(f"--output {directory} is a file. Name a directory.")
    for name in OUTPUT_NAMES:
        require_replaceable(directory / name, command="evaluate", overwrite=overwrite, inputs=inputs)


def write_evaluation(evaluation: Evaluation, directory: Path) -> None:
    """Write the files `OUTPUT_NAMES` to `directory`. No file is replaced until all are staged."""
    contents = (
        json.dumps(evaluation.metrics, indent=2, ensure_ascii=False) + "\n",
        "".join(map(_serialize_error, evaluation.get_errors())),
        render_report(evaluation),
    )
    with ExitStack() as stack:
        for name, content in zip(OUTPUT_NAMES, contents, strict=True):
            staged = stack.enter_context(write_atomically(directory / name, command="evaluate"))
            staged.write_text(content, encoding="utf-8")


def _serialize_error(error: PredictionError) -> str:
    """Return the line of errors.jsonl for `error`. The keys are part of the documented file format."""
    fields = {name: getattr(error.pair, name) for name in ERROR_FIELDS}
    causes = {"unasked": error.pair.skip_reason, "cause": error.cause, "reason": error.reason, "detail": error.detail}
    return json.dumps({"kind": error.kind, **fields, **causes}, ensure_ascii=False) + "\n"
