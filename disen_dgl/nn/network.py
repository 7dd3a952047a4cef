"""What every network is: a list of steps, written once, and a few facts about itself.

``forward`` runs the steps on a graph or on sampled blocks. Layer-by-layer inference runs the
same steps, each over all nodes before the next begins.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import torch
from torch import Tensor, nn

from disen_dgl._dgl import Graph
from disen_dgl.errors import InputError
from disen_dgl.nn.features import first_rows
from disen_dgl.nn.settings import NetworkSettings
from disen_dgl.routing.frontend import Router

# From a graph or block, its sources' rows and its edge weights.
OverEdges: TypeAlias = Callable[[Graph, Tensor, Tensor | None], Tensor]

USUAL_SETTINGS = frozenset(
    "channels channel_width layers feature_norm edge_weights dropout input_dropout".split()  # noqa: SIM905
)
# In a block's ``srcdata``: what a GCN divides its sources by, and their in-degrees in the graph.
DEGREES, IN_DEGREES = "degrees", "in_degrees"


class Sizes(NamedTuple):
    """What the graph and the task decide about a network. ``others`` are a task's own."""

    features: int
    outputs: int
    relations: int = 0
    others: Mapping[str, int] = {}
    edge_features: int = 0
    edge_summaries: int = 0
    narrow_features: tuple[int, ...] = ()


@dataclass(frozen=True)
class Traits:
    """What the rest of the package needs to know of a kind of network.

    Attributes:
        name: The value of the setting ``model``.
        settings: The settings of a network that it uses. Giving any other gets a warning.
        routes: Whether it has routing layers, and so can explain edges.
        uses_edges: If not, nothing is sampled for it.
        needs_dgl: Whether it calls DGL's operators. ``graph.as_dgl`` gives them their graph.
        needs_degrees: Whether blocks must bring ``DEGREES`` and ``IN_DEGREES``.
        has_heads: Whether ``channels`` matters apart from the width that it gives.
        floats_per_node, floats_per_edge: What a layer keeps for each node and column, and for
            each edge and channel, to estimate its memory.
        family: What it scores: ``nodes``, ``pairs`` or ``answers``. A task trains one family.
        default_rule: For nodes, which rule in ``nodes/defaults.py`` gives its recipe ``default``.
    """

    name: str
    settings: frozenset[str] = USUAL_SETTINGS
    routes: bool = False
    uses_edges: bool = True
    needs_dgl: bool = False
    needs_degrees: bool = False
    has_heads: bool = False
    floats_per_node: int = 3
    floats_per_edge: int = 0
    family: str = "nodes"
    default_rule: str = "plain"


@dataclass(frozen=True)
class Step:
    """One stage of a network.

    Attributes:
        apply: Gives the destinations' rows.
        crosses_edges: If not, ``apply`` works row by row, and gets None for graph and weights.
        edge_probabilities: For a routing layer: gives each edge's distribution over channels.
        on_all_rows: For inference, from all nodes' rows: may give ``apply`` in a faster form,
            whose blocks have all nodes as their sources.
    """

    apply: OverEdges
    crosses_edges: bool = True
    edge_probabilities: OverEdges | None = None
    on_all_rows: Callable[[Tensor], Router | None] = lambda _: None


def row_by_row(function: Callable[[Tensor], Tensor]) -> Step:
    """Return a step that treats each node on its own."""
    return Step(lambda _graph, rows, _weight: function(rows), crosses_edges=False)


def _last_rows(rows_by_step: Mapping[int, Tensor]) -> Tensor:
    return rows_by_step[max(rows_by_step)]


@dataclass(frozen=True)
class Computation:
    """A network's one definition. Unless it says otherwise, its result is the last step's rows.

    Attributes:
        also_read: The places of the earlier steps whose rows go into the result too. Those
            among them that work row by row run again for a block, and so draw their dropout anew.
        read_out: Gives the result from those rows, by place. Given the rows of one step alone,
            it gives that step's term of a sum, so that inference need not keep them all.
        embedding_steps: How many of the steps give the embedding. By default, all.
        embedding_channels: How many channels the embedding has.
        routing_input: From features to the first routing layer's channels, (nodes, K, d),
            before their ReLU and normalisation. The link loss trains these.
    """

    steps: Sequence[Step]
    also_read: Sequence[int] = ()
    read_out: Callable[[Mapping[int, Tensor]], Tensor] = _last_rows
    embedding_steps: int | None = None
    embedding_channels: int = 1
    routing_input: Callable[[Tensor], Tensor] | None = None

    @property
    def read(self) -> tuple[int, ...]:
        return (*self.also_read, len(self.steps) - 1)

    @property
    def routing_layers(self) -> list[int]:
        """The places of the steps that route."""
        return [place for place, step in enumerate(self.steps) if step.edge_probabilities]

    def of_embedding(self) -> "Computation":
        """Return the computation whose result is the embedding: (nodes, channels, width)."""
        return Computation(
            self.steps[: self.embedding_steps],
            read_out=lambda rows: torch.unflatten(
                _last_rows(rows), 1, (self.embedding_channels, -1)
            ),
        )

    def run(self, graphs: Iterator[Graph], feat: Tensor, weights: Iterator[Any]) -> Tensor:
        """Return the result. Each step that crosses edges takes the next graph and weights."""
        rows, read, inputs = feat, {}, {}
        for place, step in enumerate(self.steps):
            graph, weight = (next(graphs), next(weights)) if step.crosses_edges else (None, None)
            if place in self.also_read and not step.crosses_edges:
                inputs[place] = rows
            rows = step.apply(graph, rows, weight)
            if place in self.read:
                read[place] = rows
        for place in (place for place in read if len(read[place]) > len(rows)):
            if place in inputs:  # cheaper than a slice, whose gradient has all of a block's rows
                wanted = first_rows(inputs[place], len(rows))
                read[place] = self.steps[place].apply(None, wanted, None)
            else:
                read[place] = read[place][: len(rows)]
        return self.read_out(read)


class Trainable(nn.Module):
    """What ``fit`` can train, once it is registered."""

    traits: ClassVar[Traits]

    @classmethod
    def from_settings(cls, settings: NetworkSettings, sizes: Sizes) -> "Trainable":
        """Build an untrained network. By default, the constructor takes these two arguments."""
        return cls(settings, sizes)

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        """Return the weights as Adam's groups, each of which may have options of its own."""
        return [{"params": list(self.parameters())}]


class Network(Trainable, ABC):
    """A network whose steps give a row for each node."""

    @abstractmethod
    def computation(self) -> Computation:
        """Return the network's steps, and how its result is read from them."""

    def start_at(self, outputs: Tensor) -> None:
        """Make the untrained network give about these outputs, if it gains from that."""

    def forward(self, graph: Any, feat: Tensor, edge_weight: Any = None) -> Tensor:
        """Compute the outputs of a graph's nodes, or of the last block's destination nodes.

        Args:
            graph: A DGL graph, or one block for each layer.
            feat: Dense or sparse, of shape (nodes, in_feats); for blocks, the first one's sources.
            edge_weight: Of shape (edges,); for blocks, one such tensor for each.

        Returns:
            Of shape (nodes, outputs). A classifier's outputs are logits.
        """
        return _run(self.computation(), graph, feat, edge_weight, embedding=False)

    def embed(self, graph: Any, feat: Tensor, edge_weight: Any = None) -> Tensor:
        """Return the last hidden layer, as (nodes, channels, width), for ``forward``'s input."""
        return _run(self.computation(), graph, feat, edge_weight, embedding=True)


def _run(whole: Computation, graph: Any, feat: Tensor, weight: Any, embedding: bool) -> Tensor:
    layers = sum(step.crosses_edges for step in whole.steps)

    def for_each_layer(value: Any, what: str) -> Iterator[Any]:
        values = value if isinstance(value, list | tuple) else [value] * layers
        if layers and len(values) != layers:
            raise InputError(f"The network has {layers} layers, but {len(values)} {what}.")
        return iter(values)

    graphs, weights = for_each_layer(graph, "blocks"), for_each_layer(weight, "edge weight tensors")
    return (whole.of_embedding() if embedding else whole).run(graphs, feat, weights)


def first_edge_probabilities(
    network: Network, graph: Graph, rows: Tensor, weight: Tensor | None
) -> Tensor | None:
    """Return each edge's distribution over the first routing layer's channels, if it has one."""
    for step in network.computation().steps:
        if step.edge_probabilities:
            return step.edge_probabilities(graph, rows, weight)
        rows = step.apply(graph, rows, weight)
    return None


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Turn off dropout and gradients, whatever mode the network is in."""
    was_training = network.training
    try:
        with torch.no_grad():
            network.eval()
            yield
    finally:
        network.train(was_training)
