"""The possible antecedents of an anaphor: the nearby expressions that no constraint rules out."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, islice, takewhile

from .lexicon import ORGANIZATION_DESIGNATORS, ROLE_NOUNS, SPEECH_VERBS
from .mentions import ROLES, Expression, Syntax

MAX_SENTENCE_DISTANCE, MAX_NOUN_SENTENCE_DISTANCE = 12, 2
MAX_SCANNED_COUNT, MAX_PRECEDING_COUNT, MAX_FOLLOWING_COUNT = 150, 20, 3


class AntecedentFinder:
    def __init__(self, syntax: Syntax, expressions: Sequence[Expression]) -> None:
        self.syntax, self.expressions = syntax, expressions
        self.is_quoted = list(accumulate(syntax.words, _update_quotation, initial=False))
        self.descriptors: dict[int, set[str]] = defaultdict(set)
        """By entity, the words of its names, and the nouns that the document describes it with."""
        self.speakers: dict[int, Expression] = {}
        """By sentence, the unquoted subject of a speech verb."""
        for expression in expressions:
            root, governor = expression.root, syntax.heads[expression.anchor]
            is_subject = ROLES.get(syntax.labels[expression.anchor]) == "subject"
            if expression.entity >= 0:
                indices = [*range(max(expression.start - 1, 0), expression.end), expression.anchor]
                indices += syntax.find_children(root, "appos") + (syntax.find_children(governor, "attr") * is_subject)
                self.descriptors[expression.entity].update(syntax.words[index] for index in indices)
            if is_subject and syntax.words[governor] in SPEECH_VERBS and not self.is_quoted[root]:
                self.speakers[syntax.sentences[root]] = expression

    def shares_noun(self, description: Expression, other: Expression) -> bool:
        noun = self.syntax.words[description.root]
        return noun in self.descriptors[other.entity] if other.entity >= 0 else noun == self.syntax.words[other.root]

    def find_antecedents(self, index: int) -> list[int]:
        """Return indices for the anaphor at `index`: the preceding expressions, nearest first, then following names."""
        expressions, sentences, anaphor = self.expressions, self.syntax.sentences, self.expressions[index]

        def get_distance(other: int) -> int:
            return sentences[anaphor.root] - sentences[expressions[other].root]

        def is_possible(other: int) -> bool:
            expression = expressions[other]
            is_near = expression.kind != "noun" or get_distance(other) <= MAX_NOUN_SENTENCE_DISTANCE
            return is_near and (other < index or expression.entity >= 0) and self._agrees(anaphor, expression)

        before = range(index - 1, max(index - MAX_SCANNED_COUNT, 0) - 1, -1)
        nearby = takewhile(lambda other: get_distance(other) <= MAX_SENTENCE_DISTANCE, before)
        preceding = list(islice(filter(is_possible, nearby), MAX_PRECEDING_COUNT))
        if anaphor.kind == "pronoun":
            after = takewhile(lambda i: not get_distance(i), range(index + 1, len(expressions))[:MAX_SCANNED_COUNT])
            return [*preceding, *islice(filter(is_possible, after), MAX_FOLLOWING_COUNT)]
        # After "a retailer", "the retailer" is that one, or another that has been called so.
        matching = [other for other in preceding if self.shares_noun(anaphor, expressions[other])]
        has_unnamed = any(expressions[other].kind == "noun" for other in matching)
        return matching if has_unnamed or self.syntax.words[anaphor.root] in ROLE_NOUNS else preceding

    def _agrees(self, anaphor: Expression, other: Expression) -> bool:
        """Return False if gender, category, quotation or possession, as in "her husband", rules the link out."""
        syntax = self.syntax
        if anaphor.gender and other.gender and anaphor.gender != other.gender:
            return False
        if syntax.labels[anaphor.root] == "poss" and syntax.heads[anaphor.root] in (other.root, other.anchor):
            return False
        if other.kind == "noun" and syntax.labels[other.root] == "attr" and self._has_named_subject(other):
            return False
        speaker = self.speakers.get(syntax.sentences[anaphor.root]) if self.is_quoted[anaphor.root] else None
        if speaker is not None and (speaker is other or speaker.entity == other.entity >= 0):
            return False
        if anaphor.kind == "description":
            is_untyped = other.entity >= 0 and other.category == "other"
            return (other.category == anaphor.category or is_untyped) and not anaphor.start <= other.root < anaphor.end
        if anaphor.category != "person":
            return other.category != "person"
        if other.category == "person":
            return True
        if other.entity >= 0:  # Recognizers often give a person's name another type.
            is_short = other.end - other.start <= 3 and syntax.words[other.start] != "the"
            return is_short and other.root < anaphor.root and syntax.words[other.root] not in ORGANIZATION_DESIGNATORS
        return other.kind == "noun" and other.category == "other" and ROLES[syntax.labels[other.root]] == "subject"

    def _has_named_subject(self, predicate: Expression) -> bool:
        subjects = self.syntax.find_children(self.syntax.heads[predicate.root], "nsubj")
        return any(self.syntax.is_capitalized[index] for index in subjects)


def _update_quotation(is_quoted: bool, word: str) -> bool:
    return not is_quoted if word == '"' else word in ("“", "``") or (is_quoted and word not in ("”", "''", "\n\n"))
