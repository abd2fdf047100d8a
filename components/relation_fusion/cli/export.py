"""The `export` command."""

from typing import Annotated

from typer import Argument, Option


def export(
    run: Annotated[str, Argument(help="The directory or URL of a run from `extract`.")],
    output: Annotated[
        str,
        Argument(
            help="A .html, .jsonl, .csv, .graphml, .cypher, .ttl or .nt file, or a .neo4j or .graphrag directory."
        ),
    ],
    format: Annotated[
        str | None,
        Option(help="html, jsonl, csv, graphml, cypher, rdf, neo4j or graphrag, instead of the suffix's format."),
    ] = None,
    min_score: Annotated[float, Option(help="Keep facts with at least this score.", min=0, max=1)] = 0,
    label: Annotated[list[str] | None, Option(help="Keep only this label. Repeatable.")] = None,
    min_sentences: Annotated[int, Option(help="Keep facts with at least this many sentences.", min=0)] = 0,
    min_documents: Annotated[int, Option(help="Keep facts with at least this many documents.", min=0)] = 0,
    top: Annotated[int | None, Option(help="Keep only this many top-scoring facts.", min=1)] = None,
    base_iri: Annotated[str | None, Option(help="For RDF: the prefix of entity and label IRIs.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a file that is not an unchanged export.")] = False,
) -> None:
    """Write a run's facts as an HTML viewer, or for a spreadsheet, a graph tool or a database."""
    from ..export.dispatch import export_run
    from ..export.selection import FactFilters
    from ..extraction.locations import open_export_paths

    filters = FactFilters(min_score, label or (), min_sentences, min_documents, top)
    with open_export_paths(run, output) as (directory, path):
        summary = export_run(directory, path, filters, format=format, base_iri=base_iri, overwrite=overwrite)
    print(summary.replace(str(path), output.rstrip("/")))
