"""The page of ``disen spectrum --report``."""

import re

from disen_dgl.data.container import GraphData
from disen_dgl.factors.descriptions import classes_of
from disen_dgl.factors.spectra import ModelSpectrum
from disen_dgl.report.spectrum_findings import findings, sentences
from disen_dgl.report.templates import render
from disen_dgl.spectral.analysis import Spectrum

# The folders of an absolute path in a sentence. Their names may hold spaces.
_FOLDERS = re.compile(r"(?<!\S)/(?:(?:(?!: | /)[^/])+/)+")


def spectrum_page(data: GraphData, spectrum: Spectrum, model: ModelSpectrum | None = None) -> str:
    """Return a self-contained HTML page of plots. It names files without their folders.

    Args:
        data: What ``load`` returned.
        spectrum: What ``spectral.analyze(data)`` returned.
        model: What ``model_spectrum`` returned, to show a model beside the graph.

    >>> from disen_dgl import load, spectral
    >>> data = load("karate")
    >>> "<h1>Spectrum of karate</h1>" in spectrum_page(data, spectral.analyze(data))
    True
    """
    # Imported on first use, because Matplotlib then writes its font cache.
    from disen_dgl.report import spectrum_plots as plots

    classes, members = classes_of(data)
    measured = {
        "features": None if data.adjacency_features else spectrum.profile(data.features),
        "labels": spectrum.profile(members) if data.class_names else None,
        "hidden layer": model.hidden if model else None,
        "logits": model.logits if model else None,
    }
    profiles = {name: profile for name, profile in measured.items() if profile}
    images = {
        "eigenvalues": plots.image(plots.eigenvalues, spectrum),
        "density": plots.image(plots.density, spectrum),
        "fiedler": plots.image(plots.sorted_fiedler, spectrum, classes, data.class_names),
        "sweep": plots.image(plots.sweep, spectrum),
        "spread": plots.image(plots.spread, spectrum),
    }
    if len(spectrum.fiedler.nodes) > 2:
        images["embedding"] = plots.image(plots.embedding, spectrum, classes, data.class_names)
    if profiles:
        images["energy"] = plots.image(plots.energy, profiles)
    if model and model.channels:
        images["channels"] = plots.image(plots.channels, spectrum, model.channels)
    found, notes = findings(data, spectrum, model), [_FOLDERS.sub("", note) for note in data.notes]
    text = {"found": found, "sentences": sentences(found), "notes": notes}
    return render("spectrum.html", images=images, profiles=profiles, **text)
