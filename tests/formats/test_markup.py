"""HTML and Markdown are read as their text, with offsets into the input."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relation_fusion.formats.markup import VisibleText, pad_markup

FRAGMENTS = [
    *"a é<>&;*_`[]()#!\\|-\n",
    "<p>",
    "</p>",
    "<b>",
    "</b>",
    "<br>",
    "<script>",
    "<!--",
    "&amp;",
    "&#0;",
    "\r\n",
]


def get_paragraphs(source, suffix):
    return [part.strip() for part in VisibleText(pad_markup(source, suffix)).text.split("\n\n") if part.strip()]


@pytest.mark.parametrize(
    ("suffix", "source", "expected"),
    [
        (".html", "<h1>News</h1><p><b>M</b>ira\n  <a title='a>b'>Holt</a> left.</p>", ["News", "Mira Holt left."]),
        (".html", "<!doctype html><script>a<b</script><!-- c -->AT&amp;T&nbsp;R&D;<br>Oslo", ["AT&T R&D;\nOslo"]),
        (".txt", "<p>Mail <al@example.org>,\n<i>now</i></p>", ["Mail <al@example.org>,\nnow"]),
        (".txt", "If a<b and *c*  > d: </s>", ["If a<b and *c*  > d: </s>"]),
        (".md", "---\na: b\n---\n# News\n\n**Mira** _Holt_ of [Norvex](a_(b)).", ["News", "Mira Holt of Norvex."]),
        (".md", "- `a_b_c` 2 * 3\n- ***x*** \\#1 ![p](q)\n\n```\ncode\n```\n> End", ["a_b_c 2 * 3", "x #1", "End"]),
    ],
)
def test_markup_is_not_visible(suffix, source, expected):
    assert get_paragraphs(source, suffix) == expected


def test_visible_range_maps_to_source_range():
    source = "<p>At <b>&Eacute;cole</b> <i>Nestl&eacute;</i>.</p>"
    visible = VisibleText(pad_markup(source, ".html"))
    ranges = [(start := visible.text.index(name), start + len(name)) for name in ("École", "Nestlé")]
    assert [source[slice(*visible.get_source_range(*span))] for span in ranges] == ["&Eacute;cole", "Nestl&eacute;"]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join), st.sampled_from([".html", ".md", ".txt"]))
def test_every_visible_letter_is_at_its_source_offset(source, suffix):
    visible = VisibleText(padded := pad_markup(source, suffix))
    assert len(padded) == len(source)
    for index, character in enumerate(visible.text):
        assert not character.isalpha() or source[slice(*visible.get_source_range(index, index + 1))] == character
