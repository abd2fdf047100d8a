"""The directory that `train` writes."""

import sys
from pathlib import Path

import srsly

from ..io.outputs import replace_directory, require_movable
from ..io.provenance import require_not_input
from ..schema.errors import InputError

RECORD_DIRECTORY = "training"
"""The subdirectory of a trained pipeline that holds its configs and scores."""


def is_trained_pipeline(directory: Path) -> bool:
    return (directory / "meta.json").is_file() and any((directory / RECORD_DIRECTORY).glob("*.metrics.json"))


def require_destination(output: Path, inputs: list[Path | None], *, overwrite: bool) -> None:
    """Raise `InputError` unless `output` is absent, empty or a result of `train`, or a directory with `overwrite`."""
    require_not_input(output, inputs)
    if output.is_file():
        raise InputError(f"{output} is a file. Name a directory for --output.")
    if output.exists() and not overwrite and not is_trained_pipeline(output) and any(output.iterdir()):
        raise InputError(
            f"{output} exists and was not made by `relation-fusion train`. Choose another --output, or give "
            "--overwrite to replace the files that have the names of a pipeline's."
        )
    require_movable(output)


def publish_pipeline(staged: Path, output: Path, *, is_finished: bool) -> Path:
    """Move the pipeline `staged` to `output`, keeping the user's own files there, and return its final path."""
    if not is_finished and is_trained_pipeline(output):  # An interrupted run does not replace a finished one.
        paths = (output.with_name(f"{output.name}-interrupted-{number}") for number in range(1, sys.maxsize))
        output = next(path for path in paths if not path.exists())
    components = srsly.read_json(output / "meta.json")["components"] if is_trained_pipeline(output) else []
    added = [path for path in output.glob("*") if path.name not in components]
    added += [p for p in output.glob(f"{RECORD_DIRECTORY}/*") if not p.name.endswith((".cfg", ".metrics.json"))]
    names = (str(path.relative_to(output)) for path in added)
    replace_directory(output, staged, keep=[name for name in names if not (staged / name).exists()])
    return output
