"""Entity resolution across documents: the interface of a resolver, and the steps around it.

Aggregation in memory, aggregation on disk and the integrations all call `merge_entities`.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from ..coreference.names import POSSESSIVE
from ..schema.facts import Entity
from .entities import NameVotes, format_entity_id
from .spelling import ACRONYM, normalize_name

EntityResolver = Callable[[Sequence[NameVotes]], Mapping[str, Entity]]
"""From the sorted names of all documents to the final entity of each id. An id that is omitted keeps its entity."""


class AliasRule(NamedTuple):
    """A user's instruction to count the entities named `alias` as `name`, which is a name or an entity id."""

    alias: str
    name: str
    type: str = ""
    """If not empty, only entities of this type are affected."""


class MergedEntities(NamedTuple):
    entities: dict[str, Entity]
    """The final entity of each id that was resolved within a document."""
    aliases: dict[str, list[str]]
    """By final id, the sorted other names of each entity that has any."""


def merge_entities(
    names: Iterable[NameVotes], resolver: EntityResolver, rules: Sequence[AliasRule] = ()
) -> MergedEntities:
    """Apply `rules` and then `resolver` to `names`. The result does not depend on their order."""
    names = _sum_votes(names)
    targets = _find_rule_targets(names, rules) if rules else {}
    if targets:
        names = _sum_votes(
            NameVotes(*targets[name.id], name.alias or name.name, name.votes) if name.id in targets else name
            for name in names
        )
    resolved = resolver(names)
    by_final_id: dict[str, Entity] = {}
    entities = {}
    for id, group in groupby(names, key=lambda name: name.id):
        entity = resolved.get(id) or select_entity(id, list(group))
        entities[id] = by_final_id.setdefault(entity.id, entity)
    if targets:
        display_names = {entities[target.id].id: target.name for target in sorted(targets.values(), reverse=True)}
        entities |= {id: entities[target.id] for id, target in targets.items()}
        entities = {id: e._replace(name=display_names.get(e.id, e.name)) for id, e in entities.items()}
    return MergedEntities(entities, _collect_aliases(names, entities))


def find_unmatched_rules(names: Iterable[NameVotes], rules: Sequence[AliasRule]) -> list[AliasRule]:
    """Return the `rules` that affect none of `names`."""
    unmatched = {(normalize_name(rule.alias), rule.type.casefold()): rule for rule in rules}
    for name in (name for name in names if not has_kb_id(name)):
        for entity_type in ("", name.type.casefold()):
            unmatched.pop((normalize_name(name.name), entity_type), None)
    return list(unmatched.values())


def select_entity(id: str, names: Sequence[NameVotes]) -> Entity:
    """Return the entity `id` with the commonest type and the commonest full form among `names`."""
    if len(names) == 1:
        return Entity(id, names[0].name, names[0].type)
    name_votes, type_votes = Counter[str](), Counter[str]()
    for name in names:
        name_votes[name.name] += name.votes
        type_votes[name.type] += name.votes
    # "IKEA" competes with "Ikea", but an acronym loses to any name that it abbreviates.
    bare_names = {name: POSSESSIVE.sub("", name).removeprefix("The ") for name in name_votes}
    full_keys = {normalize_name(name) for name, bare_name in bare_names.items() if not ACRONYM.fullmatch(bare_name)}
    full_forms = [name for name in name_votes if normalize_name(name) in full_keys] or name_votes
    display_name = min(full_forms, key=lambda name: (-name_votes[name], -len(name), name.isupper(), name))
    return Entity(id, display_name, min(type_votes, key=lambda type: (-type_votes[type], type)))


def has_kb_id(name: NameVotes) -> bool:
    return name.id != format_entity_id(name.type, name.name)


def _sum_votes(names: Iterable[NameVotes]) -> list[NameVotes]:
    summed: list[NameVotes] = []
    for name in sorted(names):
        if summed and summed[-1][:4] == name[:4]:
            summed[-1] = name._replace(votes=summed[-1].votes + name.votes)
        else:
            summed.append(name)
    return summed


def _find_rule_targets(names: Sequence[NameVotes], rules: Sequence[AliasRule]) -> dict[str, Entity]:
    """Return the entity that `rules` assign to each id that they affect. Rules are not chained."""
    target_names = {(normalize_name(rule.alias), rule.type.casefold()): rule.name for rule in rules}
    candidates: dict[str, list[NameVotes]] = {key: [] for r in rules for key in (r.name, normalize_name(r.name))}
    sources = {}
    for name in names:
        key = normalize_name(name.name)
        for candidate_key in {key, name.id} & candidates.keys():
            candidates[candidate_key].append(name)
        target = target_names.get((key, name.type.casefold())) or target_names.get((key, ""))
        if target and not has_kb_id(name):
            sources[name.id] = name.type, target

    def find_target(entity_type: str, target: str) -> Entity:
        if by_id := [name for name in candidates[target] if name.id == target]:
            return select_entity(target, by_id)
        votes = Counter[tuple[str, str]]()
        for name in candidates[normalize_name(target)]:
            votes[name.id, name.type] += name.votes
        default = format_entity_id(entity_type, target), entity_type
        id, entity_type = min(votes, key=lambda key: (key[1] != entity_type, -votes[key], key), default=default)
        return Entity(id, target, entity_type)

    targets = {source: find_target(*source) for source in set(sources.values())}
    return {id: targets[source] for id, source in sources.items()}


def _collect_aliases(names: Sequence[NameVotes], entities: Mapping[str, Entity]) -> dict[str, list[str]]:
    """Return the other names by final id. Of those that normalize equally, only the commonest is listed."""
    votes: dict[Entity, Counter[str]] = defaultdict(Counter)
    for name in names:
        entity = entities[name.id]
        for form in {name.name, name.alias} - {entity.name, ""}:
            votes[entity][form] += name.votes
    aliases = {}
    for entity, counts in votes.items():
        forms = {normalize_name(form): form for form, _ in sorted(counts.items(), key=lambda item: item[::-1])}
        forms.pop(normalize_name(entity.name), None)
        if forms:
            aliases[entity.id] = sorted(forms.values())
    return aliases
