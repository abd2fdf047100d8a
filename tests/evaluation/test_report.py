"""The HTML report and its plots."""

import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose

from relation_fusion.evaluation.metrics import compute_precision_recall_curve, find_operating_points
from relation_fusion.evaluation.plots import COLORS, plot_lines, plot_type_features
from relation_fusion.evaluation.report import render_report
from relation_fusion.evaluation.results import Evaluation, ScoredPair
from relation_fusion.models.fusion import compute_type_features

POINT_COLOR, GRID_COLOR = "#222222", "#e6e6e6"


def make_pair(pair_key, label, gold, score, **fields):
    return ScoredPair(pair_key, label, gold, score, **{"head": "Ada", "tail": "London", **fields})


def make_report(pairs, **metrics):
    scores = {"precision": 0.25, "recall": 0.5, "f1": 1 / 3, "gold": 1234}
    defaults = {
        **scores,
        "component": "relation_fusion",
        "documents": 2,
        "macro_f1": 0.3,
        "auc": 0.4,
        "precision_at": {},
        "calibration_error": 0.1,
        "per_label": {pair.label: scores for pair in pairs},
        "warnings": [],
    }
    return render_report(Evaluation(sorted(pairs, key=lambda pair: -pair.score), 0.5, defaults | metrics))


def parse_table(page, class_name):
    body = re.search(rf'<table class="{class_name}.*?</table>', page, re.S).group()
    return [
        [re.sub("<.*?>", "", cell).strip() for cell in re.findall(r"<t[hd]\b.*?>(.*?)</t[hd]>", row, re.S)]
        for row in re.findall("<tr>.*?</tr>", body, re.S)
    ]


def parse_plots(page):
    return [ElementTree.fromstring(svg) for svg in re.findall("<svg .*?</svg>", page, re.S)]


def get_texts(plot):
    return [text.text for text in plot.iterfind(".//{*}text")]


def get_lines(plot, color):
    """Return the (vertices, 2) SVG coordinates of each line of `color` within the axes."""
    paths = [path for path in plot.iterfind(".//{*}path[@clip-path]") if f"stroke: {color}" in path.get("style")]
    return [np.array(re.findall(r"[ML] (\S+) (\S+)", path.get("d")), dtype=float) for path in paths]


def get_points(plot, color):
    """Return the (points, 2) SVG coordinates of the dots of `color` within the axes."""
    dots = [dot for dot in plot.iterfind(".//{*}g[@clip-path]/{*}use") if f"fill: {color}" in dot.get("style")]
    return np.array([(dot.get("x"), dot.get("y")) for dot in dots], dtype=float)


def to_axes_fraction(plot, coordinates):
    """Return SVG `coordinates` scaled so that the first grid lines are at 0 and the last at 1."""
    grid = np.array(get_lines(plot, GRID_COLOR))
    is_vertical = grid[:, 0, 0] == grid[:, 1, 0]
    xs, ys = grid[is_vertical, 0, 0], grid[~is_vertical, 0, 1]
    return (coordinates - (xs[0], ys[0])) / (xs[-1] - xs[0], ys[-1] - ys[0])


def get_labeled_points(plot):
    points = to_axes_fraction(plot, get_points(plot, POINT_COLOR)).round(2).tolist()
    return [(text, x, y) for text, (x, y) in zip(get_texts(plot)[-len(points) :], points, strict=True)]


class ParsedPage(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.attributes, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


RANKING = [
    make_pair(1, "a", True, 0.96),
    make_pair(2, "a", False, 0.92),
    make_pair(3, "a", True, 0.62),
    make_pair(4, "a", True, 0.25),
    make_pair(5, "a", False, 0.25),
    make_pair(6, "a", True, 0.0),
]


def test_curve_counts_unscored_gold_and_merges_equal_scores():
    expected = [(1 / 4, 1), (1 / 4, 1 / 2), (2 / 4, 2 / 3), (3 / 4, 3 / 5)]
    assert compute_precision_recall_curve(RANKING) == compute_precision_recall_curve(RANKING[::-1]) == expected


def test_operating_point_has_highest_recall_at_target_precision():
    points = find_operating_points(RANKING)
    assert points["0.6"] == {"threshold": 0.25, "precision": 3 / 5, "recall": 3 / 4, "predicted": 5}
    assert points["0.7"] == {"threshold": 0.96, "precision": 1, "recall": 1 / 4, "predicted": 1}
    assert set(find_operating_points(RANKING[1:2]).values()) == {None}


def test_report_threshold_separates_close_scores():
    scores = [(True, 0.9999876), (False, 0.9999871), (False, 0.5), (True, 0.4)]
    pairs = [make_pair(index, "a", *item) for index, item in enumerate(scores)]
    rows = parse_table(
        make_report(pairs, target_precision=find_operating_points(pairs) | {"1": None}), "numbers targets"
    )
    assert rows[1:3] == [["0.50", "0.4", "0.500", "1.000", "4"], ["0.60", "0.9999876", "1.000", "0.500", "1"]]
    assert rows[-1] == ["1.00", "No threshold reaches it"]


def test_long_curve_is_simplified_but_keeps_endpoints_and_corner():
    pairs = [make_pair(rank, "a", rank < 100, 1 - rank / 10_000) for rank in range(10_000)]
    plot = parse_plots(make_report(pairs))[0]
    curve = to_axes_fraction(plot, *get_lines(plot, COLORS[0]))
    assert len(curve) <= 50
    assert_allclose(curve[[0, -1]], [(0.01, 1), (1, 0.01)], atol=1e-6)
    assert curve.sum(axis=1).max() > 1.95


def test_plots_label_threshold_and_bin_sizes():
    curve, reliability = parse_plots(make_report(RANKING))
    assert get_labeled_points(curve) == [("threshold 0.5", 0.5, 0.67)]
    assert get_labeled_points(reliability) == [("2", 0.25, 0.5), ("1", 0.62, 1), ("2", 0.94, 0.5)]


def test_report_is_deterministic_and_ignores_user_rc_params():
    expected = make_report(RANKING)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black", "svg.fonttype": "path"}):
        assert make_report(RANKING) == expected
        assert matplotlib.rcParams["text.usetex"]


def test_confusion_matrix_counts_each_label_of_a_pair_once():
    pairs = [
        *(make_pair(1, "a", True, 0.9), make_pair(1, "b", True, 0.1), make_pair(1, "c", False, 0.8)),
        *(make_pair(2, "a", True, 0.9), make_pair(2, "b", False, 0.5)),
        *(make_pair(3, "a", True, 0.0), make_pair(3, "b", True, 0.2)),
        make_pair(4, "d", False, 0.4),
    ]
    header, *rows = parse_table(make_report(pairs), "matrix")
    assert header[1:] == ["a", "b", "c", "no relation"]
    assert rows == [
        ["a", "2", "", "", "1"],
        ["b", "", "", "1", "1"],
        ["c", "", "", "", ""],
        ["no relation", "", "1", "", "–"],
    ]


def test_report_shows_scores_warnings_diagnostics_and_next_steps():
    pairs = [make_pair(1, "a", True, 0.0, skip_reason="an entity was not found")]
    page = make_report(pairs, warnings=["Train longer."], notes=["3 empty rows"], precision_at={"100": 0.5})
    assert parse_table(page, "numbers labels")[1] == ["a", "0.250", "0.500", "0.333", "1,234", "1", "0", "0"]
    for expected in ("F10.333", "Train longer.", "3 empty rows", "1 error: an entity was not found", "entity_ruler"):
        assert expected in ParsedPage(page).text


@pytest.mark.parametrize("score, plot_count", [(0.0, 0), (0.01, 1), (0.3, 2)])
def test_report_renders_without_positive_predictions(score, plot_count):
    page = make_report([make_pair(1, "a", True, score)])
    assert len(parse_plots(page)) == plot_count
    assert "1 error: the score is below the threshold" in page
    assert "threshold 0.5" not in page


def test_report_escapes_user_text_and_references_only_itself():
    text = """"' onclick="x"><script>{{ 1 }}&amp;</script>"""
    fields = {"head": text, "tail": text, "doc_id": text, "sentence": text * 3, "head_span": (0, len(text))}
    pairs = [make_pair(1, text, False, 0.9, **fields), make_pair(2, text, True, 0.0, **fields)]
    page = make_report(pairs, model=text, data=text, warnings=[text], notes=[text])
    parsed = ParsedPage(page)
    assert text in parsed.text and page.count("<script") == 2
    assert not {name for name, _ in parsed.attributes} & {"onclick", "src"}
    assert all(value.startswith(("#", "data:")) for name, value in parsed.attributes if name == "href")
    fragments = [f"#{value}" for name, value in parsed.attributes if name == "id"]
    references = [value for name, value in parsed.attributes if name == "xlink:href"]
    assert len(set(fragments)) == len(fragments)
    assert {*references, *re.findall(r"url\((.*?)\)", page)} <= set(fragments)


def test_report_limits_matrix_labels():
    false_positives = [make_pair(n, f"label {n}", False, 1 - n / 1000) for n in range(120)]
    page = make_report([*false_positives, *(make_pair(-n, "z", True, 0.1) for n in range(1, 40))])
    assert "100 most frequent of 121 labels" in page
    assert parse_table(page, "matrix")[0][-2:] == ["z", "no relation"]


@pytest.mark.filterwarnings("error")
def test_line_plot_is_standalone_svg_with_plain_text_legend():
    names = ["<model> & \x00", "_hidden", "$x^2$", r"$\invalid{$", "東京", "</text><script>", '<g id="a"']
    series = {name: [(0, 1), (0.5, 0.9), (1, 0.5)] for name in names}
    plot = ElementTree.fromstring(plot_lines(series, x_label="R&D", y_label="$P$", y_range=(0.5, 1)))
    assert "fill: #ffffff" in plot.find(".//{*}path").get("style")
    assert len(set(COLORS)) == 7
    for color in COLORS:
        assert_allclose(to_axes_fraction(plot, *get_lines(plot, color)), [(0, 1), (0.5, 0.8), (1, 0)], atol=1e-6)
    assert {"R&D", "$P$", "0.7", "<model> & \ufffd", *names[1:]} <= set(get_texts(plot))


def test_line_plot_rejects_too_many_series_and_empty_range():
    with pytest.raises(ValueError, match="8 entries, but there are 7 colors"):
        plot_lines(dict.fromkeys("abcdefgh", ()), x_label="x", y_label="y")
    with pytest.raises(ValueError, match=r"y_range=\(1, 1\)"):
        plot_lines({}, x_label="x", y_label="y", y_range=(1, 1))


def test_matplotlib_is_imported_lazily_and_without_pyplot():
    code = """
import sys
from relation_fusion.evaluation.plots import plot_lines
assert "matplotlib" not in sys.modules
plot_lines({}, x_label="x", y_label="y")
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_type_plot_clusters_similar_features():
    features = np.random.default_rng(0).normal(size=(40, 6)) + np.repeat([0, 30], 20)[:, None]
    plot = ElementTree.fromstring(plot_type_features(["<b>"] * 20 + ["_ORG"] * 20, features)[0])
    first, second = (get_points(plot, color) for color in COLORS[:2])
    assert len(first) == len(second) == 20 and get_texts(plot) == ["<b>", "_ORG"]
    assert np.linalg.norm(first.mean(0) - second.mean(0)) > 3 * max(first.std(0).max(), second.std(0).max())


def test_type_plot_reports_missing_scikit_learn(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.manifold", None)
    assert "pip install" in plot_type_features(["ORG"] * 10, np.eye(10))[1]


def test_type_features_align_with_mentions(nlp):
    pipe = nlp.get_pipe("relation_fusion")
    documents = [pipe.find_pairs(nlp(text)) for text in ("Mira met Omar.", "Nobody.", "Ravi visited Elko.")]
    types, features = compute_type_features(pipe.model, documents, 100)
    assert types == ["PERSON", "PERSON", "PERSON", "ORG"] and len(np.unique(features, axis=0)) == 4
