"""`run.json`, which identifies the model of a run and its shards, and records whether its tables are up to date."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ..aggregation.resolution import AliasRule
from ..aggregation.scores import FactSettings
from ..io.directories import MANIFEST, SHARDS
from ..io.outputs import write_atomically
from ..schema.errors import InputError

FORMAT_VERSION = 3
CORRUPT_RUN_HINT = "Copy the run again, or extract into a new directory."


@dataclass
class Manifest:
    """The field names are the keys of `run.json`."""

    model: str  # A digest of the pipeline's weights and settings.
    rules: FactSettings
    bags: bool = True  # Whether the facts come from `atfe_bag`, rather than from mention-level relations.
    first_shard: int = 0
    next_shard: int = 0
    shards: int = 0  # The value of `next_shard` when the run last finished.
    names_have_doc_ids: bool = True  # False while the run has shards of format 1.
    first_linked_shard: int = 0  # The shards before it have format 1 or 2: no coreference links and no votes.
    # The config of the entity resolver. It is None while the tables are those of format 1 or 2.
    resolver: dict[str, Any] | None = field(default_factory=dict)
    aliases: list[AliasRule] = field(default_factory=list)
    writer: str = ""  # While the run is unfinished, a random id of the command that last wrote it.
    finished: bool = False
    format: int = FORMAT_VERSION

    @property
    def shard_indices(self) -> range:
        """Any other shard in the run's directory is uncommitted or replaced."""
        return range(self.first_shard, self.next_shard)


def list_shards(run: Path) -> dict[int, Path]:
    """Return the shard directories that exist in `run`, by index."""
    return {int(path.name): path for path in (run / SHARDS).glob("*") if path.name.isdecimal()}


def _migrate_format_1(manifest: Manifest, run: Path) -> Manifest:
    """In format 1, a shard was committed by renaming its directory, and its `names` had no `doc_id`."""
    next_shard = max([manifest.shards, *(index + 1 for index in list_shards(run))])
    return replace(manifest, next_shard=next_shard, names_have_doc_ids=False, format=2)


def _migrate_format_2(manifest: Manifest) -> Manifest:
    """In format 2, entities were resolved only within documents. The files are migrated when they are read."""
    return replace(manifest, first_linked_shard=manifest.next_shard, resolver=None, format=3)


def write_manifest(run: Path, manifest: Manifest) -> None:
    with write_atomically(run / MANIFEST) as path:
        path.write_text(json.dumps({**asdict(manifest), "rules": manifest.rules._asdict()}, indent=2), encoding="utf-8")


def read_manifest(run: Path) -> Manifest:
    path = run / MANIFEST
    if not path.is_file():
        raise InputError(f"{run} is not a run: it has no {MANIFEST}. Name an output of `relation-fusion extract`.")
    try:
        saved = json.loads(path.read_bytes())
        if saved["format"] <= FORMAT_VERSION:
            aliases = [AliasRule(*rule) for rule in saved.get("aliases", ())]
            manifest = Manifest(**{**saved, "rules": FactSettings(**saved["rules"]), "aliases": aliases})
            manifest = _migrate_format_1(manifest, run) if manifest.format == 1 else manifest
            return _migrate_format_2(manifest) if manifest.format == 2 else manifest
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is corrupt ({type(error).__name__}: {error}). {CORRUPT_RUN_HINT}") from None
    raise InputError(
        f"{run} has format {saved['format']}, and this release reads up to {FORMAT_VERSION}. Upgrade relation-fusion."
    )
