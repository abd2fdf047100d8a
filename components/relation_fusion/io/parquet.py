"""The rows of a Parquet file."""

import io
from collections.abc import Callable, Iterator
from typing import Any

from ..schema.errors import InputError
from .fields import Fields
from .files import InputFile


def read_parquet_rows(file: InputFile, select_columns: Callable[[list[str]], list[str]] = list) -> Iterator[Fields]:
    """Yield each row of `file` as a JSON object. `select_columns` returns the headings to decode."""
    import pyarrow as pa  # Every command imports this module, and few need PyArrow.
    import pyarrow.parquet as pq

    def decode[T](function: Callable[[], T]) -> T:
        try:
            return function()
        except (pa.ArrowException, OSError, UnicodeDecodeError, OverflowError) as error:
            raise InputError(f"{file.name}: cannot be read as Parquet ({error}). Export it again.") from None

    with file.open_binary() as stream:
        source = stream if stream.seekable() else io.BytesIO(stream.read())
        parquet = decode(lambda: pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False))
        columns, row_number = select_columns(decode(lambda: parquet.schema_arrow.names)), 0
        batches = parquet.iter_batches(64, columns=columns, use_threads=False)
        while (batch := decode(lambda: next(batches, None))) is not None:
            for row in decode(batch.to_pylist):
                row_number += 1
                yield Fields(_to_json(row), f"{file.name}, row {row_number}")


def _to_json(value: Any) -> Any:
    """Return `value` with a string for each UUID, decimal, date or binary value."""
    if isinstance(value, dict):
        return {key: _to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_to_json, value))
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return value if isinstance(value, str | int | float | None) else str(value)
