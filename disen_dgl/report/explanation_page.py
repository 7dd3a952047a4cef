"""The page of ``disen explain --report``. Its limits keep it under 10 MB for any graph."""

import colorsys
import contextlib
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.errors import ConvergenceError, InputError
from disen_dgl.factors.descriptions import describe_factors, excerpt, node_names
from disen_dgl.factors.explanation import Explanation
from disen_dgl.factors.metrics import correlations
from disen_dgl.models.trained import outputs_of
from disen_dgl.report.templates import render
from disen_dgl.spectral.eigenpairs import leading_eigenpairs
from disen_dgl.spectral.matrices import normalize

_NODES, _EDGES, _DESCRIBED_FACTORS, _RELATIONS = 3000, 60_000, 32, 100
_NAME_LENGTH = 100
_CORRELATED_COLUMNS, _EIGENVALUES = 512, 24
# Okabe and Ito's colours, which most people with a colour blindness can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#333333", "#b8a800")
_GOLDEN_TURN = 0.381966


def explanation_page(explanation: Explanation) -> str:
    """Return a self-contained HTML page that shows what ``factors.explain`` returned.

    >>> from disen_dgl import factors, fit, load
    >>> data = load("karate")
    >>> explanation_page(factors.explain(fit(data, epochs=1).model, data))[:15]
    '<!doctype html>'
    """
    # Imported on first use, because Matplotlib then writes its font cache.
    from disen_dgl.report import explanation_plots as plots
    from disen_dgl.report.spectrum_plots import image

    if not isinstance(explanation, Explanation):
        raise InputError("explanation_page takes what factors.explain returns.")
    data = explanation.data
    nodes, rows = excerpt(explanation, _NODES, _EDGES)
    ends, p = nodes.searchsorted(explanation.edges[:, rows]), explanation.probabilities[rows]
    colours = [_colour(factor) for factor in range(p.shape[1])]
    largest = np.sort(np.argsort(-explanation.shares, kind="stable")[:_DESCRIBED_FACTORS])
    graph = {
        "names": [name[:_NAME_LENGTH] for name in node_names(data, nodes)],
        "degrees": np.bincount(explanation.edges.ravel(), minlength=len(data.ids))[nodes].tolist(),
        "sources": ends[0].tolist(),
        "targets": ends[1].tolist(),
        "factors": p.argmax(axis=1).tolist(),
        "percents": np.rint(100 * p.max(axis=1)).astype(int).tolist(),
        "colours": colours,
    }
    channels = outputs_of(explanation.model, data, torch.from_numpy(nodes), None, embedding=True)
    channels = channels[:, :_CORRELATED_COLUMNS]
    embedding = channels[:, :, : _CORRELATED_COLUMNS // channels.shape[1]].numpy()
    spectra = _spectra(ends, {k: p[:, k] * p.shape[1] for k in largest.tolist()})
    return render(
        "explanation.html",
        name=data.name,
        counts=(len(data.ids), len(explanation.probabilities)),
        explanation=explanation,
        graph=graph,
        descriptions=list(describe_factors(explanation, largest)),
        relations=data.types and list(explanation.by_relation()[largest][:_RELATIONS].iterrows()),
        correlations=image(plots.correlations, correlations(embedding), embedding.shape[1]),
        spectra=spectra and image(plots.spectra, spectra, colours),
        length=_NAME_LENGTH,
    )


def _colour(factor: int) -> str:
    if factor < len(_COLOURS):
        return _COLOURS[factor]
    shade = colorsys.hls_to_rgb(factor * _GOLDEN_TURN % 1, 0.45, 0.7)
    return "#" + "".join(f"{round(255 * part):02x}" for part in shade)


def _spectra(
    ends: NDArray[Any], weights: dict[int, NDArray[Any]]
) -> dict[int | None, NDArray[Any]]:
    """Return the leading eigenvalues of each channel's S, and under None those of the graph's."""
    linked, places = np.unique(ends, return_inverse=True)
    found: dict[int | None, NDArray[Any]] = {}
    for factor, values in (*weights.items(), (None, np.ones(ends.shape[1]))) if len(linked) else ():
        entries = (values.astype(float), tuple(places.reshape(2, -1)))
        links = sparse.csr_array(entries, (len(linked), len(linked)))
        s = normalize(links.maximum(links.T), self_loops=True)
        with contextlib.suppress(ConvergenceError):  # the page then lacks that curve
            found[factor] = leading_eigenpairs(s, min(_EIGENVALUES, len(linked))).values
    return found
