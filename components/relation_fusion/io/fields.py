"""Typed access to parsed JSON, so that a value of the wrong type raises a located `InputError`."""

import reprlib
from dataclasses import dataclass
from typing import Any

from ..schema.errors import InputError

_TYPE_NAMES = {str: "a string", int: "an integer", bool: "true or false", list: "a list", dict: "an object"}


def require_type[T](value: object, expected_type: type[T], name: str, location: str) -> T:
    """Return `value` as an `expected_type`. An error message refers to it as `name`."""
    # Data frames write integers as 3.0 in a column that has a missing value.
    if expected_type is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    if expected_type is list and isinstance(value, tuple):
        value = list(value)
    if type(value) is not expected_type:
        actual = "null" if value is None else reprlib.repr(value)
        raise InputError(f"{location}: {name} is {actual}. Make it {_TYPE_NAMES[expected_type]}.")
    return value


def require_list[T](values: object, item_type: type[T], name: str, location: str) -> list[T]:
    items = require_type(values, list, name, location)
    return [require_type(item, item_type, f"an item of {name}", location) for item in items]


def require_tuple(values: object, item_types: tuple[type, ...], name: str, location: str) -> list[Any]:
    """Return one leading item of the list `values` for each of `item_types`, as in [start, end, label]."""
    items = require_type(values, list, name, location)
    if len(items) < len(item_types):
        raise InputError(f"{location}: {name} is {reprlib.repr(items)}. Give it {len(item_types)} items.")
    return [require_type(items[i], item_type, f"an item of {name}", location) for i, item_type in enumerate(item_types)]


@dataclass(frozen=True, slots=True)
class Fields:
    """A JSON object or a table row, with its `location` and `name` for error messages."""

    data: dict[str, Any]
    location: str
    name: str = "the record"

    def __contains__(self, key: str) -> bool:
        return key in self.data

    def get_required[T](self, key: str, expected_type: type[T]) -> T:
        if key not in self.data:
            raise InputError(
                f"{self.location}: {self.name} has no '{key}'; its keys are {reprlib.repr(list(self.data))}. "
                "Add it, or name the file's format with --format."
            )
        return require_type(self.data[key], expected_type, f"'{key}' of {self.name}", self.location)

    def get[T](self, key: str, expected_type: type[T]) -> T | None:
        return None if self.data.get(key) is None else self.get_required(key, expected_type)

    def get_id(self, key: str) -> str | int | None:
        return self.get(key, int) if isinstance(self.data.get(key), int | float) else self.get(key, str)

    def get_range(self, start_key: str = "start", end_key: str = "end") -> tuple[int, int]:
        return self.get_required(start_key, int), self.get_required(end_key, int)

    def get_required_list[T](self, key: str, item_type: type[T]) -> list[T]:
        return require_list(self.get_required(key, list), item_type, f"'{key}'", self.location)

    def get_list[T](self, key: str, item_type: type[T]) -> list[T]:
        """Return the list under `key`, or an empty list if `key` is absent or null."""
        return [] if self.data.get(key) is None else self.get_required_list(key, item_type)

    def get_object(self, key: str) -> "Fields":
        return Fields(self.get_required(key, dict), self.location, f"'{key}'")

    def get_objects(self, key: str) -> list["Fields"]:
        return [Fields(item, self.location, f"an item of '{key}'") for item in self.get_list(key, dict)]

    def has_item_key(self, key: str, item_key: str) -> bool:
        """Return whether the list under `key` contains an object with `item_key`. Never raises, for detection."""
        items = self.data.get(key)
        return isinstance(items, list) and any(isinstance(item, dict) and item_key in item for item in items)
