"""Bounded decompression. Nothing is extracted to disk, so a member's name cannot address a file."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

from ..schema.errors import InputError

MAX_DECOMPRESSED_SIZE = 1_000_000_000
MAX_COMPRESSION_RATIO = 100
"""A file may decompress to `MAX_DECOMPRESSED_SIZE` bytes, or to this multiple of its size if that is larger."""

DECOMPRESSION_ERRORS = zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError


def require_decompressed_size(size: int, compressed_size: int, name: str) -> None:
    if size > (limit := max(MAX_DECOMPRESSED_SIZE, MAX_COMPRESSION_RATIO * compressed_size)):
        raise InputError(
            f"{name} decompresses to more than {limit:,} bytes, the limit for a file of its size. "
            "Split it into smaller files."
        )


def make_decompression_error(name: str, error: Exception) -> InputError:
    return InputError(f"{name}: cannot be decompressed ({error}). Copy or export the file again.")


def open_zip(source: Path | IO[bytes], compressed_size: int, name: str) -> zipfile.ZipFile:
    """Return the archive `source`, if its members are within the limit. `zipfile` enforces their declared sizes."""
    try:
        archive = zipfile.ZipFile(source)
    except (*DECOMPRESSION_ERRORS, OSError, UnicodeDecodeError) as error:
        raise make_decompression_error(name, error) from None
    members = archive.infolist()
    require_decompressed_size(sum(member.file_size for member in members), compressed_size, name)
    for member in members:
        # `zipfile` does not bound the output of a read for the other methods.
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{name}: {member.filename} is encrypted, or not compressed with Deflate. Unpack it.")
        if archive.getinfo(member.filename) is not member:
            raise InputError(f"{name}: two members are named {member.filename}. Unpack it, and rename one.")
    return archive


class BoundedStream(io.RawIOBase):
    """The output of the decompressing `stream`. Corrupt data, or more than the limit, raises `InputError`."""

    def __init__(self, stream: io.BufferedIOBase, compressed_size: int, name: str) -> None:
        self.stream, self.compressed_size, self.name, self.size = stream, compressed_size, name, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            byte_count = self.stream.readinto(buffer)
        except DECOMPRESSION_ERRORS as error:
            raise make_decompression_error(self.name, error) from None
        self.size += byte_count
        require_decompressed_size(self.size, self.compressed_size, self.name)
        return byte_count
