"""The stored results of a run: numbered directories of Parquet files, which never change once committed."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..io.directories import SHARDS
from .database import read_parquet, read_record_batches
from .manifest import CORRUPT_RUN_HINT, Manifest
from .tables import CITATION, ENTITY, INTEGER, LINKS, NO_LINKS, RELATIONS, TEXT, make_schema, remove_columns

# These names are part of the run format. `place` is a document's location, and `sightings` holds the bag instances.
# Entity ids are those that were resolved within the document.
_PAIR, _OUTPUTS = make_schema(head_id=TEXT, tail_id=TEXT), make_schema(outputs=pa.list_(pa.float32()))
SCHEMAS = {
    "documents": make_schema(doc_id=TEXT, digest=pa.binary(), place=TEXT),
    "failures": make_schema(doc_id=TEXT, digest=pa.binary(), reason=TEXT),
    "relations": RELATIONS,
    "sightings": make_schema(_PAIR, CITATION, _OUTPUTS, LINKS),
    "names": make_schema(ENTITY, alias=TEXT, votes=INTEGER, doc_id=TEXT),
}
_BATCH_SCHEMAS = SCHEMAS | {"diagnostics": make_schema(reason=TEXT, count=INTEGER)}
"""The results of a batch. Its diagnostics are for the summary, and are not stored."""
_UNLINKED_SCHEMAS = {name: remove_columns(schema, LINKS.names) for name, schema in SCHEMAS.items()} | {"names": ENTITY}
"""The columns that shards of both format 1 and format 2 have."""

ShardTables = dict[str, pa.Table]


def build_shard_tables(rows: Mapping[str, Sequence[Sequence[Any]]]) -> ShardTables:
    """Return a table for each of `_BATCH_SCHEMAS`, which is empty if `rows` has no entry for it."""
    return {
        name: pa.table(list(zip(*rows[name], strict=True)), schema) if rows.get(name) else schema.empty_table()
        for name, schema in _BATCH_SCHEMAS.items()
    }


def get_shard_path(run: Path, index: int, name: str) -> Path:
    return run / SHARDS / f"{index:06}" / f"{name}.parquet"


def get_shard_schemas(run: Path, manifest: Manifest) -> dict[Path, pa.Schema]:
    """Return the schema of every file in the shards of `run`."""
    return {
        get_shard_path(run, index, name): schema
        for index in manifest.shard_indices
        for name, schema in (SCHEMAS if index >= manifest.first_linked_shard else _UNLINKED_SCHEMAS).items()
    }


def add_shard_views(database: DuckDBPyConnection, run: Path, manifest: Manifest) -> None:
    """Create a view of all shards for each of `SCHEMAS`. Shards of earlier formats get the columns that they lack."""
    doc_id = "doc_id" if manifest.names_have_doc_ids else "NULL::VARCHAR AS doc_id"
    migrations = dict.fromkeys(("relations", "sightings"), f"*, {NO_LINKS}")
    migrations["names"] = f"id, name, type, '' AS alias, 1::BIGINT AS votes, {doc_id}"
    for name, schema in SCHEMAS.items():
        parts = []
        for is_linked, indices in groupby(manifest.shard_indices, lambda index: index >= manifest.first_linked_shard):
            rows = read_parquet(database, [get_shard_path(run, index, name) for index in indices])
            parts.append((rows if is_linked else rows.project(migrations.get(name, "*"))).select(*schema.names))
        reduce(DuckDBPyRelation.union, parts).create_view(name)


def write_shard(results: Sequence[ShardTables], directory: Path) -> None:
    """Write the files of a shard with `results` into `directory`."""
    for name in SCHEMAS:
        table = pa.concat_tables(result[name] for result in results)
        pq.write_table(table, directory / f"{name}.parquet", compression="zstd", row_group_size=16_384)


def read_shard(run: Path, index: int, name: str) -> Iterator[tuple[Any, ...]]:
    """Yield the rows of the table `name` in shard `index`."""
    for batch in read_record_batches(get_shard_path(run, index, name), SCHEMAS[name], CORRUPT_RUN_HINT):
        yield from zip(*batch.to_pydict().values(), strict=True)
