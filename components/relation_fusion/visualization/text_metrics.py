"""The width and direction of text.

The viewer's fonts are unknown, so widths are estimates. The SVG scales each text to its estimated width.
"""

import unicodedata

# In ems, for Arial and fonts with the same metrics.
_GROUPS = {"ijl'’‘|": 0.23, " ftI.,:;!/\\[]": 0.28, 'r()-"“”': 0.34, "cksvxyzJ": 0.5, "w": 0.72, "mMW%@—…→←": 0.88}
_CHARACTER_WIDTHS = {character: width for group, width in _GROUPS.items() for character in group}


def estimate_width(text: str, font_size: float) -> float:
    """Return the width of `text` in the unit of `font_size`."""
    return font_size * sum(map(_estimate_character_width, text))


def truncate_text(text: str, font_size: float, max_width: float) -> str:
    """Return `text` with white space collapsed, and truncated with an ellipsis if it is wider than `max_width`."""
    text = " ".join(text.split())
    if estimate_width(text, font_size) > max_width:
        width = estimate_width("…", font_size)
        for end, character in enumerate(text):
            if (width := width + estimate_width(character, font_size)) > max_width:
                return text[:end] + "…"
    return text


def detect_rtl(text: str) -> bool | None:
    """Return whether at least half the letters of `text` are right-to-left, or None if it has no letters."""
    rtl_flags = [kind != "L" for kind in map(unicodedata.bidirectional, text) if kind in ("L", "R", "AL")]
    return 2 * sum(rtl_flags) >= len(rtl_flags) if rtl_flags else None


def _estimate_character_width(character: str) -> float:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    if unicodedata.east_asian_width(character) in ("W", "F"):
        return 1.2 if unicodedata.category(character) == "So" else 1
    return 0.5 if detect_rtl(character) else _CHARACTER_WIDTHS.get(character, 0.7 if character.isupper() else 0.56)
