"""Why an untrained GCN already splits the karate club: it follows the Fiedler vector.

python examples/inspect_spectrum.py [GRAPH] [--trials N] [--plot FILE.png]

Any labelled graph will do. The experiments use its largest component, and two sides are
scored by giving each a class of its own.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment

from disen_dgl import load, spectral

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("graph", nargs="?", default="karate")
parser.add_argument("--nodes")
parser.add_argument("--label")
parser.add_argument("--trials", type=int, default=300)
parser.add_argument("--plot", type=argparse.FileType("xb"), help="A new PNG file.")
options = parser.parse_args()

data = load(options.graph, nodes=options.nodes, label=options.label)
if data.multilabel or not data.class_names:
    parser.error("the graph needs one label a node")
spectrum = spectral.analyze(data, k=min(4, len(data.ids)))
nodes = spectrum.fiedler.nodes
S, fiedler = spectrum.S[nodes][:, nodes], spectrum.fiedler.vector[nodes]
labels = data.labels.numpy()[nodes]
random = np.random.default_rng(0)


def right(side: np.ndarray) -> int:
    counts = np.zeros((2, data.num_classes), int)
    np.add.at(counts, (side[labels >= 0].astype(int), labels[labels >= 0]), 1)
    return int(counts[linear_sum_assignment(counts, maximize=True)].sum())


def right_at_median(values: np.ndarray) -> int:
    return right(values > np.median(values))


def untrained_gcn() -> tuple[np.ndarray, np.ndarray]:
    """Three layers on one-hot features; then the same without tanh, S^3 W1 W2 W3."""
    shapes = [(len(nodes), 4), (4, 4), (4, 2)]
    w1, w2, w3 = (random.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape)) for shape in shapes)
    return S @ np.tanh(S @ np.tanh(S @ w1) @ w2) @ w3, S @ (S @ (S @ w1)) @ w2 @ w3


def off_line(points: np.ndarray) -> float:
    """The share of the points' variance that lies across their best line."""
    variances = np.linalg.svd(points - points.mean(axis=0), compute_uv=False) ** 2
    return float(variances[1] / variances.sum())


trials = range(options.trials)
outputs, linearised = zip(*(untrained_gcn() for _ in trials), strict=True)
scores = {
    "Kernighan-Lin": [right(spectral.kernighan_lin(data, seed).side[nodes]) for seed in trials],
    "untrained GCN": [right_at_median(points[:, 0]) for points in outputs],
    "linearised GCN": [right_at_median(points[:, 0]) for points in linearised],
    "chance": [right_at_median(random.random(len(nodes))) for _ in trials],
}
spreads = {
    "untrained GCN": [off_line(points) for points in outputs],
    "random points": [off_line(random.normal(size=(len(nodes), 2))) for _ in trials],
}
gaps = [np.linalg.norm(a - b) / np.linalg.norm(a) for a, b in zip(outputs, linearised, strict=True)]

print("Eigenvalues:", *(f"{value:.4f}" for value in spectrum.largest.values))
print(f"Nodes right, of {np.sum(labels >= 0)}:")
print(f"  Fiedler signs: {right(fiedler > 0)}, in {spectrum.nodal_domains} connected domains")
for name, values in scores.items():
    print(f"  {name}: {np.mean(values):.1f} +/- {np.std(values):.1f}")
print(f"Linearising changes the outputs by {np.mean(gaps):.1%}.")
print("Share of variance off the best line:")
for name, values in spreads.items():
    print(f"  {name}: {np.mean(values):.3f}")

if options.plot:
    figure = Figure(figsize=(14, 8), layout="constrained")
    panels = figure.subplots(2, 3).ravel()
    for panel, samples, title in (
        (panels[0], scores, "Nodes right"),
        (panels[1], spreads, "Share of variance off the best line"),
    ):
        panel.hist(list(samples.values()), bins=17, label=list(samples))
        panel.set_title(title)
        panel.legend()
    panels[2].scatter(*outputs[0].T, c=labels, cmap="coolwarm")
    panels[2].scatter(*linearised[0].T, c="black", marker="+")
    panels[2].set_title("One GCN's outputs; + when linearised")
    panels[2].locator_params(nbins=4)
    panels[3].stairs(spectral.eigenvalue_density(S)[::-1], np.linspace(-1, 1, 41), fill=True)
    panels[3].set_title("Eigenvalues of S")

    plane = spectrum.largest.vectors[:, 1:3]
    domains = spectral.nodal_domains(data, spectrum.fiedler.vector)[nodes]
    inside = [(u, v) for u, v in zip(*S.nonzero(), strict=True) if domains[u] == domains[v]]
    panels[4].plot(*plane[np.array(inside[:5000])].T, color="lightgrey", zorder=0)
    panels[4].scatter(*plane.T, c=domains, cmap="PiYG")
    panels[4].set_title("Nodal domains, with the edges inside each")

    order = fiedler.argsort()  # one order for both, so that each node keeps its own label
    panels[5].scatter(range(len(order)), fiedler[order], c=labels[order], cmap="coolwarm")
    panels[5].axhline(0, color="black", linewidth=0.5)
    panels[5].set_title("The Fiedler vector, sorted, coloured by label")
    figure.savefig(options.plot, format="png")
