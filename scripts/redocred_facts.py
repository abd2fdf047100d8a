"""Split a Re-DocRED file into a table of facts and raw texts, as sample input for `relation-fusion distant`."""

import csv
from pathlib import Path

import srsly
import typer

from relation_fusion.formats import Record, read_records
from relation_fusion.io.outputs import write_atomically
from relation_fusion.io.provenance import require_not_input


def get_fact_rows(record: Record) -> list[tuple[str, ...]]:
    """Return the facts of `record`. Entities are named by their longest mention, since ids are per document."""
    spans_by_length = sorted(record.spans, key=lambda span: (span.end - span.start, -span.start))
    entities = {span.kb_id: (record.text[span.start : span.end], span.label) for span in spans_by_length}
    return [
        (*entities[record.spans[head].kb_id], label, *entities[record.spans[tail].kb_id])
        for head, tail, label in record.relations
        if label is not None
    ]


def main(corpus: Path, output: Path) -> None:
    """Write facts.csv and texts.jsonl in OUTPUT. A pid2name.json beside CORPUS names the relations."""
    facts_path, texts_path = output / "facts.csv", output / "texts.jsonl"
    for path in (facts_path, texts_path):
        require_not_input(path, [corpus])
    records = list(read_records(corpus, format="docred"))
    rows = dict.fromkeys(row for record in records for row in get_fact_rows(record))
    with write_atomically(facts_path) as path, path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("head", "head_type", "label", "tail", "tail_type"), *rows])
    with write_atomically(texts_path) as path:
        srsly.write_jsonl(path, ({"id": record.id, "text": record.text} for record in records))
    print(f"{facts_path}: {len(rows):,} facts\n{texts_path}: {len(records):,} texts")


if __name__ == "__main__":
    typer.run(main)
