"""The page of ``disen explain --report``."""

import contextlib
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.errors import ConvergenceError, InputError
from disen_dgl.factors.descriptions import describe_factors
from disen_dgl.factors.explanation import Explanation
from disen_dgl.factors.metrics import correlations
from disen_dgl.graph_ops import normalized_adjacency
from disen_dgl.links.evidence import UNEXPLAINED
from disen_dgl.report.excerpt import GREY, Excerpt, colour, excerpt, shortened
from disen_dgl.report.templates import render_page
from disen_dgl.spectral.eigenpairs import leading_eigenpairs

_DESCRIBED_FACTORS, _PLOTTED_FACTORS, _RELATIONS = 32, 8, 100
_CORRELATED_COLUMNS, _EIGENVALUES = 512, 24
_GUESS_BELOW = 60  # per cent
_DARK_GREY = "#5f6368"


def explanation_page(explanation: Explanation) -> str:
    """Return a self-contained HTML page that shows what ``factors.explain`` returned.

    >>> from disen_dgl import factors, fit, load
    >>> data = load("karate")
    >>> explanation_page(factors.explain(fit(data, epochs=1).model, data))[:15]
    '<!doctype html>'
    """
    if not isinstance(explanation, Explanation):
        raise InputError("explanation_page takes what factors.explain returns.")
    data, given = explanation.data, explanation.reasons.codes
    shown, reasons = excerpt(data, explanation.edges), _reasons(explanation, given)
    by_size = sorted(range(len(explanation.names)), key=lambda each: -reasons[each]["links"])
    largest = np.array(by_size[:_DESCRIBED_FACTORS])
    script = {"reasons": reasons, "guessBelow": _GUESS_BELOW, "directed": data.directed}
    return render_page(
        "explanation.html",
        name=data.name,
        explanation=explanation,
        reasons=reasons,
        descriptions=list(describe_factors(explanation, largest)),
        relations=_relations(explanation, given, [*largest, len(reasons) - 1]),
        plots={} if explanation.hint else _channel_plots(explanation, shown, reasons, largest),
        graph=shown.for_script | script | _links(explanation, given, shown.rows),
    )


def _reasons(explanation: Explanation, given: NDArray[Any]) -> list[dict[str, Any]]:
    """Return each factor's name, colour and number of links, and last those of the unexplained."""
    names = [*explanation.names, UNEXPLAINED]
    colours = [*map(colour, range(len(names) - 1)), GREY]
    if explanation.hint == "columns":
        colours[-2] = _DARK_GREY  # "none of these"
    counts = np.bincount(given, minlength=len(names)).tolist()
    return [
        {"name": shortened(name), "colour": own, "links": links}
        for name, own, links in zip(names, colours, counts, strict=True)
    ]


def _links(explanation: Explanation, given: NDArray[Any], rows: NDArray[Any]) -> dict[str, Any]:
    """Return each link's reason and its likeliest other one, with their probabilities."""
    # The added column stands for "unexplained".
    p = np.pad(explanation.probabilities[rows], ((0, 0), (0, 1)))
    own = np.arange(len(rows)), given[rows]
    percents = np.rint(100 * p[own]).astype(int)
    p[own] = -1
    links = {
        "given": given[rows].tolist(),
        "percents": percents.tolist(),
        "others": p.argmax(axis=1).tolist(),
        "otherPercents": np.rint(100 * p.max(axis=1)).astype(int).tolist(),
    }
    if types := explanation.data.types:
        links["relations"] = types.edge_relations.numpy()[rows].tolist()
        links["relationNames"] = [shortened(each.name, 40) for each in types.relations]
    return links


def _relations(
    explanation: Explanation, given: NDArray[Any], columns: list[int]
) -> dict[str, Any] | None:
    """Return the share of each relation's links that these reasons have, if they have any."""
    types = explanation.data.types
    if types is None:
        return None
    counts = np.zeros((len(types.relations), len(explanation.names) + 1), int)
    np.add.at(counts, (types.edge_relations.numpy()[: len(given)], given), 1)
    totals, columns = counts.sum(axis=1), [each for each in columns if counts[:, each].any()]
    rows = [
        (shortened(str(types.relations[code])), totals[code], counts[code, columns] / totals[code])
        for code in np.argsort(-totals, kind="stable")[:_RELATIONS]
        if totals[code]
    ]
    return {"columns": columns, "rows": rows, "count": np.count_nonzero(totals)}


def _channel_plots(
    explanation: Explanation, shown: Excerpt, reasons: list[dict[str, Any]], largest: NDArray[Any]
) -> dict[str, Any]:
    # Imported on first use, because Matplotlib then writes its font cache.
    from disen_dgl.report import explanation_plots
    from disen_dgl.report.plots import plot

    nodes = torch.from_numpy(np.sort(shown.nodes[: shown.drawn]))
    channels = explanation.model.outputs(explanation.data, nodes, None, embedding=True)
    channels = channels[:, :_CORRELATED_COLUMNS]
    embedding = channels[:, :, : _CORRELATED_COLUMNS // channels.shape[1]].numpy()
    matrix = correlations(embedding)
    plots = {"correlations": plot(explanation_plots.correlations, matrix, embedding.shape[1])}
    drawn = shown.ends.max(axis=0) < shown.drawn
    p = explanation.probabilities[shown.rows[drawn]]
    weights = {k: p[:, k] * p.shape[1] for k in sorted(largest[:_PLOTTED_FACTORS].tolist())}
    if spectra := _spectra(shown.ends[:, drawn], weights):
        plots["spectra"] = plot(explanation_plots.spectra, spectra, reasons)
    return plots


def _spectra(
    ends: NDArray[Any], weights: dict[int, NDArray[Any]]
) -> dict[int | None, NDArray[Any]]:
    """Return the leading eigenvalues of each channel's S, and under None those of the graph's."""
    linked, places = np.unique(ends, return_inverse=True)
    found: dict[int | None, NDArray[Any]] = {}
    for factor, values in (*weights.items(), (None, np.ones(ends.shape[1]))) if len(linked) else ():
        entries = (values.astype(float), tuple(places.reshape(2, -1)))
        links = sparse.csr_array(entries, (len(linked), len(linked)))
        s = normalized_adjacency(links.maximum(links.T), self_loops=True)
        with contextlib.suppress(ConvergenceError):  # the page then lacks that curve
            found[factor] = leading_eigenpairs(s, min(_EIGENVALUES, len(linked))).values
    return found
