"""A cache for results that one component computes and the next one reads."""

from collections.abc import Hashable, Mapping, Sized
from threading import Lock
from typing import Any


class HandoffCache[Value: Sized]:
    """Holds values up to a total length of `capacity`, and evicts the oldest. It is empty after pickling."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self._size, self._lock = capacity, 0, Lock()
        self._values: dict[Hashable, Value] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.capacity,)

    def update(self, values: Mapping[Any, Value]) -> None:
        with self._lock:
            for key, value in values.items():
                self._size += len(value) - len(self._values.get(key, ()))
                self._values[key] = value
            while self._size > self.capacity:
                self._size -= len(self._values.pop(next(iter(self._values))))

    def get(self, key: Hashable) -> Value | None:
        return self._values.get(key)

    def pop(self, key: Hashable) -> Value | None:
        with self._lock:
            value = self._values.pop(key, None)
            self._size -= 0 if value is None else len(value)
        return value
