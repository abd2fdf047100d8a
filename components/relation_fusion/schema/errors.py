"""The exception for errors that the user can fix."""


class InputError(ValueError):
    """Data, a setting or a saved model cannot be used. The message gives the location, the cause and the fix."""


def require_choice(setting: str, value: object, choices: tuple[str, ...]) -> None:
    """Raise `InputError` unless `value` is one of `choices`."""
    if value not in choices:
        raise InputError(f"{setting} must be one of {', '.join(choices)}; it is {value!r}.")
