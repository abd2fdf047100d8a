"""The `label` command: raw texts to predictions that a person corrects."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from ..data.batches import SourceDocument
from ..data.conversion import format_diagnostics
from ..extraction.limits import require_prose
from ..formats.markup import VisibleText
from ..formats.text_rows import TextColumns
from ..formats.texts import ReaderOptions, ReadError, read_texts
from ..io.invalid_records import catch_error, filter_valid, raise_errors
from ..io.schema_file import SchemaSource
from ..pipeline.loading import activate_gpu, load_pipeline
from ..pipeline.schema_pipeline import create_schema_pipeline
from ..schema.errors import InputError
from ..schema.record import Diagnostics, Record
from .outputs import TaskOutput
from .predictor import Predictor
from .selection import select_tasks
from .tasks import ReviewTask


def write_review_tasks(
    model: str,
    texts: Path,
    output: Path,
    *,
    schema: SchemaSource | None = None,
    format: str = "jsonl",
    limit: int | None = None,
    columns: TextColumns | None = None,
    encoding: str | None = None,
    skip_invalid: bool = False,
    overwrite: bool = False,
    gpu_id: int = -1,
) -> list[str]:
    """Write the predictions of `model` for the sentences of `texts` to `output`. Return the lines of a summary.

    schema: predict its labels between the entities of `model`, instead of the labels of `model`
    limit: write only this many sentences, chosen by `select_tasks`
    """
    destination = TaskOutput(output, format, [texts], overwrite=overwrite)
    activate_gpu(gpu_id)
    nlp = load_pipeline(model) if schema is None else create_schema_pipeline(schema, model)
    predictor, diagnostics = Predictor(nlp), Diagnostics()
    counts, label_counts = Counter[str](), Counter[str | None]()

    def predict_tasks() -> Iterator[ReviewTask]:
        options = ReaderOptions(columns or TextColumns(), keep_entities=False, encoding=encoding)
        documents = filter_valid(_read_documents(texts, diagnostics, options), diagnostics, skip_invalid=skip_invalid)
        items = predictor.predict_tasks(documents)
        # Without `skip_invalid`, `filter_valid` would run the model on the remaining texts only to count the errors.
        tasks = filter_valid(items, diagnostics, skip_invalid=True) if skip_invalid else raise_errors(items)
        for task in tqdm(tasks, unit=" sentences", disable=None):
            counts["read"] += 1
            yield task
        if not counts["read"]:
            hint = "Give text files, or a table with a column 'text'."
            raise InputError("\n".join([f"{texts} has no text. {hint}", *format_diagnostics(diagnostics)]))

    def generate_records() -> Iterator[Record]:
        tasks: Iterable[ReviewTask] = predict_tasks() if limit is None else select_tasks(predict_tasks(), limit)
        for task in tasks:
            counts["written"] += 1
            label_counts.update(relation.label for relation in task.record.relations)
            yield replace(task.record, annotated_labels=labels)

    labels = list(predictor.pipe.labels)
    instruction = destination.write_records(generate_records(), nlp, (predictor.entity_labels, labels), diagnostics)
    return [
        f"{output}: {counts['written']:,} of {counts['read']:,} sentences, {label_counts.total():,} relations",
        "  " + ", ".join(f"{label} {label_counts[label]:,}" for label in labels),
        *format_diagnostics(diagnostics),
        instruction,
    ]


def _read_documents(
    texts: Path, diagnostics: Diagnostics, options: ReaderOptions
) -> Iterator[SourceDocument | InputError]:
    """Yield the documents of `texts`, with the location as the default id."""
    for item in read_texts(texts, diagnostics, options):
        if isinstance(item, ReadError):
            yield InputError(item.reason)
        elif (error := catch_error(require_prose, VisibleText(item.text).text)) is not None:
            yield InputError(f"{item.location}: {error}")
        else:
            yield SourceDocument(
                str(item.location if item.id is None else item.id), b"", item.location, item.text, None
            )
