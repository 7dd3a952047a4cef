"""What every trained model has: its network, and all that it needs to read a graph."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol, runtime_checkable

import pandas as pd
import torch
from torch import Tensor, nn

from disen_dgl.data.container import GraphData
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.models.likeness import check_ids, check_like_training
from disen_dgl.models.reading import checked_partition, read_for_model
from disen_dgl.nn.network import Trainable
from disen_dgl.storage import model_files
from disen_dgl.storage.model_files import Description, StoredModel
from disen_dgl.training import devices
from disen_dgl.training.devices import DeviceName
from disen_dgl.training.task import Task


class TrainedModel(nn.Module):
    """What ``fit`` trains and ``load_model`` opens. Each feature adds the methods that suit it.

    Attributes:
        purpose: Completes the sentence "This model ...".
        networks: The model's own ``network``, and then those of independent restarts.
        companion: A model that was trained beside it, to name the reasons for its links or to be
            blended with it.
        arrays: Whatever it has learned outside its networks, by name.
    """

    purpose: ClassVar[str]

    def __init__(
        self,
        task: type[Task],
        description: Description,
        networks: Sequence[Trainable],
        companion: "TrainedModel | None" = None,
        arrays: Mapping[str, Tensor] | None = None,
    ) -> None:
        super().__init__()
        self.task = task
        self.description = description
        self.network = networks[0]
        self._restarts = tuple(networks[1:])
        self.companion = companion
        self.arrays = arrays or {}
        self.settings = description.settings
        self.class_names = description.target.classes
        self.scores = description.scores
        self.eval()

    @property
    def networks(self) -> tuple[Any, ...]:
        return (self.network, *self._restarts)

    @property
    def namer(self) -> Any:
        """The model that gives links their reasons in the user's own words, or None."""
        return None

    def in_words(self) -> list[str]:
        """Return lines on what training made of the model."""
        return self.task.findings_in_words(self.description.target)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a folder with ``model.json`` and safetensors weights."""
        model_files.save(self._stored(), Path(path).expanduser(), overwrite)

    def checked_device(self, name: DeviceName) -> torch.device:
        """Return the device, by default the model's own, if the model can run there."""
        device = devices.choose_device(name or next(self.parameters()).device)
        devices.backend_on(device, self.settings)
        return device

    def read_unchecked(self, graph: Any, **reading: Any) -> GraphData:
        """Return a whole graph, with its features made as they were in training."""
        return read_for_model(self.description.schema, graph, **reading)

    def read_whole(
        self, graph: Any, reading: dict[str, Any], as_is: bool, needs_ids: bool = False
    ) -> GraphData:
        """Do the same, and unless it is to be taken as it is, refuse one that would mislead."""
        return self.checked_graph(self.read_unchecked(graph, **reading), as_is, needs_ids)

    def read(self, graph: Any, reading: dict[str, Any], as_is: bool) -> Data:
        """Return a whole graph or a partition, as the model takes it."""
        if isinstance(graph, Parts):
            return checked_partition(self.description.schema, graph)
        return self.read_whole(graph, reading, as_is, self._has_weights_by_id)

    def checked_graph(self, data: GraphData, as_is: bool, needs_ids: bool) -> GraphData:
        """Return a graph that was read, or refuse it if the model would misjudge it."""
        if not as_is:
            if needs_ids:
                check_ids(self.description, data)
            check_like_training(self.description, data)
        return data

    @property
    def _has_weights_by_id(self) -> bool:
        return False

    def _stored(self) -> StoredModel:
        companion = self.companion._stored() if self.companion else None
        return StoredModel(self.networks, self.description, companion, self.arrays)


@runtime_checkable
class PredictsNodes(Protocol):
    def predict(self, graph: Any, **options: Any) -> pd.DataFrame: ...
