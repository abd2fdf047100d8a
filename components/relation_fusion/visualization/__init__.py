"""SVG drawings of a Doc's mentions and relations."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jinja2 import Template
from spacy.tokens import Doc, Span

from ..io.markup import sanitize_xml_text
from ..io.outputs import write_atomically
from ..io.templates import make_environment
from ..schema.errors import InputError
from ..schema.relations import get_mentions, get_relations, get_span_group
from .layout import DrawingLayout, compute_layout

MIN_WIDTH = 300
NARROW_WIDTH = 340
PAGE_HEAD = (
    '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    "<title>Relations</title>"
)


@dataclass(frozen=True, repr=False)
class Drawing:
    """An SVG that Jupyter displays inline. It has no scripts, ids or style sheet that could affect its page."""

    svg: str
    narrow_svg: str = ""
    """The same drawing at most `NARROW_WIDTH` pixels wide, if `svg` is wider."""

    @property
    def html(self) -> str:
        """An HTML fragment that shows `svg`, or `narrow_svg` on a narrow screen."""
        return make_environment().get_template("drawing.html").render(svg=self.svg, narrow_svg=self.narrow_svg)

    def save(self, path: str | Path) -> None:
        """Write the drawing to `path`, as an .svg file or a complete .html page."""
        path = Path(path)
        contents = {".svg": self.svg, ".html": PAGE_HEAD + self.html}
        if path.suffix.lower() not in contents:
            raise InputError(f"{path}: the suffix {path.suffix!r} is not supported. Use .svg or .html.")
        with write_atomically(path) as staged:
            staged.write_text(contents[path.suffix.lower()] + "\n", encoding="utf-8")

    def _repr_html_(self) -> str:
        return self.html

    def _repr_svg_(self) -> str:
        return self.svg


def render(doc: Doc | Span, *, spans_key: str | None = None, width: int = 900) -> Drawing:
    """Return a drawing of the entities and relations within `doc`, at most `width` pixels wide.

    `spans_key` names a span group to draw instead of `doc.ents`. The head and tail of a relation are always drawn.
    """
    if not isinstance(doc, Doc | Span):
        raise InputError(f"render takes one Doc or Span, not a {type(doc).__name__}. Call render(nlp(text)).")
    if width < MIN_WIDTH:
        raise InputError(f"width={width} is too small. Give at least {MIN_WIDTH} pixels.")
    region = doc[:]
    if spans_key is not None and get_span_group(region.doc, spans_key) is None:
        raise InputError(f"The Doc has no span group {spans_key!r}. Set spans_key to one of {list(region.doc.spans)}.")

    def is_in_region(*spans: Span) -> bool:
        return all(region.start <= span.start < span.end <= region.end for span in spans)

    relations = [relation for relation in get_relations(region.doc) if is_in_region(relation.head, relation.tail)]
    mentions = [mention for mention in get_mentions(region.doc, spans_key) if is_in_region(mention)]
    layout = compute_layout(region, mentions, relations, width)
    if layout.width <= NARROW_WIDTH:
        return Drawing(_render_svg(layout))
    return Drawing(_render_svg(layout), _render_svg(compute_layout(region, mentions, relations, NARROW_WIDTH)))


def _render_svg(layout: DrawingLayout) -> str:
    return sanitize_xml_text(_load_svg_template().render(layout=layout))


@cache
def _load_svg_template() -> Template:
    environment = make_environment()
    environment.finalize = lambda value: round(value, 1) if isinstance(value, float) else value
    return environment.get_template("drawing.svg")
