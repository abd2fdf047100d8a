"""Pretrained word vectors from a spaCy pipeline, or from a word2vec or GloVe file."""

import gzip
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import spacy
from spacy.strings import get_string_id
from spacy.vocab import Vocab
from thinc.api import NumpyOps

from ..schema.errors import InputError

MAX_VECTOR_COUNT = 200_000
"""Vector tables are sorted by word frequency, and further rows would mainly increase the model size."""


class WordVectors(NamedTuple):
    hashes: np.ndarray
    """The words' spaCy hashes as signed integers, ascending."""
    rows: np.ndarray
    vectors: np.ndarray


def load_vectors(source: str | None, vocab: Vocab) -> WordVectors:
    """Return the vectors of the file or pipeline `source`, or else those of `vocab`, which may have none."""
    if source is not None and Path(source).is_file():
        entries = list(islice(_read_vector_file(Path(source)), MAX_VECTOR_COUNT))
        rows = {get_string_id(word): row for row, (word, _) in enumerate(entries)}
        table = np.array([vector for _, vector in entries])
    else:
        try:
            vectors = (vocab if source is None else spacy.load(source).vocab).vectors
        except OSError:
            raise InputError(f"The word vectors '{source}' are neither a file nor an installed pipeline.") from None
        rows = {key: row for key, row in vectors.key2row.items() if row < MAX_VECTOR_COUNT}
        table = NumpyOps().asarray2f(vectors.data[: max(rows.values(), default=0) + 1])
    if not rows:
        if source is not None:
            raise InputError(f"'{source}' has no word vectors. Try en_core_web_md, or a word2vec or GloVe file.")
        return WordVectors(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros((0, 0), np.float32))
    hashes = np.array(list(rows), dtype=np.uint64).view(np.int64)
    order = hashes.argsort()
    return WordVectors(hashes[order], np.array(list(rows.values()))[order], table / table.std())


def _read_vector_file(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the entries of a GloVe or word2vec file: text or binary (`.bin`), optionally gzipped."""
    number = 1
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            first = file.readline().decode("utf-8-sig")
            fields = first.split()
            has_header = len(fields) == 2 and all(field.isdigit() for field in fields)
            width = int(fields[1]) if has_header else len(fields) - 1
            if ".bin" in path.suffixes:
                for number in range(2, int(fields[0]) + 2):  # noqa: B007  (the error message reads it)
                    word = b"".join(iter(lambda: file.read(1) or b" ", b" ")).strip().decode(errors="replace")
                    yield word, np.frombuffer(file.read(4 * width), dtype="<f4").reshape(width)
                return
            lines = chain(["" if has_header else first], map(bytes.decode, file))
            for number, line in enumerate(lines, 1):  # noqa: B007
                if line.strip():
                    word, *values = line.rstrip().rsplit(" ", width)
                    yield word, np.array(values, dtype=np.float32).reshape(width)
    except (ValueError, IndexError, OSError, EOFError) as error:
        raise InputError(
            f"{path}, entry {number}: expected a word and its vector ({error}). Give a word2vec or GloVe file."
        ) from None
