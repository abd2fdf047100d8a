"""Entity resolution for a run: the names of all shards are resolved in memory, and the result is joined on disk."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from sys import intern
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from ..aggregation.entities import NameVotes
from ..aggregation.resolution import AliasRule, EntityResolver, find_unmatched_rules, merge_entities
from .database import add_view
from .tables import ENTITIES, TEXT, make_schema

logger = logging.getLogger(__name__)

BATCH_SIZE = 32_768
_FINAL_IDS = make_schema(local_id=TEXT, id=TEXT)
_NAMES = "SELECT id, name, type, alias, sum(votes)::BIGINT FROM names GROUP BY ALL"


def add_resolved_views(
    database: DuckDBPyConnection, directory: Path, resolver: EntityResolver, rules: Sequence[AliasRule]
) -> None:
    """Create the views `all_entities`, `resolved_relations` and `resolved_sightings`, with files in `directory`."""
    entities, aliases = merge_entities(_iter_names(database), resolver, rules)
    if rules and (unmatched := find_unmatched_rules(_iter_names(database), rules)):
        examples = ", ".join(repr(rule.alias) for rule in unmatched[:5])
        logger.warning("%d alias rows match no entity's name and type, such as %s.", len(unmatched), examples)
    tables: dict[str, tuple[pa.Schema, Iterable[tuple[Any, ...]]]] = {
        "changed_ids": (_FINAL_IDS, ((id, entity.id) for id, entity in entities.items() if id != entity.id)),
        "all_entities": (ENTITIES, ((*entity, aliases.get(entity.id, [])) for entity in set(entities.values()))),
    }
    for name, (schema, rows) in tables.items():
        with pq.ParquetWriter(path := directory / f"{name}.parquet", schema) as writer:
            for batch in batched(rows, BATCH_SIZE):
                writer.write_table(pa.table(list(zip(*batch, strict=True)), schema))
        add_view(database, name, [path])
    # Only the relations need their order, which a join does not keep.
    sources = {"relations": "(SELECT *, row_number() OVER () AS row_index FROM relations)", "sightings": "sightings"}
    for name, source in sources.items():
        database.sql(f"""
            SELECT pairs.* REPLACE (coalesce(head.id, head_id) AS head_id, coalesce(tail.id, tail_id) AS tail_id)
            FROM {source} pairs
            LEFT JOIN changed_ids head ON head.local_id = head_id LEFT JOIN changed_ids tail ON tail.local_id = tail_id
        """).create_view(f"resolved_{name}")


def _iter_names(database: DuckDBPyConnection) -> Iterator[NameVotes]:
    result = database.execute(_NAMES)
    while rows := result.fetchmany(BATCH_SIZE):
        yield from (NameVotes(id, name, intern(type), alias, votes) for id, name, type, alias, votes in rows)
