"""The `distant` command: a table of facts and raw texts to a directory of training data."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from spacy.language import Language

from ..data.conversion import format_diagnostics, write_jsonl
from ..data.validation import get_entity_labels
from ..formats.options import AnnotationOptions
from ..formats.texts import DOCUMENT_SUFFIXES, ReaderOptions, ReadError, read_texts
from ..io.invalid_records import filter_valid, map_valid
from ..io.outputs import create_staging_directory, replace_directory, require_movable
from ..io.provenance import record_output, require_not_input, require_replaceable
from ..pipeline.loading import load_pipeline
from ..schema.errors import InputError
from ..schema.record import Diagnostics, Record
from . import summary
from .bags import BagSelection
from .knowledge_base import KnowledgeBase
from .matching import MentionMatcher
from .mention_statistics import MentionStatistics
from .sentences import CandidateSentence, SentenceSpool, find_sentences, parse_texts, tokenize_text
from .triples import read_aliases, read_triples

OUTPUT_NAMES = TRAIN, DEV, UNMATCHED = "train.jsonl", "dev.jsonl", "unmatched.jsonl"


def label_texts(
    triples: Path,
    texts: Path,
    output: Path,
    *,
    base: str,
    aliases: Path | None,
    symmetric: Sequence[str],
    negatives: float,
    dev_share: float,
    overwrite: bool = False,
    encoding: str | None = None,
    skip_invalid: bool = False,
) -> list[str]:
    """Label `texts` from `triples`, write the directory `output`, and return the lines of a summary."""
    if not (negatives >= 0 and 0 <= dev_share < 1):
        raise InputError(f"--negatives ({negatives}) must be at least 0, and --dev-share ({dev_share}) in [0, 1).")
    require_not_input(output, [triples, texts, aliases])
    require_movable(output)
    _check_output(output, overwrite)
    diagnostics, options = Diagnostics(), AnnotationOptions(encoding=encoding, skip_invalid=skip_invalid)
    facts = read_triples(triples, diagnostics, options)
    kb = KnowledgeBase(facts, read_aliases(aliases, diagnostics, options) if aliases else [], symmetric, diagnostics)
    statistics = MentionStatistics(kb)
    nlp, target = load_pipeline(base), output.resolve()
    with create_staging_directory(target) as staging_directory:
        matches = _match_texts(texts, nlp, statistics, diagnostics, options)
        sentences = SentenceSpool(staging_directory / "sentences", matches)
        if not statistics.text_count:
            raise InputError(f"{texts}: found no texts. Give .txt files, or JSON Lines with a 'text' on each line.")
        bags = BagSelection(kb, statistics.infer_types(), sentences, negatives, dev_share)
        unmatched = summary.find_unmatched(kb, statistics.entity_types, bags.positive_bag_sizes)
        problems = [
            *summary.describe_unmatched(unmatched),
            *summary.describe_ambiguous(kb),
            *format_diagnostics(diagnostics),
        ]
        if not bags.positive_bag_sizes:
            hint = f"No fact of {triples.name} has both its names in one sentence of {texts}. Write the names as "
            raise InputError("\n".join([f"{hint}the texts do, or give --aliases.", *problems]))
        (result := staging_directory / "result").mkdir()
        splits = _write_splits(bags, sentences, result, output)
        rows = (json.dumps(row, ensure_ascii=False) + "\n" for row in unmatched)
        (result / UNMATCHED).write_text("".join(rows), encoding="utf-8")
        # The directory is checked again, because it may have changed during a long run.
        replace_directory(target, result, keep=_check_output(output, overwrite))
        for name in OUTPUT_NAMES:
            if (target / name).is_file():
                record_output(target / name, "distant")
    return [
        f"Texts: {statistics.text_count:,}",
        *summary.describe_matches(bags),
        *splits,
        *problems,
        *summary.describe_warnings(bags, get_entity_labels(nlp)),
    ]


def _read_records(texts: Path, diagnostics: Diagnostics, encoding: str | None) -> Iterator[Record | InputError]:
    """Yield the records of `texts`, with the location as the default id."""
    # A directory may also contain the table of facts, so its tables are not read.
    options = ReaderOptions(
        keep_entities=False, directory_suffixes=DOCUMENT_SUFFIXES, keep_crlf=True, encoding=encoding
    )
    for item in read_texts(texts, diagnostics, options):
        if isinstance(item, ReadError):
            yield InputError(item.reason)
        else:
            yield replace(item, id=item.location) if item.id is None else item


def _match_texts(
    texts: Path, base: Language, statistics: MentionStatistics, diagnostics: Diagnostics, options: AnnotationOptions
) -> Iterator[CandidateSentence]:
    matcher = MentionMatcher(statistics.kb, diagnostics)
    items = map_valid(partial(tokenize_text, base=base), _read_records(texts, diagnostics, options.encoding))
    parsed = parse_texts(filter_valid(items, diagnostics, skip_invalid=options.skip_invalid), base)
    results = map_valid(lambda pair: find_sentences(*pair, matcher), parsed)
    for mentions, sentences in filter_valid(results, diagnostics, skip_invalid=options.skip_invalid):
        statistics.add_text(mentions)
        yield from sentences


def _write_splits(bags: BagSelection, sentences: SentenceSpool, directory: Path, output: Path) -> list[str]:
    lines = []
    for name, dev in ((TRAIN, False), (DEV, True)):
        if dev and not bags.dev_pairs:  # `train` would reject an empty file.
            lines.append(f"There is no {DEV}: it requires two matched pairs, and a --dev-share above 0.")
            continue
        records = (bags.make_record(sentence, dev=dev) for sentence in sentences)
        counts = write_jsonl((record for record in records if record.relations), directory / name)
        lines.append(f"{output / name}: {summary.describe_split(bags, counts['documents'], dev=dev)}")
    return lines


def _check_output(output: Path, overwrite: bool) -> list[str]:
    """Raise `InputError` if the directory `output` may not be replaced. Return the names of the entries to keep."""
    if output.is_file():
        raise InputError(f"{output} is a file. Name a directory to write.")
    for name in OUTPUT_NAMES:
        require_replaceable(output / name, command="distant", overwrite=overwrite)
    other_names = sorted(path.name for path in output.glob("*") if path.name not in OUTPUT_NAMES or path.is_dir())
    if other_names and not overwrite:
        raise InputError(
            f"{output} contains other files, such as {other_names[0]}. Choose another output, or give --overwrite "
            "to write beside them."
        )
    return other_names
