"""Aggregation of a run's shards into its tables, in bounded memory. DuckDB sorts and joins, and spills to disk."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from ..aggregation.facts import SCORE_DIGITS
from ..aggregation.resolution import EntityResolver
from ..aggregation.scores import FactSettings, find_admitted_labels
from .database import add_view, write_table
from .entity_tables import add_resolved_views
from .manifest import Manifest
from .reduction import BAG_EVIDENCE, BAG_FACTS, INSTANCE_ORDER, RELATIVE_OFFSETS, reduce_bags
from .tables import EVIDENCE, TEXT, make_schema

MAX_BATCH_ROWS, MAX_BATCH_FLOATS = 32_768, 4_000_000

_ENTITIES = """
    FROM all_entities WHERE id IN (
        SELECT unnest([head_id, tail_id]) FROM resolved_relations UNION SELECT unnest([head_id, tail_id]) FROM instances
    )
    ORDER BY id
"""
_COUNTS = "count(DISTINCT hash(sentence)) AS sentences, count(DISTINCT doc_id) AS documents"
_EXCLUDED = make_schema(excluded_head=TEXT, excluded_label=TEXT, excluded_tail=TEXT)
_TYPE_PAIRS = """
    SELECT DISTINCT head.type, tail.type
    FROM triples JOIN entities head ON head.id = head_id JOIN entities tail ON tail.id = tail_id
"""
_FACTS = f"""
    SELECT row_number() OVER (ORDER BY round(score, {SCORE_DIGITS}) DESC, head_id, label, tail_id) - 1 AS fact_id,
        head_id, head.name AS head_name, head.type AS head_type, label,
        tail_id, tail.name AS tail_name, tail.type AS tail_type, score, sentences, documents
    FROM triples JOIN entities head ON head.id = head_id JOIN entities tail ON tail.id = tail_id
    ANTI JOIN excluded ON excluded_head = head.type AND excluded_label = label AND excluded_tail = tail.type
    ORDER BY fact_id
"""
_EVIDENCE = f"""
    SELECT {", ".join(EVIDENCE.names)} FROM citations JOIN facts USING (head_id, label, tail_id) ORDER BY fact_id, rank
"""
_BAG_TRIPLES = f"""
    FROM bag_facts JOIN (
        SELECT head_id, tail_id, {_COUNTS} FROM instances SEMI JOIN bag_facts USING (head_id, tail_id) GROUP BY ALL
    ) USING (head_id, tail_id)
"""
# Without bags, a fact is a group of relations. The head of a symmetric fact is the entity with the smaller id.
_ORIENTED_COLUMNS = ", ".join(
    f"if(swapped, {other}_{column}, {role}_{column}) AS {role}_{column}"
    for role, other in (("head", "tail"), ("tail", "head"))
    for column in ("id", "start", "end", "antecedent")
)
_ORIENTED_RELATIONS = f"""
    SELECT {_ORIENTED_COLUMNS}, label, score, doc_id, sentence, sentence_start, link_score
    FROM (
        SELECT *, head_id > tail_id AND list_contains($symmetric::VARCHAR[], label) AS swapped FROM resolved_relations
    )
    WHERE head_id != tail_id
"""
_RELATION_TRIPLES = f"SELECT head_id, label, tail_id, max(score) AS score, {_COUNTS} FROM oriented GROUP BY ALL"
_RELATION_CITATIONS = f"""
    SELECT *, score / sum(score) OVER (PARTITION BY head_id, label, tail_id) AS weight, row_number() OVER (
        PARTITION BY head_id, label, tail_id
        ORDER BY round(score, {SCORE_DIGITS}) DESC, sentence, sentence_start, head_start, head_end, tail_start, tail_end
    ) - 1 AS rank
    FROM (
        FROM oriented QUALIFY row_number() OVER (
            PARTITION BY head_id, label, tail_id, sentence, {RELATIVE_OFFSETS}
            ORDER BY link_score DESC, doc_id, sentence_start
        ) = 1
    )
    QUALIFY rank < $max_evidence
"""


def write_tables(manifest: Manifest, resolver: EntityResolver, directory: Path, database: DuckDBPyConnection) -> None:
    """Write the tables for the shards that are views of `database`, and intermediate files, into `directory`."""
    write_query = partial(write_table, database, directory)
    write_query("documents", "SELECT doc_id, place FROM documents")
    add_resolved_views(database, directory, resolver, manifest.aliases)
    database.sql("FROM resolved_sightings WHERE head_id != tail_id").create_view("instances")
    write_query("entities", _ENTITIES)
    if manifest.bags:
        _write_bag_tables(database, manifest.rules, directory)
        write_query("triples", _BAG_TRIPLES)
    else:
        write_query("oriented", _ORIENTED_RELATIONS, symmetric=list(manifest.rules.symmetric))
        write_query("triples", _RELATION_TRIPLES)
        write_query("citations", _RELATION_CITATIONS, max_evidence=manifest.rules.max_evidence)
    database.register("excluded", _find_excluded_signatures(database, manifest.rules))
    write_query("facts", _FACTS)
    write_query("evidence", _EVIDENCE)
    # This is last, because it replaces the view of the shards' relations.
    write_query("relations", "SELECT * EXCLUDE (row_index) FROM resolved_relations ORDER BY row_index")


def _find_excluded_signatures(database: DuckDBPyConnection, settings: FactSettings) -> pa.Table:
    """Return the combinations of head type, label and tail type in the run that `settings` does not admit."""
    type_pairs = database.sql(_TYPE_PAIRS).fetchall() if settings.signatures else []
    excluded = np.argwhere(~find_admitted_labels(type_pairs, settings)).tolist() if type_pairs else []
    rows = [(type_pairs[row][0], settings.labels[column], type_pairs[row][1]) for row, column in excluded]
    return pa.Table.from_pylist([dict(zip(_EXCLUDED.names, row, strict=True)) for row in rows], _EXCLUDED)


def _write_bag_tables(database: DuckDBPyConnection, settings: FactSettings, directory: Path) -> None:
    # With per-label attention, the size of a row is quadratic in the label count.
    batch_size = max(min(MAX_BATCH_ROWS, MAX_BATCH_FLOATS // (1 + len(settings.labels)) ** 2), 1)
    batches = database.sql(f"FROM instances ORDER BY {INSTANCE_ORDER}").to_arrow_reader(batch_size)
    paths = directory / "bag_facts.parquet", directory / "citations.parquet"
    with pq.ParquetWriter(paths[0], BAG_FACTS) as fact_file, pq.ParquetWriter(paths[1], BAG_EVIDENCE) as evidence_file:
        for facts, evidence in reduce_bags(batches, settings):
            fact_file.write_table(facts)
            evidence_file.write_table(evidence)
    for path in paths:
        add_view(database, path.stem, [path])
