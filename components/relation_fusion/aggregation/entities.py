"""Entity resolution within a document: which of its mentions refer to the same entity."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from spacy.tokens import Span

from ..candidates.anaphors import Antecedent
from ..coreference.names import NameProfile, find_female_namesakes, link_short_names
from ..schema.facts import Entity
from .mentions import MentionProfile, create_mention_profile
from .spelling import normalize_name

MAX_DOCUMENT_VOTES = 3
"""A recognizer repeats its error within a document, so further mentions of a name are not independent evidence."""


class NameVotes(NamedTuple):
    """The fields of an entity that was resolved within a document, and the weight of one form of its name."""

    id: str
    name: str
    type: str
    alias: str
    """The form that the text has, such as a surname or an acronym. It is empty if that is `name`."""
    votes: int
    """The number of mentions, up to `MAX_DOCUMENT_VOTES` for each document."""


class ResolvedMention(NamedTuple):
    entity: Entity
    forms: tuple[str, ...]
    """The mention's own name, and an acronym that it defines. An anaphor has none."""
    link_score: float = 1.0
    """The probability of the coreference link, if the entity depends on one."""
    antecedent_index: int | None = None
    """For an anaphor, the mention that names the entity."""

    @property
    def is_named(self) -> bool:
        """False for an unresolved pronoun, which is never the argument of a fact."""
        return bool(self.forms) or self.antecedent_index is not None


def can_form_fact(head: ResolvedMention, tail: ResolvedMention) -> bool:
    return head.is_named and tail.is_named and head.entity.id != tail.entity.id


def format_entity_id(entity_type: str, name: str) -> str:
    """Return the id of an entity that has no knowledge-base id."""
    return f"{entity_type}:{normalize_name(name)}"


def resolve_entities(
    mentions: Sequence[Span],
    types: Sequence[str],
    aliases: Mapping[str, str],
    antecedents: Mapping[int, Antecedent] | None = None,
    *,
    use_kb_ids: bool = True,
) -> list[Entity]:
    """Return the entity of each of one document's `mentions`, as `resolve_mentions` does."""
    profiles = list(map(create_mention_profile, mentions, types))
    return [item.entity for item in resolve_mentions(profiles, aliases, antecedents or {}, use_kb_ids=use_kb_ids)]


def resolve_mentions(
    profiles: Sequence[MentionProfile],
    aliases: Mapping[str, str],
    antecedents: Mapping[int, Antecedent],
    *,
    use_kb_ids: bool = True,
) -> list[ResolvedMention]:
    """Resolve the mentions `profiles` of one document. `aliases` maps normalized names to the names to use."""
    profiles = list(profiles)
    for index in find_female_namesakes([profile.person for profile in profiles]):
        profiles[index] = profiles[index].add_title()
    anaphor_indices = {index for index, link in antecedents.items() if link.is_anaphor}
    anaphor_indices |= {index for index, profile in enumerate(profiles) if profile.is_pronoun}
    names = {index: profile for index, profile in enumerate(profiles) if index not in anaphor_indices}
    kb_ids = [profile.kb_id if use_kb_ids else "" for profile in profiles]
    entities = [
        Entity(format_entity_id(profile.type, name), name, profile.type)
        for profile in profiles
        for name in [aliases.get(normalize_name(profile.name), profile.name)]
    ]
    # A name that has a knowledge-base id or a user's alias is never taken for the short form of another.
    is_fixed = {i: bool(kb_ids[i]) or entities[i].name != profile.name for i, profile in names.items()}
    fixed_ids = {entities[index].id for index in names if is_fixed[index]}
    full_forms = _link_person_names(names) | _link_acronyms(names)
    entities = [
        entity if entity.id in fixed_ids else entities[full_forms.get(index, index)]
        for index, entity in enumerate(entities)
    ]
    links = {index: link for index, link in antecedents.items() if link.mention_index in names}
    # An entity linker can resolve a pronoun too.
    named_indices = {kb_ids[index]: index for index in reversed(names) if kb_ids[index]}
    links |= {i: Antecedent(named_indices[kb_ids[i]], 1.0, True) for i in anaphor_indices if kb_ids[i] in named_indices}
    entities = _assign_kb_ids(entities, {index: kb_ids[index] for index in names if kb_ids[index]}, links)
    resolved = []
    for index, (profile, entity) in enumerate(zip(profiles, entities, strict=True)):
        link = links.get(index)
        forms = (profile.name, *filter(None, [profile.acronym])) if index in names else ()
        if link is None or (forms and (is_fixed[index] or entity.id == entities[link.mention_index].id)):
            resolved.append(ResolvedMention(entity, forms))
        else:
            target = link.mention_index
            resolved.append(ResolvedMention(entities[target], forms, link.score, None if forms else target))
    return resolved


def _link_person_names(names: Mapping[int, MentionProfile]) -> dict[int, int]:
    """Return, by mention index, the full name of each short name, and the plain form of each name with a title."""
    people = [names[index].person if index in names else NameProfile() for index in range(max(names, default=-1) + 1)]
    plain_indices = {
        profile.person.words: index
        for index, profile in names.items()
        if len(profile.person.words) == len(profile.name.split()) > 1
    }
    # "Mrs. John Smith" is not John Smith.
    links = {
        index: plain_indices[profile.person.words]
        for index, profile in names.items()
        if profile.person.words in plain_indices
        and len(profile.person.words) < len(profile.name.split())
        and not profile.name.casefold().startswith("mrs")
    }
    return links | {index: links.get(target, target) for index, target in link_short_names(people).items()}


def _link_acronyms(names: Mapping[int, MentionProfile]) -> dict[int, int]:
    """Return, by mention index, the full name of each acronym that the document defines in only one way."""
    definitions: dict[str, dict[str, int]] = defaultdict(dict)
    for index, profile in names.items():
        if profile.acronym:
            definitions[profile.acronym.replace(".", "")].setdefault(normalize_name(profile.name), index)
    targets = {acronym: min(indices.values()) for acronym, indices in definitions.items() if len(indices) == 1}
    return {i: targets[key] for i, profile in names.items() if (key := profile.name.replace(".", "")) in targets}


def _assign_kb_ids(
    entities: Sequence[Entity], kb_ids: Mapping[int, str], links: Mapping[int, Antecedent]
) -> list[Entity]:
    """Return `entities` with `kb_ids`. A mention without one takes the only id of its name, or else of its cluster."""
    by_name, by_cluster = defaultdict(set), defaultdict(set)
    for index, kb_id in kb_ids.items():
        by_name[entities[index].id].add(kb_id)
        if index in links:
            by_cluster[entities[links[index].mention_index].id].add(kb_id)
    shared_ids = {id: min(options) for id, options in (by_cluster | by_name).items() if len(options) == 1}
    return [
        entity._replace(id=kb_ids.get(index) or shared_ids.get(entity.id, entity.id))
        for index, entity in enumerate(entities)
    ]


def count_votes(mentions: Iterable[ResolvedMention]) -> list[NameVotes]:
    """Return the votes of one document's `mentions`, sorted."""
    counts = Counter(
        (*entity, "" if form == entity.name else form) for entity, forms, _, _ in mentions for form in forms
    )
    return [NameVotes(*key, min(count, MAX_DOCUMENT_VOTES)) for key, count in sorted(counts.items())]
