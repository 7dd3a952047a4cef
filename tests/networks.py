"""The package's networks for labels, without those that the benchmarks register when imported."""

from disen_dgl.nn.registry import NETWORKS

OWN_NETWORKS = [
    name
    for name, kind in NETWORKS.items()
    if kind.__module__.startswith("disen_dgl") and NETWORKS[name].traits.family == "nodes"
]
