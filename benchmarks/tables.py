"""The default on tables with text and edge columns, and what each of its inputs adds.

python benchmarks/tables.py [inputs] [routing] [noise] [flights]
    [--graphs REGEX] [--runs 3]
"""

import logging
import os
import re
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import common
import experiments
import no_signal
import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from disen_dgl import fit, load
from disen_dgl.fitting.fit import carry_out
from disen_dgl.fitting.planning import resolve
from disen_dgl.nn.aggregation import Mean
from disen_dgl.nn.graph_inputs import needed_inputs
from disen_dgl.nn.registry import register_network
from disen_dgl.nodes.networks.residual import ResidualSAGE

TABLES: dict[str, dict[str, Any]] = {
    "words": {"label": "category"},
    "abstracts": {"label": "field"},
    "debian": {"label": "section"},
    "films": {"label": "gender"},
    "houses": {"label": "price", "task": "regress"},
}
METRICS = {"films": {"metric": "roc_auc"}}
TEXT = {"abstracts": "abstract", "debian": "description"}
SIGNED = "signed, planted"
EARTH_KM, NEAR_KM = 6371, 100


class KindMeans(Mean):
    """A mean for each kind of edge, each with learned gains, as in an R-GCN with diagonal weights.

    An edge's kind is its largest feature. A single number has one kind.
    """

    def __init__(self, settings: Any, kinds: int) -> None:
        super().__init__(settings)
        width = settings.channels * settings.channel_width
        self.gains = nn.Parameter(torch.full((kinds, width), 0.5))

    def forward(self, graph: Any, rows: Tensor, weight: Tensor | None) -> Tensor:
        (sources, targets), count = graph.edges(), len(self.gains)
        kinds = needed_inputs(graph).edge_features().to_dense()[:, :count].argmax(1)
        _, groups, sizes = (targets * count + kinds).unique(False, True, True)
        gains = self.gains.index_select(0, kinds) / sizes[groups, None]
        sums = rows.new_zeros(graph.num_dst_nodes(), rows.shape[1])
        return sums.index_add(0, targets, rows.index_select(0, sources) * gains)


@register_network
class ResidualKinds(ResidualSAGE):
    traits = replace(ResidualSAGE.traits, name="residual-kinds")

    def __init__(self, settings: Any, sizes: Any) -> None:
        super().__init__(settings, sizes)
        for block in self.layers:
            block.aggregation = KindMeans(settings, sizes.edge_features)


def signed_tables(count: int = 5000) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return random links, whose number is 1 within a class and -1 across, plus normal noise."""
    random = np.random.default_rng(0)
    edges, classes = no_signal.random_edges(count, 4 * count, 0), random.integers(3, size=count)
    alike = classes[edges.source] == classes[edges.target]
    edges["rating"] = np.where(alike, 1, -1) + random.normal(0, 0.7, len(edges))
    return edges, pd.DataFrame({"id": range(count), "label": classes})


def files(name: str) -> list[Path]:
    folder = Path(os.environ["DISEN_DATA"], "tables", name)
    return [folder / "edges.csv.gz", folder / "nodes.csv.gz"]


@cache
def table(name: str, **reading: Any) -> Any:
    edges, nodes = signed_tables() if name == SIGNED else files(name)
    return load(edges, nodes=nodes, **TABLES.get(name, {}), **reading)


def by_default(name: str, variant: str, data: Any, runs: int) -> str:
    def run() -> list[float | None]:
        return [each.test for each in fit(data, runs=runs, **METRICS.get(name, {})).runs]

    return common.percent(experiments.kept([name, variant, runs], run))


def with_changes(name: str, data: Any, runs: int, **changes: Any) -> str:
    """Return the score of the default's candidate for whole tables, with some settings changed."""
    informed = resolve(table(name), None, METRICS.get(name, {})).candidates
    settings = replace(next(each for each in informed if each.known_labels), blend=False, **changes)

    def run() -> list[float | None]:
        plan = resolve(data, None, {})._replace(candidates=[settings])
        return [each.test for each in carry_out([plan], range(runs), torch.device("cpu")).runs]

    return common.percent(experiments.kept([name, data.num_features, runs, asdict(settings)], run))


def matching(names: Any, graphs: str) -> list[str]:
    return [name for name in names if re.search(graphs, name)]


def inputs(graphs: str, runs: int) -> None:
    """Each input is taken away in turn from the candidate that has them all."""
    common.print_header("Table", "All", "No known labels", "No edge columns", "No text")
    for name in matching(TABLES, graphs):
        data, cells = table(name), ["", ""]
        if resolve(data, None, {}).task.schema.edges.width:
            cells[0] = with_changes(name, data, runs, edge_columns=False)
        if name in TEXT:
            cells[1] = with_changes(name, table(name, ignore=TEXT[name]), runs)
        both = (with_changes(name, data, runs, known_labels=each) for each in (True, False))
        common.print_row(name, *both, *cells)


def routing(graphs: str, runs: int) -> None:
    """The same blocks, with the same inputs, and three ways to aggregate."""
    common.print_header("Table", "Routing", "A mean for each kind", "A plain mean")
    for name in matching(("words", SIGNED), graphs):
        models = ("residual", "residual-kinds", "residual-sage")
        common.print_row(name, *(with_changes(name, table(name), runs, model=m) for m in models))


def noise(graphs: str, runs: int) -> None:
    """The default with random edge columns added, and with a column of random words."""
    common.print_header("Table", "As it is", "Edge columns of noise", "Text of noise")
    for name in matching(TABLES, graphs):
        edges, nodes = (pd.read_csv(each, dtype=str, keep_default_na=False) for each in files(name))
        variants = {
            "plain": (edges, nodes),
            "edges": (no_signal.with_random_columns(edges, 0), nodes),
            "text": (edges, nodes.assign(remarks=no_signal.random_text(len(nodes), 0))),
        }
        cells = [
            by_default(name, variant, load(links, nodes=rows, **TABLES[name]), runs)
            for variant, (links, rows) in variants.items()
        ]
        common.print_row(name, *cells)


def flights(graphs: str, runs: int) -> None:
    """New routes between OpenFlights' airports, with more and more of the two tables."""
    folder = Path(os.environ["DISEN_DATA"], "relations")
    columns = {3: "country", 4: "id", 6: "latitude", 7: "longitude"}
    airports = pd.read_csv(folder / "airports.dat", header=None, usecols=list(columns))
    airports = airports.rename(columns=columns).drop_duplicates("id").set_index("id")
    routes = pd.read_csv(folder / "routes.dat", usecols=[0, 2, 4], names=["airline", "from", "to"])
    routes = routes[routes["from"].isin(airports.index) & routes["to"].isin(airports.index)]
    airports = airports[airports.index.isin([*routes["from"], *routes["to"]])]
    bare = routes[["from", "to"]].drop_duplicates()
    common.print_header("Given", "Hard average precision", "Top 10 under 100 km", "Top 100")
    given = {"Routes": (bare, None), "And places": (bare, airports)}
    for name, (edges, nodes) in (given | {"And airlines": (routes, airports)}).items():
        data = load(edges, nodes=nodes, task="links")
        result = fit(data, runs=runs)
        top = result.model.links(data, top=100)
        (a, b), (c, d) = (
            np.radians(airports.loc[top[end], ["latitude", "longitude"]]).to_numpy().T
            for end in ("source", "target")
        )
        cosines = np.sin(a) * np.sin(c) + np.cos(a) * np.cos(c) * np.cos(b - d)
        near = EARTH_KM * np.arccos(cosines.clip(max=1)) < NEAR_KM
        tests = common.percent([each.test for each in result.runs])
        common.print_row(name, tests, near[:10].sum(), near.sum())


def main() -> None:
    logging.getLogger("disen_dgl").setLevel(logging.ERROR)
    parts = (inputs, routing, noise, flights)
    common.run_parts(__doc__, parts, graphs="", runs=3)


if __name__ == "__main__":
    main()
