"""The features of the link from each anaphor to each of its possible antecedents."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import log1p

import numpy as np
from spacy.tokens import Doc, Span

from .agreement import AntecedentFinder
from .lexicon import KINSHIP_NOUNS, SPEECH_VERBS
from .mentions import ROLES, Expression, Syntax, find_expressions

ANAPHOR_CLASSES = ("personal", "neuter", "description")
MAX_DEPTH = 12
FEATURE_NAMES = tuple(
    """no_antecedent no_antecedent_possessive no_antecedent_expletive no_antecedent_person no_antecedent_place
    no_antecedent_modified no_antecedent_subject name name_of_other_category proper_noun noun noun_of_category pronoun
    description subject possessor object oblique predicate conjunct main_subject passive_agent same_role
    same_sentence previous_sentence sentence_distance token_distance rank nearest following following_subject
    own_subject_of_possessive own_subject_of_object higher_subject higher_subject_of_subject higher_object
    dominates first_conjunct tree_distance sentence_initial previous_main_subject same_gender frequency first_entity
    parenthesized across_quotation speaker shared_word after_article relative organization single_word
    same_governor following_commander dominates_possessive adjacent same_sentence_subject possessor_of_possessive
    object_of_object modifier initial_proper_noun""".split()  # noqa: SIM905
)
_COLUMNS = {name: column for column, name in enumerate(FEATURE_NAMES)}


@dataclass
class CandidateLinks:
    """The links of one Doc. The rows of an anaphor are adjacent, and the first is the choice of no antecedent."""

    doc: Doc
    expressions: list[Expression]
    pairs: np.ndarray
    """(links, 2): the indices in `expressions` of the anaphor and the antecedent, which is -1 for none."""
    features: np.ndarray
    """(links, len(FEATURE_NAMES))"""
    classes: np.ndarray
    """(links,): the index in `ANAPHOR_CLASSES`."""

    def __len__(self) -> int:
        return len(self.pairs)


def find_links(doc: Doc, names: Sequence[Span]) -> CandidateLinks:
    """Return the links from each anaphor of `doc` to the nearby expressions that agree with it."""
    syntax = Syntax(doc)
    expressions = find_expressions(doc, names, syntax)
    finder = AntecedentFinder(syntax, expressions)
    featurizer = _LinkFeaturizer(finder)
    pairs, rows, classes = [], [], []
    for index, anaphor in enumerate(expressions):
        if anaphor.is_anaphor:
            antecedents = finder.find_antecedents(index)
            pairs += [(index, other) for other in (-1, *antecedents)]
            rows.append(featurizer.describe_anaphor(anaphor))
            rows += [featurizer.describe_link(anaphor, other, rank) for rank, other in enumerate(antecedents)]
            name = "description" if anaphor.kind == "description" else "personal" if anaphor.gender else "neuter"
            classes += [ANAPHOR_CLASSES.index(name)] * (1 + len(antecedents))
    features = np.zeros((len(rows), len(FEATURE_NAMES)), dtype=np.float32)
    for row, values in zip(features, rows, strict=True):
        row[[_COLUMNS[name] for name in values]] = list(values.values())
    indices = np.array(pairs, dtype=np.int64).reshape(-1, 2)
    return CandidateLinks(doc, expressions, indices, features, np.array(classes, dtype=np.int64))


class _LinkFeaturizer:
    def __init__(self, finder: AntecedentFinder) -> None:
        syntax, expressions = finder.syntax, finder.expressions
        self.syntax, self.expressions, self.finder, self.is_quoted = syntax, expressions, finder, finder.is_quoted
        self.counts = Counter(expression.entity for expression in expressions)
        self.first_entities = {e.category: e.entity for e in reversed(expressions) if e.kind == "name"}
        self.first_roots = {syntax.sentences[e.root]: e.root for e in reversed(expressions)}
        self.is_parenthesized = list(accumulate(syntax.words, _update_parenthesis, initial=False))
        self.own_features = [self._describe_antecedent(expression) for expression in expressions]
        self.paths = [self._find_ancestors(expression.anchor) for expression in expressions]

    def _get_role(self, expression: Expression) -> str | None:
        return ROLES.get(self.syntax.labels[expression.anchor])

    def _find_ancestors(self, index: int) -> list[int]:
        path = [index]
        while len(path) < MAX_DEPTH and (head := self.syntax.heads[path[-1]]) != path[-1]:
            path.append(head)
        return path

    def describe_anaphor(self, anaphor: Expression) -> dict[str, float]:
        syntax, role = self.syntax, self._get_role(anaphor)
        verb = syntax.heads[anaphor.root]
        has_predicate = bool(syntax.find_children(verb, "acomp", "ccomp"))
        return {
            "no_antecedent": 1,
            "no_antecedent_possessive": role == "possessor",
            "no_antecedent_subject": role == "subject",
            "no_antecedent_expletive": role == "subject" and has_predicate and syntax.words[verb] not in SPEECH_VERBS,
            "no_antecedent_person": anaphor.category == "person",
            "no_antecedent_place": anaphor.category == "place",
            "no_antecedent_modified": anaphor.end - anaphor.start > 2,
        }

    def _describe_antecedent(self, other: Expression) -> dict[str, float]:
        syntax, role = self.syntax, self._get_role(other)
        head, is_named = syntax.heads[other.anchor], other.entity >= 0
        return {
            other.kind: 1,
            **({role: 1} if role else {}),
            "main_subject": role == "subject" and syntax.heads[head] == head,
            "modifier": role is None,
            "initial_proper_noun": other.kind == "proper_noun"
            and (not other.root or syntax.sentences[other.root - 1] != syntax.sentences[other.root]),
            "passive_agent": syntax.labels[head] == "agent",
            "sentence_initial": self.first_roots[syntax.sentences[other.root]] == other.root,
            "frequency": log1p(min(self.counts[other.entity], 8) - 1) if is_named else 0,
            "first_entity": is_named and self.first_entities.get(other.category) == other.entity,
            "speaker": role == "subject" and syntax.words[head] in SPEECH_VERBS,
            "after_article": is_named and bool(syntax.find_children(other.root, "det")),
            "relative": syntax.words[other.anchor] in KINSHIP_NOUNS,
            "organization": other.kind == "name" and other.category == "organization",
            "single_word": is_named and other.end - other.start == 1,
        }

    def describe_link(self, anaphor: Expression, index: int, rank: int) -> dict[str, float]:
        syntax, other = self.syntax, self.expressions[index]
        features, role, other_role = self.own_features[index], self._get_role(anaphor), self._get_role(other)
        distance, is_following = (
            syntax.sentences[anaphor.root] - syntax.sentences[other.root],
            other.root > anaphor.root,
        )
        is_same_category = anaphor.category == other.category
        features = features | {
            "name_of_other_category": other.kind == "name" and not is_same_category and anaphor.category != "other",
            "noun_of_category": other.kind == "noun" and is_same_category,
            "same_role": role == other_role,
            "same_sentence": distance == 0,
            "previous_sentence": distance == 1,
            "sentence_distance": log1p(distance),
            "token_distance": log1p(abs(anaphor.root - other.root)) / 2,
            "rank": 0 if is_following else log1p(rank),
            "nearest": rank == 0 and not is_following,
            "following": is_following,
            "following_subject": is_following and other_role == "subject",
            "previous_main_subject": distance == 1 and features["main_subject"] and role == "subject",
            "same_gender": other.gender is not None and other.gender == anaphor.gender,
            "parenthesized": self.is_parenthesized[other.root] and not self.is_parenthesized[anaphor.root],
            "across_quotation": self.is_quoted[other.root] != self.is_quoted[anaphor.root],
            "shared_word": anaphor.kind == "description" and self.finder.shares_noun(anaphor, other),
            "same_governor": distance > 0
            and syntax.words[syntax.heads[anaphor.root]] == syntax.words[syntax.heads[other.anchor]],
        }
        return features if distance else features | self._describe_path(anaphor, index)

    def _describe_path(self, anaphor: Expression, index: int) -> dict[str, float]:
        """Return the features of the position of two expressions in one sentence's parse."""
        syntax, other, other_path = self.syntax, self.expressions[index], self.paths[index]
        path, role, other_role = self._find_ancestors(anaphor.root), self._get_role(anaphor), self._get_role(other)
        governor = syntax.heads[other.anchor]
        commands = other_role == "subject" and governor in path
        clause = next((i for i in path[1:] if syntax.find_children(i, "nsubj", "nsubjpass")), None)
        is_own = commands and governor == clause
        is_bound = role == "possessor" or syntax.words[anaphor.root].endswith("self")
        depths = (depth + other_path.index(i) for depth, i in enumerate(path) if i in other_path)
        return {
            "own_subject_of_possessive": is_own and is_bound,
            "own_subject_of_object": is_own and not is_bound and governor in path[1:3],
            "higher_subject": commands and not is_own,
            "higher_subject_of_subject": commands and not is_own and role == "subject",
            "higher_object": other_role == "object" and governor in path,
            "following_commander": commands and other.root > anaphor.root and role != "subject",
            "dominates_possessive": other.anchor in path and role == "possessor",
            "adjacent": 0 < anaphor.start - other.end <= 2 and role == "possessor",
            "same_sentence_subject": other_role == "subject" and other.root < anaphor.root,
            "possessor_of_possessive": other_role == role == "possessor",
            "object_of_object": other_role in ("object", "oblique") and role in ("object", "oblique"),
            "dominates": other.anchor in path,
            "first_conjunct": len(path) > 2 and path[2] == other.anchor and syntax.labels[path[1]] == "conj",
            "tree_distance": log1p(next(depths, MAX_DEPTH)),
        }


def _update_parenthesis(is_inside: bool, word: str) -> bool:
    return word == "(" or (is_inside and word not in (")", "."))
