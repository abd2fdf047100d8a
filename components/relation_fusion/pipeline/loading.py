"""Loading a pipeline on the requested device, and inspecting what it annotates."""

from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from srsly.msgpack.exceptions import UnpackException

from ..backends.spacy_ops import use_torch_products
from ..io.provenance import require_local_path
from ..schema.errors import InputError

DEFAULT_BASE = "en_core_web_sm"


def load_pipeline(name: str | Path) -> Language:
    require_local_path(name)
    try:
        return use_torch_products(spacy.load(name))
    except (OSError, ImportError) as error:
        if str(name) == DEFAULT_BASE:
            raise InputError(
                f"The base pipeline is not installed. Run `python -m spacy download {DEFAULT_BASE}`, or give "
                "--base another pipeline, or --base blank:en to go without a parse."
            ) from None
        raise InputError(
            f"'{name}' is neither an installed pipeline nor a directory that contains one. {error}"
        ) from None
    except InputError:
        raise
    except (ValueError, EOFError, UnpackException) as error:  # What spaCy's config, JSON and msgpack readers raise.
        reason = " ".join(str(error).split())[:500] or type(error).__name__
        raise InputError(
            f"'{name}' cannot be loaded ({reason}). If it is corrupt, copy or install it again."
        ) from error


def load_component(pipeline: str, name: str) -> Any:
    nlp = load_pipeline(pipeline)
    if name not in nlp.component_names:
        raise InputError(f"The pipeline '{pipeline}' has no component '{name}'; it has {nlp.component_names}.")
    return nlp.get_pipe(name)


def activate_gpu(gpu_id: int) -> None:
    if gpu_id >= 0:
        try:
            spacy.require_gpu(gpu_id)
        except ValueError as error:
            raise InputError(f"{error}. Install the extra `cuda12` or `cuda13`, or use --gpu-id -1.") from None


def has_parser(nlp: Language) -> bool:
    return any("token.dep" in nlp.get_pipe_meta(name).assigns for name in nlp.pipe_names)


def get_entity_labels(nlp: Language) -> set[str]:
    """Return the labels that `nlp` can put in `doc.ents`."""
    setters = [pipe for name, pipe in nlp.pipeline if "doc.ents" in nlp.get_pipe_meta(name).assigns]
    return {label for pipe in setters for label in getattr(pipe, "labels", ())}
