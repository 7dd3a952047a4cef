"""Whether `why` names what matters, how long it takes, and whether `audit` finds wrong labels.

python benchmarks/why.py [removal] [planted] [large] [nulls] [wrong_labels]
    [--graphs REGEX] [--nodes 30]

Models are trained once, and kept in $BENCHMARK_FOLDER/why. Times are CPU seconds.
"""

import itertools
import logging
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

import common
import default
import experiments
import no_signal
import numpy as np
import pandas as pd
import tables
import torch
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold
from torch import Tensor
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import MessagePassing

from disen_dgl import audit, fit, load, load_model
from disen_dgl.data.container import with_fields
from disen_dgl.data.edge_inputs import edge_input_widths, edge_inputs
from disen_dgl.data.tensors import array_of, from_tensor
from disen_dgl.graph_ops import dense
from disen_dgl.nodes.why.inputs import Inputs, Item
from disen_dgl.nodes.why.pieces import Cutter, Piece
from disen_dgl.training.batching.local_access import LocalAccess
from disen_dgl.training.settings.recipes import FANOUT

GRAPHS: dict[str, Callable[[], Any]] = {
    "Cora": lambda: load("cora"),
    "abstracts": lambda: tables.table("abstracts"),
    "words": lambda: tables.table("words"),
    "ENGB": lambda: load(**default.with_paths(default.CLASSES["ENGB, `mature`"])),
}
REMOVED, NEAR_ROWS, CHANGED = 3, 3000, 0.03
PLANTED, LARGE = 2000, 1_000_000  # nodes
METHODS = ("`why`", "Random", "Gradients", "GNNExplainer")


def trained(name: str, data: Any, **settings: Any) -> Any:
    path = experiments.FOLDER / "why" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        fit(data, **settings).model.save(path)
    return load_model(path)


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def chosen(graphs: str) -> Iterator[tuple[str, Any]]:
    return ((name, read()) for name, read in GRAPHS.items() if re.search(graphs, name))


class Masked(MessagePassing):  # type: ignore[misc]
    """A model's main network on a node's surroundings, with masks on its items and on all edges.

    The other nodes' projections are worked out once. An edge's mask is its weight in every layer.
    """

    def __init__(self, model: Any, near: Piece, items: list[Item]) -> None:
        super().__init__()
        graph = near.without_labels(np.zeros(1, int)).graph()[0]
        access = LocalAccess(graph, model.settings, torch.device("cpu"))
        hop = access.hop(torch.arange(len(near.nodes)))
        with access.showing(model.known_labels(graph)):
            self.block = access.block(hop)[0]
        self.ends = access.ends(hop.edges)
        self.computation = model.network.requires_grad_(False).computation()
        self.first = [*itertools.takewhile(lambda s: not s.crosses_edges, self.computation.steps)]
        self.others = self.projected(graph.features)[1:]
        self.own = torch.from_numpy(dense(near.features[[0]])[0])
        self.places = np.unique(np.concatenate([[0], *(each.places for each in items)]))
        self.usual, self.holds = (
            self.own[self.places],
            torch.zeros(len(items) + 1, len(self.places)),
        )
        for number, item in enumerate(items):
            places = self.places.searchsorted(item.places)
            self.usual[places] = torch.from_numpy(item.chances @ item.others).float()
            self.holds[number, places] = 1

    def projected(self, rows: Tensor) -> Tensor:
        for step in self.first:
            rows = step.apply(None, rows, None)
        return rows

    def forward(self, x: Tensor, edge_index: Any = None, weights: Tensor | None = None) -> Tensor:
        if weights is None:
            weights = self._edge_mask.sigmoid() if self.explain else torch.ones(self.ends.shape[1])
        row = self.own.clone()
        row[self.places] = self.usual.lerp(row[self.places], (1 - self.holds * (1 - x.T)).prod(0))
        rows = torch.cat([self.projected(row[None]), self.others])
        read = {len(self.first) - 1: rows}
        for place, step in [*enumerate(self.computation.steps)][len(self.first) :]:
            graph = (self.block, weights) if step.crosses_edges else (None, None)
            read[place] = rows = step.apply(graph[0], rows, graph[1])
        outputs: Tensor = self.computation.read_out({k: read[k][:1] for k in self.computation.read})
        return outputs

    def by_neighbour(self, of_edges: Tensor, degree: int) -> Any:
        own = self.ends.amin(0) == 0
        return np.bincount(self.ends.amax(0)[own], of_edges[own], degree + 1)[1:]


def by_gradients(network: Masked, place: int) -> tuple[Tensor, Tensor]:
    masks = torch.ones(1, len(network.holds)), torch.ones(network.ends.shape[1])
    x, weights = (each.requires_grad_() for each in masks)
    of_own, of_edges = torch.autograd.grad(
        network(x, None, weights).log_softmax(1)[0, place], masks
    )
    return of_own[0, :-1], of_edges


def by_gnn_explainer(network: Masked, place: int) -> tuple[Tensor, Tensor]:
    about = {"mode": "multiclass_classification", "task_level": "graph", "return_type": "raw"}
    explainer = Explainer(network, GNNExplainer(), "phenomenon", about, "attributes", "object")
    found = explainer(torch.ones(1, len(network.holds)), network.ends, target=torch.tensor([place]))
    return found.node_mask[0, :-1], found.edge_mask


def one_node(model: Any, data: Any, whole: Piece, node: int, random: Any) -> dict[Any, Any]:
    """Return each method's seconds and falls in probability, and pairs of stated and measured."""
    found, seconds = timed(model.why, data, data.ids[node])
    place, cutter = model.class_names.index(found.class_), Cutter(whole.data, model.settings.layers)
    near, degree = cutter.around(np.array([node]), NEAR_ROWS)[0], len(found.neighbours)
    neighbours, row = near.nodes[1 : degree + 1], dense(whole.features[[node]])[0]
    items = Inputs(whole.data).items(node, row)
    of_items = found.columns.set_index(["name", "value"]).effect
    ours = (
        np.array([of_items[each.name, each.value] for each in items]),
        found.neighbours.set_index("id").effect[data.ids[neighbours]].to_numpy(),
    )
    scores = {"`why`": ours, "Random": (random.random(len(items)), random.random(degree))}
    results: dict[Any, Any] = {("seconds", "`why`"): seconds}
    network = Masked(model, near, items)
    for name, method in (("Gradients", by_gradients), ("GNNExplainer", by_gnn_explainer)):
        (of_own, of_edges), results["seconds", name] = timed(method, network, place)
        scores[name] = (of_own.numpy(), network.by_neighbour(of_edges, degree))
    falls: dict[tuple[Any, ...], float] = {}

    def fall(kind: str, gone: Any) -> float:
        """Remove some items or links from the whole graph, and ask the whole model."""
        if (key := (kind, *sorted(gone))) not in falls:
            if kind == "columns":
                new = row.copy()
                for each in gone:
                    new[items[each].places] = items[each].chances @ items[each].others
                places = np.flatnonzero(new != row)
                piece = whole.plus(0 * places + node, places, (new - row)[places])
            else:
                cut = (whole.ends == node).any(0) & np.isin(whole.ends, neighbours[gone]).any(0)
                piece = whole.without_edges(cut)
            outputs = model.outputs(piece.graph()[0], torch.tensor([node]))
            falls[key] = found.value - outputs.softmax(1)[0, place].item()
        return falls[key]

    for side, kind in enumerate(("columns", "neighbours")):
        if count := min(REMOVED, len(ours[side]) // 2):
            orders = {name: np.argsort(-each[side], kind="stable") for name, each in scores.items()}
            results |= {(kind, name): fall(kind, order[:count]) for name, order in orders.items()}
            some = {orders["`why`"][0], orders["Random"][0]}
            results[kind, "pairs"] = [(ours[side][each], fall(kind, [each])) for each in some]
    return results


def removal(graphs: str, nodes: int) -> None:
    """The fall in probability without the top three, or the top half if that is fewer."""
    common.print_header("Graph", "Removed", *METHODS, "Correlation", "Seconds: ours, theirs")
    for name, data in chosen(graphs):
        model, random = trained(name, data), np.random.default_rng(0)
        torch.manual_seed(0)
        arrays = with_fields(data, features=array_of(data, "features"))
        whole, tests = Piece.of(arrays, np.arange(len(data.ids))), data.test_nodes.numpy()
        some = random.permutation(tests[data.adjacency.degrees[tests] > 1])[:nodes]
        model.why(data, data.ids[some[0]])  # which compiles the kernels
        rows = pd.DataFrame([one_node(model, data, whole, node, random) for node in some])
        times = ", ".join(f"{rows['seconds', each].median():.2f}" for each in METHODS[::3])
        for kind in (each for each in ("neighbours", "columns") if (each, "pairs") in rows):
            falls = (f"{rows[kind, method].mean():.3f}" for method in METHODS)
            agreement = np.corrcoef(np.vstack(rows[kind, "pairs"].dropna()).T)[0, 1]
            common.print_row(name, kind, *falls, f"{agreement:.2f}", times)


def planted_tables(rule: str, count: int) -> tuple[pd.DataFrame, pd.DataFrame, Any]:
    """Return a random graph with six random columns, and the neighbour that decides each label."""
    random = np.random.default_rng(1)
    edges, nodes = no_signal.random_edges(count, 3 * count, 0), no_signal.random_nodes(count, 0)
    for name in ("a", "b", "c", "noise"):
        nodes[name] = random.normal(size=count).round(3)
    if rule != "neighbour":
        nodes["label"] = nodes.height > 0 if rule == "height" else nodes.town.isin(["p", "q"])
        return edges, nodes, None
    # A tenth are leaders, who have no label. Each other node has one, and takes its side.
    leaders = random.integers(count // 10, size=count)
    edges = edges[edges.min(axis=1) >= count // 10]
    led = pd.DataFrame({"source": nodes.id, "target": leaders})[count // 10 :]
    nodes["side"] = np.where(nodes.id < count // 10, random.choice(["x", "y"], count), "none")
    nodes["label"] = nodes.side[leaders].set_axis(nodes.index).where(nodes.side == "none")
    return pd.concat([edges, led]), nodes, leaders


def planted(graphs: str, nodes: int) -> None:
    common.print_header(
        "Decides the label", "Accuracy", "Ranked first", "Its effect", "The noise's"
    )
    for rule in ("height", "town", "neighbour"):
        edges, table, leaders = planted_tables(rule, PLANTED)
        data = load(edges, nodes=table, label="label")
        model, rows = trained(rule, data), []
        for node in data.ids[data.test_nodes[:nodes].numpy()]:
            found = model.why(data, node)
            own, others = found.columns.set_index("name"), found.neighbours.set_index("id")
            effects = pd.concat([own.effect, others.effect])
            cause = rule if leaders is None else str(leaders[int(node)])
            rows.append((effects.idxmax() == cause, effects[cause], abs(effects["noise"])))
        figures = (model.scores["test"]["accuracy"], *np.mean(rows, 0))
        common.print_row(rule, *(f"{each:.3f}" for each in figures))


def large(graphs: str, nodes: int) -> None:
    """A model of 2,000 nodes explains a graph of a million, which is drawn in the same way."""

    def drawn(count: int) -> Any:
        random, sources = np.random.default_rng(0), np.arange(count).repeat(5)
        classes = np.arange(count) % 4
        targets = (count * random.random(len(sources)) ** 2).astype(int)  # the first are hubs
        alike = random.random(len(sources)) < 0.6
        targets = np.where(alike, targets // 4 * 4 + classes[sources], targets)
        table = pd.DataFrame(random.normal(np.eye(4, 8)[classes]), columns=list("abcdefgh"))
        table = table.assign(
            id=table.index, label=np.where(random.random(count) < 0.5, classes, None)
        )
        return load(pd.DataFrame({"source": sources, "target": targets}), nodes=table)

    model, data = fit(drawn(PLANTED), fanout=FANOUT).model, drawn(LARGE)  # as at that size
    degrees, usual = data.adjacency.degrees, np.random.default_rng(1).choice(LARGE, nodes)
    common.print_header("Nodes", "Links each", "Seconds", "Most")
    groups = {"Random": usual, "The largest hubs": np.argsort(-degrees)[:2]}
    for name, some in groups.items():
        times = [timed(model.why, data, data.ids[each])[1] for each in some]
        figures = (np.median(times), max(times))
        common.print_row(name, int(np.median(degrees[some])), *(f"{x:.3f}" for x in figures))


def by_logistic_regression(data: Any, nodes: Any) -> Any:
    """Return each label's probability out of fold, with the penalty that predicts them best.

    It gets the nodes' columns, and what the model gets of their edges' columns.
    """
    parts = [] if data.adjacency_features else [array_of(data, "features")]
    if any(edge_input_widths(data.schema)):
        parts.append(from_tensor(edge_inputs(data).summaries))
    rows, labels = sparse.hstack([*map(sparse.csr_array, parts)], "csr")[nodes], data.labels[nodes]
    tried = np.zeros((3, len(nodes), data.num_classes))
    for found, strength in zip(tried, (0.1, 1, 10), strict=True):
        for train, test in KFold(5, shuffle=True, random_state=0).split(nodes):
            own = LogisticRegression(C=strength, max_iter=200).fit(rows[train], labels[train])
            found[test[:, None], own.classes_] = own.predict_proba(rows[test])
    given = tried[:, np.arange(len(nodes)), labels]
    return given[np.log(given + 1e-6).mean(1).argmax()]


def nulls(graphs: str, nodes: int) -> None:
    """How often random labels pass for a signal, in ``--nodes`` draws. Training is cut short."""
    common.print_header(
        "Random", "Draws", "`why` has no warning", "An input is clear", "`audit` has none"
    )
    for task in ("classify", "regress"):
        claims = []
        for seed in range(nodes):
            random, table = np.random.default_rng([seed, 1]), no_signal.random_nodes(300, seed)
            table["label"] = (
                random.choice(list("abc"), 300) if task == "classify" else random.normal(size=300)
            )
            data = load(no_signal.random_edges(300, 900, seed), nodes=table, task=task)
            model = fit(data, seed, epochs=30).model
            clear = model.evaluate(data).details["importance"]["clear"].any()
            doubts = audit(data, seed, folds=2, epochs=30).attrs["notes"]
            claims.append((not model.why(data, data.ids[0]).warnings, clear, not doubts))
        common.print_row("labels" if task == "classify" else "values", nodes, *np.sum(claims, 0))


def wrong_labels(graphs: str, nodes: int) -> None:
    """Average precision at finding the labels that were changed to another class at random."""
    common.print_header("Graph", "`audit`", "Logistic regression", "Chance", "Seconds of `audit`")
    for name, data in chosen(graphs):
        random, labels = np.random.default_rng(0), data.labels.numpy().copy()
        known = np.flatnonzero(labels >= 0)
        changed = random.choice(known, int(CHANGED * len(known)), replace=False)
        labels[changed] += random.integers(1, data.num_classes, len(changed))
        labels[changed] %= data.num_classes
        data, wrong = with_fields(data, labels=labels), np.isin(known, changed)
        table, seconds = timed(audit, data)
        fits = (table.p_label[data.ids[known]], by_logistic_regression(data, known))
        scores = (*(average_precision_score(wrong, -each) for each in fits), wrong.mean())
        common.print_row(name, *(f"{each:.3f}" for each in scores), f"{seconds:.0f}")


def main() -> None:
    logging.getLogger("disen_dgl").setLevel(logging.ERROR)
    common.run_parts(__doc__, (removal, planted, large, nulls, wrong_labels), graphs="", nodes=30)


if __name__ == "__main__":
    main()
