"""The reader for `extract --aliases`."""

from pathlib import Path

from ..aggregation.resolution import AliasRule
from ..aggregation.spelling import normalize_name
from ..formats.validation import require_serializable
from ..io.headers import ColumnSet, TableSchema
from ..io.invalid_records import raise_errors
from ..io.tables import get_cell, read_rows
from ..schema.errors import InputError

_SCHEMA = TableSchema(
    [ColumnSet({"alias": ["alias", "synonym"], "name": ["name", "entity"]}, {"type": ["type"]})],
    hint="Name the columns alias and name.",
)


def read_alias_rules(path: Path) -> list[AliasRule]:
    """Return the sorted rules of the table `path`. Raise `InputError` if two contradict each other or form a chain."""
    rules: dict[str, dict[str, tuple[AliasRule, str]]] = {}
    for row in raise_errors(read_rows(path, _SCHEMA)):
        rule = AliasRule(*(get_cell(row, column) for column in AliasRule._fields))
        require_serializable([rule._asdict()], row.location)
        if not rule.alias or not rule.name:
            column = "name" if rule.alias else "alias"
            raise InputError(f"{row.location}: the row has no {column}. Fill it in, or remove the row.")
        by_type = rules.setdefault(normalize_name(rule.alias), {})
        first, location = by_type.setdefault(rule.type, (rule, row.location))
        if first.name != rule.name:
            raise InputError(
                f"{row.location}: the alias {rule.alias!r} has the name {rule.name!r}, but {first.name!r} at "
                f"{location}. Remove one row, or give each its entity type in a column `type`."
            )
    located_rules = sorted(item for by_type in rules.values() for item in by_type.values())
    for rule, location in located_rules:
        key = normalize_name(rule.name)
        for other, other_location in rules.get(key, {}).values():
            is_same_type = not rule.type or other.type in ("", rule.type)
            if is_same_type and key != normalize_name(rule.alias) and other.name != rule.name:
                raise InputError(
                    f"{location}: the name {rule.name!r} is itself an alias of {other.name!r} at {other_location}. "
                    "Give both rows the same name."
                )
    return [rule for rule, _ in located_rules]
