"""The default entity resolver. Each rule merges names only where the corpus shows no second reading."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from ..coreference.lexicon import PERSON_TYPES
from ..schema.facts import Entity
from .countries import load_countries, to_country_key
from .entities import MAX_DOCUMENT_VOTES, NameVotes
from .resolution import EntityResolver, has_kb_id, select_entity
from .spelling import is_acronym, normalize_name, split_legal_form

# Entity labels, in lower case.
PLACE_TYPES = frozenset({"gpe", "loc", "location", "place", "country"})
ORGANIZATION_TYPES = frozenset({"org", "organization", "organisation", "company"})
# The context gives a number its type: 1984 is both a year and a count.
NUMBER_TYPES = frozenset({"date", "time", "cardinal", "ordinal", "percent", "money", "quantity", "num"})
MIN_VOTE_RATIO = 3

_Key = tuple[str, str]
"""An entity type and a normalized name."""


def make_name_resolver(
    vote_on_types: bool = True,
    countries: bool = True,
    legal_forms: bool = True,
    acronyms: bool = True,
    demonym_types: Sequence[str] = (),
) -> EntityResolver:
    """Each flag enables one rule. A demonym whose type is a place, or one of `demonym_types`, becomes its country."""
    return partial(
        resolve_names,
        vote_on_types=vote_on_types,
        countries=countries,
        legal_forms=legal_forms,
        acronyms=acronyms,
        demonym_types=tuple(demonym_types),
    )


def resolve_names(
    names: Sequence[NameVotes],
    *,
    vote_on_types: bool = True,
    countries: bool = True,
    legal_forms: bool = True,
    acronyms: bool = True,
    demonym_types: Collection[str] = (),
) -> dict[str, Entity]:
    """The `EntityResolver` of `make_name_resolver`. An entity with a knowledge-base id is never merged into another."""
    groups: dict[_Key, list[NameVotes]] = defaultdict(list)
    for name in names:
        if not has_kb_id(name):
            groups[name.type, name.id[len(name.type) + 1 :]].append(name)
    changed_keys: set[_Key] = set()

    def merge_groups(targets: Mapping[_Key, _Key]) -> None:
        moved = [(target, groups.pop(key)) for key, target in targets.items() if key != target]
        for target, members in moved:
            groups[target] += members
            changed_keys.add(target)

    if vote_on_types:
        merge_groups(_vote_on_types(groups, names))
    if countries:
        merge_groups(_find_countries(groups, demonym_types))
    if legal_forms:
        merge_groups(_find_legal_forms(groups))
    if acronyms:
        merge_groups(_find_acronyms(groups, names))
    entities: dict[str, Entity] = {}
    for key in changed_keys & groups.keys():
        entity = _create_entity(key, groups[key])
        entities.update((name.id, entity) for name in groups[key])
    return entities


def _sum_votes(names: Sequence[NameVotes]) -> int:
    return sum(name.votes for name in names)


def _create_entity(key: _Key, names: Sequence[NameVotes]) -> Entity:
    if key[0].casefold() in PLACE_TYPES:  # A demonym is never the display name of a country.
        by_demonym = load_countries().by_demonym
        names = [name._replace(name=by_demonym.get(to_country_key(name.name), name.name)) for name in names]
    return select_entity(":".join(key), names)._replace(type=key[0])


def _vote_on_types(groups: Mapping[_Key, Sequence[NameVotes]], names: Sequence[NameVotes]) -> dict[_Key, _Key]:
    """Return the commonest type of a name for each other type that is probably an error of the recognizer."""
    type_counts = Counter(text for _, text in groups)
    votes_by_text: dict[str, dict[str, int]] = defaultdict(dict)
    for (type, text), members in groups.items():
        if type_counts[text] > 1 and type.casefold() not in NUMBER_TYPES:
            votes_by_text[text][type] = _sum_votes(members)
    full_names = (name.name.casefold() for name in names if name.type.casefold() in PERSON_TYPES and " " in name.name)
    person_words = {word for full_name in full_names for word in full_name.split() if word in votes_by_text}
    targets = {}
    for text, votes in votes_by_text.items():
        winner, *others = sorted(votes, key=lambda type: (-votes[type], type))
        for other in others:
            types = {winner.casefold(), other.casefold()}
            # People share single names with places and companies: Washington, Ford.
            is_homonym = types & PERSON_TYPES and " " not in text and (types & PLACE_TYPES or text in person_words)
            # A type with more votes than one document can give is a second sense, however rare.
            is_outvoted = votes[other] <= min(votes[winner] / MIN_VOTE_RATIO, MAX_DOCUMENT_VOTES)
            if types <= PLACE_TYPES or (is_outvoted and not is_homonym):
                targets[other, text] = winner, text
    return targets


def _find_countries(groups: Mapping[_Key, Sequence[NameVotes]], demonym_types: Collection[str]) -> dict[_Key, _Key]:
    """Return the country of each place that names one, with the commonest of its place types."""
    countries = {}
    type_votes: dict[str, Counter[str]] = defaultdict(Counter)
    for key, members in groups.items():
        type, text = key[0], key[1].replace(".", "")
        if type.casefold() in PLACE_TYPES:
            by_name, by_demonym = load_countries()
            if (type.casefold(), text) == ("gpe", "america"):  # As a location, it may be the continent.
                text = "usa"
            if country := by_name.get(text) or by_demonym.get(text):
                countries[key] = country
                type_votes[country][type] += _sum_votes(members)
        elif type in demonym_types and (country := load_countries().by_demonym.get(text)):
            countries[key] = country
    types = {country: min(votes, key=lambda type: (-votes[type], type)) for country, votes in type_votes.items()}
    return {key: (types.get(country, "GPE"), normalize_name(country)) for key, country in countries.items()}


def _find_legal_forms(groups: Collection[_Key]) -> dict[_Key, _Key]:
    """Return each organization without its legal form, unless it has several: Merck KGaA is not Merck & Co."""
    keys_by_form: dict[_Key, dict[str, list[_Key]]] = defaultdict(lambda: defaultdict(list))
    for type, text in groups:
        if type.casefold() in ORGANIZATION_TYPES:
            base_name, form = split_legal_form(text)
            if form:
                keys_by_form[type, base_name][form].append((type, text))
    return {
        key: (type, base_name if len(forms) == 1 else f"{base_name} {form}")
        for (type, base_name), forms in keys_by_form.items()
        for form, keys in forms.items()
        for key in keys
    }


def _find_acronyms(groups: Mapping[_Key, Sequence[NameVotes]], names: Sequence[NameVotes]) -> dict[_Key, _Key]:
    """Return the full name of each acronym, if all the documents that define it agree and the types are equal."""
    definitions = [name for name in names if name.alias and is_acronym(name.alias, name.name)]
    defining_ids = {name.id for name in definitions}
    keys = {name.id: key for key, members in groups.items() for name in members if name.id in defining_ids}
    meanings: dict[str, set[_Key | None]] = defaultdict(set)
    for name in definitions:  # A knowledge-base entity has no key, and only makes the acronym ambiguous.
        meanings[name.alias.replace(".", "")].add(keys.get(name.id))
    targets = {}
    for key, members in groups.items():
        acronym = members[0].name.replace(".", "")
        if len(meanings.get(acronym, ())) == 1 and all(name.name.replace(".", "") == acronym for name in members):
            (target,) = meanings[acronym]
            if target is not None and target[0] == key[0]:
                targets[key] = target
    return targets
