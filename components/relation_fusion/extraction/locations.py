"""Local directories for a run that is at a path or on object storage."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..io.directories import MANIFEST
from ..io.object_storage import Mirror, is_storage_url, is_within, open_mirror, open_output
from ..schema.errors import InputError
from .manifest import read_manifest


def _download_run(mirror: Mirror, *, with_shards: bool) -> None:
    """Download the run of `mirror`. Raise `InputError`, without downloading other objects, if it is not a run."""
    manifest_path = mirror.path / MANIFEST
    mirror.download(filter(mirror.has_file, [manifest_path]))
    read_manifest(mirror.path)
    mirror.download(path for path in mirror.list_files(recursive=with_shards) if path != manifest_path)
    mirror.require_unchanged(manifest_path)


@contextmanager
def open_run_directory(location: str | Path) -> Iterator[Path]:
    """Yield a local directory with the manifest and the tables of the run at the path or URL `location`."""
    if not is_storage_url(location):
        yield Path(location)
        return
    with open_mirror(str(location)) as mirror:
        _download_run(mirror, with_shards=False)
        yield mirror.path


@contextmanager
def open_writable_run(location: str | Path) -> Iterator[tuple[Path, Mirror | None]]:
    """Yield the arguments of `open_store` for the path or URL `location`: a local directory, and its mirror."""
    if not is_storage_url(location):
        yield Path(location), None
        return
    with open_mirror(str(location), purpose="output") as mirror:
        if mirror.has_file(mirror.path / MANIFEST):
            _download_run(mirror, with_shards=True)
        else:  # Empty placeholders suffice for `require_writable` to refuse other objects.
            for path in mirror.list_files(recursive=False):
                path.touch()
        yield mirror.path, mirror


@contextmanager
def open_export_paths(run: str, output: str) -> Iterator[tuple[Path, Path]]:
    """Yield local paths from which to read `run`, and at which to write `output`."""
    if is_within(output, run) or is_within(run, output):
        raise InputError(f"{output} overlaps the run, which only `extract` writes to. Choose another output.")
    with open_run_directory(run) as directory, open_output(output) as path:
        yield directory, path
