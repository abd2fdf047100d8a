"""A reader yields an invalid record as its `InputError`, and continues. These functions list or skip the errors."""

from collections.abc import Callable, Iterable, Iterator

from ..schema.errors import InputError
from ..schema.record import Diagnostics

MAX_LISTED_ERRORS = 20
_SKIPPED = "invalid records or files, skipped"


def catch_error[**P, T](function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T | InputError:
    """Return the result of `function`, or the `InputError` that it raises."""
    try:
        return function(*arguments, **options)
    except InputError as error:
        return error


def map_valid[T, U](function: Callable[[T], U | None], items: Iterable[T | InputError]) -> Iterator[U | InputError]:
    """Yield the result or the error of `function` for each of `items`. Errors pass through, and None is dropped."""
    for item in items:
        if (result := item if isinstance(item, InputError) else catch_error(function, item)) is not None:
            yield result


def catch_file_error[T](items: Iterable[T | InputError]) -> Iterator[T | InputError]:
    """Yield the `items` of one file, and then the error that ends them, if any."""
    is_started = False
    try:
        for item in items:
            is_started = True
            yield item
    except InputError as error:
        yield InputError(f"{error} The rest of the file was not read.") if is_started else error


def raise_errors[T](items: Iterable[T | InputError]) -> Iterator[T]:
    """Yield `items`, and raise the first one that is an error."""
    for item in items:
        if isinstance(item, InputError):
            raise item
        yield item


def filter_valid[T](items: Iterable[T | InputError], diagnostics: Diagnostics, *, skip_invalid: bool) -> Iterator[T]:
    """Yield the `items` that are not errors. With `skip_invalid` the errors are counted, and else raised together."""
    messages: list[str] = []
    error_count = valid_count = 0
    for item in items:
        if not isinstance(item, InputError):
            valid_count += 1
            if skip_invalid or not error_count:
                yield item
        elif skip_invalid:
            diagnostics[_SKIPPED] += 1
            if diagnostics[_SKIPPED] <= MAX_LISTED_ERRORS:
                diagnostics[f"skipped: {item}"] += 1
        elif (error_count := error_count + 1) <= MAX_LISTED_ERRORS:
            messages.append(str(item))
    if error_count > len(messages):
        messages.append(f"... and {error_count - len(messages):,} more.")
    if error_count and valid_count:
        messages.append(f"{error_count:,} invalid, {valid_count:,} valid. Give --skip-invalid to read only the valid.")
    if messages:
        raise InputError("\n".join(messages))
