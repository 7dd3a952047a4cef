"""What the models with named reasons share."""

from abc import ABC, abstractmethod

from disen_dgl.data.partitions import Data
from disen_dgl.factors.named.networks import EvidenceScorer
from disen_dgl.factors.named.task import HintedGraph, HintedTask
from disen_dgl.factors.named.verdicts import Findings
from disen_dgl.links.evidence import Reasons
from disen_dgl.models.model import TrainedModel


class NamedFactorModel(TrainedModel, ABC):
    """A model whose reasons the user named. It weighs evidence, and has no embedding."""

    task: type[HintedTask]
    network: EvidenceScorer

    @property
    def namer(self) -> "NamedFactorModel":
        return self

    @abstractmethod
    def reasons(self, data: Data) -> Reasons:
        """Return the reasons for any pairs of a graph's nodes."""

    @abstractmethod
    def findings(self, data: Data) -> Findings:
        """Return what a graph shows of each reason, for the verdicts."""

    def _hinted_graph(self, data: Data) -> HintedGraph:
        return self.task.read(data, self.description.schema)
