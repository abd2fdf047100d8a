"""Sanitization of text for XML."""

import re

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def sanitize_xml_text(text: str) -> str:
    """Return `text` with U+FFFD for each character that XML 1.0 forbids, even as a character reference."""
    return _FORBIDDEN.sub("\ufffd", text)
