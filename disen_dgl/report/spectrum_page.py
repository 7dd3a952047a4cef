"""The page of ``disen spectrum --report``."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from disen_dgl.data.container import GraphData
from disen_dgl.factors.descriptions import classes_of
from disen_dgl.factors.spectra import ModelSpectrum
from disen_dgl.report.excerpt import (
    SHORT_NAME,
    colour,
    excerpt,
    grouping,
    is_word,
    label_column,
    name_columns,
    shortened,
)
from disen_dgl.report.sides import SidesAndClasses, sides_and_classes
from disen_dgl.report.spectrum_findings import PARTITION_NAMES, findings, sentences
from disen_dgl.report.spectrum_meaning import against_classes
from disen_dgl.report.templates import template
from disen_dgl.spectral.analysis import Profile, Spectrum, partitions_of

_TABLE_SIZE = 50  # the most classes, and the most clusters


def spectrum_page(data: GraphData, spectrum: Spectrum, model: ModelSpectrum | None = None) -> str:
    """Return a self-contained HTML page on a spectrum.

    Args:
        data: What ``load`` returned.
        spectrum: What ``spectral.analyze(data)`` returned.
        model: What ``model_spectrum`` returned, to show a model beside the graph.

    >>> from disen_dgl import load, spectral
    >>> data = load("karate")
    >>> "<h1>Spectrum of karate</h1>" in spectrum_page(data, spectral.analyze(data))
    True
    """
    classes, members = classes_of(data)
    measured = {
        "features": None if data.adjacency_features else spectrum.profile(data.features),
        "labels": spectrum.profile(members) if data.class_names else None,
        "hidden layer": model.hidden if model else None,
        "logits": model.logits if model else None,
    }
    profiles = {name: profile for name, profile in measured.items() if profile}
    if profiles and spectrum.noise:
        profiles["random values"] = spectrum.noise
    partitions = partitions_of(spectrum)
    order = [key for key in ("clusters", "parts", "groups", *spectrum.cuts) if key in partitions]
    links, first = np.stack(sparse.triu(spectrum.S, 1).nonzero()), partitions[order[0]]
    shown = excerpt(data, links, first)
    groupings, tables = [], {}
    for key in order:
        groups, noun = partitions[key], key[:-1] if key not in spectrum.cuts else "side"
        compared = sides_and_classes(groups, classes)
        like = spectrum.cuts["sign"].side if key in spectrum.cuts else first
        describe = partial(_described, data, noun, compared, _colours(groups, like))
        disagreeing = np.flatnonzero(compared.disagrees[shown.nodes]).tolist() if compared else []
        found = grouping(data, shown, links, groups, describe)
        groupings.append(found | {"name": key, "disagreeing": disagreeing})
        if compared:
            tables[key] = _table(data, noun, compared) | {"listed": len(disagreeing)}
    listed_classes = np.unique(classes[shown.nodes][classes[shown.nodes] >= 0]).tolist()
    script = {
        "classes": classes[shown.nodes].tolist(),
        "classLooks": {
            each: {"title": shortened(data.class_names[each], SHORT_NAME), "colour": colour(each)}
            for each in listed_classes
        },
        "groupings": groupings,
    }
    found = findings(data, spectrum, model)
    return template("spectrum.html").render(
        found=found,
        sentences=sentences(found),
        partition_names={key: PARTITION_NAMES[key] for key in order},
        tables=tables,
        plots=_plots(data, spectrum, model, classes, profiles),
        profiles=profiles,
        columns=name_columns(data) + ([label_column(data)] if listed_classes else []),
        graph=shown.for_script | script,
    )


def _colours(groups: NDArray[Any], like: NDArray[Any]) -> list[str]:
    """Give each group the colour of the one in another division that it overlaps most."""
    count, both = int(max(groups.max(), like.max())) + 1, (groups >= 0) & (like >= 0)
    overlaps = np.zeros((count, count))
    np.add.at(overlaps, (groups[both].astype(int), like[both].astype(int)), 1)
    return [colour(each) for each in linear_sum_assignment(overlaps, maximize=True)[1].tolist()]


def _described(
    data: GraphData,
    noun: str,
    compared: SidesAndClasses | None,
    colours: list[str],
    group: int,
    hubs: str,
) -> dict[str, str]:
    """Call a group after the class that it stands for, if one does, or its best linked nodes."""
    name = f"{noun} {group}"
    title, about = (hubs, name) if is_word(hubs) else (name, f"around {hubs}")
    if compared:
        counts = compared.counts
        own = counts[:, group].argmax()
        if 2 * counts[own, group] > max(counts[:, group].sum(), counts[own].sum()):
            label = shortened(data.class_names[own], SHORT_NAME)
            if is_word(label):
                title, about = f"mostly {label}", name
            else:
                about = f"{name}, class {label}" if title == hubs else f"mostly class {label}"
    return {"name": name, "title": title, "about": about, "colour": colours[group]}


def _table(data: GraphData, noun: str, compared: SidesAndClasses) -> dict[str, Any]:
    """Return the counts of the largest classes on each side, with what each count stands for."""
    sizes, fits = compared.counts.sum(axis=1), compared.fits
    placed = fits.any(axis=1, keepdims=True) & (compared.counts > 0)
    kinds = np.select([fits, placed], ["fits", "disagrees"], "")[:, :_TABLE_SIZE]
    rows = [
        (
            shortened(data.class_names[row], SHORT_NAME),
            list(zip(compared.counts[row, :_TABLE_SIZE], kinds[row], strict=True)),
        )
        for row in np.argsort(-sizes, kind="stable")[:_TABLE_SIZE]
        if sizes[row]
    ]
    return {
        "noun": noun,
        "answer": against_classes(compared, data.class_names, noun),
        "rows": rows,
        "whole": max(np.count_nonzero(sizes), fits.shape[1]) <= _TABLE_SIZE,
        "disagreeing": compared.disagrees.sum(),
    }


def _plots(
    data: GraphData,
    spectrum: Spectrum,
    model: ModelSpectrum | None,
    classes: NDArray[Any],
    profiles: dict[str, Profile],
) -> dict[str, Any]:
    # Imported on first use, because Matplotlib then writes its font cache.
    from disen_dgl.report import spectrum_plots as draw
    from disen_dgl.report.plots import plot

    plots = {
        "eigenvalues": plot(draw.eigenvalues, spectrum),
        "density": plot(draw.density, spectrum),
        "fiedler": plot(draw.sorted_fiedler, spectrum, classes, data.class_names),
        "sweep": plot(draw.sweep, spectrum),
        "spread": plot(draw.spread, spectrum),
    }
    if len(spectrum.fiedler.nodes) > 2:
        plots["embedding"] = plot(draw.embedding, spectrum, classes, data.class_names)
    if profiles:
        plots["energy"] = plot(draw.energy, profiles)
    if model and model.channels:
        plots["channels"] = plot(draw.channels, spectrum, model.channels)
    return plots
