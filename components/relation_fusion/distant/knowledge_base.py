"""The knowledge base: the entities of the table of facts, their names, and the relations between them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from ..aggregation.spelling import normalize_name
from ..schema.errors import InputError
from ..schema.record import Diagnostics
from .triples import Triple, TripleArgument

EntityPair = tuple[str, str]
"""The ids of a head and a tail."""

_NAME_ID_PREFIX = "name:"


class KnowledgeBase:
    def __init__(
        self,
        triples: Sequence[Triple],
        aliases: Sequence[tuple[str, str]],
        symmetric: Collection[str],
        diagnostics: Diagnostics,
    ) -> None:
        labels = {triple.label for triple in triples if triple.label}
        if unknown_labels := sorted(set(symmetric) - labels):
            raise InputError(
                f"--symmetric {unknown_labels[0]}: the table has no such label. Choose from {sorted(labels)}."
            )
        self.ids_by_name: dict[str, set[str]] = defaultdict(set)
        """The entity ids of each normalized name. A name with several ids is ambiguous."""
        self.lowercase_names: set[str] = set()
        """The normalized names that the table writes in lowercase."""
        self.types: dict[str, Counter[str]] = {}
        """The counts of the table's types for every entity id."""
        self.labels: dict[EntityPair, set[str]] = {}
        """The labels of every pair in the table. A known negative has none."""
        self.facts: dict[tuple[str, str, str], Triple] = {}
        """By head, label and tail, the first row that states each fact."""
        arguments = [argument for triple in triples for argument in (triple.head, triple.tail)]
        self._add_names(arguments, aliases, diagnostics)
        for triple in triples:
            self._add_fact(triple, triple.label in symmetric, diagnostics)

    def get_ambiguous_names(self) -> dict[str, list[str]]:
        return {name: sorted(ids) for name, ids in sorted(self.ids_by_name.items()) if len(ids) > 1}

    def _add_names(
        self, arguments: list[TripleArgument], aliases: Sequence[tuple[str, str]], diagnostics: Diagnostics
    ) -> None:
        for name, id, _ in arguments:
            if id:
                self._add_name(name, {id})
        explicit_ids = {argument.id for argument in arguments}
        for name, id, _ in arguments:
            if not id:  # Use the id that other rows give to this name.
                key = normalize_name(name)
                self._add_name(name, self.ids_by_name.get(key) or {_NAME_ID_PREFIX + key})
        table_ids = {name: set(ids) for name, ids in self.ids_by_name.items()}
        alias_targets: dict[str, set[str]] = defaultdict(set)
        for alias, name in aliases:
            if ids := {name} if name in explicit_ids else table_ids.get(normalize_name(name)):
                self._add_name(alias, ids)
                alias_targets[normalize_name(alias)] |= ids
            else:
                diagnostics["aliases of names that are not in the table, skipped"] += 1
        self._merge_aliases(
            {name: ids - {_NAME_ID_PREFIX + name} for name, ids in alias_targets.items() if name in table_ids}
        )

    def _add_name(self, name: str, ids: set[str]) -> None:
        self.ids_by_name[normalize_name(name)] |= ids
        if name == name.lower():
            self.lowercase_names.add(normalize_name(name))

    def _merge_aliases(self, alias_targets: dict[str, set[str]]) -> None:
        """Merge each name that has no explicit id into its entity in `alias_targets`, if it has exactly one."""
        parents: dict[str, str] = {}

        def find_root(id: str) -> str:
            while id in parents:
                id = parents[id]
            return id

        for name, ids in sorted(alias_targets.items()):
            if len(ids) == 1 and (target := find_root(min(ids))) != _NAME_ID_PREFIX + name:
                parents[_NAME_ID_PREFIX + name] = target
        for name, ids in self.ids_by_name.items():
            self.ids_by_name[name] = set(map(find_root, ids))

    def _add_fact(self, triple: Triple, symmetric: bool, diagnostics: Diagnostics) -> None:
        head, tail = self._add_entity(triple.head), self._add_entity(triple.tail)
        labels = self.labels.setdefault((head, tail), set())
        if triple.label is None:
            diagnostics["rows labelled as negatives, preferred as NA bags"] += 1
        elif triple.label in labels:
            diagnostics["rows that repeat a fact, counted once"] += 1
        else:
            self.facts[head, triple.label, tail] = triple
            labels.add(triple.label)
            if symmetric:
                self.labels.setdefault((tail, head), set()).add(triple.label)

    def _add_entity(self, argument: TripleArgument) -> str:
        name = normalize_name(argument.name)
        id = argument.id or (
            min(self.ids_by_name[name]) if len(self.ids_by_name[name]) == 1 else _NAME_ID_PREFIX + name
        )
        self.types.setdefault(id, Counter()).update(filter(None, [argument.type]))
        return id
