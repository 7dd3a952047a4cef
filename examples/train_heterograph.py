"""A DGL heterograph, through the whole product and then through the layer alone."""

import torch

from disen_dgl import HeteroDisenConv, factors, fit, load

import dgl  # isort: skip  (after disen_dgl, which makes DGL 2.1 importable)

# A made-up library, in which a paper's field shows in its venue and not in its authors.
torch.manual_seed(0)
papers = torch.arange(300)
graph = dgl.heterograph(
    {
        ("venue", "prints", "paper"): (papers % 12, papers),
        ("author", "writes", "paper"): (torch.randint(100, (900,)), papers.repeat(3)),
    }
)
graph.nodes["paper"].data.update(feat=torch.randn(300, 4), label=papers % 3)

data = load(graph)
result = fit(data, epochs=50)
print(f"test accuracy {result.test:.3f}")
print(result.model.predict(data).head())
print(factors.explain(result.model, data).by_relation())

sizes = {name: graph.num_nodes(name) for name in ("author", "venue")}
layer = HeteroDisenConv({"paper": 4}, 32, 4, graph.canonical_etypes, num_nodes=sizes)
for name, hidden in layer(graph, graph.ndata["feat"]).items():
    print(name, tuple(hidden.shape))
