"""Object storage, through local copies. The code that reads and writes them needs only local paths."""

import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path
from pyarrow import ArrowInvalid, ArrowNotImplementedError
from pyarrow.fs import FileSelector, FileSystem, FileType, LocalFileSystem, copy_files

from ..schema.errors import InputError
from .outputs import create_staging_directory
from .provenance import require_local_path

DOWNLOAD_THREADS = 8

# The bucket, the key, and PyArrow's options. The key is not percent-decoded.
_STORAGE_URL = re.compile(r"(?s)^((?:s3|gs|gcs|abfss?)://[^/?]+)([^?]*?)/*(\?.*|)\Z")


def is_storage_url(location: str | Path) -> bool:
    """Return whether `location` is on object storage. Raise `InputError` for any other URL."""
    if _STORAGE_URL.match(str(location)):
        return True
    require_local_path(location)
    return False


def _normalize_url(url: str | Path) -> str:
    """Return `url` without trailing slashes and options."""
    return _STORAGE_URL.sub(r"\1\2", str(url))


def is_within(location: str | Path, parent: str | Path) -> bool:
    """Return whether both are storage URLs, and `location` is `parent` or is below it."""
    if not (is_storage_url(location) and is_storage_url(parent)):
        return False
    return f"{_normalize_url(location)}/".startswith(f"{_normalize_url(parent)}/")


class Mirror:
    """The object or prefix `url`, and `path`, its local copy. Methods take and return local paths."""

    def __init__(self, url: str, directory: Path) -> None:
        bucket, key, options = _STORAGE_URL.split(url)[1:4]
        try:
            self._filesystem, root = FileSystem.from_uri(bucket + options)
        except (ArrowInvalid, ArrowNotImplementedError) as error:
            raise InputError(f"{bucket + key} cannot be opened: {error}") from None
        self.url, self._root = bucket + key, root.rstrip("/") + key
        self._require_valid_key(self._root)
        self.path = directory / self._root.rpartition("/")[2]

    def _require_valid_key(self, key: str) -> None:
        if any(part in ("", ".", "..") or Path(part).name != part for part in key.split("/")):
            raise InputError(f"{self.url}: the key {key!r} is not a valid file path. Rename it.")

    def _get_key(self, path: Path) -> str:
        return "/".join([self._root, *path.relative_to(self.path).parts])

    def has_file(self, path: Path) -> bool:
        return self._filesystem.get_file_info(self._get_key(path)).is_file

    def list_files(self, *, recursive: bool) -> list[Path]:
        """Return the object `url`, or the objects below it. The directories in the listing are created locally."""
        info = self._filesystem.get_file_info(self._root)
        if info.type != FileType.Directory:
            return [self.path] if info.is_file else []
        self.path.mkdir(exist_ok=True)
        paths = []
        for info in self._filesystem.get_file_info(FileSelector(self._root, recursive=recursive)):
            self._require_valid_key(info.path)
            path = self.path / info.path.removeprefix(f"{self._root}/")
            (path.parent if info.is_file else path).mkdir(parents=True, exist_ok=True)
            paths += [path] * info.is_file
        return paths

    def download(self, paths: Iterable[Path]) -> None:
        """Download each of `paths`, and set its modification time to 0."""

        def download_file(path: Path) -> None:
            path.parent.mkdir(exist_ok=True)
            path.touch(exist_ok=False)  # On some file systems, keys that differ only in case have the same path.
            _copy_file(self._filesystem, self._get_key(path), LocalFileSystem(), str(path))
            os.utime(path, (0, 0))

        with ThreadPoolExecutor(DOWNLOAD_THREADS) as pool:
            list(pool.map(download_file, paths))

    def upload(self, path: Path) -> None:
        """Replace the object for `path`, atomically."""
        _copy_file(LocalFileSystem(), str(path), self._filesystem, self._get_key(path))

    def delete_directory(self, path: Path) -> None:
        self._filesystem.delete_dir(self._get_key(path))

    def require_unchanged(self, path: Path) -> None:
        """Raise `InputError` unless the small file `path` equals its object, or both are absent."""
        content = self._filesystem.open_input_file(self._get_key(path)).read() if self.has_file(path) else None
        if content != (path.read_bytes() if path.exists() else None):
            raise InputError(f"Another command is writing {self.url}. Wait for it, and run this one again.")


def _copy_file(source_filesystem: FileSystem, source: str, filesystem: FileSystem, destination: str) -> None:
    copy_files(source, destination, source_filesystem=source_filesystem, destination_filesystem=filesystem)


@contextmanager
def open_mirror(url: str, *, purpose: str | None = None) -> Iterator[Mirror]:
    """Yield an empty mirror of `url`. An `InputError` in the block names `url` instead of the local copy.

    purpose: if given, the copy is locked, and its path in the user's cache depends only on `url` and this. So the
        next command removes what a killed one left, and `provenance` recognizes an earlier output.
    """
    name = _normalize_url(url)
    cache_path = user_cache_path("relation-fusion") / sha256(f"{purpose} {name}".encode()).hexdigest()[:32]
    local_paths = [cache_path]
    try:
        with TemporaryDirectory() if purpose is None else create_staging_directory(cache_path) as directory:
            mirror = Mirror(url, Path(directory).resolve())
            local_paths.append(mirror.path)
            yield mirror
    except InputError as error:
        for path in local_paths:
            error.args = (str(error).replace(str(path), name),)
        raise


@contextmanager
def open_input(location: str | Path, *, purpose: str) -> Iterator[Path]:
    """Yield the file or directory `location`, or a local copy of it. `purpose` is as for `open_mirror`."""
    if is_storage_url(location):
        with open_mirror(str(location), purpose=purpose) as mirror:
            mirror.download(mirror.list_files(recursive=True))
            yield _require_existing(mirror.path)
    else:
        yield _require_existing(Path(location))


def _require_existing(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check its spelling.")
    return path


@contextmanager
def open_output(location: str | Path) -> Iterator[Path]:
    """Yield the path at which to write `location`, a file or a flat directory. It has the existing content.

    For a URL, the files that the block writes are uploaded if it raises no exception.
    """
    if not is_storage_url(location):
        yield Path(location)
        return
    with open_mirror(str(location), purpose="output") as mirror:
        mirror.download(mirror.list_files(recursive=False))
        yield mirror.path
        for path in sorted(mirror.path.iterdir()) if mirror.path.is_dir() else [mirror.path]:
            if path.is_file() and path.stat().st_mtime:
                mirror.upload(path)
