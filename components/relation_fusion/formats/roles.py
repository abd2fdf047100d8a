"""The direction of a relation whose two arguments have role names, in any order."""

import string

from ..schema.record import Diagnostics
from .labels import get_label_key

_DIRECTED_ROLES = {
    ("head", "tail"), ("subject", "object"), ("subj", "obj"), ("source", "target"), ("from", "to"),
    ("governor", "dependent"),
}  # fmt: skip


class RoleOrder:
    """Gives all relations with the same label and roles one direction: the order in which they were first added."""

    def __init__(self) -> None:
        self.orders: dict[tuple[str, frozenset[str]], tuple[str, str]] = {}

    def add_roles(self, label: str, first: str, second: str) -> tuple[str, str]:
        """Return the roles of the head and the tail."""
        roles = first.lower(), second.lower()
        return self.orders.setdefault((get_label_key(label), frozenset(roles)), roles)

    def is_reversed(self, label: str, first: str, second: str, diagnostics: Diagnostics) -> bool:
        """Return whether the argument with the role `first` is the tail."""
        first, second = first.lower(), second.lower()
        if first.rstrip(string.digits) == second.rstrip(string.digits):
            return first > second
        if (first, second) in _DIRECTED_ROLES or (second, first) in _DIRECTED_ROLES:
            return (second, first) in _DIRECTED_ROLES
        head, tail = self.add_roles(label, first, second)
        diagnostics[f"relations labelled '{label}', directed from the role '{head}' to '{tail}'"] += 1
        return head != first
