"""The package's networks for labels, without those that the benchmarks register when imported."""

from disen_dgl.nn.registry import NETWORKS
from disen_dgl.training.tasks.hinted import HintedTask
from disen_dgl.training.tasks.missing_links import MissingLinks

OWN_NETWORKS = [
    name
    for name, kind in NETWORKS.items()
    if kind.__module__.startswith("disen_dgl")
    and name not in (*HintedTask.networks, *MissingLinks.networks)
]
