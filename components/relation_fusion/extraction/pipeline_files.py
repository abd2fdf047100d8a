"""The files of a saved pipeline: its digest, and its transfer to another machine."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import spacy
from spacy.language import Language
from spacy.util import load_config

from ..backends.spacy_ops import use_torch_products


def _iter_files(directory: Path, entries: Iterable[str]) -> Iterator[tuple[str, Path]]:
    for entry in entries:
        for path in (directory / entry, *sorted((directory / entry).rglob("*"))):
            if path.is_file() and not path.name.startswith("."):
                yield path.relative_to(directory).as_posix(), path


def compute_pipeline_digest(directory: Path) -> str:
    """Return a digest of the enabled components, tokenizer and vectors of the pipeline in `directory`.

    It is computed from the files, because the config and bytes of a loaded pipeline depend on library versions.
    """
    config = load_config(directory / "config.cfg", interpolate=True)
    names = [name for name in config["nlp"]["pipeline"] if name not in config["nlp"].get("disabled", ())]
    components = [{**config["components"][name], "scorer": None} for name in names]
    for component in components:
        if component.get("factory") == "atfe_bag":  # Its resolver runs at aggregation, and affects no shard.
            component.pop("resolver", None)
    settings = [config["nlp"]["lang"], config["nlp"]["tokenizer"], names, components]
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for name, path in _iter_files(directory, ["tokenizer", "vocab", *names]):
        if name != "vocab/strings.json":  # It grows with every processed text, and affects no prediction.
            with path.open("rb") as file:
                digest.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def pack_pipeline(directory: Path) -> dict[str, bytes]:
    """Return the pipeline files in `directory`. An entity ruler restored from `nlp.to_bytes` can match nothing."""
    names = load_config(directory / "config.cfg", interpolate=True)["nlp"]["pipeline"]
    entries = ["config.cfg", "meta.json", "tokenizer", "vocab", *names]
    return {name: path.read_bytes() for name, path in _iter_files(directory, entries)}


def load_packed_pipeline(files: dict[str, bytes]) -> Language:
    with TemporaryDirectory() as directory:
        for name, content in files.items():
            (path := Path(directory, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return use_torch_products(spacy.load(directory))
