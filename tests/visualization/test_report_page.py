"""The report's list of errors, in Chromium."""

from collections import defaultdict
from urllib.parse import urlencode

import pytest

from relation_fusion.evaluation import reasons
from relation_fusion.evaluation.report import render_report
from relation_fusion.evaluation.results import Evaluation, ScoredPair

MARKUP = "</script><img src=x onerror=alert(1)>&a=%#+"
SENTENCE = "a" * 1000 + "H" + "b" * 100 + "T"
PAIRS = [
    ScoredPair(0, "works_for", False, 0.9, "confused", "x"),
    ScoredPair(1, "works_for", True, 0.9, "correct", "x"),
    ScoredPair(2, MARKUP, False, 0.8, MARKUP, "x", MARKUP, MARKUP, (-2, 3), (5, 900)),
    ScoredPair(3, "headquartered_in", True, 0.1, "low", "x", 7, SENTENCE, (1000, 1001), (1101, 1102)),
    ScoredPair(0, "headquartered_in", True, 0.0, "confused", "x"),
    ScoredPair(4, "headquartered_in", True, 0.0, "far", "x", skip_reason=reasons.OUTSIDE_RULES),
    *(
        ScoredPair(-index, "works_for", True, 0.0, f"missed {index}", "x", skip_reason=reasons.ENTITY_NOT_FOUND)
        for index in range(1, 2002)
    ),
]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    scores = defaultdict(int)
    metrics = dict.fromkeys(("documents", "gold", "precision", "recall", "f1", "macro_f1", "auc"), 0)
    metrics |= {"calibration_error": 0, "component": "relation_fusion", "warnings": [], "precision_at": {}}
    metrics["per_label"] = dict.fromkeys(("headquartered_in", "works_for", MARKUP), scores)
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(render_report(Evaluation(PAIRS, 0.5, metrics)), encoding="utf-8")
    return path


def get_heads(page):
    return page.locator("#error-list li > :first-child .head").all_text_contents()


@pytest.mark.parametrize("width", [1280, 390])
def test_label_leads_to_its_errors_by_cause(open_page, report, width):
    page = open_page(report, width=width)
    overflows = page.eval_on_selector_all(
        "html, .scroll", "nodes => nodes.filter((node) => node.scrollWidth > node.clientWidth)"
    )
    assert overflows == []
    page.click(".labels >> text=headquartered_in")
    assert get_heads(page) == ["confused", "low", "far"]
    assert 0 <= page.locator("#error-list").bounding_box()["y"] < 400
    counts = ["All (3)", "Entity missed (0)", "Pair never scored (1)", "Model wrong (2)"]
    assert page.locator("#causes a").all_text_contents() == counts
    page.click("#causes >> text=Pair never scored")
    assert get_heads(page) == ["far"]
    page.go_back()
    page.wait_for_selector("#error-list li:nth-child(3)")


def test_each_link_with_a_count_lists_that_many_errors(open_page, report):
    counts = open_page(report).eval_on_selector_all(
        ".matrix a, .labels td a, .steps a",
        """links => links.map((link) => {
            link.click();
            return [link.textContent.split(" ")[0], document.querySelector("#causes [aria-current=true]").textContent];
        })""",
    )
    assert len(counts) == 4 + 5 + 5
    assert all(actual.endswith(f"({expected})") for expected, actual in counts)


def test_pages_reach_last_error_with_bounded_dom(open_page, report):
    page = open_page(report, "#cause=entity_missed&page=40")
    assert get_heads(page) == [f"missed {index}" for index in range(1951, 2001)]
    assert page.locator("*").count() < 2000
    page.click("#pager >> text=Next")
    assert get_heads(page) == ["missed 2001"]


def test_long_sentence_is_truncated_outside_mentions(open_page, report):
    page = open_page(report, "#" + urlencode({"reason": reasons.BELOW_THRESHOLD}))
    assert page.text_content(".sentence") == "a" * 300 + " […] " + SENTENCE[700:]
    assert page.locator(".sentence mark").all_text_contents() == ["H", "T"]


def test_markup_in_data_and_fragment_is_text(open_page, report):
    page = open_page(report, "#" + urlencode({"label": MARKUP, "page": MARKUP}))
    assert [page.text_content(selector) for selector in ("#filters b", ".sentence")] == [MARKUP, MARKUP]
    assert (get_heads(page), page.locator("img").count(), page.locator("script").count()) == ([MARKUP], 0, 2)
