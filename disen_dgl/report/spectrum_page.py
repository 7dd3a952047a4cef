"""The page of ``disen spectrum --report``."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data.container import GraphData
from disen_dgl.factors.descriptions import classes_of
from disen_dgl.factors.spectra import ModelSpectrum
from disen_dgl.report.excerpt import GREY, colour, excerpt, shortened
from disen_dgl.report.sides import SidesAndClasses, sides_and_classes
from disen_dgl.report.spectrum_findings import PARTITION_NAMES, findings, sentences
from disen_dgl.report.spectrum_meaning import against_classes
from disen_dgl.report.templates import render_page
from disen_dgl.spectral.analysis import Profile, Spectrum, partitions_of

# The folders of an absolute path in a sentence. Their names may hold spaces.
_FOLDERS = re.compile(r"(?<!\S)/(?:(?:(?!: | /)[^/])+/)+")
_TABLE_SIZE = 50  # the most classes, and the most clusters
_NAME_LENGTH = 40  # of a class


def spectrum_page(data: GraphData, spectrum: Spectrum, model: ModelSpectrum | None = None) -> str:
    """Return a self-contained HTML page on a spectrum. It names files without their folders.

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
    first = next(key for key in ("clusters", "parts", "sign") if key in partitions)
    shown = excerpt(data, np.stack(sparse.triu(spectrum.S, 1).nonzero()), partitions[first])
    compared = {key: sides_and_classes(sides, classes) for key, sides in partitions.items()}
    listed_classes = np.unique(classes[shown.nodes][classes[shown.nodes] >= 0]).tolist()
    script = {
        "classes": classes[shown.nodes].tolist(),
        "classLooks": {
            each: {"name": shortened(data.class_names[each], _NAME_LENGTH), "colour": colour(each)}
            for each in listed_classes
        },
        "grey": GREY,
        "partitions": {
            key: _for_script(_noun(key), sides, compared[key], shown.nodes)
            for key, sides in partitions.items()
        },
    }
    found = findings(data, spectrum, model)
    return render_page(
        "spectrum.html",
        found=found,
        sentences=sentences(found),
        partition_names={key: PARTITION_NAMES[key] for key in partitions},
        first=first,
        tables={key: _table(data, _noun(key), each) for key, each in compared.items() if each},
        plots=_plots(data, spectrum, model, classes, profiles),
        profiles=profiles,
        notes=[_FOLDERS.sub("", note) for note in data.notes],
        graph=shown.for_script | script,
    )


def _noun(partition: str) -> str:
    return {"parts": "part", "clusters": "cluster"}.get(partition, "side")


def _for_script(
    noun: str, sides: NDArray[Any], compared: SidesAndClasses | None, nodes: NDArray[Any]
) -> dict[str, Any]:
    return {
        "sides": sides[nodes].tolist(),
        "looks": [
            {"name": f"{noun} {side}", "colour": colour(side), "nodes": size}
            for side, size in enumerate(np.bincount(sides[sides >= 0]).tolist())
        ],
        "disagreeing": np.flatnonzero(compared.disagrees[nodes]).tolist() if compared else [],
    }


def _table(data: GraphData, noun: str, compared: SidesAndClasses) -> dict[str, Any]:
    """Return the counts of the largest classes on each side, with what each count stands for."""
    sizes, fits = compared.counts.sum(axis=1), compared.fits
    placed = fits.any(axis=1, keepdims=True) & (compared.counts > 0)
    kinds = np.select([fits, placed], ["fits", "disagrees"], "")[:, :_TABLE_SIZE]
    rows = [
        (
            shortened(data.class_names[row], _NAME_LENGTH),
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
