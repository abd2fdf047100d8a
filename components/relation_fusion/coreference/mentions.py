"""The expressions of a Doc that can corefer, from its entities and its dependency parse."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from spacy.tokens import Doc, Span

from ..candidates.sentences import get_sentence_boundaries
from .lexicon import (
    CONTRASTIVE_MODIFIERS,
    NOUN_CATEGORIES,
    PERSON_NOUNS,
    PRONOUNS,
    TYPE_CATEGORIES,
    Category,
    Gender,
)
from .names import create_name_profile, group_names

ExpressionKind = Literal["name", "proper_noun", "noun", "pronoun", "description"]
"""A proper noun is a capitalized phrase that is no entity. A noun has no name, so a link to it resolves nothing."""

ROLES = {
    **dict.fromkeys(("nsubj", "nsubjpass"), "subject"),
    **dict.fromkeys(("dobj", "dative"), "object"),
    **dict.fromkeys(("attr", "oprd", "appos"), "predicate"),
    "poss": "possessor",
    "pobj": "oblique",
    "conj": "conjunct",
}
"""By the dependency labels of spaCy's English pipelines."""
AGE = re.compile(r"\d+-year-old$")
MAX_PHRASE_LENGTH, MAX_CHILD_COUNT = 8, 32


class Syntax:
    """The tokens and the parse of a Doc as lists, which are much faster to read than its Tokens."""

    def __init__(self, doc: Doc) -> None:
        strings, rows = doc.vocab.strings, doc.to_array(["LOWER", "DEP", "HEAD", "IS_TITLE", "IS_STOP"]).reshape(-1, 5)
        self.words, self.labels = ([strings[int(key)] for key in rows[:, column].tolist()] for column in (0, 1))
        self.heads: list[int] = (rows[:, 2].astype(np.int64) + np.arange(len(doc))).tolist()
        self.is_capitalized: list[bool] = (rows[:, 3] > rows[:, 4]).tolist()
        self.sentences: list[int] = get_sentence_boundaries(doc).searchsorted(np.arange(len(doc)), "right").tolist()
        self.children: list[list[int]] = [[] for _ in self.heads]
        for index, head in enumerate(self.heads):
            if head != index and len(self.children[head]) < MAX_CHILD_COUNT:
                self.children[head].append(index)

    def find_children(self, index: int, *labels: str) -> list[int]:
        return [child for child in self.children[index] if self.labels[child] in labels]

    def find_root(self, start: int, end: int) -> int:
        return next((i for i in reversed(range(start, end)) if not start <= self.heads[i] < end), end - 1)


@dataclass(slots=True)
class Expression:
    start: int
    end: int
    root: int
    anchor: int
    """The token that has the expression's grammatical role: `root`, or the noun that a name is in apposition to."""
    kind: ExpressionKind
    category: Category
    gender: Gender | None = None
    entity: int = -1
    """For a name or a proper noun, a number that the other forms of the name share."""
    label: str = ""

    @property
    def is_anaphor(self) -> bool:
        return self.kind in ("pronoun", "description")


def find_expressions(doc: Doc, names: Sequence[Span], syntax: Syntax) -> list[Expression]:
    """Return `names` and the other expressions of `doc`, in text order. Only an English Doc has others."""
    is_english = doc.lang_ == "en"
    covered = {index for span in names for index in range(span.start, span.end)}
    proper_nouns = [doc[start:end] for start, end in _find_proper_nouns(syntax, covered)] if is_english else []
    expressions = _create_names([*(s for s in names if _get_category(s) != "quantity"), *proper_nouns], syntax)
    covered |= {index for name in expressions for index in (name.anchor, *range(name.start, name.end))}
    covered |= {child for name in expressions for child in syntax.find_children(name.root, "appos")}
    for index in range(len(doc) if is_english else 0):
        word = syntax.words[index]
        if word in PRONOUNS and index not in covered and doc[index].text != "IT":
            category: Category = "person" if PRONOUNS[word] else "other"
            expressions.append(Expression(index, index + 1, index, index, "pronoun", category, PRONOUNS[word]))
        elif syntax.labels[index] in ROLES and (index not in covered or word == "old"):
            expressions += _create_noun(doc, index, syntax)
    return sorted(expressions, key=lambda expression: (expression.root, expression.start))


def _get_category(span: Span) -> Category:
    return TYPE_CATEGORIES.get(span.label_.casefold(), "other")


def _find_proper_nouns(syntax: Syntax, covered: set[int]) -> Iterator[tuple[int, int]]:
    is_free = [is_capitalized and i not in covered for i, is_capitalized in enumerate(syntax.is_capitalized)]
    for index, label in enumerate(syntax.labels):
        if is_free[index] and label in ROLES and syntax.words[index] not in NOUN_CATEGORIES:
            start = index
            while start > max(index - MAX_PHRASE_LENGTH, 0) and is_free[start - 1]:
                if syntax.labels[start - 1] != "compound":
                    break
                start -= 1
            yield start, index + 1


def _create_names(spans: Sequence[Span], syntax: Syntax) -> list[Expression]:
    profiles = [create_name_profile(span, span.label_ or "person") for span in spans]
    entities = group_names(spans, profiles)
    genders = {entity: gender for entity, p in zip(entities, profiles, strict=True) if (gender := p.infer_gender())}
    names = []
    for span, entity in zip(spans, entities, strict=True):
        anchor = root = syntax.find_root(span.start, span.end)
        if syntax.labels[root] == "appos" and not syntax.is_capitalized[syntax.heads[root]]:
            anchor = syntax.heads[root]
        kind: ExpressionKind = "name" if span.label else "proper_noun"
        gender = genders.get(entity)
        names.append(
            Expression(span.start, span.end, root, anchor, kind, _get_category(span), gender, entity, span.label_)
        )
    return names


def _create_noun(doc: Doc, index: int, syntax: Syntax) -> list[Expression]:
    """Return the description or the singular noun whose head is at `index`, if there is one."""
    word, words = syntax.words[index], syntax.words
    start = max(index - MAX_PHRASE_LENGTH, 0)
    determiners = [child for child in syntax.find_children(index, "det", "poss") if start <= child < index]
    is_age = word == "old" and AGE.search("".join(words[start : index + 1])) is not None
    category = "person" if is_age else NOUN_CATEGORIES.get(word, "other")
    if category == "other":
        is_plural = word.endswith("s") and not word.endswith(("ss", "us", "is"))
        is_noun = word.isalpha() and not doc[index].is_stop and (determiners or syntax.labels[index] != "conj")
        return [Expression(index, index + 1, index, index, "noun", category)] if is_noun and not is_plural else []
    is_description = (
        [words[child] for child in determiners] == ["the"]
        and ROLES[syntax.labels[index]] != "predicate"
        and CONTRASTIVE_MODIFIERS.isdisjoint(words[determiners[0] : index])
        and not any(words[child] in ("of", "that") for child in syntax.children[index])
        and not (syntax.find_children(index, "relcl", "acl") and words[index + 1 : index + 2] != [","])
    )
    kind: ExpressionKind = "description" if is_description else "noun"
    start = determiners[0] if is_description else index
    return [Expression(start, index + 1, index, index, kind, category, PERSON_NOUNS.get(word))]
