"""A trained model of missing links."""

import copy
from collections.abc import Iterator
from typing import Any

import pandas as pd

from disen_dgl.data.container import GraphData, with_fields
from disen_dgl.data.partitions import Data
from disen_dgl.errors import InputError
from disen_dgl.links.evaluation import evaluate_links
from disen_dgl.links.networks import PairNetwork
from disen_dgl.links.proposals import Proposer, Request
from disen_dgl.links.visible import seen_by
from disen_dgl.models.evaluation import Evaluation
from disen_dgl.models.inference import EmbeddingModel
from disen_dgl.training.devices import DeviceName


class LinkModel(EmbeddingModel):
    """What ``fit`` trains with ``task="links"``."""

    purpose = "finds missing links"
    network: PairNetwork

    def links(
        self,
        graph: Any,
        *,
        top: int | None = None,
        only: Any = None,
        each: bool = False,
        pairs: Any = None,
        device: DeviceName = None,
        as_is: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """Return the likeliest missing links.

        Args:
            graph, device, as_is, **reading: As for a model of nodes' ``predict``.
            top: How many: by default 100 for the graph, or 10 for each node.
            only: List them for each of these ids.
            each: List them for every node.
            pairs: Score these, in their order: a file, a DataFrame, or a list of two ids each.

        Returns:
            ``source``, ``target``, a ``score`` from 0 to 1, the ``reason``, and the ``evidence``
            in words; then the nodes' types and names, where the graph has any.

        Example:
            >>> from disen_dgl import fit, load
            >>> model = fit(load("karate", task="links"), epochs=2).model
            >>> list(model.links("karate", top=3).columns)
            ['source', 'target', 'score', 'reason', 'evidence']
        """
        request = Request(top=top, only=only, each=each, pairs=pairs)
        tables, notes = self.links_in_pieces(graph, request, device, reading, as_is)
        table = pd.concat(tables, ignore_index=True)
        table.attrs["notes"] = notes
        return table

    def links_in_pieces(
        self, graph: Any, request: Request, device: DeviceName, reading: dict[str, Any], as_is: bool
    ) -> tuple[Iterator[pd.DataFrame], tuple[str, ...]]:
        """Return the table of ``links`` in pieces that can be written one by one, and notes."""
        network = self._scorer_on(device)
        data = self.read_whole(graph, reading, as_is)
        named = self.namer.reasons(data) if self.namer else None
        proposer = Proposer(self.description, network, data, named)
        return proposer.answer(request, reading.get("encoding"))

    def evaluate(
        self, graph: Any, *, device: DeviceName = None, as_is: bool = False, **reading: Any
    ) -> Evaluation:
        """Score how well the model finds the links of each split, beside resource allocation."""
        data = self.read_whole(graph, reading, as_is, needs_ids=True)
        return evaluate_links(self.description, self._scorer_on(device), data)

    @property
    def namer(self) -> Any:
        return self.companion

    def _scorer_on(self, device: DeviceName) -> PairNetwork:
        return copy.deepcopy(self.network).to(self.checked_device(device)).eval()

    def _network_input(self, data: Data) -> Data:
        if not isinstance(data, GraphData):
            raise InputError("A model of links needs the whole graph, and not a partition.")
        about = self.description
        visible = seen_by(self.network, data, about.schema, about.target.details)
        return with_fields(data, features=visible.nodes.rows)
