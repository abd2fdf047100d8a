"""JSON Lines: one fact per line, with all its evidence and unaltered text."""

import json
from collections.abc import Iterable
from typing import Any, TextIO

from ..schema.facts import Evidence
from .selection import FactSelection


def write_jsonl(selection: FactSelection, file: TextIO) -> None:
    for fact in selection.iter_facts():
        file.write(to_json(fact.to_dict()) + "\n")


def serialize_evidence(evidence: Iterable[Evidence]) -> str:
    """Return `evidence` as JSON text, for graph databases, whose properties cannot be nested."""
    return to_json([item.to_dict() for item in evidence])


def to_json(value: Any) -> str:
    """Return `value` as one line of JSON. Unicode line separators are escaped, because some readers split at them."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.replace("\x85", r"\u0085").replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")
