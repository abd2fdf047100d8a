"""A run's facts in memory, as Arrow tables and as a NetworkX graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import networkx
import pyarrow as pa

from ..extraction.database import open_database
from ..extraction.locations import open_run_directory
from ..io.object_storage import is_storage_url
from ..io.provenance import require_local_path
from .selection import FactFilters, FactSelection, RankedFact, open_selection


@dataclass(frozen=True, repr=False)
class RunTables:
    """The selected rows of a run's tables. A table's `to_pandas()` returns a DataFrame."""

    facts: pa.Table
    entities: pa.Table
    evidence: pa.Table

    def __repr__(self) -> str:
        return f"<RunTables: {', '.join(f'{name} ({len(table):,} rows)' for name, table in vars(self).items())}>"

    def iter_facts(self) -> Iterator[RankedFact]:
        """Yield the facts with their evidence, in descending order of score."""
        with open_database() as database:
            for name, table in vars(self).items():
                database.register(name, table)
            yield from FactSelection(database, FactFilters(), ()).iter_facts()

    def to_networkx(self) -> networkx.MultiDiGraph:
        """Return a graph with a node for each entity id, and an edge for each fact, whose key is its label."""
        graph = networkx.MultiDiGraph()
        graph.add_nodes_from((entity.pop("id"), entity) for entity in self.entities.to_pylist())
        for fact in self.iter_facts():
            attributes = fact.to_dict()
            del attributes["head"], attributes["tail"]
            graph.add_edge(fact.head.id, fact.tail.id, fact.label, weight=fact.score, **attributes)
        return graph


def open_run(
    path: str | Path,
    *,
    min_score: float = 0,
    labels: Sequence[str] = (),
    min_sentences: int = 0,
    min_documents: int = 0,
    top: int | None = None,
) -> RunTables:
    """Return the facts of the run at the path or URL `path` that pass the filters of `relation-fusion export`.

    The rows are read once, so the tables stay consistent if `extract` later updates the run.
    """
    filters = FactFilters(min_score, labels, min_sentences, min_documents, top)
    if not is_storage_url(path):
        require_local_path(path)
    with open_run_directory(path) as directory, open_selection(directory, filters) as selection:
        return RunTables(**selection.read_tables())
