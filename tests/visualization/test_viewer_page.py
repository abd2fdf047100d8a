"""The exported viewer and a saved drawing, in Chromium."""

import json
from urllib.parse import urlencode

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import spacy

from relation_fusion import Entity, Evidence, Fact, render
from relation_fusion.export.dispatch import export_run
from relation_fusion.export.selection import FactFilters
from relation_fusion.extraction.tables import LINKS, TABLES
from runs import LINKED_FACT, write_run

MARKUP = "</script><!--<script><img src=x onerror=alert(1)>&a=%#"
MIRA, NORVEX = Entity("Q42", "Mira Holt", "PERSON"), Entity("ORG:norvex", "Norvex", "ORG")
MALMO, UNIVERSITY = Entity("GPE:malmö", "Malmö", "GPE"), Entity("ORG:malmö university", "Malmö University", "ORG")
MARKUP_ENTITY = Entity(MARKUP, MARKUP, MARKUP)

at_both_widths = pytest.mark.parametrize("width", [1280, 390])


def make_fact(head, label, tail, score, *sentences):
    def find_span(entity, sentence):
        return 50 + sentence.index(entity.name), 50 + sentence.index(entity.name) + len(entity.name)

    evidence = [Evidence(f"{label}.txt", s, 50, find_span(head, s), find_span(tail, s), 0.5) for s in sentences]
    return Fact(head, label, tail, score, evidence)


FACTS = [
    make_fact(MIRA, "founded", NORVEX, 0.896, "😀𝔸 Mira Holt 😀 founded Norvex."),
    make_fact(NORVEX, "based_in", MALMO, 0.8, "Norvex is in Malmö.", "Malmö is home to Norvex."),
    make_fact(UNIVERSITY, "based_in", MALMO, 0.7, "At Malmö University."),
    make_fact(MARKUP_ENTITY, MARKUP, MIRA, 0.6, f"{MARKUP} met Mira Holt."),
]


def export_viewer(run):
    export_run(run, run.with_suffix(".html"), FactFilters())
    return run.with_suffix(".html")


def set_column(path, name, values):
    pq.write_table(pa.table(pq.read_table(path).to_pydict() | {name: values}), path)


def convert_to_format_2(run):
    for path in (run / f"{name}.parquet" for name in TABLES):
        table = pq.read_table(path)
        pq.write_table(table.drop_columns({"aliases", *LINKS.names} & {*table.column_names}), path)
    (run / "run.json").write_text(json.dumps(json.loads((run / "run.json").read_text()) | {"format": 2}))


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    return export_viewer(write_run(tmp_path_factory.mktemp("viewer") / "run", FACTS))


def get_texts(page, selector):
    return page.locator(selector).all_text_contents()


def get_scores(page):
    return get_view(page)[2]


def get_view(page):
    """Return the entity in the graph, the fact of the evidence and the listed scores."""
    entity, fact, *scores = page.evaluate(
        """selector => [entity, triple, ...document.querySelectorAll(selector)].map(
            (node) => node.checkVisibility() ? node.textContent : "")""",
        "#rows .row > :nth-child(4)",
    )
    return entity, fact, scores


def go_back(page):
    with page.expect_navigation():
        page.click("#back")


OVERVIEW = ("", "", ["0.90", "0.80", "0.70", "0.60"])
FOUNDED, BASED_IN = "Mira Holt → founded → Norvex", "Norvex → based_in → Malmö"


def test_opens_on_overview_with_color_legend(open_page, viewer):
    page = open_page(viewer)
    assert get_view(page) == OVERVIEW
    assert get_texts(page, "#top-entities button")[:3] == ["Mira Holt 2", "Norvex 2", "Malmö 2"]
    assert get_texts(page, "#top-types button")[:3] == ["ORG 3", "PERSON 2", "GPE 2"]
    colors = [page.get_attribute(f"{item} .dot", "style") for item in ("#top-types", "#row-1", "#row-0")]
    assert colors[0] == colors[1] != colors[2]
    assert "weight is its share" in page.inner_text("#overview")
    page.click("#top-labels button")
    assert get_view(page) == ("", "", ["0.80", "0.70"])


def test_search_and_filters_select_facts(open_page, viewer):
    page = open_page(viewer)
    for query, expected in {
        "MALMO": ["0.80", "0.70"],
        "based norv": ["0.80"],
        "q42": ["0.90", "0.60"],
        "ORG:norvex": ["0.90", "0.80"],
        "person": [],
        "?": [],
    }.items():
        page.fill("#query", query)
        assert get_scores(page) == expected
    assert page.is_visible("#no-matches")
    page.fill("#query", "")
    page.select_option("#order", "sentences")
    assert get_scores(page) == ["0.80", "0.90", "0.70", "0.60"]
    page.select_option("#type", "ORG")
    assert get_scores(page) == ["0.80", "0.90", "0.70"]
    page.fill("#sentences", "2")
    assert (get_scores(page), page.inner_text("#count")) == (["0.80"], "1 of 4 facts")


def test_minimum_score_applies_to_displayed_score(open_page, viewer):
    page = open_page(viewer)
    page.type("#score", "0.9")
    assert get_scores(page) == ["0.90"]
    page.type("#score", "1")
    assert (page.input_value("#score"), get_scores(page)) == ("0.91", [])


@pytest.mark.parametrize("source", ["aliases", "relations", "evidence"])
def test_search_uses_aliases_and_ignores_punctuation(open_page, tmp_path, source):
    states, russia = Entity("Q30", "United States", "GPE"), Entity("Q159", "Russia", "GPE")
    mention = states._replace(name="U.S.") if source == "evidence" else states
    lives_in = make_fact(MIRA, "lives_in", mention, 0.5, f"😀 Mira Holt in {mention.name}!")._replace(tail=states)
    facts = [Fact(Entity("Q1", "Coca Cola", "ORG"), "left", russia, 0.9, []), lives_in]
    run = write_run(tmp_path / "run", facts, {"Q30": ["U.S."]} if source == "aliases" else None)
    if source != "aliases":
        convert_to_format_2(run)
    if source == "relations":
        set_column(run / "relations.parquet", "tail_text", ["U.S."])
    page = open_page(export_viewer(run))
    page.fill("#query", "coca-cola")
    assert get_scores(page) == ["0.90"]
    for query in ("U.S.", "us"):
        page.fill("#query", query)
        assert get_view(page) == ("United States", "Mira Holt → lives_in → United States", ["0.50", "0.90"])
    assert page.inner_text("#about").endswith("1 fact · also U.S.")


def test_evidence_shows_the_sentences_that_name_the_entities(open_page, tmp_path):
    page = open_page(export_viewer(write_run(tmp_path / "run", [LINKED_FACT])))
    page.click("#row-0")
    assert get_texts(page, "#sentence-list .sentence") == [
        "Norvex is young.",
        "Then Mira Holt spoke.",
        "She founded it.",
    ]
    assert get_texts(page, "#sentence-list mark.head") == ["Mira Holt", "She"]
    assert get_texts(page, "#sentence-list mark.tail") == ["Norvex", "it"]


@at_both_widths
def test_back_forward_and_reload_restore_each_step(open_page, viewer, width):
    page = open_page(viewer, width=width)
    page.click("#row-0")
    page.click(".neighbor .node:has-text('Norvex')")
    page.select_option("#label", "based_in")
    filtered = ("Norvex", BASED_IN, ["0.80"])
    assert get_view(page) == filtered
    page.reload()
    assert (get_view(page), page.input_value("#label")) == (filtered, "based_in")
    go_back(page)
    assert (get_view(page), page.input_value("#label")) == (("Norvex", FOUNDED, ["0.90", "0.80"]), "All")
    page.go_back()
    assert get_view(page) == ("Mira Holt", FOUNDED, OVERVIEW[2])
    go_back(page)
    assert (get_view(page), page.is_disabled("#back")) == (OVERVIEW, True)
    page.go_forward()
    assert get_view(page)[0] == "Mira Holt"


def test_typed_query_and_double_click_are_one_step_each(open_page, viewer):
    page = open_page(viewer)
    page.type("#query", "norv")
    page.dblclick(".neighbor .node:has-text('Mira Holt')")
    assert get_view(page)[0] == "Mira Holt"
    go_back(page)
    assert (get_view(page)[0], page.input_value("#query")) == ("Norvex", "norv")
    go_back(page)
    assert (get_view(page), page.input_value("#query")) == (OVERVIEW, "")


@pytest.mark.parametrize(
    "fragment, expected",
    [
        ("#entity=GPE:malmö", ("Malmö", BASED_IN)),
        ("#head=Q42&relation=founded&tail=ORG:norvex", ("Mira Holt", FOUNDED)),
        ("#entity=ORG:norvex&head=Q42&relation=founded&tail=ORG:norvex&label=based_in", ("Norvex", BASED_IN)),
    ],
)
def test_link_selects_entity_or_fact_that_passes_its_filters(open_page, viewer, fragment, expected):
    assert get_view(open_page(viewer, fragment))[:2] == expected


def test_filters_and_order_keep_entity_and_one_control_clears_them(open_page, viewer):
    page = open_page(viewer, "#entity=GPE:malmö&only=1")
    assert "Only the facts of Malmö" in page.inner_text("#scope")
    page.select_option("#order", "sentences")
    page.select_option("#type", "ORG")
    page.fill("#sentences", "1")
    assert get_view(page) == ("Malmö", BASED_IN, ["0.80", "0.70"])
    page.select_option("#label", "founded")
    page.fill("#score", "0.85")
    assert get_view(page) == ("Malmö", "", [])
    assert page.inner_text("#about").endswith("2 hidden by the filters")
    page.click("#clear")
    assert (get_view(page), page.is_visible("#scope")) == (("Malmö", BASED_IN, ["0.80", "0.90", "0.70", "0.60"]), False)


def test_list_follows_graph_beyond_search_results(open_page, viewer):
    page = open_page(viewer)
    page.fill("#query", "norvex founded")
    page.click(".edge:has-text('based_in')")
    assert (get_view(page), page.input_value("#query")) == (("Norvex", BASED_IN, ["0.90", "0.80"]), "")
    assert get_texts(page, "[aria-selected=true] bdi") == ["Norvex", "based_in", "Malmö"]
    page.fill("#query", "university")
    assert get_scores(page) == ["0.70"]


def test_evidence_highlights_overlapping_mentions_by_code_point(open_page, viewer):
    page = open_page(viewer, "#entity=Q42")
    assert get_texts(page, "#evidence li p") == ["😀𝔸 Mira Holt 😀 founded Norvex.", "founded.txt · weight 0.50"]
    assert (get_texts(page, "li .head"), get_texts(page, "li .tail")) == (["Mira Holt"], ["Norvex"])
    page.click("#row-2")
    assert (get_texts(page, "li .head"), get_texts(page, "li .tail")) == (["Malmö", " University"], ["Malmö"])


def test_markup_in_data_and_fragment_is_text(open_page, viewer):
    page = open_page(viewer, "#" + urlencode(dict.fromkeys(["head", "score", "query"], MARKUP) | {"entity": "x"}))
    assert (page.inner_text("#ignored").count(MARKUP), page.input_value("#query")) == (2, MARKUP)
    page.click("#row-0")
    page.reload()
    assert get_texts(page, "#row-0 bdi") == get_texts(page, "#triple bdi") == [MARKUP, MARKUP, "Mira Holt"]
    assert MARKUP in get_texts(page, "#graph .node") and MARKUP in get_texts(page, "#label option")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    policy = page.get_attribute("meta[http-equiv=Content-Security-Policy]", "content")
    assert policy.startswith("default-src 'none';") and "unsafe" not in policy


@at_both_widths
def test_graph_fits_viewport_and_arrows_point_at_tail(open_page, viewer, width):
    page = open_page(viewer, "#entity=ORG:norvex", width)
    assert get_texts(page, ".neighbor .node") == ["Mira Holt", "Malmö"]
    (incoming, outgoing), nodes, labels = (
        [element.bounding_box() for element in page.locator(selector).all()]
        for selector in (".arrow", ".neighbor .node", ".edge")
    )
    assert all(0 <= node["x"] <= width - node["width"] and 0 <= node["y"] <= 800 - node["height"] for node in nodes)
    distances = [
        [abs(box["x"] + box["width"] / 2 - node["x"] - node["width"] / 2) for box in (arrow, label)]
        for arrow, label, node in zip((incoming, outgoing), labels, nodes, strict=True)
    ]
    assert [arrow < label for arrow, label in distances] == [False, True]
    overflows = page.eval_on_selector_all(
        "html, .scroll, .node bdi, #row-2 .name", "nodes => nodes.filter((node) => node.scrollWidth > node.clientWidth)"
    )
    assert overflows == []


def test_keyboard_navigates_from_search_to_neighbor(open_page, viewer):
    page = open_page(viewer)
    page.keyboard.press("/")
    page.keyboard.type("malmo")
    for key in ("Enter", "End"):
        page.keyboard.press(key)
    assert get_texts(page, "[aria-selected=true] bdi") == ["Malmö University", "based_in", "Malmö"]
    for key in ("Enter", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert get_view(page)[:2] == ("Malmö", BASED_IN)
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    assert get_view(page) == ("Norvex", BASED_IN, ["0.90", "0.80"])


def test_dom_size_is_bounded_for_high_degree_entity(open_page, tmp_path):
    employees = [Entity(f"P{index}", f"Worker {index}", "PERSON") for index in range(3000)]
    run = write_run(tmp_path / "run", [*FACTS, *(Fact(person, "works_for", NORVEX, 0.5, []) for person in employees)])
    page = open_page(export_viewer(run))
    assert page.locator("*").count() < 1000
    page.click("#top-entities button")
    assert page.inner_text("#about") == "ORG · 3,002 neighbors · 3,002 facts"
    page.click("#next")
    assert get_texts(page, ".neighbor .node") == [person.name for person in employees[10:22]]
    page.press("#list", "End")
    assert get_texts(page, "[aria-selected=true] bdi")[0] == get_texts(page, ".neighbor .node")[-1] == "Worker 2999"
    assert page.locator("*").count() < 1000
    page.click("#show-all")
    assert page.inner_text("#count") == "3,004 facts"


def test_empty_export_shows_message(open_page, tmp_path):
    assert open_page(export_viewer(write_run(tmp_path / "run", []))).is_visible("text=This export has no facts.")


def test_saved_drawing_is_unscaled_and_fits_both_widths(open_page, tmp_path):
    render(spacy.blank("en")("word " * 40)).save(tmp_path / "drawing.html")
    page = open_page(tmp_path / "drawing.html")
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        svg = page.locator("svg:visible")
        assert width / 2 < float(svg.get_attribute("width")) < width - 16
        assert svg.bounding_box()["width"] == pytest.approx(float(svg.get_attribute("width")), abs=0.1)
