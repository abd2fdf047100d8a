"""Readers for annotated data. Each format has one module, and all yield `Record`s."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..schema.record import UNTYPED, Diagnostics, Mention, Record, RelationRecord
from .inputs import find_annotation_files
from .labels import LabelNormalizer
from .options import AnnotationOptions
from .reader import RecordReader, require_records
from .registry import FORMATS

__all__ = ["FORMATS", "UNTYPED", "Diagnostics", "Mention", "Record", "RelationRecord", "read_records"]


def read_records(
    path: str | Path,
    *,
    format: str | None = None,
    notes: Diagnostics | None = None,
    patch: Path | None = None,
    encoding: str | None = None,
    skip_invalid: bool = False,
    label_features: Sequence[str] = (),
) -> Iterator[Record]:
    """Yield the validated records of the file `path`, or of every file in the directory or zip archive `path`.

    notes: receives the count of everything that was changed or skipped, by reason

    The other parameters are the fields of `AnnotationOptions`.
    """
    path, diagnostics = Path(path), Diagnostics() if notes is None else notes
    options = AnnotationOptions(format, patch, encoding, skip_invalid, label_features)
    files = find_annotation_files(path, diagnostics, options)
    reader = RecordReader(files, options)
    labels = LabelNormalizer(reader.read_records(files, Diagnostics()), diagnostics)
    yield from require_records(map(labels.normalize_record, reader.read_records(files, diagnostics)), path, diagnostics)
