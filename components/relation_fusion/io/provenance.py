"""Which existing files a command may replace.

CSV and JSON Lines have no field for a signature. So the digest of each output is recorded in the user's state
directory, and a file counts as a command's own only while it has the content that the command wrote.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path

from platformdirs import user_state_path

from ..schema.errors import InputError

# `Path` collapses "s3://bucket" to "s3:/bucket". A single letter is a Windows drive.
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:[/\\]")


def require_local_path(path: str | Path) -> None:
    """Raise `InputError` if `path` is a URL."""
    if _URL.match(str(path)):
        url = re.sub(r":[/\\]+", "://", str(path), count=1)
        raise InputError(f"{url} is a URL, which is not supported here. Give a local path, and copy the data yourself.")


def _get_record_path(path: Path) -> Path:
    return user_state_path("relation-fusion") / "outputs" / sha256(os.fsencode(path.resolve())).hexdigest()


def _compute_record(path: Path, command: str) -> bytes:
    with path.open("rb") as file:
        return f"{command} {file_digest(file, 'sha256').hexdigest()}".encode()


def record_output(path: Path, command: str) -> None:
    """Record that `command` wrote the file `path`. Without a writable state directory, nothing is recorded."""
    record_path = _get_record_path(path)
    with suppress(OSError):
        record_path.parent.mkdir(parents=True, exist_ok=True)
        record_path.write_bytes(_compute_record(path, command))


def is_recorded_output(path: Path, command: str) -> bool:
    """Return whether `command` wrote the file `path`, and the file is unchanged since."""
    record_path = _get_record_path(path)
    return path.is_file() and record_path.is_file() and record_path.read_bytes() == _compute_record(path, command)


def require_not_input(output: Path, inputs: Iterable[Path | None]) -> None:
    """Raise `InputError` if `output` is a URL, is one of `inputs`, or is a directory that contains one."""
    require_local_path(output)
    for path in inputs:
        if path is not None and path.resolve().is_relative_to(output.resolve()):
            raise InputError(f"Writing {output} would overwrite the input {path}. Choose another output.")


def require_replaceable(path: Path, *, command: str, overwrite: bool, inputs: Iterable[Path | None] = ()) -> None:
    """Raise `InputError` unless the file `path` is absent, empty, or an unchanged output of `command`.

    overwrite: allow any file except one of `inputs`
    """
    require_not_input(path, inputs)
    if not overwrite and path.is_file() and path.stat().st_size and not is_recorded_output(path, command):
        raise InputError(
            f"{path} was not written by `relation-fusion {command}`, or has changed since. Choose another output, "
            "or give --overwrite to replace it."
        )
