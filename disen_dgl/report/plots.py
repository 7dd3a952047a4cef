"""Turns a plot into an image, with a legend that the page sets as text."""

import base64
import io
from collections.abc import Callable
from typing import Any, NamedTuple

from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from disen_dgl.report.excerpt import GREY, colour

_COLOURS = 12


class Plot(NamedTuple):
    png: str  # in base 64
    legend: list[tuple[str, str]]  # each labelled line's name and colour


def plot(draw: Callable[..., None], *arguments: Any) -> Plot:
    """Call ``draw(axes, *arguments)``, on a figure small enough to be read on a phone."""
    figure, png = Figure(figsize=(4.2, 2.9), dpi=190, layout="constrained"), io.BytesIO()
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(color=GREY, labelsize=9)
    axes.set_prop_cycle(color=[colour(number) for number in range(_COLOURS)])
    draw(axes, *arguments)
    figure.savefig(png, format="png", metadata={"Software": None})
    # In the page, a legend wraps, and has the reader's fonts for every script.
    legend = [
        (str(line.get_label()).strip(), to_hex(line.get_color()))
        for line in axes.get_lines()
        if not str(line.get_label()).startswith("_child")  # as Matplotlib calls an unnamed one
    ]
    return Plot(base64.b64encode(png.getvalue()).decode(), legend)
