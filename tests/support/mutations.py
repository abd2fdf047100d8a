"""Random corruption of valid files, for fuzzing the readers."""

import random
import re

_TOKEN = re.compile(rb"\w+|.", re.DOTALL)
_EDGE_CASES = [
    *(bytes([byte]) for byte in b"\t\n\r \"'\\,;:|[]{}()<>_*#-.09\x00\x0b\x1c\xff"),
    *"\ufeff\u2028\x85\xa0😀²٣İß",
    *("null", "true", "NaN", "Infinity", "1e999", "-1", "1.5", "[]", "{}", "[[]]", "\\ud800", "\\n", "\r\n"),
    *("[1]", "1-1", "<e1>", "###END###"),
    *("9" * size for size in (12, 20, 5000)),
    "[" * 2000,
]


def mutate_bytes(content: bytes, others: list[bytes], generator: random.Random) -> bytes:
    """Return `content` with one to four edits of tokens or lines. Some edits insert tokens of `others`."""
    for _ in range(generator.choice([1, 1, 1, 2, 2, 4])):
        segments = (content.splitlines(keepends=True) if generator.random() < 0.15 else _TOKEN.findall(content)) or [
            b""
        ]
        index, size = generator.randrange(len(segments)), generator.choice([0, 1, 1, 1, 1, 3, 8])
        edge_case = generator.choice(_EDGE_CASES)
        choices = [
            b"",
            edge_case if isinstance(edge_case, bytes) else edge_case.encode(),
            generator.choice(segments),
            generator.choice(_TOKEN.findall(generator.choice(others))),
            b"%d" % generator.randrange(30),
            b"".join(segments[index : index + size]) * generator.choice([2, 3, 40]),
        ]
        segments[index : index + size] = generator.choices(choices, [1, 3, 2, 1, 2, 1])
        content = b"".join(segments)
    return content
