"""Text and character offsets for the formats that provide only tokens."""

import re
from collections.abc import Iterable
from itertools import accumulate

from ..io.fields import Fields, require_list
from ..schema.errors import InputError
from .offsets import Range

_TREEBANK_ESCAPES = {
    "-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}",
    "\\/": "/", "\\*": "*",
}  # fmt: skip
_ESCAPE = re.compile("|".join(map(re.escape, _TREEBANK_ESCAPES)), re.IGNORECASE | re.ASCII)


def unescape_treebank(text: str) -> str:
    """Return `text` without the Penn Treebank's escapes, which raw text at inference time never contains."""
    return _ESCAPE.sub(lambda match: _TREEBANK_ESCAPES[match[0].lower()], text)


class TokenizedText:
    """Sentences of tokens, joined by single spaces."""

    def __init__(self, sentences: Iterable[list[str]], location: str) -> None:
        self.location = location
        tokens: list[str] = []
        self._sentence_boundaries = [0]
        for sentence in sentences:
            tokens.extend(map(unescape_treebank, sentence))
            self._sentence_boundaries.append(len(tokens))
        self.text = " ".join(tokens)
        self._token_starts = [0, *accumulate(len(token) + 1 for token in tokens)]
        starts = {self._token_starts[index] for index in self._sentence_boundaries}
        self.sentence_starts = sorted(start for start in starts if start < len(self.text))

    def get_character_range(
        self, start: int, end: int, *, inclusive: bool = False, sentence: int | None = None
    ) -> Range:
        """Return the character range of the tokens from `start` to `end`, counted within `sentence` if it is given."""
        first, stop = 0, self._sentence_boundaries[-1]
        if sentence is not None:
            sentence_count = len(self._sentence_boundaries) - 1
            if not 0 <= sentence < sentence_count:
                raise InputError(
                    f"{self.location}: a span is in sentence {sentence}, but there are {sentence_count} sentences. "
                    "Count them from 0."
                )
            first, stop = self._sentence_boundaries[sentence : sentence + 2]
        if not 0 <= start < end + inclusive <= stop - first:
            raise InputError(
                f"{self.location}: span {start}-{end} is not inside the {stop - first} tokens. This format "
                f"counts tokens from 0, and the end is {'inclusive' if inclusive else 'exclusive'}."
            )
        return self._token_starts[first + start], self._token_starts[first + end + inclusive] - 1


def parse_sentences(item: Fields, key: str) -> TokenizedText:
    sentences = item.get_required_list(key, list)
    return TokenizedText(
        (require_list(tokens, str, "a sentence", item.location) for tokens in sentences), item.location
    )
