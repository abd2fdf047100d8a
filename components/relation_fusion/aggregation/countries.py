"""The names and demonyms of countries, from the library `countryinfo`."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

from .spelling import normalize_name

MIN_POPULATION_RATIO = 50
"""A shared demonym belongs to a country this much larger than the others: "French" to France, and not to Réunion."""
_MISSING_NAMES = {"United Kingdom": ["Britain"], "United States": ["US", "USA"], "Myanmar": ["Burma"]}
# The library lists these as the names of one country, but they often mean another place.
_AMBIGUOUS_NAMES = {"congo", "dominique", "guiana", "holland", "island", "mann", "republic of china", "yugoslavia"}


class CountryIndex(NamedTuple):
    """Each maps the result of `to_country_key` to the name of a country."""

    by_name: dict[str, str]
    by_demonym: dict[str, str]


def to_country_key(name: str) -> str:
    return normalize_name(name).replace(".", "")


@cache
def load_countries() -> CountryIndex:
    from countryinfo import all_countries

    countries_by_name, populations_by_demonym = defaultdict(set), defaultdict[str, dict[str, int]](dict)
    for country in (country.info() for country in all_countries()):
        name, codes = country["name"], set(country.get("ISO", {}).values())
        # An ISO code is rarely a country in prose: "CA" is California, and "NOR" or "MAR" is not a place.
        spellings = [text for text in country.get("altSpellings", ()) if text not in codes and not _is_code(text)]
        for spelling in (name, *spellings):
            countries_by_name[to_country_key(spelling)].add(name)
        for demonym in filter(None, (country.get("demonym") or "").split(",")):
            populations_by_demonym[to_country_key(demonym)][name] = country.get("population") or 0
    by_name = {key: min(names) for key, names in countries_by_name.items() if len(names) == 1}
    by_name |= {to_country_key(text): name for name, spellings in _MISSING_NAMES.items() for text in spellings}
    by_demonym = {}
    for key, populations in populations_by_demonym.items():
        largest, *others = sorted(populations, key=populations.__getitem__, reverse=True)
        if all(populations[largest] > MIN_POPULATION_RATIO * populations[other] for other in others):
            by_demonym[key] = largest
    return CountryIndex({key: name for key, name in by_name.items() if key and key not in _AMBIGUOUS_NAMES}, by_demonym)


def _is_code(spelling: str) -> bool:
    return len(spelling) <= 2 and spelling != "UK"
