"""Raw texts, one at a time, from a file, a directory or a zip archive."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from spacy.vocab import Vocab

from ..aggregation.facts import compute_default_id
from ..io.directories import find_input_files, has_run_files
from ..io.docbins import load_docbin
from ..io.fields import Fields
from ..io.files import InputFile
from ..io.invalid_records import catch_file_error
from ..io.tables import TABLE_SUFFIXES, read_rows
from ..io.text import read_text
from ..schema.errors import InputError
from ..schema.record import Diagnostics, Mention, Record
from ..schema.relations import get_mentions, get_span_group
from .markup import pad_markup
from .text_rows import TextColumns
from .validation import require_serializable

DOCUMENT_SUFFIXES = (".txt", ".md", ".html", ".htm")
TEXT_SUFFIXES = (*DOCUMENT_SUFFIXES, *TABLE_SUFFIXES, ".spacy")


class ReaderOptions(NamedTuple):
    """The options of `read_texts`."""

    columns: TextColumns = TextColumns()
    keep_entities: bool = True
    """Whether to keep the entities of a `.spacy` file."""
    spans_key: str | None = None
    """The span group that contains them, or None for `doc.ents`."""
    keep_crlf: bool = False
    """Whether a text file keeps its line endings, which otherwise become line feeds."""
    directory_suffixes: Sequence[str] = TEXT_SUFFIXES
    skip_directory: Callable[[Path], bool] = has_run_files
    encoding: str | None = None
    """The encoding of every text file. By default it is detected for each."""


class ReadError(NamedTuple):
    """A text, or the remainder of a file in a directory, that could not be read. `reason` starts with its location."""

    id: str | int | None
    reason: str


def read_texts(path: Path, diagnostics: Diagnostics, options: ReaderOptions) -> Iterator[Record | ReadError]:
    """Yield a record without relations for each text in `path`. It is `complete` if its file provides entities.

    The text of a record has padding in place of markup; see `markup.VisibleText`.
    """
    suffixes = options.directory_suffixes if path.is_dir() else TEXT_SUFFIXES
    for file in find_input_files(path, diagnostics, encoding=options.encoding, skip_directory=options.skip_directory):
        if isinstance(file, InputError):
            yield ReadError(None, str(file))
        elif file.path == path and file.archive is None:
            if file.suffix not in suffixes:
                raise InputError(
                    f"{file.name}: give the texts as a directory, or as a file ending in {', '.join(suffixes)}."
                )
            yield from _read_file(file, diagnostics, options)
        elif file.suffix in suffixes:
            for item in catch_file_error(_read_file(file, diagnostics, options)):
                yield ReadError(_get_file_id(file), str(item)) if isinstance(item, InputError) else item
        else:
            diagnostics[f"files among the texts that do not end in {', '.join(suffixes)}, skipped"] += 1


def _get_file_id(file: InputFile) -> str | None:
    """Return the id of `file` if it is one document. Only ".txt" is dropped, so that a.txt and a.md differ."""
    return file.stem + file.suffix.removesuffix(".txt") if file.suffix in DOCUMENT_SUFFIXES else None


def _read_file(file: InputFile, diagnostics: Diagnostics, options: ReaderOptions) -> Iterator[Record | ReadError]:
    file.count_encoding(diagnostics)
    if file.suffix == ".spacy":
        yield from _read_docbin(file, options)
        return
    if file.suffix in DOCUMENT_SUFFIXES:
        text = read_text(file) if options.keep_crlf else read_text(file).replace("\r\n", "\n").replace("\r", "\n")
        rows: Iterator[Fields | InputError] = iter([Fields({"text": text, "id": _get_file_id(file)}, file.name)])
    else:
        rows = read_rows(file, options.columns.make_schema(), diagnostics)
    for row in rows:
        item = ReadError(None, str(row)) if isinstance(row, InputError) else _make_record(row)
        if isinstance(item, Record) and (text := pad_markup(item.text, file.suffix)) != item.text:
            diagnostics["texts with HTML or Markdown, read without their markup"] += 1
            item.id, item.text = compute_default_id(item.text) if item.id is None else item.id, text
        yield item


def _make_record(row: Fields, spans: list[Mention] | None = None) -> Record | ReadError:
    id = row.data.get("id")
    try:
        id = None if id == "" or id != id else row.get_id("id")  # Data frames write a missing value as NaN.
        text = row.get_required("text", str)
        require_serializable([text, str(id)], row.location)
    except InputError as error:
        return ReadError(id if isinstance(id, str | int) else None, str(error))
    return Record(text, spans or [], [], id, complete=spans is not None, location=row.location)


def _read_docbin(file: InputFile, options: ReaderOptions) -> Iterator[Record | ReadError]:
    key = options.spans_key
    for number, doc in enumerate(load_docbin(file).get_docs(Vocab()), 1):
        spans = None
        if options.keep_entities and (
            doc.has_annotation("ENT_IOB") if key is None else get_span_group(doc, key) is not None
        ):
            spans = [Mention(s.start_char, s.end_char, s.label_, s.kb_id_ or None) for s in get_mentions(doc, key)]
        yield _make_record(Fields({"text": doc.text, "id": doc._.doc_id}, f"{file.name}, document {number}"), spans)
