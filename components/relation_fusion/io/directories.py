"""The files of an input, which is a file, a directory or a zip archive."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ..schema.errors import InputError
from ..schema.record import Diagnostics
from .compression import open_zip
from .files import InputFile
from .provenance import require_local_path

MANIFEST, SHARDS = "run.json", "shards"
"""The entries of a run's directory."""


def require_input(path: Path) -> None:
    """Raise `InputError` unless `path` is a local file or directory."""
    require_local_path(path)
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{path}: there is no such file or directory. Check the path; save a pipe to a file first.")


def find_input_files(
    path: Path,
    diagnostics: Diagnostics,
    *,
    encoding: str | None = None,
    skip_directory: Callable[[Path], bool] = lambda directory: False,
) -> Iterator[InputFile | InputError]:
    """Yield the files of `path` in sorted order, with each zip archive replaced by its members or by its error."""
    require_input(path)
    try:
        "".encode(encoding or "ascii")
    except (LookupError, UnicodeError):
        raise InputError(f"There is no encoding {encoding!r}. Give a name such as windows-1252 or utf-16.") from None
    is_directory = path.is_dir()
    for file_path in walk_files(path, diagnostics, skip_directory=skip_directory) if is_directory else [path]:
        name = file_path.relative_to(path).as_posix() if is_directory else path.name
        if file_path.suffix.lower() != ".zip":
            yield InputFile(file_path, name, encoding)
            continue
        try:
            archive = open_zip(file_path, file_path.stat().st_size, name)
        except InputError as error:
            yield error
            continue
        for member in sorted(archive.namelist()):
            if not (member.endswith("/") or any(map(_is_hidden, member.split("/")))):
                yield InputFile(file_path, f"{name}/{member}", encoding, archive, member)


def has_run_files(directory: Path) -> bool:
    """Return whether `directory` has the manifest and the shards that `extract` writes."""
    return (directory / MANIFEST).is_file() and (directory / SHARDS).is_dir()


def walk_files(directory: Path, diagnostics: Diagnostics, *, skip_directory: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield the regular files below `directory` in sorted order, except hidden ones and those in skipped directories.

    Symbolic links to directories are not followed, because they can form a cycle.
    """
    try:
        names = sorted(path.name for path in directory.iterdir())
    except OSError as error:
        raise InputError(f"{directory}: cannot be read ({error.strerror}). Check its permissions.") from None
    for path in (directory / name for name in names if not _is_hidden(name)):
        if path.is_file():
            yield path
        elif path.is_symlink() or not path.is_dir():
            count_skipped_file(diagnostics, str(path), "a link to a directory, a broken link or a special file")
        elif not skip_directory(path):
            yield from walk_files(path, diagnostics, skip_directory=skip_directory)


def count_skipped_file(diagnostics: Diagnostics, name: str, reason: str) -> None:
    diagnostics[f"file skipped: {name} ({reason})"] = 1


def _is_hidden(name: str) -> bool:
    """Return whether `name` is a hidden file, Excel's lock file, or the metadata directory of a macOS archive."""
    return (name.startswith((".", "~$")) and name not in (".", "..")) or name == "__MACOSX"
