"""The tables of a finished run. Their names and columns are part of the run format."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..schema.errors import InputError
from .database import add_view, diagnose_query_errors, open_database
from .manifest import read_manifest

TEXT, INTEGER, FLOAT = pa.string(), pa.int64(), pa.float64()


def make_schema(*schemas: pa.Schema, **columns: pa.DataType) -> pa.Schema:
    """Return a schema with the columns of `schemas`, followed by `columns`."""
    return pa.unify_schemas([*schemas, pa.schema(columns)])


def make_triple_schema(**columns: pa.DataType) -> pa.Schema:
    """Return a schema with `columns` for the head, then `label`, then `columns` for the tail."""
    head, tail = ({f"{role}_{name}": type for name, type in columns.items()} for role in ("head", "tail"))
    return pa.schema({**head, "label": TEXT, **tail})


ENTITY = make_schema(id=TEXT, name=TEXT, type=TEXT)
ENTITIES = make_schema(ENTITY, aliases=pa.list_(TEXT))
_ANTECEDENT = pa.struct(make_schema(sentence=TEXT, sentence_start=INTEGER, start=INTEGER, end=INTEGER))
LINKS = make_schema(link_score=FLOAT, head_antecedent=_ANTECEDENT, tail_antecedent=_ANTECEDENT)
_NULL_ANTECEDENT = 'NULL::STRUCT(sentence VARCHAR, sentence_start BIGINT, start BIGINT, "end" BIGINT)'
NO_LINKS = f"1::DOUBLE AS link_score, {_NULL_ANTECEDENT} AS head_antecedent, {_NULL_ANTECEDENT} AS tail_antecedent"
"""The columns of `LINKS` in SQL, for a file of format 1 or 2."""
_MENTIONS = make_triple_schema(id=TEXT, text=TEXT, type=TEXT, start=INTEGER, end=INTEGER)
_SCORED_SENTENCE = make_schema(score=FLOAT, sentence=TEXT, sentence_start=INTEGER)
RELATIONS = make_schema(make_schema(doc_id=TEXT), _MENTIONS, _SCORED_SENTENCE, LINKS)
_TRIPLE = make_triple_schema(id=TEXT, name=TEXT, type=TEXT)
FACTS = make_schema(make_schema(fact_id=INTEGER), _TRIPLE, score=FLOAT, sentences=INTEGER, documents=INTEGER)
OFFSETS = make_schema(head_start=INTEGER, head_end=INTEGER, tail_start=INTEGER, tail_end=INTEGER)
CITATION = make_schema(make_schema(doc_id=TEXT, sentence=TEXT, sentence_start=INTEGER), OFFSETS)
EVIDENCE = make_schema(make_schema(fact_id=INTEGER, rank=INTEGER), CITATION, make_schema(weight=FLOAT), LINKS)
TABLES = {"relations": RELATIONS, "entities": ENTITIES, "facts": FACTS, "evidence": EVIDENCE}
"""Each is the file NAME.parquet in the run. `fact_id` and `rank` count from 0, best first."""


def remove_columns(schema: pa.Schema, names: Collection[str]) -> pa.Schema:
    return pa.schema(field for field in schema if field.name not in names)


# Before format 3, the aliases of an entity are the texts of its mentions. Without `relation_fusion` there are no
# relations, so the evidence is read too.
_MIGRATED_TABLES = {
    "relations": f"SELECT *, {NO_LINKS} FROM stored_relations",
    "facts": "FROM stored_facts",
    "evidence": f"SELECT *, {NO_LINKS} FROM stored_evidence",
    "entities": """
        SELECT id, name, type,
            coalesce(list(DISTINCT text ORDER BY text) FILTER (text NOT IN (name, '')), []) AS aliases
        FROM stored_entities LEFT JOIN (
            SELECT unnest([head_id, tail_id]) AS id, unnest([head_text, tail_text]) AS text FROM relations
            UNION SELECT unnest([head_id, tail_id]), unnest([
                sentence[head_start - sentence_start + 1 : head_end - sentence_start],
                sentence[tail_start - sentence_start + 1 : tail_end - sentence_start]
            ]) FROM facts JOIN evidence USING (fact_id)
        ) USING (id) GROUP BY id, name, type ORDER BY id
    """,
}


@contextmanager
def open_tables(run: Path) -> Iterator[DuckDBPyConnection]:
    """Yield a database with a view for each of `TABLES`, in the current format. Nothing is written to `run`."""
    manifest = read_manifest(run)
    if not manifest.finished:
        raise InputError(f"{run} is unfinished. Run the same `relation-fusion extract` command again.")
    is_current = manifest.resolver is not None
    missing_columns = () if is_current else ("aliases", *LINKS.names)
    schemas = {run / f"{name}.parquet": remove_columns(schema, missing_columns) for name, schema in TABLES.items()}
    hint = "Delete it and repeat the `relation-fusion extract` command, or copy the run again."
    with diagnose_query_errors(schemas, hint, "TMPDIR"), open_database() as database:
        for path, schema in schemas.items():
            add_view(database, name := path.stem if is_current else f"stored_{path.stem}", [path])
            database.table(name).select(*schema.names)  # This fails if a column is missing.
        if not is_current:
            for name, query in _MIGRATED_TABLES.items():
                database.sql(query).create_view(name)
        yield database
