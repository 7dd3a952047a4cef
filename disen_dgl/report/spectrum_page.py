"""The page of ``disen spectrum --report``."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from scipy import sparse

from disen_dgl.data.container import GraphData
from disen_dgl.factors.spectra import ModelSpectrum
from disen_dgl.report import spectrum_plots as plots
from disen_dgl.report.spectrum_findings import findings, sentences
from disen_dgl.spectral.analysis import Profile, Spectrum


def spectrum_page(data: GraphData, spectrum: Spectrum, model: ModelSpectrum | None = None) -> str:
    """One self-contained HTML page, for ``spectral.analyze(data)`` and perhaps a model."""
    profiles = _profiles(data, spectrum, model)
    images = {
        "eigenvalues": _image(plots.eigenvalues, spectrum),
        "density": _image(plots.density, spectrum),
        "fiedler": _image(plots.sorted_fiedler, spectrum, data),
        "sweep": _image(plots.sweep, spectrum),
        "spread": _image(plots.spread, spectrum),
        "embedding": len(spectrum.fiedler.nodes) > 2 and _image(plots.embedding, spectrum, data),
        "energy": profiles and _image(plots.energy, profiles),
        "channels": model and model.channels and _image(plots.channels, spectrum, model.channels),
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    found = findings(data, spectrum, model)
    return templates.get_template("spectrum.html").render(
        found=found, sentences=sentences(found), images=images, profiles=profiles, notes=data.notes
    )


def _profiles(
    data: GraphData, spectrum: Spectrum, model: ModelSpectrum | None
) -> dict[str, Profile]:
    profiles: dict[str, Profile | None] = {}
    if not data.adjacency_features:
        profiles["features"] = spectrum.profile(data.features)
    if data.class_names:
        labels = data.labels.numpy()
        rows = np.flatnonzero(labels >= 0) if labels.ndim == 1 else np.empty(0, int)
        one_hot = (np.ones(len(rows)), (rows, labels[rows].ravel()))
        shape = (len(labels), data.num_classes)
        profiles["labels"] = spectrum.profile(
            sparse.csr_array(labels if data.multilabel else one_hot, shape)
        )
    if model:
        profiles.update({"hidden layer": model.hidden, "logits": model.logits})
    return {name: profile for name, profile in profiles.items() if profile}


def _image(draw: Callable[..., None], *arguments: Any) -> str:
    figure, png = Figure(figsize=(6.4, 3.8), dpi=130, layout="constrained"), io.BytesIO()
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    draw(axes, *arguments)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a class name in a script that the font lacks
        figure.savefig(png, format="png", metadata={"Software": None})
    return base64.b64encode(png.getvalue()).decode()
