"""Fills the pages' templates, in which every value is escaped."""

from typing import Any

import jinja2


def render(template: str, /, **values: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return templates.get_template(template).render(**values)
