"""Saving a component with a format version and a checksum, and verifying both on loading."""

import json
import zlib
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import srsly
from safetensors import SafetensorError
from spacy.pipeline import TrainablePipe
from srsly.msgpack.exceptions import UnpackException

from ..io.outputs import write_atomically
from ..schema.errors import InputError

FORMAT_VERSION = 1
FILE_NAMES = ("cfg", "model")
CHECKSUM = "checksum"
"""An optional key of `cfg`. It covers both files, so it also detects files from different saves."""


class VersionedPipe(TrainablePipe):
    """A pipe whose `cfg` has `labels`, and whose saved files are verified."""

    cfg: dict[str, Any]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.cfg["labels"])

    def _serialize_files(self, exclude: Iterable[str]) -> dict[str, bytes]:
        files, cfg = {}, self.cfg
        if "model" not in exclude:
            files["model"] = self.model.to_bytes()
            cfg = {**cfg, CHECKSUM: _compute_checksum(cfg, files["model"])}
        return files if "cfg" in exclude else {"cfg": json.dumps(cfg, indent=2).encode(), **files}

    def _deserialize_files(self, files: Mapping[str, bytes], location: str) -> None:
        is_verified = False
        if "cfg" in files:
            cfg, is_verified = _parse_cfg(files, location)
            self.cfg.update(cfg)
        try:
            if "model" in files:
                self.model.from_bytes(files["model"])
        except (ValueError, UnpackException, SafetensorError) as error:
            if is_verified or isinstance(error, InputError):  # The file is intact, so this is not corruption.
                raise
            raise _create_corruption_error(location, error) from error

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        super().to_disk(path, exclude=[*exclude, *FILE_NAMES])
        with ExitStack() as stack:  # No file is replaced until both are written.
            for name, content in self._serialize_files(exclude).items():
                stack.enter_context(write_atomically(Path(path, name))).write_bytes(content)

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        others = srsly.msgpack_loads(super().to_bytes(exclude=[*exclude, *FILE_NAMES]))
        return srsly.msgpack_dumps(others | self._serialize_files(exclude))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        try:
            files = {name: Path(path, name).read_bytes() for name in FILE_NAMES if name not in exclude}
        except FileNotFoundError as error:
            raise _create_corruption_error(str(path), error) from error
        self._deserialize_files(files, str(path))
        return super().from_disk(path, exclude=[*exclude, *FILE_NAMES])

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        location = f"The saved '{self.name}'"
        try:
            files = srsly.msgpack_loads(bytes_data)
        except (ValueError, UnpackException) as error:
            raise _create_corruption_error(location, error) from error
        self._deserialize_files({name: data for name, data in files.items() if name not in exclude}, location)
        return super().from_bytes(bytes_data, exclude=[*exclude, *FILE_NAMES])


def _compute_checksum(cfg: Mapping[str, Any], model: bytes) -> str:
    # Only the values of `cfg` count, because git may change its line endings.
    return f"{zlib.crc32(model, zlib.crc32(json.dumps(cfg, sort_keys=True).encode())):08x}"


def _create_corruption_error(location: str, cause: object) -> InputError:
    return InputError(f"{location} is corrupt or incomplete ({cause}). Copy or install it again.")


def _parse_cfg(files: Mapping[str, bytes], location: str) -> tuple[dict[str, Any], bool]:
    """Return the `cfg` of `files` without its checksum, and whether a checksum was verified."""
    try:
        cfg = json.loads(files["cfg"])
    except ValueError as error:
        raise _create_corruption_error(location, error) from error
    if not isinstance(cfg, dict) or not isinstance(version := cfg.get("format", 1), int):
        raise _create_corruption_error(location, "its cfg is not an object with a format number")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{location} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade relation-fusion."
        )
    if (checksum := cfg.pop(CHECKSUM, None)) is None or "model" not in files:
        return cfg, False
    if checksum != _compute_checksum(cfg, files["model"]):
        raise InputError(
            f"{location} is corrupt, or was changed after it was saved. Copy or install it again. If the change "
            f'was intended, remove "{CHECKSUM}" from its cfg.'
        )
    return cfg, True
