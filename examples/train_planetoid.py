"""Train DisenGCN and a GCN on a citation graph.

python examples/train_planetoid.py [cora|citeseer|pubmed] [--runs N] [--epochs N]
"""

import argparse

from disen_dgl import fit, load

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("graph", nargs="?", default="cora")
parser.add_argument("--runs", type=int, default=3)
parser.add_argument("--epochs", type=int, help="By default, the recipe's.")
options = parser.parse_args()
overrides = {"epochs": options.epochs} if options.epochs else {}

data = load(options.graph)
print(data)
for model in ("gcn", "disengcn"):
    result = fit(data, seed=0, runs=options.runs, model=model, **overrides)
    print(f"{model}: test {result.metric} {result.test:.3f} +/- {result.test_std:.3f}")

# The trained model is a plain torch module.
predicted = result.model(data.graph, data.features).argmax(1)
print("Predicted class sizes:", predicted.bincount().tolist())
