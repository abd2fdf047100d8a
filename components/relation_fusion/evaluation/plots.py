"""Matplotlib plots as deterministic SVG, valid both inline in HTML and as a file."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..io.markup import sanitize_xml_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's color-blind-safe palette, without its yellow, which has too little contrast on white.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9")
LINE_STYLES = ("-", "-", "--", ":", "-", "-.", "--")
# Labels are user data: they are written as text elements, and "$" does not start a formula.
RC_PARAMS = {"svg.fonttype": "none", "text.parse_math": False, "font.sans-serif": ["DejaVu Sans"], "font.size": 9}
MIN_DISTINCT_FEATURES, MAX_PERPLEXITY = 8, 30


def plot_lines(
    series: Mapping[str, Sequence[tuple[float, float]]],
    *,
    x_label: str,
    y_label: str,
    y_range: tuple[float, float] = (0.0, 1.0),
    point_labels: Sequence[tuple[float, float, str]] = (),
    diagonal: bool = False,
) -> str:
    """Return SVG with a line for each of `series`, x from 0 to 1, and a dot for each (x, y, text) of `point_labels`."""
    if len(series) > len(COLORS):
        raise ValueError(f"series has {len(series)} entries, but there are {len(COLORS)} colors. Draw several plots.")
    if not y_range[0] < y_range[1]:
        raise ValueError(f"y_range={y_range} is empty. Give (minimum, maximum).")

    def draw_lines(axes: "Axes") -> None:
        for points, color, style in zip(series.values(), COLORS, LINE_STYLES, strict=False):
            axes.plot(*np.reshape(points, (-1, 2)).T, style, color=color, marker="." if len(points) == 1 else "")
        if diagonal:
            axes.axline((0, 0), slope=1, color="#888888", linestyle="--", linewidth=0.8)
        for x, y, text in point_labels:
            axes.plot(x, y, "o", color="#222222", markersize=4)
            alignment = "right" if diagonal else "left"  # Clear of a rising or a falling curve.
            axes.annotate(sanitize_xml_text(text), (x, y), (0, 6), textcoords="offset points", ha=alignment)
        axes.set(xlabel=sanitize_xml_text(x_label), ylabel=sanitize_xml_text(y_label))
        # The margin keeps a line at the limit, such as precision 1, from being clipped.
        axes.set(xlim=(-0.01, 1.01), ylim=np.add(y_range, np.ptp(y_range) * np.array([-0.01, 0.01])))
        axes.grid(color="#e6e6e6")

    return _render_svg(draw_lines, f"{y_label} against {x_label}", list(series) if len(series) > 1 else [])


def plot_type_features(types: Sequence[str], features: np.ndarray) -> tuple[str, str]:
    """Return (SVG, "") with a t-SNE of the (mentions, width) `features` of the most common `types`, or ("", reason)."""
    plotted_types = [name for name, _ in Counter(types).most_common(len(COLORS))]
    mask = np.isin(types, plotted_types)
    if len(np.unique(features[mask], axis=0)) < MIN_DISTINCT_FEATURES:
        return "", f"No plot: the data has fewer than {MIN_DISTINCT_FEATURES} distinct feature vectors."
    try:
        from sklearn.manifold import TSNE
    except ModuleNotFoundError:
        return "", "The plot requires scikit-learn: pip install scikit-learn"
    points = TSNE(perplexity=min(MAX_PERPLEXITY, (mask.sum() - 1) / 3), random_state=0).fit_transform(features[mask])

    def draw_points(axes: "Axes") -> None:
        for name, color in zip(plotted_types, COLORS, strict=False):
            axes.plot(*points[np.array(types)[mask] == name].T, ".", color=color, alpha=0.7)
        axes.set_axis_off()

    return _render_svg(draw_points, "Entity-type features", plotted_types), ""


def _render_svg(draw: Callable[["Axes"], None], title: str, legend_labels: Sequence[str]) -> str:
    """Return the SVG element of the axes that `draw` fills. `legend_labels` name its first lines, in order."""
    from matplotlib import style
    from matplotlib.figure import Figure

    buffer, title = io.StringIO(), sanitize_xml_text(title)
    # "default" overrides the user's matplotlibrc. The salt makes ids repeatable, and distinct between plots.
    with style.context(["default", {**RC_PARAMS, "svg.hashsalt": title}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser renders the text with its own fonts.
        figure = Figure(figsize=(5.2, 4))
        draw(axes := figure.add_subplot())
        axes.spines[["top", "right"]].set_visible(False)
        if labels := list(map(sanitize_xml_text, legend_labels)):
            axes.legend(axes.lines[: len(labels)], labels, loc="upper left", bbox_to_anchor=(0, -0.14), ncols=2)
        metadata = {"Title": title, **dict.fromkeys(("Date", "Creator", "Format", "Type"))}
        figure.savefig(buffer, format="svg", bbox_inches="tight", metadata=metadata)
    # Drop the XML prolog, and the group ids, which are the same in every plot of a page.
    return '<svg role="img" ' + re.sub(r'<g id="[^"]*"', "<g", buffer.getvalue().partition("<svg ")[2])
