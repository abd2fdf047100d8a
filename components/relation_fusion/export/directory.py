"""Atomic writing of an export that is a directory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..io.outputs import create_staging_directory, replace_directory, require_movable
from ..io.provenance import record_output, require_replaceable
from ..schema.errors import InputError


@contextmanager
def write_directory(directory: Path, file_names: Sequence[str], *, format_name: str, overwrite: bool) -> Iterator[Path]:
    """Yield an empty directory in which to write `file_names`. They then replace those in `directory`, together.

    The other entries of `directory` are kept. `overwrite` is as for `require_replaceable`.
    """
    directory = directory.resolve()
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file, and a {format_name} export is a directory. Name a new directory.")
    require_movable(directory)
    replaced_names = {name for name in file_names if (directory / name).is_file()}
    if directory.exists() and any(directory.iterdir()) and not replaced_names:
        raise InputError(f"{directory} is not empty and is not an earlier {format_name} export. Name a new directory.")
    for name in file_names:
        require_replaceable(directory / name, command="export", overwrite=overwrite)
    with create_staging_directory(directory) as staging_directory:
        (staged := staging_directory / "export").mkdir()
        yield staged
        kept_names = {path.name for path in directory.iterdir()} - replaced_names if directory.exists() else set()
        replace_directory(directory, staged, keep=kept_names)
        for name in file_names:
            record_output(directory / name, "export")
