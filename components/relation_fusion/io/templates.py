"""The Jinja templates of the package, and self-contained HTML pages."""

import json
from base64 import b64encode
from collections.abc import Iterator, Sequence
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def make_environment() -> Environment:
    """Return an environment that escapes every value, and raises on an undefined variable."""
    environment = Environment(
        loader=PackageLoader("relation_fusion"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        format_count="{:,}".format, format_score="{:.3f}".format, compute_csp_hash=_compute_csp_hash
    )
    return environment


def serialize_page_data(data: Any) -> str:
    """Return `data` as JSON that is safe in a script element."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c")


def generate_page(name: str, *, scripts: Sequence[str], data: str, **variables: Any) -> Iterator[str]:
    """Yield the template `name`.html, which extends page.html, with `name`.css and the files `scripts` inlined.

    data: the result of `serialize_page_data`, which the scripts read as the constant `data`
    """
    style, script = _read_assets(f"{name}.css"), _read_assets("page.js", *scripts)
    return make_environment().get_template(f"{name}.html").generate(style=style, script=script, data=data, **variables)


def _read_assets(*names: str) -> str:
    return "".join((files("relation_fusion") / "templates" / name).read_text(encoding="utf-8") for name in names)


def _compute_csp_hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
