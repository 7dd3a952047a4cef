"""The page of ``disen spectrum --report``."""

import numpy as np
from scipy import sparse

from disen_dgl.data.container import GraphData
from disen_dgl.factors.spectra import ModelSpectrum
from disen_dgl.report.spectrum_findings import findings, sentences
from disen_dgl.report.templates import render
from disen_dgl.spectral.analysis import Profile, Spectrum


def spectrum_page(data: GraphData, spectrum: Spectrum, model: ModelSpectrum | None = None) -> str:
    """One self-contained HTML page, for ``spectral.analyze(data)`` and perhaps a model."""
    # Imported on first use, because Matplotlib then writes its font cache.
    from disen_dgl.report import spectrum_plots as plots

    profiles = _profiles(data, spectrum, model)
    images = {
        "eigenvalues": plots.image(plots.eigenvalues, spectrum),
        "density": plots.image(plots.density, spectrum),
        "fiedler": plots.image(plots.sorted_fiedler, spectrum, data),
        "sweep": plots.image(plots.sweep, spectrum),
        "spread": plots.image(plots.spread, spectrum),
        "embedding": len(spectrum.fiedler.nodes) > 2
        and plots.image(plots.embedding, spectrum, data),
        "energy": profiles and plots.image(plots.energy, profiles),
        "channels": model
        and model.channels
        and plots.image(plots.channels, spectrum, model.channels),
    }
    found = findings(data, spectrum, model)
    return render(
        "spectrum.html",
        found=found,
        sentences=sentences(found),
        images=images,
        profiles=profiles,
        notes=data.notes,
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
