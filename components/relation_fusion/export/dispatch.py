"""Selection of the export format, and atomic writing of the output."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TextIO

from ..io.outputs import write_atomically
from ..io.provenance import require_not_input, require_replaceable
from ..schema.errors import InputError, require_choice
from .cypher import write_cypher
from .graphml import write_graphml
from .graphrag import write_graphrag
from .jsonl import write_jsonl
from .neo4j import write_neo4j
from .rdf import BASE_IRI, write_rdf
from .selection import FactFilters, FactSelection, open_selection
from .spreadsheet import write_csv
from .viewer import write_viewer

FORMAT_BY_SUFFIX = {
    ".jsonl": "jsonl",
    ".csv": "csv",
    ".neo4j": "neo4j",
    ".graphml": "graphml",
    ".nt": "rdf",
    ".ttl": "rdf",
    ".html": "html",
    ".cypher": "cypher",
    ".graphrag": "graphrag",
}
FORMATS = tuple(dict.fromkeys(FORMAT_BY_SUFFIX.values()))
DIRECTORY_WRITERS = {"neo4j": write_neo4j, "graphrag": write_graphrag}


def export_run(
    run: Path,
    output: Path,
    filters: FactFilters,
    *,
    format: str | None = None,
    base_iri: str | None = None,
    overwrite: bool = False,
) -> str:
    """Write the facts of `run` that pass `filters` to `output`, and return a summary line."""
    require_not_input(output, [run])
    format = format or FORMAT_BY_SUFFIX.get(output.suffix.lower())
    if format is None:
        raise InputError(
            f"{output} has an unknown suffix. Use {', '.join(FORMAT_BY_SUFFIX)}, or --format {', '.join(FORMATS)}."
        )
    require_choice("--format", format, FORMATS)
    if base_iri is not None and format != "rdf":
        raise InputError(f"--base-iri is for RDF, and {output} is {format}. Omit it.")
    if any(location.is_relative_to(run.resolve()) for location in (output.resolve(), output.parent.resolve())):
        raise InputError(f"{output} is inside the run, which only `extract` writes to. Choose another output.")
    writers: dict[str, Callable[[FactSelection, TextIO], None]] = {
        "jsonl": write_jsonl,
        "csv": write_csv,
        "cypher": write_cypher,
        "graphml": write_graphml,
        "rdf": partial(write_rdf, base_iri=BASE_IRI if base_iri is None else base_iri),
        "html": partial(write_viewer, title=run.resolve().name),
    }
    with open_selection(run, filters) as selection:
        if format in DIRECTORY_WRITERS:
            DIRECTORY_WRITERS[format](selection, output, overwrite=overwrite)
        else:
            require_replaceable(output, command="export", overwrite=overwrite)
            staging = write_atomically(output, command="export")
            with staging as path, path.open("w", encoding="utf-8", newline="") as file:
                writers[format](selection, file)
    return f"Wrote {selection.fact_count:,} of the run's {selection.total_count:,} facts to {output}"
