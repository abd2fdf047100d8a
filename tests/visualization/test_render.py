"""The geometry and content of the SVG that `render` returns."""

import re
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import Doc, Span

from relation_fusion import InputError, Relation, render

VOCAB = spacy.blank("en").vocab


def make_doc(text, mentions=(), relations=()):
    """Return a Doc of `text` split at single spaces. `mentions` are (start, end, label) in tokens."""
    doc = Doc(VOCAB, words=text.split(" ") if text else [])
    spans = doc.spans["all"] = [Span(doc, *mention) for mention in mentions]
    doc.ents = spacy.util.filter_spans(spans)
    doc._.relations = [Relation(spans[head], label, spans[tail], 0.75) for head, label, tail in relations]
    return doc


def parse_svg(drawing):
    return ElementTree.fromstring(drawing.svg)


def get_text_extents(element, class_name):
    """Return (text, left, right) for each text element in a group of class `class_name`."""
    return [
        (text.text, *(float(text.get("x")) + side * float(text.get("textLength")) / 2 for side in (-1, 1)))
        for text in element.findall(f".//*[@class='{class_name}']/{{*}}text")
    ]


def get_texts(element, class_name):
    return [text for text, _, _ in get_text_extents(element, class_name)]


def get_words_below(line, path):
    """Return the text runs of `line` below the start of `path`."""
    x = float(re.match(r"M(\S+)", path.get("d"))[1])
    return [text for text, left, right in get_text_extents(line, "words") if left <= x <= right]


def test_arc_points_from_head_to_tail():
    doc = make_doc(
        "Norvex employs Mira Holt in Oslo", [(0, 1, "ORG"), (2, 4, "PER"), (5, 6, "GPE")], [(1, "works_for", 0)]
    )
    svg = parse_svg(render(doc))
    assert get_texts(svg, "mention") == ["ORG", "PER", "GPE"]
    assert get_texts(svg, "label") == ["works_for"]
    title, line, arrow = svg.find(".//*[@class='arc']")
    assert (get_words_below(svg, line), get_words_below(svg, arrow)) == (["Mira Holt"], ["Norvex"])
    assert title.text == "Mira Holt → works_for → Norvex (0.75)"


def test_relation_between_lines_is_split_into_labeled_stubs():
    doc = make_doc("Mira left . \n Norvex hired her", [(0, 1, "PER"), (4, 5, "ORG")], [(0, "works_for", 1)])
    lines = parse_svg(render(doc)).findall("*[@class='line']")
    assert [get_texts(line, "label") for line in lines] == [["works_for → Norvex"], ["Mira → works_for"]]
    assert [len(line.findall(".//*[@class='arrow']")) for line in lines] == [0, 1]


def test_nested_mentions_are_stacked():
    doc = make_doc("the University of Oslo", [(1, 4, "ORG"), (3, 4, "GPE")])
    assert get_texts(parse_svg(render(doc)), "mention") == ["ORG"]
    tags = parse_svg(render(doc, spans_key="all")).findall(".//*[@class='mention']/{*}text")
    assert [tag.text for tag in sorted(tags, key=lambda tag: float(tag.get("y")))] == ["ORG", "GPE"]


def test_rtl_line_preserves_order_of_ltr_words():
    doc = make_doc("מירה ייסדה את Norvex Ltd בחיפה", [(0, 1, "PER"), (3, 4, "ORG")], [(0, "founded", 1)])
    left_to_right = sorted(get_text_extents(parse_svg(render(doc)), "words"), key=lambda text: text[1])
    assert [text for text, _, _ in left_to_right] == ["בחיפה", "Norvex", "Ltd", "ייסדה את", "מירה"]


def test_user_text_is_escaped():
    doc = make_doc('<script>alert(1)</script> a\x00b ]]>&"', [(0, 1, "<b>"), (2, 3, "&amp;")], [(0, '"><img>', 1)])
    svg = parse_svg(render(doc))
    assert {element.tag.partition("}")[2] for element in svg.iter()} == {"svg", "g", "rect", "text", "path", "title"}
    assert get_texts(svg, "words") == ["<script>alert(1)</script>", "a\ufffdb", ']]>&"']
    assert get_texts(svg, "mention") + get_texts(svg, "label") == ["<b>", "&amp;", '"><img>']


def test_span_excludes_outside_words_and_relations():
    doc = make_doc("Mira met Omar . Omar met Lena", [(0, 1, "A"), (4, 5, "B"), (6, 7, "C")], [(0, "x", 2), (1, "y", 2)])
    svg = parse_svg(render(doc[4:]))
    assert (get_texts(svg, "words"), get_texts(svg, "label")) == (["Omar", "met", "Lena"], ["y"])


@pytest.mark.parametrize("text", ["", "\n"])
def test_doc_without_words_renders_no_text(text):
    assert parse_svg(render(make_doc(text))).findall(".//{*}text") == []


@settings(max_examples=60)
@given(st.data())
def test_all_words_fit_the_page_without_overlap(data):
    choices = ["a", "word", "Wide" * 4, ".", "(", "\n", "שלום", "東京", "7"]
    words = data.draw(st.lists(st.sampled_from(choices), min_size=1, max_size=50))
    ranges = st.tuples(st.integers(0, len(words) - 1), st.integers(1, 12), st.sampled_from(["X", "ORGANISATION"]))
    mentions = [
        (start, min(start + length, len(words)), label)
        for start, length, label in data.draw(st.lists(ranges, min_size=1, max_size=6))
    ]
    mention_indices = st.integers(0, len(mentions) - 1)
    relations = data.draw(
        st.lists(st.tuples(mention_indices, st.sampled_from(["is", "headquartered_in"]), mention_indices), max_size=10)
    )
    svg = parse_svg(render(make_doc(" ".join(words), mentions, relations), spans_key="all", width=500))
    assert " ".join(get_texts(svg, "words")).replace("␣", "").split() == " ".join(words).split()
    assert len(svg.findall(".//*[@class='arrow']")) == len(relations)
    start, _, width, _ = map(float, svg.get("viewBox").split())
    assert width <= 501
    for line in svg.findall("*[@class='line']"):
        baselines = [
            text.get("y")
            for class_name in ("words", "label")
            for text in line.findall(f"*[@class='{class_name}']/{{*}}text")
        ]
        boxes = list(zip(baselines, get_text_extents(line, "words") + get_text_extents(line, "label"), strict=True))
        assert all(start <= left and right <= start + width for _, (_, left, right) in boxes)
        for (y, (_, left, right)), (other_y, (_, other_left, other_right)) in combinations(boxes, 2):
            assert y != other_y or min(right, other_right) - max(left, other_left) < 0.3


def test_drawing_displays_in_jupyter_and_saves(tmp_path):
    drawing = render(make_doc("Åse smiled", [(0, 1, "PER")]))
    assert drawing.svg in drawing._repr_html_()
    drawing.save(tmp_path / "a.svg")
    drawing.save(str(tmp_path / "a.html"))
    assert get_texts(ElementTree.parse(tmp_path / "a.svg"), "words") == ["Åse", "smiled"]
    assert drawing.svg in (tmp_path / "a.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match=r"\.svg or \.html"):
        drawing.save(tmp_path / "a.png")


def test_invalid_arguments_raise_with_hint():
    with pytest.raises(InputError, match=r"render\(nlp\(text\)\)"):
        render("Mira founded Norvex.")
    with pytest.raises(InputError, match=r"no span group 'sc'.*\['all'\]"):
        render(make_doc("Mira"), spans_key="sc")
    with pytest.raises(InputError, match="at least 300"):
        render(make_doc("Mira"), width=10)


def test_package_import_does_not_import_jinja():
    code = "import sys, relation_fusion; sys.exit('jinja2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
