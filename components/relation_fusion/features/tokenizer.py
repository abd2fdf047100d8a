"""The wordpiece tokenizer of a pretrained encoder."""

from collections.abc import Sequence

from tokenizers import Tokenizer


class PieceTokenizer:
    """Splits text into wordpieces, with no truncation, padding or special tokens.

    serialized: the JSON of a `tokenizers.Tokenizer`
    special_token_ids: the ids that the encoder expects before and after a sequence
    max_length: the longest sequence that the encoder accepts
    """

    def __init__(self, serialized: str, special_token_ids: Sequence[Sequence[int]], max_length: int) -> None:
        self.special_token_ids = special_token_ids[0], special_token_ids[1]
        self.max_length = max_length
        self.tokenizer = Tokenizer.from_str(serialized)
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()

    def encode(self, text: str) -> list[int]:
        """Return the wordpiece ids of `text`."""
        # "[SEP]" in a user's text is text. The tokenizer loses this setting when it is pickled.
        self.tokenizer.encode_special_tokens = True
        return self.tokenizer.encode(text, add_special_tokens=False).ids if text.strip() else []
