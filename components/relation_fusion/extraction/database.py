"""Parquet files in an embedded DuckDB database, which spills to disk and loads no extensions."""

import glob
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..schema.errors import InputError

MEMORY_LIMIT_MB = 768
MAX_THREADS = 2  # Each thread needs its own share of the memory limit.


@contextmanager
def open_database(spill_root: Path | None = None, memory_mb: int = MEMORY_LIMIT_MB) -> Iterator[DuckDBPyConnection]:
    """Yield a database that spills beyond `memory_mb` to a temporary directory in `spill_root`, or else in TMPDIR."""
    with TemporaryDirectory(prefix="relation-fusion-", dir=spill_root) as directory:
        config: dict = {
            "memory_limit": f"{memory_mb}MB",
            "temp_directory": directory,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
        with closing(duckdb.connect(config=config)) as database:
            database.execute("SET enable_progress_bar = false")
            database.execute(f"SET threads = least(current_setting('threads'), {MAX_THREADS})")
            try:
                yield database
            except RuntimeError as error:
                if str(error) != "Query interrupted":
                    raise
                database.interrupt()  # DuckDB reports Ctrl-C as this error, and leaves its threads running.
                raise KeyboardInterrupt from None


def run_queries[T](function: Callable[[DuckDBPyConnection], T], spill_root: Path) -> T:
    """Return the result of `function` for a new database. If it runs out of memory, it is repeated with more."""
    # To merge a sort, DuckDB holds over 100,000 rows per thread, which exceeds the limit if sentences are very long.
    for memory_mb in (MEMORY_LIMIT_MB, 4 * MEMORY_LIMIT_MB):
        with suppress(duckdb.OutOfMemoryException), open_database(spill_root, memory_mb) as database:
            return function(database)
    with open_database(spill_root, 16 * MEMORY_LIMIT_MB) as database:
        return function(database)


def write_table(database: DuckDBPyConnection, directory: Path, name: str, query: str, **parameters: object) -> None:
    """Write the result of `query` to NAME.parquet in `directory`, and make it the view `name`."""
    path = directory / f"{name}.parquet"
    statement = f"COPY ({query}) TO $path (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 32768)"
    database.execute(statement, {"path": str(path), **parameters})
    add_view(database, name, [path])


def read_parquet(database: DuckDBPyConnection, paths: Iterable[Path]) -> DuckDBPyRelation:
    """Return the rows of the Parquet files `paths`, which are not parsed as globs or Hive partitions."""
    return database.read_parquet([glob.escape(str(path.absolute())) for path in paths], hive_partitioning=False)


def add_view(database: DuckDBPyConnection, name: str, paths: Iterable[Path]) -> None:
    """Create the view `name` of the Parquet files `paths`."""
    read_parquet(database, paths).create_view(name)


def read_record_batches(path: Path, schema: pa.Schema, hint: str) -> Iterator[pa.RecordBatch]:
    """Yield the columns of `schema` from the Parquet file `path`. If it is unreadable, the error ends with `hint`."""
    try:
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(8192, use_threads=False):
                batch.validate(full=True)
                yield batch.select(schema.names)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError, KeyError, UnicodeDecodeError):
        raise InputError(f"{path} is corrupt or missing. {hint}") from None


@contextmanager
def diagnose_query_errors(schemas: Mapping[Path, pa.Schema], hint: str, spill_root: Path | str) -> Iterator[None]:
    """Raise `InputError` if a query fails on a corrupt file in `schemas`, or `OSError` if it lacks disk or memory.

    The class of a DuckDB exception does not distinguish a corrupt file from a bug in the SQL, so the files are read.
    """
    try:
        yield
    except duckdb.Error as error:
        for path, schema in schemas.items():
            deque(read_record_batches(path, schema, hint), maxlen=0)
        if isinstance(error, duckdb.IOException | duckdb.OutOfMemoryException):
            raise OSError(f"{str(error).splitlines()[0]}. Check the free memory, and space in {spill_root}") from error
        raise
