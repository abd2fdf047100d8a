"""The `extract` workflow: read texts, run the pipeline, store shards, and build the tables."""

import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

from tqdm import tqdm

from ..data.batches import SourceDocument, make_batches
from ..data.conversion import format_diagnostics
from ..formats.text_rows import TextColumns
from ..formats.texts import TEXT_SUFFIXES, ReaderOptions, read_texts
from ..io.object_storage import is_within, open_input
from ..io.provenance import require_not_input
from ..io.schema_file import SchemaSource
from ..pipeline.loading import activate_gpu, load_pipeline
from ..pipeline.schema_pipeline import create_schema_pipeline
from ..schema.errors import InputError
from ..schema.record import Diagnostics, Record
from .alias_file import read_alias_rules
from .cluster import map_on_cluster, require_ray
from .deduplication import REJECTS, DocumentDeduplicator, make_input_documents, open_deduplicator
from .extractor import Extractor
from .locations import open_writable_run
from .manifest import Manifest
from .pipeline_files import compute_pipeline_digest
from .shards import ShardTables
from .store import RunStore, is_run, open_store, require_writable
from .sync import count_changes, write_input_index
from .tables import open_tables
from .workers import choose_worker_count, map_in_processes

STALE_DOCUMENTS = "stale documents in the run: edited, renamed or not in this input. --sync updates or removes them"


class Executor(NamedTuple):
    """Where the pipeline runs. The default is the CPU, with `choose_worker_count` processes."""

    worker_count: int | None = None
    ray_address: str | None = None
    gpu_id: int | None = None

    def select_device(self) -> None:
        gpu_id = -1 if self.gpu_id is None else self.gpu_id
        if gpu_id >= 0 and self.ray_address is not None:
            raise InputError(f"--gpu-id {gpu_id} is for one machine. To use several GPUs, give --ray without it.")
        if self.ray_address is not None:
            require_ray(self.ray_address)
        activate_gpu(gpu_id)

    def map_batches(
        self, extractor: Extractor, model: Path, batches: Iterable[list[SourceDocument]]
    ) -> Generator[ShardTables, None, None]:
        """Yield the tables of each of `batches`, in order. `model` is the directory of the pipeline of `extractor`."""
        worker_count, address, gpu_id = self
        if address is not None:
            return map_on_cluster(model, batches, address, actor_count=worker_count, allow_gpus=gpu_id is None)
        if worker_count is None and (gpu_id is None or gpu_id < 0):
            worker_count, batches = choose_worker_count(batches)
        if worker_count is not None and worker_count > 1:
            return map_in_processes(extractor, model, batches, worker_count, -1 if gpu_id is None else gpu_id)
        return (extractor(batch) for batch in batches)


class RunSummary(NamedTuple):
    lines: list[str]
    rejected_count: int


def extract_corpus(
    model: str | Path,
    texts: str | Path,
    run: str | Path,
    *,
    columns: TextColumns = TextColumns(),  # noqa: B008  (immutable)
    use_gold_entities: bool = True,
    executor: Executor = Executor(),  # noqa: B008
    encoding: str | None = None,
    sync: bool = False,
    overwrite: bool = False,
    aliases: Path | None = None,
    schema: SchemaSource | None = None,
) -> RunSummary:
    """Apply `model` to the `texts` that `run` lacks, update the tables of `run`, and return a summary.

    texts, run: paths, or URLs of object storage
    sync: also update and remove the documents of `run` that differ from `texts`
    overwrite: allow `sync` to discard most of them
    aliases: a table of names to merge, which replaces the one that `run` has stored
    schema: find its labels between the entities of `model`, instead of the labels of `model`
    """
    if overwrite and not sync:
        raise InputError("--overwrite only lets --sync discard most of a run. Add --sync, or omit --overwrite.")
    if is_within(texts, run):
        raise InputError(f"Writing {run} would overwrite the input {texts}. Choose another output.")
    alias_rules = None if aliases is None else read_alias_rules(aliases)
    executor.select_device()
    with ExitStack() as stack:
        directory, mirror = stack.enter_context(open_writable_run(run))
        path = stack.enter_context(open_input(texts, purpose=f"input of {directory.resolve()}"))
        require_not_input(directory, [path, aliases])
        require_writable(directory)
        if schema is not None:  # The digest and the workers of a cluster read a pipeline's files.
            nlp, model_directory = (
                create_schema_pipeline(schema, model),
                Path(stack.enter_context(TemporaryDirectory())),
            )
            nlp.to_disk(model_directory)
        else:
            nlp = load_pipeline(model)
            model_directory = Path(nlp.path or model)
        extractor, diagnostics = Extractor(nlp), Diagnostics()
        digest = compute_pipeline_digest(model_directory)
        options = ReaderOptions(
            columns, use_gold_entities, extractor.spans_key, skip_directory=is_run, encoding=encoding
        )
        items = read_texts(path, diagnostics, options)
        if (first_item := next(items, None)) is None:
            raise InputError(f"{texts}: found no texts. Give files that end in {', '.join(TEXT_SUFFIXES)}.")
        settings, resolver_config = extractor.get_fact_settings(), extractor.get_resolver_config()
        manifest = Manifest(digest, settings, bags=extractor.bag is not None, resolver=resolver_config)
        store = stack.enter_context(open_store(directory, manifest, mirror))
        input_index = None
        if sync and store.manifest.shard_indices:
            input_index = _remove_stale_documents(store, path, options, diagnostics, overwrite=overwrite)
        if alias_rules is not None:
            store.set_aliases(alias_rules)
        start_time = perf_counter()
        with open_deduplicator(store, diagnostics) as deduplicator:
            batches = make_batches(deduplicator.select_new_documents(chain([first_item], items)))
            with closing(executor.map_batches(extractor, model_directory, batches)) as results:
                added_count = _store_results(results, store, deduplicator)
            diagnostics[STALE_DOCUMENTS] = deduplicator.count_stale_documents()
        seconds = perf_counter() - start_time
        if not store.manifest.shard_indices:
            raise InputError("\n  ".join([f"No text could be read. See {run}/{REJECTS}.", *deduplicator.first_reasons]))
        if input_index and added_count:
            store.sync_shards(input_index)  # This moves the added documents to their positions in the input.
        if not store.is_finished():
            store.build_tables(extractor.resolver)
        return _summarize_run(directory, str(run).rstrip("/"), deduplicator, added_count, seconds)


def _remove_stale_documents(
    store: RunStore, texts: Path, options: ReaderOptions, diagnostics: Diagnostics, *, overwrite: bool
) -> Path:
    """Make `store` keep only the results for `texts`, count the changes, and return the index of `texts`."""
    input_index = store.staging_directory / "input.parquet"
    records = (item for item in read_texts(texts, Diagnostics(), options) if isinstance(item, Record))
    write_input_index(make_input_documents(records), input_index)
    changes = store.query_shards(partial(count_changes, input_index))
    if not overwrite:
        changes.require_plausible(store.run, texts)
    diagnostics.update(changes.get_diagnostics())
    store.sync_shards(input_index)
    return input_index


def _store_results(results: Iterator[ShardTables], store: RunStore, deduplicator: DocumentDeduplicator) -> int:
    """Write `results` to `store` as shards, and return the number of documents added."""
    added_count = 0
    with tqdm(desc="Extracting", unit=" documents", smoothing=0, mininterval=1 if sys.stderr.isatty() else 30) as bar:
        while True:
            shard = []
            # Shards grow, so that an interrupted short run loses little work, and a long run has few files.
            for result in islice(results, min(2 + store.manifest.next_shard, 128)):
                shard.append(result)
                added_count += len(result["documents"])
                bar.update(len(result["documents"]))
                for failure in result["failures"].to_pylist():
                    deduplicator.reject_document(failure["doc_id"], failure["reason"])
                for row in result["diagnostics"].to_pylist():
                    deduplicator.diagnostics[row["reason"]] += row["count"]
            if not shard:
                return added_count
            store.add_shard(shard)


def _summarize_run(
    directory: Path, run: str, deduplicator: DocumentDeduplicator, added_count: int, seconds: float
) -> RunSummary:
    with open_tables(directory) as database:
        counts = [f"{len(database.table(name)):,} {name}" for name in ("relations", "entities", "facts")]
    lines = [
        f"Documents: {added_count:,} added ({added_count / seconds:,.1f} per second), "
        f"{deduplicator.stored_count:,} already in the run, {deduplicator.rejected_count:,} rejected",
        *format_diagnostics(deduplicator.diagnostics),
        f"{run}: {', '.join(counts)}",
    ]
    if reasons := deduplicator.first_reasons:
        lines += [f"{run}/{REJECTS} lists every rejection, starting with:", *(f"  {reason}" for reason in reasons)]
    return RunSummary(lines, deduplicator.rejected_count)
