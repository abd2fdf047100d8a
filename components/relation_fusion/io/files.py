"""An input file, which may be compressed, inside an archive, or in any encoding."""

import gzip
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ..schema.errors import InputError
from ..schema.record import Diagnostics
from .compression import DECOMPRESSION_ERRORS, BoundedStream, make_decompression_error

SURROGATE = re.compile("[\ud800-\udfff]")
UTF8 = "UTF-8"

_BINARY_SUFFIXES = (".parquet", ".spacy", ".xlsx")
# With every encoding as a candidate, a short file in Windows-1252 is often taken for a DOS or Macintosh code page.
_DETECTED_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp932", "cp949", "gb18030", "big5hkscs"),
)
_SAMPLE_LINE_COUNT, _SAMPLE_LINE_LENGTH = 200, 4096


@dataclass(frozen=True)
class InputFile:
    path: Path
    name: str
    """The path relative to the input, such as "2024/export.zip/admin.jsonl", for locations and ids."""
    given_encoding: str | None = None
    archive: zipfile.ZipFile | None = None
    """The open archive at `path`, if the file is its `member`."""
    member: str = ""

    @property
    def suffix(self) -> str:
        """The lowercase suffix of the content: ".csv" for "a.CSV.gz"."""
        return PurePosixPath(self.name.lower().removesuffix(".gz")).suffix

    @property
    def stem(self) -> str:
        """`name` without `suffix` and ".gz"."""
        return self.name[: len(self.name) - len(self.suffix) - 3 * self._is_gzip]

    @property
    def _is_gzip(self) -> bool:
        return self.name.lower().endswith(".gz")

    def find_sibling(self, file_name: str) -> "InputFile | None":
        """Return the file `file_name` of the same directory, if it exists."""
        sibling = replace(self, name=self.name[: self.name.rfind("/") + 1] + file_name)
        if self.archive is None:
            return replace(sibling, path=path) if (path := self.path.with_name(file_name)).is_file() else None
        member = self.member[: self.member.rfind("/") + 1] + file_name
        return replace(sibling, member=member) if member in self.archive.NameToInfo else None

    @contextmanager
    def open_binary(self) -> Iterator[IO[bytes]]:
        """Yield the decompressed content, which is seekable only if the file is not compressed."""
        with ExitStack() as stack:
            try:
                stream: Any = stack.enter_context(
                    self.archive.open(self.member) if self.archive else self.path.open("rb")
                )
            except (*DECOMPRESSION_ERRORS, UnicodeDecodeError) as error:
                raise make_decompression_error(self.name, error) from None
            except OSError as error:
                raise InputError(f"{self.name}: cannot be read ({error.strerror}). Check the file.") from None
            if self._is_gzip:
                stream = stack.enter_context(gzip.open(stream))
            if self._is_gzip or self.archive:
                stream = io.BufferedReader(BoundedStream(stream, self.path.stat().st_size, self.name))
            yield stream

    @contextmanager
    def open_text(self, encoding: str) -> Iterator[IO[str]]:
        """Yield the text with its line endings unchanged, and a surrogate for each byte that is invalid."""
        with self.open_binary() as stream, io.TextIOWrapper(stream, encoding, "surrogateescape", newline="") as text:
            yield text

    def read_bytes(self) -> bytes:
        with self.open_binary() as stream:
            return stream.read()

    @cached_property
    def encoding(self) -> str:
        """`given_encoding`, or UTF-8, or chardet's result if most of the lines that are not ASCII are invalid UTF-8."""
        if self.given_encoding:
            return self.given_encoding
        with self.open_text(UTF8) as text:
            lines = iter(partial(text.readline, _SAMPLE_LINE_LENGTH), "")
            sample = list(islice((line for line in lines if not line.isascii()), _SAMPLE_LINE_COUNT))
        if 2 * sum(bool(SURROGATE.search(line)) for line in sample) <= len(sample):
            return UTF8
        import chardet  # Few inputs need its models.

        content = "".join(sample).encode(UTF8, "surrogateescape")
        return chardet.detect(content, include_encodings=_DETECTED_ENCODINGS)["encoding"] or UTF8

    def count_encoding(self, diagnostics: Diagnostics) -> None:
        if self.suffix not in _BINARY_SUFFIXES and not self.encoding.upper().startswith(UTF8):
            diagnostics[f"files decoded as {self.encoding}"] += 1


def to_input_file(source: Path | InputFile) -> InputFile:
    return source if isinstance(source, InputFile) else InputFile(source, source.name)
