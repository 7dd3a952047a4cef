"""Fills the templates in ``web``, in which every value is escaped."""

import importlib.metadata
import numbers
from pathlib import Path
from typing import Any

import jinja2

from disen_dgl.errors import InputError

_FOLDER = Path(__file__).with_name("web")
# The parts of ipysigma's bundle that hold sigma.js, graphology and ForceAtlas2.
_LIBRARIES = (
    "vendors-node_modules_sigma_index_js*.js",
    "vendors-node_modules_events_events_js*.js",
    "vendors-node_modules_graphology_dist*.js",
    "vendors-node_modules_graphology-layout-forceatlas2*.js",
)


def template(name: str) -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.globals["source"] = lambda file: (_FOLDER / file).read_text("utf-8")
    templates.globals["libraries"] = lambda: "\n".join(map(_from_ipysigma, _LIBRARIES))
    templates.globals["licence"] = lambda: _from_ipysigma("LICENSE.txt")
    templates.filters["thousands"] = "{:,}".format
    templates.filters["percent"] = percent
    templates.filters["number"] = number_in_words
    templates.filters["span"] = span_in_words
    templates.filters["cell"] = _cell
    return templates.get_template(name)


def percent(share: float) -> str:
    """Round a share to a whole percentage, but never to none or all if it is neither."""
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "<1%" if share < 0.5 else ">99%"
    return f"{share:.0%}"


def number_in_words(number: float) -> str:
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e9 else f"{number:.4g}"


def span_in_words(span: str) -> str:
    """Shorten a range of ``by_quantile``, such as ``3 to 3`` or ``1200.25 to 8000``."""
    return " to ".join(dict.fromkeys(number_in_words(float(end)) for end in span.split(" to ")))


def _cell(value: Any) -> str:
    """Return a table's cell: a count in full, and a score with the digits that commands print."""
    if value is None or value != value:
        return "-"
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return f"{value:,}"
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return f"{value:.4f}" if abs(float(value)) < 100 else number_in_words(float(value))
    return str(value)


def _from_ipysigma(pattern: str) -> str:
    """Return the text of the installed files that match, without importing the widget."""
    try:
        files = importlib.metadata.files("ipysigma") or []
    except importlib.metadata.PackageNotFoundError:
        files = []
    # The bundle is installed twice: in the package, and where Jupyter looks for it.
    found = {file.name: file for file in files if file.match(pattern) and ".." not in file.parts}
    if not found:
        raise InputError("The page needs sigma.js. Run: pip install ipysigma==0.24.6")
    return "\n".join(found[name].read_text("utf-8") for name in sorted(found))
