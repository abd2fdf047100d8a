"""Exclusive write access to a run. Writing the manifest commits a change."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from duckdb import DuckDBPyConnection

from ..aggregation.name_resolver import resolve_names
from ..aggregation.resolution import AliasRule, EntityResolver
from ..io.directories import MANIFEST, SHARDS, has_run_files
from ..io.object_storage import Mirror
from ..io.outputs import create_staging_directory, publish_file
from ..schema.errors import InputError
from .aggregation import write_tables
from .database import diagnose_query_errors, run_queries
from .manifest import CORRUPT_RUN_HINT, Manifest, list_shards, read_manifest, write_manifest
from .shards import (
    SCHEMAS,
    ShardTables,
    add_shard_views,
    build_shard_tables,
    get_shard_path,
    get_shard_schemas,
    write_shard,
)
from .sync import write_synced_shard
from .tables import TABLES, open_tables

# A command that is killed before it writes the manifest leaves its staging directory. 0.1.2 used `.extract*` names.
_IGNORED_ENTRY = re.compile(r"\..+\.relation-fusion|\.extract(\.lock|-scratch)|\.DS_Store")


def is_run(directory: Path) -> bool:
    with suppress(InputError, OSError):  # On object storage, a new run has no directory of shards.
        return has_run_files(directory) or ((directory / MANIFEST).is_file() and bool(read_manifest(directory)))
    return False


def require_writable(run: Path) -> None:
    """Raise `InputError` unless `run` is absent, an empty directory, or a run that this release can read."""
    if (run / MANIFEST).exists():
        read_manifest(run)
    elif run.exists() and (run.is_file() or not all(_IGNORED_ENTRY.fullmatch(path.name) for path in run.iterdir())):
        raise InputError(f"{run} exists and is not a run: it has no {MANIFEST}. Choose a new or empty directory.")


class RunStore:
    """Every change to `run` is also made to `mirror`, if there is one.

    Object storage has no locks. So a command first puts its id in the manifest, and stops if that has since changed.
    """

    def __init__(self, run: Path, expected: Manifest, staging_directory: Path, mirror: Mirror | None) -> None:
        self.run, self.staging_directory, self._mirror = run, staging_directory, mirror
        self.manifest = read_manifest(run) if (run / MANIFEST).exists() else expected
        self._writer_id, self._resolver_config = uuid4().hex, expected.resolver
        for path in get_shard_schemas(run, self.manifest):
            if not path.is_file():
                raise InputError(f"{path} is missing. {CORRUPT_RUN_HINT}")
        if not self.manifest.shard_indices:
            self.manifest = replace(expected, aliases=self.manifest.aliases)
            self._begin_writing()
        elif self.manifest.model != expected.model:
            raise InputError(
                f"{run} was made with another model or other settings (digest {self.manifest.model[:12]}, not "
                f"{expected.model[:12]}), so the scores differ. Give the same model, or extract into a new directory."
            )
        for name in (".extract-scratch", f".{MANIFEST}.relation-fusion"):  # Staging directories of earlier releases.
            shutil.rmtree(run / name, ignore_errors=True)

    def add_shard(self, results: Sequence[ShardTables]) -> None:
        """Write `results` as the next shard."""
        write_shard(results, self.staging_directory)
        self._commit_shard()

    def sync_shards(self, input_index: Path) -> None:
        """Replace the shards by one with their results for `input_index`, unless that would change nothing."""
        if not self.manifest.names_have_doc_ids:  # The names of one document cannot be removed, so none is kept.
            write_shard([build_shard_tables({})], self.staging_directory)
        elif not self.query_shards(partial(write_synced_shard, input_index, self.staging_directory)):
            return
        self._commit_shard(first_shard=self.manifest.next_shard, names_have_doc_ids=True)
        self._delete_unlisted_shards()

    def query_shards[T](self, function: Callable[[DuckDBPyConnection], T]) -> T:
        """Return the result of `function` for a database that has a view of each table of the shards."""

        def add_views_and_call(database: DuckDBPyConnection) -> T:
            add_shard_views(database, self.run, self.manifest)
            return function(database)

        with diagnose_query_errors(get_shard_schemas(self.run, self.manifest), CORRUPT_RUN_HINT, self.run):
            return run_queries(add_views_and_call, self.staging_directory)

    def set_aliases(self, rules: list[AliasRule]) -> None:
        """Replace the alias rules of the run. If they differ, it is unfinished until its tables are rebuilt."""
        if rules != self.manifest.aliases:
            self._begin_writing()
            self._update_manifest(aliases=rules)

    def is_finished(self) -> bool:
        with suppress(InputError), open_tables(self.run):
            return (self.run / "documents.parquet").exists() and self.manifest.resolver == self._resolver_config
        return False

    def build_tables(self, resolver: EntityResolver = resolve_names) -> None:
        """Build the tables from the shards. The run is marked unfinished until all of them are published."""
        self._begin_writing()
        self.query_shards(partial(write_tables, self.manifest, resolver, self.staging_directory))
        for name in (*TABLES, "documents"):
            self.publish_file(self.run / f"{name}.parquet")
        self._update_manifest(shards=self.manifest.next_shard, resolver=self._resolver_config, writer="", finished=True)

    def publish_file(self, path: Path) -> None:
        """Move the file of the same name from the staging directory to `path`, in the run."""
        path.parent.mkdir(exist_ok=True)
        self._require_ownership()
        publish_file(self.staging_directory / path.name, path)
        if self._mirror:
            self._mirror.upload(path)

    def _require_ownership(self) -> None:
        if self._mirror:
            self._mirror.require_unchanged(self.run / MANIFEST)

    def _begin_writing(self) -> None:
        if self.manifest.writer != self._writer_id:
            self._update_manifest(writer=self._writer_id, finished=False)
            (self.run / SHARDS).mkdir(exist_ok=True)
            self._delete_unlisted_shards()

    def _commit_shard(self, **changes: Any) -> None:
        self._begin_writing()
        for name in SCHEMAS:
            self.publish_file(get_shard_path(self.run, self.manifest.next_shard, name))
        self._update_manifest(next_shard=self.manifest.next_shard + 1, **changes)

    def _delete_unlisted_shards(self) -> None:
        for index, directory in list_shards(self.run).items():
            if index not in self.manifest.shard_indices:
                self._require_ownership()
                if self._mirror:
                    self._mirror.delete_directory(directory)
                shutil.rmtree(directory)

    def _update_manifest(self, **changes: Any) -> None:
        self.manifest = replace(self.manifest, **changes)
        write_manifest(self.staging_directory, self.manifest)
        self.publish_file(self.run / MANIFEST)


@contextmanager
def open_store(run: Path, expected: Manifest, mirror: Mirror | None = None) -> Iterator[RunStore]:
    """Yield the locked store of `run`, which is created if absent. Its shards must be from the model of `expected`."""
    require_writable(run)
    with create_staging_directory(run / SHARDS) as staging_directory:  # Inside `run`, which may be a mount point.
        try:
            yield RunStore(run, expected, staging_directory, mirror)
        except OSError as error:
            raise InputError(f"{run}: stopped early ({error}). Fix it and run the command again to resume.") from error
