"""The page of ``disen explain --report``."""

import contextlib
import itertools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data.link_hints import link_keys
from disen_dgl.errors import ConvergenceError, InputError
from disen_dgl.factors.descriptions import describe_factors
from disen_dgl.factors.explanation import Explanation
from disen_dgl.factors.metrics import correlations
from disen_dgl.factors.patterns import coded_columns
from disen_dgl.graph_ops import normalized_adjacency
from disen_dgl.links.evidence import UNEXPLAINED
from disen_dgl.report.excerpt import (
    GREY,
    SHORT_NAME,
    Excerpt,
    bytes_of,
    colour,
    excerpt,
    grouping,
    is_word,
    name_columns,
    shortened,
)
from disen_dgl.report.grades import graded
from disen_dgl.report.templates import template
from disen_dgl.spectral.eigenpairs import leading_eigenpairs

_DESCRIBED_FACTORS, _PLOTTED_FACTORS, _RELATIONS = 32, 8, 100
_CORRELATED_COLUMNS, _EIGENVALUES = 512, 24
_GUESS_BELOW = 60  # per cent
_COLUMNS, _GROUPINGS, _BYTES_OF_COLUMNS = 12, 6, 1_500_000
_DARK_GREY = "#6b7480"


class _Column(NamedTuple):
    """A node column. ``sure`` is the per cent of a value that the model filled in, or else -1."""

    name: str
    values: pd.Index
    codes: NDArray[Any]
    sure: NDArray[Any]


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
    by_size = sorted(
        range(len(explanation.names)),
        key=lambda each: (reasons[each]["vague"], -reasons[each]["links"]),
    )
    largest = np.array(by_size[:_DESCRIBED_FACTORS])
    script = {"reasons": reasons, "guessBelow": _GUESS_BELOW, "directed": data.directed}
    columns = _columns(explanation)
    groupings = _groupings(explanation, shown, reasons, columns)
    listed = _listed_columns(columns, shown.nodes)
    script |= {"groupings": groupings, "columns": listed}
    held = [each["name"] for each in (*listed, *groupings) if each["name"]]
    return template("explanation.html").render(
        name=data.name,
        explanation=explanation,
        reasons=reasons,
        cards=[
            (each, graded(explanation, each)) for each in describe_factors(explanation, largest)
        ],
        grouping_titles={each["name"]: each["name"] or "main reason" for each in groupings},
        columns=list(dict.fromkeys([*name_columns(data), *held])),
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
        {"name": shortened(name), "colour": own, "links": links, "vague": own in (GREY, _DARK_GREY)}
        for name, own, links in zip(names, colours, counts, strict=True)
    ]


def _columns(explanation: Explanation) -> list[_Column]:
    """Return the columns that ``why`` takes as evidence, with the reasons' own filled in."""
    data, filled = explanation.data, pd.DataFrame()
    if explanation.hint == "columns" and not data.types:
        filled = explanation.model.namer.predict(data, as_is=True)
    is_target = explanation.model.settings.labels and not explanation.hint
    target = (data.schema.choices.label or "label") if is_target else None
    columns = []
    for name, codes, values in itertools.islice(coded_columns(data), _COLUMNS):
        sure = np.full(len(codes), -1)
        if name in filled:
            percents = np.rint(100 * filled[f"{name}_confidence"].to_numpy()).astype(int)
            sure, codes = np.where(codes < 0, percents, -1), values.get_indexer(filled[name])
        if name != target:
            columns.append(_Column(shortened(name), values, codes, sure))
    return columns


def _listed_columns(columns: list[_Column], nodes: NDArray[Any]) -> list[dict[str, Any]]:
    """Return these nodes' cells, for as many of the columns as the page has room for."""
    listed, room = [], _BYTES_OF_COLUMNS
    for name, values, codes, sure in columns:
        used = np.unique(codes[nodes][codes[nodes] >= 0])
        column = {
            "name": name,
            "values": [shortened(value, SHORT_NAME) for value in values[used]],
            "codes": np.where(codes[nodes] < 0, -1, used.searchsorted(codes[nodes])).tolist(),
            "sure": sure[nodes].tolist() if (sure >= 0).any() else None,
        }
        if (size := bytes_of(str(column))) <= room:
            listed.append(column)
            room -= size
    return listed


def _groupings(
    explanation: Explanation, shown: Excerpt, reasons: list[dict[str, Any]], columns: list[_Column]
) -> list[dict[str, Any]]:
    """Group the nodes by each column that is a reason, or else by their links' main reason."""
    data, edges, given = explanation.data, explanation.edges, explanation.reasons.codes

    def by_column(column: _Column) -> dict[str, Any]:
        def describe(value: int, _: str) -> dict[str, str]:
            inferred = np.count_nonzero(column.sure[column.codes == value] >= 0)
            title = shortened(column.values[value], SHORT_NAME)
            # A bare number says nothing without its column.
            title = title if is_word(title) else f"{column.name} {title}"
            return {"title": title, "about": f"{inferred:,} inferred" if inferred else "all known"}

        return {"name": column.name} | grouping(data, shown, edges, column.codes, describe, given)

    def by_reason(reason: int, hubs: str) -> dict[str, str]:
        return {"title": reasons[reason]["name"], "about": hubs}

    own = [each for each in columns if each.name in explanation.names and (each.codes >= 0).any()]
    if explanation.hint == "columns" and own:
        links = {reason["name"]: reason["links"] for reason in reasons}
        own.sort(key=lambda column: -links[column.name])
        return [by_column(column) for column in own[:_GROUPINGS]]
    # A node counts as unexplained only if all of its links are.
    weights = np.tile(np.where(explanation.explained, 1, 1e-9), 2)
    counts = sparse.csr_array(
        (weights, (edges.ravel(), np.tile(given, 2))), (len(data.ids), len(reasons))
    )
    main = np.where(np.diff(counts.indptr) > 0, np.ravel(counts.argmax(axis=1)), -1)
    return [{"name": ""} | grouping(data, shown, edges, main, by_reason, given)]


def _examples(explanation: Explanation, rows: NDArray[Any]) -> dict[str, Any]:
    """Return, for each of these links, the number of the name that the user gave it, or -1."""
    data, ends = explanation.data, explanation.edges[:, rows]
    if not (examples := data.hints.examples):
        return {}
    named, own = (link_keys(u, v, len(data.ids), data.directed) for u, v in (examples.ends, ends))
    codes = pd.Series(examples.codes, named).groupby(level=0).first().reindex(own, fill_value=-1)
    return {"examples": codes.tolist(), "exampleNames": [*map(shortened, examples.names)]}


def _links(explanation: Explanation, given: NDArray[Any], rows: NDArray[Any]) -> dict[str, Any]:
    """Return each link's reason and its likeliest other one, with their probabilities."""
    # The added column stands for "unexplained".
    p = np.pad(explanation.probabilities[rows], ((0, 0), (0, 1)))
    own = np.arange(len(rows)), given[rows]
    percents = np.rint(100 * p[own]).astype(int)
    p[own] = -1
    links: dict[str, Any] = {
        "given": given[rows].tolist(),
        "percents": percents.tolist(),
        "others": p.argmax(axis=1).tolist(),
        "otherPercents": np.rint(100 * p.max(axis=1)).astype(int).tolist(),
    }
    if types := explanation.data.types:
        links["relations"] = types.edge_relations.numpy()[rows].tolist()
        links["relationNames"] = [shortened(each.name, 40) for each in types.relations]
    return links | _examples(explanation, rows)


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
